"""``--erase``: least-squares concept erasure (LEACE; Belrose et al., NeurIPS 2023, arXiv 2306.03819).

The erased features are ``x - C (C' S^-1 C)^+ C' S^-1 (x - mean)``, where S is the covariance of the training
features and C their covariance with the concept. They have no covariance with it, so no linear probe finds it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from discourse_probe.probing.random_erasure import follows_from_label, line_classes, shuffled_concept
from discourse_probe.probing.transforms import TransformFitter
from discourse_probe.probing.transforms.eraser import Eraser
from discourse_probe.store.layers import Layer, LayerView
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.attributes import MOST_GROUPS, Grouping, Values
from discourse_probe.tasks.items import Doubles, Ints
from discourse_probe.tasks.problem import Problem

RARE = "(rare)"
"""The value that stands for all the rare values of an attribute."""
_VALUES_AT_ONCE = 2**23
_LINES_AT_ONCE = 2048
_LEAST_SHRINKAGE = 1e-4
"""Above the rounding of a covariance that was summed in float32."""


@dataclass(frozen=True)
class Erasure(TransformFitter):
    """An attribute to erase. The random erasure shuffles it within each label, which keeps its rank."""

    values: Values
    """The attribute's value for each of the problem's examples, or for each of their items."""
    line_examples: Ints
    """The example or item that reads each line of the table, or -1 where none does."""
    is_random: bool

    @classmethod
    def of(cls, problem: Problem, values: Values, is_random: bool, by_item: bool = False) -> "Erasure":
        owners, first = np.full(sum(items.lines for items in problem.splits.values()), -1), 0
        for items in problem.splits.values():
            numbers = np.arange(len(items)) if by_item else items.example_numbers
            owners[items.table_lines] = first + numbers[:, None]
            first += len(items) if by_item else len(items.gold)
        return cls(values, owners, is_random)

    def fit(self, layer: Layer, problem: Problem) -> tuple[Eraser, Layer]:
        lines, values, line_values = self._training(problem)
        concept, per_line = concept_matrix(values), problem.vectors_per_line
        if self.is_random and concept.size:
            explained = partial(_explained_variance, layer, per_line, lines)
            concept = shuffled_concept(concept, line_values, line_classes(problem, lines), explained)
        else:
            concept = concept[line_values]
        eraser = fit_eraser(layer, per_line, lines, concept)
        return eraser, ErasedLayer(layer, per_line, eraser)

    def fitting_bytes(self, line_count: int, width: int) -> int:
        side = min(line_count, width)
        return 16 * side**2 + 4 * side * width + 16 * min(_VALUES_AT_ONCE, line_count * width)

    def notes(self, attribute: str, problem: Problem) -> list[str]:
        """What a reader of the cost must know about the attribute."""
        lines, values, line_values = self._training(problem)
        rare = [
            value for value, pooled in zip(values, with_rare_pooled(values), strict=True) if value != pooled
        ]
        notes = []
        if rare:
            notes.append(
                f"The {len(set(rare)):,} rarest values of {attribute}, which {len(rare):,} of the {len(values):,} "
                f"training examples have, are erased as one value. A probe may still tell them apart."
            )
        if follows_from_label(concept_matrix(values)[line_values], line_classes(problem, lines)):
            notes.append(
                f"The label decides {attribute}, so the random erasure shuffles it across labels, and the cost "
                f"does not show that the features hold anything but the label."
            )
        return notes

    def _training(self, problem: Problem) -> tuple[Ints, Values, Ints]:
        """The training lines, the values of their examples, and each line's place among those examples."""
        lines = np.flatnonzero(problem.is_training_line() & (self.line_examples >= 0))
        examples, line_values = np.unique(self.line_examples[lines], return_inverse=True)
        return lines, [self.values[example] for example in examples.tolist()], line_values


def with_rare_pooled(values: Values) -> Values:
    """Where there are too many values to erase, the commonest stay, and the others become ``RARE``.

    A value that occurs once is always among the others then: erasing it would only erase that example.
    """
    if Grouping(values).is_usable:
        return values
    counts = Counter(value for value in values if value is not None)
    commonest = sorted(counts, key=lambda value: (-counts[value], value))[: MOST_GROUPS - 2]
    kept = {None, *(value for value in commonest if counts[value] > 1)}
    return [value if value in kept else RARE for value in values]


