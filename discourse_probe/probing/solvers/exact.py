"""The solver for linear models that are solved over a path of penalties. It takes one layer at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from discourse_probe.config.penalties import Edge, edge_of
from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.parallel.executor import Place
from discourse_probe.probing.exact.backends import backend_for
from discourse_probe.probing.exact.coordinates import LinearMap
from discourse_probe.probing.exact.lines import HeldLines, Lines, StreamedLines
from discourse_probe.probing.exact.paths import Path, design_of
from discourse_probe.probing.exact.search import PenaltySearch, Trial
from discourse_probe.probing.jobs import Job
from discourse_probe.probing.predictions import Answers, Predictions
from discourse_probe.probing.solvers import Fitted, Solver
from discourse_probe.tasks.items import Items
from discourse_probe.tasks.problem import Problem


@dataclass
class Solved(Fitted):
    """One linear model."""

    table: Lines
    problem: Problem
    linear_map: LinearMap
    penalty: float | None = None
    penalty_edge: Edge | None = None

    def __post_init__(self) -> None:
        self.epochs = [1]

    def predict(self, items: Items) -> Predictions:
        logits = self.linear_map.of(design_of(self.table, self.problem, items))
        return Predictions(self.problem, items, logits.T[None])

    def weights(self, index: int) -> dict[str, NDArray[np.float32]]:
        """In the form of a stepped linear probe's."""
        weight, bias, centre = self.linear_map.weight, self.linear_map.bias[:, None], self.table.centre[None]
        arrays: dict[str, NDArray[Any]] = {
            "weight": weight,
            "bias": bias,
            "mean": centre,
            "scale": np.ones_like(centre),
        }
        return {name: array.astype(np.float32) for name, array in arrays.items()}


class Exact(Solver[Lines]):
    """It fits one layer, and dev picks the penalty."""

    def __init__(self, path: type[Path]) -> None:
        self._path = path
        self._lines: Lines | None = None

    @contextmanager
    def working(self, job: Job, place: Place) -> Iterator[None]:
        with threadpool_limits(place.threads, "blas"):
            yield

    def table(self, job: Job, problem: Problem, device: str) -> Lines:
        """Without an erasure it is the same for every fold, since each model scales the features for itself."""
        if self._lines is None or job.transforms:
            [layer] = job.layers_for(problem).values()
            read = StreamedLines if job.streamed else HeldLines.read
            self._lines = read(backend_for(device), layer, problem.vectors_per_line)
        return self._lines

    def fit(
        self,
        table: Lines,
        problem: Problem,
        settings: SharedTraining,
        fits: Sequence[Fit],
        for_code: bool = False,
    ) -> Solved:
        penalties = self._penalties(table, problem, settings)
        paths = self._path.of(table, [problem], penalties)
        best = self._best(PenaltySearch([table], paths, [problem], for_code), table, problem, settings)
        return Solved(table, problem, best.maps[0], best.penalty, edge_of(best.penalty, penalties))

    def cross_validate(
        self, job: Job, device: str, folds: Sequence[Problem], whole: Problem
    ) -> tuple[list[list[Answers]], Solved]:
        """The folds choose one penalty together."""
        lines = self.table(job, whole, device)
        penalties = self._penalties(lines, whole, job.settings)
        tables = [self.table(job, fold, device) for fold in folds]
        if job.transforms:
            runs = zip([*tables, lines], [*folds, whole], strict=True)
            *paths, final = (self._path.of(table, [problem], penalties)[0] for table, problem in runs)
        else:
            *paths, final = self._path.of(lines, [*folds, whole], penalties)
        best = self._best(PenaltySearch(tables, paths, folds, by_loss=False), lines, whole, job.settings)
        paths.clear()  # which frees their decompositions
        answers: list[list[Answers]] = [[of_fold] for of_fold in best.answers]
        edge = edge_of(best.penalty, penalties)
        return answers, Solved(lines, whole, final.solve(best.penalty), best.penalty, edge)

    def _best(self, search: PenaltySearch, lines: Lines, problem: Problem, settings: SharedTraining) -> Trial:
        penalties = self._penalties(lines, problem, settings)
        first = self._path.first_penalty(lines.width * problem.reach)
        return search.walking(penalties, first) if first and not settings.penalty else search.among(penalties)

    def _penalties(self, lines: Lines, problem: Problem, settings: SharedTraining) -> list[float]:
        usual = self._path.usual_penalties(len(problem.splits["train"]), lines.width * problem.reach)
        return sorted(settings.penalty or usual, reverse=True)
