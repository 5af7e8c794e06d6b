"""Which examples an edit is fitted on, which choose its strength or check it, and which test it."""

from collections.abc import Sequence
from typing import NamedTuple

from discourse_probe.errors import DprobeError
from discourse_probe.experiments.subject import Subject
from discourse_probe.files.digests import digest
from discourse_probe.grouping import grouped
from discourse_probe.statistics.jackknife import FEWEST_GROUPS
from discourse_probe.tasks.examples import text_key

MOST_FOLDS = 5


class Fold(NamedTuple):
    """Numbers among the examples of all splits."""

    fitted: list[int]
    dev: list[int]
    """The examples that choose a steering's strength, or on which a fresh probe is fitted after an erasure."""
    tested: list[int]


def own_splits(subject: Subject) -> Fold:
    numbers = iter(range(len(subject.all_examples)))
    return Fold(*([next(numbers) for _ in examples] for examples in subject.examples.values()))


def folds_of(subject: Subject, keeps_dev_apart: bool) -> list[Fold]:
    """Without a train split, whole test documents are dealt into folds, and the next fold is each one's dev.

    Without a dev split, train stands in for it; or if dev is to be kept apart, one fold of train.
    """
    train, dev, test = own_splits(subject)
    if not train:
        parts = _dealt(subject, test)
        folds = [
            Fold(_without(test, part), after, part)
            for part, after in zip(parts, [*parts[1:], parts[0]], strict=True)
        ]
    else:
        folds = [Fold(train, dev or (_dealt(subject, train)[0] if keeps_dev_apart else train), test)]
    if keeps_dev_apart:
        return [fold._replace(fitted=_without(fold.fitted, fold.dev)) for fold in folds]
    return folds


def _dealt(subject: Subject, numbers: Sequence[int]) -> list[list[int]]:
    examples = subject.all_examples
    groups = grouped(numbers, lambda number: examples[number].doc or text_key(examples[number]))
    if len(groups) < FEWEST_GROUPS:
        raise DprobeError(
            f"an edit is fitted on other documents or items than it is tested on, which takes {FEWEST_GROUPS}, "
            f"and it has {len(groups)}"
        )
    names, count = sorted(groups, key=digest), min(MOST_FOLDS, len(groups))
    return [
        sorted(number for name in names[first::count] for number in groups[name]) for first in range(count)
    ]


def _without(numbers: Sequence[int], others: Sequence[int]) -> list[int]:
    return sorted(set(numbers).difference(others))
