"""Parquet and Arrow files, read by pyarrow, and Excel workbooks, read by openpyxl.

A sheet becomes the text of a CSV file, to be read as any other table is.
"""

import csv
import io
import mmap
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from discourse_probe.config.objects import Row, rows_of
from discourse_probe.data.splits import SPLIT_WORDS
from discourse_probe.errors import DprobeError, first_line
from discourse_probe.files.decoding import with_line_feeds
from discourse_probe.files.remarks import Remarks
from discourse_probe.files.unpacking import Unpacked

ARROW_SUFFIXES = (".parquet", ".arrow", ".feather")
SUFFIXES = (*ARROW_SUFFIXES, ".xlsx")
_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_ZSTD_OR_LZ4_FRAME = re.compile(rb"\x28\xb5\x2f\xfd|\x04\x22\x4d\x18")
_ROWS_AT_ONCE = 256
Cells = dict[int, dict[int, str]]
"""The cells that are not blank, by the numbers of their row and their column from 0."""

UNREAD_SHEETS = "Did not read the sheets"
_NEAR_COLUMNS = 26


def is_arrow(path: Path) -> bool:
    return _first_bytes(path).startswith((_PARQUET, _ARROW_FILE, _ARROW_STREAM))


def read_arrow(path: Path) -> list[Row]:
    """The rows of a Parquet or Arrow file."""
    with _reading_with(path, "pyarrow"), path.open("rb") as file:
        import pyarrow

        is_parquet = _first_bytes(path).startswith(_PARQUET)
        schema, batches = _open_parquet(path, file) if is_parquet else _open_arrow(path, file)
        # A file stores a repeated value once, so the size of its rows shows only as they are decoded.
        decoded = Unpacked(path)
        checked_batches = []
        for batch in batches:
            decoded.add(0, batch.num_rows)
            for column in batch.columns:
                is_encoded = pyarrow.types.is_dictionary(column.type)
                decoded.add((column.dictionary_decode() if is_encoded else column).nbytes)
            checked_batches.append(batch)
        return rows_of(pyarrow.Table.from_batches(checked_batches, schema))


def _open_parquet(path: Path, file: BinaryIO) -> tuple[Any, Iterator[Any]]:
    """The schema, and the rows in small batches."""
    from pyarrow import parquet

    table = parquet.ParquetFile(file)
    stated = Unpacked(path)
    for group in map(table.metadata.row_group, range(table.num_row_groups)):
        values = sum(group.column(number).num_values for number in range(group.num_columns))
        stated.add(max(group.total_byte_size, 4 * values), group.num_rows)
    return table.schema_arrow, table.iter_batches(_ROWS_AT_ONCE)


def _open_arrow(path: Path, file: BinaryIO) -> tuple[Any, Iterator[Any]]:
    """The schema, and the rows in small batches."""
    from pyarrow import ipc

    # pyarrow unpacks a batch whole, and cannot tell its size first. The format has that before each frame.
    stated = Unpacked(path)
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
        frame_starts = [frame.start() for frame in _ZSTD_OR_LZ4_FRAME.finditer(raw)]
        for start in frame_starts:
            byte_count = int.from_bytes(raw[start - 8 : start], "little")
            if start % 8 == 0 and byte_count < 2**40:  # else the bytes only happen to look like a frame
                stated.add(byte_count)
    reader = ipc.open_file(file) if _first_bytes(path).startswith(_ARROW_FILE) else ipc.open_stream(file)
    table = reader.read_all()
    Unpacked(path).add(0, table.num_rows)
    return table.schema, iter(table.to_batches(_ROWS_AT_ONCE))


def _first_bytes(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:  # reading it as text then says what is wrong
        return file.read(8)
    return b""


@contextmanager
def _reading_with(path: Path, library: str) -> Iterator[None]:
    """Turn a library's absence, or its errors, into a message about the file."""
    try:
        yield
    except DprobeError:
        raise
    except ImportError as error:
        raise DprobeError(
            f"{path} needs {library}. Install dprobe with its extra `tables`: pip install '.[tables]' in a clone."
        ) from error
    except Exception as error:  # each of the libraries' parsers raises types of its own
        cause = first_line(error)
        raise DprobeError(f"Cannot read {path}: {cause}. It may be damaged or cut short.") from error


def is_workbook(path: Path) -> bool:
    if not _first_bytes(path).startswith(b"PK\x03\x04"):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except zipfile.BadZipFile:
        return path.suffix.lower() == ".xlsx"


def read_sheets(path: Path, remarks: Remarks) -> dict[str, str]:
    """The visible sheets that are named for splits, if there are several, or else the first that has cells."""
    sheets: dict[str, Cells] = {}
    with _reading_with(path, "openpyxl"), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(file) as archive:
            Unpacked(path).add(sum(part.file_size for part in archive.infolist()))
        unpacked = Unpacked(path)
        with closing(_open_workbook(file)) as workbook:
            for sheet in workbook.worksheets:
                if sheet.sheet_state != "visible":
                    remarks.add("Did not read the hidden sheets", place=path, names=[sheet.title], warn=True)
                elif cells := _cells(sheet, unpacked):
                    sheets[sheet.title] = cells
    splits = [name for name in sheets if name.strip().lower() in SPLIT_WORDS]
    chosen = splits if len(splits) > 1 else list(sheets)[:1]
    unread = [name for name in sheets if name not in chosen]
    remarks.add(UNREAD_SHEETS, place=path, count=len(unread), names=unread, warn=True)
    return {name.strip(): _as_csv(sheets[name], unpacked) for name in chosen}


def _open_workbook(file: BinaryIO) -> Any:
    """The workbook, with its texts as they are stored.

    ``load_workbook`` drops the ``x005F_`` that protects a literal such as ``_x0041_``, but decodes no escape.
    """
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    reader: Any = ExcelReader(file, read_only=True, data_only=True)

    def read_strings() -> None:
        part = reader.package.find(SHARED_STRINGS)
        if part is None:
            return
        with reader.archive.open(part.PartName[1:]) as source:
            for _, node in iterparse(source):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    reader.shared_strings.append(Text.from_tree(node).content)
                    node.clear()

    reader.read_strings = read_strings
    reader.read()
    return reader.wb


def _cells(sheet: Any, unpacked: Unpacked) -> Cells:
    sheet.reset_dimensions()  # some programs record wrong ones
    cells: Cells = {}
    for number, values in enumerate(sheet.iter_rows(values_only=True)):
        if not values:
            unpacked.add(0, rows=1)
            continue
        texts = {column: _cell_text(value) for column, value in enumerate(values) if value is not None}
        filled = {column: text for column, text in texts.items() if text.strip()}
        unpacked.add(sum(map(len, filled.values())), rows=1)
        if filled:
            cells[number] = filled
    return cells


def _cell_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value)
    if "_x" in text:
        from openpyxl.utils.escape import unescape

        # An escape is one unit of UTF-16, so an emoji may take two.
        text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _as_csv(cells: Cells, unpacked: Unpacked) -> str:
    """A sheet as CSV. Empty columns are kept only between near ones, whose numbers ``--column`` may give."""
    filled = {column for row in cells.values() for column in row}
    first = min(filled)
    last_near = max(column for column in filled if column < first + _NEAR_COLUMNS)
    columns = sorted(filled.union(range(first, last_near)))
    unpacked.add(len('"",') * len(columns) * len(cells))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    next_number = 0
    for number, row in cells.items():
        text.write("\n" * (number - next_number))  # so that a message's line is the sheet's row
        writer.writerow([row.get(column, "") for column in columns])
        next_number = number + 1
    return with_line_feeds(text.getvalue())
