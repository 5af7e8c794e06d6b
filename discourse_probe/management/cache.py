"""Listing and verifying what a cache holds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.options import Options
from discourse_probe.data.datasets import AddedDatasets
from discourse_probe.errors import DprobeError
from discourse_probe.files.checksummed import DamagedFile, read_checksummed
from discourse_probe.log import progress
from discourse_probe.models.checkpoints import model_text, parse_model
from discourse_probe.models.matching import entries_meant
from discourse_probe.store.catalog import Catalog, Entry, rows_of
from discourse_probe.store.features import MANIFEST, FeatureSet, read_manifest, set_folder, shard_files
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.tasks import check_tasks

_LISTED = ("model", "commit", "data", "task", "protocol", "precision", "max_tokens", "poolings")
_SET_FOLDERS = f"features/{'[0-9a-f]' * 32}/"


@dataclass(frozen=True)
class Chosen:
    """The part of a cache that ``--model``, ``--data`` and ``--task`` mean."""

    entries: list[Entry]
    others: list[Entry]
    unused: list[Path]
    """Feature sets that no entry refers to, as after a model's weights were replaced."""


def choose(options: Options) -> Chosen:
    """Divide a cache's entries into those that the options mean and the others."""
    cache = options.cache
    tasks = options.data.task
    models = list(map(model_text, options.models.model))
    datasets = _with_names_of_paths(list(map(str, options.data.data)), cache)
    everything = Catalog(cache).entries()
    check_tasks(tasks, (entry.task for entry in everything))
    entries = everything
    if models:
        meant = [entry for model in models for entry in entries_meant(model, everything, cache)]
        entries = [entry for entry in entries if entry in meant]
    if datasets:
        entries = [entry for entry in entries if entry.data in datasets]
    if tasks:
        entries = [entry for entry in entries if entry.task in tasks]

    unused = []
    model_names = {entry.model for entry in entries} | {parse_model(model).name for model in models}
    if not datasets and not tasks:
        used = {set_folder(cache, entry.features) for entry in everything}
        unused = [folder for folder in sorted(cache.glob(_SET_FOLDERS)) if folder not in used]
    if models:
        unused = [folder for folder in unused if (read_manifest(folder) or {}).get("model") in model_names]
    return Chosen(entries, [entry for entry in everything if entry not in entries], unused)


def _with_names_of_paths(datasets: list[str], cache: Path) -> list[str]:
    """The values of ``--data``, and the names that the cache has for those that are paths."""
    if not datasets:
        return []
    origins = {str(Path(dataset).expanduser().resolve()) for dataset in datasets}
    return datasets + [outline.name for outline in Snapshots(cache).outlines() if outline.origin in origins]


def is_narrowed(options: Options) -> bool:
    return bool(options.models.model or options.data.data or options.data.task)


def nothing_chosen(cache: Path) -> DprobeError:
    return DprobeError(f"The cache in {cache} has no such features. dprobe cache list shows what it has.")


def listing(chosen: Chosen, cache: Path) -> list[dict[str, Any]]:
    records = []
    for entry in chosen.entries:
        folder = set_folder(cache, entry.features)
        shards = [folder / name for name in entry.shards]
        complete = bool(shards) and all(path.exists() for path in shards)
        if not complete:  # only then are the shards opened, which takes a while in a large cache
            with suppress(DamagedFile):
                features = FeatureSet(folder, check="none")
                complete = bool(shards) and not _lacks_rows(entry, features, cache)
                shards = shards_of(entry, features, cache)
        limit = entry.largest_limit()
        records.append(
            {name: getattr(entry, name) for name in (*_LISTED, *FRAMING_OPTIONS)}
            | {"layers": sorted(entry.layers_at(limit)), "limit": limit, "bytes": bytes_of(shards)}
            | {"status": "complete" if complete else "partial", "folder": str(folder)}
        )
    for folder in chosen.unused:
        manifest = read_manifest(folder) or {}
        records.append(
            {name: manifest.get(name) for name in (*_LISTED, *FRAMING_OPTIONS)}
            | {"layers": [], "limit": None, "bytes": bytes_of(shard_files(folder))}
            | {"status": "unused", "folder": str(folder)}
        )
    return records


def verify(options: Options) -> list[dict[str, Any]]:
    """Read everything, and check every digest. Returns the ``path`` and ``problem`` of each damaged file."""
    cache = options.cache
    if not any((cache / name).is_dir() for name in ("catalog", "features", "datasets")):
        raise DprobeError(f"There is no cache in {cache}. Name it with --cache.")
    chosen = choose(options)
    problems = dict(_damaged_records(cache))
    if is_narrowed(options) and not (chosen.entries or chosen.unused or problems):
        raise nothing_chosen(cache)
    sets: dict[Path, list[Entry]] = {folder: [] for folder in chosen.unused}
    for entry in chosen.entries:
        sets.setdefault(set_folder(cache, entry.features), []).append(entry)
    sizes = {folder: bytes_of(shard_files(folder)) // 10**6 for folder in sets}
    with progress("Checking", sum(sizes.values()), "MB") as advance:
        for folder, entries in sets.items():
            problems |= _damaged_features(folder, entries, cache)
            advance(sizes[folder])
    return [{"path": str(path), "problem": problem} for path, problem in problems.items()]


def _damaged_records(cache: Path) -> Iterator[tuple[Path, str]]:
    for path in sorted([*cache.glob("catalog/*.jsonl"), *cache.glob("snapshots/*.jsonl")]):
        try:
            read_checksummed(path)
        except DamagedFile:
            yield path, "it does not match its digest"
    added = AddedDatasets(cache)
    for name in added.names():
        for task in added.tasks(name):
            try:
                added.load(name, task)
            except DprobeError as error:
                yield added.root / name / task, str(error).rstrip(".")


def _damaged_features(folder: Path, entries: Sequence[Entry], cache: Path) -> dict[Path, str]:
    features = FeatureSet(folder, check="all")
    problems = {error.path: error.cause for error in features.damaged}
    if shard_files(folder) and not read_manifest(folder):
        problems[folder / MANIFEST] = "it is missing, or does not match its folder's name"
    for entry in entries:
        snapshot = Snapshots(cache).path(entry.data, entry.task)
        if not snapshot.exists():
            problems[snapshot] = "it is missing"
        with suppress(DamagedFile):
            if _lacks_rows(entry, features, cache):
                lost = [folder / name for name in entry.shards if not (folder / name).exists()]
                problems |= dict.fromkeys(lost, "it is missing")
                if not lost and not features.damaged:
                    problems[Catalog(cache).path(entry)] = "some of its features are missing"
    return problems


def bytes_of(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(OSError):
            total += path.stat().st_size
    return total


def shards_of(entry: Entry, features: FeatureSet, cache: Path) -> list[Path]:
    return [features.folder / name for name in features.shard_names(rows_of(Catalog(cache).index(entry)))]


def _lacks_rows(entry: Entry, features: FeatureSet, cache: Path) -> bool:
    """Whether features of a finished entry are gone. An unfinished one lacks nothing that it ever had."""
    index = Catalog(cache).index(entry)
    dataset = Snapshots(cache).load(entry.data, entry.task)
    return bool(entry.shards) and entry.lacks_rows(index, dataset, features)
