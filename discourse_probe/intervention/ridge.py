"""A ridge probe of states that are held in memory. It needs no dev split, of which a fold of items has none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from discourse_probe.probing.exact.ridge import Ridge
from discourse_probe.tasks.items import Doubles

_LEAST_SPREAD = 1e-6
_DECIMALS = 4
"""Where the states hold nothing, the weights are only rounding errors, which must not break ties."""


class RidgeProbe(NamedTuple):
    classes: list[str]
    weights: Doubles
    """``[width, classes]``, for states as they are."""
    intercept: Doubles
    penalty: float

    def predict(self, states: Doubles) -> list[str]:
        scores = (states @ self.weights + self.intercept).round(_DECIMALS)
        return [self.classes[best] for best in scores.argmax(axis=1)]


def fit_ridge(states: Doubles, values: Sequence[str]) -> RidgeProbe:
    """Regress 1 for a state's class and -1 for the others on the standardised states.

    Generalised cross-validation chooses the penalty.
    """
    (count, width), classes = states.shape, sorted(set(values))
    if len(classes) == 1:
        return RidgeProbe(classes, np.zeros((width, 1)), np.ones(1), np.inf)
    targets = np.where(np.array(values)[:, None] == np.array(classes), 1.0, -1.0)
    mean, spread = states.mean(axis=0), states.std(axis=0)
    spread[spread < _LEAST_SPREAD] = np.inf
    features, centred = (states - mean) / spread, targets - targets.mean(axis=0)

    variances, axes = np.linalg.eigh(features @ features.T if count < width else features.T @ features)
    is_kept = variances > 1e-9 * max(1.0, variances.max())
    variances, axes = variances[is_kept], axes[:, is_kept]
    if count < width:
        axes = features.T @ axes / np.sqrt(variances)
    covariances = axes.T @ (features.T @ centred)
    explained = (covariances**2).sum(axis=1) / variances

    def cross_validated_error(penalty: float) -> float:
        kept = variances / (variances + penalty)
        residual = (centred**2).sum() - explained @ (2 * kept - kept**2)
        return float(residual / (count - 1 - kept.sum()) ** 2)

    penalty = min(Ridge.usual_penalties(count, width), key=cross_validated_error)
    weights = axes @ (covariances / (variances + penalty)[:, None]) / spread[:, None]
    return RidgeProbe(classes, weights, targets.mean(axis=0) - mean @ weights, penalty)
