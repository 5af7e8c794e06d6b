"""Reading and writing a user's table with every cell as it is, since the table comes back to them."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from discourse_probe.config.objects import Row, rows_of
from discourse_probe.data.formats import binary_tables, json_files
from discourse_probe.data.formats.delimited import DELIMITERS, split_rows
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import TextFile, malformed, without_gz
from discourse_probe.files.remarks import Remarks


def read_rows(path: Path, encoding: str | None) -> list[Row]:
    """The rows of a JSON, Parquet, Arrow, Excel, CSV or TSV file. A table's first line is its header."""
    if binary_tables.is_arrow(path):
        return binary_tables.read_arrow(path)
    remarks, rows = Remarks(), []
    if binary_tables.is_workbook(path):
        for sheet in binary_tables.read_sheets(path, remarks).values():
            rows += _table_rows(path, sheet)
    else:
        file = TextFile(path, encoding, remarks)
        if json_files.is_json(file.head()):
            rows = rows_of([row for _, row in json_files.json_rows(path, file.text())])
        else:
            rows = _table_rows(path, file.text())
    remarks.report()
    return rows


def _table_rows(path: Path, text: str) -> list[Row]:
    header_line = text.lstrip("\n").partition("\n")[0]
    delimiter = max(DELIMITERS, key=header_line.count)
    if delimiter not in header_line and without_gz(path).suffix.lower() == ".csv":
        delimiter = ","
    table = split_rows(path, text.split("\n"), 0, delimiter)
    if not table:
        return []
    header, rows = [name.strip() for name in table[0][1]], []
    for name in header:
        if header.count(name) > 1:
            raise DprobeError(f"{path} has the column {name!r} twice. Rename or remove one.")
    for line, cells in table[1:]:
        if len(cells) != len(header):
            raise malformed(path, line, f"expected {len(header)} fields, but found {len(cells)}")
        rows.append(dict(zip(header, cells, strict=True)))
    return rows


def as_delimited(rows: Sequence[Row], delimiter: str) -> bytes:
    """For R and pandas: no byte order mark, and no apostrophe before a cell such as ``-0.5``."""
    text = io.StringIO()
    columns = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.DictWriter(text, columns, delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
