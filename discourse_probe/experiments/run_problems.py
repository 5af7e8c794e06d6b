"""The problem of each training run of an experiment. It goes to the workers, and holds no texts."""

from itertools import chain
from typing import Any

from discourse_probe.experiments.cross_validation import CrossValidation, OuterFold, TrainDevSplit
from discourse_probe.tasks.examples import Splits
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Addresses, Ints
from discourse_probe.tasks.problem import Problem


class RunProblems:
    """Each run's head comes from its own training examples, as it would if they were a dataset's train."""

    def __init__(
        self, problem: Problem, examples: Splits, addresses: Addresses, cross_validation: CrossValidation
    ) -> None:
        self.cross_validation, self.problem = cross_validation, problem
        self._gold = list(chain(*(items.gold for items in problem.splits.values())))
        self._by_labels: dict[tuple[Any, ...], Problem] = {}
        if cross_validation.is_plain:
            return
        for run in (cross_validation.plain, *cross_validation.training_runs):
            head = self.head(run.train)
            if tuple(head.labels) not in self._by_labels:
                self._by_labels[tuple(head.labels)] = problem.undivided(examples, addresses, head)

    def gold(self, split: str) -> list[Any]:
        """The right answers to the stored predictions of dev or test."""
        return [self._gold[example] for example in self.cross_validation.scored(split)[0]]

    def head(self, train: Ints) -> Head:
        """The head of a run that trains on these examples."""
        answers = [self._gold[example] for example in train.tolist()]
        return Head(self.problem.shape.items.labels(answers), self.problem.head.settings)

    def plain(self) -> Problem:
        """The problem of the dataset's own splits."""
        return self._divided(self.cross_validation.plain, is_pooled=False)

    def final(self, outer_fold: OuterFold) -> Problem:
        return self._divided(outer_fold.final, is_pooled=len(self.cross_validation.outer_folds) > 1)

    def folds(self, outer_fold: OuterFold) -> list[Problem]:
        return [self._divided(run, is_pooled=True) for run in outer_fold.inner_folds]

    def _divided(self, run: TrainDevSplit, is_pooled: bool) -> Problem:
        if self.cross_validation.is_plain:
            return self.problem
        undivided = self._by_labels[tuple(self.head(run.train).labels)]
        return undivided.divided(run._asdict(), self.problem.head if is_pooled else None)
