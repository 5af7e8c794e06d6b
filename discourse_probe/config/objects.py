"""What a keyword takes that a flag cannot: rows in memory, and a loaded model, tokenizer or probe."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest

Row = dict[str, Any]

MAX_DEPTH = 100
"""How deeply a value of a row may nest."""


class HiddenLabel(int):
    """The -1 of a ``ClassLabel``, which marks a row without a label. Any other -1 may be a class."""


@dataclass(frozen=True, eq=False)
class Loaded:
    """A model, tokenizer or probe that the caller has in memory, perhaps with their name for it."""

    value: Any
    name: str | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """Data that the caller has in memory, as plain Python values."""

    by_split: Mapping[str | None, list[Row]]
    """Under the caller's names for the splits, or all under None."""

    @classmethod
    def of(cls, table: Any) -> "Rows":
        """From a table, or a mapping from splits to tables such as a ``DatasetDict``."""
        if isinstance(table, Mapping) and all(is_table(part) or _is_empty(part) for part in table.values()):
            return cls({str(split): rows_of(part) for split, part in table.items()})
        return cls({None: rows_of(table)})

    @cached_property
    def name(self) -> str:
        """A name that follows from the contents, so the same rows find their features again and no others do."""
        return f"rows-{digest(list(self.by_split.items()))[:12]}"

    def __str__(self) -> str:
        return self.name


def is_table(value: object) -> bool:
    """Whether this is a list of dicts, a DataFrame, a ``datasets`` or Arrow table, or a mapping of those."""
    if isinstance(value, Sequence):
        return bool(value) and isinstance(value[0], Mapping) and not all(map(is_table, value[0].values()))
    return isinstance(value, Mapping) or hasattr(value, "columns") or hasattr(value, "column_names")


def _is_empty(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str) and not value


def rows_of(table: Any) -> list[Row]:
    """A table's rows. The numbers of a ``datasets`` ClassLabel become its names."""
    rows: Iterable[Any] = table
    if hasattr(table, "iloc"):
        repeated = table.columns[table.columns.duplicated()]
        if len(repeated):
            raise DprobeError(f"The column {repeated[0]!r} appears twice. Keep one of them.")
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
    elif hasattr(table, "to_pylist"):
        rows = table.to_pylist()
    elif hasattr(table, "to_dicts"):
        rows = table.to_dicts()
    elif isinstance(table, Mapping):
        rows = _from_columns(table)
    plain = []
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise DprobeError(f"Row {number} is a {type(row).__name__}. Give each row as a dict.")
        plain.append({str(key): _plain(value) for key, value in row.items()})
    for column, names in _class_names(table).items():
        _name_classes(plain, column, names)
    return plain


def _class_names(table: Any) -> dict[str, list[str]]:
    """The names of each ClassLabel: of a Dataset, of its Columns in a dict, or in an Arrow table's metadata."""
    if isinstance(table, Mapping):
        features = {name: getattr(column, "features", None) for name, column in table.items()}
    else:
        features = getattr(table, "features", {})
        with suppress(KeyError, TypeError, ValueError, AttributeError, RecursionError):
            features = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
    names = {}
    for column, feature in features.items() if isinstance(features, Mapping) else ():
        if isinstance(feature, Mapping):
            names[column] = feature.get("feature", feature).get("names")
        else:
            names[column] = getattr(getattr(feature, "feature", feature), "names", None)
    return {column: classes for column, classes in names.items() if isinstance(classes, list) and classes}


def _name_classes(rows: list[Row], column: str, names: list[str]) -> None:
    """Put names in place of a column's class numbers."""

    def named(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(named, value))
        if not isinstance(value, int) or value >= len(names):
            return value
        return HiddenLabel(value) if value < 0 else names[value]

    # The label of a choice is the place of its answer, whatever the places are called.
    for row in rows:
        if column in row and row.keys().isdisjoint(("candidates", "choices", "endings", "options")):
            row[column] = named(row[column])


def _from_columns(columns: Mapping[str, Any]) -> list[Row]:
    values = list(map(_plain, columns.values()))
    if not all(isinstance(column, list) and len(column) == len(values[0]) for column in values):
        raise DprobeError("A dict of data must have a table for each split, or columns of one length.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def _plain(value: Any, depth: int = 0) -> Any:
    """A value as JSON has it. NaN, which is how pandas marks a missing value, becomes None."""
    if depth > MAX_DEPTH:
        raise DprobeError(f"The data has a value that is nested more than {MAX_DEPTH} deep.")
    if hasattr(value, "to_pylist"):
        value = value.to_pylist()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bytes):  # Parquet from some writers has its texts as bytes
        return value.decode(errors="surrogateescape")
    if isinstance(value, Mapping):
        return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = [_plain(item, depth + 1) for item in value]
        return sorted(items, key=str) if isinstance(value, set | frozenset) else items
    if isinstance(value, float) and math.isnan(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
