"""The sets of columns, or of JSON keys, that dprobe knows, and the examples that a row of each gives."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from discourse_probe.data.examples import FIELDS, Example, Malformed, from_json, whole_number
from discourse_probe.tasks import Shape

Row = Mapping[str, Any]
Examples = Iterator[tuple[str, Example]]

KNOWN_LAYOUTS = "Expected left, right, label; context, candidates, answer; sentences, order; or units"

_OTHER_NAMES = {
    "left": "edu1 arg1 sentence1 sent1 s1 text1 texta premise",
    "right": "edu2 arg2 sentence2 sent2 s2 text2 textb hypothesis",
    "nuclearity": "nuclear",
    "doc": "docid document documentid inputstoryid",
}
_CANONICAL = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}
_STORY = tuple(f"inputsentence{n}" for n in range(1, 5))
_ENDINGS = ("randomfifthsentencequiz1", "randomfifthsentencequiz2")
_LABEL_COLUMNS = ("connective", "nuclearity", "relation")


@lru_cache(maxsize=1024)
def canonical(name: str) -> str:
    """A column's name, whatever its case, spacing or customary variant."""
    plain = re.sub(r"[\W_]+", "", name.casefold())
    return _CANONICAL.get(plain, plain)


@dataclass(frozen=True)
class Layout:
    columns: tuple[str, ...]
    convert: Callable[[Row], Examples]

    def examples(self, row: Row) -> Examples:
        named: dict[str, Any] = {}
        for key, value in row.items():
            name = canonical(key)
            if name in named and name in self.columns:
                raise Malformed(f'more than one column stands for "{name}"; rename or remove {key!r}')
            named.setdefault(name, value)
        return self.convert(named)


def nuclearity(label: str) -> str:
    """NS, SN or NN, also where it is spelled out as in ``NUCLEAR SATELLITE``."""
    short = re.sub(r"[\W_]+", "", re.sub("NUCLE(AR|US)", "N", label.upper()).replace("SATELLITE", "S"))
    return short if short in ("NS", "SN", "NN") else label


def _own(shape: Shape, task: str) -> Layout:
    return Layout(FIELDS[shape], lambda row: iter([(task, from_json(shape, row))]))


def _labelled_by_task(tasks: Sequence[str]) -> Layout:
    """Pairs with a column of labels for each task, as in the authors' RST files."""

    def convert(row: Row) -> Examples:
        for task in tasks:
            label = row.get(task)
            if label is None or not str(label).strip():
                raise Malformed(f'"{task}" is empty')
            yield task, from_json("pair", {**row, "label": label})

    return Layout(("left", "right", *tasks), convert)


def _story(row: Row) -> Examples:
    answer = whole_number(row.get("answerrightending"), "AnswerRightEnding")
    if answer not in (1, 2):
        raise Malformed(f'"AnswerRightEnding" must be 1 or 2, but is {answer}')
    story = {
        "context": [row.get(name) for name in _STORY],
        "candidates": [row.get(name) for name in _ENDINGS],
        "answer": answer - 1,
        "doc": row.get("doc"),
    }
    yield "cloze", from_json("choice", story)


PAIRS = _own("pair", "pair")
_LAYOUTS = (
    PAIRS,
    _own("choice", "choice"),
    _own("order", "ordering"),
    _own("units", "segmentation"),
    Layout((*_STORY, *_ENDINGS, "answerrightending"), _story),
)


def find_layout(columns: Sequence[str], *, partly: bool = False) -> Layout | None:
    """The layout that has these columns. ``partly`` takes the nearest, to name the column that is missing."""
    present = {canonical(name) for name in columns}
    if partly:
        nearest = max(_LAYOUTS, key=lambda layout: len(present.intersection(layout.columns)))
        return nearest if present.intersection(nearest.columns) else None
    for layout in _LAYOUTS:
        if present.issuperset(layout.columns):
            return layout
    tasks = [task for task in _LABEL_COLUMNS if task in present]
    return _labelled_by_task(tasks) if tasks and present >= {"left", "right"} else None
