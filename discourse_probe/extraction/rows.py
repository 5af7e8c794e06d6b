"""A row: one token sequence with marked spans. Every shape of example becomes rows."""

import hashlib
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from discourse_probe.extraction.poolings import Pooling
from discourse_probe.files.digests import digest
from discourse_probe.models.tokenizer import Span, Template
from discourse_probe.tasks.places import Runs

Ids = Sequence[int]
_NO_IDS, _NO_SEGMENTS = np.empty(0, np.int32), np.empty(0, np.int8)


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    key: str
    """A digest of everything else here. It is the row's address in the cache."""
    ids: NDArray[np.int32]
    segments: NDArray[np.int8]
    spans: tuple[Span, ...]
    trailing: int = field(default=0, kw_only=True)
    """The special tokens after a template's last token, which ``last`` passes over."""
    window: str | None = field(default=None, kw_only=True)
    """The key of a window whose tokens these are, where many rows read that one sequence."""
    runs: tuple[Runs, ...] | None = field(default=None, kw_only=True)
    """Each text's tokens, where they may have gaps."""
    spaced: tuple[Span, ...] = field(default=(), kw_only=True)
    """For a pooling that reads first tokens, the spans whose first is a bare space."""

    def __len__(self) -> int:
        return len(self.ids)

    def vectors(self, pooling: Pooling) -> int:
        """The number of vectors that the row has in each layer."""
        return pooling.vectors(pooling.count(self.spans))

    def token_runs(self, pooling: Pooling, length: int, cls_position: int | None) -> Sequence[Span]:
        """For each of its vectors, the tokens that it is the mean of. ``length`` is the row's, as pooled."""
        runs = pooling.token_runs(length, self.spans, cls_position)
        if not (self.spaced and pooling.reads_first_token):
            return runs
        moved = {(start, start + 1): (start + 1, start + 2) for start, _ in self.spaced}
        return [moved.get(run, run) for run in runs]

    def first_token(self, span: Span) -> int:
        return int(self.ids[span[0]])

    def past_spaces(self, bare_spaces: Collection[int]) -> Self:
        """The row for a pooling that reads first tokens. It keeps its key unless a text begins with a bare space."""
        long_spans = [(start, end) for start, end in self.spans if end - start > 1]
        spaced = tuple(span for span in long_spans if self.first_token(span) in bare_spaces)
        return replace(self, key=digest([self.key, spaced]), spaced=spaced) if spaced else self


def make_row(
    template: Template, texts: Sequence[Ids], pad: int, only: Span | None = None, earlier: Ids = ()
) -> Row:
    """The tokens of some texts in a template, with a span over each, or over ``only`` a part of the one text.

    The ``earlier`` tokens run on into the first text, and are in no span.
    """
    tokens = [*template.before, *((token, template.segments[0]) for token in earlier)]
    spans = []
    for index, text in enumerate(texts):
        if index:
            tokens += template.between
        start, end = only or (0, len(text))
        spans.append((len(tokens) + start, len(tokens) + end))
        tokens += [(token, template.segments[min(index, 1)]) for token in text]
    return row_of([*tokens, *template.after], spans, pad)


def row_of(tokens: Sequence[tuple[int, int]], spans: Sequence[Span], pad: int, trailing: int = 0) -> Row:
    """A row from each token's id and segment."""
    columns = np.array(tokens or [(pad, 0)], dtype="<i4").T  # a model cannot run on nothing
    address = np.concatenate([[columns.shape[1]], *columns, np.ravel(spans), [trailing] if trailing else []])
    key = hashlib.sha256(address.astype("<i4").tobytes()).hexdigest()[:32]
    return Row(key, columns[0].copy(), columns[1].astype(np.int8), tuple(spans), trailing=trailing)


def run_length(runs: Runs) -> int:
    return sum(end - start for start, end in runs)


def fit(lengths: Sequence[int], room: int | None) -> list[int]:
    """Lengths that add up to at most ``room``, shortening the longest first."""
    if room is None or sum(lengths) <= room:
        return list(lengths)
    fitted = list(lengths)
    by_length = sorted(range(len(lengths)), key=lambda index: lengths[index])
    for done, index in enumerate(by_length):
        fitted[index] = min(lengths[index], room // (len(lengths) - done))
        room -= fitted[index]
    return fitted


def windows(length: int, size: int) -> list[tuple[Span, Span]]:
    """Overlapping windows over a long text: the tokens that each reads, and those that it answers for.

    Neighbours overlap by at least a quarter and meet in the middle, so no token is taken from a window's edge.
    """
    if length <= size:
        return [((0, length), (0, length))]
    count = -(-(length - size) // max(1, size - size // 4)) + 1
    starts = [index * (length - size) // (count - 1) for index in range(count)]
    cuts = [0, *((starts[i] + size + starts[i + 1]) // 2 for i in range(count - 1)), length]
    return [((start, start + size), (cuts[i], cuts[i + 1])) for i, start in enumerate(starts)]


@dataclass(frozen=True, eq=False)
class Windows:
    """A document as a model reads it. Neither its tokens nor its windows depend on any span."""

    rows: list[Row]
    """Each has one span: the tokens that it answers for."""
    reads: list[Span]
    """The document's tokens that each holds."""
    bounds: list[int]
    """Window i answers for the document's tokens ``bounds[i]:bounds[i + 1]``."""

    @classmethod
    def over(cls, ids: Sequence[int], size: int, template: Template, pad: int) -> "Windows":
        rows, reads, bounds = [], [], [0]
        for (start, end), (first, last) in windows(len(ids), size):
            rows.append(make_row(template, [ids[start:end]], pad, (first - start, last - start)))
            reads.append((start, end))
            bounds.append(last)
        return cls(rows, reads, bounds)

    @cached_property
    def key(self) -> str:
        return digest([row.key for row in self.rows])

    def answering_for(self, token: int) -> int:
        return min(bisect_right(self.bounds, token), len(self.rows)) - 1

    def view_from(self, start: int, end: int) -> Span:
        """The tokens that all the windows which answer for a run of tokens hold."""
        return self.reads[self.answering_for(end - 1)][0], self.reads[self.answering_for(start)][1]


@dataclass(frozen=True, slots=True, eq=False)
class SpanRow(Row):
    """One span of a document. It has no tokens of its own: it is pooled from the states of the windows."""

    document: Windows
    in_document: Runs

    @classmethod
    def of(cls, document: Windows, runs: Runs) -> "SpanRow":
        spans = ((0, run_length(runs)),)
        return cls(digest([document.key, runs]), _NO_IDS, _NO_SEGMENTS, spans, document, runs)

    def first_token(self, span: Span) -> int:
        token = self.in_document[0][0]
        number = self.document.answering_for(token)
        window = self.document.rows[number]
        return int(window.ids[window.spans[0][0] + token - self.document.bounds[number]])


@dataclass(frozen=True)
class Input:
    """What a model reads for one example."""

    rows: list[Row]
    """One row; or one for each candidate of a choice, for each window of a document, or for each span in one."""
    cut: bool
    empty: bool
    """Whether one of its texts has no tokens."""
    offsets: list[Span] | None = None
    """Where every token is stored: where each stands in the text."""
    tokens: list[int] | None = None
    """Where every token is stored: the id of each."""
    document: Windows | None = None
    """The document that it is read in, if its rows are only for spans."""
    fits_window: bool = True
    """Whether every window that it is read in holds all of it."""
    views: list[list[int]] | None = None
    """As in an ``Address``."""

    def has_row_among(self, keys: set[str]) -> bool:
        return any(row.key in keys for row in self.rows)
