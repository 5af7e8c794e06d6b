"""Reading and writing a user's table with every cell as it is, since the table comes back to them."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path

from discourse_probe.config.objects import Row, rows_of
from discourse_probe.data.formats import binary_tables, json_files
from discourse_probe.data.formats.delimited import DELIMITERS, Rows, split_rows
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import TextFile, malformed, without_gz
from discourse_probe.files.remarks import Remarks
from discourse_probe.log import counted, log

_FORMULA = re.compile(r"\s*(=+[^=]|[-+@].*?(\w ?\(|\|[^|]*!|!\$?[A-Za-z]+\$?\d))", re.DOTALL)
"""After a sign, only a call or a link to a program or a sheet counts, so ``-0.5`` and ``+animate`` stay."""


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
    table = _cells(path, text)
    if not table:
        return []
    header = [name.strip() for name in table[0][1]]
    for line, cells in table[1:]:
        if len(cells) != len(header):
            cause = f"expected {len(header)} fields, as in the first row, but found {len(cells)}"
            raise malformed(path, line, f"{cause}. The first row must name the columns")
    # Spreadsheets write empty columns beside a table.
    columns: dict[str, int] = {}
    for place, name in enumerate(header):
        if name or any(cells[place] for _, cells in table):
            if name in columns and not name:
                raise DprobeError(f"{path} has columns without a name. Its first row must name the columns.")
            if name in columns:
                raise DprobeError(f"{path} has the column {name!r} twice. Rename or remove one.")
            columns[name] = place
    return [{name: cells[place] for name, place in columns.items()} for _, cells in table[1:]]


def _cells(path: Path, text: str) -> Rows:
    """Only the header tells how cells are quoted and padded, since words may well begin with an apostrophe."""
    lines = text.split("\n")
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    declared = re.fullmatch("sep=(.)", lines[start])  # Excel's way to name the delimiter
    start += bool(declared)
    header = "".join(lines[start : start + 1])
    unquoted = re.sub('"[^"]*"', "", header)
    delimiter = declared[1] if declared else max(DELIMITERS, key=unquoted.count)
    if delimiter not in unquoted and without_gz(path).suffix.lower() == ".csv":
        delimiter = ","
    if delimiter == "\t" and not header.startswith('"'):
        bare = split_rows(path, lines, start, delimiter)
        # Only quoting can put a tab or a line break into a cell.
        if not any("\t" in cell or "\n" in cell for _, cells in bare for cell in cells):
            return bare
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        io.StringIO("\n".join(lines[start:])),
        delimiter=delimiter,
        quotechar="'" if header.startswith("'") else '"',
        skipinitialspace=f"{delimiter} " in unquoted,
        strict=True,
    )
    rows, line = [], start + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append((line, cells))
            line = start + reader.line_num + 1
    except csv.Error:
        cause = 'a quoted field is not closed where it ends. Inside one, write a quote as ""'
        raise malformed(path, line, cause) from None
    return rows


def as_delimited(rows: Sequence[Row], delimiter: str) -> bytes:
    """For R and pandas: no byte order mark, and an apostrophe only before a cell that a spreadsheet would run."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text, formulas = io.StringIO(), set()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    for values in (columns, *(map(row.get, columns) for row in rows)):
        cells = []
        for value in values:
            cell = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
            if isinstance(cell, str) and _FORMULA.match(cell):
                formulas.add(cell)
                cell = f"'{cell}"
            cells.append(cell)
        writer.writerow(cells)
    if formulas:
        log.warning(
            f"Put an apostrophe before {counted(len(formulas), 'text')} that a spreadsheet would run, such as "
            f"{min(formulas)[:40]!r}. JSON keeps every cell as it is."
        )
    return text.getvalue().encode(errors="backslashreplace")
