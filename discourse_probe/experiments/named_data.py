"""Which of the cache's datasets one ``--data`` of stage two means."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from discourse_probe.config.values import split_name
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.naming import is_named, short_name
from discourse_probe.errors import DprobeError
from discourse_probe.store.catalog import Entry
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.store.sources import digests_under, refreshed


def datasets_meant(spec: str, cache: Path, entries: Sequence[Entry]) -> dict[tuple[str, str], Dataset | None]:
    """The name and task of each dataset that is meant. A path is read afresh, and comes with its examples."""
    if is_named(spec, cache):
        return {(entry.data, entry.task): None for entry in entries if entry.data == spec}
    name, source = split_name(spec)
    path, snapshots = Path(source).expanduser().resolve(), Snapshots(cache)
    stored = snapshots.outlines()
    meant = [outline for outline in stored if outline.origin == str(path) and name in (None, outline.name)]
    by_name = [outline for outline in stored if outline.name == (name or spec)]
    if not path.exists():
        return {(outline.name, outline.task): None for outline in meant or by_name}
    if not meant:
        digests = digests_under(path)
        if digests is None:  # a folder without data, which only happens to have the name
            return {(outline.name, outline.task): None for outline in by_name if outline.name == spec}
        # A path that was never extracted stands for the snapshots of its name whose files are the same, or gone.
        for outline in stored:
            is_namesake = outline.name == (name or short_name(path))
            if (
                is_namesake
                and outline.origin
                and (outline.files == digests or not os.path.exists(outline.origin))
            ):
                meant.append(outline)
    extracted = {(entry.data, entry.task) for entry in entries}
    found: dict[tuple[str, str], Dataset | None] = {}
    for outline in meant:
        if (outline.name, outline.task) in extracted:
            dataset = replace(refreshed(outline, Path(source).expanduser(), cache), origin=str(path))
            found[outline.name, outline.task] = dataset
            with suppress(DprobeError):  # a read-only cache is probed all the same
                snapshots.save(dataset)
    return found
