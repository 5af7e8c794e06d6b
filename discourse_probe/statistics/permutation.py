"""Paired tests, which swap whole documents, and the correction for making many."""

import math
from collections.abc import Sequence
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
    is_exact = 2**sample.groups <= PERMUTATIONS
    draws = 2**sample.groups if is_exact else PERMUTATIONS
    random, extreme = np.random.default_rng(0), np.zeros(len(differences))
    at_once = max(1, _VALUES_AT_ONCE // sample.groups)
    for start in range(0, draws, at_once):
        block = np.arange(start, min(start + at_once, draws))
        if is_exact:
            swaps = (block[:, None] >> np.arange(sample.groups)) % 2 == 1
        else:
            swaps = random.integers(2, size=(len(block), sample.groups), dtype=bool)
        extreme += (np.abs(by_group.sum(axis=0) - 2 * (swaps @ by_group)) >= observed).sum(axis=0)
    return [float(p) for p in (extreme / draws if is_exact else (extreme + 1) / (draws + 1))]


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
