"""Paired tests, which swap whole documents, and the correction for making many."""

import math
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from discourse_probe.statistics.jackknife import LEVEL, Jackknife
from discourse_probe.tasks.items import Doubles

PERMUTATIONS = 2**14
_VALUES_AT_ONCE = 2**22


def permutation_test(sample: Jackknife, differences: Sequence[Doubles]) -> list[float]:
    """A two-sided p-value for each list of paired differences. The draws are always the same.

    It is how often swapping the two sides in random groups gives a total as far from zero. With few groups,
    every way of swapping is counted.
    """
    if not len(differences):
        return []
    by_group = sample.by_group(np.stack(differences, axis=1))
    observed = np.abs(by_group.sum(axis=0)) / sample.spread - 1e-9
    extreme = np.zeros(len(differences))
    for totals in _swapped_totals(by_group):
        extreme += (totals >= observed).sum(axis=0)
    return _p_values(sample, extreme)


def max_t_test(sample: Jackknife, differences: Sequence[Doubles]) -> list[float]:
    """Two-sided p-values that are corrected for all the lists of paired differences (Westfall and Young's max-T).

    Each is how often swapping the two sides in random groups makes the largest t of all lists reach its own. Unlike
    Holm's correction, that needs no more draws or groups as the lists grow in number.
    """
    if not len(differences):
        return []
    by_group = sample.by_group(np.stack(differences, axis=1))
    # No swap changes a list's sum of squares, and its total over the root of that rises with its t.
    by_group = by_group / np.maximum(np.linalg.norm(by_group, axis=0), 1e-300)
    squares, widening = by_group.sum(axis=0) ** 2, sample.spread**2
    observed = (
        np.sqrt(squares / (widening - (widening - 1) * squares / sample.groups)) - 1e-9
    )  # t over the spread
    largest = np.concatenate([totals.max(axis=1) for totals in _swapped_totals(by_group)])
    return _p_values(sample, len(largest) - np.searchsorted(np.sort(largest), observed).astype(float))


def _p_values(sample: Jackknife, extreme: Doubles) -> list[float]:
    is_exact = 2**sample.groups <= PERMUTATIONS
    return [
        float(p) for p in (extreme / 2**sample.groups if is_exact else (extreme + 1) / (PERMUTATIONS + 1))
    ]


def _swapped_totals(by_group: Doubles) -> Iterator[Doubles]:
    """In blocks of ``[draws, lists]``: how far from zero each total is, with the sides swapped in some groups."""
    groups = len(by_group)
    is_exact = 2**groups <= PERMUTATIONS
    draws = 2**groups if is_exact else PERMUTATIONS
    random, at_once = np.random.default_rng(0), max(1, _VALUES_AT_ONCE // max(by_group.shape))
    for start in range(0, draws, at_once):
        block = np.arange(start, min(start + at_once, draws))
        if is_exact:
            swaps = (block[:, None] >> np.arange(groups)) % 2 == 1
        else:
            swaps = random.integers(2, size=(len(block), groups), dtype=bool)
        yield np.abs(by_group.sum(axis=0) - 2 * (swaps @ by_group))


def documents_needed(sample: Jackknife, comparisons: int = 1) -> int | None:
    """How many documents it takes for any of so many tests to be significant. None if the sample has enough."""
    for documents in count(1):
        # At best, all documents differ by as much and in the same direction.
        swaps = range(documents + 1)
        as_far = [swapped for swapped in swaps if abs(documents - 2 * swapped) >= documents / sample.spread]
        if comparisons * sum(math.comb(documents, swapped) for swapped in as_far) < LEVEL * 2**documents:
            break
    return documents if sample.groups < documents else None


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance of any false finding among all the tests stays within the level."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in corrected[np.argsort(order)]]
