"""Applying saved probes to new texts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.log import counted, log
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.prediction.choosing import (
    chosen_file,
    chosen_probe,
    is_segmenter,
    is_tree_probe,
    segmentation_beside,
    segmenter_file,
)
from discourse_probe.prediction.documents import NewDocument, read_documents
from discourse_probe.prediction.encoding import ProbedModel, read_same_states
from discourse_probe.prediction.gold_trees import add_gold_trees
from discourse_probe.prediction.parseval import has_gold, parseval, scores_in_words
from discourse_probe.prediction.parsing import segmentation_records, tree_records
from discourse_probe.prediction.predictor import Predictor
from discourse_probe.prediction.records import Predictions, Record
from discourse_probe.prediction.sources import Source, read_examples
from discourse_probe.store.saved_probes import SavedProbe
from discourse_probe.tasks.attributes import attribute_rows
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.protocols import PROTOCOLS
from discourse_probe.tasks.units import Units


def predict_examples(probe_path: Path, source: Source, segmenter_path: Path | None = None) -> Predictions:
    """A record for each example of a source, in their order."""
    file = chosen_file(probe_path)
    saved = chosen_probe(file)
    if source.options.reading.regression and not saved.shape.reading.is_regression:
        raise DprobeError("This probe was trained without --regression. Leave that out.")
    if is_tree_probe(saved.shape):
        return _predict_trees(saved, source, segmenter_path, [segmentation_beside(file), probe_path])
    if segmenter_path:
        raise DprobeError(
            f"--segmenter cuts text for a tree probe, and this probe is for {saved.entry.task}. Leave it out."
        )
    if is_segmenter(saved.shape):
        return _predict_units(saved, source)
    examples = read_examples(source, saved)
    _check_examples(source, examples, saved)
    predictor = _predictor(saved, source)
    notes = _logged(predictor.notes())
    with running_model(source.options.compute.jobs):
        records = list(chain.from_iterable(predictor.in_batches(examples)))
    return Predictions(attribute_rows(records, examples), notes)


def _predict_units(saved: SavedProbe, source: Source) -> Predictions:
    _check_segmenter(saved)
    documents = read_documents(source, saved.entry.task, needs_units=False)
    segmenter = _predictor(saved, source)
    notes = _logged(segmenter.notes())
    with running_model(source.options.compute.jobs):
        records = segmentation_records(segmenter, documents)
    return Predictions(_with_attributes(records, documents), notes)


def _predict_trees(
    saved: SavedProbe, source: Source, segmenter_path: Path | None, usual_folders: Sequence[Path]
) -> Predictions:
    """A segmenter that the user names cuts every text anew. Else one in the ``usual_folders`` cuts the raw ones."""
    documents = read_documents(source, saved.entry.task, needs_units=not segmenter_path)
    if segmenter_path:
        documents = [replace(document, is_raw=True) for document in documents]
    if any(document.is_raw for document in documents):
        parser, segmenter, notes = _in_turn(saved, _segmenter(source, segmenter_path, usual_folders), source)
    else:
        parser, segmenter = _predictor(saved, source), None
        notes = parser.notes()
    notes = _logged(notes)
    with running_model(source.options.compute.jobs):
        records = tree_records(parser, segmenter, documents)
    notes += _logged(add_gold_trees(records, [document.gold for document in documents], saved))
    if scored := list(filter(has_gold, records)):
        if source.data == saved.entry.data and (source.split != "test" or saved.fold_labels):
            notes += _logged(["These documents are not held out: the probe was trained or chosen on them."])
        log.info(f"Against {counted(len(scored), 'gold tree')}: {scores_in_words(parseval(scored))}.")
    return Predictions(_with_attributes(records, documents), notes)


def _segmenter(source: Source, path: Path | None, usual_folders: Sequence[Path]) -> SavedProbe:
    file = path if path and not path.is_dir() else segmenter_file([path] if path else usual_folders)
    advice = "Save one with dprobe probe --task segmentation --save-probe, or give one with --segmenter"
    if not file and path:
        raise DprobeError(f"{path} has no saved segmentation probe. {advice}.")
    if not file:
        raise DprobeError(
            f"{source} is not cut into units, and no segmentation probe is saved beside this tree probe. {advice}."
        )
    saved = chosen_probe(file)
    if not is_segmenter(saved.shape):
        raise DprobeError(
            f"--segmenter takes a probe for segmentation, and {file} is for {saved.entry.task}."
        )
    _check_segmenter(saved)
    return saved


def _predictor(saved: SavedProbe, source: Source) -> Predictor:
    model = ProbedModel([saved], source.options.models, source.options.compute.device)
    return Predictor(saved, model, str(source))


def _in_turn(
    tree_probe: SavedProbe, segmentation_probe: SavedProbe, source: Source
) -> tuple[Predictor, Predictor, list[str]]:
    """The parser and the segmenter, on one model if they can share it, and the notes on both."""
    models, device = source.options.models, source.options.compute.device
    is_shared = read_same_states(tree_probe, segmentation_probe)
    model = ProbedModel([tree_probe, segmentation_probe] if is_shared else [tree_probe], models, device)
    parser = Predictor(tree_probe, model, str(source))
    if not is_shared:
        if segmentation_probe.entry.commit != tree_probe.entry.commit:  # --model is then the tree probe's
            models = replace(models, model=(), tokenizer=None)
        model = ProbedModel([segmentation_probe], models, device)
    segmenter = Predictor(segmentation_probe, model, str(source))
    if is_shared and segmenter.window != parser.window:
        log.info(
            f"The segmenter reads {segmenter.window:,} tokens at once and the tree probe {parser.window:,}, so "
            f"longer texts are encoded twice. Train both with the same --context and --max-tokens to avoid that."
        )
    return parser, segmenter, list(dict.fromkeys([*segmenter.notes(), *parser.notes()]))


def _logged(notes: list[str]) -> list[str]:
    for note in notes:
        log.info(note)
    return notes


def _with_attributes(records: Sequence[Record], documents: Sequence[NewDocument]) -> list[Record]:
    return attribute_rows(records, [Units(text.units, attributes=text.attributes) for text in documents])


def _check_segmenter(saved: SavedProbe) -> None:
    protocol = PROTOCOLS[saved.entry.protocol]
    if not protocol.inputs.running_text:
        raise DprobeError(
            f"Under the {protocol.name} protocol a segmentation probe reads only the start of a text, or text "
            f"that is already cut into units, so it cannot segment new text. Save one under --protocol standard."
        )


def _check_examples(source: Source, examples: Sequence[Example], saved: SavedProbe) -> None:
    if (
        saved.entry.framing.in_context
        and saved.shape.reading.span_fields
        and saved.entry.task != "cloze"  # a story has no text before it
        and not any(example.place for example in examples)
    ):
        raise DprobeError(
            f"This probe was trained with --context document, and {source} does not say where its examples stand. "
            f"Give a text with {' and '.join(saved.shape.reading.span_fields)}."
        )
    head = Head(saved.labels, PROTOCOLS[saved.entry.protocol].heads)
    for number, example in enumerate(examples, 1):
        cause = saved.shape.decoding.obstacle(head, example)
        if cause:
            raise DprobeError(f"Example {number} of {source} {cause}.")
