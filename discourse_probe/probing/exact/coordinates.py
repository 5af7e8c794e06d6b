"""The coordinates that a linear model is solved in: standardised features, or fewer where there are few items."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from discourse_probe.probing.exact.designs import Design, Moments, Singles
from discourse_probe.probing.exact.lines import HeldLines
from discourse_probe.tasks.items import Doubles


@dataclass(frozen=True)
class LinearMap:
    """From a table's own features to scores."""

    weight: Doubles
    """``[outputs, width]``"""
    bias: Doubles

    def of(self, design: Design) -> Singles:
        """``[outputs, items]``"""
        return design.times(self.weight) + self.bias[:, None].astype(np.float32)


class Standardised:
    """The training items, with each feature at mean 0 and deviation 1.

    Coefficients are ``[outputs, width + 1]``, with the intercept last.
    """

    def __init__(self, design: Design, moments: Moments | None = None) -> None:
        self.design = design
        self.mean, self.spread = design.scaling(moments)

    def scores(self, coefficients: Doubles) -> Singles:
        """``[outputs, items]``"""
        return self._unscaled(coefficients).of(self.design)

    def gradient(self, errors: Singles) -> Doubles:
        """The gradient by the coefficients, from that by the scores."""
        totals = errors.sum(axis=1, keepdims=True, dtype=float)
        return np.hstack([(self.design.sums(errors) - totals * self.mean) / self.spread, totals])

    def linear_map(self, coefficients: Doubles) -> LinearMap:
        return self._unscaled(coefficients)

    def _unscaled(self, coefficients: Doubles) -> LinearMap:
        weight = coefficients[:, :-1] / self.spread
        return LinearMap(weight, coefficients[:, -1] - weight @ self.mean)


class Reduced(Standardised):
    """Standardised coordinates for fewer items than features.

    Penalised weights lie in the span of the items. A Cholesky factor of the items' inner products gives the
    items in an orthonormal basis of that span, where the model is the same and the system is smaller.
    """

    def __init__(self, design: Design) -> None:
        backend, self._full = design.backend, Standardised(design)
        features = backend.double(design.rows(np.arange(len(design))))
        features -= backend.put(self._full.mean)
        features /= backend.put(self._full.spread)
        products = backend.get(features @ features.T)
        least = 1e-10 * products.diagonal().max()
        factor, pivots, rank, _ = lapack.dpstrf(products.T, tol=least, lower=1, overwrite_a=1)
        factor = np.tril(factor[:, :rank])
        self._spanning, self._factor = pivots[:rank] - 1, factor[:rank]
        reduced = np.zeros((len(design), max(1, rank)), dtype=np.float32)
        reduced[pivots - 1, :rank] = factor
        self.design = Design(HeldLines(backend, backend.put(reduced)), np.arange(len(design))[:, None])
        self.mean, self.spread = np.zeros(self.design.width), np.ones(self.design.width)

    def linear_map(self, coefficients: Doubles) -> LinearMap:
        rank = len(self._factor)
        item_weights = np.zeros((len(coefficients), len(self.design)), dtype=np.float32)
        if rank:
            solved = solve_triangular(self._factor, coefficients[:, :rank].T, trans="T", lower=True)
            item_weights[:, self._spanning] = solved.T
        weights = self._full.gradient(item_weights)[:, :-1]
        return self._full.linear_map(np.hstack([weights, coefficients[:, -1:]]))


def coordinates_of(design: Design) -> Standardised:
    return Reduced(design) if len(design) < design.width else Standardised(design)
