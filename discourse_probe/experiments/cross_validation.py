"""Dividing a dataset's examples into the training runs of ``--folds``, ``--test-folds`` and ``--train-size``.

An example is its place among train, dev and test, one after another. No fold depends on a class label.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from discourse_probe.config.validation import Validation
from discourse_probe.data.balancing import TOLERATED_RATIO, balanced_folds, imbalance, size_of
from discourse_probe.data.copies import answers_seen_as_wrong, candidate_blocks, copy_key, inseparable_groups
from discourse_probe.data.splits import group_of
from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest
from discourse_probe.log import counted
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.examples import Example, Splits, text_key
from discourse_probe.tasks.items import Ints

_INNER_DEV_SHARE = 5
"""Within a test fold, and without ``--folds``, one in this many of the other documents is dev."""
_WATCHED_IN_A_REFIT = 8


class TrainDevSplit(NamedTuple):
    """The examples of one training run."""

    train: Ints
    dev: Ints
    test: Ints


@dataclass(frozen=True)
class OuterFold:
    """All that leads to the predictions for some test examples."""

    final: TrainDevSplit
    inner_folds: Sequence[TrainDevSplit] = ()
    """If there are any they make the choices, and the final run's dev only shows whether it diverged."""

    @property
    def choosing(self) -> Sequence[TrainDevSplit]:
        """The runs whose dev examples make the choices."""
        return self.inner_folds or [self.final]

    @property
    def dev(self) -> Ints:
        return np.sort(np.concatenate([run.dev for run in self.choosing]))

    def dev_in_order(self, by_run: Sequence[Sequence[Any]]) -> list[Any]:
        """The dev predictions of the ``choosing`` runs, as one list in the order of ``dev``."""
        return _in_order([run.dev for run in self.choosing], by_run)


@dataclass(frozen=True)
class CrossValidation:
    outer_folds: Sequence[OuterFold]
    """One for each test fold, or a single one."""
    plain: TrainDevSplit
    """The dataset's own splits, with no more than the training size."""
    is_plain: bool
    """Whether the only run is on the dataset's own whole splits."""
    joined_groups: int = 0
    """How many documents went into the fold of another, since they share an example or candidates."""
    is_adjusted: bool = False
    """Whether the folds that the hash dealt were too uneven to keep, or left copies of held-out examples in train."""

    @property
    def training_runs(self) -> list[TrainDevSplit]:
        return [run for outer_fold in self.outer_folds for run in (*outer_fold.inner_folds, outer_fold.final)]

    def roles(self) -> dict[str, Ints]:
        """The examples that some final run trains on, that have a dev prediction, and that have a test one."""
        by_fold = [(fold.final.train, fold.dev, fold.final.test) for fold in self.outer_folds]
        by_split = zip(SPLITS, zip(*by_fold, strict=True), strict=True)
        return {split: np.unique(np.concatenate(examples)) for split, examples in by_split}

    def scored(self, split: str) -> tuple[list[int], list[int]]:
        """The examples that have a stored prediction for dev or test, and the outer fold that made each."""
        by_fold = [fold.dev if split == "dev" else fold.final.test for fold in self.outer_folds]
        numbers = [[number] * len(examples) for number, examples in enumerate(by_fold)]
        return self.pooled(split, [examples.tolist() for examples in by_fold]), self.pooled(split, numbers)

    def pooled(self, split: str, by_fold: Sequence[Sequence[Any]]) -> list[Any]:
        """The outer folds' predictions as one list. Test's are in the dataset's order, and dev's fold after fold."""
        if split == "dev":
            return list(chain(*by_fold))
        return _in_order([outer_fold.final.test for outer_fold in self.outer_folds], by_fold)


def divide(examples: Splits, validation: Validation) -> CrossValidation:
    """Plan the training runs. Too few documents raise a ``DprobeError`` with the cause."""
    return _Divider(examples, validation).cross_validation()


