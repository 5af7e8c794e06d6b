"""Annotations that stand apart from their text and point into it, whichever tool wrote them, and their examples."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from discourse_probe.config.objects import HiddenLabel
from discourse_probe.data.formats.cells import single_label
from discourse_probe.data.formats.columns import plain_name
from discourse_probe.data.formats.layouts import Hidden, Item, Labelled, Skipped
from discourse_probe.data.formats.offsets import PLAIN, UTF_16, Counting, Ruler, other_countings
from discourse_probe.data.formats.rows import RowReader
from discourse_probe.errors import DprobeError
from discourse_probe.tasks.attributes import attribute_text
from discourse_probe.tasks.examples import Attributes
from discourse_probe.tasks.fields import Malformed, checked_label, checked_number, shown
from discourse_probe.tasks.places import DocumentText, Place, Runs, is_within
from discourse_probe.tasks.span_examples import marked_spans

RELATIONS = "relations"
_LEAST_EVIDENCE = 2
_LEAST_ODDS = 4
"""Without quotes, another counting must put that many spans on whole words for each that it takes off them."""


@dataclass(frozen=True, slots=True)
class Annotation:
    layer: str
    """What ``--column label=NAME`` calls annotations of this kind."""
    spans: tuple[Runs, ...]
    """As the file counts."""
    label: object
    quote: str | None = None
    """The words of a single span, where the file has them too."""
    is_detail: bool = False
    """Whether it says something further of spans that have another annotation."""


@dataclass(frozen=True)
class AnnotatedText:
    place: str
    """What a message calls it, such as its file and line."""
    document: DocumentText
    annotations: Sequence[Annotation]
    doc: str | None = None
    split: str | None = None
    attributes: Attributes = field(default_factory=dict)


def relation(first: Annotation, second: Annotation, label: object) -> list[Annotation]:
    """The annotations of a relation between two spans, with their own labels as details."""
    spans = (first.spans[0], second.spans[0])
    return [
        Annotation(RELATIONS, spans, label),
        Annotation("first_label", spans, first.label, is_detail=True),
        Annotation("second_label", spans, second.label, is_detail=True),
    ]


def chosen_layer(reader: RowReader, texts: Sequence[AnnotatedText], named: str | None) -> str:
    """The layer whose labels are probed: the ``named`` one, or else the only one that is no detail or relation."""
    annotations = list(chain.from_iterable(text.annotations for text in texts))
    sizes = Counter(annotation.layer for annotation in annotations)
    main = list(dict.fromkeys(annotation.layer for annotation in annotations if not annotation.is_detail))
    if named:
        fitting = [layer for layer in sizes if plain_name(layer) == plain_name(named)]
        if not fitting and sizes and plain_name(named) != RELATIONS:
            raise DprobeError(f"{reader.path} has no labels called {named!r}, only {', '.join(sizes)}.")
        return fitting[0] if fitting else RELATIONS
    layers = [layer for layer in main if layer != RELATIONS] or main or list(sizes)
    if len(layers) > 1:
        raise DprobeError(
            f"{reader.path} has several kinds of marked spans ({', '.join(layers)}). Choose one with "
            f"--column label=NAME."
        )
    return layers[0] if layers else ""


def standoff_items(
    reader: RowReader, texts: Sequence[AnnotatedText], layer: str, *, is_export: bool
) -> Iterator[Item]:
    """An example for each annotation of a layer. The other layers' labels of the same spans are its attributes.

    An export may have spans that were left without a label, and may count in any way.
    """
    for text in _in_characters(reader, texts, is_export):
        details: dict[tuple[Runs, ...], dict[str, str]] = {}
        chosen = [annotation for annotation in text.annotations if annotation.layer == layer]
        chosen_spans = {annotation.spans for annotation in chosen}
        for annotation in text.annotations:
            if annotation.spans not in chosen_spans:
                _remark_on_unused(reader, annotation, layer)
            elif annotation.layer != layer and (value := _as_attribute(annotation.label)):
                name = "span_label" if annotation.layer == "label" else annotation.layer
                details.setdefault(annotation.spans, {})[name] = value
                reader.remarks.add("Kept as attributes of the spans", place=reader.path, names=[name])
        for annotation in chosen:
            attributes = {**text.attributes, **details.get(annotation.spans, {})}
            try:
                yield _item(reader, text, annotation, attributes, is_export)
            except Malformed as error:
                raise DprobeError(f"{text.place}: {error}.") from None


def _item(
    reader: RowReader, text: AnnotatedText, annotation: Annotation, attributes: Attributes, is_export: bool
) -> Item:
    layouts = reader.layouts
    label = annotation.label if layouts.needs_answers else 0
    if isinstance(label, HiddenLabel):
        return Hidden(text.split)
    if is_export and label in (None, "", []):
        return Skipped("without a label")
    label = single_label(label, "label")
    checked = checked_number(label) if layouts.regression else checked_label(label)
    example = marked_spans(text.document, annotation.spans, checked, text.doc, attributes)
    return Labelled("span", example, split=text.split)


def _as_attribute(label: object) -> str | None:
    return attribute_text(" + ".join(map(str, label)) if isinstance(label, list) else label)


def _remark_on_unused(reader: RowReader, annotation: Annotation, layer: str) -> None:
    if annotation.is_detail or layer == RELATIONS:
        return
    if annotation.layer == RELATIONS:
        remark = f"Did not use {{}}. --column label={RELATIONS} reads each as an example with two spans"
        reader.remarks.add(remark, "relation", reader.path)
    else:
        reader.remarks.add("Did not use {} without a label of the kind", "span", reader.path, names=[layer])


def _in_characters(reader: RowReader, texts: Sequence[AnnotatedText], is_export: bool) -> list[AnnotatedText]:
    """The texts with their annotations in characters, less those that do not hold the words that they quote."""
    unquoted = [text for text in texts if not _quoting(text)]
    by_word_edges = _counting_by_word_edges(reader, unquoted, is_export)
    converted, misquoted = [], []
    for text in texts:
        counting = _counting_by_quotes(text) if _quoting(text) else by_word_edges
        wrong = _misquoted(text, counting)
        if counting == PLAIN and not wrong:
            converted.append(text)
            continue
        ruler = Ruler(text.document.text, counting)
        misquoted += [(text, annotation) for annotation in wrong]
        wrong_spans, annotations = {annotation.spans[0] for annotation in wrong}, []
        for annotation in text.annotations:
            if wrong_spans.isdisjoint(annotation.spans):
                annotations.append(replace(annotation, spans=tuple(map(ruler.characters, annotation.spans))))
        converted.append(replace(text, annotations=annotations))
        if counting != PLAIN and annotations != list(text.annotations):
            remark = f"Took the offsets in {{}} to count {counting.in_words}, since only then do they fit the words"
            reader.remarks.add(remark, "text", reader.path, warn=not _quoting(text))
    for text, annotation in misquoted[:1]:
        [held] = Place(text.document, annotation.spans).texts()
        cause = f"the span {list(chain(*annotation.spans[0]))} holds {shown(held)}, and not {shown(annotation.quote)}"
        if 2 * len(misquoted) > sum(len(_quoting(text)) for text in texts):
            raise DprobeError(
                f"{text.place}: {cause}. Offsets count characters from 0, and end after their last. The text may "
                f"have been edited since it was annotated."
            )
        remark = "Skipped {} whose offsets do not hold the words that are quoted"
        reader.remarks.add(
            remark, "span", reader.path, len(misquoted), sample=annotation.quote or "", warn=True
        )
    return converted


def _quoting(text: AnnotatedText) -> list[Annotation]:
    return [annotation for annotation in text.annotations if annotation.quote]


def _counting_by_quotes(text: AnnotatedText) -> Counting:
    if not _misquoted(text, PLAIN):
        return PLAIN
    countings = [PLAIN, *other_countings(text.document.text, may_have_had_mark=True)]
    return min(countings, key=lambda counting: len(_misquoted(text, counting)))


def _misquoted(text: AnnotatedText, counting: Counting) -> list[Annotation]:
    whole, quoting, wrong = text.document.text, _quoting(text), []
    ruler = Ruler(whole, counting if quoting else PLAIN)
    for annotation in quoting:
        runs = ruler.characters(annotation.spans[0])
        held = "".join(whole[start:end] for start, end in runs)
        if not is_within(runs, whole) or _letters(held) != _letters(annotation.quote or ""):
            wrong.append(annotation)
    return wrong


def _letters(text: str) -> str:
    """Label Studio quotes a line break as a backslash and an n."""
    return "".join(unicodedata.normalize("NFC", text).replace("\\n", " ").split())


def _counting_by_word_edges(reader: RowReader, texts: Sequence[AnnotatedText], is_export: bool) -> Counting:
    """The counting of a file's texts that quote nothing. It is the plain one unless another clearly fits better."""
    spans_by_document: dict[DocumentText, set[Runs]] = {}
    for text in texts:
        spans = (runs for annotation in text.annotations for runs in annotation.spans)
        spans_by_document.setdefault(text.document, set()).update(spans)
    best, best_gain = PLAIN, 0
    for counting in other_countings(" ".join(document.text for document in spans_by_document)):
        changes: Counter[int] = Counter()
        for document, spans_in_it in spans_by_document.items():
            changes.update(_changes_of_fit(document, spans_in_it, counting))
        better, worse = changes[1], changes[-1]
        if better >= max(_LEAST_EVIDENCE, _LEAST_ODDS * worse) and better - worse > best_gain:
            best, best_gain = counting, better - worse
        elif is_export and counting == UTF_16 and not worse:
            remark = "Cannot tell if an emoji counts as one character or two. Took it for one before {}"
            reader.remarks.add(remark, "span", reader.path, changes.total(), warn=True)
    return best


def _changes_of_fit(document: DocumentText, spans: set[Runs], counting: Counting) -> Iterator[int]:
    """For each span that a counting moves: 1 if that puts it on whole words, -1 if it takes it off them, or 0."""
    ruler = Ruler(document.text, counting)
    for runs in spans:
        moved = ruler.characters(runs)
        if moved != runs:
            yield _is_on_words(document, moved) - _is_on_words(document, runs)


def _is_on_words(document: DocumentText, runs: Runs) -> bool:
    if not is_within(runs, document.text) or Place(document, (runs,)).cuts_a_word():
        return False
    return not any(document.text[start : start + 1].isspace() for start, _ in runs)
