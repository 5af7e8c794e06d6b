"""Where an example stands in its document."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import Any
from weakref import WeakValueDictionary

from discourse_probe.files.digests import digest
from discourse_probe.tasks.fields import Malformed, shown, whole_number
from discourse_probe.tasks.spacing import separator

Run = tuple[int, int]
"""The first of some neighbouring characters or tokens, and the one after their last."""
Runs = tuple[Run, ...]
"""A span: one run, or several where it has gaps."""


@dataclass(frozen=True, slots=True, weakref_slot=True)
class DocumentText:
    key: str
    text: str = field(compare=False, repr=False)


_HELD: WeakValueDictionary[str, DocumentText] = WeakValueDictionary()


@lru_cache(maxsize=16)
def document_text(text: str) -> DocumentText:
    """The examples of one document get the same object in whatever order they come, and so hold its text once."""
    return _HELD.get(text) or _HELD.setdefault(text, DocumentText(digest(text), text))


@dataclass(frozen=True, slots=True)
class Place:
    """A document, and the characters of each of an example's texts in it."""

    document: DocumentText
    spans: tuple[Runs, ...]

    def texts(self) -> list[str]:
        """What each span holds, with its gaps closed."""
        texts = []
        for runs in self.spans:
            parts = [self.document.text[start:end].strip() for start, end in runs]
            texts.append(separator(parts).join(parts))
        return texts

    def cuts_a_word(self) -> bool:
        """Whether a span begins or ends within a word, as it does when its numbers count something else."""
        text = self.document.text
        edges = [edge for run in chain(*self.spans) for edge in run if 0 < edge < len(text)]
        joints = [text[edge - 1 : edge + 1] for edge in edges]
        return any(joint.isalpha() and separator([joint]) for joint in joints)

    def to_json(self) -> dict[str, Any]:
        return {"document": self.document.key, "spans": [list(map(list, runs)) for runs in self.spans]}

    @classmethod
    def from_json(cls, stored: Any, documents: Mapping[str, DocumentText], count: int) -> "Place":
        """The stored place of an example that has ``count`` texts."""
        if not isinstance(stored, dict) or stored.get("document") not in documents:
            raise Malformed('"place" names no stored document')
        document, spans = documents[stored["document"]], stored.get("spans")
        if not isinstance(spans, list) or len(spans) != count:
            raise Malformed('"place" must have a span for each text')
        return cls(document, tuple(checked_span(runs, "place", document.text) for runs in spans))


def place_of_pieces(pieces: Sequence[str]) -> Place:
    """The place of some texts in the document that they concatenate to."""
    bounds = accumulate(map(len, pieces), initial=0)
    return Place(document_text("".join(pieces)), tuple((run,) for run in pairwise(bounds)))


def joined_sentences(sentences: Sequence[str]) -> tuple[str, list[Run]]:
    """The text that some sentences make, and the characters of each in it."""
    joint = separator(sentences)
    starts = accumulate((len(sentence) + len(joint) for sentence in sentences), initial=0)
    return joint.join(sentences), [(start, end - len(joint)) for start, end in pairwise(starts)]


def documents_of(places: Iterable[Place | None]) -> dict[str, str]:
    """The text of each document, by its key."""
    return {place.document.key: place.document.text for place in places if place}


def checked_span(value: object, name: str, text: str) -> Runs:
    """A ``parsed_span`` that lies within a text."""
    runs = parsed_span(value, name)
    if not is_within(runs, text):
        raise Malformed(
            f'"{name}" must ascend from 0 to at most {len(text)}, the length of the text, but is {shown(value)}'
        )
    return runs


def is_within(runs: Runs, text: str) -> bool:
    """Whether a span's runs ascend from the start of a text to at most its end."""
    edges = [0, *chain(*runs), len(text)]
    return bool(runs) and edges == sorted(edges)


def parsed_span(value: object, name: str) -> Runs:
    """A span from ``[0, 9]``, ``[[0, 9], [14, 20]]``, or a cell such as ``0-9`` or ``(0, 9)``."""
    numbers = [whole_number(number, name) for number in numbers_in(value)]
    if not numbers or len(numbers) % 2:
        raise Malformed(f'"{name}" must be a start and an end, or several such, but is {shown(value)}')
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def numbers_in(value: object, depth: int = 2) -> list[object]:
    """The parts of a cell or of nested lists that should each be a number."""
    if isinstance(value, str):
        return list(re.sub(r"(?<=\d)\s*[-\u2013]|[][(),;:]|array|dtype=\w+|np\.int\d+", " ", value).split())
    if isinstance(value, Sequence) and depth:
        return [number for part in value for number in numbers_in(part, depth - 1)]
    return [value]
