"""A design matrix: the features of some items. It is never formed, since items can share their lines."""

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
    """``[items, width]``: the lines of each item, side by side."""

    def __init__(self, lines: Lines, item_lines: Ints) -> None:
        """``item_lines`` is ``[items, reach]``."""
        reach = item_lines.shape[1]
        self.backend, self.width = lines.backend, lines.width * reach
        self.centre = np.tile(lines.centre, reach)
        self._read_from(lines, item_lines)
        is_sparse = 2 * item_lines.size < self._end - self._start
        if is_sparse and len(self) * self.width <= GATHERED_VALUES:
            every_item = np.arange(len(self))
            self._read_from(HeldLines(self.backend, self.rows(every_item)), every_item[:, None])

    def _read_from(self, lines: Lines, item_lines: Ints) -> None:
        self._lines, self._start, self._end = lines, 0, 0
        if len(item_lines):
            self._start, self._end = int(item_lines.min()), int(item_lines.max()) + 1
        self._sides = np.ascontiguousarray(item_lines.T) - self._start  # [reach, items]

    def __len__(self) -> int:
        return len(self._sides[0])

    def rows(self, items: Ints) -> Matrix:
        """Some items' features, which must not be written to."""
        lines = self._sides[:, items].T.ravel() + self._start
        if len(self._sides) == 1 and len(items) and (np.diff(lines) == 1).all():
            return self._lines.take(slice(int(lines[0]), int(lines[-1]) + 1))
        return self._lines.take(lines).reshape(len(items), self.width)

    def times(self, weights: Doubles) -> Singles:
        """``[outputs, items]`` from weights ``[outputs, width]``."""
        by_side = self.backend.put(weights.astype(np.float32).reshape(-1, self._lines.width))
        by_line = self.backend.empty(len(by_side), self._end - self._start)
        for places, block in self._blocks():
            by_line[:, places] = self.backend.product(by_side, block.T)
        scores = self.backend.get(by_line).reshape(len(weights), len(self._sides), self._end - self._start)
        return np.asarray(
            sum(scores[:, side].take(places, axis=1) for side, places in enumerate(self._sides))
        )

    def sums(self, factors: NDArray[Any], squared: bool = False) -> Doubles:
        """``[outputs, width]``: the items' features, or their squares, times ``factors`` ``[outputs, items]``."""
        count = self._end - self._start
        by_line = np.zeros((len(factors), len(self._sides), count), dtype=np.float32)
        for output, item_factors in enumerate(factors):
            for side, places in enumerate(self._sides):
                by_line[output, side] = np.bincount(places, item_factors, count)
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
