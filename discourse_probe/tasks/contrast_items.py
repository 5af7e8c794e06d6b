"""An item of a contrast: one text in several conditions, and what is expected of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.expectations import (
    TARGET,
    WHOLE,
    Expectation,
    Term,
    parse_expectation,
    usual_spelling,
)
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
    """The expectations that came with the data. ``with_expectations`` puts others in their place."""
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
        """The item's expectations by their text, without those that need a condition or region that it lacks."""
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

    def expecting(self, expectation: str) -> "Contrast":
        """The item with just one of its ``testable_expectations``, as an experiment has it."""
        return replace(self, expectations=(expectation,), lacking=None)

    @property
    def expectation(self) -> Expectation:
        """The expectation of an item that has just one."""
        [text] = self.expectations
        return self.parsed(text)

    def regions_of(self, term: Term) -> range:
        """The indices of the regions that a term stands for."""
        if term.region == WHOLE:
            return range(len(self.regions))
        number = self.regions.index(self.target or "") + 1 if term.region == TARGET else term.region
        return range(number - 1, number)

    def scored_regions(self) -> dict[str, set[int]]:
        """For each condition that its ``expectation`` compares, the indices of the regions that count."""
        scored: dict[str, set[int]] = {}
        for term in self.expectation.terms:
            scored.setdefault(term.condition, set()).update(self.regions_of(term))
        return scored

    def has_context(self, counts_later_text: bool) -> bool:
        """Whether a compared condition has text besides its ``scored_regions``."""
        for name, scored in self.scored_regions().items():
            texts = self.condition(name).texts[: None if counts_later_text else max(scored)]
            if any(text.strip() for index, text in enumerate(texts) if index not in scored):
                return True
        return False

    def without_context(self) -> "Contrast":
        """The item with nothing but its ``scored_regions``."""
        scored, conditions = self.scored_regions(), []
        for condition in self.conditions:
            texts: list[str] = []
            for index, text in enumerate(condition.texts):
                kept = text if index in scored.get(condition.name, ()) else ""
                texts.append(kept if any(texts) else kept.lstrip())
            conditions.append(condition._replace(texts=tuple(texts)))
        return replace(self, conditions=tuple(conditions))

    def rated_margin(self) -> float | None:
        """The margin of its ``expectation`` with people's ratings in place of log-probabilities, if it has them."""
        ratings = {condition.name: condition.rating for condition in self.conditions}
        if self.rating is not None:
            ratings |= {GOOD: self.rating, BAD: 0.0}
        terms = self.expectation.terms
        by_term = {term: rating for term in terms if (rating := ratings[term.condition]) is not None}
        # A rating is of a whole condition, and so cannot stand for two of its regions.
        is_rated = len(by_term) == len(terms) == len(self.scored_regions())
        return self.expectation.margin(by_term) if is_rated else None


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
    overriding, spelling = tuple(expectations), cache(partial(usual_spelling, conditions=names))
    parsed: dict[str, Expectation] = {}
    never_testable: dict[str, str] = {}
    checked = []
    for item in items:
        texts, needed = tuple(dict.fromkeys(map(spelling, overriding or item.expectations))), set[str]()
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
