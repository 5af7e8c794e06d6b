"""Stored results. Those that differ only in layer and seed share a folder."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast

import numpy as np

from discourse_probe.config.penalties import Edge
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import write_json
from discourse_probe.files.digests import digest
from discourse_probe.files.temporary import clear_leftovers
from discourse_probe.files.versions import FORMAT, check_format
from discourse_probe.log import log
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.jackknife import Jackknife
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.provenance import PROVENANCE, Provenance
from discourse_probe.tasks.attributes import Values
from discourse_probe.tasks.scores import Outline, whole_sample

Reads = int | tuple[int, ...]
"""What a probe reads: a layer, or several that are mixed or joined."""
Kind = Literal["probe", "control", "mdl", "random"]
"""The last is a probe after a random erasure."""
METHOD_VERSIONS: dict[Kind, int] = {"mdl": 2, "random": 2}
"""Raise one when that kind would come out differently, and yet the probes themselves stay as they are."""
Predictions = Mapping[str, Sequence[Any]]
"""For dev and test, an answer for each example."""

CONTROL_ANSWERS, HEADS = "control.json", "heads.json"
BAG_OF_WORDS, SURFACE = "words.json", "surface.json"
ATTRIBUTES, SUPERSEDED = "attributes.json", "superseded.json"
_EXPERIMENT = "experiment.json"
_SHARED_FILES = (CONTROL_ANSWERS, BAG_OF_WORDS, SURFACE, HEADS, ATTRIBUTES, SUPERSEDED, PROVENANCE)
_PROBE_FILE = r"((control|mdl|random)-)?(layer-\d+|mix-[0-9a-f]{8})-seed-\d+\.(json|safetensors)"
_DEPTH = 4
"""The folders of a result: model, dataset, task and settings."""


class StoredProbe(TypedDict):
    """The file of one probe. That of a code has ``code`` in place of the epoch, scores and predictions."""

    layer: int | None
    seed: int
    epoch: int
    scores: dict[str, dict[str, float]]
    predictions: dict[str, list[Any]]
    penalty: NotRequired[float]
    penalty_edge: NotRequired[Edge | None]
    """The end of the tried penalties at which it lies, if it does."""
    folds: NotRequired[list[dict[str, Any]]]
    """For each test fold, the ``epoch`` and ``penalty`` that its dev chose, and its ``dev`` score."""
    code: NotRequired[dict[str, Any] | None]
    mix: NotRequired[dict[str, Any]]
    baseline: NotRequired[bool]
    method: NotRequired[int]
    """The version in ``METHOD_VERSIONS`` that made it. It is 1 where absent."""
    notes: NotRequired[list[str]]
    """Of a random erasure: what must be said about the erased attribute."""


class ResultFolder:
    """The files of one experiment. It remembers those that it has read."""

    def __init__(self, path: Path, experiment: Experiment, making: Provenance | None = None) -> None:
        """``making`` is the provenance of the probes that are to be stored."""
        self.path = path
        self.experiment = experiment
        self.making = making
        self._has_provenance = False
        self._described = False
        self._jackknives: dict[str, Jackknife] = {}
        self._files: dict[str, dict[str, Any] | None] = {}

    @property
    def id(self) -> str:
        """What ``--id`` calls it."""
        return self.path.name[-8:]

    @property
    def provenance(self) -> Provenance:
        stored = self.read(PROVENANCE)
        return Provenance.from_json(stored) if stored else Provenance.inferred(self.experiment)

    @property
    def superseded(self) -> list[str]:
        """What has been replaced since, such as the weights. It is empty for a current result."""
        return list(dict.fromkeys(replaced_in(self.path).values()))

    @property
    def attribute_columns(self) -> Mapping[str, Values | None]:
        """What ``keep_attributes`` has stored."""
        return dict((self.read(ATTRIBUTES) or {}).get("columns", {}))

    def unread(self) -> "ResultFolder":
        """The same folder, without the memory that its predictions take."""
        return ResultFolder(self.path, self.experiment)

    def file(self, reads: Reads, seed: int, kind: Kind = "probe") -> Path:
        prefix = "" if kind == "probe" else f"{kind}-"
        what = f"layer-{reads:02}" if isinstance(reads, int) else f"mix-{digest(reads)[:8]}"
        return self.path / f"{prefix}{what}-seed-{seed}.json"

    def weights_file(self, reads: Reads, seed: int) -> Path:
        return self.file(reads, seed).with_suffix(".safetensors")

    def load(self, reads: Reads, seed: int, kind: Kind = "probe") -> StoredProbe | None:
        """A stored result, if there is a sound one."""
        return cast(StoredProbe | None, self.read(self.file(reads, seed, kind).name))

    def save(
        self,
        reads: Reads,
        outcome: Outcome,
        kind: Kind = "probe",
        baseline: bool = False,
        joined: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        """Store an outcome with its scores.

        ``baseline`` marks a layer 0 that was not asked for. Several layers that are ``joined`` are not mixed.
        """
        if self.making and not self._has_provenance:
            self.write(PROVENANCE, self.making.after(stored_provenance(self.path)).to_json())
            self._has_provenance = True
        stored: dict[str, Any] = {
            "layer": reads if isinstance(reads, int) else None,
            "seed": outcome.fit.seed,
        }
        if kind == "mdl":
            stored["code"] = outcome.code
        else:
            scores = self.scores(outcome.predictions, kind)
            stored |= {"epoch": outcome.epoch, "scores": scores, "predictions": outcome.predictions}
        if outcome.penalty:
            stored |= {"penalty": outcome.penalty, "penalty_edge": outcome.penalty_edge}
        if kind in METHOD_VERSIONS:
            stored["method"] = METHOD_VERSIONS[kind]
        if notes:
            stored["notes"] = list(notes)
        if outcome.folds:
            by_fold = zip(outcome.folds, self._dev_by_fold(outcome.predictions["dev"], kind), strict=True)
            stored["folds"] = [{**choices, "dev": score} for choices, score in by_fold]
        if baseline:
            stored["baseline"] = True
        if not isinstance(reads, int):
            stored["mix"] = {
                "layers": reads,
                "weights": outcome.shares,
                **({"joined": True} if joined else {}),
            }
        self.write(self.file(reads, outcome.fit.seed, kind).name, stored)

    def drop_baseline_mark(self, seed: int) -> None:
        """Layer 0 has now been asked for."""
        stored = self.load(0, seed)
        if stored and stored.pop("baseline", False):
            self.write(self.file(0, seed).name, stored)

    def scores(self, predictions: Predictions, kind: Kind = "probe") -> dict[str, dict[str, float]]:
        """Every metric, by split."""
        shape, metric, scores = self.experiment.shape, self.experiment.metric, {}
        assert shape
        for split in predictions:
            metrics = shape.metrics.scores(
                metric, self.outlines(split, kind), predictions[split], whole_sample
            ).metrics
            scores[split] = {name: float(values[0]) for name, values in metrics.items()}
        return scores

    def outlines(self, split: str, kind: Kind = "probe") -> Sequence[Outline]:
        """A split's examples with their right answers, or with those of the control task."""
        outlines = self.experiment.outlines(split)
        if kind != "control":
            return outlines
        answers = (self.read(CONTROL_ANSWERS) or {})[split]
        return [{**outline, "gold": answer} for outline, answer in zip(outlines, answers, strict=True)]

    def jackknife(self, split: str, members: Sequence[int] | None = None) -> Jackknife:
        """The sample of a split's examples, or of those at some places in it."""
        if members is None and split in self._jackknives:
            return self._jackknives[split]
        experiment, documents = self.experiment, []
        assert experiment.shape
        outlines = experiment.outlines(split)
        if members is not None:
            outlines = [outlines[place] for place in members]
        for outline in outlines:
            # Several test folds may have an example in their dev, and those are not independent.
            documents.append(outline["doc"] or (outline["id"] if experiment.test_folds else None))
        sizes = [experiment.shape.metrics.weight(outline["gold"]) for outline in outlines]
        sample = Jackknife(
            documents, sizes, bool(experiment.test_folds or (experiment.folds and split == "dev"))
        )
        return self._jackknives.setdefault(split, sample) if members is None else sample

    def _dev_by_fold(self, predictions: Sequence[Any], kind: Kind) -> list[float]:
        """The metric that dev maximises, on each test fold's own dev examples."""
        experiment, outlines, scores = self.experiment, self.outlines("dev", kind), []
        assert experiment.shape
        assert experiment.fold_of
        starts = np.searchsorted(experiment.fold_of["dev"], range((experiment.test_folds or 0) + 1))
        for start, end in pairwise(starts.tolist()):
            found = experiment.shape.metrics.scores(
                experiment.metric, outlines[start:end], predictions[start:end], whole_sample
            )
            scores.append(float(found.metrics[experiment.select or experiment.metric][0]))
        return scores

    def seeds_by_layer(self) -> dict[int, set[int]]:
        """Which probes of single layers are stored."""
        found: dict[int, set[int]] = {}
        for path in sorted(self.path.glob("layer-*.json")):
            match = re.fullmatch(r"layer-(\d+)-seed-(\d+)", path.stem)
            if match and self.read(path.name):
                found.setdefault(int(match[1]), set()).add(int(match[2]))
            elif match:
                log.warning(
                    f"Leaving out {path}, which is damaged. The command that made it writes it again."
                )
        return found

    def seeds_by_mix(self) -> dict[tuple[int, ...], set[int]]:
        """Which probes of mixed layers are stored."""
        found: dict[tuple[int, ...], set[int]] = {}
        for path in sorted(self.path.glob("mix-*.json")):
            stored = self.read(path.name)
            if stored:
                found.setdefault(tuple(stored["mix"]["layers"]), set()).add(stored["seed"])
        return found

    def own_files(self) -> list[Path]:
        """The files with dprobe's names. ``experiment.json``, without which the others cannot be found, is last."""
        paths = []
        for path in sorted(self.path.iterdir()):
            if path.name in _SHARED_FILES or re.fullmatch(_PROBE_FILE, path.name):
                paths.append(path)
        return [*paths, self.path / _EXPERIMENT]

    def read(self, name: str) -> dict[str, Any] | None:
        if name not in self._files:
            self._files[name] = _read(self.path / name, self.experiment.signature)
        return self._files[name]

    def write(self, name: str, contents: Mapping[str, Any]) -> None:
        self.describe()
        self._files[name] = _write(self.path / name, {"signature": self.experiment.signature, **contents})

    def keep(self, name: str, contents: Mapping[str, Any]) -> None:
        """Write what can be worked out again. Where results are read-only, it is only remembered."""
        self._files[name] = dict(contents)
        with suppress(DprobeError):
            self.write(name, contents)

    def keep_attributes(self, columns: Mapping[str, Values | None]) -> None:
        """Store each attribute's value for every example, or None for one with too many values to group by."""
        if (self.read(ATTRIBUTES) or {}).get("columns") != columns:
            self.keep(ATTRIBUTES, {"columns": columns})

    def describe(self) -> None:
        """Write ``experiment.json``, unless a sound one is there, and clear away what a killed run left."""
        if not self._described:
            clear_leftovers(self.path)
            if not _read(self.path / _EXPERIMENT):
                _write(self.path / _EXPERIMENT, self.experiment.to_json())
        self._described = True


