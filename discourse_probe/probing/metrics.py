"""The scores. They run for every probe after every epoch, so they are plain NumPy."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


def macro_f1(gold: Ints, predicted: Ints) -> float:
    """The mean F1 of the labels that occur in either."""
    labels, codes = np.unique(np.concatenate([gold, predicted]), return_inverse=True)
    right = np.bincount(codes[: len(gold)][gold == predicted], minlength=len(labels))
    return float(np.mean(2 * right / np.bincount(codes)))


def spearman(gold: Ints, predicted: Ints, bounds: Ints) -> NDArray[np.float64]:
    """Spearman's rho of each pair of permutations. Example i is ``bounds[i]:bounds[i + 1]`` of both."""
    sizes = np.diff(bounds).astype(np.float64)
    squares: NDArray[np.float64] = np.add.reduceat((gold - predicted) ** 2.0, bounds[:-1])
    return 1 - 6 * squares / (sizes * (sizes**2 - 1))


def span_f1(gold: Sequence[float], predicted: Sequence[float]) -> float:
    """F1 of the exactly matching segments of a document, given the boundaries within it in order."""
    ours, theirs = (set(pairwise([-np.inf, *cuts, np.inf])) for cuts in (predicted, gold))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def boundary_f1(gold: Sequence[Sequence[float]], predicted: Sequence[Sequence[float]]) -> float:
    """F1 of the boundaries of all documents together."""
    right = sum(len(set(ours) & set(theirs)) for ours, theirs in zip(predicted, gold, strict=True))
    total = sum(map(len, gold)) + sum(map(len, predicted))
    return 2 * right / total if total else 1.0