def concept_matrix(values: Values) -> Doubles:
    """``[examples, rank]``: an indicator for each group but the first, and for many numbers also the number itself."""
    values = with_rare_pooled(values)
    grouping = Grouping(values)
    codes = {name: code for code, name in enumerate(grouping.names)}
    groups = np.array([codes[grouping.group_of(value)] for value in values])
    columns: Doubles = (groups[:, None] == np.arange(1, len(codes))).astype(float)
    if not grouping.has_ranges:
        return columns
    numbers: Doubles = np.array([grouping.number_of(value) for value in values], dtype=float)
    return np.column_stack([columns, np.nan_to_num((numbers - np.nanmean(numbers)) / np.nanstd(numbers))])


def fit_eraser(
    layer: Layer, per_line: int, lines: Ints, concept: Doubles, shrinkage: float | None = None
) -> Eraser:
    """Fit on some lines of ``per_line`` vectors each, with a row of the ``concept`` for each.

    The covariance is shrunk towards its diagonal, by the oracle approximating estimate unless ``shrinkage`` is given.
    Without that, wide features of few examples would be erased well on train only.
    """
    mean, spread, cross, solved = _Whitener(layer, per_line, lines, shrinkage).whiten(concept)
    reader = solved @ np.linalg.pinv(cross.T @ solved, rtol=1e-10, hermitian=True)
    return Eraser(mean[None], (reader / spread[:, None])[None], (cross.T * spread)[None])


def _explained_variance(layer: Layer, per_line: int, lines: Ints, columns: Doubles) -> Doubles:
    """For each column, the share of its variance that a linear model of some lines' features explains."""
    *_, cross, solved = _Whitener(layer, per_line, lines, None).whiten(columns)
    return np.asarray((cross * solved).sum(axis=0) / np.maximum(columns.var(axis=0), 1e-20))


