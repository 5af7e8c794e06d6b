"""Rows that hold a text with all its marked spans: from Label Studio, Prodigy, doccano, spaCy, or for edge probing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from discourse_probe.data.formats.cells import parsed_cell
from discourse_probe.data.formats.columns import Row, plain_name
from discourse_probe.data.formats.standoff import RELATIONS, Annotation, relation
from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.fields import Malformed, shown, whole_number
from discourse_probe.tasks.places import Runs, parsed_span

FURTHER_ANNOTATORS = "Took one annotator's work on each text, and left out {} by others"
_EDGES = (("start", "end"), ("start_offset", "end_offset"), ("start_char", "end_char"), ("begin", "end"))
_LABELS = ("label", "labels", "type", "tag", "entity", "entity_group")
_DETAILS = ("choices", "taxonomy", "rating", "number")
"""The keys under which Label Studio has what was further said of a region."""
_BOOKKEEPING = {"id", "text", "token_start", "token_end", "color", "answer", "span1", "span2", "type"}
_BOOKKEEPING.update(*_EDGES)
_METADATA = ("data", "meta", "info")
_NO_SPANS = ("tokens", "words", "predictions", "drafts", RELATIONS)


def listed(cell: object) -> list[Any]:
    """The list in a cell, also as NumPy writes one of objects. Anything else gives an empty one."""
    value = parsed_cell(cell)
    if isinstance(value, str) and value.lstrip().startswith("[{"):
        value = parsed_cell(re.sub(r"\}\s+\{", "}, {", value))
    return list(value) if isinstance(value, list | tuple) else []


def flattened(row: Row) -> Row:
    """A row with the keys of its metadata among its own. Of a task of Label Studio's, the rest is bookkeeping."""
    nested = [key for key in _METADATA if isinstance(row.get(key), Mapping)]
    inner = {name: value for key in nested for name, value in row[key].items()}
    outer = {RELATIONS if plain_name(key) == RELATIONS else key: row[key] for key in row if key not in nested}
    if "data" in nested and ("annotations" in row or "completions" in row):
        outer = {key: row[key] for key in ("id", "annotations", "completions") if key in row}
    return {**inner, **outer}


def holds_annotations(key: str, cell: object, needs_labels: bool) -> bool:
    """Whether a cell is a list of spans that each have their own label."""
    if plain_name(key) in _NO_SPANS:
        return False
    for entry in listed(cell)[:1]:
        if isinstance(entry, Mapping) and "result" in entry:
            return any(_edge_keys(_value_of(result)) for work in listed(cell) for result in _results(work))
        if isinstance(entry, Mapping):
            has_label = any(name in entry for name in (*_LABELS, *_DETAILS))
            return "span1" in entry or bool(_edge_keys(entry) and (has_label or not needs_labels))
        if isinstance(entry, list | tuple) and len(entry) == 3:
            return isinstance(entry[0], int) and isinstance(entry[1], int) and isinstance(entry[2], str)
    return False


def quotes_in(cell: object) -> list[str]:
    """The words that a cell's spans quote."""
    entries = [entry for entry in listed(cell) if isinstance(entry, Mapping)]
    entries += [_value_of(result) for entry in entries for result in _results(entry)]
    return [entry["text"] for entry in entries if isinstance(entry.get("text"), str)]


def annotations_of(row: Row, keys: Sequence[str], text: str, remarks: Remarks) -> list[Annotation]:
    """The spans under some keys of a row, and the relations between them."""
    annotations: list[Annotation] = []
    by_id: dict[str, Annotation] = {}
    for key in keys:
        entries = listed(row.get(key))
        if not entries and row.get(key) not in (None, "", [], ()) and parsed_cell(row[key]) != []:
            raise Malformed(f'"{key}" must be a list of spans, but is {shown(row[key])}')
        if any(isinstance(entry, Mapping) and "result" in entry for entry in entries):
            annotations += _label_studio(entries, remarks)
        elif any(isinstance(entry, Mapping) and "span1" in entry for entry in entries):
            annotations += _edge_targets(key, entries, text)
        else:
            for entry in entries:
                span_annotations = _span(key, entry, remarks)
                annotations += span_annotations
                if span_annotations and isinstance(entry, Mapping):
                    by_id[str(entry.get("id"))] = span_annotations[0]
    for entry in listed(row.get(RELATIONS)):
        annotations += _relation(_checked_object(entry, RELATIONS), by_id, remarks)
    return annotations


def _span(layer: str, entry: object, remarks: Remarks) -> list[Annotation]:
    """The annotation of ``[start, end, label]`` or of an object, and then its details."""
    if isinstance(entry, list | tuple) and len(entry) == 3:
        return [Annotation(layer, (parsed_span(entry[:2], layer),), entry[2])]
    span = _checked_object(entry, layer)
    if span.get("answer") in ("reject", "ignore"):
        remarks.add("Skipped {} that the annotator did not accept", "span")
        return []
    quote = span["text"] if isinstance(span.get("text"), str) else None
    return _with_details(layer, (_runs(span, layer),), span, quote)


