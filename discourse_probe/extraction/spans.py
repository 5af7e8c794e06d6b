"""From the places of examples to rows: their spans, as tokens of a document that is tokenised whole."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.extraction.rows import Input, Row, SpanRow, Windows, run_length
from discourse_probe.files.digests import digest
from discourse_probe.grouping import grouped
from discourse_probe.models.tokenizer import Span, Template, TokenFinder, Tokenizer
from discourse_probe.tasks.places import Place, Runs


def span_inputs(
    places: Sequence[Place], tokens: Tokenizer, template: Template, size: int, for_attention: bool
) -> list[Input]:
    """``size`` is the number of a document's tokens in a window. Attention takes one window for a whole pair."""
    inputs = {}
    for document, numbers in grouped(range(len(places)), lambda number: places[number].document).items():
        [(ids, offsets)] = tokens.ids_with_offsets([document.text])
        windows, finder = Windows.over(ids, size, template, tokens.pad), TokenFinder(offsets)
        for number in numbers:
            spans = [_as_tokens(runs, document.text, finder) for runs in places[number].spans]
            inputs[number] = (
                _in_one_window(windows, spans, template) if for_attention else _pooled(windows, spans)
            )
    return [inputs[number] for number in range(len(places))]


def _in_one_window(document: Windows, spans: Sequence[Runs], template: Template) -> Input:
    number = _best_window(document, spans)
    window, (first, end) = document.rows[number], document.reads[number]
    shift, held = len(template.before) - first, []
    for runs in spans:
        held.append(tuple((low + shift, high + shift) for low, high in _within(runs, first, end)))
    key, hulls = digest([window.key, held]), tuple(map(_hull, held))
    row = replace(window, key=key, spans=hulls, window=window.key, runs=tuple(held))
    fits = list(map(run_length, held)) == list(map(run_length, spans))
    return Input([row], cut=False, empty=not all(spans), document=document, fits_window=fits)


def _pooled(document: Windows, spans: Sequence[Runs]) -> Input:
    start, end = _hull(tuple(chain(*spans)))
    fits = True
    if start < end:
        seen_from, seen_to = document.view_from(start, end)
        fits = seen_from <= start and end <= seen_to
    rows: list[Row] = [SpanRow.of(document, runs) for runs in spans]
    return Input(rows, cut=False, empty=not all(spans), document=document, fits_window=fits)


def with_views(model_input: Input) -> Input:
    """An input of spans, with what was in view of each. A span without tokens parts no pair."""
    views = []
    for row in model_input.rows:
        assert isinstance(row, SpanRow)
        (start, end), length = _hull(row.in_document), row.document.bounds[-1]
        views.append(
            [start, end, *row.document.view_from(start, end)] if start < end else [length, 0, 0, length]
        )
    return replace(model_input, views=views)


def _as_tokens(characters: Runs, text: str, finder: TokenFinder) -> Runs:
    """A span's tokens, without the white space around each of its runs."""
    runs: list[Span] = []
    for start, end in characters:
        while start < end and text[start].isspace():
            start += 1
        while start < end and text[end - 1].isspace():
            end -= 1
        first, after = finder.tokens(start, end)
        if runs and first <= runs[-1][1]:
            first = runs.pop()[0]
        if first < after:
            runs.append((first, after))
    return tuple(runs)


def _best_window(document: Windows, spans: Sequence[Runs]) -> int:
    """Of the windows where the later span begins, that with the most of both spans, and then the most central."""
    joint = max(_hull(runs)[0] for runs in spans)
    start, end = _hull(tuple(chain(*spans)))
    lowest = min(bisect_right(document.reads, joint, key=lambda read: read[1]), len(document.reads) - 1)
    highest = bisect_left(document.reads, joint + 1, key=lambda read: read[0])

    def merit(number: int) -> tuple[bool, int, int]:
        first, after = document.reads[number]
        held = [run_length(_within(runs, first, after)) for runs in spans]
        return all(held), sum(held), min(start - first, after - end)

    return max(range(lowest, highest), key=merit)


def _within(runs: Runs, first: int, end: int) -> Runs:
    return tuple((max(low, first), min(high, end)) for low, high in runs if low < end and first < high)


def _hull(runs: Runs) -> Span:
    return min((start for start, _ in runs), default=0), max((end for _, end in runs), default=0)
