"""The .rels files of the DISRPT shared tasks: a relation between two units in each row."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from discourse_probe.config.reading import Reading
from discourse_probe.data.formats.columns import Columns, named_keys
from discourse_probe.data.formats.companions import Companions
from discourse_probe.data.formats.contents import PARAGRAPH_MARK, Contents, is_blanked
from discourse_probe.data.formats.delimited import unquoted, without_csv_quoting
from discourse_probe.data.formats.relation_attributes import COARSE_LABEL, FINE_LABEL, rels_attributes
from discourse_probe.data.formats.relations import is_rst, multinuclear_among, sense_named_by, senses
from discourse_probe.data.formats.rels_places import find_places
from discourse_probe.data.formats.rows import KEPT
from discourse_probe.files.decoding import malformed
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.fields import Malformed
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.spacing import from_words, has_added_spaces

Row = dict[str, str]

_NEEDED = ("doc", "unit1_txt", "unit2_txt", "dir", "orig_label", "label")
_OPTIONAL = (
    *("unit1_toks", "unit2_toks", "s1_toks", "s2_toks", "unit1_sent", "unit2_sent"),
    *("u1_raw", "u2_raw", "rel_type"),
)
_FIELDS = ("left", "right", "doc", "label", "relation", "nuclearity")
_SEVERAL_SENSES = "In {}, several senses count as one class, since the column label names none of them alone"
_DOUBTFUL = (
    "Nuclearity may be wrong; dprobe data add --multinuclear settles it. It is not known for certain "
    "whether these relations are multinuclear"
)


def is_rels(text: str) -> bool:
    return "unit1_txt" in text[:2000].lower()


def read_rels(path: Path, text: str, reading: Reading, remarks: Remarks) -> Contents:
    source, rows = _rows(path, text, reading.columns, remarks)
    relations = {row["orig_label"] for row in rows.values()}
    # Only RST has nuclei. Other frameworks' own labels are many, and the shared task's are the usable ones.
    directed = any(row["dir"] not in ("_", "") for row in rows.values())
    rst = directed and is_rst(path.name, relations)
    relation_column = source.get("relation") or source.get("label") or ("orig_label" if rst else "label")
    multinuclear: set[str] = set()
    if rst and "nuclearity" not in source:
        multinuclear = _multinuclear(path, list(rows.values()), reading.multinuclear, remarks)
    elif rows and not rst:
        cause = "There is no nuclearity in {}: the relations are not RST's, or undirected"
        remarks.add(cause, "file", path, task="nuclearity")
    unspace = has_added_spaces(" ".join(row[source["left"]] for row in list(rows.values())[:200]))
    contents = Contents(treebank=rst and relation_column == "orig_label", has_companions=True)
    texts = {line: _texts(row[source["left"]], row[source["right"]], unspace) for line, row in rows.items()}
    places = find_places(Companions(path, reading, remarks), rows, texts)
    if places:
        remarks.add("Found no place in the document for {}", "row", path, len(rows) - len(places))
    for line, row in rows.items():
        place = places.get(line)
        left, right = place.texts() if place and reading.restore_spaces else texts[line]
        labels = {"relation": row[relation_column]}
        if "nuclearity" in source:
            labels["nuclearity"] = row[source["nuclearity"]]
        elif rst and row["dir"] == "1>2":
            labels["nuclearity"] = "SN"
        elif rst and row["dir"] == "1<2":
            labels["nuclearity"] = "NN" if row["orig_label"] in multinuclear else "NS"
        elif rst:
            raise malformed(path, line, f"dir must be 1>2 or 1<2, but is {row['dir']!r}")
        if not all(labels.values()):
            raise malformed(path, line, "a label is empty")
        if len(senses(labels["relation"])) > 1:
            remarks.add(_SEVERAL_SENSES, "row", path, sample=labels["relation"], warn=True, task="relation")
        doc = row[source["doc"]] or None
        extra = {name: row[name] for name in _extra_columns(row, source) if row[name]}
        attributes = rels_attributes(row) | extra
        for task, label in labels.items():
            other_names = _other_names(row, relation_column) if task == "relation" else {}
            pair = Pair(left, right, label, doc, place=place, attributes=attributes | other_names)
            contents.add(task, pair)
    return contents


def _other_names(row: Row, relation_column: str) -> dict[str, str]:
    """A map of labels may know a relation by either of the format's two columns."""
    if relation_column == "label":
        return {FINE_LABEL: row["orig_label"]}
    return {COARSE_LABEL: row["label"]} if relation_column == "orig_label" else {}


def _extra_columns(header: Iterable[str], source: Mapping[str, str]) -> list[str]:
    return [name for name in header if name and name not in (*_NEEDED, *_OPTIONAL, *source.values())]


