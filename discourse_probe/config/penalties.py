"""The penalties among which dev chooses for an exact probe."""

import math
from collections.abc import Collection
from typing import Literal

LEAST_LOGISTIC_PENALTY = 0.01
LEAST_RIDGE_PENALTY_PER_ITEM = 1e-3
"""A penalty of this much for each training item stands well above the rounding of a Gram matrix in float32."""

Edge = Literal["lowest", "highest"]


def half_decades(largest: float, smallest: float) -> list[float]:
    """The numbers of the series ..., 100, 30, 10, 3, 1, 0.3, ... that lie between two others."""
    penalties = []
    for exponent in range(math.ceil(math.log10(largest)), math.floor(math.log10(smallest)) - 1, -1):
        penalties += [float(f"{digit}e{exponent}") for digit in (3, 1)]
    return [penalty for penalty in penalties if smallest <= penalty <= largest]


def edge_of(chosen: float, penalties: Collection[float]) -> Edge | None:
    """The end of some penalties at which the chosen one lies. A single penalty was no choice, and has none."""
    if min(penalties) < chosen == max(penalties):
        return "highest"
    return "lowest" if max(penalties) > chosen == min(penalties) else None
