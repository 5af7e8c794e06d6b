"""Reading one file, whatever its format. Its contents tell the format; its suffix only breaks ties."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from discourse_probe.config.objects import Row
from discourse_probe.config.reading import Reading
from discourse_probe.data.formats import binary_tables, tagged_words, workbooks
from discourse_probe.data.formats.cdtb import read_cdtb
from discourse_probe.data.formats.columns import Columns, NumberedRows
from discourse_probe.data.formats.companions import Companions
from discourse_probe.data.formats.contents import Contents, Document, document_name
from discourse_probe.data.formats.dis import is_dis, read_dis
from discourse_probe.data.formats.json_files import (
    is_json,
    is_raw_json_lines,
    json_rows,
    read_values,
    stream_json_lines,
)
from discourse_probe.data.formats.layouts import Item, Layouts, labelled_layouts
from discourse_probe.data.formats.rels import is_rels, read_rels
from discourse_probe.data.formats.rows import ExtraColumns, gather
from discourse_probe.data.formats.rs3 import read_rs3
from discourse_probe.data.formats.table_files import is_table, read_table, word_table_rows
from discourse_probe.data.formats.token_files import is_tokens, read_tokens
from discourse_probe.data.formats.trees import MAX_BYTES
from discourse_probe.data.formats.verdicts import accepted_rows
from discourse_probe.data.formats.word_rows import sentence_rows
from discourse_probe.data.formats.xml_files import parse_xml
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import TextFile, malformed, without_gz
from discourse_probe.files.remarks import Remarks
from discourse_probe.log import size

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TREE_SUFFIXES = (".rs4", ".rs3", ".dis", ".xml")
TEXT_SUFFIXES = (
    *_JSON_SUFFIXES,
    ".csv",
    ".tsv",
    ".txt",
    *TREE_SUFFIXES,
    ".rels",
    ".conllu",
    ".tok",
    ".conll",
    *tagged_words.SUFFIXES,
)
SUFFIXES = (*TEXT_SUFFIXES, *binary_tables.SUFFIXES)


def read_file(path: Path, reading: Reading, remarks: Remarks, layouts: Layouts | None = None) -> Contents:
    """A file's examples and running text. ``layouts`` are those that its rows may have."""
    layouts = layouts or labelled_layouts(reading.regression)
    if binary_tables.is_arrow(path):
        return read_rows(path, binary_tables.read_arrow(path), reading, remarks, layouts)
    if workbooks.is_workbook(path):
        return _read_workbook(path, reading, remarks, layouts)
    return _read_text(TextFile(path, reading.encoding, remarks), reading, remarks, layouts)


def read_rows(
    place: Path, rows: Sequence[Row], reading: Reading, remarks: Remarks, layouts: Layouts
) -> Contents:
    """The contents of rows that are Python values already. ``place`` names them in messages."""
    return _read_values(place, "row", list(enumerate(rows, 1)), reading.columns, remarks, layouts)


def _read_values(
    place: Path, unit: str, rows: NumberedRows, columns: Columns, remarks: Remarks, layouts: Layouts
) -> Contents:
    """The contents of rows that are dicts. ``unit`` is what their numbers count: rows or lines."""
    if layouts.needs_answers:
        rows = accepted_rows(place, rows, columns, remarks)
    sentences = sentence_rows(place, rows, columns, remarks)
    if sentences is not None:
        rows, columns = sentences, {}
    extra = ExtraColumns(place, columns, remarks, layouts)
    items = read_values(f"{place}, {unit}", rows, columns, layouts, extra)
    return extra.marking(gather(place, items, remarks))


