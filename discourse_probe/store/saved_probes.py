"""Saved probes: safetensors files that also say which model and inputs the probe belongs to."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import atomic
from discourse_probe.files.digests import digest
from discourse_probe.files.keys import from_stored
from discourse_probe.files.versions import check_format
from discourse_probe.store.catalog import Entry
from discourse_probe.tasks import shape_of
from discourse_probe.tasks.shape import Shape

Arrays = Mapping[str, NDArray[Any]]

PROBE_FORMAT = 2
"""The format of a file with an array that format 1 lacks. A reader of that format would answer wrongly."""
_FORMAT_1_ARRAYS = {
    *("weight", "bias", "hidden_weight", "hidden_bias", "transitions"),
    *("mean", "scale", "mix", "label_weight", "label_bias"),
}


@dataclass(frozen=True)
class SavedProbe:
    """A trained probe, with all that is needed to make its features again."""

    entry: Entry
    pooling: str
    probe: str
    layers: list[int]
    """One layer, unless the probe mixes or joins several."""
    seed: int
    labels: list[Any]
    signature: str
    notes: list[str]
    weights: Arrays
    shape_name: str | None = None
    """Absent from the probes of the first release, whose tasks are all built in."""
    fold_labels: list[list[Any]] | None = None
    """Where it holds the probe of each test fold: the labels of each. ``labels`` are those of all together."""
    has_line_breaks: bool = False
    """Whether a document of its data has a line break within it. No treebank's has."""

    @property
    def shape(self) -> Shape:
        return shape_of(self.entry.task, self.shape_name)

    def folds(self) -> list[tuple[list[Any], dict[str, NDArray[Any]]]]:
        """The labels and arrays of each test fold's probe, or of the only one."""
        if not self.fold_labels:
            return [(self.labels, dict(self.weights))]
        by_fold: list[dict[str, NDArray[Any]]] = [{} for _ in self.fold_labels]
        for fold_and_name, array in self.weights.items():
            fold, name = fold_and_name.split("/")
            by_fold[int(fold)][name] = array
        return list(zip(self.fold_labels, by_fold, strict=True))


def joined_folds(by_fold: Sequence[Arrays]) -> dict[str, NDArray[Any]]:
    """The weights of a probe that is made of several folds' probes."""
    return {f"{fold}/{name}": array for fold, arrays in enumerate(by_fold) for name, array in arrays.items()}


def save_probe(path: Path, probe: SavedProbe) -> None:
    version = probe.entry.format_version if _FORMAT_1_ARRAYS.issuperset(probe.weights) else PROBE_FORMAT
    about = {"format": version, **vars(probe), "entry": asdict(probe.entry) | {"runs": [], "shards": []}}
    arrays = {name: np.ascontiguousarray(array) for name, array in about.pop("weights").items()}
    metadata = {"dprobe": json.dumps(about), "digest": probe_digest(about, arrays)}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, metadata))


def load_probe(path: Path) -> SavedProbe:
    if not path.exists():
        raise DprobeError(f"{path} does not exist. Give a file that dprobe probe --save-probe wrote.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        about = json.loads(metadata["dprobe"])
        check_format(about["format"], path)
        if metadata["digest"] != probe_digest(about, arrays):
            raise ValueError("wrong digest")
    except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise DprobeError(
            f"{path} is damaged, or is not a saved probe. dprobe probe --save-probe writes one."
        ) from error
    return from_stored(SavedProbe, about | {"entry": Entry.from_header(about["entry"]), "weights": arrays})


def is_saved(path: Path) -> bool:
    try:
        load_probe(path)
    except DprobeError:
        return False
    return True


def probe_digest(about: Mapping[str, Any], arrays: Arrays) -> str:
    contents = {}
    for name, array in arrays.items():
        contents[name] = [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
    return digest([about, contents])
