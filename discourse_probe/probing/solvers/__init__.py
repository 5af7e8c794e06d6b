"""``Solver``: how probes are fitted. Each kind is a module here, and runs in a worker."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from statistics import median_low
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from discourse_probe.config.penalties import Edge
from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.parallel.executor import Place
from discourse_probe.probing.predictions import Answers, Predictions
from discourse_probe.tasks.items import Items
from discourse_probe.tasks.problem import Problem

if TYPE_CHECKING:
    from discourse_probe.probing.jobs import Job


class Checkable(Protocol):
    def check(self) -> None:
        """Fail if the features have changed since they were first read."""


Features = TypeVar("Features", bound=Checkable)
"""The form in which a solver holds a job's layers."""


class Fitted(ABC):
    """Some probes that have been fitted on one table."""

    table: Checkable
    epochs: list[int]
    """Each one's best dev epoch, from 1. It is 0 for a probe that diverged, however well it did before."""
    penalty: float | None = None
    """That which dev chose for an exact probe."""
    penalty_edge: Edge | None = None

    @abstractmethod
    def predict(self, items: Items) -> Predictions: ...

    def answers(self, items: Items) -> list[Answers]:
        """Each probe's, from features that are checked to be still sound."""
        found = self.predict(items).answers()
        self.table.check()
        return [answers if epoch else None for answers, epoch in zip(found, self.epochs, strict=True)]

    def weights(self, index: int) -> dict[str, NDArray[np.float32]]:
        """Those of one probe, with the scaling of its features, where its kind can be saved."""
        return {}

    def shares(self, index: int) -> list[float] | None:
        """Those of the layers, for a probe that mixes them."""
        return None


class Solver(ABC, Generic[Features]):
    takes_steps = False
    """Whether it trains by gradient steps, with a learning rate and a weight decay."""

    @abstractmethod
    def working(self, job: "Job", place: Place) -> AbstractContextManager[None]:
        """Set the threads and modes that it needs, for a while."""

    @abstractmethod
    def table(self, job: "Job", problem: Problem, device: str) -> Features:
        """The job's layers. Whatever is fitted to them is fitted on the problem's training split."""

    @abstractmethod
    def fit(
        self,
        table: Features,
        problem: Problem,
        settings: SharedTraining,
        fits: Sequence[Fit],
        for_code: bool = False,
    ) -> Fitted:
        """Fit a probe for each of the ``fits`` on the training split.

        Dev's metric picks the epoch. ``for_code`` is for a block of an online code, where dev's loss does.
        """

    def cross_validate(
        self, job: "Job", device: str, folds: Sequence[Problem], whole: Problem
    ) -> tuple[list[list[Answers]], Fitted]:
        """Each fold's answers for its dev split, and the probes that are then fitted on the whole.

        Those train for the median of the folds' best epochs.
        """
        answers, epochs = [], []
        for fold in folds:
            fitted = self.fit(self.table(job, fold, device), fold, job.settings, job.fits)
            answers.append(fitted.answers(fold.splits["dev"]))
            epochs.append(fitted.epochs)
            del fitted  # so that two tables are never held
        refits = []
        for fit, by_fold in zip(job.fits, zip(*epochs, strict=True), strict=True):
            refits.append(fit._replace(last_epoch=median_low(by_fold) or None))
        return answers, self.fit(self.table(job, whole, device), whole, job.settings, refits)
