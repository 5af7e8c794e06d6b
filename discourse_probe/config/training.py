"""The options of training, and the settings that follow from them, a recipe and the size of the data."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any, NamedTuple, Self

from discourse_probe.config.declaring import Group, option
from discourse_probe.config.values import COUNT, numbers
from discourse_probe.files.keys import from_stored, key_fields
from discourse_probe.tasks.protocols import Recipe

TRAINER_VERSION = 1
"""Raise this when the same features and settings would give another result."""
USUAL_HIDDEN = 256
USUAL_RANK = 64


@dataclass(frozen=True)
class TrainingOptions(Group):
    """What the user set. The rest is left to the recipe."""

    lr: tuple[float, ...] | None = option(
        numbers(float, lambda lr: 0 < lr < math.inf, "above 0"),
        "The peak learning rate. Dev picks among several. [the protocol's]",
    )
    weight_decay: tuple[float, ...] | None = option(
        numbers(float, lambda decay: 0 <= decay < math.inf, "at least 0"),
        "AdamW's. Dev picks among several. [0]",
    )
    hidden: tuple[int, ...] | None = option(
        numbers(int, lambda width: isinstance(width, int) and width > 0, "a whole number from 1 up"),
        f"The width of an MLP's hidden layer, or the bilinear probe's rank. Dev picks among several. "
        f"[{USUAL_HIDDEN}, or a rank of {USUAL_RANK}]",
    )
    dropout: tuple[float, ...] | None = option(
        numbers(float, lambda rate: 0 <= rate < 1, "at least 0 and below 1"),
        "Dropout on the features. Dev picks among several. [the protocol's]",
    )
    epochs: int | None = option(COUNT, "The most epochs. [the protocol's]")
    batch_size: int | None = option(COUNT, "The examples in a step. [the protocol's]")
    patience: int | None = option(
        COUNT, "Epochs without a better dev score before stopping. [the protocol's]"
    )
    penalty: tuple[float, ...] | None = option(
        numbers(float, lambda penalty: 0 < penalty < math.inf, "above 0"),
        "For ridge and logistic, scikit-learn's alpha or 1/C. Dev picks among several. [a path of them]",
    )

    def non_default(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def grid(self, taken: Collection[str]) -> list[dict[str, Any]]:
        """Every combination of the values of the options that a probe has ``taken``, in ascending order."""
        values = {}
        for name, value in self.non_default().items():
            if name in taken:
                values[name] = value if name in GRID_AXES else [value]
        return [dict(zip(values, point, strict=True)) for point in product(*values.values())]


TRAINING_OPTIONS = tuple(TrainingOptions.declared())
GRID_AXES = ("lr", "weight_decay", "hidden", "dropout")
"""The settings of which each value is a probe of its own, among which dev chooses. One probe tries all penalties."""


class Fit(NamedTuple):
    """One probe to fit: all that the probes of a stack may differ in."""

    lr: float
    weight_decay: float
    seed: int
    layer: int | None
    """None for a mix of layers."""
    last_epoch: int | None = None
    """For a probe whose epoch was chosen by folds, in place of early stopping."""


@dataclass(frozen=True, kw_only=True)
class SharedTraining:
    """The settings that the probes of a stack have in common."""

    hidden: int | None = None
    epochs: int
    batch_size: int
    patience: int
    dropout: float
    standardise: bool
    warmup: float
    clip: float
    check_every: int
    """Epochs between two scorings of the dev split."""
    penalty: tuple[float, ...] | None = None

    def scores_dev_after(self, epoch: int) -> bool:
        return epoch % self.check_every == 0 or epoch == self.epochs

    def stretched_to(self, steps: int, examples: int) -> Self:
        """With a multiple of the epochs, to reach so many steps on so many examples. Dev is scored no more often."""
        stretch = math.ceil(steps / (self.epochs * math.ceil(examples / self.batch_size)))
        counts = {name: stretch * getattr(self, name) for name in ("epochs", "patience", "check_every")}
        return replace(self, **counts)

    def lr_schedule(self, step: int, steps: int) -> float:
        """The share of the learning rate: a linear warm-up from 0, then a linear decay. Steps count from 0."""
        warmup = int(self.warmup * steps)
        return step / warmup if step < warmup else (steps - step) / (steps - warmup)


@dataclass(frozen=True, kw_only=True)
class Training(SharedTraining):
    """All the settings of one point of a grid."""

    lr: float
    weight_decay: float

    def key(self) -> dict[str, Any]:
        sizes = ("hidden", "epochs", "batch_size", "patience", "check_every")
        rates = ("lr", "weight_decay", "dropout", "warmup", "clip")
        return key_fields(self, always=("standardise", *sizes, *rates))

    @property
    def shared(self) -> SharedTraining:
        return from_stored(SharedTraining, vars(self))

    def fit(self, layer: int | None, seed: int) -> Fit:
        return Fit(self.lr, self.weight_decay, seed, layer)


def training_for(recipe: Recipe, examples: int, chosen: Mapping[str, Any]) -> Training:
    """A recipe with the ``chosen`` options. ``examples`` is the size of train, in what a batch size counts."""
    steps_in_epoch = math.ceil(examples / chosen.get("batch_size", recipe.batch_size))
    needed = math.ceil(recipe.min_steps / steps_in_epoch)
    epochs = chosen.get("epochs", max(recipe.epochs, needed))
    stretch = max(1, min(epochs, needed) // recipe.epochs)
    stretched = {"epochs": epochs, "patience": recipe.patience * stretch, "check_every": stretch}
    return from_stored(Training, {**asdict(recipe), **stretched, **chosen})
