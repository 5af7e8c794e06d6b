"""The settings of one training run, once the options and the size of the data have had their say."""

import math
from dataclasses import dataclass

from discourse_probe.errors import DprobeError
from discourse_probe.options import PROBES, check_choice, check_counts
from discourse_probe.protocols import Recipe

TRAINER_VERSION = 1
"""Raise this when the same features and settings would give another result."""

_HIDDEN = 256


@dataclass(frozen=True)
class Training:
    probe: str
    hidden: int | None
    lr: float
    epochs: int
    batch_size: int
    patience: int
    dropout: float
    standardise: bool
    warmup: float
    clip: float
    check_every: int
    """Epochs between two scorings of the dev split."""


@dataclass(frozen=True)
class Overrides:
    """What the user set. None leaves it to the protocol's recipe."""

    probe: str = "linear"
    hidden: int | None = None
    lr: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    patience: int | None = None
    dropout: float | None = None

    def __post_init__(self) -> None:
        check_choice("probe", self.probe, PROBES)
        check_counts(
            hidden=self.hidden, epochs=self.epochs, batch_size=self.batch_size, patience=self.patience
        )
        if self.hidden is not None and self.probe != "mlp":
            raise DprobeError("--hidden sizes the hidden layer of an MLP. Add --probe mlp, or leave it out.")
        if self.lr is not None and not 0 < self.lr < math.inf:
            raise DprobeError(f"--lr must be above 0, not {self.lr}.")
        if self.dropout is not None and not 0 <= self.dropout < 1:
            raise DprobeError(f"--dropout must be at least 0 and below 1, not {self.dropout}.")

    def applied_to(self, recipe: Recipe, examples: int) -> Training:
        """``examples`` is the size of the training split, in what a batch size counts."""
        batch_size = int(self.batch_size or recipe.batch_size)
        needed = math.ceil(recipe.min_steps / math.ceil(examples / batch_size))
        epochs = int(self.epochs or max(recipe.epochs, needed))
        stretch = max(1, min(epochs, needed) // recipe.epochs)
        return Training(
            probe=self.probe,
            hidden=int(self.hidden or _HIDDEN) if self.probe == "mlp" else None,
            lr=float(self.lr or recipe.lr),
            epochs=epochs,
            batch_size=batch_size,
            patience=int(self.patience or recipe.patience * stretch),
            dropout=float(recipe.dropout if self.dropout is None else self.dropout),
            standardise=recipe.standardise,
            warmup=recipe.warmup,
            clip=recipe.clip,
            check_every=stretch,
        )
