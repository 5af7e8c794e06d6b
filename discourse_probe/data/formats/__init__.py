"""Reading one file, whatever its format. Its contents tell the format; its suffix only breaks ties."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from discourse_probe.config.objects import Row
from discourse_probe.config.reading import Reading
from discourse_probe.data.formats import (
    binary_tables,
    brat,
    conll2012,
    dependencies,
    json_files,
    tagged_words,
)
from discourse_probe.data.formats.cdtb import read_cdtb
from discourse_probe.data.formats.columns import NumberedRows
from discourse_probe.data.formats.companions import Companions
from discourse_probe.data.formats.conllu_tags import names_tags, opens_with_token, read_conllu_tags
from discourse_probe.data.formats.contents import Contents, Document, FurtherTasks, document_name
from discourse_probe.data.formats.contrasts import is_contrast, read_contrast
from discourse_probe.data.formats.dis import is_dis, read_dis
from discourse_probe.data.formats.layouts import Layouts, labelled_layouts
from discourse_probe.data.formats.mentions import COREFERENCE
from discourse_probe.data.formats.rels import is_rels, read_rels
from discourse_probe.data.formats.rows import RowReader, accepted_rows, gather
from discourse_probe.data.formats.rs3 import read_rs3
from discourse_probe.data.formats.span_rows import holds_spans, read_spans
from discourse_probe.data.formats.table_files import (
    contrast_table,
    is_table,
    read_table,
    span_table,
    word_table_rows,
)
from discourse_probe.data.formats.token_files import is_tokens, read_tokens
from discourse_probe.data.formats.trees import MAX_BYTES
from discourse_probe.data.formats.word_rows import sentence_rows
from discourse_probe.data.formats.xml_files import parse_xml
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import TextFile, malformed, without_gz
from discourse_probe.files.remarks import Remarks
from discourse_probe.log import size

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TREE_SUFFIXES = (".rs4", ".rs3", ".dis", ".xml")
_TOKEN_SUFFIXES = (".conllu", ".tok", ".conll", *tagged_words.SUFFIXES)
LINK_SUFFIXES = (*dependencies.SUFFIXES, *conll2012.SUFFIXES)
TEXT_SUFFIXES = (
    *_JSON_SUFFIXES,
    ".csv",
    ".tsv",
    ".txt",
    *TREE_SUFFIXES,
    ".rels",
    brat.SUFFIX,
    *_TOKEN_SUFFIXES,
    *LINK_SUFFIXES,
)
SUFFIXES = (*TEXT_SUFFIXES, *binary_tables.SUFFIXES)
_NO_COLUMNS = "--column has no effect on {} of trees or tokens"


def read_file(path: Path, reading: Reading, remarks: Remarks, layouts: Layouts | None = None) -> Contents:
    """A file's examples and running text. ``layouts`` are those that its rows may have."""
    layouts = layouts or labelled_layouts(reading.regression)
    if binary_tables.is_arrow(path):
        return read_rows(path, binary_tables.read_arrow(path), reading, remarks, layouts)
    reader = RowReader(path, reading.named_columns, remarks, layouts)
    return _read_workbook(reader) if binary_tables.is_workbook(path) else _read_text(reader, reading)


def read_rows(
    place: Path, rows: Sequence[Row], reading: Reading, remarks: Remarks, layouts: Layouts
) -> Contents:
    """The contents of rows that are Python values already. ``place`` names them in messages."""
    return _read_values(
        RowReader(place, reading.named_columns, remarks, layouts), "row", list(enumerate(rows, 1))
    )


def _read_values(reader: RowReader, unit: str, rows: NumberedRows) -> Contents:
    if holds_spans(reader, rows):
        return read_spans(reader, unit, rows)
    rows = accepted_rows(reader, rows)
    sentences = None if reader.layouts.contrasts == "only" else sentence_rows(reader, rows)
    if sentences is not None:
        rows, reader = sentences, replace(reader, columns={})
    elif is_contrast(reader, rows):
        return read_contrast(reader, unit, rows)
    return gather(reader, json_files.read_values(reader, unit, rows))


