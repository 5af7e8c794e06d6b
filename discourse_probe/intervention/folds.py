"""Which examples an edit is fitted on, which choose its strength, and which test it."""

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
    choosing: list[int]
    tested: list[int]


def own_splits(subject: Subject) -> Fold:
    """Without a dev split, train chooses too."""
    numbers = iter(range(len(subject.all_examples)))
    train, dev, test = ([next(numbers) for _ in examples] for examples in subject.examples.values())
    return Fold(train, dev or train, test)


def folds_of(subject: Subject) -> list[Fold]:
    """Without a train split, whole test documents are dealt into folds, and the next fold chooses for each."""
    splits, examples = own_splits(subject), subject.all_examples
    if splits.fitted:
        return [splits]
    groups = grouped(splits.tested, lambda number: examples[number].doc or text_key(examples[number]))
    if len(groups) < FEWEST_GROUPS:
        raise DprobeError(
            f"an edit is fitted on other documents or items than it is tested on, which takes {FEWEST_GROUPS}, "
            f"and it has {len(groups)}"
        )
    names, count = sorted(groups, key=digest), min(MOST_FOLDS, len(groups))
    parts = [
        sorted(number for name in names[first::count] for number in groups[name]) for first in range(count)
    ]
    folds = []
    for index, tested in enumerate(parts):
        folds.append(Fold(sorted(set(splits.tested).difference(tested)), parts[(index + 1) % count], tested))
    return folds
