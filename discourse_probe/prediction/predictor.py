"""One saved probe with its model: from examples to their records."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from discourse_probe.config.values import format_layers
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.context_notes import context_notes
from discourse_probe.extraction.inputs import InputBuilder
from discourse_probe.extraction.poolings import get_pooling, vectors_per_line
from discourse_probe.extraction.preparation import address_of, report_losses
from discourse_probe.extraction.rows import Input
from discourse_probe.log import log, progress
from discourse_probe.models.corrections import FAULTS
from discourse_probe.prediction.answering import answer_items
from discourse_probe.prediction.encoding import ProbedModel
from discourse_probe.prediction.records import Record
from discourse_probe.store.saved_probes import SavedProbe
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import PROTOCOLS

_TOKENS_AT_ONCE = 2**14


class Predictor:
    def __init__(self, saved: SavedProbe, model: ProbedModel, place: str) -> None:
        """``place`` names the examples in messages."""
        self.saved, self._model, self._place = saved, model, place
        entry, protocol = saved.entry, PROTOCOLS[saved.entry.protocol]
        limits = tuple(entry.max_tokens)
        self._builder = builder = InputBuilder(
            model.tokens,
            model.family,
            entry.task,
            saved.shape,
            protocol,
            limits,
            saved.pooling,
            entry.framing,
        )
        self.window = builder.window
        for correction in [*model.family.corrections, *builder.corrections]:
            if correction not in entry.corrections:
                raise DprobeError(
                    f"An earlier dprobe made the features that this probe was trained on, and {FAULTS[correction]}. "
                    f"Run dprobe extract and dprobe probe --save-probe again."
                )
        if builder.prompt and builder.prompt.text != entry.prompt:
            raise DprobeError(f"The chat template of {entry.model} has changed since this probe was trained.")

    def notes(self) -> list[str]:
        """Which probe this is, and what must be said beside its answers."""
        saved, entry = self.saved, self.saved.entry
        reads = f"layer {format_layers(saved.layers)}"
        if len(saved.layers) > 1:
            reads = f"layers {format_layers(saved.layers)}"
            reads = reads if get_pooling(saved.pooling).reads_attention else f"a mix of {reads}"
        notes = [
            f"Using the {saved.probe} probe for {entry.task} on {reads} of {entry.model}, seed {saved.seed}, "
            f"trained on {entry.data}."
        ]
        if saved.fold_labels:
            notes.append(
                f"Its {len(saved.fold_labels)} test folds each have a probe, and those answer together."
            )
        return [*notes, *saved.notes]

    def in_batches(self, examples: Sequence[Example]) -> Iterator[list[Record]]:
        """The records of any number of examples, in order, for a few at a time."""
        if not examples:
            return
        inputs = self._inputs(examples)
        lengths = _lengths(inputs)
        starts = np.unique(np.cumsum(lengths) // _TOKENS_AT_ONCE, return_index=True)[1].tolist()
        with progress(self.saved.entry.model, sum(lengths), "tokens") as advance:
            for start, end in pairwise([*starts, len(inputs)]):
                yield self._records(examples[start:end], inputs[start:end])
                advance(sum(lengths[start:end]))

    def at_once(self, examples: Sequence[Example]) -> list[Record]:
        """The records of a few examples."""
        return self._records(examples, self._inputs(examples))

    def _inputs(self, examples: Sequence[Example]) -> list[Input]:
        inputs = self._builder.build(examples)
        report_losses(self._place, inputs)
        for note in context_notes(self.saved.entry, examples, map(address_of, inputs)):
            log.warning(f"{self._place}: {note}")
        return inputs

    def _records(self, examples: Sequence[Example], inputs: Sequence[Input]) -> list[Record]:
        saved, shape, addresses = self.saved, self.saved.shape, list(map(address_of, inputs))
        per_line = vectors_per_line(get_pooling(saved.pooling), shape, saved.entry.framing)
        heads = PROTOCOLS[saved.entry.protocol].heads
        problem = Problem(shape, {"new": examples}, {"new": addresses}, per_line, heads, labels=saved.labels)
        items, by_row = problem.splits["new"], self._model.vectors_by_row(saved, inputs)
        stored = np.concatenate([by_row[row] for row in items.rows], axis=1)
        if get_pooling(saved.pooling).reads_attention:
            stored = np.hstack(list(stored))[None]
        values = stored.reshape(
            len(stored), items.lines, stored.shape[2] * per_line
        )  # [layers, lines, width]
        answers, item_logits = answer_items(saved, problem, items, values)
        logits = np.split(item_logits, items.bounds[1:-1])
        records = []
        for example, address, answer, example_logits in zip(
            examples, addresses, answers, logits, strict=True
        ):
            records.append(
                shape.decoding.prediction_record(problem.head, example, address, answer, example_logits)
            )
        return records


def _lengths(inputs: Sequence[Input]) -> list[int]:
    """The tokens that each example adds. Of neighbours in one document, the first has them all."""
    lengths, before = [], None
    for model_input in inputs:
        is_read = model_input.document is not None and model_input.document is before
        lengths.append(0 if is_read else sum(map(len, (model_input.document or model_input).rows)))
        before = model_input.document
    return lengths
