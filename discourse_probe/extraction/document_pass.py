"""One pass over some documents, which gives the spans of every task that reads them.

A window whose tokens the cache has already, as after segmentation, is read from there and not encoded again.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from discourse_probe.extraction.batching import OUTPUT_BYTES, Batch, chunks
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.host_copy import Vectors
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.extraction.rows import Row, SpanRow, Windows
from discourse_probe.extraction.span_pooling import States, needed_windows, pool_spans
from discourse_probe.store.features import FeatureSet, set_folder

_TOKENS = "tokens"
_BUNDLE_TOKENS = 8192
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Output:
    """Where some spans are stored, and what of them."""

    folder: Path
    layers: tuple[int, ...]
    pooling: str


PooledSpans = tuple[Output, list[Row], Vectors]


@dataclass
class DocumentJob:
    document: Windows
    spans: list[tuple[SpanRow, Output]] = field(default_factory=list)
    stored: list[Row] = field(default_factory=list)
    """The windows that it needs and the cache has."""
    to_encode: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Bundle:
    """Documents whose windows are batched together, whatever the number of workers."""

    jobs: list[DocumentJob]

    @property
    def to_encode(self) -> list[Row]:
        return [window for job in self.jobs for window in job.to_encode]

    @property
    def tokens(self) -> int:
        return sum(map(len, self.to_encode))


def token_folder(cache: Path, features: Mapping[str, Any]) -> Path:
    """The feature set that would hold every token of the same model."""
    return set_folder(cache, {**features, "poolings": [_TOKENS], "cls_position": None})


def bundles_of(spans: Iterable[tuple[Row, Output]], is_stored: Callable[[Row], bool]) -> list[Bundle]:
    jobs: dict[str, DocumentJob] = {}
    for row, output in spans:
        assert isinstance(row, SpanRow)
        jobs.setdefault(row.document.key, DocumentJob(row.document)).spans.append((row, output))
    for job in jobs.values():
        for number in needed_windows(job.document, [row for row, _ in job.spans]):
            window = job.document.rows[number]
            (job.stored if is_stored(window) else job.to_encode).append(window)
    return list(map(Bundle, chunks(jobs.values(), lambda job: sum(map(len, job.to_encode)), _BUNDLE_TOKENS)))


class WindowStates:
    """The states of the windows of some bundles, which must be asked for in their order."""

    def __init__(
        self,
        bundles: Sequence[Bundle],
        layers: Sequence[int],
        encoder: Encoder | None,
        token_set: Path | None,
        advance: Callable[[int], None] | None = None,
    ) -> None:
        self.layers, self._advance = layers, advance
        self._ready: dict[Row, States] = {}
        self._encoded: Iterator[tuple[Batch, Vectors]] = iter(())
        if encoder:
            token_bytes, batches = 2 * encoder.width * len(layers), []
            for bundle in bundles:
                # Windows are sorted by length only among neighbours, so that few wait for their turn.
                for neighbours in chunks(bundle.to_encode, len, OUTPUT_BYTES / token_bytes):
                    batches += encoder.batching.batches(neighbours)
            self._encoded = encoder.encode(batches, layers, [_TOKENS], None)
        stored = [window for bundle in bundles for job in bundle.jobs for window in job.stored]
        bounds = np.cumsum([0, *(window.vectors(get_pooling(_TOKENS)) for window in stored)])
        self._stored_at = {window: bounds[number : number + 2] for number, window in enumerate(stored)}
        self._stored_layers = []
        if stored and token_set:
            features, keys = FeatureSet(token_set, check="none"), [window.key for window in stored]
            self._stored_layers = [features.layer(keys, layer, get_pooling(_TOKENS)) for layer in layers]
        for layer in self._stored_layers:
            layer.check()

    def __call__(self, window: Row) -> States:
        if window in self._stored_at:
            return [layer.take(np.arange(*self._stored_at[window])) for layer in self._stored_layers]
        while window not in self._ready:
            batch, vectors = next(self._encoded)
            ends = np.cumsum([row.vectors(get_pooling(_TOKENS)) for row in batch.rows])[:-1]
            by_layer = [np.split(vectors[layer, _TOKENS], ends) for layer in self.layers]
            self._ready.update(zip(batch.rows, zip(*by_layer, strict=True), strict=True))
            if self._advance:
                self._advance(batch.tokens)
        return self._ready.pop(window)


def pooled_spans(bundles: Sequence[Bundle], states: WindowStates) -> Iterator[PooledSpans]:
    """The features of every span, for a few of one output at a time."""
    for job in (job for bundle in bundles for job in bundle.jobs):
        wanted = [(row, get_pooling(output.pooling)) for row, output in job.spans]
        waiting: dict[Output, dict[Row, States]] = {}
        for span, by_layer in pool_spans(job.document, wanted, states):
            row, output = job.spans[span]
            waiting.setdefault(output, {})[row] = by_layer
            if len(waiting[output]) >= _ROWS_AT_ONCE:
                yield _gathered(output, waiting.pop(output), states.layers)
        for output, by_row in waiting.items():
            yield _gathered(output, by_row, states.layers)


def _gathered(output: Output, by_row: Mapping[Row, States], layers: Sequence[int]) -> PooledSpans:
    vectors = {}
    for layer in output.layers:
        pieces = [states[layers.index(layer)] for states in by_row.values()]
        vectors[layer, output.pooling] = np.concatenate(pieces)
    return output, list(by_row), vectors
