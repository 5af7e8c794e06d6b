"""Ridge regression, on a number or on 1 for the right class and -1 for the others."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from discourse_probe.config.penalties import LEAST_RIDGE_PENALTY_PER_ITEM, half_decades
from discourse_probe.probing.exact.backends import Decomposition
from discourse_probe.probing.exact.coordinates import LinearMap, Standardised, coordinates_of
from discourse_probe.probing.exact.designs import Design, Moments, Singles
from discourse_probe.probing.exact.lines import Lines
from discourse_probe.probing.exact.paths import Path
from discourse_probe.tasks.items import Items, Logits
from discourse_probe.tasks.problem import Problem


class Ridge(Path):
    def __init__(
        self,
        lines: Lines,
        problem: Problem,
        penalties: Sequence[float],
        precise: bool,
        moments: Moments | None,
    ) -> None:
        """``moments`` are those of the training items, where they are known already."""
        super().__init__(lines, problem)
        train, weights = problem.splits["train"], problem.item_weights()
        design, every_item = Design(lines, train.table_lines), np.arange(len(train))
        if weights is None and len(design) >= design.width:
            moments = moments or design.moments(every_item, precise=precise)
            coordinates = Standardised(design, moments)
        else:
            coordinates = coordinates_of(design)
            moments = coordinates.design.moments(every_item, weights, precise)
        self._coordinates = coordinates
        decomposition = Decomposition(design.backend, moments.gram(coordinates.spread))
        self._feature_mean = (moments.mean - coordinates.mean) / coordinates.spread
        targets = self._targets(train)
        self._target_mean = np.average(targets.astype(float), axis=1, weights=weights)
        centred = (targets - self._target_mean[:, None]) * (1 if weights is None else weights)
        solutions = decomposition.solve(coordinates.gradient(centred)[:, :-1], np.array(penalties)[:, None])
        self._weights = dict(zip(penalties, solutions, strict=True))

    @classmethod
    def of(cls, lines: Lines, problems: Sequence[Problem], penalties: Sequence[float]) -> list[Self]:
        """A fold trains on the whole less its own items, and so its moments are the whole's less theirs."""
        *folds, whole = problems
        size = len(whole.splits["train"])
        precise = min(penalties) < LEAST_RIDGE_PENALTY_PER_ITEM * size
        held_out = [Design(lines, fold.splits["dev"].table_lines) for fold in folds]
        if not can_subtract(folds, whole, lines.width * whole.reach):
            return [cls(lines, problem, penalties, precise, None) for problem in problems]
        parts = [design.moments(np.arange(len(design)), precise=precise) for design in held_out]
        total = sum(parts[1:], parts[0])
        paths = [cls(lines, fold, penalties, precise, total - parts.pop(0)) for fold in folds]
        return [*paths, cls(lines, whole, penalties, precise, total)]

    @staticmethod
    def usual_penalties(items: int, width: int) -> list[float]:
        return half_decades(100 * max(items, width), LEAST_RIDGE_PENALTY_PER_ITEM * items)

    def solve(self, penalty: float, roughly: bool = False) -> LinearMap:
        weights = self._weights[penalty]
        intercept = self._target_mean - weights @ self._feature_mean
        return self._coordinates.linear_map(np.hstack([weights, intercept[:, None]]))

    def loss(self, items: Items, logits: Logits) -> float:
        return float(np.square(logits.T - self._targets(items)).sum(dtype=float))

    def _targets(self, items: Items) -> Singles:
        """``[outputs, items]``"""
        loss, outputs = self.problem.shape.items.loss, self.problem.outputs
        if loss == "squared_error":
            return items.targets[None]
        classes = np.arange(outputs) if loss == "softmax" else np.ones(1)
        return np.where(items.targets == classes[:, None], np.float32(1), np.float32(-1))


def can_subtract(folds: Sequence[Problem], whole: Problem, width: int) -> bool:
    """Not with class weights, which each fold has for itself, nor where it trains on only some of the rest."""
    size = len(whole.splits["train"])
    if sum(len(fold.splits["dev"]) for fold in folds) != size or whole.balanced:
        return False
    return all(width <= len(fold.splits["train"]) == size - len(fold.splits["dev"]) for fold in folds)
