"""How often an expectation holds by chance: where its terms are independent draws from one normal distribution.

That is 1/2 for one comparison, 1/4 for two that share no term, and 1/6 for ``a>b>c``. An equality never holds.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from discourse_probe.tasks.expectations import Expectation, Term
from discourse_probe.tasks.items import Doubles

_MOST_IN_CLOSED_FORM = 3
_DRAWS = 2**17
"""For more comparisons. The standard error is then at most 0.0014."""

_Outcomes = NDArray[np.bool_]


def chance_of(expectation: Expectation) -> float:
    return _chance(expectation, (None,) * len(expectation.comparisons))


def with_ties_at_chance(expectation: Expectation, logprobs: Mapping[Term, float]) -> float:
    """1 if it holds and 0 if it fails. Where ties decide that, it is the chance that they are broken its way."""
    if margin := expectation.margin(logprobs):
        return float(margin > 0)
    margins = [comparison.margin(logprobs) for comparison in expectation.comparisons]
    return _chance(expectation, tuple(margin > 0 if margin else None for margin in margins))


@lru_cache(maxsize=4096)
def _chance(expectation: Expectation, known: tuple[bool | None, ...]) -> float:
    """``known`` says of each comparison whether it holds, or has None for one that is left to chance."""
    settled, weights = {}, {}
    for comparison, outcome in zip(expectation.comparisons, known, strict=True):
        row = np.zeros(len(expectation.terms))
        for term, weight in comparison.sum.weights:
            row[expectation.terms.index(term)] += weight
        if outcome is None and comparison.operator == ">" and row.any():
            weights[comparison] = row / np.linalg.norm(row)
        else:
            settled[comparison] = bool(outcome)
    patterns, probabilities = _sign_patterns(np.reshape(list(weights.values()), (-1, len(expectation.terms))))
    outcomes = dict(zip(weights, patterns.T, strict=True))
    outcomes |= {comparison: np.full(len(patterns), outcome) for comparison, outcome in settled.items()}
    return round(float(probabilities[_holds(expectation, outcomes)].sum()), 6)


def _sign_patterns(weights: Doubles) -> tuple[_Outcomes, Doubles]:
    """``[patterns, sums]``: which of some weighted sums of the draws are positive; and each pattern's probability."""
    count, terms = weights.shape
    if count > _MOST_IN_CLOSED_FORM:
        random = np.random.default_rng(0)
        blocks = [random.standard_normal((1024, terms)) @ weights.T > 0 for _ in range(_DRAWS // 1024)]
        return np.concatenate(blocks), np.full(_DRAWS, 1 / _DRAWS)
    # The orthant probabilities of a normal distribution, in up to three dimensions.
    signs, probabilities = np.array(list(product([1, -1], repeat=count))), np.ones(2**count)
    for first, second in combinations(range(count), 2):
        correlation = np.clip(weights[first] @ weights[second], -1, 1)
        probabilities += signs[:, first] * signs[:, second] * 2 / math.pi * math.asin(correlation)
    return signs > 0, probabilities.clip(0) / 2**count


def _holds(expectation: Expectation, outcomes: Mapping[Expectation, _Outcomes]) -> _Outcomes:
    if not expectation.parts:
        return outcomes[expectation]
    parts = np.array([_holds(part, outcomes) for part in expectation.parts])
    return np.asarray(parts.all(axis=0) if expectation.operator == "&" else parts.any(axis=0))
