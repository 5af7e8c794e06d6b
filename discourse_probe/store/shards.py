"""A shard: one immutable HDF5 file that holds some layers of some rows."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from discourse_probe.errors import DprobeError
from discourse_probe.storage import FORMAT, atomic, check_format, digest

Floats = NDArray[np.floating[Any]]

PER_ROW = ("cls", "last")
"""The poolings with one vector a row. The others have a row's ``count`` of them."""

# What h5py raises depends on which part of a file is damaged.
_UNREADABLE = (OSError, KeyError, ValueError, TypeError, RuntimeError, MemoryError)


class DamagedShard(DprobeError):
    pass


@dataclass(frozen=True)
class Shard:
    path: Path
    rows: list[str]
    counts: list[int]
    digests: Mapping[str, str]
    """The SHA-256 of each array, by its name ``layers/LAYER/POOLING``."""

    @property
    def layers(self) -> set[int]:
        return {int(name.split("/")[1]) for name in self.digests}

    def width(self, layer: int, pooling: str) -> int:
        try:
            with h5py.File(self.path, "r", locking=False) as file:
                return int(file[_array_name(layer, pooling)].shape[1])
        except _UNREADABLE as error:
            raise _damaged(self.path, f"layer {layer} cannot be read") from error

    def read(self, layer: int, pooling: str) -> Floats:
        """``[vectors, width]``, checked against its digest."""
        name = _array_name(layer, pooling)
        try:
            with h5py.File(self.path, "r", locking=False) as file:
                array: Floats = file[name][()]
        except _UNREADABLE as error:
            raise _damaged(self.path, f"layer {layer} cannot be read") from error
        if _array_digest(array) != self.digests[name]:
            raise _damaged(self.path, f"layer {layer} does not match its digest")
        return array


def compact(array: Floats) -> Floats:
    """As float16, unless a value would not fit."""
    fits = max(array.max(initial=0), -array.min(initial=0)) <= np.finfo(np.float16).max
    return array.astype("<f2" if fits else "<f4")


def write_shard(
    folder: Path,
    features: str,
    rows: Sequence[str],
    counts: Sequence[int],
    arrays: Mapping[tuple[int, str], Floats],
) -> Shard:
    named = {_array_name(layer, pooling): array for (layer, pooling), array in arrays.items()}
    digests = {name: _array_digest(array) for name, array in named.items()}
    shard = Shard(folder / _file_name(features, rows, counts, digests), list(rows), list(counts), digests)
    # Through a Python file a full disk is an OSError, where HDF5's own driver fails again on closing.
    with atomic(shard.path) as temporary, temporary.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs["format"] = FORMAT
        file["rows"] = np.array(rows, dtype="S32")
        file["counts"] = np.array(counts, dtype="<i4")
        file["digests"] = np.bytes_(json.dumps(digests))
        for name, array in named.items():
            file[name] = array
    return shard


def open_shard(path: Path, features: str) -> Shard:
    """A shard's index. The file is not kept open, so a shard is safe to hand to another process."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            check_format(int(file.attrs["format"]), path)
            rows = [row.decode() for row in file["rows"][()].tolist()]
            shard = Shard(path, rows, file["counts"][()].tolist(), json.loads(file["digests"][()]))
    except PermissionError as error:
        raise DprobeError(f"Cannot read {path}: permission denied.") from error
    except _UNREADABLE as error:
        raise _damaged(path, "it does not open") from error
    if path.name != _file_name(features, shard.rows, shard.counts, shard.digests):
        raise _damaged(path, "its contents do not match its name")
    return shard


def _file_name(features: str, rows: Sequence[str], counts: Sequence[int], digests: Mapping[str, str]) -> str:
    return f"{digest([features, rows, counts, digests])}.h5"


def _array_name(layer: int, pooling: str) -> str:
    return f"layers/{layer}/{pooling}"


def _array_digest(array: Floats) -> str:
    sha = hashlib.sha256(f"{array.dtype.str} {' '.join(map(str, array.shape))}\n".encode())
    sha.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return sha.hexdigest()


def _damaged(path: Path, cause: str) -> DamagedShard:
    return DamagedShard(f"The shard {path} is damaged: {cause}. Delete it, and run dprobe extract again.")
