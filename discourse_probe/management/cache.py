"""Listing, verifying and deleting what a cache holds. Nothing is deleted that another entry still reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import check_writable
from discourse_probe.files.checksummed import DamagedFile, read_checksummed
from discourse_probe.log import counted, log, progress, size
from discourse_probe.management.logprobs import damaged_logprobs, logprob_record, logprobs_of
from discourse_probe.models.checkpoints import model_text, parse_model
from discourse_probe.models.matching import entries_meant
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.store.catalog import Catalog, Entry, rows_of
from discourse_probe.store.checked import CHECKED
from discourse_probe.store.claims import Claims, exclusively
from discourse_probe.store.features import MANIFEST, FeatureSet, read_manifest, set_folder, shard_files
from discourse_probe.store.logprobs import LOGPROBS, LogprobSet
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.store.upkeep import tidy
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
    logprobs: list[LogprobSet]
    snapshots: list[Dataset]
    """The outlines of the snapshots that no entry reads, such as those that ``score`` saves."""


def choose(options: Options) -> Chosen:
    """Divide a cache's entries into those that the options mean and the others."""
    cache, tasks = options.cache, options.data.task
    models = list(map(model_text, options.models.model))
    datasets = _with_names_of_paths(list(map(str, options.data.data)), cache)
    everything = Catalog(cache).entries()
    outlines = Snapshots(cache).outlines()
    check_tasks(tasks, [*(entry.task for entry in everything), *(outline.task for outline in outlines)])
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
    logprobs = [] if datasets or tasks else logprobs_of(models, cache)
    snapshots, read = [], {(entry.data, entry.task) for entry in everything}
    for outline in [] if models else outlines:
        is_meant = outline.name in (datasets or [outline.name]) and outline.task in (tasks or [outline.task])
        if is_meant and (outline.name, outline.task) not in read:
            snapshots.append(outline)
    others = [entry for entry in everything if entry not in entries]
    return Chosen(entries, others, unused, logprobs, snapshots)


def _with_names_of_paths(datasets: list[str], cache: Path) -> list[str]:
    """The values of ``--data``, and the names that the cache has for those that are paths."""
    if not datasets:
        return []
    origins = {str(Path(dataset).expanduser().resolve()) for dataset in datasets}
    return datasets + [outline.name for outline in Snapshots(cache).outlines() if outline.origin in origins]


def _is_narrowed(options: Options) -> bool:
    return bool(options.models.model or options.data.data or options.data.task)


def _nothing_chosen(cache: Path) -> DprobeError:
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
                shards = _shards_of(entry, features, cache)
        limit = entry.largest_limit()
        records.append(
            {name: getattr(entry, name) for name in (*_LISTED, *FRAMING_OPTIONS)}
            | {"layers": sorted(entry.layers_at(limit)), "limit": limit, "bytes": _bytes_of(shards)}
            | {"status": "complete" if complete else "partial", "folder": str(folder)}
        )
    for folder in chosen.unused:
        manifest = read_manifest(folder) or {}
        records.append(
            {name: manifest.get(name) for name in (*_LISTED, *FRAMING_OPTIONS)}
            | {"layers": [], "limit": None, "bytes": _bytes_of(shard_files(folder))}
            | {"status": "unused", "folder": str(folder)}
        )
    blank = dict.fromkeys((*_LISTED, *FRAMING_OPTIONS))
    for logprobs in chosen.logprobs:
        records.append(blank | logprob_record(logprobs) | {"bytes": _bytes_of(logprobs.files())})
    for outline in chosen.snapshots:
        path = Snapshots(cache).path(outline.name, outline.task)
        records.append(
            blank
            | {"data": outline.name, "task": outline.task, "layers": [], "limit": None}
            | {"bytes": _bytes_of([path]), "status": "examples", "folder": str(path.parent)}
        )
    return records