class _Divider:
    def __init__(self, examples: Splits, validation: Validation) -> None:
        self._examples, self._validation = list(chain(*examples.values())), validation
        self._ends = np.cumsum([len(split_examples) for split_examples in examples.values()])
        self._joined: set[str] = set()
        self._is_adjusted = False

    def cross_validation(self) -> CrossValidation:
        validation, everything = self._validation, np.arange(len(self._examples))
        train, dev, test = np.split(everything, self._ends[:-1])
        plain = self._sized(train, dev, test)
        if validation.test_folds:
            held_out = self._dealt(everything, validation.test_folds, "--test-folds", "the dataset has")
            outer_folds = [self._test_fold(self._apart_from(everything, fold), fold) for fold in held_out]
        elif validation.folds:
            outer_folds = [self._cross_validated(np.concatenate([train, dev]), test, "train and dev have")]
        else:
            return CrossValidation([OuterFold(plain)], plain, is_plain=not validation.train_size)
        return CrossValidation(
            outer_folds, plain, is_plain=False, joined_groups=len(self._joined), is_adjusted=self._is_adjusted
        )

    def _test_fold(self, rest: Ints, test: Ints) -> OuterFold:
        if self._validation.folds:
            return self._cross_validated(rest, test, "a test fold leaves")
        count = min(_INNER_DEV_SHARE, max(2, self._count_separable(rest)))
        folds = self._dealt(rest, count, "--test-folds", "a test fold leaves")
        misses = [imbalance(self._sizes[fold].sum(), self._sizes[rest].sum() / count) for fold in folds]
        nearest = 0 if misses[0] <= TOLERATED_RATIO else misses.index(min(misses))
        self._is_adjusted |= nearest > 0
        dev = folds[nearest]
        return OuterFold(self._sized(self._apart_from(rest, dev), dev, test))

    def _cross_validated(self, known: Ints, test: Ints, holder: str) -> OuterFold:
        folds = []
        for held_out in self._dealt(known, self._validation.folds or 0, "--folds", holder):
            folds.append(self._sized(self._apart_from(known, held_out), held_out, test[:0]))
        return OuterFold(self._sized(known, known[:_WATCHED_IN_A_REFIT], test), folds)

    def _apart_from(self, examples: Ints, held_out: Ints) -> Ints:
        """The examples that are not held out, less any copy of one that is.

        Not all documents that share a copy can be in one fold.
        """
        others = np.setdiff1d(examples, held_out)
        is_copy = np.isin(self._copy_keys[others], self._copy_keys[held_out])
        if is_copy.all() or not is_copy.any():
            return others
        self._is_adjusted = True
        return others[~is_copy]

    def _sized(self, train: Ints, dev: Ints, test: Ints) -> TrainDevSplit:
        """A training size takes the examples with the lowest hashes, so that a larger one includes the smaller."""
        size = self._validation.train_size
        if size and size < len(train):
            train = np.sort(train[np.argsort(self._hashes[train], kind="stable")[:size]])
        return TrainDevSplit(train, dev, test)

    def _dealt(self, examples: Ints, count: int, option: str, holder: str) -> list[Ints]:
        """Folds of whole documents, dealt out like cards after a shuffle by hash, and evened out if need be.

        Documents that share copies or candidates stay together.
        """
        groups = [self._groups[example] for example in examples.tolist()]
        joined = inseparable_groups(self._at(examples), groups, fewest=count)
        self._joined.update(joined)
        groups = [joined.get(group, group) for group in groups]
        shuffled = sorted(set(groups), key=lambda group: digest(["fold", len(examples), group]))
        if len(shuffled) < count:
            noun = "document" if self._examples[examples[0]].doc else "independent example"
            raise DprobeError(
                f"{option} needs at least {count} {noun}s here, and {holder} {counted(len(shuffled), noun)}"
            )
        sizes = Counter[str]()
        for group, size in zip(groups, self._sizes[examples].tolist(), strict=True):
            sizes[group] += size
        dealt = {group: place % count for place, group in enumerate(shuffled)}
        balanced = balanced_folds(dealt, sizes)
        self._is_adjusted |= balanced != dealt
        fold_numbers = np.array([balanced[group] for group in groups])
        folds = [examples[fold_numbers == fold] for fold in range(count)]
        self._check_candidates(examples, folds, option)
        return folds

    def _count_separable(self, examples: Ints) -> int:
        """The number of documents, or of the blocks of them that share candidates."""
        groups = [self._groups[example] for example in examples.tolist()]
        return len(set(groups)) - len(candidate_blocks(self._at(examples), groups, fewest=2))

    def _check_candidates(self, examples: Ints, folds: Sequence[Ints], option: str) -> None:
        """Fail if the folds would mostly measure how well a probe remembers wrong candidates."""
        if not isinstance(self._examples[0], Choice):
            return
        rejected = 0
        for fold in folds:
            rejected += answers_seen_as_wrong(self._at(np.setdiff1d(examples, fold)), self._at(fold))
        if rejected > len(examples) / 2:
            raise DprobeError(
                f"with {option}, {rejected:,} of {len(examples):,} answers would be wrong candidates in another "
                f"fold, and a probe would learn to reject them. Use fewer folds, or draw wrong candidates within "
                f"small blocks of documents. For nsp that an earlier release built, add or fetch it again with "
                f"--replace"
            )

    def _at(self, places: Ints) -> list[Example]:
        return [self._examples[place] for place in places.tolist()]

    @cached_property
    def _groups(self) -> list[str]:
        return list(map(group_of, self._examples))

    @cached_property
    def _copy_keys(self) -> Ints:
        return np.array(list(map(copy_key, self._examples)))

    @cached_property
    def _sizes(self) -> Ints:
        return np.array(list(map(size_of, self._examples)))

    @cached_property
    def _hashes(self) -> Any:
        return np.array(list(map(text_key, self._examples)))


def _in_order(examples: Sequence[Ints], values: Sequence[Sequence[Any]]) -> list[Any]:
    """The values of several sets of examples, sorted by example."""
    joined = list(chain(*values))
    return [joined[place] for place in np.argsort(np.concatenate(examples), kind="stable").tolist()]
