"""Logistic regression, by L-BFGS from an estimate of the Hessian. Each penalty starts from the last one's solution."""

import math
from collections import deque
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import entr, expit, logit

from discourse_probe.config.penalties import LEAST_LOGISTIC_PENALTY, half_decades
from discourse_probe.errors import DprobeError
from discourse_probe.probing.exact.coordinates import LinearMap, coordinates_of
from discourse_probe.probing.exact.curvature import Curvature, sample_size
from discourse_probe.probing.exact.designs import Design, Singles
from discourse_probe.probing.exact.lines import Lines
from discourse_probe.probing.exact.paths import Path
from discourse_probe.tasks.items import Doubles, Items, Logits
from discourse_probe.tasks.problem import Problem

TOLERANCE = 1e-6
"""A model is solved when a Newton step is expected to lower its objective by less than this share."""
ROUGH_TOLERANCE = 5e-4
_FINE_TOLERANCE = 1e-10
_CHEAP_STEP = 2**21
"""Where a step has fewer multiplications than this, it goes on to the fine tolerance, or until it stalls."""
_STALLED_AFTER = 20
_MOST_ITERATIONS = 5000
_REMEMBERED_STEPS = 10
_STEPS_ON_OUTPUTS = 4
"""How often the outputs' part of the curvature is brought up to date."""
_LINE_SEARCH_STEPS = 30


class Logistic(Path):
    """A model with an output for each class that train has, but a single one for two classes."""

    def __init__(self, lines: Lines, problem: Problem) -> None:
        super().__init__(lines, problem)
        self._classes, self._codes = np.unique(problem.splits["train"].targets, return_inverse=True)

    @classmethod
    def of(cls, lines: Lines, problems: Sequence[Problem], penalties: Sequence[float]) -> Sequence[Path]:
        model = FractionalLogistic if problems[0].shape.items.loss == "squared_error" else cls
        return [model(lines, problem) for problem in problems]

    @staticmethod
    def usual_penalties(items: int, width: int) -> list[float]:
        return half_decades(max(100 * width, 10_000), LEAST_LOGISTIC_PENALTY)

    def first_penalty(self) -> float:
        return 2.0 * self.lines.width * self.problem.reach

    def solve(self, penalty: float, roughly: bool = False) -> LinearMap:
        problem, present = self.problem, len(self._classes)
        fitted = LinearMap(np.zeros((1, self.lines.width * problem.reach)), np.zeros(1))
        if present > 1:
            fitted = self._descent.solve(penalty, roughly)
        both = np.hstack([fitted.weight, fitted.bias[:, None]])
        # The logits of train's classes add up to 0. One that it lacks gets about the chance of half an item.
        logits = np.zeros((max(2, problem.outputs), both.shape[1]))
        logits[:, -1] = -math.log(2 * len(self._codes))
        logits[self._classes] = np.vstack([-both, both]) / 2 if present == 2 else both
        is_binary = problem.shape.items.loss == "sigmoid"
        logits = logits[1:] - logits[:1] if is_binary else logits[: problem.outputs]
        return LinearMap(logits[:, :-1], logits[:, -1])

    def loss(self, items: Items, logits: Logits) -> float:
        return self.problem.nats(items, logits.astype(float))

    @cached_property
    def _descent(self) -> "_Descent":
        return _Descent(self.lines, self.problem, *self._targets_and_intercepts())

    def _targets_and_intercepts(self) -> tuple[Singles, Doubles]:
        """The targets ``[outputs, items]``, and the best intercepts of a model without weights."""
        counts = np.bincount(self._codes, self.problem.item_weights())
        classes = np.arange(len(counts)) if len(counts) > 2 else np.ones(1, dtype=int)
        priors = np.log(counts) - np.log(counts).mean()
        intercepts = priors if len(classes) > 1 else 2 * priors[1:]
        return (self._codes == classes[:, None]).astype(np.float32), intercepts


