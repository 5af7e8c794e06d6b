"""Gathering batches of features into shards."""

import time
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Self

import numpy as np

from discourse_probe.store.features import FeatureSet
from discourse_probe.store.shards import Floats, compact

SHARD_BYTES = 128 * 2**20
SHARD_SECONDS = 60.0
"""About the most work that a killed process loses."""


class ShardWriter:
    """Takes batches that have the same layers. It writes what it holds on leaving, after Ctrl-C too."""

    def __init__(self, features: FeatureSet) -> None:
        self.bytes = 0
        self._features = features
        self._batches: list[tuple[Sequence[str], Sequence[int], dict[tuple[int, str], Floats]]] = []
        self._held = 0
        self._since = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._flush()

    def add(
        self, rows: Sequence[str], counts: Sequence[int], vectors: Mapping[tuple[int, str], Floats]
    ) -> None:
        stored = {key: compact(array) for key, array in vectors.items()}
        self._batches.append((rows, counts, stored))
        self._held += sum(array.nbytes for array in stored.values())
        if self._held >= SHARD_BYTES or time.monotonic() - self._since >= SHARD_SECONDS:
            self._flush()

    def _flush(self) -> None:
        batches, self._batches, self._held, self._since = self._batches, [], 0, time.monotonic()
        if batches:
            rows, counts, vectors = zip(*batches, strict=True)
            arrays = {key: np.concatenate([batch[key] for batch in vectors]) for key in vectors[0]}
            self.bytes += self._features.add(
                [row for some in rows for row in some], [count for some in counts for count in some], arrays
            )
