"""The .rels, .tok and .conllu files of the DISRPT shared tasks."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from discourse_probe.data.decoding import malformed
from discourse_probe.data.examples import Pair, Units
from discourse_probe.data.formats.contents import Contents, Document, is_blanked
from discourse_probe.data.formats.relations import multinuclear_among
from discourse_probe.data.remarks import Remarks
from discourse_probe.data.spacing import from_words, is_chinese

_COLUMNS = ("doc", "unit1_txt", "unit2_txt", "dir", "orig_label", "label")
_OTHER_FRAMEWORKS = re.compile(r"\.(pdtb|sdrt|dep|iso)\.")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc(?:[ _]id\s*=(.*)|\s*)$")


def is_rels(text: str) -> bool:
    return "unit1_txt" in text[:2000].lower()


def is_tokens(text: str) -> bool:
    return re.match(r"\s*#\s*newdoc[ _]id\s*=.*\n(#.*\n)*1\S*\t", text) is not None


def read_rels(path: Path, text: str, multinuclear: list[str] | None, remarks: Remarks) -> Contents:
    lines = [(n, line.split("\t")) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    start = next((i for i, (_, cells) in enumerate(lines[:20]) if is_rels("".join(cells))), 0)
    remarks.add("Skipped {} above the header", "line", path, start)
    header = [cell.strip().lower() for cell in "\t".join(lines[start][1]).rstrip().split("\t")]
    if absent := [name for name in _COLUMNS if name not in header]:
        raise malformed(path, lines[start][0], f"the tab-separated header lacks {', '.join(absent)}")
    rows = []
    for line, cells in lines[start + 1 :]:
        if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
            raise malformed(path, line, f"expected {len(header)} fields, but found {len(cells)}")
        row = {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
        if [cell.lower() for cell in row.values()] == header:
            continue
        if row["dir"] not in ("1>2", "1<2"):
            raise malformed(path, line, f"dir must be 1>2 or 1<2, but is {row['dir']!r}")
        if not row["orig_label"] or not row["label"]:
            raise malformed(path, line, "a label is empty")
        if is_blanked(row["unit1_txt"]) or is_blanked(row["unit2_txt"]):
            remarks.add("Skipped {} blanked with underscores", "row", path)
        else:
            rows.append(row)

    # Only RST has nuclei. Other frameworks' own labels are many, and the shared task's are the usable ones.
    rst = not _OTHER_FRAMEWORKS.search(path.name)
    names = {row["orig_label"] for row in rows}
    symmetric = {n for n in names if n.lower() in multinuclear} if multinuclear else multinuclear_among(names)
    if rst and rows and not symmetric:
        remarks.add(
            "No relation is known to be multinuclear, so no pair is NN; name them with --multinuclear",
            place=path,
        )
    chinese = is_chinese(" ".join(row["unit1_txt"] for row in rows[:200]))
    contents = Contents(treebank=rst)
    for row in rows:
        sides = [" ".join(row[name].replace("<*>", " ").split()) for name in ("unit1_txt", "unit2_txt")]
        left, right = (side.strip() for side in from_words(sides)) if chinese else sides
        doc = row["doc"] or None
        if rst:
            nuclearity = "SN" if row["dir"] == "1>2" else "NN" if row["orig_label"] in symmetric else "NS"
            contents.add("nuclearity", Pair(left, right, nuclearity, doc))
        contents.add("relation", Pair(left, right, row["orig_label" if rst else "label"], doc))
    return contents


@dataclass
class _Text:
    name: str
    units: list[list[str]] = field(default_factory=list)
    sentences: list[list[str]] = field(default_factory=list)


def read_tokens(path: Path, text: str, remarks: Remarks) -> Contents:
    texts: list[_Text] = []
    segmented = False
    for number, line in enumerate(text.split("\n"), 1):
        if found := _NEW_DOCUMENT.match(line.strip()):
            texts.append(_Text((found[1] or "").strip() or f"{path.stem}-{len(texts) + 1}"))
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        cells = [cell.strip() for cell in line.rstrip().split("\t")]
        if len(cells) != 10 or not re.fullmatch(r"\d+([-.]\d+)?", cells[0]):
            raise malformed(
                path, number, f"expected a token's number and 9 more fields, but found {line[:40]!r}"
            )
        if not cells[0].isdigit():  # a multiword token or an empty node
            continue
        texts = texts or [_Text(path.stem)]
        own = texts[-1]
        starts = not {"BeginSeg=Yes", "Seg=B-seg"}.isdisjoint(cells[9].split("|"))
        segmented |= starts
        for groups, new in ((own.units, starts), (own.sentences, cells[0] == "1")):
            if new or not groups:
                groups.append([])
            groups[-1].append(cells[1])

    documents: list[Document] = []
    contents = Contents(documents=lambda: documents)
    for own in texts:
        units = from_words([" ".join(words) for words in own.units])
        if not units or is_blanked("".join(units)):
            remarks.add(
                "Skipped {} " + ("blanked with underscores" if units else "without text"), "document", path
            )
            continue
        if segmented:
            contents.add("segmentation", Units(tuple(units), own.name))
        # A .tok file numbers its tokens through the document, and a .conllu file afresh in each sentence.
        sentences = [
            sentence.strip() for sentence in from_words([" ".join(words) for words in own.sentences])
        ]
        documents.append(Document(own.name, "".join(units), sentences if len(sentences) > 1 else None))
    return contents if documents else Contents()
