"""A shard: one immutable HDF5 file that holds some layers of some rows."""

import errno
import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import atomic
from discourse_probe.files.digests import digest
from discourse_probe.files.versions import FORMAT, check_format

Floats = NDArray[np.floating[Any]]

BLOCK_BYTES = 2**21

_SEAL = b"\ndprobe-sha256 "
_SEAL_BYTES = len(_SEAL) + 64
# What h5py raises depends on which part of a file is damaged.
_UNREADABLE = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)
# HDF5's own errors have no number, and a wild offset is invalid.
_DAMAGE_ERRNOS = (None, errno.ENOENT, errno.EINVAL)


class DamagedShard(DprobeError):
    """A shard that is missing, or is not as it was written."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"The shard {self.path} is damaged: {self.cause}. Run dprobe extract again to repair it."


@dataclass(frozen=True)
class Array:
    """Where one layer's vectors lie in a shard's file."""

    path: Path
    name: str
    digest: str
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, int]

    def blocks(self) -> Iterator[tuple[int, Floats]]:
        """Runs of vectors, each with the index of its first. After the last, it fails if the digest is wrong."""
        sha = _array_hash(self.dtype, self.shape)
        step = math.ceil(BLOCK_BYTES / (self.shape[1] * self.dtype.itemsize))
        with self.opened() as file:
            for start in range(0, self.shape[0], step):
                block = np.empty((min(step, self.shape[0] - start), self.shape[1]), self.dtype)
                self.read_into(file, start, block)
                sha.update(block.data)
                yield start, block
        if sha.hexdigest() != self.digest:
            raise DamagedShard(self.path, f"{self.name} does not match its digest")

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with _reading(self.path, f"{self.name} cannot be read"):
            file = self.path.open("rb")
        with file:
            yield file

    def read_into(self, file: Any, start: int, vectors: Floats) -> None:
        with _reading(self.path, f"{self.name} cannot be read"):
            file.seek(self.offset + start * self.shape[1] * self.dtype.itemsize)
            if file.readinto(vectors.data) != vectors.nbytes:
                raise ValueError("the file ends early")


@dataclass(frozen=True)
class Shard:
    """The index of a shard's file: its rows, and the digests of its arrays."""

    path: Path
    rows: list[str]
    counts: list[int]
    digests: Mapping[str, str]
    """The SHA-256 of each array, by its name ``layers/LAYER/POOLING``."""
    sealed: bool

    @property
    def layers(self) -> set[int]:
        return {int(name.split("/")[1]) for name in self.digests if name.startswith("layers/")}

    def array(self, layer: int | str, pooling: str, expected: int | None = None) -> Array:
        """Where one pooling of one layer lies in the file. It must have the ``expected`` number of vectors."""
        name = _array_name(layer, pooling)
        with _reading(self.path, f"layer {layer} cannot be read"), _hdf5(self.path) as file:
            stored = file[name]
            length, width = stored.shape
            offset = stored.id.get_offset() or 0
            whole = 0 < width * stored.dtype.itemsize * (length or 1) < 2**40 and expected in (None, length)
            if not whole or stored.dtype.str not in ("<f2", "<f4"):
                raise ValueError("another shape or type than was written")
            return Array(
                self.path, f"layer {layer}", self.digests[name], offset, stored.dtype, (length, width)
            )


def write_shard(
    folder: Path,
    rows: Sequence[str],
    counts: Sequence[int],
    parts: Mapping[tuple[int, str], Sequence[Floats]],
) -> Path:
    """Write a shard, and return its path. ``parts`` has the pieces of each array, which is float16 if they are."""
    named = {_array_name(*key): pieces for key, pieces in parts.items()}
    digests = {name: _array_digest(_joined(pieces)) for name, pieces in named.items()}
    path = folder / _file_name(folder, rows, counts, digests)
    # Through a Python file a full disk is an OSError, where HDF5's own driver fails again on closing.
    with atomic(path) as temporary, temporary.open("w+b") as raw:
        with h5py.File(raw, "w") as file:
            file.attrs.update(format=FORMAT, sealed=1)
            file["rows"] = np.array(rows, dtype="S32")
            file["counts"] = np.array(counts, dtype="<i4")
            file["digests"] = np.bytes_(json.dumps(digests))
            for name, pieces in named.items():
                file[name] = _joined(pieces)
        raw.write(_seal(raw, raw.seek(0, 2)))
    return path


