"""Listing and removing stored results."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from discourse_probe.config.declaring import settings_in
from discourse_probe.config.methods import INTERVENTION
from discourse_probe.config.spec import DatasetNames
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import check_writable
from discourse_probe.log import counted, log, size
from discourse_probe.results.edits import stored_edits
from discourse_probe.results.facets import METHOD, NARROWING, facets_of
from discourse_probe.results.filters import SUPERSEDED, Filters, every_matching
from discourse_probe.results.folders import ResultFolder, in_reading_order, is_sound, stored_folders
from discourse_probe.statistics.runs import stored_runs
from discourse_probe.statistics.selection import single_layers
from discourse_probe.store.saved_probes import is_saved

_COPIED = (
    "model",
    "source",
    "commit",
    *settings_in(DatasetNames),
    "task",
    "expectation",
    "protocol",
    "method",
    "probe",
    "pooling",
    "precision",
)
_USUAL = ("standard protocol", "mean pooling", "every token", "fp32")


def listing(root: Path, filters: Filters) -> list[dict[str, Any]]:
    return list(map(_record, _chosen(root, filters)))


def remove(
    root: Path, filters: Filters, confirm: Callable[[list[dict[str, Any]]], bool] | None
) -> list[dict[str, Any]]:
    if not filters:
        raise DprobeError("Say what to remove, with --id, --superseded, --model, --data, --task or the like.")
    folders = _chosen(root, filters)
    records = list(map(_record, folders))
    if not records:
        return []
    for folder in folders:
        check_writable(folder.path)
    if confirm and not confirm(records):
        raise DprobeError("Nothing was removed.")
    for folder in folders:
        for path in folder.own_files():
            if is_saved(path) if path.suffix == ".safetensors" else is_sound(path):
                path.unlink(missing_ok=True)
            elif path.exists():
                log.warning(f"Kept {path}, which is yours, edited or damaged.")
        with suppress(OSError):  # at the first folder that holds something else
            for path in (folder.path, *folder.path.parents[:3]):
                if root in path.parents:
                    path.rmdir()
    freed = sum(record["bytes"] for record in records)
    log.info(f"Removed {counted(len(records), 'result')}, and freed {size(freed)}.")
    return records


def _chosen(root: Path, filters: Filters) -> list[ResultFolder]:
    folders = every_matching(root, filters, strictly=True) if filters else list(stored_folders(root))
    if SUPERSEDED in filters:
        folders = [folder for folder in folders if folder.superseded]
    return sorted(folders, key=in_reading_order)


def _record(listed: ResultFolder) -> dict[str, Any]:
    folder = listed.unread()
    experiment, layers, facets = folder.experiment, single_layers(stored_runs(folder)), facets_of([folder])
    settings = []
    for name in (*NARROWING, "precision", "pooling", *METHOD):
        if name != "probe" and facets[name] and facets[name] not in _USUAL:
            settings.append(facets[name])
    seeds = {seed for runs in layers.values() for seed in runs.seeds if experiment.profile.is_trained}
    is_edited = experiment.method == INTERVENTION.name
    return {
        "id": folder.id,
        **{name: getattr(experiment, name) for name in _COPIED},
        "settings": settings,
        "layers": sorted({edit["layer"] for edit in stored_edits(folder)}) if is_edited else list(layers),
        "seeds": sorted(seeds),
        "superseded": bool(folder.superseded),
        "replaced": folder.superseded,
        "versions": dict(folder.provenance.versions),
        "signature": experiment.signature,
        "bytes": sum(path.stat().st_size for path in folder.own_files()),
        "path": str(folder.path.absolute()),
    }