class FractionalLogistic(Logistic):
    """For the gaps of a tree: the soft target is the sigmoid of a gap's height, so a logit estimates that height.

    In a constituent of n units, that target is ``log n / (1 + log n)``.
    """

    def solve(self, penalty: float, roughly: bool = False) -> LinearMap:
        return self._descent.solve(penalty, roughly)

    def loss(self, items: Items, logits: Logits) -> float:
        heights = logits[:, 0].astype(float)
        return float((np.logaddexp(0, heights) - expit(items.targets) * heights).sum())

    def _targets_and_intercepts(self) -> tuple[Singles, Doubles]:
        targets = expit(self.problem.splits["train"].targets[None])
        return targets, logit(targets.mean(axis=1, dtype=float))


class _Descent:
    """Scores, targets and probabilities are ``[outputs, items]``."""

    def __init__(self, lines: Lines, problem: Problem, targets: Singles, intercepts: Doubles) -> None:
        coordinates = coordinates_of(Design(lines, problem.splits["train"].table_lines))
        weights, allowed = problem.item_weights(), problem.allowed_outputs()
        self._coordinates, self._targets, (outputs, items) = coordinates, targets, targets.shape
        self._weights = np.ones(items, np.float32) if weights is None else weights.astype(np.float32)
        self._least_loss = (self._weights * (entr(targets) + entr(1 - targets))).sum(dtype=float)
        """The entropy of soft targets. No model can lower it, so it has no part in the tolerance."""
        self._coefficients = np.zeros((outputs, coordinates.design.width + 1))
        self._coefficients[:, -1] = intercepts
        self._scores = np.repeat(self._coefficients[:, -1:].astype(np.float32), items, axis=1)
        if allowed is not None:
            self._scores[np.arange(outputs)[:, None] >= allowed] = -1e30
        self._penalised = np.append(np.ones(coordinates.design.width), 0)
        self._probabilities = _probabilities(self._scores)
        self._loss_gradient = coordinates.gradient(self._errors(self._probabilities))
        self._history: deque[tuple[Doubles, Doubles]] = deque(maxlen=_REMEMBERED_STEPS)
        """Each step, and the change in the loss's gradient that came of it."""
        self._solutions: dict[float, Doubles] = {}
        self._last_penalty: float | None = None
        self._renew_curvature(lifetime=1)  # the first is of a model that knows nothing

    def solve(self, penalty: float, roughly: bool) -> LinearMap:
        self._start_near(penalty)
        design = self._coordinates.design
        is_cheap = len(design) * design.width * len(self._targets) < _CHEAP_STEP
        tolerance = ROUGH_TOLERANCE if roughly else _FINE_TOLERANCE if is_cheap else TOLERANCE
        least_gain, best_iteration = math.inf, 0
        for iteration in range(_MOST_ITERATIONS):
            if self._steps_on_curvature >= self._renewal_cost:
                self._renew_curvature()
            elif iteration % _STEPS_ON_OUTPUTS == 0:
                self._curvature.follow(self._probabilities)
            gradient = self._loss_gradient + penalty * self._penalised * self._coefficients
            direction = self._direction(gradient, penalty)
            gain = abs(np.vdot(gradient, direction)) / 2 / self._objective(penalty)
            if gain < least_gain:
                least_gain, best_iteration = gain, iteration
            has_stalled = gain <= TOLERANCE and iteration - best_iteration >= _STALLED_AFTER
            if gain <= tolerance or has_stalled:
                self._solutions[penalty], self._last_penalty = self._coefficients.copy(), penalty
                return self._coordinates.linear_map(self._solutions[penalty])
            self._record(self._line_search(direction, penalty) * direction)
            self._steps_on_curvature += 1
        raise DprobeError(
            f"The logistic probe did not converge with a penalty of {penalty:g}. Give a larger one."
        )

    def _start_near(self, penalty: float) -> None:
        """Go back to the solution of the nearest penalty that has one."""
        nearest = min(self._solutions, key=lambda solved: abs(math.log(solved / penalty)), default=None)
        if nearest is not None and nearest != self._last_penalty:
            step = self._solutions[nearest] - self._coefficients
            self._scores = self._scores + self._coordinates.scores(step)
            self._probabilities = _probabilities(self._scores)
            self._record(step)

    def _renew_curvature(self, lifetime: int = 4) -> None:
        """The new curvature lasts until the steps taken with it have cost ``lifetime`` times as much as it did."""
        items, width = len(self._coordinates.design), self._coordinates.design.width
        self._curvature = Curvature(self._coordinates, self._probabilities, self._weights)
        operations = sample_size(items, width) * width**2 + 6 * width**3
        self._renewal_cost = lifetime * max(5, operations / (items * width * (20 + 6 * len(self._targets))))
        self._steps_on_curvature = 0
        self._history.clear()

    def _direction(self, gradient: Doubles, penalty: float) -> Doubles:
        """L-BFGS's two loops."""
        direction, terms = -gradient, []
        for step, loss_change in reversed(self._history):
            change = loss_change + penalty * self._penalised * step
            curvature = np.vdot(step, change)
            if curvature > 0:
                share = np.vdot(step, direction) / curvature
                direction -= share * change
                terms.append((step, change, curvature, share))
        direction = self._curvature.solve(direction, penalty)
        for step, change, curvature, share in reversed(terms):
            direction += (share - np.vdot(change, direction) / curvature) * step
        return direction

    def _record(self, step: Doubles) -> None:
        """Take a step whose scores and probabilities are already in place."""
        self._coefficients += step
        before = self._loss_gradient
        self._loss_gradient = self._coordinates.gradient(self._errors(self._probabilities))
        self._history.append((step, self._loss_gradient - before))

    def _line_search(self, direction: Doubles, penalty: float) -> float:
        """Move the scores to near the lowest point of a line, and return how far that is. Features are read once."""
        change = self._coordinates.scores(direction)
        penalised, start = penalty * self._penalised * direction, self._scores

        def slope(length: float) -> float:
            loss_slope = (self._errors(self._probabilities) * change).sum(dtype=float)
            return float(loss_slope + np.vdot(penalised, self._coefficients + length * direction))

        low, high, first_slope = 0.0, math.inf, slope(0)
        low_slope, high_slope, length = first_slope, math.inf, 1.0
        for attempt in range(_LINE_SEARCH_STEPS):
            self._scores = start + np.float32(length) * change
            self._probabilities = _probabilities(self._scores)
            new_slope = slope(length)
            if abs(new_slope) <= 0.1 * abs(first_slope) or attempt == _LINE_SEARCH_STEPS - 1:
                break
            if new_slope < 0:
                low, low_slope = length, new_slope
            else:
                high, high_slope = length, new_slope
            if high < math.inf:  # the secant, kept off either end
                share = low_slope / min(-1e-300, low_slope - high_slope)
                length = low + (high - low) * min(0.9, max(0.1, share))
            else:
                length *= 1 / max(0.25, 1 - new_slope / first_slope)
        return length

    def _errors(self, probabilities: Singles) -> Singles:
        return np.asarray((probabilities - self._targets) * self._weights)

    def _objective(self, penalty: float) -> float:
        targets, probabilities = self._targets, self._probabilities
        if len(targets) == 1:
            logs = np.log(np.maximum([probabilities[0], 1 - probabilities[0]], 1e-30))
            losses = -targets[0] * logs[0] - (1 - targets[0]) * logs[1]
        else:
            losses = -np.log(np.maximum((probabilities * targets).sum(axis=0), 1e-30))
        loss = (self._weights * losses).sum(dtype=float) - self._least_loss
        return float(max(1, loss + penalty / 2 * np.square(self._coefficients[:, :-1]).sum()))


def _probabilities(scores: Singles) -> Singles:
    if len(scores) == 1:
        return np.asarray(1 / (1 + np.exp(-scores.clip(-50, 50))))
    powers = np.exp(np.maximum(scores - scores.max(axis=0), -50))
    return np.asarray(powers / powers.sum(axis=0))