def verify(options: Options) -> list[dict[str, Any]]:
    cache = options.cache
    if not any((cache / name).is_dir() for name in ("catalog", "features", "datasets", LOGPROBS)):
        raise DprobeError(f"There is no cache in {cache}. Name it with --cache.")
    chosen = choose(options)
    problems = dict(_damaged_records(cache)) | dict(damaged_logprobs(chosen.logprobs))
    is_empty = not (chosen.entries or chosen.unused or chosen.logprobs or chosen.snapshots)
    if _is_narrowed(options) and is_empty and not problems:
        raise _nothing_chosen(cache)
    sets: dict[Path, list[Entry]] = {folder: [] for folder in chosen.unused}
    for entry in chosen.entries:
        sets.setdefault(set_folder(cache, entry.features), []).append(entry)
    sizes = {folder: _bytes_of(shard_files(folder)) // 10**6 for folder in sets}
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


def _bytes_of(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(OSError):
            total += path.stat().st_size
    return total


def _shards_of(entry: Entry, features: FeatureSet, cache: Path) -> list[Path]:
    return [features.folder / name for name in features.shard_names(rows_of(Catalog(cache).index(entry)))]


def _lacks_rows(entry: Entry, features: FeatureSet, cache: Path) -> bool:
    """Whether features of a finished entry are gone. An unfinished one lacks nothing that it ever had."""
    index = Catalog(cache).index(entry)
    dataset = Snapshots(cache).load(entry.data, entry.task)
    return bool(entry.shards) and entry.lacks_rows(index, dataset, features)


def remove_features(
    options: Options, confirm: Callable[[list[dict[str, Any]], int], bool] | None
) -> list[dict[str, Any]]:
    """Delete the chosen features, and return their listing. ``confirm`` gets that and the bytes to be freed."""
    cache, unused = options.cache, options.action.unused
    if not _is_narrowed(options) and not unused:
        raise DprobeError("Say what to remove, with --model, --data, --task or --unused.")
    catalog, chosen = Catalog(cache), choose(options)
    if unused:
        chosen = replace(
            chosen, entries=[], others=[*chosen.entries, *chosen.others], logprobs=[], snapshots=[]
        )
    known = {catalog.path(entry) for entry in (*chosen.entries, *chosen.others)}
    damaged = sorted(set(cache.glob("catalog/*-????????????.jsonl")) - known)
    if damaged:
        raise DprobeError(
            f"{damaged[0]} is damaged, so there is no telling which features it needs. Run its dprobe extract "
            f"again, or delete that file."
        )
    records = listing(chosen, cache)
    if not records:
        if unused:
            return []
        raise _nothing_chosen(cache)
    check_writable(cache)
    sets = sorted({*chosen.unused, *(set_folder(cache, entry.features) for entry in chosen.entries)})
    files = _files(chosen, sets, cache)
    freed = _bytes_of(files)
    if confirm and not confirm(records, freed):
        raise DprobeError("Nothing was removed.")
    tidy(cache)
    with ExitStack() as locks:
        for folder in filter(Path.exists, sets):
            locks.enter_context(exclusively(folder))
            if Claims(folder).taken():
                raise DprobeError(
                    f"An extraction is writing to {folder}. Wait for it, or stop it. Nothing was removed."
                )
        now = Catalog(cache).entries()
        if sorted(map(repr, now)) != sorted(map(repr, [*chosen.entries, *chosen.others])):
            raise DprobeError("The cache has changed meanwhile. Nothing was removed; run this again.")
        for path in files:
            path.unlink(missing_ok=True)
    for folder in (*sets, *(logprobs.folder for logprobs in chosen.logprobs)):
        with suppress(OSError):
            folder.rmdir()
    log.info(f"Removed {counted(len(files), 'file')}, and freed {size(freed)}.")
    return records


def _files(chosen: Chosen, sets: list[Path], cache: Path) -> list[Path]:
    """The files to delete. Entries come first, so that an interruption never leaves one without its shards."""
    files = [Catalog(cache).path(entry) for entry in chosen.entries]
    for folder in sets:
        users = [entry for entry in chosen.others if set_folder(cache, entry.features) == folder]
        features = FeatureSet(folder, check="none")
        needed = {path for entry in users for path in _shards_of(entry, features, cache)}
        if users:
            needed |= {error.path for error in features.damaged}
        files += [path for path in shard_files(folder) if path not in needed]
        if not users:
            files += [folder / MANIFEST, folder / CHECKED]
    files += [path for logprobs in chosen.logprobs for path in logprobs.files()]
    still_read = {(entry.data, entry.task) for entry in chosen.others}
    for data, task in {(entry.data, entry.task) for entry in chosen.entries} - still_read:
        files.append(Snapshots(cache).path(data, task))
    files += [Snapshots(cache).path(outline.name, outline.task) for outline in chosen.snapshots]
    return [path for path in files if path.exists()]
