"""The solver for linear models that are solved over a path of penalties. It takes one layer at a time."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from discourse_probe.config.penalties import Edge, edge_of
from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.parallel.devices import limited_threads
from discourse_probe.probing.exact.backends import backend_for
from discourse_probe.probing.exact.coordinates import LinearMap
from discourse_probe.probing.exact.designs import Design
from discourse_probe.probing.exact.lines import HeldLines, Lines, StreamedLines
from discourse_probe.probing.exact.paths import Path, PenaltySearch, Trial
from discourse_probe.probing.feature_source import FeatureSource
from discourse_probe.probing.predictions import Answers, Predictions
from discourse_probe.probing.solvers import Fitted, Solver
from discourse_probe.probing.transforms import Arrays, Transform
from discourse_probe.probing.transforms.scaling import Scaling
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
        logits = self.linear_map.of(Design(self.table, items.table_lines))
        return Predictions(self.problem, items, logits.T[None])

    def weights(self, index: int) -> Arrays:
        """The weights in the form of a stepped linear probe's."""
        weight, bias = self.linear_map.weight, self.linear_map.bias[:, None]
        return {"weight": weight.astype(np.float32), "bias": bias.astype(np.float32)}

    def transforms(self, index: int) -> list[Transform]:
        """Only the table's centre: the weights have taken in the rest of the scaling."""
        centre = self.table.centre[None].astype(np.float32)
        return [Scaling(centre, np.ones_like(centre))]


class Exact(Solver[Lines]):
    """Fits one layer, with the penalty that dev picks."""

    def __init__(self, path: type[Path]) -> None:
        self._path = path
        self._lines: Lines | None = None

    def working(self, problem: Problem, threads: int | None) -> AbstractContextManager[object]:
        return limited_threads(threads, "blas")

    def table(self, source: FeatureSource, problem: Problem) -> Lines:
        """Folds can share one table, since each model scales the features for itself."""
        if self._lines is None or source.fitters:
            [layer] = source.layers(problem).values()
            read = StreamedLines if source.streamed else HeldLines.read
            self._lines = read(backend_for(source.device), layer, problem.vectors_per_line)
        return self._lines

    def fit(self, table: Lines, problem: Problem, settings: SharedTraining, fits: Sequence[Fit]) -> Solved:
        penalties = self._penalties(table, problem, settings)
        best = _best(self._path.of(table, [problem], penalties), penalties, settings)
        return Solved(table, problem, best.maps[0], best.penalty, edge_of(best.penalty, penalties))

    def cross_validate(
        self, source: FeatureSource, runs: Sequence[Problem], settings: SharedTraining, fits: Sequence[Fit]
    ) -> tuple[list[list[Answers]], Solved]:
        """The folds choose one penalty together."""
        *folds, whole = runs
        lines = self.table(source, whole)
        penalties = self._penalties(lines, whole, settings)
        tables = [self.table(source, fold) for fold in folds]
        *paths, final = self._path.on_tables([*tables, lines], runs, penalties)
        best = _best(paths, penalties, settings)
        paths.clear()  # which frees their decompositions
        answers: list[list[Answers]] = [[fold_answers] for fold_answers in best.answers]
        edge = edge_of(best.penalty, penalties)
        return answers, Solved(lines, whole, final.solve(best.penalty), best.penalty, edge)

    def _penalties(self, lines: Lines, problem: Problem, settings: SharedTraining) -> list[float]:
        usual = self._path.usual_penalties(len(problem.splits["train"]), lines.width * problem.reach)
        return sorted(settings.penalty or usual, reverse=True)


def _best(paths: Sequence[Path], penalties: Sequence[float], settings: SharedTraining) -> Trial:
    search, first = PenaltySearch(paths), paths[0].first_penalty()
    return search.walking(penalties, first) if first and not settings.penalty else search.among(penalties)
