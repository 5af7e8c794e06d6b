"""A design matrix: the features of some items. It is never formed, since neighbouring items share their lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discourse_probe.probing.exact.backends import Matrix
from discourse_probe.probing.exact.lines import HeldLines, Lines
from discourse_probe.tasks.items import Doubles, Ints

Singles = NDArray[np.float32]

ROUNDING = 2.0**-10
"""Stored features are rounded to 11 bits. A spread below that is rounding, and must not be blown up."""
GRAM_ITEMS = 4096
"""The items that go into one product of a Gram matrix."""
GATHERED_VALUES = 2**23
"""The most that is copied together of items that lie far apart."""


@dataclass(frozen=True)
class Moments:
    """Weighted sums over some items: of 1, of the features, and of their outer products."""

    total: float
    first: Doubles
    second: NDArray[Any]

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.total + other.total, self.first + other.first, self.second + other.second)

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.total - other.total, self.first - other.first, self.second - other.second)

    @property
    def mean(self) -> Doubles:
        return self.first / self.total

    def gram(self, spread: Doubles) -> NDArray[Any]:
        """The Gram matrix of the features, less their weighted mean and over their ``spread``."""
        inverse, first = (1 / spread).astype(self.second.dtype), self.first.astype(self.second.dtype)
        gram = np.multiply.outer(first, first / -self.total)
        gram += self.second
        gram *= inverse
        gram *= inverse[:, None]
        return np.asarray(gram)


class Design:
    """``[items, width]``. An item reads ``reach`` lines from its first one on. No two have the same place in it."""

    def __init__(self, lines: Lines, first_lines: Ints, reach: int = 1) -> None:
        self.backend, self.width = lines.backend, lines.width * reach
        self.centre = np.tile(lines.centre, reach)
        self._lines, self._first_lines, self._reach = lines, first_lines, reach
        self._start = int(first_lines.min()) if len(first_lines) else 0
        self._end = int(first_lines.max()) + reach if len(first_lines) else 0
        is_sparse = 2 * reach * len(first_lines) < self._end - self._start
        if is_sparse and len(first_lines) * self.width <= GATHERED_VALUES:
            self._lines = HeldLines(self.backend, self.rows(np.arange(len(self))))
            self._first_lines, self._reach = np.arange(len(self)), 1
            self._start, self._end = 0, len(self)

    def __len__(self) -> int:
        return len(self._first_lines)

    def rows(self, items: Ints) -> Matrix:
        """Some items' features, which must not be written to."""
        first_lines = self._first_lines[items]
        if self._reach == 1 and len(items) and (np.diff(first_lines) == 1).all():
            return self._lines.take(slice(int(first_lines[0]), int(first_lines[-1]) + 1))
        lines = first_lines[:, None] + np.arange(self._reach)
        return self._lines.take(lines.ravel()).reshape(len(items), self.width)

    def times(self, weights: Doubles) -> Singles:
        """``[outputs, items]`` from weights ``[outputs, width]``."""
        by_side = self.backend.put(weights.astype(np.float32).reshape(-1, self._lines.width))
        by_line = self.backend.empty(len(by_side), self._end - self._start)
        for places, block in self._blocks():
            by_line[:, places] = self.backend.product(by_side, block.T)
        sides = self.backend.get(by_line).reshape(len(weights), self._reach, self._end - self._start)
        item_places = self._first_lines - self._start
        return np.asarray(sum(sides[:, side].take(item_places + side, axis=1) for side in range(self._reach)))

    def sums(self, factors: NDArray[Any], squared: bool = False) -> Doubles:
        """``[outputs, width]``: the items' features, or their squares, times ``factors`` ``[outputs, items]``."""
        count = self._end - self._start
        by_line = np.zeros((len(factors), self._reach, count), dtype=np.float32)
        for output, item_factors in enumerate(factors):
            for side in range(self._reach):
                by_line[output, side] = np.bincount(
                    self._first_lines - self._start + side, item_factors, count
                )
        by_side = self.backend.put(by_line.reshape(-1, count))
        total = self.backend.put(np.zeros((len(by_side), self._lines.width)))
        for places, block in self._blocks():
            total += self.backend.product(by_side[:, places], block * block if squared else block)
        return self.backend.get(total).reshape(len(factors), self.width)

    def scaling(self, moments: Moments | None = None) -> tuple[Doubles, Doubles]:
        """Each feature's mean and standard deviation, from the items' unweighted ``moments`` if those are at hand.

        A feature that varies no more than its rounding has a deviation of 1, and is not blown up.
        """
        if moments:
            mean, square = moments.mean, moments.second.diagonal() / moments.total
        else:
            shares = np.full((1, len(self)), 1.0)
            mean, square = (self.sums(shares, squared)[0] / len(self) for squared in (False, True))
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        size = np.maximum(np.abs(mean + self.centre), np.abs(mean))
        return mean, np.where(spread > ROUNDING * size + 1e-6, spread, 1.0)

    def moments(self, items: Ints, weights: Doubles | None = None, precise: bool = False) -> Moments:
        """The moments of some items. ``precise`` takes float64, and twice the time."""
        dtype = np.float64 if precise else np.float32
        roots = np.ones(len(items), dtype) if weights is None else np.sqrt(weights).astype(dtype)
        first, second = np.zeros(self.width), self.backend.put(np.zeros((self.width, self.width), dtype))
        for start in range(0, len(items), GRAM_ITEMS):
            block = self.rows(items[start : start + GRAM_ITEMS])
            block = self.backend.double(block) if precise else block
            block_roots = self.backend.put(roots[start : start + GRAM_ITEMS])
            if weights is not None:
                block = block * block_roots[:, None]
            first += self.backend.get(block_roots @ block)
            second += block.T @ block
        return Moments(float(np.square(roots, dtype=float).sum()), first, self.backend.get(second))

    def _blocks(self) -> Iterator[tuple[slice, Matrix]]:
        """Every line from the items' first to their last, with its place among those."""
        step = max(1, self.backend.block_values // self._lines.width)
        for start in range(self._start, self._end, step):
            end = min(start + step, self._end)
            yield slice(start - self._start, end - self._start), self._lines.take(slice(start, end))
