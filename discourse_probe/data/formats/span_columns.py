"""Rows with one example each: the columns that people keep its one or two spans in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from discourse_probe.data.formats.cells import parsed_cell
from discourse_probe.data.formats.columns import Row, plain_name
from discourse_probe.tasks.fields import Malformed
from discourse_probe.tasks.places import Runs, numbers_in, parsed_span
from discourse_probe.tasks.span import parsed_spans

_START = re.compile(r"(.*)(?:start|begin)(.*)")
_OTHER_UNITS = re.compile("time|date|sec|ms$|tok|word|line|page")
_QUOTES = ("span", "spantext", "mention", "entity", "surface", "phrase", "word")


@dataclass(frozen=True)
class SpanColumns:
    """The fields that a row's spans are read from."""

    by_span: Sequence[Sequence[str]]
    """For each span, the one field that has it, or its start and end. There are none where ``spans`` has all."""
    quote: str | None = None
    """A field that repeats the words of a single span."""

    @property
    def fields(self) -> list[str]:
        return [name for names in self.by_span for name in names] or ["spans"]

    def spans(self, row: Row) -> tuple[Runs, ...]:
        for name in self.fields:
            if row.get(name) in (None, ""):
                raise Malformed(f'"{name}" is missing')
        if not self.by_span:
            return tuple(parsed_spans(parsed_cell(row["spans"])))
        return tuple(
            parsed_span([row[name] for name in names], " and ".join(names)) for names in self.by_span
        )


def span_columns(row: Row, are_named: bool) -> SpanColumns | None:
    """The columns of a row whose keys are canonical names. ``are_named`` is true where --column gave ``spans``."""
    if are_named or "spans" in row:
        return SpanColumns(())
    if "left_span" in row and "right_span" in row:
        return SpanColumns([["left_span"], ["right_span"]])
    edges = []
    for name in row:
        start = _START.fullmatch(name)
        if start and f"{start[1]}end{start[2]}" in row and not _OTHER_UNITS.search(name):
            edges.append([name, f"{start[1]}end{start[2]}"])
    if len(edges) > 2:
        raise Malformed(
            f"several columns hold the start of a span ({', '.join(start for start, _ in edges)}). Name those of "
            f"one span or two with --column spans=START --column spans=END"
        )
    if len(edges) == 1:
        quoting = [name for name in _QUOTES if _is_quote(row.get(name), row.get("text"))]
        return SpanColumns(edges, quoting[0] if quoting else None)
    lone = [name for name in ("span", "left_span") if name in row]
    return SpanColumns(edges or [lone[:1]]) if edges or lone else None


def joined_columns(cells: object) -> object:
    """The value of ``spans`` where several columns were named for it: each has a span, or a start or an end."""
    if not isinstance(cells, list) or len(cells) != 4 or any(len(numbers_in(cell)) != 1 for cell in cells):
        return cells
    return [cells[:2], cells[2:]]


def _is_quote(cell: object, text: object) -> bool:
    return isinstance(cell, str) and isinstance(text, str) and bool(plain_name(cell)) and cell.strip() in text
