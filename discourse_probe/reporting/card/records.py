"""A card, whether it comes from a results folder or ships as a reference."""

from dataclasses import dataclass

from discourse_probe.statistics.jackknife import Interval
from discourse_probe.statistics.table import Estimate

ABOVE, BELOW, NOT_SHOWN, NO_CLAIM = "above", "below", "not shown", "no claim"
WITHHELD = "not comparable"
"""For a reference's score that rests on other data or code than the results beside it."""


@dataclass(frozen=True, kw_only=True)
class Score:
    """One model's result for one ability."""

    test: float | None
    """None for an edit of a behaviour that the model does not show, and for a score that is withheld."""
    interval: Interval
    baseline: float | None
    baseline_name: str
    verdict: str
    """How it stands to that baseline, corrected over the card's abilities."""
    layer: int | None
    """The layer that dev chose. None where nothing was chosen."""
    basis: str
    signature: str

    @property
    def estimate(self) -> Estimate | None:
        return None if self.test is None else Estimate(self.test, interval=self.interval)


@dataclass(frozen=True, kw_only=True)
class Card:
    model: str
    source: str | None
    """Its Hub id or folder, whatever it was named."""
    commit: str
    depth: int
    precisions: list[str]
    scores: dict[str, Score]
    """By the ability's name. One that has no result is absent."""
