"""Predicted trees as .rs3 files, which RSTTool, rstWeb and dprobe itself read."""

import re
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from lxml import etree

from discourse_probe.data.formats.contents import PARAGRAPH_MARK
from discourse_probe.files.names import slug
from discourse_probe.prediction.records import check_trees
from discourse_probe.tasks.constituents import Constituent

_UNLABELLED = ("NN", "unlabelled")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_A_NAME = re.compile("[:;,]")
"""rstWeb drops these from a declared relation, and then no longer finds the relation."""


def rs3_files(records: Sequence[Mapping[str, Any]], path: Path) -> dict[Path, bytes]:
    """The files for some predicted trees. One goes to ``path``, and several beside it, under their documents' names."""
    check_trees(records, ".rs3")
    names = [slug(str(record.get("doc") or number)) for number, record in enumerate(records, 1)]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{name}-{number}" for number, name in enumerate(names, 1)]
    paths = [path] if len(records) == 1 else [path.with_stem(f"{path.stem}-{name}") for name in names]
    files = {}
    for record, target in zip(records, paths, strict=True):
        files[target] = as_rs3(record["units"], record["prediction"])
    return files


def as_rs3(units: Sequence[str], tree: Sequence[Constituent]) -> bytes:
    """A binary tree as the bytes of an .rs3 file."""
    labels = [tuple(constituent[2:]) or _UNLABELLED for constituent in tree]
    names = _names_in_rs3({relation for _, relation in labels})
    multinuclear = {names[relation] for nuclearity, relation in labels if nuclearity == "NN"}
    root = etree.Element("rst")
    declared = etree.SubElement(etree.SubElement(root, "header"), "relations")
    body, elements, kinds = etree.SubElement(root, "body"), {}, set()
    for number, unit in enumerate(units):
        elements[number, number + 1] = segment = etree.SubElement(body, "segment", id=str(number + 1))
        segment.text = _segment_text(unit)
    count = len(units)

    def new_group(kind: str) -> Any:
        nonlocal count
        count += 1
        return etree.SubElement(body, "group", id=str(count), type=kind)

    for gap in sorted(range(len(tree)), key=lambda gap: tree[gap][1] - tree[gap][0]):
        start, end = tree[gap][:2]
        nuclearity, relation = labels[gap][0], names[labels[gap][1]]
        left, right = elements[start, gap + 1], elements[gap + 1, end]
        kinds.add((relation, "multinuc" if nuclearity == "NN" else "rst"))
        elements[start, end] = group = new_group("multinuc" if nuclearity == "NN" else "span")
        if nuclearity == "NN":
            _attach(left, group, relation)
            _attach(right, group, relation)
            continue
        nucleus, satellite = (left, right) if nuclearity == "NS" else (right, left)
        if nucleus.get("type") == "multinuc" and relation in multinuclear:
            # A child of a multinuc group counts as a nucleus if its relation is multinuclear anywhere in the file.
            inner, nucleus = nucleus, new_group("span")
            _attach(inner, nucleus, "span")
        _attach(nucleus, group, "span")
        _attach(satellite, nucleus, relation)
    for name, kind in sorted(kinds):
        etree.SubElement(declared, "rel", name=name, type=kind)
    return bytes(etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True))


def _segment_text(unit: str) -> str:
    """A unit on one line. Readers skip an empty segment, and dprobe's one with only a treebank's paragraph mark."""
    text = " ".join(_NOT_IN_XML.sub(" ", unit).split())
    return text if PARAGRAPH_MARK.sub("", text).strip() else text + "\ufffd"


def _names_in_rs3(relations: Set[str]) -> dict[str, str]:
    """A distinct name for each relation that the format can hold. Most relations keep theirs."""
    names, taken = {}, {"span", *relations}  # "span" is the format's word for a nucleus
    for relation in sorted(relations):
        name = _NOT_IN_A_NAME.sub("-", _NOT_IN_XML.sub(" ", relation))
        if name != relation or name.lower() == "span":
            while name in taken:
                name += "_"
        names[relation] = name
        taken.add(name)
    return names


def _attach(child: Any, parent: Any, relation: str) -> None:
    child.set("parent", parent.get("id"))
    child.set("relname", relation)
