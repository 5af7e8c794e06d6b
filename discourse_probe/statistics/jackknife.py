"""95% intervals by the jackknife. Examples of one document are not independent, so they are left out together."""

import math
from collections.abc import Sequence

import numpy as np

from discourse_probe.tasks.items import Doubles

LEVEL = 0.05
FEWEST_GROUPS = 3
POOLED_SPREAD = math.sqrt(2)
"""Each fold's probe is trained on the other folds' examples, so pooled predictions vary together, which leaving out
documents cannot show. On noise their score varies up to twice as much as that of independent examples."""
_NO_VARIANCE = 1e-18

Interval = list[float] | None


class Jackknife:
    """The examples of one split in their groups: documents, and an example without one is a group of its own.

    A score's *replicates* are its value on the whole sample, and then without each group in turn.
    """

    def __init__(
        self, documents: Sequence[str | None], sizes: Sequence[float] | None = None, is_pooled: bool = False
    ) -> None:
        """``sizes`` are the examples' weights in a score. ``is_pooled`` is for the predictions of several folds."""
        self.spread = POOLED_SPREAD if is_pooled else 1.0
        numbers: dict[str | int, int] = {}
        keys = (doc or index for index, doc in enumerate(documents))
        self.group_of = [numbers.setdefault(key, len(numbers)) for key in keys]
        self.groups = len(numbers)
        self._order = np.argsort(self.group_of, kind="stable")
        self._starts = np.searchsorted(np.sort(self.group_of), np.arange(self.groups))
        self._sizes = self.by_group(np.ones(len(documents)) if sizes is None else np.array(sizes, float))

    def by_group(self, columns: Doubles) -> Doubles:
        return np.add.reduceat(columns[self._order], self._starts)

    def sums(self, columns: Doubles) -> Doubles:
        """The replicates of the sums of ``[examples, columns]``."""
        by_group = self.by_group(columns)
        whole = by_group.sum(axis=0, keepdims=True)
        return np.concatenate([whole, whole - by_group]) if self.groups >= FEWEST_GROUPS else whole

    def means(self, scores: Doubles) -> Doubles:
        """The replicates of the mean of a score for each example."""
        totals = self.sums(np.stack([scores, np.ones_like(scores)], axis=1))
        return totals[:, 0] / totals[:, 1]

    def variance(self, replicates: Doubles, sizes: Doubles | None = None) -> tuple[float, float] | None:
        """A score's variance and its degrees of freedom, or None with too few groups.

        ``sizes`` has each group's weight in a score of only some examples.
        """
        sizes = self._sizes if sizes is None else sizes
        if np.count_nonzero(sizes) < FEWEST_GROUPS or not np.isfinite(replicates).all():
            return None
        squares = float(((replicates[1:] - replicates[0]) ** 2).sum())
        # A few large documents make up most of a score, so they count as fewer (Kish's effective number).
        effective_groups = float(sizes.sum() ** 2 / (sizes**2).sum())
        return self.spread**2 * squares * (self.groups - 1) / self.groups, max(1.0, effective_groups - 1)

    def interval(
        self, replicates: Doubles, lowest: float = 0.0, highest: float = 1.0, sizes: Doubles | None = None
    ) -> Interval:
        """The interval of a score that lies between ``lowest`` and ``highest``."""
        estimate = self.variance(replicates, sizes)
        if estimate is None:
            return None
        variance, degrees = estimate
        width = highest - lowest
        share = min(1.0, max(0.0, (float(replicates[0]) - lowest) / width))
        if variance < _NO_VARIANCE:
            # All groups agree. That bounds the share of other groups that could differ, and no more.
            groups = self.groups if sizes is None else np.count_nonzero(sizes)
            unseen = 1 - (LEVEL / 2) ** (1 / groups)
            ends = share * (1 - unseen), share * (1 - unseen) + unseen
        else:
            ends = _share_interval(share, variance / width**2, degrees)
        return [lowest + width * end for end in ends]

    def unbounded_interval(self, replicates: Doubles) -> Interval:
        """Student's interval, for a quantity that has no bounds."""
        from scipy.special import stdtrit

        estimate = self.variance(replicates)
        if not estimate:
            return None
        variance, degrees = estimate
        margin = float(stdtrit(degrees, 1 - LEVEL / 2)) * math.sqrt(variance)
        return [float(replicates[0]) - margin, float(replicates[0]) + margin]

    def difference_interval(self, replicates: Doubles, lowest: float = 0.0) -> Interval:
        """The interval of the difference of two scores that lie between ``lowest`` and 1."""
        return self.interval(replicates, lowest - 1, 1 - lowest)


def interval_of_mean(parts: Sequence[tuple[Jackknife, Doubles]], lowest: float = 0.0) -> Interval:
    """The interval of the mean of several scores. Those with the same ``Jackknife`` are on the same examples."""
    totals: dict[Jackknife, Doubles] = {}
    for jackknife, replicates in parts:
        totals[jackknife] = totals.get(jackknife, 0) + replicates / len(parts)
    estimates = list(filter(None, map(Jackknife.variance, totals, totals.values())))
    variance = sum(term for term, _ in estimates)
    if len(estimates) < len(totals) or variance < _NO_VARIANCE:
        return None
    degrees = variance**2 / sum(term**2 / term_degrees for term, term_degrees in estimates)  # Satterthwaite's
    width, mean = 1 - lowest, sum(float(replicates[0]) for replicates in totals.values())
    ends = _share_interval((mean - lowest) / width, variance / width**2, degrees)
    return [lowest + width * end for end in ends]


def _share_interval(share: float, variance: float, degrees: float) -> tuple[float, float]:
    """Student's interval, and Wilson's where that reaches further: near 0 or 1 a sample understates its variance."""
    from scipy.special import stdtrit

    quantile = float(stdtrit(degrees, 1 - LEVEL / 2))
    margin = quantile * math.sqrt(variance)
    low, high = max(0.0, share - margin), min(1.0, share + margin)
    if not 0 < share < 1:
        return low, high
    wilson_low, wilson_high = wilson_interval(share, share * (1 - share) / variance, quantile)
    return min(low, wilson_low), max(high, wilson_high)


def wilson_interval(share: float, examples: float, quantile: float) -> tuple[float, float]:
    """With the continuity correction, without which it covers as little as 84% next to 0 and 1."""

    def end(centre: float, side: int) -> float:
        if not 0 < centre < 1:
            return min(1.0, max(0.0, centre))
        spread = quantile * math.sqrt(centre * (1 - centre) / examples + (quantile / (2 * examples)) ** 2)
        return (centre + quantile**2 / (2 * examples) + side * spread) / (1 + quantile**2 / examples)

    return end(share - 0.5 / examples, -1), end(share + 0.5 / examples, 1)
