"""Applying a saved probe to new texts."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from discourse_probe.config.objects import Rows
from discourse_probe.config.options import Options
from discourse_probe.config.reading import Reading
from discourse_probe.config.values import format_layers
from discourse_probe.data.formats import read_file, read_rows
from discourse_probe.data.formats.layouts import unlabelled_layouts
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.context_notes import context_notes
from discourse_probe.extraction.document_pass import Output, WindowStates, bundles_of, pooled_spans
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.host_copy import Vectors
from discourse_probe.extraction.inputs import InputBuilder
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.extraction.preparation import address_of, examine, report_losses
from discourse_probe.extraction.rows import Input, Row, SpanRow
from discourse_probe.files.remarks import Remarks
from discourse_probe.log import log, progress
from discourse_probe.models.corrections import FAULTS, ONE_BOS
from discourse_probe.parallel.devices import resolve_device
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.prediction.answering import answer_items
from discourse_probe.prediction.checkpoints import checkpoints_of
from discourse_probe.prediction.choosing import chosen_probe
from discourse_probe.store.saved_probes import SavedProbe
from discourse_probe.store.shards import Floats
from discourse_probe.tasks import shape_of
from discourse_probe.tasks.attributes import attribute_rows
from discourse_probe.tasks.examples import Example, to_json
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import PROTOCOLS

_TOKENS_AT_ONCE = 2**14


def predict_examples(probe_path: Path, source: Path | Rows, options: Options) -> list[dict[str, Any]]:
    """A record for each example of a file or of some rows, in their order."""
    saved = chosen_probe(probe_path)
    entry, protocol = saved.entry, PROTOCOLS[saved.entry.protocol]
    if options.reading.regression and not saved.shape.reading.is_regression:
        raise DprobeError("This probe was trained without --regression. Leave that out.")
    device = resolve_device(options.compute.device or ("cpu" if entry.precision == "int8" else None))
    place = source if isinstance(source, Path) else Path("The data")
    examples = _read(place, source, saved, options.reading)
    _check_examples(place, examples, saved)
    model, tokenizer = checkpoints_of(entry, options.models)
    corrections = entry.corrections
    family, tokens = examine(model, tokenizer, one_bos=ONE_BOS in corrections)
    builder = InputBuilder(
        tokens,
        family,
        entry.task,
        saved.shape,
        protocol,
        tuple(entry.max_tokens),
        saved.pooling,
        entry.framing,
    )
    for correction in [*family.corrections, *builder.corrections]:
        if correction not in corrections:
            raise DprobeError(
                f"An earlier dprobe made the features that this probe was trained on, and {FAULTS[correction]}. "
                f"Run dprobe extract and dprobe probe --save-probe again."
            )
    if builder.prompt and builder.prompt.text != entry.prompt:
        raise DprobeError(f"The chat template of {entry.model} has changed since this probe was trained.")
    inputs = builder.build(examples)
    report_losses(str(place), inputs)
    reads = f"layer {format_layers(saved.layers)}"
    if len(saved.layers) > 1:
        reads = f"layers {format_layers(saved.layers)}"
        reads = reads if get_pooling(saved.pooling).reads_attention else f"a mix of {reads}"
    log.info(
        f"Using the {saved.probe} probe for {entry.task} on {reads} of {entry.model}, seed {saved.seed}."
    )
    if saved.fold_labels:
        log.info(f"Its {len(saved.fold_labels)} test folds each have a probe, and those answer together.")
    for note in saved.notes:
        log.info(note)
    for note in context_notes(entry, examples, map(address_of, inputs)):
        log.warning(f"{place}: {note}")
    lengths = _lengths(inputs)
    starts = np.unique(np.cumsum(lengths) // _TOKENS_AT_ONCE, return_index=True)[1].tolist()
    records = []
    with running_model(options.compute.jobs), progress(entry.model, sum(lengths), "tokens") as advance:
        encoder = Encoder(
            model,
            family,
            tokens,
            protocol.states,
            max(saved.layers),
            [device],
            entry.precision,
            with_attention=get_pooling(saved.pooling).reads_attention,
        )
        for start, end in pairwise([*starts, len(inputs)]):
            records += _apply(saved, encoder, examples[start:end], inputs[start:end])
            advance(sum(lengths[start:end]))
    return attribute_rows(records, examples)


def _lengths(inputs: Sequence[Input]) -> list[int]:
    """The tokens that each example adds. Of neighbours in one document, the first has them all."""
    lengths, before = [], None
    for model_input in inputs:
        is_read = model_input.document is not None and model_input.document is before
        lengths.append(0 if is_read else sum(map(len, (model_input.document or model_input).rows)))
        before = model_input.document
    return lengths


def _read(place: Path, source: Path | Rows, saved: SavedProbe, reading: Reading) -> list[Example]:
    shape, task, remarks = saved.shape, saved.entry.task, Remarks()
    layouts = unlabelled_layouts(shape)
    if isinstance(source, Rows):
        rows = [row for part in source.by_split.values() for row in part]
        contents = read_rows(place, rows, reading, remarks, layouts)
    elif source.is_file():
        contents = read_file(source, reading, remarks, layouts)
    else:
        raise DprobeError(
            f"{source} {'is a folder' if source.exists() else 'does not exist'}. Give one file of texts."
        )
    remarks.report()
    alike = [contents.examples[name] for name in contents.examples if shape_of(name).task == shape.task]
    examples = contents.examples.get(task) or next(iter(alike), [])
    is_cutting = len(shape.reading.fields) == 1  # the answer is how a text is cut up
    if not examples and contents.documents and is_cutting:
        examples = [
            shape.reading.parse({shape.reading.fields[0]: [text.text], "doc": text.name})
            for text in contents.documents()
            if text.text.strip()
        ]
    if not examples and shape.items.has_constituents:  # its units are all that a tree needs
        segmented = contents.examples.get("segmentation", [])
        examples = [shape.reading.parse({**to_json(example), "constituents": []}) for example in segmented]
    if not examples:
        raise DprobeError(f"{place} has no texts for {task}. {layouts.expected}.")
    return examples


def _check_examples(place: Path, examples: Sequence[Example], saved: SavedProbe) -> None:
    protocol = PROTOCOLS[saved.entry.protocol]
    if examples[0].pieces and not protocol.inputs.running_text:
        raise DprobeError(
            f"Under the {protocol.name} protocol a segmentation probe reads only the start of a text, or text "
            f"that is already cut into units, so it cannot segment new text. Save one under --protocol standard."
        )
    if (
        saved.entry.framing.in_context
        and saved.shape.reading.span_fields
        and saved.entry.task != "cloze"  # a story has no text before it
        and not any(example.place for example in examples)
    ):
        raise DprobeError(
            f"This probe was trained with --context document, and {place} does not say where its examples stand. "
            f"Give a text with {' and '.join(saved.shape.reading.span_fields)}."
        )
    for number, example in enumerate(examples, 1):
        cause = saved.shape.decoding.obstacle(Head(saved.labels, protocol.heads), example)
        if cause:
            raise DprobeError(f"Example {number} of {place} {cause}.")


def _apply(
    saved: SavedProbe, encoder: Encoder, examples: Sequence[Example], inputs: Sequence[Input]
) -> list[dict[str, Any]]:
    shape, addresses = saved.shape, list(map(address_of, inputs))
    per_line = get_pooling(saved.pooling).vectors(shape.reading.texts_per_row or 1)
    heads = PROTOCOLS[saved.entry.protocol].heads
    problem = Problem(shape, {"new": examples}, {"new": addresses}, per_line, heads, labels=saved.labels)
    items, by_row = problem.splits["new"], _vectors_by_row(saved, encoder, inputs)
    stored = np.concatenate([by_row[row] for row in items.rows], axis=1)
    if get_pooling(saved.pooling).reads_attention:
        stored = np.hstack(list(stored))[None]
    values = stored.reshape(len(stored), items.lines, stored.shape[2] * per_line)  # [layers, lines, width]
    answers, item_logits = answer_items(saved, problem, items, values)
    logits = np.split(item_logits, items.bounds[1:-1])
    records = []
    for example, address, answer, example_logits in zip(examples, addresses, answers, logits, strict=True):
        records.append(
            shape.decoding.prediction_record(problem.head, example, address, answer, example_logits)
        )
    return records


def _vectors_by_row(saved: SavedProbe, encoder: Encoder, inputs: Sequence[Input]) -> dict[str, Floats]:
    """``[layers, vectors, width]`` for each row. They go into no cache."""
    distinct = {row.key: row for model_input in inputs for row in model_input.rows}
    pooling, by_row = get_pooling(saved.pooling), dict[str, Floats]()
    for rows, vectors in _encoded(saved, encoder, list(distinct.values())):
        stacked = np.stack([vectors[layer, pooling.name] for layer in saved.layers])
        ends = np.cumsum([row.vectors(pooling) for row in rows])
        by_row.update(zip((row.key for row in rows), np.split(stacked, ends[:-1], axis=1), strict=True))
    return by_row


def _encoded(saved: SavedProbe, encoder: Encoder, rows: Sequence[Row]) -> Iterator[tuple[list[Row], Vectors]]:
    if isinstance(rows[0], SpanRow):
        output = Output(Path(), tuple(saved.layers), saved.pooling)
        bundles = bundles_of(((row, output) for row in rows), is_stored=lambda _: False)
        for _, done, vectors in pooled_spans(bundles, WindowStates(bundles, saved.layers, encoder, None)):
            yield done, vectors
        return
    batches, cls_position = encoder.batching.batches(rows), saved.entry.features["cls_position"]
    for batch, vectors in encoder.encode(batches, saved.layers, [saved.pooling], cls_position):
        yield batch.rows, vectors
