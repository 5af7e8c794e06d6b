"""The options that say what a probe trains on, and how its layer and settings are chosen."""

from dataclasses import dataclass
from typing import Any

from discourse_probe.config.declaring import Group, Value, option
from discourse_probe.config.values import NAMES, TEXT, numbers, whole

MOST_FOLDS = 100
SELECTABLE = ("accuracy", "macro_f1", "span_f1", "boundary_f1", "spearman", "pearson")


def _parse_folds(name: str, given: object) -> Any:
    return 0 if given == 0 else whole(2, MOST_FOLDS).parse(name, given)


@dataclass(frozen=True)
class ValidationOptions(Group):
    """What the user asked for. Each of the ``train_size`` and ``erase`` values is an experiment of its own."""

    folds: int | None = option(
        Value(_parse_folds, (int,)),
        "Choose the layer and settings by K-fold cross-validation over train and dev, by document; with 0, on "
        "dev. [0, or 5 where dev is too small]",
        metavar="K",
    )
    test_folds: int | None = option(
        whole(2, MOST_FOLDS),
        "Test every document once, in K folds, and pool the predictions.",
        metavar="K",
    )
    train_size: tuple[int, ...] | None = option(
        numbers(int, lambda size: isinstance(size, int) and size > 0, "a whole number from 1 up"),
        "Train on this many examples. Several give a learning curve. [all]",
    )
    select: str | None = option(TEXT, "The metric that dev maximises. [the main one]", choices=SELECTABLE)
    class_weight: str | None = option(
        TEXT, "Give every class the same total weight in the loss.", choices=("balanced",)
    )
    erase: tuple[str, ...] = option(
        NAMES,
        "First remove what is linearly known of this attribute, beside a random erasure. Each is a result of its own.",
        (),
        metavar="KEY",
    )


@dataclass(frozen=True)
class Validation:
    """The same for one experiment."""

    folds: int | None = None
    test_folds: int | None = None
    train_size: int | None = None
    select: str | None = None
    """None for the main metric."""
    class_weight: str | None = None
    erase: str | None = None
    """The attribute that is erased from the features."""

    def given(self) -> dict[str, int | str]:
        return {name: value for name, value in vars(self).items() if value is not None}


VALIDATION_OPTIONS = tuple(ValidationOptions.declared())
NO_VALIDATION = Validation()