def open_shard(path: Path) -> Shard:
    """A shard's index. The file is not kept open, so a shard is safe to hand to another process."""
    with _reading(path, "it does not open"), _hdf5(path) as file:
        check_format(int(file.attrs["format"]), path)
        rows = [row.decode() for row in file["rows"][()].tolist()]
        digests = json.loads(file["digests"][()])
        shard = Shard(path, rows, file["counts"][()].tolist(), digests, "sealed" in file.attrs)
    if path.name != _file_name(path.parent, shard.rows, shard.counts, shard.digests):
        raise DamagedShard(path, "its contents do not match its name")
    return shard


def check_shard(path: Path) -> Shard:
    """Open a shard after reading all of it. The seal is checked first, so HDF5 never parses a damaged file."""
    with _reading(path, "it does not open"), path.open("rb") as file:
        length = file.seek(max(0, file.seek(0, 2) - _SEAL_BYTES))
        seal = file.read()
        if seal.startswith(_SEAL) and seal != _seal(file, length):
            raise DamagedShard(path, "its bytes do not match their digest")
    shard = open_shard(path)
    if shard.sealed and not seal.startswith(_SEAL):
        raise DamagedShard(path, "its end is not as it was written")
    if shard.sealed:
        return shard
    for name in shard.digests:
        _, layer, pooling = name.split("/")
        for _ in shard.array(layer, pooling).blocks():
            pass
    return shard


def _seal(file: IO[bytes], length: int) -> bytes:
    """A digest of the first ``length`` bytes, to stand after them. HDF5 ignores what follows its own end."""
    sha = hashlib.sha256()
    file.seek(0)
    for start in range(0, length, BLOCK_BYTES):
        sha.update(file.read(min(BLOCK_BYTES, length - start)))
    return _SEAL + sha.hexdigest().encode()


def _hdf5(path: Path) -> Any:
    return h5py.File(path, "r", locking=False)


@contextmanager
def _reading(path: Path, cause: str) -> Iterator[None]:
    """Turn errors into ``DamagedShard``, unless the file is only unreadable just now and must not be replaced."""
    try:
        yield
    except MemoryError as error:
        raise DprobeError(f"Cannot read {path}: out of memory. dprobe cache verify checks it.") from error
    except _UNREADABLE as error:
        if isinstance(error, OSError) and error.errno not in _DAMAGE_ERRNOS:
            raise DprobeError(f"Cannot read {path}: {os.strerror(error.errno or 0).lower()}.") from error
        if isinstance(error, FileNotFoundError):
            raise DamagedShard(path, "it is missing") from error
        raise DamagedShard(path, cause) from error


def _file_name(folder: Path, rows: Sequence[str], counts: Sequence[int], digests: Mapping[str, str]) -> str:
    return f"{digest([folder.name, rows, counts, digests])}.h5"


def _array_name(layer: int | str, pooling: str) -> str:
    return f"layers/{layer}/{pooling}"


def _array_hash(dtype: np.dtype[Any], shape: Sequence[int]) -> "hashlib._Hash":
    return hashlib.sha256(f"{dtype.str} {' '.join(map(str, shape))}\n".encode())


def _array_digest(array: Floats) -> str:
    sha = _array_hash(array.dtype, array.shape)
    sha.update(array.reshape(-1).view(np.uint8).data)
    return sha.hexdigest()


def _joined(pieces: Sequence[Floats]) -> Floats:
    return np.concatenate(pieces, dtype="<f2" if all(piece.itemsize == 2 for piece in pieces) else "<f4")
