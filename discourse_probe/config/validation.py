"""The options that say what a probe trains on, and how its layer and settings are chosen."""

from dataclasses import dataclass
from typing import Any

from discourse_probe.config.declaring import Group, Value, option, setting
from discourse_probe.config.framing import NONE
from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import NAMES, TEXT, numbers, whole

MOST_FOLDS = 100
SELECTABLE = (
    *("accuracy", "macro_f1", "span_f1", "boundary_f1", "spearman", "pearson"),
    *("antecedent_accuracy", "conll_f1", "uas", "las", "link_f1", "labelled_link_f1"),
)


def _parse_folds(name: str, raw: object) -> Any:
    return 0 if raw == 0 else whole(2, MOST_FOLDS).parse(name, raw)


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
        whole(2, MOST_FOLDS), "Test every document once, in K folds, and pool the predictions.", metavar="K"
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

    @property
    def attributes(self) -> tuple[str, ...]:
        """The attributes that the examples must have."""
        return self.erase


def _folds_heading(spec: "Validation") -> str:
    return "" if spec.test_folds else f"dev is {spec.folds}-fold cross-validation over train and dev"


def _test_folds_heading(spec: "Validation") -> str:
    inner = f"; dev is {spec.folds}-fold cross-validation over the rest" if spec.folds else ""
    return f"test is every example, in {spec.test_folds} folds that each choose for themselves{inner}"


@dataclass(frozen=True, kw_only=True)
class Validation:
    """The options of validation in one experiment. Each is in its key and signature, once it is set."""

    folds: int | None = setting(
        None,
        label="{folds} folds",
        heading=_folds_heading,
        filter_help="Only the results that were chosen by this many folds, or with 0 on the dev split.",
        unset=0,
    )
    test_folds: int | None = setting(
        None,
        label="{test_folds} test folds",
        heading=_test_folds_heading,
        filter_help="Only the results that were tested in this many folds.",
    )
    train_size: int | None = setting(
        None,
        label="{train_size:,} to train",
        filter_help="Only the results with one of these training sizes.",
    )
    select: str | None = setting(
        None,
        label="chosen by {select}",
        heading=lambda spec: f"dev chooses by {metric_title(spec.select)}",
        filter_help="Only the results where dev maximised this metric.",
    )
    """The metric that dev maximises, if not the main one."""
    class_weight: str | None = setting(
        None,
        label="{class_weight} classes",
        heading="the classes are balanced",
        filter_help="Only the results with class weights.",
    )
    erase: str | None = setting(
        None,
        label="{erase} erased",
        heading="{erase} is erased, at rank {erased_rank}",
        filter_help="Only the results with this attribute erased, or with none.",
        unset=NONE,
        unset_label="nothing erased",
    )
    """The attribute that is erased from the features."""

    @property
    def is_nested(self) -> bool:
        """Whether every example is tested, in outer folds that each choose for themselves."""
        return self.test_folds is not None

    @property
    def outer_folds(self) -> int:
        """How many times a layer and settings are chosen."""
        return self.test_folds or 1

    @property
    def has_folds(self) -> bool:
        return bool(self.folds or self.test_folds)

    def non_default(self) -> dict[str, int | str]:
        return {name: getattr(self, name) for name in VALIDATION_OPTIONS if getattr(self, name) is not None}


VALIDATION_OPTIONS = tuple(ValidationOptions.declared())
NO_VALIDATION = Validation()