def _read_text(file: TextFile, reading: Reading, remarks: Remarks, layouts: Layouts) -> Contents:
    path = file.path
    head = file.head()
    suffix = without_gz(path).suffix.lower()
    if not head.strip():
        remarks.add("Skipped {} with nothing in it", "file", path)
        return Contents()
    if suffix in binary_tables.ARROW_SUFFIXES:
        raise DprobeError(
            f"{path} is neither a Parquet nor an Arrow file. It may be damaged, or only point to one."
        )
    xml = suffix in (".rs3", ".rs4", ".xml") or re.match(r"\s*<(\?xml|rst\b|DOC>)", head)
    if xml or suffix == ".dis" or is_dis(head):
        if file.is_larger_than(MAX_BYTES):
            raise DprobeError(f"{path} is larger than {size(MAX_BYTES)}, the limit for a file of trees.")
        _note_ignored_columns(path, reading, remarks)
        text = file.text()
        if xml:
            return _read_xml(path, text, reading, remarks)
        return read_dis(path, text, Companions(path, reading, remarks).spaced, remarks)
    if suffix in _JSON_SUFFIXES or is_json(head):
        if is_raw_json_lines(head, reading.columns, layouts):
            extra = ExtraColumns(path, reading.columns, remarks, layouts)
            contents = _streamed(lambda: stream_json_lines(file, reading.columns, layouts, extra))
            return extra.marking(contents)
        return _read_values(path, "line", json_rows(file), reading.columns, remarks, layouts)
    if suffix == ".rels" or is_rels(head):
        return read_rels(path, file.text(), reading, remarks)
    if suffix in (".tok", ".conllu") or is_tokens(head):
        _note_ignored_columns(path, reading, remarks)
        return read_tokens(path, file.text(), reading.restore_spaces, remarks)
    if tagged_words.is_tagged_words(head, suffix, reading.columns):
        return tagged_words.read_tagged_words(path, file.text(), reading.columns, remarks)
    if suffix in (".csv", ".tsv") or reading.columns or is_table(head, layouts):
        return _read_table(path, file.text(), reading, remarks, layouts)
    return Contents(documents=lambda: [Document(document_name(path), file.text())], raw=True)


def _read_table(path: Path, text: str, reading: Reading, remarks: Remarks, layouts: Layouts) -> Contents:
    sentences = sentence_rows(path, word_table_rows(path, text, reading.columns), reading.columns, remarks)
    if sentences is not None:
        return _read_values(path, "line", sentences, {}, remarks, layouts)
    extra = ExtraColumns(path, reading.columns, remarks, layouts)
    items = read_table(path, text, reading.columns, remarks, layouts, extra)
    return extra.marking(gather(path, items, remarks))


def _read_workbook(path: Path, reading: Reading, remarks: Remarks, layouts: Layouts) -> Contents:
    sheets = workbooks.read_sheets(path, remarks)
    parts = {}
    for name, text in sheets.items():
        try:
            parts[name] = _read_table(path, text, reading, remarks, layouts)
        except DprobeError as error:
            if len(sheets) == 1 and not remarks.has(workbooks.UNREAD_SHEETS):
                raise
            advice = (
                " Only the first sheet is read: move the data's to the front." if len(sheets) == 1 else ""
            )
            raise DprobeError(f"{error} That is in the sheet {name!r}.{advice}") from None
    if len(parts) < 2:
        return next(iter(parts.values()), Contents())
    whole = Contents(parts=parts)
    for part in parts.values():
        for task, examples in part.examples.items():
            whole.examples.setdefault(task, []).extend(examples)
    return whole


def _note_ignored_columns(path: Path, reading: Reading, remarks: Remarks) -> None:
    if reading.columns:
        remarks.add("--column has no effect on {} of trees or tokens", "file", path, warn=True)


def _streamed(read: Callable[[], Iterator[Item]]) -> Contents:
    """Running text that is read afresh, a document at a time, whenever it is needed."""
    list(islice(read(), 200))  # the first rows show which keys are extra
    return Contents(
        documents=lambda: (item for item in read() if isinstance(item, Document)), raw=True, from_rows=True
    )


def _read_xml(path: Path, text: str, reading: Reading, remarks: Remarks) -> Contents:
    root = parse_xml(path, text)
    if root.tag == "rst":
        return read_rs3(path, root, Companions(path, reading, remarks).spaced, remarks)
    if {"doc", "edu"} <= {element.tag for element in root.walk()}:
        return read_cdtb(path, root, reading.fine_relations, remarks)
    raise malformed(path, root.line, f"<{root.tag}> opens neither an .rs3 file nor one of CDTB")