def open_folder(path: Path) -> ResultFolder | None:
    stored = _read(path / _EXPERIMENT)
    return ResultFolder(path, Experiment.from_json(stored)) if stored else None


def stored_provenance(path: Path) -> Provenance | None:
    stored = _read(path / PROVENANCE)
    return Provenance.from_json(stored) if stored else None


def replaced_in(path: Path) -> dict[str, str]:
    """The words for each replaced dependency of a folder of results, by its kind."""
    return dict((_read(path / SUPERSEDED) or {}).get("replaced", {}))


def set_replaced(path: Path, replaced: Mapping[str, str]) -> None:
    if replaced:
        _write(path / SUPERSEDED, {"replaced": replaced})
    else:
        (path / SUPERSEDED).unlink(missing_ok=True)


def stored_elsewhere(path: Path, name: str) -> Iterator[dict[str, Any]]:
    """The sound files of this name in all results of the same dataset and task as the folder at ``path``."""
    task, data, _, results = path.parents[:_DEPTH]
    for file in sorted(results.glob(f"*/{data.name}/{task.name}/*/{name}")):
        stored = _read(file)
        if stored:
            yield stored


def is_sound(path: Path) -> bool:
    """Whether a JSON file of results is as dprobe wrote it."""
    return _read(path) is not None


