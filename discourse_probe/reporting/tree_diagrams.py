"""The layout of an RST diagram that stands beside its text, with a row for each unit.

A line leaves each unit, and runs on for as long as the unit is the head of a nucleus. Where it is no longer, it joins
the line of its sibling. So each constituent is one such link, and a row has at most one relation to show.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from discourse_probe.files.decoding import with_line_feeds
from discourse_probe.prediction.parseval import by_places, has_gold
from discourse_probe.tasks.line_breaks import cut_at, ends_of
from discourse_probe.tasks.tree import Tree

Agreement = Literal["same", "relabelled", "absent"]
"""What the other tree has of a constituent or a unit."""
_ROLES = {"NS": ("nucleus", "satellite"), "SN": ("satellite", "nucleus"), "NN": ("nucleus", "nucleus")}
_NO_ROLES = ("part", "part")


@dataclass(frozen=True)
class Row:
    """Some text that neither tree cuts."""

    text: str
    opens_paragraph: bool
    is_disputed: bool
    """Whether only one of two trees begins a unit here."""


@dataclass(frozen=True)
class Unit:
    rows: range
    level: int
    """How far its line runs."""
    agreement: Agreement


@dataclass(frozen=True)
class Link:
    """A constituent. Its dependent is the satellite, or else the later child."""

    rows: range
    dependent_rows: range
    dependent_units: str
    role: str
    relation: str
    from_row: int
    to_row: int
    from_level: int
    level: int
    agreement: Agreement
    description: str


@dataclass(frozen=True)
class Drawing:
    title: str
    units: list[Unit]
    links: list[Link]

    @property
    def levels(self) -> int:
        return max(unit.level for unit in self.units)


@dataclass(frozen=True)
class Diagram:
    rows: list[Row]
    drawings: list[Drawing]
    """The gold tree if there is one, and the predicted."""
    is_right_to_left: bool


@dataclass(frozen=True)
class _Side:
    name: str
    units: Sequence[str]
    tree: Tree


def diagram_of(record: Mapping[str, Any]) -> Diagram:
    sides = [_Side("predicted", record["units"], record["prediction"])]
    if has_gold(record):
        sides.insert(0, _Side("gold", record["gold"]["units"], record["gold"]["constituents"]))
    text, ends = "".join(record["units"]), [set(ends_of(side.units)) for side in sides]
    starts, rows = sorted({0, *ends[0], *ends[-1]}), []
    for start, piece in zip(starts, cut_at(text, starts), strict=False):
        space_before = with_line_feeds(piece[: len(piece) - len(piece.lstrip())])
        is_disputed = (start in ends[0]) != (start in ends[-1])
        rows.append(Row(piece.strip(), start > 0 and space_before.count("\n") > 1, is_disputed))
    row_at = {place: row for row, place in enumerate(starts)}
    drawings = [_drawing(side, other, row_at) for side, other in zip(sides, reversed(sides), strict=True)]
    return Diagram(rows, drawings, _is_right_to_left(text))


def _drawing(side: _Side, other: _Side, row_at: Mapping[int, int]) -> Drawing:
    """A lone tree is its own ``other``."""
    places = [0, *ends_of(side.units)]
    rows = [row_at[place] for place in places]
    other_labels = {(start, end): labels for start, end, *labels in by_places(other.units, other.tree)}
    heads = {(unit, unit + 1): unit for unit in range(len(side.units))}
    levels, links = [0] * len(side.units), []
    for gap in sorted(range(len(side.tree)), key=lambda gap: side.tree[gap][1] - side.tree[gap][0]):
        start, end, *labels = side.tree[gap]
        children, roles = [(start, gap + 1), (gap + 1, end)], _ROLES[labels[0]] if labels else _NO_ROLES
        which = 0 if roles[0] == "satellite" else 1
        first, after = children[which]
        head, dependent = heads[children[1 - which]], heads[first, after]
        heads[start, end], levels[head] = head, 1 + max(levels[head], levels[dependent])
        agreement, difference = _compared(labels, other_labels.get((places[start], places[end])), other.name)
        parts = " and ".join(
            f"{_numbers(*child)} ({role})" for child, role in zip(children, roles, strict=True)
        )
        link = Link(
            rows=range(rows[start], rows[end]),
            dependent_rows=range(rows[first], rows[after]),
            dependent_units=_numbers(first, after),
            role=roles[which],
            relation=labels[1] if labels else "",
            from_row=rows[dependent],
            to_row=rows[head],
            from_level=levels[dependent],
            level=levels[head],
            agreement=agreement,
            description=f"{' '.join(labels) or 'A constituent'}: {parts}.{difference}",
        )
        links.append(link)
    levels[heads[0, len(side.units)]] += 1  # the root's stem
    other_units, units = set(pairwise([0, *ends_of(other.units)])), []
    for number, span in enumerate(pairwise(places)):
        agreement = "same" if span in other_units else "absent"
        units.append(Unit(range(rows[number], rows[number + 1]), levels[number], agreement))
    return Drawing(side.name.capitalize(), units, sorted(links, key=lambda link: link.from_row))


def _compared(labels: list[str], other_labels: list[str] | None, other_name: str) -> tuple[Agreement, str]:
    if other_labels is None:
        return "absent", f" The {other_name} tree lacks this span."
    if labels and other_labels and labels != other_labels:
        return "relabelled", f" The {other_name} tree has {' '.join(other_labels)}."
    return "same", ""


def _numbers(first: int, after: int) -> str:
    """Some units as RST diagrams number them, from 1."""
    return str(after) if after == first + 1 else f"{first + 1}\N{EN DASH}{after}"


def _is_right_to_left(text: str) -> bool:
    directions = list(map(unicodedata.bidirectional, text))
    return directions.count("R") + directions.count("AL") > directions.count("L")
