"""The long table of one experiment's scores. Records, tables, figures and findings are views of it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import Any, NamedTuple, Self

from discourse_probe.results.sites import Site
from discourse_probe.statistics.jackknife import Interval
from discourse_probe.tasks.items import Doubles

BREAKDOWN = ""
"""The ``attribute`` of the rows by which a shape breaks down its score, such as its labels."""
MIX = "mix"
"""The ``source`` of each layer's weight in a mix, and of their ``centre``."""
CHOSEN = Site(())
"""The site of the predictions that each outer fold made at its own best layer."""


@dataclass(frozen=True)
class Estimate:
    """One score as a mean over seeds, with its interval. The mean is NaN if one of the seeds failed."""

    mean: float
    sd: float | None = None
    interval: Interval = None
    by_seed: Mapping[int, float] = field(default_factory=dict, repr=False, compare=False)
    examples: int = field(default=0, repr=False, compare=False)
    """For a row of a breakdown, how many examples it has."""
    replicates: Doubles | None = field(default=None, repr=False, compare=False)
    """The jackknife's replicates of the mean, for the interval of a mean of several estimates."""

    @classmethod
    def of(cls, scores: Sequence[float], interval: Interval = None) -> Self:
        if any(map(math.isnan, scores)):
            return cls(math.nan)
        return cls(fmean(scores), stdev(scores) if len(scores) > 1 else None, interval)

    @classmethod
    def over_seeds(cls, by_seed: Mapping[int, float], interval: Interval = None, **details: Any) -> Self:
        return replace(cls.of(list(by_seed.values()), interval), by_seed=by_seed, **details)

    @property
    def failed(self) -> bool:
        return math.isnan(self.mean)


FAILED = Estimate(math.nan)


class Row(NamedTuple):
    site: Site
    source: str
    """A split, or the name of the evidence that gives the row."""
    measure: str
    """A metric, or the key of a ``Measure``."""
    estimate: Estimate
    attribute: str | None = None
    value: str | None = None
    """For a score on only some examples: what they have in common."""


class Measure(NamedTuple):
    """A number that some evidence gives at each site, and the columns that show it."""

    source: str
    key: str
    """In the evidence's part of a record."""
    column: str
    """In ``scores.csv`` and DataFrames."""
    title: str
    """In a terminal."""
    summary: str = ""
    """In the report's table of best layers, if it is there."""
    frame_column: str = ""
    """In DataFrames, if that is not its ``column``."""
    is_test_score: bool = True
    """Whether it is in the main metric, on the whole test split."""
    unit: int = 1
    """What its ``title`` and ``summary`` count in."""
    has_frame_interval: bool = False
    """Whether DataFrames have columns for the ends of its interval."""


class ScoreTable:
    """A site whose runs failed has no rows."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows: dict[tuple[Site, str, str | None], list[Row]] = {}
        for row in rows:
            self._rows.setdefault((row.site, row.source, row.attribute), []).append(row)

    def by_measure(self, site: Site, source: str) -> dict[str, Estimate]:
        return {row.measure: row.estimate for row in self._rows.get((site, source, None), ())}

    def by_value(self, site: Site, attribute: str) -> dict[str, Estimate]:
        """The test scores of the examples that have each value of an attribute."""
        return {row.value or "": row.estimate for row in self._rows.get((site, "test", attribute), ())}