def folder_paths(results: Path) -> list[Path]:
    return [path.parent for path in sorted(results.glob("*/" * _DEPTH + _EXPERIMENT))]


def stored_folders(results: Path) -> Iterator[ResultFolder]:
    """Every experiment in a results folder, or in one of the folders within that."""
    # Every model and setting lists the same examples, and a whole study's copies would fill the memory.
    splits_of_data: dict[str, Any] = {}
    for path in _experiment_files(results):
        stored = _read(path)
        if not stored:
            log.warning(f"{path} is damaged. The command that made it writes it again.")
            continue
        known = splits_of_data.setdefault(stored["data_digest"], stored["splits"])
        if known == stored["splits"]:
            stored["splits"] = known
        yield ResultFolder(path.parent, Experiment.from_json(stored))


def model_folders(results: Path) -> set[str]:
    """The slug of each model that has results."""
    return {path.parents[_DEPTH - 2].name for path in folder_paths(results)}


def _experiment_files(results: Path) -> list[Path]:
    for depth in range(_DEPTH, -1, -1):
        found = sorted(results.glob("*/" * depth + _EXPERIMENT))
        if found:
            return found
    return []


def _write(path: Path, contents: Mapping[str, Any]) -> dict[str, Any]:
    stored = {"format": FORMAT, "file": path.name, **contents}
    write_json(path, {**stored, "digest": digest(stored)})
    return stored


def _read(path: Path, signature: str | None = None) -> dict[str, Any] | None:
    """None for a file that is missing, damaged, or in another's place."""
    try:
        stored = dict(json.loads(path.read_bytes()))
        check_format(stored["format"], path)
        sound = stored.pop("digest") == digest(stored) and stored["file"] == path.name
        return stored if sound and signature in (None, stored.get("signature")) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
