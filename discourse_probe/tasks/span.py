"""The shape ``span``: a label for one or two marked spans of a text, as in edge probing (Tenney et al. 2019).

``span_examples.py`` has the example, and says how a format's reader makes one.
"""

from collections.abc import Mapping, Sequence

from discourse_probe.log import counted
from discourse_probe.tasks.attributes import stored_attributes
from discourse_probe.tasks.controls import words
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.fields import Malformed, Row, checked_label, checked_number, checked_text, shown
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address
from discourse_probe.tasks.labelled import (
    ClassDecoder,
    ClassItems,
    ClassMetrics,
    LabelledItems,
    LabelledReader,
)
from discourse_probe.tasks.places import DocumentText, Place, Runs, checked_span, document_text, numbers_in
from discourse_probe.tasks.regression import CorrelationMetrics, NumberDecoder, NumberItems
from discourse_probe.tasks.shape import Shape
from discourse_probe.tasks.span_examples import DISTANCE, REPEATS, Marked, marked_spans
from discourse_probe.tasks.surface import scale_of

_NEAR = 40
"""The characters on each side of a span that are searched for its neighbours."""


class SpanReader(LabelledReader):
    """Reads ``{"text": str, "spans": [[start, end]], "label": str}``, with one span or two."""

    fields = ("text", "spans", "label")
    list_fields = ("spans",)

    def __init__(self, span_count: int, *, is_regression: bool) -> None:
        super().__init__(is_regression=is_regression)
        self.texts_per_row = span_count

    def _example(self, row: Row, doc: str | None) -> Marked:
        document = document_text(checked_text(row["text"], "text"))
        return marked_spans(
            document, checked_spans(row["spans"], document.text), self.label(row["label"]), doc
        )

    def label(self, value: object) -> str | float:
        return checked_number(value) if self.is_regression else checked_label(value)

    def parse_stored(self, row: Row, documents: Mapping[str, DocumentText]) -> Example:
        if "text" in row:  # a user has written the row
            return super().parse_stored(row, documents)
        place = Place.from_json(row.get("place"), documents, 1, 2)
        label, doc = self.label(row.get("label")), checked_label(row.get("doc"), "doc")
        attributes = stored_attributes(row)
        if REPEATS in attributes:
            return Marked(place, label, doc, attributes=attributes)
        return marked_spans(place.document, place.spans, label, doc, attributes)

    def reads_spans(self, in_context: bool) -> bool:
        return True

    def doubts(self, splits: Splits) -> list[str]:
        notes = super().doubts(splits)
        trained_on = {example.group_identity() for example in splits["train"]}
        for split in ("dev", "test"):
            if count := sum(example.group_identity() in trained_on for example in splits[split]):
                notes.append(
                    f"Train has spans in the same text as {counted(count, f'{split} example')}: the {split} score "
                    f"may reward remembering those texts."
                )
        return notes


def checked_spans(value: object, text: str) -> list[Runs]:
    """The spans of ``[[0, 9], [14, 20]]``. One with gaps is a list of such runs, and a lone one may be ``[0, 9]``."""
    if isinstance(value, str):
        return [(run,) for run in _written_runs(value, text)]
    if isinstance(value, Mapping):
        value = [value]
    if not isinstance(value, Sequence) or not value:
        raise Malformed(
            f'"spans" must be [[start, end]] or [[start, end], [start, end]], but is {shown(value)}'
        )
    is_bare = all(isinstance(edge, int | float) or str(edge).isdecimal() for edge in value)
    if is_bare and len(value) != 2:
        raise Malformed(f'"spans" must have each start and end in a list of their own, but is {shown(value)}')
    spans = []
    for span in [value] if is_bare else value:
        edges = [span.get("start"), span.get("end")] if isinstance(span, Mapping) else span
        spans.append(checked_span(edges, "spans", text))
    return spans


def _written_runs(cell: str, text: str) -> Runs:
    """The runs of a cell such as ``0-9``, ``(0, 9)`` or ``14-20; 0-9``."""
    numbers = numbers_in(cell)
    if not numbers or len(numbers) % 2:
        raise Malformed(f'"spans" must have a start and an end for each span, but is {shown(cell)}')
    return tuple(checked_span(numbers[at : at + 2], "spans", text)[0] for at in range(0, len(numbers), 2))


class _SpanCues(LabelledItems):
    """The control task and the bag of words see the words of the spans. The surface baseline sees their edges too."""

    def surface_cues(self, head: Head, example: Marked, address: Address) -> list[list[str]]:
        [cues] = super().surface_cues(head, example, address)
        text, spans, repeats = example.place.document.text, example.place.spans, example.attributes[REPEATS]
        cues.append(f"repeats {repeats}")
        for number, (runs, span_text) in enumerate(zip(spans, example.texts, strict=True)):
            start, end = runs[0][0], runs[-1][1]
            before, after = text[max(0, start - _NEAR) : start], text[end : end + _NEAR]
            beside = {
                "after the word": words(before)[-1:],
                "before the word": words(after)[:1],
                "after the mark": _mark(before.rstrip()[-1:]),
                "before the mark": _mark(after.lstrip()[:1]),
                "from the start": scale_of(start) // 2,
                f"repeats {repeats} from": words(span_text)[:1],
            }
            cues += [f"span {number} {name} {value}" for name, value in beside.items()]
        if len(spans) == 2:
            cues.append(f"in order {spans[0] < spans[1]} at {scale_of(int(example.attributes[DISTANCE]))}")
        return [cues]


def _mark(character: str) -> str:
    return "none" if character.isalnum() else character


class SpanClassItems(_SpanCues, ClassItems):
    pass


class SpanNumberItems(_SpanCues, NumberItems):
    pass


_CUES = (
    "each span's first two words, last word, edge characters, length, neighbours and place in its text, whether its "
    "words have occurred before, and of two spans their distance, order and overlap"
)


def span_shapes(name: str, span_count: int) -> tuple[Shape, Shape]:
    """The shape whose label is a class, and its counterpart for numbers."""
    regression = f"{name}_regression"
    classes = (
        SpanReader(span_count, is_regression=False),
        SpanClassItems(),
        ClassDecoder(),
        ClassMetrics(_CUES),
    )
    numbers = SpanReader(span_count, is_regression=True), SpanNumberItems(), NumberDecoder()
    return (
        Shape(name, "span", *classes, regression),
        Shape(regression, "span", *numbers, CorrelationMetrics(_CUES), regression),
    )


SHAPE, REGRESSION_SHAPE = span_shapes("span", 1)
