"""What every shape's metrics are made of.

A metric is computed from sums over examples. So one function gives the score itself and the jackknife's replicates.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

import numpy as np

from discourse_probe.tasks.items import Doubles

Sums = Callable[[Doubles], Doubles]
"""From ``[examples, columns]`` to the columns' sums in each sample, with the whole sample first."""


class Outline(TypedDict):
    """All that a result keeps of an example."""

    id: str
    doc: str | None
    gold: Any
    context: NotRequired[int]
    """For a choice, its numbers of sentences of context and of candidates."""
    candidates: NotRequired[int]
    sentence_ends: NotRequired[list[int]]
    """For a tree, the units that end a sentence and have another after them."""


Outlines = Sequence[Outline]


@dataclass(frozen=True)
class Scores:
    """Each score has a value for each sample."""

    metrics: dict[str, Doubles]
    parts: dict[str, Doubles] = field(default_factory=dict)
    """The breakdown: a score for each label or length, which is NaN in a sample that lacks that part."""


def whole_sample(columns: Doubles) -> Doubles:
    """The ``Sums`` without any replicate."""
    return np.asarray(columns.sum(axis=0, keepdims=True))


def answers_of(outlines: Outlines) -> list[Any]:
    return [outline["gold"] for outline in outlines]


def ratios(terms: Mapping[str, tuple[Doubles, Doubles]], sums: Sums) -> dict[str, Doubles]:
    """For each name, the sum of its first term over that of its second. 0/0 is NaN."""
    if not terms:
        return {}
    totals = sums(np.array([term for pair in terms.values() for term in pair], dtype=float).T)
    with np.errstate(invalid="ignore"):
        return dict(zip(terms, (totals[:, ::2] / totals[:, 1::2]).T, strict=True))


def ratio(numerator: Doubles, denominator: Doubles, sums: Sums) -> Doubles:
    """The ratio of two sums in each sample, or 0 where there is nothing to count."""
    return np.nan_to_num(ratios({"": (numerator, denominator)}, sums)[""])
