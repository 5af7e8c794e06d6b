"""Dividing a dataset's examples into the training runs of ``--folds``, ``--test-folds`` and ``--train-size``.

An example is its place among train, dev and test, one after another. No division looks at a label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from discourse_probe.config.validation import Validation
from discourse_probe.data.copies import copy_key, joined_groups
from discourse_probe.data.splits import group_of
from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest
from discourse_probe.log import counted
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.examples import Splits, text_key
from discourse_probe.tasks.items import Ints

_INNER_DEV_SHARE = 5
"""Within a test fold, and without ``--folds``, one in this many of the other documents is dev."""
_WATCHED_IN_A_REFIT = 8


class Cut(NamedTuple):
    """The examples of one training run."""

    train: Ints
    dev: Ints
    test: Ints


@dataclass(frozen=True)
class Round:
    """All that leads to the predictions for some test examples."""

    final: Cut
    folds: Sequence[Cut] = ()
    """If there are any they make the choices, and the final cut's dev only shows whether it diverged."""

    @property
    def choosing(self) -> Sequence[Cut]:
        """The cuts whose dev examples make the choices."""
        return self.folds or [self.final]

    @property
    def dev(self) -> Ints:
        return np.sort(np.concatenate([cut.dev for cut in self.choosing]))

    def dev_in_order(self, by_cut: Sequence[Sequence[Any]]) -> list[Any]:
        """The dev predictions of the ``choosing`` cuts, as one list in the order of ``dev``."""
        return _in_order([cut.dev for cut in self.choosing], by_cut)


@dataclass(frozen=True)
class Division:
    rounds: Sequence[Round]
    """One for each test fold, or a single one."""
    plain: Cut
    """The dataset's own splits, with no more than the training size."""
    is_plain: bool
    """Whether those are all that there is, and are whole."""
    joined_groups: int = 0
    """How many documents went into the fold of another, since they share an example."""

    @property
    def cuts(self) -> list[Cut]:
        return [cut for a_round in self.rounds for cut in (*a_round.folds, a_round.final)]

    def roles(self) -> dict[str, Ints]:
        """The examples that some round trains on in the end, that have a dev prediction, and that have a test one."""
        by_round = [(a_round.final.train, a_round.dev, a_round.final.test) for a_round in self.rounds]
        by_split = zip(SPLITS, zip(*by_round, strict=True), strict=True)
        return {split: np.unique(np.concatenate(examples)) for split, examples in by_split}

    def scored(self, split: str) -> tuple[list[int], list[int]]:
        """The examples that have a stored prediction for dev or test, and the round that made each."""
        by_round = [a_round.dev if split == "dev" else a_round.final.test for a_round in self.rounds]
        numbers = [[number] * len(examples) for number, examples in enumerate(by_round)]
        return self.pooled(split, [examples.tolist() for examples in by_round]), self.pooled(split, numbers)

    def pooled(self, split: str, by_round: Sequence[Sequence[Any]]) -> list[Any]:
        """The rounds' predictions as one list. Test's are in the dataset's order, and dev's round after round."""
        if split == "dev":
            return list(chain(*by_round))
        return _in_order([a_round.final.test for a_round in self.rounds], by_round)


def divide(examples: Splits, validation: Validation) -> Division:
    """It raises ``DprobeError`` with a cause, where there are too few documents."""
    return _Divider(examples, validation).division()


class _Divider:
    def __init__(self, examples: Splits, validation: Validation) -> None:
        self._examples, self._validation = list(chain(*examples.values())), validation
        self._ends = np.cumsum([len(of_split) for of_split in examples.values()])
        self._joined: set[str] = set()

    def division(self) -> Division:
        validation, everything = self._validation, np.arange(len(self._examples))
        train, dev, test = np.split(everything, self._ends[:-1])
        plain = self._cut(train, dev, test)
        if validation.test_folds:
            held_out = self._dealt(everything, validation.test_folds, "--test-folds", "the dataset has")
            rounds = [self._test_fold(np.setdiff1d(everything, fold), fold) for fold in held_out]
        elif validation.folds:
            rounds = [self._cross_validated(np.concatenate([train, dev]), test, "train and dev have")]
        else:
            return Division([Round(plain)], plain, is_plain=not validation.train_size)
        return Division(rounds, plain, is_plain=False, joined_groups=len(self._joined))

    def _test_fold(self, rest: Ints, test: Ints) -> Round:
        if self._validation.folds:
            return self._cross_validated(rest, test, "a test fold leaves")
        count = min(_INNER_DEV_SHARE, max(2, len({self._groups[example] for example in rest})))
        dev = self._dealt(rest, count, "--test-folds", "a test fold leaves")[0]
        return Round(self._cut(np.setdiff1d(rest, dev), dev, test))

    def _cross_validated(self, known: Ints, test: Ints, holder: str) -> Round:
        folds = []
        for held_out in self._dealt(known, self._validation.folds or 0, "--folds", holder):
            folds.append(self._cut(np.setdiff1d(known, held_out), held_out, test[:0]))
        return Round(self._cut(known, known[:_WATCHED_IN_A_REFIT], test), folds)

    def _cut(self, train: Ints, dev: Ints, test: Ints) -> Cut:
        """A training size takes the examples with the lowest hashes, so that a larger one includes the smaller."""
        size = self._validation.train_size
        if size and size < len(train):
            train = np.sort(train[np.argsort(self._hashes[train], kind="stable")[:size]])
        return Cut(train, dev, test)

    def _dealt(self, examples: Ints, count: int, option: str, holder: str) -> list[Ints]:
        """Folds of whole documents, dealt out like cards after a shuffle by hash. Copies stay together."""
        groups = [self._groups[example] for example in examples.tolist()]
        keys = [self._copy_keys[example] for example in examples.tolist()]
        joined = joined_groups(zip(groups, keys, strict=True), fewest=count)
        self._joined.update(joined)
        groups = [joined.get(group, group) for group in groups]
        shuffled = sorted(set(groups), key=lambda group: digest(["fold", len(examples), group]))
        if len(shuffled) < count:
            noun = "document" if self._examples[examples[0]].doc else "independent example"
            raise DprobeError(
                f"{option} needs at least {count} {noun}s here, and {holder} {counted(len(shuffled), noun)}"
            )
        fold_of = {group: place % count for place, group in enumerate(shuffled)}
        folds = np.array([fold_of[group] for group in groups])
        return [examples[folds == fold] for fold in range(count)]

    @cached_property
    def _groups(self) -> list[str]:
        return list(map(group_of, self._examples))

    @cached_property
    def _copy_keys(self) -> list[int]:
        return list(map(copy_key, self._examples))

    @cached_property
    def _hashes(self) -> Any:
        return np.array(list(map(text_key, self._examples)))


def _in_order(examples: Sequence[Ints], values: Sequence[Sequence[Any]]) -> list[Any]:
    """The values of several sets of examples, sorted by example."""
    joined = list(chain(*values))
    return [joined[place] for place in np.argsort(np.concatenate(examples), kind="stable").tolist()]
