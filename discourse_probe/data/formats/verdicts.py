"""The verdict that an annotation tool such as Prodigy stores with each row. Only an accepted label is true."""

import unicodedata
from collections.abc import Sequence

from discourse_probe.data.formats.columns import Columns, NumberedRows, Row, plain_name, unused_columns
from discourse_probe.data.formats.rows import RowReader
from discourse_probe.errors import DprobeError
from discourse_probe.tasks.fields import Malformed, shown

_NOT_ACCEPTED = {"reject": "rejected", "rejected": "rejected", "ignore": "ignored", "ignored": "ignored"}
_VERDICTS = {"accept", "accepted", *_NOT_ACCEPTED}


def accepted_rows(reader: RowReader, rows: NumberedRows) -> NumberedRows:
    """The rows that were not rejected or ignored, if a column ``answer`` has such verdicts."""
    if not reader.layouts.needs_answers:
        return rows
    keys = next((list(row) for _, row in rows if "answer" in map(plain_name, row)), [])
    key = _verdict_column(keys, reader.columns)
    if key is None:
        return rows
    verdicts = [_verdict(row, key) for _, row in rows]
    if 2 * sum(verdict in _VERDICTS for verdict in verdicts) <= sum(map(bool, verdicts)):
        return rows
    accepted = []
    for (number, row), verdict in zip(rows, verdicts, strict=True):
        if verdict in _NOT_ACCEPTED:
            reader.remarks.add(
                f"Skipped {{}} that the annotator {_NOT_ACCEPTED[verdict]}", "row", reader.path
            )
        elif verdict in _VERDICTS or not verdict:
            accepted.append((number, row))
        else:
            raise DprobeError(
                f"{reader.path}: the column {key!r} has {shown(row[key])} among accept, reject and ignore, so it is "
                f"not known whether that row's label is true. Correct it, or rename the column to keep every row."
            )
    return accepted


def _verdict_column(keys: Sequence[str], columns: Columns) -> str | None:
    """The key ``answer``, unless ``--column`` makes it a field, such as the label."""
    try:
        unnamed = unused_columns(keys, columns, columns)
    except Malformed:  # reading the row will say which column it lacks
        return None
    return next((key for key in unnamed if plain_name(key) == "answer"), None)


def _verdict(row: Row, key: str) -> str:
    value = row.get(key)
    return "" if value is None else plain_name(unicodedata.normalize("NFKC", str(value)))
