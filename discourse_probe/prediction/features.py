"""The features of new examples, which go into no cache."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from discourse_probe.extraction.document_pass import Output, WindowStates, bundles_of, pooled_spans
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.host_copy import Vectors
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.extraction.rows import Input, Row, SpanRow
from discourse_probe.store.saved_probes import SavedProbe
from discourse_probe.store.shards import Floats


def vectors_by_row(saved: SavedProbe, encoder: Encoder, inputs: Sequence[Input]) -> dict[str, Floats]:
    """``[layers, vectors, width]`` for each row."""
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