def _with_details(layer: str, spans: tuple[Runs, ...], entry: Row, quote: str | None) -> list[Annotation]:
    label_key = next((name for name in (*_LABELS, *_DETAILS) if name in entry), "label")
    annotations = [Annotation(layer, spans, entry.get(label_key), quote, is_detail=label_key in _DETAILS)]
    for name, value in flattened(entry).items():
        if name != label_key and name not in _BOOKKEEPING and isinstance(value, str | int | float):
            annotations.append(Annotation(name, spans, value, is_detail=True))
    return annotations


def _relation(entry: Row, by_id: Mapping[str, Annotation], remarks: Remarks) -> list[Annotation]:
    """Prodigy repeats a relation's spans, and the others name them by their ids."""
    label = next((entry[name] for name in ("label", "labels", "type") if name in entry), None)
    if "head_span" in entry:
        ends = [_span(name, entry.get(name), remarks) for name in ("head_span", "child_span")]
        return relation(ends[0][0], ends[1][0], label) if all(ends) else []
    first, second = (by_id.get(str(entry.get(name, "-"))) for name in ("from_id", "to_id"))
    if not (first and second):
        remarks.add("Skipped {} whose from_id or to_id is no span's", "relation", warn=True)
        return []
    return (
        relation(second, first, label) if entry.get("direction") == "left" else relation(first, second, label)
    )


def _label_studio(entries: Sequence[Any], remarks: Remarks) -> list[Annotation]:
    """What one annotator marked in a task: the ground truth, or else the first who did not skip it."""
    finished = [entry for entry in entries if not _checked_object(entry, "annotations").get("was_cancelled")]
    remarks.add("Skipped {} that the annotator cancelled", "annotation", count=len(entries) - len(finished))
    if not finished:
        return []
    remarks.add(FURTHER_ANNOTATORS, "annotation", count=len(finished) - 1, warn=True)
    results = _results(next((entry for entry in finished if entry.get("ground_truth")), finished[0]))
    annotations: list[Annotation] = []
    by_id: dict[str, Annotation] = {}
    for result in results:
        layer = str(result.get("from_name", "label"))
        if _edge_keys(_value_of(result)):
            span_annotations = _span(layer, _value_of(result), remarks)
            annotations += span_annotations
            if not span_annotations[0].is_detail:
                by_id.setdefault(str(result.get("id")), span_annotations[0])
        elif result.get("type") != "relation":
            remarks.add("Did not use the results that mark no span of a text", names=[layer])
    for result in results:
        if result.get("type") == "relation":
            annotations += _relation({"labels": None, **result}, by_id, remarks)
    return annotations


def _edge_targets(layer: str, targets: Sequence[Any], text: str) -> Iterator[Annotation]:
    """The spans of edge probing count words, which white space parts."""
    words = [match.span() for match in re.finditer(r"\S+", text)]
    for entry in targets:
        target, spans = _checked_object(entry, layer), []
        for name in ("span1", "span2") if target.get("span2") is not None else ("span1",):
            edges = parsed_span(target.get(name), name)
            if len(edges) != 1 or not edges[0][0] < edges[0][1] <= len(words):
                raise Malformed(
                    f'"{name}" must be a first word and the one after the last, within 0 to {len(words)}, but is '
                    f"{shown(target.get(name))}"
                )
            spans.append(((words[edges[0][0]][0], words[edges[0][1] - 1][1]),))
        yield from _with_details(layer, tuple(spans), target, None)


def _runs(span: Row, name: str) -> Runs:
    keys = _edge_keys(span)
    if not keys:
        raise Malformed(f'a span in "{name}" needs a start and an end in characters, but is {shown(span)}')
    return parsed_span([whole_number(span[key], key) for key in keys], name)


def _edge_keys(span: Row) -> tuple[str, str] | None:
    """The keys of a span's start and end. Those of a region of sound or of HTML are no whole numbers."""
    for keys in _EDGES:
        if all(re.fullmatch(r"-?\d+(\.0)?", str(span.get(key))) for key in keys):
            return keys
    return None


def _results(annotation: object) -> list[Row]:
    results = listed(annotation.get("result")) if isinstance(annotation, Mapping) else []
    return [result for result in results if isinstance(result, Mapping)]


def _value_of(result: Row) -> Row:
    value = result.get("value")
    return value if isinstance(value, Mapping) else {}


def _checked_object(entry: object, name: str) -> Row:
    if not isinstance(entry, Mapping):
        raise Malformed(f'"{name}" must hold objects in braces, but has {shown(entry)}')
    return entry