def _read_text(reader: RowReader, reading: Reading) -> Contents:
    path, remarks = reader.path, reader.remarks
    file = TextFile(path, reading.encoding, remarks)
    head = file.head()
    suffix = without_gz(path).suffix.lower()
    if not head.strip():
        remarks.add("Skipped {} with nothing in it", "file", path)
        return Contents()
    if suffix in binary_tables.ARROW_SUFFIXES:
        raise DprobeError(
            f"{path} is neither a Parquet nor an Arrow file. It may be damaged, or only point to one."
        )
    if suffix == brat.SUFFIX:
        return brat.read_brat(reader, file.text(), reading.encoding)
    companions = Companions(path, reading, remarks)
    xml = suffix in (".rs3", ".rs4", ".xml") or re.match(r"\s*<(\?xml|rst\b|DOC>)", head)
    if xml or suffix == ".dis" or is_dis(head):
        if len(file.first_bytes(MAX_BYTES + 1)) > MAX_BYTES:
            raise DprobeError(f"{path} is larger than {size(MAX_BYTES)}, the limit for a file of trees.")
        remarks.add(_NO_COLUMNS, "file", path, bool(reading.columns), warn=True)
        text = file.text()
        if xml:
            return _read_xml(path, text, companions, reading, remarks)
        return companions.with_mentions(read_dis(path, text, companions.spaced, remarks))
    if suffix in _JSON_SUFFIXES or json_files.is_json(head) or (suffix == ".dep" and '"root"' in head):
        is_raw = reader.layouts.contrasts != "only" and json_files.is_raw_json_lines(reader, head)
        if is_raw and not holds_spans(reader, json_files.first_rows(path, head)):
            return json_files.stream_json_lines(reader, file)
        rows = list(json_files.json_rows(path, file.text()))
        if dependencies.is_dep(rows) and not reading.columns:
            return dependencies.read_dep(path, rows, companions.spaced, remarks)
        return _read_values(reader, "line", rows)
    if suffix == ".rels" or is_rels(head):
        return read_rels(path, file.text(), reading, remarks)
    if (suffix == ".rsd" or dependencies.is_rsd(head)) and not reading.columns:
        return dependencies.read_rsd(path, file.text(), companions.spaced, remarks)
    if contents := _read_word_lines(reader, reading, file, head):
        return contents
    if reader.layouts.contrasts == "only":
        return _read_table(reader, file.text())
    if suffix in (".csv", ".tsv") or reading.columns or is_table(reader, head):
        return _read_table(reader, file.text())
    return Contents(documents=lambda: [Document(document_name(path), file.text())], raw=True)


def _read_word_lines(reader: RowReader, reading: Reading, file: TextFile, head: str) -> Contents | None:
    """The contents of a file with a word on each line, in one of CoNLL's formats. Any other file gives None."""
    path, remarks, columns = reader.path, reader.remarks, reading.columns
    suffix = without_gz(path).suffix.lower()
    is_conllu, has_coreference = (
        suffix in (".tok", ".conllu") or is_tokens(head),
        conll2012.is_conll2012(head),
    )
    if names_tags(columns):
        # By number, a file without documents is read as any other columns are.
        if is_conllu or (opens_with_token(head) and not columns["tags"][0].isdecimal()):
            return read_conllu_tags(path, file.text(), columns, remarks)
        if has_coreference:
            return conll2012.read_conll2012_tags(path, file.text(), columns, remarks)
    if is_conllu:
        remarks.add(_NO_COLUMNS, "file", path, bool(columns), warn=True)
        return read_tokens(path, file.text(), reading.restore_spaces, remarks)
    if reader.layouts.contrasts == "only":
        return None
    if tagged_words.is_tagged_words(head, suffix, columns):
        contents = tagged_words.read_tagged_words(path, file.text(), columns, remarks)
        if has_coreference:
            read = partial(conll2012.read_conll2012, path, file.text(), remarks)
            contents.further.append(FurtherTasks((COREFERENCE,), read))
        return contents
    if has_coreference and not columns:
        return Contents(conll2012.read_conll2012(path, file.text(), remarks))
    return None


def _read_table(reader: RowReader, text: str) -> Contents:
    table = None if reader.layouts.spans == "never" else span_table(reader, text)
    if table and holds_spans(reader, rows := table.named_rows(reader.path)):
        table.remark_on_unread(reader)
        return read_spans(reader, "line", rows)
    only_contrasts = reader.layouts.contrasts == "only"
    word_rows = [] if only_contrasts else word_table_rows(reader.path, text, reader.columns)
    sentences = sentence_rows(reader, word_rows)
    if sentences is not None:
        return _read_values(replace(reader, columns={}), "line", sentences)
    table = contrast_table(reader, text)
    rows = table.stripped_rows(reader.path) if table else []
    if table and is_contrast(reader, rows):
        table.remark_on_unread(reader)
        return read_contrast(reader, "line", rows)
    return Contents() if only_contrasts or (table and not rows) else gather(reader, read_table(reader, text))


def _read_workbook(reader: RowReader) -> Contents:
    sheets = binary_tables.read_sheets(reader.path, reader.remarks)
    parts = {}
    for name, text in sheets.items():
        try:
            parts[name] = _read_table(replace(reader), text)  # each sheet has columns of its own
        except DprobeError as error:
            if len(sheets) == 1 and not reader.remarks.has(binary_tables.UNREAD_SHEETS):
                raise
            advice = (
                " Only the first sheet is read: move the data's to the front." if len(sheets) == 1 else ""
            )
            raise DprobeError(f"{error} That is in the sheet {name!r}.{advice}") from None
    if len(parts) < 2:
        return next(iter(parts.values()), Contents())
    whole = Contents(parts=parts)
    for part in parts.values():
        whole.extend(part.examples)
    return whole


def _read_xml(path: Path, text: str, companions: Companions, reading: Reading, remarks: Remarks) -> Contents:
    root = parse_xml(path, text)
    if root.tag == "rst":
        return companions.with_mentions(read_rs3(path, root, companions.spaced, remarks))
    if {"doc", "edu"} <= {element.tag for element in root.iter()}:
        return read_cdtb(path, root, reading.fine_relations, remarks)
    raise malformed(path, root.sourceline, f"<{root.tag}> opens neither an .rs3 file nor one of CDTB")