class _Whitener:
    """Some lines of a layer, and the shrinkage of their covariance unless that is to be estimated."""

    def __init__(self, layer: Layer, per_line: int, lines: Ints, shrinkage: float | None) -> None:
        self._layer, self._per_line, self._lines, self._shrinkage = layer, per_line, lines, shrinkage
        self._count, self._width = len(lines), layer.shape[1] * per_line

    def whiten(self, concept: Doubles) -> tuple[Doubles, ...]:
        """The features' mean and spread, then ``cross`` and ``solved``, which are ``[width, rank]``.

        ``cross`` is the covariance of the standardised features with the concept. ``solved`` is the inverse of their
        shrunk correlation matrix, times ``cross``.
        """
        whiten = self._among_lines if self._count < self._width else self._among_features
        return whiten(concept - concept.mean(axis=0))

    def _among_features(self, concept: Doubles) -> tuple[Doubles, ...]:
        """Through a matrix ``[width, width]``, with the lines streamed."""
        count, width = self._count, self._width
        centre = next(self._blocks())[1].mean(axis=0)
        total, cross = np.zeros(width), np.zeros((width, concept.shape[1]))
        second = np.zeros((width, width))
        for part, block in self._blocks():
            block -= centre
            total += block.sum(axis=0, dtype=float)
            second += block.T @ block
            cross += block.T @ concept[part]
        mean = total / count
        second /= count
        second -= np.outer(mean, mean)
        spread = _spread(second.diagonal())
        correlation, cross = second, cross / count / spread[:, None]
        correlation /= spread
        correlation /= spread[:, None]
        solved = self._solve_shrunk(correlation, cross)
        return mean + centre, spread, cross, solved

    def _among_lines(self, concept: Doubles) -> tuple[Doubles, ...]:
        """Through a matrix ``[lines, lines]``, since ``(a Z'Z + b I)^-1 Z' = Z' (a ZZ' + b I)^-1``."""
        count, width = self._count, self._width
        features = np.empty((count, width), dtype=np.float32)
        for part, block in self._blocks():
            features[part] = block
        step = max(1, _VALUES_AT_ONCE // 2 // count)
        bands = [slice(start, start + step) for start in range(0, width, step)]
        mean = features.mean(axis=0, dtype=float)
        spread = _spread(np.concatenate([features[:, band].var(axis=0, dtype=float) for band in bands]))

        def standardised(band: slice) -> Doubles:
            return np.asarray((features[:, band] - mean[band]) / spread[band])

        gram = np.zeros((count, count))
        for columns in map(standardised, bands):
            gram += columns @ columns.T
        gram /= count
        solved = self._solve_shrunk(gram, concept)
        by_line = np.hstack([concept, solved]) / count
        cross, solved = np.hsplit(np.vstack([standardised(band).T @ by_line for band in bands]), 2)
        return mean, spread, cross, solved

    def _solve_shrunk(self, products: Doubles, right_side: Doubles) -> Doubles:
        """Solve with ``Z'Z / count`` or ``ZZ' / count``, shrunk towards the identity. The matrix is overwritten."""
        from scipy.linalg import solve

        shrinkage = self._shrinkage
        if shrinkage is None:
            shrinkage = max(_LEAST_SHRINKAGE, _oracle_shrinkage(products, self._count, self._width))
        products *= 1 - shrinkage
        products[np.diag_indices(len(products))] += shrinkage
        return np.asarray(solve(products, right_side, assume_a="pos", overwrite_a=True, check_finite=False))

    def _blocks(self) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        step = max(1, min(_LINES_AT_ONCE, _VALUES_AT_ONCE // self._width))
        for start in range(0, self._count, step):
            part = slice(start, start + step)
            yield part, self._layer.take_lines(self._lines[part], self._per_line).astype(np.float32)


def _spread(variance: Doubles) -> Doubles:
    """Standard deviations, with 1 for a constant feature."""
    spread = np.sqrt(np.maximum(variance, 0))
    return np.where(spread > 1e-6, spread, 1.0)


def _oracle_shrinkage(products: Doubles, count: int, width: int) -> float:
    """The shrinkage of Chen, Wiesel, Eldar and Hero (2010), as scikit-learn's ``oas`` has it.

    It needs only the trace and the norm of the covariance, which ``ZZ' / count`` shares with ``Z'Z / count``.
    """
    mean_square, mean_variance = np.vdot(products, products) / width**2, np.trace(products) / width
    denominator = (count + 1) * (mean_square - mean_variance**2 / width)
    return float(min(1.0, (mean_square + mean_variance**2) / denominator)) if denominator > 0 else 1.0


class ErasedLayer(LayerView):
    """A layer through an eraser. Only what is read off each line is held, so the features can still be streamed."""

    def __init__(self, layer: Layer, per_line: int, eraser: Eraser) -> None:
        self._layer, self._per_line = layer, per_line
        self.shape, self.dtype = layer.shape, np.dtype(np.float32)
        rank, width = eraser.reader.shape[2], layer.shape[1]
        self._writers = eraser.writer.reshape(rank, per_line, width).astype(np.float32)
        readers, means = eraser.reader.reshape(per_line, width, rank), eraser.mean.reshape(per_line, width)
        read = np.zeros((layer.shape[0] // per_line, rank))
        for places, block in layer.blocks():
            for side in range(per_line):
                on_side = places % per_line == side
                read[places[on_side] // per_line] += (block[on_side] - means[side]) @ readers[side]
        self._read = read.astype(np.float32)

    def blocks(self) -> Iterator[tuple[Ints, Floats]]:
        for places, block in self._layer.blocks():
            yield places, self._erased(places, block)

    def check(self) -> None:
        self._layer.check()

    def take(self, places: Ints) -> Floats:
        return self._erased(places, self._layer.take(places))

    def _erased(self, places: Ints, vectors: Floats) -> Floats:
        erased = vectors.astype(np.float32)
        for side in range(self._per_line):
            on_side = places % self._per_line == side
            erased[on_side] -= self._read[places[on_side] // self._per_line] @ self._writers[:, side]
        return erased
