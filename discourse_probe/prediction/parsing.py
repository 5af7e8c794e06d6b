"""From whole documents to their units, and from those to their trees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.prediction.documents import NewDocument
from discourse_probe.prediction.predictor import Predictor
from discourse_probe.prediction.records import Record
from discourse_probe.tasks.constituents import binarised
from discourse_probe.tasks.line_breaks import cut_into_units, ends_of, without_line_breaks
from discourse_probe.tasks.tree import DiscourseTree
from discourse_probe.tasks.units import Units


def segmented(segmenter: Predictor, documents: Sequence[NewDocument]) -> Iterator[list[NewDocument]]:
    """The documents with the segmenter's units, a few at a time. No unit runs past the end of a paragraph."""
    texts = [Units(_as_trained_on(segmenter, [document.text]), document.doc) for document in documents]
    in_turn = iter(documents)
    for records in segmenter.in_batches(texts):
        batch = []
        for record, document in zip(records, in_turn, strict=False):
            units = cut_into_units(document.text, ends_of(record["prediction"]))
            batch.append(replace(document, units=tuple(units), is_raw=False))
        yield batch


def segmentation_records(segmenter: Predictor, documents: Sequence[NewDocument]) -> list[Record]:
    records = []
    for document in chain.from_iterable(segmented(segmenter, documents)):
        records.append({"text": document.text, **_name_of(document), "prediction": list(document.units)})
    return records


def tree_records(
    parser: Predictor, segmenter: Predictor | None, documents: Sequence[NewDocument]
) -> list[Record]:
    """A tree for each document. The ``segmenter`` first cuts those that are raw."""
    with_units = [document for document in documents if not document.is_raw]
    answers = chain.from_iterable(parser.in_batches(_to_parse(parser, with_units)))
    by_rawness = {False: list(map(_tree_record, with_units, list(answers))), True: []}
    if segmenter:
        # Each batch is parsed while the model still holds its states.
        for batch in segmented(segmenter, [document for document in documents if document.is_raw]):
            by_rawness[True] += map(_tree_record, batch, parser.at_once(_to_parse(parser, batch)))
    in_turn = {is_raw: iter(records) for is_raw, records in by_rawness.items()}
    return [next(in_turn[document.is_raw]) for document in documents]


def _as_trained_on(predictor: Predictor, pieces: Sequence[str]) -> tuple[str, ...]:
    return tuple(pieces if predictor.saved.has_line_breaks else without_line_breaks(pieces))


def _to_parse(parser: Predictor, documents: Sequence[NewDocument]) -> list[DiscourseTree]:
    """Each has a stand-in for its answer."""
    examples = []
    for document in documents:
        units = _as_trained_on(parser, document.units)
        examples.append(DiscourseTree(units, document.doc, binarised(len(units), [])))
    return examples


def _tree_record(document: NewDocument, answer: Record) -> Record:
    return {"units": list(document.units), **_name_of(document), "prediction": answer["prediction"]}


def _name_of(document: NewDocument) -> Record:
    return {"doc": document.doc} if document.doc else {}
