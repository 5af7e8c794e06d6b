"""A feature set: the shards that one model made under one set of settings, addressed by row."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import write_json
from discourse_probe.files.digests import digest
from discourse_probe.files.versions import FORMAT, check_format
from discourse_probe.log import counted, log, size
from discourse_probe.store.checked import distrusting, read_stamps, save_stamps, stamp
from discourse_probe.store.claims import exclusively
from discourse_probe.store.layers import Layer
from discourse_probe.store.row_index import RowIndex
from discourse_probe.store.shards import Array, DamagedShard, Shard, check_shard, open_shard

ENCODING_VERSION = 1
"""Raise this when the same token ids would give other features."""
MANIFEST = "manifest.json"
_QUIET_BYTES = 2e9
_SETTINGS = ("commit", "precision", "states", "poolings", "cls_position", "encoding", "code", "corrections")

Check = Literal["none", "changed", "all"]
"""The shards that are read whole as they are opened. Whatever it is, every read checks its own array."""


class StoredPooling(Protocol):
    """What the store needs to know of a pooling."""

    @property
    def name(self) -> str: ...

    def vectors(self, count: int) -> int: ...


def feature_settings(
    commit: str,
    precision: str,
    states: Mapping[str, Any],
    poolings: Iterable[str],
    cls: int | None,
    code: str | None = None,
    corrections: Sequence[str] = (),
) -> dict[str, Any]:
    """All that changes a row's numbers, apart from the row's own tokens and spans."""
    settings: dict[str, Any] = {
        "commit": commit,
        "precision": precision,
        "states": dict(states),
        "poolings": sorted(poolings),
        "cls_position": cls,
        "encoding": ENCODING_VERSION,
    }
    if code:
        settings["code"] = code
    if corrections:
        settings["corrections"] = list(corrections)
    return settings


def set_folder(cache: Path, settings: Mapping[str, Any]) -> Path:
    return cache / "features" / digest(settings)


def shard_files(folder: Path) -> list[Path]:
    """A feature set's shards. Any other file in its folder is not dprobe's, and is left alone."""
    return sorted(path for path in folder.glob("*.h5") if re.fullmatch("[0-9a-f]{32}", path.stem))


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """A feature set's manifest, or None if it is missing or damaged. Only people and ``dprobe cache`` need it."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest = dict(json.loads((folder / MANIFEST).read_bytes()))
        check_format(manifest["format"], folder / MANIFEST)
        # A key that this version does not know may be a later setting, or only a remark.
        everything = {name: value for name, value in manifest.items() if name not in ("format", "model")}
        known = {name: value for name, value in manifest.items() if name in _SETTINGS}
        if folder.name in (digest(known), digest(everything)):
            return manifest
    return None


class FeatureSet(RowIndex):
    """An index of the shards in one folder, which finds the vectors of any row and layer."""

    def __init__(self, folder: Path, check: Check = "changed") -> None:
        super().__init__()
        self.folder = folder
        self.damaged: list[DamagedShard] = []
        self._check = check
        self._bounds: dict[tuple[str, str], NDArray[np.int64]] = {}
        """For a shard and a pooling, where each row's vectors start, and where the last row's end."""
        read_manifest(self.folder)
        self.refresh()

    def refresh(self, written: Sequence[Path] = ()) -> None:
        """Take in the shards that have come since. The shards that this command has ``written`` need no check."""
        saved = read_stamps(self.folder)
        stamps = saved | {path.name: stamp(path) for path in written}
        known = {shard.path.name for shard in self.shards}
        new = sorted(path for path in {*shard_files(self.folder), *written} if path.name not in known)
        # Where the outcome cannot be remembered, every command would read the whole set again.
        may_remember = self._check == "changed" and os.access(self.folder, os.W_OK)
        changed = {path for path in new if may_remember and stamps.get(path.name) != stamp(path)}
        doubted = set(new) if self._check == "all" else changed
        total = sum(path.stat().st_size for path in doubted if path.exists())
        if total > _QUIET_BYTES:
            log.info(f"Checking {counted(len(doubted), 'shard')}, {size(total)}, in {self.folder}.")
        self.damaged = []
        for path in new:
            try:
                self.add(check_shard(path) if path in doubted else open_shard(path))
            except DamagedShard as error:
                self.damaged.append(error)
                stamps.pop(path.name, None)
            else:
                if path in doubted:
                    stamps[path.name] = stamp(path)
        if stamps != saved:
            save_stamps(self.folder, stamps)

    def prepare(self, model: str, settings: Mapping[str, Any]) -> None:
        """Make the set ready for new shards: give it a manifest, and delete the shards that are damaged."""
        if not read_manifest(self.folder):
            write_json(self.folder / MANIFEST, {"format": FORMAT, "model": model, **settings})
        for path in (error.path for error in self.damaged):
            with exclusively(self.folder):
                try:
                    check_shard(path)  # another run may have made it again since, under the same name
                except DamagedShard as error:
                    log.warning(f"Replacing the damaged shard {path}: {error.cause}.")
                    path.unlink(missing_ok=True)
        self.damaged = []

    def shard_names(self, rows: Iterable[str]) -> list[str]:
        wanted = set(rows)
        return sorted(shard.path.name for shard in self.shards if not wanted.isdisjoint(shard.rows))

    def width(self, row: str, layer: int, pooling: StoredPooling) -> int:
        return self.layer([row], layer, pooling).shape[1]

    def layer(self, rows: Sequence[str], layer: int, pooling: StoredPooling) -> Layer:
        """The vectors of some rows, one row after another."""
        located = self.locate(rows, layer)
        if located is None and self.damaged:
            raise self.damaged[0]
        if located is None:
            raise DprobeError(f"{self.folder} has lost rows of layer {layer}. Run dprobe extract again.")
        shards, places = located
        arrays: list[Array] = []
        owners, starts, ends = np.zeros((3, len(rows)), np.int64)
        with distrusting():
            for number in np.flatnonzero(np.bincount(shards)).tolist():
                shard, in_shard = self.shards[number], np.flatnonzero(shards == number)
                bounds = self._bounds_in(shard, pooling)
                owners[in_shard] = len(arrays)
                starts[in_shard], ends[in_shard] = bounds[places[in_shard]], bounds[places[in_shard] + 1]
                arrays.append(shard.array(layer, pooling.name, int(bounds[-1])))
        counts = ends - starts
        sources = np.arange(counts.sum()) + np.repeat(ends - np.cumsum(counts), counts)
        return Layer(arrays, np.repeat(owners.astype(np.int32), counts), sources.astype(np.int32))

    def _bounds_in(self, shard: Shard, pooling: StoredPooling) -> NDArray[np.int64]:
        key = shard.path.name, pooling.name
        if key not in self._bounds:
            self._bounds[key] = np.cumsum([0, *map(pooling.vectors, shard.counts)], dtype=np.int64)
        return self._bounds[key]
