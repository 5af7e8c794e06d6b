"""The shape ``span``: a label for one or two marked spans of a text, as in edge probing (Tenney et al. 2019).

``span_examples.py`` has the example, and says how a format's reader makes one.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from discourse_probe.grouping import grouped
from discourse_probe.log import counted
from discourse_probe.tasks.attributes import stored_attributes
from discourse_probe.tasks.controls import words
from discourse_probe.tasks.decoding import Decoder
from discourse_probe.tasks.examples import Attributes, Splits
from discourse_probe.tasks.fields import Malformed, Row, checked_label, checked_number, checked_text, shown
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Doubles
from discourse_probe.tasks.labelled import (
    ClassDecoder,
    ClassItems,
    ClassMetrics,
    LabelledItems,
    LabelledReader,
    majority,
)
from discourse_probe.tasks.metrics import Outline, Outlines, Rules, answers_of
from discourse_probe.tasks.places import DocumentText, Place, Runs, document_text, numbers_in, parsed_span
from discourse_probe.tasks.regression import CorrelationMetrics, NumberDecoder, NumberItems
from discourse_probe.tasks.shape import Shape
from discourse_probe.tasks.span_examples import DISTANCE, REPEATS, Marked, marked_spans
from discourse_probe.tasks.span_excerpts import excerpt
from discourse_probe.tasks.span_windows import ONE_WINDOW
from discourse_probe.tasks.surface import scale_of

_NEAR = 40
"""The characters on each side of a span that are searched for its neighbours."""


class SpanReader(LabelledReader):
    """Reads ``{"text": str, "spans": [[start, end]], "label": str}``, with one span or two."""

    fields = ("text", "spans", "label")
    list_fields = ("spans",)

    def __init__(self, span_count: int, *, is_regression: bool) -> None:
        super().__init__(is_regression=is_regression)
        self.texts_per_row = self.span_count = span_count

    def _example(self, row: Row, doc: str | None) -> Marked:
        document = document_text(checked_text(row["text"], "text"))
        return marked_spans(document, parsed_spans(row["spans"]), self._label(row["label"]), doc)

    def _label(self, value: object) -> str | float:
        return checked_number(value) if self.is_regression else checked_label(value)

    def parse_stored(self, row: Row, documents: Mapping[str, DocumentText]) -> Marked:
        """A stored row names its text. One that a user has added to the file may have the text itself."""
        if "text" in row:
            place = Place(
                document_text(checked_text(row["text"], "text")), tuple(parsed_spans(row.get("spans")))
            )
        else:
            place = Place.from_json(row.get("place"), documents, self.span_count)
        if len(place.spans) != self.span_count:
            raise Malformed(f"this dataset has {counted(self.span_count, 'span')} in each example")
        doc = checked_label(row["doc"], "doc") if row.get("doc") else None
        label, attributes = self._label(row.get("label")), stored_attributes(row)
        if REPEATS in attributes and "text" not in row:
            return Marked(place, label, doc, attributes=attributes)
        return marked_spans(place.document, place.spans, label, doc, attributes)

    def row_of(self, example: Marked) -> dict[str, Any]:
        spans = list(map(_as_listed, example.place.spans))
        return {
            "text": example.place.document.text,
            "spans": spans,
            "label": example.label,
            "doc": example.doc,
        }

    def brief_row_of(self, example: Marked) -> dict[str, Any]:
        row = self.row_of(example)
        del row["text"]
        return {"excerpt": excerpt(example.place), **row}

    @property
    def shown_fields(self) -> Sequence[str]:
        return "excerpt", "spans"

    def shape_name_for(self, examples: Iterable[Marked]) -> str | None:
        by_count = grouped(examples, lambda example: len(example.place.spans))
        if len(by_count) > 1:
            rarer = min(by_count.values(), key=len)[0]
            raise Malformed(
                f"{counted(len(by_count[1]), 'example')} with one span and {len(by_count[2]):,} with two cannot be "
                f"one task. Put each kind in a file of its own. One of the fewer is {excerpt(rarer.place)!r}"
            )
        return "span_pair" if 2 in by_count else None

    def attributes_in(self, address: Address) -> Attributes:
        return {ONE_WINDOW: "no" if "exceeds_window" in address else "yes"} if self.span_count == 2 else {}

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


def parsed_spans(value: object) -> list[Runs]:
    """The spans of ``[[0, 9], [14, 20]]`` or ``0-9; 14-20``. A lone one may be ``[0, 9]``.

    A span with gaps is a list of its runs. A span may also be an object with a ``start`` and an ``end``.
    """
    if isinstance(value, str):
        return [(run,) for run in parsed_span(value, "spans")]
    spans = [value] if isinstance(value, Mapping) else value
    if not isinstance(spans, Sequence) or not spans:
        raise Malformed(
            f'"spans" must be [[start, end]] or [[start, end], [start, end]], but is {shown(value)}'
        )
    if all(not isinstance(edge, Mapping) and len(numbers_in(edge)) == 1 for edge in spans):
        if len(spans) != 2:
            raise Malformed(
                f'"spans" must have each start and end in a list of their own, but is {shown(value)}'
            )
        spans = [spans]
    edges = [[span.get("start"), span.get("end")] if isinstance(span, Mapping) else span for span in spans]
    return [parsed_span(span, "spans") for span in edges]


def _as_listed(runs: Runs) -> list[Any]:
    return list(runs[0]) if len(runs) == 1 else list(map(list, runs))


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


class _SpanAnswers(Decoder):
    def __init__(self, reader: SpanReader) -> None:
        self._reader = reader

    def obstacle(self, head: Head, example: Marked) -> str | None:
        count, wanted = len(example.place.spans), self._reader.span_count
        return (
            None
            if count == wanted
            else f"has {counted(count, 'span')}, and this probe was trained on {wanted}"
        )

    def prediction_record(
        self, head: Head, example: Marked, address: Address, prediction: Any, logits: Doubles
    ) -> dict[str, Any]:
        """A text may have thousands of spans, so it is not written out for each."""
        record = super().prediction_record(head, example, address, prediction, logits)
        asked = self._reader.brief_row_of(example)
        del record["place"], asked["label"]
        return {**asked, **record}


class SpanClassDecoder(_SpanAnswers, ClassDecoder):
    pass


class SpanNumberDecoder(_SpanAnswers, NumberDecoder):
    pass


class SpanMetrics(ClassMetrics):
    """The rule ``repetition`` gives the label that is commonest in train among the spans that repeat as much."""

    baselines = ("repetition", *ClassMetrics.baselines)
    rules_in_words = (
        f"{ClassMetrics.rules_in_words}; the commonest training label of the spans that, like this one, repeat all "
        f"their words, their last word or neither from the earlier text (or of two spans, from the other)"
    )

    def outline(self, example: Marked, gold: str) -> Outline:
        return {**super().outline(example, gold), "repeats": example.attributes[REPEATS]}

    def fitted_rules(self, outlines: Outlines, train: Outlines) -> Rules:
        if not train:
            return
        labels = {}
        for repeats, alike in grouped(train, lambda outline: outline["repeats"]).items():
            labels[repeats] = majority(Counter(answers_of(alike)))
        commonest = majority(Counter(answers_of(train)))
        yield "repetition", [labels.get(outline["repeats"], commonest) for outline in outlines]


_CUES = (
    "each span's first two words, last word, edge characters, length, neighbours and place in its text, whether its "
    "words have occurred before, and of two spans their distance, order and overlap"
)


def span_shapes(name: str, span_count: int) -> tuple[Shape, Shape]:
    """The shape whose label is a class, and its counterpart for numbers."""
    regression = f"{name}_regression"
    class_reader, number_reader = (
        SpanReader(span_count, is_regression=False),
        SpanReader(span_count, is_regression=True),
    )
    classes = class_reader, SpanClassItems(), SpanClassDecoder(class_reader), SpanMetrics(_CUES)
    numbers = number_reader, SpanNumberItems(), SpanNumberDecoder(number_reader), CorrelationMetrics(_CUES)
    return Shape(name, "span", *classes, regression), Shape(regression, "span", *numbers, regression)


SHAPE, REGRESSION_SHAPE = span_shapes("span", 1)
