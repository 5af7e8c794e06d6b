"""An item of a contrast: one text in several conditions, and what is expected of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.expectations import TARGET, Expectation, parse_expectation
from discourse_probe.tasks.fields import Malformed, shown

USUAL_REGIONS = ("context", "target", "after")
GOOD, BAD = "good", "bad"
"""The conditions of a plain minimal pair."""
MOST_CONDITIONS = 1000
NOT_TRAINED = "it has no labels to train on. dprobe score is the command for a contrast"


class ItemCondition(NamedTuple):
    """One row of an item."""

    name: str
    texts: tuple[str, ...]
    """A text for each region, which may be empty."""
    rating: float | None = None
    """What people made of this row."""
    columns: tuple[tuple[str, str], ...] = ()
    """The names and values of the attributes in which the item's rows differ. The others are the example's."""

    def to_json(self) -> dict[str, Any]:
        row: dict[str, Any] = {"name": self.name, "texts": list(self.texts)}
        if self.rating is not None:
            row["rating"] = self.rating
        if self.columns:
            row["columns"] = dict(self.columns)
        return row


@dataclass(frozen=True, slots=True)
class Contrast(Example):
    item: str
    regions: tuple[str, ...]
    """The names of the parts of each condition's text, in order."""
    target: str | None
    """The region that ``A>B`` compares. A suite whose formulas number their regions needs none."""
    conditions: tuple[ItemCondition, ...]
    expectations: tuple[str, ...]
    """Those that came with the data. ``with_expectations`` puts others in their place."""
    doc: str | None = None
    """What its items are drawn together by in an interval, such as their template."""
    rating: float | None = None
    """Where people rated a pair as a whole: how far they prefer ``good`` to ``bad``."""
    lacking: tuple[str, ...] | None = None
    """The conditions that its expectations name and only other items have. Parsing needs their names."""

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
        return parse_expectation(expectation, self.condition_names + (self.lacking or ()))

    def testable_expectations(self) -> dict[str, Expectation]:
        """Its expectations by their text, without those that need a condition or region that it lacks."""
        parsed = {text: self.parsed(text) for text in self.expectations}
        return {text: expectation for text, expectation in parsed.items() if not self.obstacle(expectation)}

    def obstacle(self, expectation: Expectation) -> str | None:
        """Why an expectation cannot be tested on this item, if it cannot."""
        for term in expectation.terms:
            if term.condition not in self.condition_names:
                return f"has no condition {term.condition}"
            if term.region > len(self.regions):
                return f"has no region {term.region}, only {len(self.regions)}"
            if term.region != TARGET:
                continue
            if self.target is None:
                return f"has no target. Read the data with --target, and one of {', '.join(self.regions)}"
            if not self.condition(term.condition).texts[self.regions.index(self.target)].strip():
                return f"has an empty target in {term.condition}"
        return None


def with_expectations(items: Sequence[Contrast], expectations: Iterable[str] = ()) -> list[Contrast]:
    """The items with these expectations, or else with their own, and with the conditions that they lack for them.

    Give all of a dataset's items, before any are left out. An expectation that cannot be read, or that none of
    them can be tested on, raises ``Malformed``.
    """
    names = tuple(dict.fromkeys(name for item in items for name in item.condition_names))
    if len(names) > MOST_CONDITIONS:
        raise Malformed(
            f"there are {len(names):,} conditions, and the limit is {MOST_CONDITIONS:,}. Items share the names of "
            f"their conditions: say which column has those with --column condition=NAME"
        )
    overriding = tuple(expectations)
    parsed: dict[str, Expectation] = {}
    never_testable: dict[str, str] = {}
    checked = []
    for item in items:
        texts, needed = overriding or item.expectations, set[str]()
        for text in texts:
            if text not in parsed:
                parsed[text] = parse_expectation(text, names)
                never_testable[text] = f"item {item.item} {item.obstacle(parsed[text])}"
            if text in never_testable and not item.obstacle(parsed[text]):
                del never_testable[text]
            needed.update(term.condition for term in parsed[text].terms)
        lacking = tuple(sorted(needed.difference(item.condition_names)))
        checked.append(replace(item, expectations=texts, lacking=lacking or None))
    for text, cause in never_testable.items():
        raise Malformed(f"the expectation {shown(text)} can be tested on no item: {cause}")
    return checked
