"""An estimate of a logistic model's Hessian that is cheap to invert.

It is the Kronecker product of the outputs' mean curvature and a Gram matrix in which each item counts by how
unsure the model is of it. Sure items add next to nothing, so that matrix needs only a sample of them.
"""

import numpy as np

from discourse_probe.probing.exact.backends import Decomposition
from discourse_probe.probing.exact.coordinates import Standardised
from discourse_probe.probing.exact.designs import Singles
from discourse_probe.tasks.items import Doubles, Ints

ITEMS_FOR_A_FEATURE = 5
_FEWEST_ITEMS = 2000


class Curvature:
    """The Gram matrix is that of the model as it first was. ``follow`` brings the rest up to date."""

    def __init__(self, coordinates: Standardised, probabilities: Singles, weights: Singles) -> None:
        design, self._weights = coordinates.design, weights
        doubts = (weights * (probabilities * (1 - probabilities)).sum(axis=0)).astype(float) + 1e-12
        items, chances = _sample(doubts, sample_size(len(design), design.width))
        shares = doubts[items] / chances
        moments = design.moments(items, shares / shares.sum())
        self._mean = (moments.mean - coordinates.mean) / coordinates.spread
        self._decomposition = Decomposition(design.backend, moments.gram(coordinates.spread), often_used=True)
        self.follow(probabilities)

    def follow(self, probabilities: Singles) -> None:
        """Take the outputs' curvature from these probabilities ``[outputs, items]``."""
        weighted = (probabilities * self._weights).astype(float)
        curvature = np.diag(weighted.sum(axis=1)) - weighted @ probabilities.T.astype(float)
        if len(curvature) > 1:  # a softmax has none towards raising all its logits, where no gradient points
            curvature += curvature.trace() / len(curvature)
        values, self._directions = np.linalg.eigh(curvature)
        self._values = np.maximum(values, 1e-9)

    def solve(self, gradient: Doubles, penalty: float) -> Doubles:
        """The inverse of the penalised Hessian, times a gradient ``[outputs, width + 1]``."""
        rotated = self._directions.T @ gradient / self._values[:, None]
        intercept = rotated[:, -1:]
        [weights] = self._decomposition.solve(
            rotated[:, :-1] - intercept * self._mean, penalty / self._values[None]
        )
        return np.asarray(self._directions @ np.hstack([weights, intercept - weights @ self._mean[:, None]]))


def sample_size(items: int, width: int) -> int:
    return min(items, max(_FEWEST_ITEMS, ITEMS_FOR_A_FEATURE * width))


def _sample(doubts: Doubles, size: int) -> tuple[Ints, Doubles]:
    """About ``size`` items, drawn systematically in proportion to their doubts, and each one's chance of that."""
    chances = np.ones(len(doubts)) if size == len(doubts) else np.minimum(1, size * doubts / doubts.sum())
    items = np.flatnonzero(np.diff(np.floor(0.5 + chances.cumsum()), prepend=0))
    return items, chances[items]
