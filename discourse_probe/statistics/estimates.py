"""An estimate: one score as a mean over seeds, with its interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import Any

from discourse_probe.statistics.jackknife import Interval
from discourse_probe.tasks.items import Doubles


@dataclass(frozen=True)
class Estimate:
    """The mean is NaN if one of the seeds failed."""

    mean: float
    sd: float | None = None
    interval: Interval = None
    by_seed: Mapping[int, float] = field(default_factory=dict, repr=False, compare=False)
    examples: int = field(default=0, repr=False, compare=False)
    """For a row of a breakdown, how many examples it has."""
    replicates: Doubles | None = field(default=None, repr=False, compare=False)
    """The jackknife's replicates of the mean, for the interval of a mean of several estimates."""

    @classmethod
    def of(cls, scores: Sequence[float], interval: Interval = None) -> "Estimate":
        if any(map(math.isnan, scores)):
            return cls(math.nan)
        return cls(fmean(scores), stdev(scores) if len(scores) > 1 else None, interval)

    @classmethod
    def over_seeds(
        cls, by_seed: Mapping[int, float], interval: Interval = None, **details: Any
    ) -> "Estimate":
        return replace(cls.of(list(by_seed.values()), interval), by_seed=by_seed, **details)

    @property
    def failed(self) -> bool:
        return math.isnan(self.mean)


FAILED = Estimate(math.nan)
