"""The features of new texts, from a model that one or two saved probes read. They go into no cache."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from discourse_probe.config.options import ModelOptions
from discourse_probe.extraction.document_pass import Bundle, Output, WindowStates, bundles_of, pooled_spans
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.host_copy import Vectors
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.extraction.preparation import examine
from discourse_probe.extraction.rows import Input, Row, SpanRow
from discourse_probe.extraction.span_pooling import States
from discourse_probe.models.corrections import ONE_BOS
from discourse_probe.parallel.devices import resolve_device
from discourse_probe.prediction.checkpoints import checkpoints_of
from discourse_probe.store.saved_probes import SavedProbe
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.protocols import PROTOCOLS


def read_same_states(first: SavedProbe, second: SavedProbe) -> bool:
    """Whether one model, with one tokenizer and run in one way, serves both probes."""
    entries = first.entry, second.entry
    features = [{**entry.features, "poolings": None, "cls_position": None} for entry in entries]
    return features[0] == features[1] and first.entry.tokenizer == second.entry.tokenizer


class ProbedModel:
    """The model of some probes that ``read_same_states``. Its weights are loaded when they are first needed.

    With several probes, it keeps the last states that it gave token by token, and pools spans from those.
    """

    def __init__(self, probes: Sequence[SavedProbe], options: ModelOptions, device: str | None) -> None:
        self._probes, self._entry = probes, probes[0].entry
        self._device = resolve_device(device or ("cpu" if self._entry.precision == "int8" else None))
        self._checkpoint, tokenizer = checkpoints_of(self._entry, options)
        self.family, self.tokens = examine(
            self._checkpoint, tokenizer, one_bos=ONE_BOS in self._entry.corrections
        )
        self._layers = sorted({layer for saved in probes for layer in saved.layers})
        self._kept_windows: Mapping[str, Floats] = {}

    def vectors_by_row(self, saved: SavedProbe, inputs: Sequence[Input]) -> dict[str, Floats]:
        """``[layers, vectors, width]`` for each row's key, with the layers of this probe."""
        distinct = {row.key: row for model_input in inputs for row in model_input.rows}
        pooling, by_row = get_pooling(saved.pooling), dict[str, Floats]()
        for rows, vectors in self._encoded(saved, list(distinct.values())):
            stacked = np.stack([vectors[layer, pooling.name] for layer in self._layers])
            ends = np.cumsum([row.vectors(pooling) for row in rows])
            by_row.update(zip((row.key for row in rows), np.split(stacked, ends[:-1], axis=1), strict=True))
        if saved.shape.reading.per_token and len(self._probes) > 1:
            self._kept_windows = by_row
        if saved.layers == self._layers:
            return by_row
        wanted = list(map(self._layers.index, saved.layers))
        return {key: states[wanted] for key, states in by_row.items()}

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(
            self._checkpoint,
            self.family,
            self.tokens,
            PROTOCOLS[self._entry.protocol].states,
            self._layers[-1],
            [self._device],
            self._entry.precision,
            with_attention=get_pooling(self._probes[0].pooling).reads_attention,
        )

    def _encoded(self, saved: SavedProbe, rows: Sequence[Row]) -> Iterator[tuple[list[Row], Vectors]]:
        encoder, layers, kept = self._encoder, self._layers, self._kept_windows
        if isinstance(rows[0], SpanRow):
            output = Output(Path(), tuple(layers), saved.pooling)
            bundles = bundles_of(((row, output) for row in rows), is_stored=lambda window: window.key in kept)
            for _, done, vectors in pooled_spans(bundles, _KeptOrEncoded(bundles, layers, encoder, kept)):
                yield done, vectors
            return
        batches, cls_position = encoder.batching.batches(rows), saved.entry.features["cls_position"]
        for batch, vectors in encoder.encode(batches, layers, [saved.pooling], cls_position):
            yield batch.rows, vectors


class _KeptOrEncoded(WindowStates):
    def __init__(
        self, bundles: Sequence[Bundle], layers: Sequence[int], encoder: Encoder, kept: Mapping[str, Floats]
    ) -> None:
        super().__init__(bundles, layers, encoder, None)
        self._kept = kept

    def __call__(self, window: Row) -> States:
        return list(self._kept[window.key]) if window.key in self._kept else super().__call__(window)
