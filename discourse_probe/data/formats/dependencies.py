"""Discourse dependency trees: SciDTB's .dep, and the .rsd of GUM and rst2dep."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from discourse_probe.data.formats.columns import NumberedRows
from discourse_probe.data.formats.contents import Contents, document_name, is_blanked
from discourse_probe.data.formats.delimited import without_quoting
from discourse_probe.data.formats.trees import Dependency, Spacing
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.constituents import UNATTACHED
from discourse_probe.tasks.fields import Malformed, checked_text, shown, whole_number
from discourse_probe.tasks.link_candidates import TREE
from discourse_probe.tasks.link_examples import Linked, with_structure
from discourse_probe.tasks.spacing import from_words

ATTACHMENT = "attachment"
SUFFIXES = (".dep", ".rsd")
_RSD_LINE = re.compile(r'"?\d+"?\t[^\t\n]+(\t[^\t\n]*){4}\t"?\d+"?\t"?[\w-]+_[rm]"?(\t.*)?')
_ANNOTATION_SUFFIX = re.compile(r"(_anno\d+)?(\.edu)?(\.txt)?$")
_SENTENCE_END = "<S>"


class _Unit(NamedTuple):
    id: int
    text: str
    parent: int
    """An id. A root has 0 or less."""
    relation: str


def attachment_example(units: Sequence[str], dependencies: Iterable[Dependency], doc: str) -> Linked:
    """The example of units that concatenate to their text. Raises ``Malformed`` if the dependencies are no tree."""
    spans = []
    for unit, (start, end) in zip(units, pairwise(accumulate(map(len, units), initial=0)), strict=True):
        spans.append((start + unit.startswith(" "), end))
    return with_structure(Linked("".join(units), tuple(spans), tuple(sorted(dependencies)), doc), TREE)


def is_dep(rows: NumberedRows) -> bool:
    units = rows[0][1].get("root") if rows else None
    return isinstance(units, list) and any(isinstance(unit, dict) and "parent" in unit for unit in units[:1])


def read_dep(path: Path, rows: NumberedRows, spacing: Spacing, remarks: Remarks) -> Contents:
    """A file has one annotation of one text. Those of the same text, ``_anno1`` to ``_anno3``, are one document."""
    name = _ANNOTATION_SUFFIX.sub("", document_name(path), count=1)
    contents = Contents(treebank=True)
    for number, (line, row) in enumerate(rows, 1):
        try:
            if not isinstance(row.get("root"), list):
                raise Malformed('"root" must be a list of units')
            units = [unit for unit in map(_dep_unit, row["root"]) if unit.id]  # 0 is an artificial root
        except Malformed as error:
            raise malformed(path, line, error) from None
        _add_document(contents, path, name if len(rows) == 1 else f"{name}-{number}", units, spacing, remarks)
    return contents


def _dep_unit(unit: object) -> _Unit:
    if not isinstance(unit, dict):
        raise Malformed(f"a unit must have id, parent, text and relation, but is {shown(unit)}")
    unit_id, parent = (whole_number(unit.get(key), key) for key in ("id", "parent"))
    text = checked_text(unit.get("text"), "text").replace(_SENTENCE_END, " ")
    return _Unit(unit_id, text, parent, checked_text(unit.get("relation") or "", "relation").strip())


def is_rsd(head: str) -> bool:
    lines = head.strip().split("\n", 2)[:2]
    return lines[0].startswith(("1\t", '"1"\t')) and any(_RSD_LINE.fullmatch(line.strip()) for line in lines)


def read_rsd(path: Path, text: str, spacing: Spacing, remarks: Remarks) -> Contents:
    """A unit on each line: its number and text, and in columns 7 and 8 its head and relation."""
    rows = [(number, line.strip().split("\t")) for number, line in enumerate(text.split("\n"), 1)]
    documents: list[list[_Unit]] = []
    for line, cells in without_quoting([row for row in rows if row[1][0] and not row[1][0].startswith("#")]):
        try:
            if len(cells) < 8:
                raise Malformed(
                    f"expected a unit with its head and relation in 8 or more fields, but found {len(cells)}"
                )
            relation = re.sub("_[rm]$", "", cells[7].strip())
            unit = _Unit(whole_number(cells[0], "unit"), cells[1], whole_number(cells[6], "head"), relation)
        except Malformed as error:
            raise malformed(path, line, error) from None
        if unit.id == 1 or not documents:  # files that were joined count from 1 again
            documents.append([])
        documents[-1].append(unit)
    contents = Contents(treebank=True)
    for number, units in enumerate(documents, 1):
        name = document_name(path) if len(documents) == 1 else f"{document_name(path)}-{number}"
        _add_document(contents, path, name, units, spacing, remarks)
    return contents


def _add_document(
    contents: Contents, path: Path, name: str, units: Sequence[_Unit], spacing: Spacing, remarks: Remarks
) -> None:
    units = sorted(units)
    texts = from_words([unit.text for unit in units])
    if not "".join(texts).strip() or is_blanked("".join(texts)):
        cause = "blanked with underscores" if "".join(texts).strip() else "without text"
        remarks.add("Skipped {} " + cause, "document", path)
        return
    places = {unit.id: place for place, unit in enumerate(units)}
    dependencies = []
    for place, unit in enumerate(units):
        if places[unit.id] != place:
            raise DprobeError(f"{path}: two units have the number {unit.id}.")
        if not unit.text.strip():
            raise DprobeError(f"{path}: unit {unit.id} has no text.")
        if unit.parent > 0 and unit.parent not in places:
            raise DprobeError(f"{path}: the head of unit {unit.id} is {unit.parent}, which does not exist.")
        if unit.parent > 0:
            dependencies.append((place, places[unit.parent], unit.relation or UNATTACHED[1]))
    remarks.add(
        "Took {} without a head for a further root", "unit", path, sum(unit.parent < 0 for unit in units)
    )
    try:
        contents.add(ATTACHMENT, attachment_example(spacing(texts), dependencies, name))
    except Malformed:
        raise DprobeError(f"{path}: the heads of some units form a cycle.") from None
