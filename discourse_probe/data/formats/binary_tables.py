"""Parquet and Arrow files, read by pyarrow, and what they share with the reader of workbooks."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from discourse_probe.config.objects import Row, rows_of
from discourse_probe.errors import DprobeError, first_line
from discourse_probe.files.unpacking import Unpacked

ARROW_SUFFIXES = (".parquet", ".arrow", ".feather")
SUFFIXES = (*ARROW_SUFFIXES, ".xlsx")
_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_ZSTD_OR_LZ4_FRAME = re.compile(rb"\x28\xb5\x2f\xfd|\x04\x22\x4d\x18")
_ROWS_AT_ONCE = 256


def is_arrow(path: Path) -> bool:
    return first_bytes(path).startswith((_PARQUET, _ARROW_FILE, _ARROW_STREAM))


def read_arrow(path: Path) -> list[Row]:
    """The rows of a Parquet or Arrow file."""
    with reading_with(path, "pyarrow"), path.open("rb") as file:
        import pyarrow

        is_parquet = first_bytes(path).startswith(_PARQUET)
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
    reader = ipc.open_file(file) if first_bytes(path).startswith(_ARROW_FILE) else ipc.open_stream(file)
    table = reader.read_all()
    Unpacked(path).add(0, table.num_rows)
    return table.schema, iter(table.to_batches(_ROWS_AT_ONCE))


def first_bytes(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:  # reading it as text then says what is wrong
        return file.read(8)
    return b""


@contextmanager
def reading_with(path: Path, library: str) -> Iterator[None]:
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
