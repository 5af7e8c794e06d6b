"""JSON Lines in our layouts, and the JSON files of Koto, Lau and Baldwin."""

import json
import re
from collections.abc import Iterable, Iterator, ValuesView
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from discourse_probe.config.objects import MAX_DEPTH
from discourse_probe.data.formats.columns import Row, canonical, is_label_name, with_columns
from discourse_probe.data.formats.contents import Contents, Document
from discourse_probe.data.formats.contrasts import has_contrast_names
from discourse_probe.data.formats.layouts import DOCUMENTS, Item, Labelled, Layout
from discourse_probe.data.formats.rows import RowReader
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import TextFile, malformed
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.fields import Malformed, whole_number
from discourse_probe.tasks.spacing import restore_spaces
from discourse_probe.tasks.units import Units

_NO_DOCUMENTS = ("tokens", "words", "texts", "data", "rows", "train", "dev", "validation", "test")
_TOO_DEEP = f"the value is nested too deeply, past {MAX_DEPTH} levels"
_FIRST_LINES = 1000
_NEXT_VALUE = re.compile(r"[^\s,]")


def is_json(text: str) -> bool:
    return re.match(r"\s*(\[\s*[{\]]|\{\s*[\"}])", text) is not None


def is_raw_json_lines(reader: RowReader, head: str) -> bool:
    """Whether a file that starts like this has a raw document on each line, and so can be streamed."""
    try:
        row = json.loads(head.lstrip().partition("\n")[0])
        keys = list(with_columns(row, reader.columns)) if isinstance(row, dict) else []
        is_raw = reader.layout(keys) is DOCUMENTS and "split" not in map(canonical, keys)
        return is_raw and not has_contrast_names(reader, list(row))
    except (ValueError, RecursionError):
        return False


def first_rows(path: Path, head: str) -> list[tuple[int, Row]]:
    """The rows on the first lines of a file, as far as each has a line of its own."""
    rows: list[tuple[int, Row]] = []
    with suppress(DprobeError):
        for number, line in enumerate(head.split("\n", _FIRST_LINES)[:_FIRST_LINES], 1):
            rows += json_rows(path, line, number)
    return rows


def stream_json_lines(reader: RowReader, file: TextFile) -> Contents:
    """Running text that is read afresh, a document at a time, whenever it is needed."""

    def items() -> Iterator[Item]:
        rows_by_line = (json_rows(file.path, line, number) for number, line in enumerate(file.lines(), 1))
        return read_values(reader, "line", chain.from_iterable(rows_by_line))

    def documents() -> Iterator[Document]:
        return (item for item in items() if isinstance(item, Document))

    list(islice(items(), 200))  # the first rows show which keys are extra
    return Contents(documents=documents, raw=True, from_rows=True, label_column=reader.label_column)


def read_values(reader: RowReader, unit: str, values: Iterable[tuple[int, Row]]) -> Iterator[Item]:
    """The items of rows that are dicts. ``unit`` is what their numbers count: rows or lines."""
    layout: Layout | None = None
    documents: set[str] = set()
    for line, value in values:
        try:
            row = with_columns(value, reader.columns)
            fields = _with_candidates(row)
            layout = layout or reader.layout(fields) or reader.layouts.nearest(list(fields))
            if layout is None:
                if not _maps_documents_to_units(row, documents):
                    keys = ", ".join(islice(fields, 8))
                    raise Malformed(f"the keys ({keys}) fit no layout. {reader.layouts.expected}")
                documents.update(row)
                yield from _documents(row)
                continue
            for item in reader.items(value, layout, fields):
                if _has_marked_answers(row) and isinstance(item, Labelled):
                    item = replace(item, task="nsp")
                yield item
        except Malformed as error:
            raise DprobeError(f"{reader.path}, {unit} {line}: {error}.") from None


def _maps_documents_to_units(row: dict[str, Any], earlier: set[str]) -> bool:
    """Whether a row has the authors' layout for segmentation. Keys that come again, or name fields, rule it out."""
    if not row or not all(isinstance(units, list) for units in row.values()):
        return False
    fields = [key for key in row if canonical(key) in _NO_DOCUMENTS or is_label_name(key)]
    return earlier.isdisjoint(row) and 3 * len(fields) < len(row)


def _documents(documents: dict[str, Any]) -> Iterator[Item]:
    for doc, units in documents.items():
        try:
            texts = get_shape("units").reading.parse({"units": units})
        except Malformed as error:
            raise Malformed(f"in document {doc!r}, {error}") from None
        assert isinstance(texts, Units)
        yield Labelled("segmentation", Units(tuple(restore_spaces(texts.units)), doc))


def _has_marked_answers(row: dict[str, Any]) -> bool:
    return isinstance(row.get("answer"), list) and "candidates" not in row


def _with_candidates(row: dict[str, Any]) -> dict[str, Any]:
    """The authors' ``"answer": [[0 or 1, text], ...]`` as candidates and the index of the right one."""
    if not _has_marked_answers(row):
        return row
    if not all(isinstance(item, list) and len(item) == 2 for item in row["answer"]):
        raise Malformed('"answer" must be a list of [0 or 1, text]')
    marks = [whole_number(mark, "answer") for mark, _ in row["answer"]]
    if sorted(marks) != [0] * (len(marks) - 1) + [1]:
        raise Malformed(f'"answer" must mark one candidate with 1 and the others with 0, but has {marks}')
    return {**row, "candidates": [text for _, text in row["answer"]], "answer": marks.index(1)}


def json_rows(path: Path, text: str, first_line: int = 1) -> Iterator[tuple[int, Row]]:
    """The items of a list, or the values that follow one another, each with the line that it starts on."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    position = len(text) - len(text.lstrip())
    in_list = text.startswith("[", position)
    if in_list:
        position += 1
    line, counted_to = first_line, 0
    while True:
        start = _NEXT_VALUE.search(text, position)
        position = start.start() if start else len(text)
        line += text.count("\n", counted_to, position)
        counted_to = position
        if in_list and text.startswith("]", position):
            if text[position + 1 :].strip():
                raise malformed(path, line, "more text follows the end of the list")
            return
        if position == len(text):
            if in_list:
                raise malformed(path, line, "the list is never closed; the file may be cut short")
            return
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at line {error.lineno + first_line - 1}, column {error.colno}"
            raise malformed(path, line, f"this is not valid JSON ({cause})") from None
        except RecursionError:
            raise malformed(path, line, _TOO_DEEP) from None
        except ValueError as error:
            raise malformed(path, line, error) from None
        if _is_too_deep(value, text.count("[", counted_to, position) + text.count("{", counted_to, position)):
            raise malformed(path, line, _TOO_DEEP)
        if not isinstance(value, dict):
            raise malformed(path, line, f"expected an object in braces, but found {json.dumps(value)[:40]}")
        yield line, value


def _is_too_deep(value: object, brackets: int) -> bool:
    """Whether a value nests past the limit. One with few ``brackets`` in its text cannot."""
    level = [value] if brackets > MAX_DEPTH else []
    for _ in range(MAX_DEPTH):
        if not level:
            return False
        containers = [item.values() if isinstance(item, dict) else item for item in level]
        level = [item for items in containers if isinstance(items, list | ValuesView) for item in items]
    return any(isinstance(item, list | dict) for item in level)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in pairs:
        if key in row:
            raise Malformed(f"the key {key!r} appears twice")
        row[key] = value
    return row
