"""The examples of ``dprobe errors`` in a terminal and in the report."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import RenderableType

from discourse_probe.exhibits.cells import table_of
from discourse_probe.exhibits.sheets import printable
from discourse_probe.reporting.contrast_mistakes import are_of_contrasts, contrasts_in_brief

Row = Mapping[str, Any]

_LONGEST = 240
_MOST_ATTRIBUTES = 6


def mistakes_table(heading: str, rows: Sequence[Row], attributes: Sequence[str]) -> Iterator[RenderableType]:
    yield printable(heading)
    if rows:
        titles, cells = contrasts_in_brief(rows) if are_of_contrasts(rows) else in_brief(rows, attributes)
        table = table_of(list(map(printable, titles)), (), cells)
        table.leading = 1
        yield table


def in_brief(rows: Sequence[Row], attributes: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """Titles and cells, with long texts cut short and a few attributes together in the last column."""
    keys = list(rows[0])
    texts = keys[keys.index("doc") + 1 : keys.index("gold") + 1]
    is_one = "prediction" in keys
    sides = {"": "prediction"} if is_one else {"first_": rows[0]["first"], "second_": rows[0]["second"]}
    varying = [name for name in attributes if len({row[name] for row in rows}) > 1] or attributes
    cells = []
    for row in rows:
        predictions = []
        for prefix in sides:
            seeds = row.get(f"{prefix}seeds", 0)
            votes = f" ({row[f'{prefix}seeds_agreeing']} of {seeds} seeds)" if seeds > 1 else ""
            predictions.append(_short(row[f"{prefix}prediction"]) + votes)
        about = [f"{name}={row[name]}" for name in ["doc", *varying[:_MOST_ATTRIBUTES]] if row[name]]
        cells.append([*(_short(row[name]) for name in texts), *predictions, _short(", ".join(about))])
    return [*texts, *sides.values(), "attributes"], cells


def _short(value: Any) -> str:
    if isinstance(value, list):
        items = [item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in value]
        text = " | ".join(items)
    else:
        text = f"{value:.4g}" if isinstance(value, float) else str("" if value is None else value)
    return printable(text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…")
