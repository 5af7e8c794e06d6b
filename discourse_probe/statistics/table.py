"""The long table of one experiment's scores. Records, tables, figures and findings are views of it."""

from collections.abc import Iterable
from typing import NamedTuple

from discourse_probe.results.sites import Site
from discourse_probe.statistics.estimates import Estimate

BREAKDOWN = ""
"""The ``attribute`` of the rows by which a shape breaks down its score, such as its labels."""
MIX = "mix"
"""The ``source`` of each layer's weight in a mix, and of their ``centre``."""
CHOSEN = Site(())
"""The site of the predictions that each outer fold made at its own best layer."""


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
