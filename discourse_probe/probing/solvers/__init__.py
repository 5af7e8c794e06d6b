"""``Solver``: how probes are fitted. Each kind is a module here, and runs in a worker."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from statistics import median_low
from typing import Generic, Protocol, TypeVar

from discourse_probe.config.penalties import Edge
from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.probing.feature_source import FeatureSource
from discourse_probe.probing.predictions import Answers, Predictions
from discourse_probe.probing.transforms import Arrays, Transform
from discourse_probe.tasks.items import Items
from discourse_probe.tasks.problem import Problem


class Checkable(Protocol):
    def check(self) -> None:
        """Fail if the features have changed since they were first read."""


Features = TypeVar("Features", bound=Checkable)
"""The form in which a solver holds a job's layers."""


class Fitted(ABC):
    """Some probes that have been fitted on one table."""

    table: Checkable
    epochs: list[int]
    """Each probe's best dev epoch, from 1. It is 0 for a probe that diverged, however well it did before."""
    penalty: float | None = None
    """The penalty that dev chose for an exact probe."""
    penalty_edge: Edge | None = None
    fold_transforms: Sequence[Sequence[list[Transform]]] = ()
    """After cross-validation by steps: for each fold, the ``transforms`` of each of its probes."""

    @abstractmethod
    def predict(self, items: Items) -> Predictions: ...

    def answers(self, items: Items) -> list[Answers]:
        """Each probe's answers, from features that are checked to be still sound."""
        by_probe = self.predict(items).answers()
        self.table.check()
        return [answers if epoch else None for answers, epoch in zip(by_probe, self.epochs, strict=True)]

    def weights(self, index: int) -> Arrays:
        """One probe's weights, where its kind can be saved."""
        return {}

    def transforms(self, index: int) -> list[Transform]:
        """The transforms that the solver has fitted along with one probe."""
        return []

    def shares(self, index: int) -> list[float] | None:
        """The layers' shares, for a probe that mixes them."""
        return None


class Solver(ABC, Generic[Features]):
    takes_steps = False
    """Whether it trains by gradient steps, with a learning rate and a weight decay."""

    @abstractmethod
    def working(self, problem: Problem, threads: int | None) -> AbstractContextManager[object]:
        """Set the threads and modes that it needs, for a while."""

    @abstractmethod
    def table(self, source: FeatureSource, problem: Problem) -> Features:
        """The source's layers. Whatever is fitted to them is fitted on the problem's training split."""

    @abstractmethod
    def fit(self, table: Features, problem: Problem, settings: SharedTraining, fits: Sequence[Fit]) -> Fitted:
        """Fit a probe for each of the ``fits`` on the training split. Only a probe that ``stacks`` gets several."""

    def cross_validate(
        self, source: FeatureSource, runs: Sequence[Problem], settings: SharedTraining, fits: Sequence[Fit]
    ) -> tuple[list[list[Answers]], Fitted]:
        """Each fold's answers for its dev split, and the probes of the last of the ``runs``, which is the whole.

        These train for the median of the folds' best epochs.
        """
        *folds, whole = runs
        answers, epochs, transforms = [], [], []
        for fold in folds:
            fitted = self.fit(self.table(source, fold), fold, settings, fits)
            answers.append(fitted.answers(fold.splits["dev"]))
            epochs.append(fitted.epochs)
            transforms.append([fitted.transforms(index) for index in range(len(fits))])
            del fitted  # so that two tables are never held
        refits = []
        for fit, by_fold in zip(fits, zip(*epochs, strict=True), strict=True):
            refits.append(fit._replace(last_epoch=median_low(by_fold) or None))
        final = self.fit(self.table(source, whole), whole, settings, refits)
        final.fold_transforms = transforms
        return answers, final
