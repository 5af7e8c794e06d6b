"""An item of a contrast: one text in several conditions, and what is expected of them."""

from dataclasses import dataclass
from typing import NamedTuple

from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.expectations import Expectation, parse_expectation

USUAL_REGIONS = ("context", "target", "after")
GOOD, BAD = "good", "bad"
"""The conditions of a plain minimal pair."""


class ItemCondition(NamedTuple):
    """One row of an item."""

    name: str
    texts: tuple[str, ...]
    """A text for each region, which may be empty."""
    rating: float | None = None
    """What people made of this row."""
    columns: tuple[tuple[str, str], ...] = ()
    """The names and values of the attributes in which the item's rows differ. The others are the example's."""


@dataclass(frozen=True, slots=True)
class Contrast(Example):
    item: str
    regions: tuple[str, ...]
    """The names of the parts of each condition's text, in order."""
    target: str | None
    """The region that ``A>B`` compares. A suite whose formulas number their regions needs none."""
    conditions: tuple[ItemCondition, ...]
    expectations: tuple[str, ...]
    """Those that came with the data. ``--expect`` takes their place."""
    doc: str | None = None
    """What its items are drawn together by in an interval, such as their template."""

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(text for condition in self.conditions for text in condition.texts)

    def identity(self) -> object:
        return [[condition.name, condition.texts] for condition in self.conditions]

    @property
    def condition_names(self) -> tuple[str, ...]:
        return tuple(condition.name for condition in self.conditions)

    def condition(self, name: str) -> ItemCondition:
        return self.conditions[self.condition_names.index(name)]

    def parsed(self, expectation: str) -> Expectation:
        return parse_expectation(expectation, self.condition_names)
