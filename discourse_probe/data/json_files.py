"""JSON Lines in our layouts, and the JSON files of Koto, Lau and Baldwin."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from discourse_probe.data.decoding import malformed
from discourse_probe.data.examples import Example, Malformed, Units, from_json, whole_number
from discourse_probe.data.layouts import KNOWN_LAYOUTS, Layout, find_layout
from discourse_probe.data.spacing import look_trimmed, restore_spaces
from discourse_probe.notices import counted, log

_SPACE = re.compile(r"\s*")
_SPACE_OR_COMMA = re.compile(r"[\s,]*")


def is_json(text: str) -> bool:
    return re.match(r"\s*(\[\s*[{\]]|\{\s*[\"}])", text) is not None


def read_json(path: Path, text: str) -> Iterator[tuple[str, Example]]:
    """Each example with its task."""
    layout: Layout | None = None
    restored = 0
    for line, value in _values(path, text):
        try:
            if not isinstance(value, dict):
                raise Malformed(f"expected an object in braces, but found {json.dumps(value)[:40]}")
            layout = layout or _layout(value)
            if layout is None:
                yield from _documents(value)
                continue
            for task, example in layout.examples(_with_candidates(value)):
                if isinstance(example, Units) and look_trimmed(example.units):
                    restored += 1
                    example = Units(tuple(restore_spaces(example.units)), example.doc)
                yield ("nsp" if _has_marked_answers(value) else task), example
        except Malformed as error:
            raise malformed(path, line, error) from None
    if restored:
        log.info(f"{path}: put spaces back between the trimmed units of {counted(restored, 'document')}.")


def _layout(row: dict[str, Any]) -> Layout | None:
    """The layout of a file's first row, or None for the authors' mapping from documents to units."""
    keys = list(_with_candidates(row))
    layout = find_layout(keys) or find_layout(keys, partly=True)
    if layout is None and not (row and all(isinstance(units, list) for units in row.values())):
        raise Malformed(f"the keys ({', '.join(keys[:8])}) fit no layout. {KNOWN_LAYOUTS}")
    return layout


def _documents(documents: dict[str, Any]) -> Iterator[tuple[str, Example]]:
    for doc, units in documents.items():
        try:
            texts = from_json("units", {"units": units})
        except Malformed as error:
            raise Malformed(f"in document {doc!r}, {error}") from None
        assert isinstance(texts, Units)
        yield "segmentation", Units(tuple(restore_spaces(texts.units)), doc)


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


def _values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """The items of a list, or the values that follow one another, each with the line that it starts on."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    position = len(text) - len(text.lstrip())
    in_list = text.startswith("[", position)
    position += in_list
    line, counted_to = 1, 0
    while True:
        position = _skip(_SPACE_OR_COMMA, text, position)
        line += text.count("\n", counted_to, position)
        counted_to = position
        if in_list and text.startswith("]", position):
            if _skip(_SPACE, text, position + 1) < len(text):
                raise malformed(path, line, "more text follows the end of the list")
            return
        if position == len(text):
            if in_list:
                raise malformed(path, line, "the list is never closed; the file may be cut short")
            return
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
            raise malformed(path, line, f"this is not valid JSON ({cause})") from None
        except RecursionError:
            raise malformed(path, line, "the value is nested too deeply") from None
        except ValueError as error:
            raise malformed(path, line, error) from None
        yield line, value


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in pairs:
        if key in row:
            raise Malformed(f"the key {key!r} appears twice")
        row[key] = value
    return row
