"""Clearing away what killed commands have left in a cache."""

from contextlib import suppress
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import clear_leftovers
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.store.claims import Claims, exclusively


def tidy(cache: Path) -> None:
    """Clear a cache's leftovers. It touches nothing of a living process, and nothing in a read-only cache."""
    AddedDatasets(cache).recover()
    folders = [cache, *(cache / name for name in ("catalog", "snapshots", "checkpoints"))]
    for folder in (*folders, *cache.glob("features/*/"), *cache.glob("downloads/**/")):
        clear_leftovers(folder)
        if (folder / ".lock").exists() or any(folder.glob(".claim-*")):
            with suppress(DprobeError, OSError), exclusively(folder, wait=False):
                Claims(folder).taken()
