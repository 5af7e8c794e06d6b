"""brat's standoff format: the annotations in ``NAME.ann``, and their text in ``NAME.txt``."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from discourse_probe.data.formats.columns import plain_name
from discourse_probe.data.formats.contents import Contents, document_name
from discourse_probe.data.formats.rows import RowReader, gather
from discourse_probe.data.formats.standoff import (
    RELATIONS,
    AnnotatedText,
    Annotation,
    relation,
    standoff_items,
)
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import TextFile, malformed, without_gz
from discourse_probe.tasks.fields import Malformed, shown
from discourse_probe.tasks.places import document_text, parsed_span

SUFFIX = ".ann"
_TYPE, _UNSET = "type", "unset"
_LINE = re.compile(r"(?P<id>[TREAMN#]\S*|\*)\s+(?P<body>\S.*)")
_TEXT_BOUND = re.compile(r"(?P<type>\S+)\s+(?P<runs>\d+\s+\d+(?: *; *\d+\s+\d+)*)(?:\s(?P<quote>.*))?")
_UNUSED = {"E": "event", "N": "normalisation", "#": "note"}

_Line = tuple[int, str, str]
"""A line's number, its annotation's id, and the rest of it."""


def is_brat(path: Path) -> bool:
    return without_gz(path).suffix.lower() == SUFFIX


def text_file_of(path: Path) -> Path:
    plain = without_gz(path)
    names = [plain.with_suffix(".txt"), plain.with_suffix(".TXT"), plain.with_suffix(".txt.gz")]
    return next(filter(Path.is_file, names), names[0])


def read_brat(reader: RowReader, lines: str, encoding: str | None) -> Contents:
    """The label is a span's type. ``--column label=NAME`` takes the relations, or an attribute."""
    path, text_path = reader.path, text_file_of(reader.path)
    if not text_path.is_file():
        raise DprobeError(f"{path} has brat's annotations, and their text {text_path.name} is not beside it.")
    unused = reader.columns.keys() - {"label"}
    reader.remarks.add(
        "In {} of brat's, --column only chooses the label", "file", path, len(unused), warn=True
    )
    document = document_text(TextFile(text_path, encoding, reader.remarks).text())
    annotations = _annotations(reader, list(_numbered_lines(path, lines)))
    [named] = reader.columns.get("label", [_TYPE])
    layers = {plain_name(name): name for name in (_TYPE, RELATIONS, *(span.layer for span in annotations))}
    layer = layers.get(plain_name(named), named)
    if layer not in (_TYPE, RELATIONS):  # an attribute that is only on or off has no line where it is off
        have_it = {annotation.spans for annotation in annotations if annotation.layer == layer}
        lacking = [span for span in annotations if span.layer == _TYPE and span.spans not in have_it]
        annotations += [Annotation(layer, span.spans, _UNSET, is_detail=True) for span in lacking]
        remark = f"Gave the label {_UNSET} to {{}} without the attribute"
        reader.remarks.add(remark, "span", path, len(lacking), names=[named])
        annotations.sort(key=lambda annotation: annotation.spans)
    text = AnnotatedText(str(path), document, annotations, document_name(path))
    contents = gather(reader, standoff_items(reader, [text], layer, is_export=True), "example")
    contents.has_companions = True
    return contents


def _numbered_lines(path: Path, text: str) -> Iterator[_Line]:
    for number, line in enumerate(text.split("\n"), 1):
        if match := _LINE.fullmatch(line.strip()):
            yield number, match["id"], match["body"]
        elif line.strip():
            raise malformed(path, number, f"expected an id of brat's such as T1, but found {shown(line)}")


def _annotations(reader: RowReader, lines: Sequence[_Line]) -> list[Annotation]:
    """A line may name an annotation that comes later, so spans are read first, and then events."""
    by_id: dict[str, Annotation] = {}
    annotations = []
    for number, name, body in sorted(lines, key=lambda line: (line[1][0] != "T", line[1][0] != "E")):
        kind, (label, *arguments) = name[0], body.split()
        try:
            if kind == "T":
                by_id[name] = _text_bound(body)
                annotations.append(by_id[name])
            elif kind == "E":
                by_id[name] = _named(label, by_id)
            elif kind in "R*":
                spans = [_named(argument, by_id) for argument in arguments]
                if len(spans) < 2 or (kind == "R" and len(spans) > 2):
                    raise Malformed(f"a relation joins two spans, but this one has {len(spans)}")
                for first, second in pairwise(spans):
                    annotations += relation(first, second, label)
            elif kind in "AM" and not "".join(arguments).startswith("R"):
                span = _named("".join(arguments[:1]), by_id)
                annotations.append(
                    Annotation(label, span.spans, " ".join(arguments[1:]) or "true", is_detail=True)
                )
            if kind in _UNUSED:
                reader.remarks.add("Did not use {}", _UNUSED[kind], reader.path)
        except Malformed as error:
            raise malformed(reader.path, number, error) from None
    return annotations


def _text_bound(body: str) -> Annotation:
    match = _TEXT_BOUND.fullmatch(body)
    if not match:
        raise Malformed(f"expected a type, a start and an end, as in 'Person 0 4', but found {shown(body)}")
    runs = [parsed_span(run, "span")[0] for run in match["runs"].split(";")]
    quote = match["quote"] if runs == sorted(runs) else None
    return Annotation(_TYPE, (tuple(sorted(runs)),), match["type"], quote)


def _named(argument: str, by_id: Mapping[str, Annotation]) -> Annotation:
    """The span that ``T1`` or ``Arg1:T1`` names."""
    name = argument.rpartition(":")[2]
    if name not in by_id:
        raise Malformed(f"there is no span {shown(name)}")
    return by_id[name]
