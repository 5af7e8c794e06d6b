"""Reading one file, whatever its format. Its contents tell the format; its suffix only breaks ties."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from discourse_probe.data.decoding import malformed, read_head, read_text
from discourse_probe.data.formats.cdtb import read_cdtb
from discourse_probe.data.formats.contents import Contents, Document
from discourse_probe.data.formats.dis import is_dis, read_dis
from discourse_probe.data.formats.disrpt import is_rels, is_tokens, read_rels, read_tokens
from discourse_probe.data.formats.json_files import is_json, is_raw_json_lines, read_json, stream_json_lines
from discourse_probe.data.formats.layouts import LABELLED, Item, Layouts
from discourse_probe.data.formats.rows import gather
from discourse_probe.data.formats.rs3 import read_rs3
from discourse_probe.data.formats.tables import is_table, read_table
from discourse_probe.data.formats.trees import MAX_BYTES
from discourse_probe.data.formats.xml_files import parse_xml
from discourse_probe.data.remarks import Remarks
from discourse_probe.data.settings import Reading
from discourse_probe.errors import DprobeError
from discourse_probe.notices import size

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TREE_SUFFIXES = (".rs4", ".rs3", ".dis", ".xml")
SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv", ".txt", *TREE_SUFFIXES, ".rels", ".conllu", ".tok")


def read_file(path: Path, reading: Reading, remarks: Remarks, layouts: Layouts = LABELLED) -> Contents:
    head, suffix = read_head(path, remarks), path.suffix.lower()
    if not head.strip():
        remarks.add("Skipped {} with nothing in it", "file", path)
        return Contents()
    xml = suffix in (".rs3", ".rs4", ".xml") or re.match(r"\s*<(\?xml|rst\b|DOC>)", head)
    if xml or suffix == ".dis" or is_dis(head):
        if path.stat().st_size > MAX_BYTES:
            raise DprobeError(f"{path} is larger than {size(MAX_BYTES)}, the limit for a file of trees.")
        text = read_text(path)
        return _read_xml(path, text, reading, remarks) if xml else read_dis(path, text, remarks)
    if suffix in _JSON_SUFFIXES or is_json(head):
        if is_raw_json_lines(head, reading.columns, layouts):
            return Contents(
                documents=lambda: _documents(stream_json_lines(path, reading.columns, layouts)), raw=True
            )
        return gather(path, read_json(path, reading.columns, layouts), remarks)
    if suffix == ".rels" or is_rels(head):
        return read_rels(path, read_text(path), reading.multinuclear, remarks)
    if suffix in (".tok", ".conllu") or is_tokens(head):
        return read_tokens(path, read_text(path), remarks)
    if suffix in (".csv", ".tsv") or reading.columns or is_table(head, layouts):
        return gather(path, read_table(path, reading.columns, remarks, layouts), remarks)
    return Contents(documents=lambda: [Document(path.stem, read_text(path))], raw=True)


def _read_xml(path: Path, text: str, reading: Reading, remarks: Remarks) -> Contents:
    root = parse_xml(path, text)
    if root.tag == "rst":
        return read_rs3(path, root, remarks)
    if {"doc", "edu"} <= {element.tag for element in root.walk()}:
        return read_cdtb(path, root, reading.fine_relations, remarks)
    raise malformed(path, root.line, f"<{root.tag}> opens neither an .rs3 file nor one of CDTB")


def _documents(items: Iterable[Item]) -> Iterator[Document]:
    return (item for item in items if isinstance(item, Document))