def _rows(path: Path, text: str, columns: Columns, remarks: Remarks) -> tuple[dict[str, str], dict[int, Row]]:
    """The column that each field is read from, and the rows by their line numbers."""
    lines = [(number, line.split("\t")) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    start = next((index for index, (_, cells) in enumerate(lines[:20]) if is_rels("".join(cells))), 0)
    remarks.add("Skipped {} above the header", "line", path, start)
    header_cells = [cell.strip() for cell in "\t".join(lines[start][1]).rstrip().split("\t")]
    header = [unquoted(cell).strip().lower() for cell in header_cells]
    try:
        source = _source_columns(header, columns)
    except Malformed as error:
        raise malformed(path, lines[start][0], error) from None
    extra = _extra_columns(header, source)
    remarks.add(KEPT, place=path, count=len(extra), names=extra)
    rows = {}
    for line, cells in _values(path, header_cells, lines[start + 1 :], remarks).items():
        row = dict(zip(header, cells, strict=True))
        if not row["orig_label"] or not row["label"]:
            raise malformed(path, line, "a label is empty")
        sense = sense_named_by(row["label"], row["orig_label"])
        if len(senses(row["orig_label"])) > len(senses(sense)):
            remarks.add("Of several senses in orig_label, took the one that label names in {}", "row", path)
            row["orig_label"] = sense
        absent = [unit for unit in ("unit1", "unit2") if row.get(f"{unit}_toks") == row[f"{unit}_txt"] == "_"]
        if len(absent) == 1:  # as LUNA has for an utterance that breaks off
            row[f"{absent[0]}_txt"] = ""
            remarks.add("Kept {} with only one unit; the other is an empty text", "row", path)
        if is_blanked(row[source["left"]]) or is_blanked(row[source["right"]]):
            remarks.add("Skipped {} blanked with underscores", "row", path)
        else:
            rows[line] = row
    return source, rows


def _values(
    path: Path, header: Sequence[str], lines: Iterable[tuple[int, list[str]]], remarks: Remarks
) -> dict[int, tuple[str, ...]]:
    """The values in each line's cells, by the line's number. A repeated header is left out."""
    names = [cell.lower() for cell in header]
    cells_by_line = {}
    for line, cells in lines:
        cells = [cell.strip() for cell in cells]
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise malformed(path, line, f"expected {len(header)} fields, but found {len(cells)}")
        if [cell.lower() for cell in cells[: len(header)]] != names:
            cells_by_line[line] = cells
    columns = []
    for index, name in enumerate(header):
        cells = [cells[index] for cells in cells_by_line.values()]
        columns.append(without_csv_quoting(cells, is_header_quoted=unquoted(name) != name))
        remarks.add("Removed CSV quoting from {}", "cell", path, sum(map(str.__ne__, cells, columns[-1])))
    return dict(zip(cells_by_line, zip(*columns, strict=True), strict=True))


def _source_columns(header: Sequence[str], columns: Columns) -> dict[str, str]:
    absent = [name for name in _NEEDED if name not in header]
    if absent:
        raise Malformed(f"the tab-separated header lacks {', '.join(absent)}")
    source = {"left": "unit1_txt", "right": "unit2_txt", "doc": "doc"}
    for field, keys in named_keys(header, columns).items():
        if field not in _FIELDS:
            raise Malformed(f"--column {field} does not apply to a .rels file. It takes {', '.join(_FIELDS)}")
        source[field] = keys[0]
    if "label" in source and "relation" in source:
        raise Malformed("in a .rels file, --column label and --column relation are one field. Give one")
    return source


def _multinuclear(path: Path, rows: Sequence[Row], named: list[str] | None, remarks: Remarks) -> set[str]:
    """The relations whose ``1<2`` rows are NN. It says which they are, and warns where that is a guess."""
    relations = {row["orig_label"] for row in rows}
    if named:
        multinuclear = {relation for relation in relations if relation.lower() in named}
        doubtful = set[str]()
    else:
        multinuclear, doubtful = multinuclear_among(path.name, relations)
        doubtful &= {row["orig_label"] for row in rows if row["dir"] == "1<2"}
    remark = partial(remarks.add, task="nuclearity")
    if multinuclear:
        remark("Took these relations for multinuclear", names=sorted(multinuclear))
    else:
        remark("Took no relation for multinuclear, so no pair is NN", place=path, warn=True)
    remark(_DOUBTFUL, place=path, count=len(doubtful), names=sorted(doubtful), warn=True)
    return multinuclear


def _texts(left: str, right: str, unspace: bool) -> list[str]:
    sides = [" ".join(PARAGRAPH_MARK.sub(" ", side.replace("<*>", " ")).split()) for side in (left, right)]
    return [side.strip() for side in from_words(sides)] if unspace else sides
