"""The difference of two test scores on the same examples, and whether it is more than noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from discourse_probe.grouping import Key
from discourse_probe.statistics.jackknife import LEVEL, Interval, Jackknife
from discourse_probe.statistics.permutation import documents_needed, holm, permutation_test
from discourse_probe.tasks.items import Doubles


class Scored(NamedTuple):
    """The main metric of some predictions."""

    replicates: Doubles
    by_example: Doubles
    """Each example's part in it, which a paired test swaps."""

    @property
    def score(self) -> float:
        return float(self.replicates[0])


@dataclass(frozen=True)
class Difference:
    """One score less another."""

    mean: float
    interval: Interval
    p: float
    p_corrected: float
    """The p-value within its family of tests."""
    sample: Jackknife
    comparisons: int = 1
    """Holm's factor at best: the family's size, less its other tests that are significant."""
    is_between_guesses: bool = False
    """Whether neither side is above a trivial baseline. Two probes of noise differ in how often they say the
    commonest label, which a paired test finds, and which shows nothing about the features."""

    @property
    def documents_needed(self) -> int | None:
        """Where there are too few documents for any outcome to be significant: how many it takes."""
        return documents_needed(self.sample, self.comparisons)

    @property
    def is_significant(self) -> bool:
        return self.p_corrected < LEVEL and not self.is_between_guesses

    @property
    def is_gain(self) -> bool:
        return self.is_significant and self.mean > 0

    @property
    def is_tie(self) -> bool:
        """Whether a test that could have found a difference found none."""
        return not (self.is_significant or self.documents_needed)


def differences_of(
    sample: Jackknife, pairs: Sequence[tuple[Scored, Scored]], lowest: float, trivial_score: float = -math.inf
) -> list[Difference]:
    """Each pair's first score less its second, tested alone. ``lowest`` is the least that a score can be."""
    p_values = permutation_test(sample, [first.by_example - second.by_example for first, second in pairs])
    differences = []
    for (first, second), p in zip(pairs, p_values, strict=True):
        interval = sample.difference_interval(first.replicates - second.replicates, lowest)
        are_guesses = max(first.score, second.score) <= trivial_score + 1e-9
        mean = first.score - second.score
        differences.append(Difference(mean, interval, p, p, sample, is_between_guesses=are_guesses))
    return differences


def as_family(differences: Mapping[Key, Difference]) -> dict[Key, Difference]:
    """The differences with Holm's correction over them all."""
    p_values = holm([difference.p for difference in differences.values()])
    corrected, rejected = {}, sum(p < LEVEL for p in p_values)
    for (key, difference), p in zip(differences.items(), p_values, strict=True):
        comparisons = len(differences) - rejected + (p < LEVEL)
        corrected[key] = replace(difference, p_corrected=p, comparisons=comparisons)
    return corrected
