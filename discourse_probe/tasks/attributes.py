"""Attributes: what is known of an example besides its texts and its answer, such as its genre."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from discourse_probe.tasks.examples import Attributes, Example
from discourse_probe.tasks.fields import Row
from discourse_probe.tasks.numbers import NumberStyle

MISSING = "(none)"
"""The group of the examples that lack an attribute."""
MOST_GROUPS = 100
_LONGEST_VALUE = 100
_MOST_SINGLE_NUMBERS = 12
_RANGES = 5
OURS = "dprobe:"
"""Opens the stored name of an attribute that dprobe relies on, so that a user's column is never taken for it."""

BUILT_IN: dict[str, Callable[[Example], str | None]] = {
    "length": lambda example: str(sum(map(len, example.texts))),
    "label": lambda example: example.classes[0] if hasattr(example, "label") and example.classes else None,
    "doc": lambda example: example.doc,
    "item": lambda example: getattr(example, "item", None),
}
"""The attributes that follow from the example itself. A user's column of the same name comes first."""

Values = Sequence[str | None]
"""One attribute of some examples."""


def attribute_text(value: object) -> str | None:
    """A cell or a JSON value as an attribute. An empty value gives None."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value).strip().encode(errors="replace").decode()
    # A column with a gap comes back from pandas with 2.0 for 2.
    return text.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", text) else text or None


def with_attributes(example: Example, attributes: Attributes) -> Example:
    """The example with these attributes too. Those that it has already are kept."""
    return replace(example, attributes={**attributes, **example.attributes}) if attributes else example


def attribute_keys(examples: Iterable[Example]) -> dict[str, str]:
    """The stored key of each attribute, by name. Ours show their prefix only beside a user's of the same name."""
    keys: dict[str, None] = {}
    for example in examples:
        keys.update(dict.fromkeys(example.attributes))
    return {key if key.removeprefix(OURS) in keys else key.removeprefix(OURS): key for key in keys}


def attribute_names(examples: Sequence[Example]) -> list[str]:
    """The attributes that any of the examples has, with the built-in ones last."""
    built_in = [name for name, derive in BUILT_IN.items() if examples and derive(examples[0]) is not None]
    return list(dict.fromkeys([*attribute_keys(examples), *built_in]))


def values_of(examples: Sequence[Example], name: str) -> list[str | None]:
    for key in (name, OURS + name):
        stored = [example.attributes.get(key) for example in examples]
        if any(stored):
            return stored
    return list(map(BUILT_IN[name], examples)) if name in BUILT_IN else stored


def free_keys(names: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """A key for each attribute in a row whose other keys are ``taken``: its name, or that after ``attribute_``."""
    keys: dict[str, str] = {}
    for name in names:
        key = name
        while key in taken or (key != name and (key in names or key in keys.values())):
            key = f"attribute_{key}"
        keys[name] = key
    return keys


def attribute_rows(rows: Sequence[dict[str, Any]], examples: Sequence[Example]) -> list[dict[str, Any]]:
    """A row about each example, with a further key for each of its attributes, as in a user's file."""
    stored_keys = attribute_keys(examples)
    row_keys = free_keys(stored_keys, {key for row in rows for key in row})
    extended = [dict(row) for row in rows]
    for row, example in zip(extended, examples, strict=True):
        for name, key in stored_keys.items():
            if key in example.attributes:
                row[row_keys[name]] = example.attributes[key]
    return extended


class Grouping:
    """The groups that some values of one attribute fall into.

    Each value is a group. But many different numbers are cut into a few ranges, with about as many values in each.
    """

    def __init__(self, values: Values) -> None:
        distinct = {value for value in values if value is not None}
        self._style = NumberStyle(distinct)
        numbers = {value: number for value in distinct if (number := self.number_of(value)) is not None}
        are_numbers = len(numbers) == len(distinct)
        self.has_ranges = are_numbers and len(distinct) > _MOST_SINGLE_NUMBERS
        self._tops: list[float] = []
        if self.has_ranges:
            ranges = _ranges(sorted(filter(None, values), key=numbers.__getitem__), numbers)
            self._tops = [numbers[high] for _, high in ranges]
            self.names = [low if low == high else f"{low}..{high}" for low, high in ranges]
        else:
            self.names = sorted(distinct, key=numbers.__getitem__ if are_numbers else str)
        if None in values:
            self.names.append(MISSING)

    @property
    def is_usable(self) -> bool:
        """False for ids and running text, where nearly every example would be a group of its own."""
        return len(self.names) <= MOST_GROUPS and all(len(name) <= _LONGEST_VALUE for name in self.names)

    def number_of(self, value: str | None) -> float | None:
        return None if value is None else self._style.number_of(value)

    def group_of(self, value: str | None) -> str:
        """A number beyond the ranges counts in the nearest."""
        number = self.number_of(value) if self.has_ranges else None
        if number is None:
            return MISSING if value is None else value
        return self.names[min(bisect_left(self._tops, number), len(self._tops) - 1)]


def _ranges(values: Sequence[str], numbers: Mapping[str, float]) -> list[tuple[str, str]]:
    """The first and last of each range of some ascending numbers. Equal numbers stay together."""
    ranges, start = [], 0
    for remaining in range(_RANGES, 0, -1):
        end = start + math.ceil((len(values) - start) / remaining)
        while end < len(values) and numbers[values[end]] == numbers[values[end - 1]]:
            end += 1
        if start < end:
            ranges.append((values[start], values[end - 1]))
        start = end
    return ranges


def stored_attributes(row: Row) -> Attributes:
    """The attributes of a row that dprobe has written."""
    stored = row.get("attributes")
    return {name: str(value) for name, value in stored.items()} if isinstance(stored, dict) else {}
