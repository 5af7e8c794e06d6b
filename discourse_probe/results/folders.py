"""Stored results. Those that differ only in layer and seed share a folder."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from discourse_probe.config.penalties import Edge
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import clear_leftovers, write_json
from discourse_probe.files.digests import digest
from discourse_probe.files.versions import FORMAT, check_format
from discourse_probe.log import log
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.provenance import PROVENANCE, Provenance
from discourse_probe.results.sites import EMBEDDINGS, Site
from discourse_probe.store.migrations import current_probe, experiment_format, inferred_provenance
from discourse_probe.tasks import task_order
from discourse_probe.tasks.attributes import Values
from discourse_probe.tasks.item_views import ItemColumns
from discourse_probe.tasks.metrics import Outline

MAIN = "probe"
"""The kind of the runs that were asked for. Evidence has runs of other kinds beside them."""
Predictions = Mapping[str, Sequence[Any]]
"""For dev and test, an answer for each example."""

DISTANCE, BAG_OF_WORDS, SURFACE = "distance.json", "words.json", "surface.json"
NO_CONTEXT = "no-context.json"
TRAINED_BASELINES = {
    "distance": DISTANCE,
    "bag_of_words": BAG_OF_WORDS,
    "surface": SURFACE,
    "no_context": NO_CONTEXT,
}
"""The baselines whose predictions are stored, each with its file."""
ATTRIBUTES, HEADS, SUPERSEDED = "attributes.json", "heads.json", "superseded.json"
_ITEM_ATTRIBUTES, _EXPERIMENT = "item-attributes.json", "experiment.json"
_SHARED_FILES = (*TRAINED_BASELINES.values(), HEADS, ATTRIBUTES, _ITEM_ATTRIBUTES, SUPERSEDED, PROVENANCE)
_RUN_FILE = r"(layer-\d+|mix-[0-9a-f]{8})-seed-\d+\.(json|safetensors)"
_DEPTH = 4
"""The folders of a result: model, dataset, task and settings."""


class StoredRun(TypedDict):
    """The file of one site and seed. Evidence may add keys, or have others in place of the predictions."""

    layer: int | None
    seed: int
    epoch: int
    scores: dict[str, dict[str, float]]
    predictions: dict[str, list[Any]]
    penalty: NotRequired[float]
    penalty_edge: NotRequired[Edge | None]
    """The end of the tried penalties at which it lies, if it does."""
    choices: NotRequired[dict[str, Any]]
    folds: NotRequired[list[dict[str, Any]]]
    """For each test fold, the ``epoch`` and ``penalty`` that its dev chose, and its ``dev`` score."""
    mix: NotRequired[dict[str, Any]]
    baseline: NotRequired[bool]
    method: NotRequired[int]
    """The version of the evidence that made it. It is 1 where absent."""


class ResultFolder:
    """The files of one experiment. It remembers those that it has read."""

    def __init__(self, path: Path, experiment: Experiment, making: Provenance | None = None) -> None:
        """``making`` is the provenance of the probes that are to be stored."""
        self.path, self.experiment, self.making = path, experiment, making
        self._has_provenance = self._described = False
        self._files: dict[str, dict[str, Any] | None] = {}

    @property
    def id(self) -> str:
        """What ``--id`` calls it."""
        return self.path.name[-8:]

    @property
    def provenance(self) -> Provenance:
        stored = self.read(PROVENANCE)
        return Provenance.from_json(stored or inferred_provenance(self.experiment))

    @property
    def superseded(self) -> list[str]:
        """What has been replaced since, such as the weights. A current result has nothing."""
        return list(dict.fromkeys(replaced_in(self.path).values()))

    @property
    def attribute_columns(self) -> Mapping[str, Values | None]:
        """What ``keep_attributes`` has stored."""
        return dict((self.read(ATTRIBUTES) or {}).get("columns", {}))

    @property
    def item_columns(self) -> ItemColumns:
        """What ``keep_item_attributes`` has stored."""
        return dict((self.read(_ITEM_ATTRIBUTES) or {}).get("columns", {}))

    def unread(self) -> "ResultFolder":
        """A copy without the memory that the predictions take."""
        return ResultFolder(self.path, self.experiment)

    def file(self, site: Site, seed: int, kind: str = MAIN) -> Path:
        prefix = "" if kind == MAIN else f"{kind}-"
        return self.path / f"{prefix}{site.file_stem}-seed-{seed}.json"

    def weights_file(self, site: Site, seed: int) -> Path:
        return self.file(site, seed).with_suffix(".safetensors")

    def load(self, site: Site, seed: int, kind: str = MAIN) -> StoredRun | None:
        """A stored run, if there is a sound one."""
        stored, train_size = self.read(self.file(site, seed, kind).name), self.experiment.examples["train"]
        return cast(StoredRun | None, stored and current_probe(stored, self.experiment, train_size))

    def save(self, site: Site, seed: int, kind: str, contents: Mapping[str, Any]) -> None:
        if self.making and not self._has_provenance:
            self.write(PROVENANCE, self.making.after(stored_provenance(self.path)).to_json())
            self._has_provenance = True
        self.write(self.file(site, seed, kind).name, {"layer": site.layer, "seed": seed, **contents})

    def scored(self, outcome: Outcome, kind: str = MAIN) -> dict[str, Any]:
        """An outcome as it is stored, with its scores."""
        predictions, scores = outcome.predictions, self.scores(outcome.predictions, kind)
        stored = {"epoch": outcome.epoch, "scores": scores, "predictions": predictions}
        if outcome.penalty:
            stored |= {"penalty": outcome.penalty, "penalty_edge": outcome.penalty_edge}
        if outcome.choices:
            stored["choices"] = dict(outcome.choices)
        if outcome.folds:
            by_fold = zip(outcome.folds, self._dev_by_fold(predictions["dev"], kind), strict=True)
            stored["folds"] = [{**choices, "dev": score} for choices, score in by_fold]
        return stored

    def drop_baseline_mark(self, seed: int) -> None:
        """Layer 0 has now been asked for."""
        stored = self.load(EMBEDDINGS, seed)
        if stored and stored.pop("baseline", False):
            self.write(self.file(EMBEDDINGS, seed).name, stored)

    def scores(self, predictions: Predictions, kind: str = MAIN) -> dict[str, dict[str, float]]:
        """Every metric, by split."""
        metrics_of = self.experiment.metrics_of
        return {split: metrics_of(self.outlines(split, kind), predictions[split]) for split in predictions}

    def outlines(self, split: str, kind: str = MAIN) -> Sequence[Outline]:
        """A split's examples with their right answers. A kind of run may have its own, in ``KIND.json``."""
        outlines, answers = self.experiment.outlines(split), self.read(f"{kind}.json")
        if not answers:
            return outlines
        return [{**outline, "gold": answer} for outline, answer in zip(outlines, answers[split], strict=True)]

    def _dev_by_fold(self, predictions: Sequence[Any], kind: str) -> Iterator[float]:
        """The metric that dev maximises, on each test fold's own dev examples."""
        experiment, outlines = self.experiment, self.outlines("dev", kind)
        assert experiment.fold_of
        starts = np.searchsorted(experiment.fold_of["dev"], range(experiment.outer_folds + 1))
        for start, end in pairwise(starts.tolist()):
            metrics = experiment.metrics_of(outlines[start:end], predictions[start:end])
            yield metrics[experiment.select or experiment.metric]

    def seeds_by_site(self) -> dict[Site, list[int]]:
        """Which runs are stored: single layers in their order, and then mixes."""
        seeds: dict[Site, list[int]] = {}
        for path in self.path.glob("*.json"):
            if not re.fullmatch(_RUN_FILE, path.name):
                continue
            if stored := self.read(path.name):
                layers = stored["mix"]["layers"] if "mix" in stored else [stored["layer"]]
                seeds.setdefault(Site(tuple(layers)), []).append(stored["seed"])
            else:
                log.warning(
                    f"Leaving out {path}, which is damaged. The command that made it writes it again."
                )
        in_order = sorted(seeds, key=lambda site: (site.layer is None, site.layer or 0, site.file_stem))
        return {site: sorted(seeds[site]) for site in in_order}

    def own_files(self) -> list[Path]:
        """The files of dprobe's, or with its names. ``experiment.json`` is last: without it no other can be found."""
        paths = []
        for path in sorted(self.path.iterdir()):
            # Unlike JSON, saved weights do not record their file's name, so a user's copy of them would look sound.
            prefix = "([a-z_]+-)?" if path.suffix == ".json" else ""
            has_our_name = path.name in _SHARED_FILES or re.fullmatch(prefix + _RUN_FILE, path.name)
            if has_our_name or (path.suffix == ".json" and path.name != _EXPERIMENT and is_sound(path)):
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

    def keep_item_attributes(self, columns: ItemColumns) -> None:
        if self.item_columns != columns:
            self.keep(_ITEM_ATTRIBUTES, {"columns": columns})

    def describe(self) -> None:
        """Write ``experiment.json``, unless a sound one is there, and clear away what a killed run left."""
        if not self._described:
            clear_leftovers(self.path)
            if not _read(self.path / _EXPERIMENT):
                _write(self.path / _EXPERIMENT, self.experiment.to_json(), experiment_format(self.experiment))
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
        if stored := _read(file):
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


def in_reading_order(folder: ResultFolder) -> tuple[object, ...]:
    experiment = folder.experiment
    return experiment.model, experiment.data, task_order(experiment.task), experiment.signature


def model_folders(results: Path) -> set[str]:
    """The slug of each model that has results."""
    return {path.parents[_DEPTH - 2].name for path in folder_paths(results)}


def _experiment_files(results: Path) -> list[Path]:
    for depth in range(_DEPTH, -1, -1):
        if files := sorted(results.glob("*/" * depth + _EXPERIMENT)):
            return files
    return []


def _write(path: Path, contents: Mapping[str, Any], version: int = FORMAT) -> dict[str, Any]:
    stored = {"format": version, "file": path.name, **contents}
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
