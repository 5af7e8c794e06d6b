"""Deleting features that are no longer wanted, and nothing that another entry still reads."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import check_writable
from discourse_probe.log import counted, log, size
from discourse_probe.management.cache import (
    Chosen,
    bytes_of,
    choose,
    is_narrowed,
    listing,
    nothing_chosen,
    shards_of,
)
from discourse_probe.store.catalog import Catalog
from discourse_probe.store.checked import CHECKED
from discourse_probe.store.claims import Claims, exclusively
from discourse_probe.store.features import MANIFEST, FeatureSet, set_folder, shard_files
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.store.upkeep import tidy


def remove_features(
    options: Options, confirm: Callable[[list[dict[str, Any]], int], bool] | None
) -> list[dict[str, Any]]:
    """Delete the chosen features, and return their listing. ``confirm`` gets that and the bytes to be freed."""
    cache = options.cache
    unused = options.action.unused
    if not is_narrowed(options) and not unused:
        raise DprobeError("Say what to remove, with --model, --data, --task or --unused.")
    catalog = Catalog(cache)
    chosen = choose(options)
    if unused:
        chosen = replace(chosen, entries=[], others=[*chosen.entries, *chosen.others])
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
        raise nothing_chosen(cache)
    check_writable(cache)
    sets = sorted({*chosen.unused, *(set_folder(cache, entry.features) for entry in chosen.entries)})
    files = _files(chosen, sets, cache)
    freed = bytes_of(files)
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
    for folder in sets:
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
        needed = {path for entry in users for path in shards_of(entry, features, cache)}
        if users:
            needed |= {error.path for error in features.damaged}
        files += [path for path in shard_files(folder) if path not in needed]
        if not users:
            files += [folder / MANIFEST, folder / CHECKED]
    still_read = {(entry.data, entry.task) for entry in chosen.others}
    for data, task in {(entry.data, entry.task) for entry in chosen.entries} - still_read:
        files.append(Snapshots(cache).path(data, task))
    return [path for path in files if path.exists()]
