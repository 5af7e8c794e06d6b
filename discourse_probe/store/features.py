"""A feature set: the shards that one model made under one set of settings, addressed by row."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from discourse_probe.errors import DprobeError
from discourse_probe.storage import FORMAT, check_format, digest, write_json
from discourse_probe.store.shards import PER_ROW, DamagedShard, Floats, Shard, open_shard, write_shard

ENCODING_VERSION = 1
"""Raise this when the same token ids would give other features."""


def feature_settings(
    commit: str, precision: str, states: Mapping[str, Any], poolings: Iterable[str], cls: int | None
) -> dict[str, Any]:
    """All that changes a row's numbers, apart from the row's own tokens and spans."""
    return {
        "commit": commit,
        "precision": precision,
        "states": dict(states),
        "poolings": sorted(poolings),
        "cls_position": cls,
        "encoding": ENCODING_VERSION,
    }


class FeatureSet:
    def __init__(self, cache: Path, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        self.key = digest(settings)
        self.folder = cache / "features" / self.key
        self.damaged: list[DamagedShard] = []
        self._shards: dict[str, Shard] = {}
        self._starts: dict[str, list[int]] = {}
        self._places: dict[str, list[tuple[str, int]]] = {}
        """For each row, the shards that hold it and its index in each."""
        self._layers: dict[str, set[int]] = {}
        manifest = self.folder / "manifest.json"
        with suppress(OSError, ValueError, KeyError, TypeError):
            check_format(json.loads(manifest.read_bytes())["format"], manifest)
        for path in sorted(self.folder.glob("*.h5")):
            try:
                self._index(open_shard(path, self.key))
            except DamagedShard as error:
                self.damaged.append(error)

    def missing_layers(self, row: str, layers: Iterable[int]) -> tuple[int, ...]:
        held = [self._layers[name] for name, _ in self._places.get(row, ())]
        return tuple(sorted(set(layers).difference(*held)))

    def has(self, rows: Iterable[str], layers: Sequence[int]) -> bool:
        return not any(self.missing_layers(row, layers) for row in rows)

    def shard_names(self, rows: Iterable[str]) -> list[str]:
        return sorted({name for row in rows for name, _ in self._places.get(row, ())})

    def add(
        self, rows: Sequence[str], counts: Sequence[int], arrays: Mapping[tuple[int, str], Floats]
    ) -> int:
        """Write a shard, and return its size in bytes."""
        if not (self.folder / "manifest.json").exists():
            write_json(self.folder / "manifest.json", {"format": FORMAT, **self.settings})
        shard = write_shard(self.folder, self.key, rows, counts, arrays)
        self._index(shard)
        return shard.path.stat().st_size

    def width(self, row: str, layer: int, pooling: str) -> int:
        return self._shards[self._locate(row, layer)[0]].width(layer, pooling)

    def read(self, rows: Sequence[str], layer: int, pooling: str) -> Floats:
        """``[vectors, width]``: the vectors of some rows, one row after another, in the type that holds them."""
        by_shard: dict[str, list[tuple[int, int, int]]] = {}
        total = 0
        for row in rows:
            name, index = self._locate(row, layer)
            start, end = (index, index + 1) if pooling in PER_ROW else self._starts[name][index : index + 2]
            by_shard.setdefault(name, []).append((start, total, end - start))
            total += end - start
        vectors: Floats = np.empty((0, 0), dtype=np.float16)
        for name, moves in by_shard.items():
            stored = self._shards[name].read(layer, pooling)
            if not vectors.shape[1]:
                vectors = np.empty((total, stored.shape[1]), dtype=stored.dtype)
            vectors = vectors.astype(np.promote_types(vectors.dtype, stored.dtype), copy=False)
            sources, targets, counts = np.array(moves).T
            within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
            vectors[np.repeat(targets, counts) + within] = stored[np.repeat(sources, counts) + within]
        return vectors

    def _locate(self, row: str, layer: int) -> tuple[str, int]:
        for name, index in self._places.get(row, ()):
            if layer in self._layers[name]:
                return name, index
        if self.damaged:
            raise self.damaged[0]
        raise DprobeError(f"{self.folder} has lost rows of layer {layer}. Run dprobe extract again.")

    def _index(self, shard: Shard) -> None:
        name = shard.path.name
        self._shards[name] = shard
        self._layers[name] = shard.layers
        self._starts[name] = np.cumsum([0, *shard.counts]).tolist()
        for index, row in enumerate(shard.rows):
            self._places.setdefault(row, []).append((name, index))
