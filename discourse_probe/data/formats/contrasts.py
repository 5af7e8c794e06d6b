"""Telling a contrast from other rows, and reading it in whichever of its forms it has.

Unless a contrast was asked for, rows that can be read as anything else are.
"""

import re
from collections.abc import Iterator, Sequence

from discourse_probe.data.formats.columns import (
    NumberedRows,
    Row,
    canonical,
    is_annotation_name,
    with_columns,
)
from discourse_probe.data.formats.contents import Contents, are_too_short, document_name
from discourse_probe.data.formats.contrast_columns import FIELDS, Header, cells_of, contrast_columns
from discourse_probe.data.formats.contrast_rows import ContrastTable
from discourse_probe.data.formats.layouts import DOCUMENTS
from discourse_probe.data.formats.rows import RowReader
from discourse_probe.data.formats.syntaxgym import is_suite, suite_rows
from discourse_probe.errors import DprobeError
from discourse_probe.tasks import CONTRAST, get_shape
from discourse_probe.tasks.contrast_items import Contrast
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.fields import Malformed

_STORED_KEYS = (*Contrast.__match_args__, "attributes")
_NO_TEXT = re.compile(r"(?i)true|false|yes|no|[\W\d_]*")


def has_contrast_names(reader: RowReader, keys: Sequence[str]) -> bool:
    """Whether these could be the columns of a contrast."""
    if reader.layouts.contrasts == "never":
        return False
    try:
        header = Header(keys, reader.columns)
    except Malformed:
        return False
    return header.has_pairs or header.has_conditions


def is_contrast(reader: RowReader, rows: NumberedRows) -> bool:
    if not rows or reader.layouts.contrasts != "recognised":
        return bool(rows) and reader.layouts.contrasts == "only"
    first, sample = rows[0][1], [row for _, row in rows[:200]]
    if is_suite(first) or _is_whole_item(first):
        return not reader.layout(first)
    keys = _all_keys(sample)
    if not set(FIELDS).issuperset(reader.columns) or not has_contrast_names(reader, keys):
        return False
    header = Header(keys, reader.columns)
    if header.has_pairs and not all(_holds_text(key, sample) for key in header.find_sides("target")):
        return False
    if _has_other_reading(reader, sample):
        reader.remarks.add(
            f"With --task {CONTRAST} these rows would be read as minimal pairs", place=reader.path
        )
        return False
    return True


def read_contrast(reader: RowReader, unit: str, rows: NumberedRows) -> Contents:
    """The items of some rows. ``unit`` is what their numbers count: rows or lines."""
    first = rows[0][1]
    items: list[Example]
    if is_suite(first) or _is_whole_item(first):
        items = list(_whole_items(reader, unit, rows))
    else:
        plain_rows = [row for _, row in rows]
        try:
            columns = contrast_columns(Header(_all_keys(plain_rows), reader.columns), plain_rows)
        except Malformed as error:
            raise DprobeError(f"{reader.path}: {error}.") from None
        items = list(ContrastTable(reader, unit, columns, rows).items())
    return Contents({CONTRAST: items} if items else {}, from_rows=True)


def _all_keys(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _is_whole_item(row: Row) -> bool:
    return isinstance(row.get("item"), str | int | float) and {"regions", "conditions"} <= row.keys()


def _holds_text(key: str, rows: Sequence[Row]) -> bool:
    """Columns called good and bad may also count votes, or list a document's units."""
    cells = cells_of(key, rows)
    is_nested = any(isinstance(row.get(key), list | dict) for row in rows)
    return not is_nested and 2 * sum(not _NO_TEXT.fullmatch(cell) for cell in cells) >= len(cells)


def _has_other_reading(reader: RowReader, rows: Sequence[Row]) -> bool:
    """Whether the rows are labelled examples, or documents of running text."""
    try:
        fields = with_columns(rows[0], reader.columns)
    except Malformed:
        return False
    layout = reader.layout(fields)
    if layout is not DOCUMENTS:
        return layout is not None
    if "text" not in reader.columns and any(map(is_annotation_name, fields)):
        return False
    text_key = next(key for key in fields if canonical(key) == "text")
    alike = [row for row in rows if row.keys() >= rows[0].keys()]
    return not are_too_short([str(with_columns(row, reader.columns).get(text_key)) for row in alike])


def _whole_items(reader: RowReader, unit: str, rows: NumberedRows) -> Iterator[Example]:
    """The items of suites, and of rows in the form that the cache has."""
    shape_reader, target = get_shape(CONTRAST).reading, next(iter(reader.columns.get("target", ())), None)
    for number, row in rows:
        try:
            if reader.columns.keys() - ({"target"} if is_suite(row) else set()):
                raise Malformed(
                    "its regions and conditions are named already. Leave out --column and --regions"
                )
            stored_rows = suite_rows(row, document_name(reader.path), target) if is_suite(row) else [row]
            for stored in stored_rows:
                unused = [key for key in stored if key not in _STORED_KEYS]
                text = 'Did not use the keys that stand outside "attributes"'
                reader.remarks.add(text, place=reader.path, count=len(unused), names=unused, warn=True)
                yield shape_reader.parse_stored(stored, {})
        except Malformed as error:
            place = reader.path if len(rows) == 1 else f"{reader.path}, {unit} {number}"
            raise DprobeError(f"{place}: {error}.") from None
