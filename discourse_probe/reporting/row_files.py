"""Rows as the contents of an ``--out``, in the format that its name says."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from discourse_probe.data.formats import SUFFIXES
from discourse_probe.errors import DprobeError
from discourse_probe.exhibits.sheets import inert

Row = Mapping[str, Any]
_WRITTEN = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")


def format_of(path: Path, usual: str) -> str:
    """The suffix of the format to write. A name that promises another format is refused."""
    suffix = path.suffix.lower()
    if suffix in _WRITTEN:
        return suffix
    if suffix in (*SUFFIXES, ".xls", ".ods", ".gz", ".zip") and suffix != ".txt":
        raise DprobeError(
            f"dprobe cannot write these rows as {suffix}. End --out in .csv, .tsv, .json or .jsonl."
        )
    return usual


def as_bytes(rows: Sequence[Row], suffix: str, usual_columns: Sequence[str] = ()) -> bytes:
    """A table without rows has the ``usual_columns``."""
    if suffix == ".json":
        return (json.dumps(rows, ensure_ascii=False, indent=2) + "\n").encode()
    if suffix in (".jsonl", ".ndjson"):
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    columns = list(dict.fromkeys(key for row in rows for key in row)) or usual_columns
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
    writer.writerow(map(inert, columns))
    for row in rows:
        writer.writerow(_cell(row.get(column)) for column in columns)
    return text.getvalue().encode("utf-8-sig")  # the byte order mark makes Excel read it as UTF-8


def _cell(value: Any) -> object:
    return inert(json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value)
