"""Features that stage two refuses: those of a model that has changed since, and those that were stored wrongly."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from discourse_probe.data.datasets import Dataset
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.missing_features import command_for, title
from discourse_probe.experiments.queries import Query
from discourse_probe.extraction.outdated import changed_source, storage_fault
from discourse_probe.log import log
from discourse_probe.models.checkpoints import newest_download, parse_model
from discourse_probe.models.hub import COMMIT_LENGTH
from discourse_probe.store.catalog import Catalog, Entry


def without_stale(
    chosen: Sequence[tuple[Entry, Dataset]], cached: Sequence[Entry], query: Query
) -> list[tuple[Entry, Dataset]]:
    """Stale features are an error if their model was named, or if there are no others."""
    usable, obstacles = [], []
    for entry, dataset in chosen:
        successor = _successor(entry, cached, query)
        cause = f"the name now stands for {successor.source}" if successor else _staleness(entry, query.cache)
        if cause:
            pooling, wanted = query.pooling_for(entry), entry
            if successor:
                wanted = replace(entry, source=successor.source, tokenizer_source=successor.tokenizer_source)
            unusual = None if pooling == entry.default_pooling else pooling
            command = command_for(wanted, dataset, query, query.limit or entry.largest_limit(), unusual)
            obstacles.append(f"The features of {title(entry)} are not used: {cause}. Run:\n  {command}")
        else:
            usable.append((entry, dataset))
    if obstacles and (query.models or not usable):
        raise DprobeError(obstacles[0])
    for obstacle in obstacles:
        log.warning(obstacle)
    for model in sorted({entry.model for entry, _ in usable}):
        commits = sorted({entry.commit[:8] for entry, _ in usable if entry.model == model})
        if len(commits) > 1:
            log.warning(f"The features of {model} come from different weights: {', '.join(commits)}.")
    return usable


def _successor(entry: Entry, cached: Sequence[Entry], query: Query) -> Entry | None:
    """The entry of another model that was given this one's name since, unless the query says which it means."""
    if any(model != entry.model and parse_model(model).name == entry.model for model in query.models):
        return None
    namesakes = [other for other in cached if other.model == entry.model]
    latest = max(namesakes, key=lambda other: Catalog(query.cache).path(other).stat().st_mtime_ns)
    return latest if latest.source != entry.source and latest.commit != entry.commit else None


def _staleness(entry: Entry, cache: Path) -> str | None:
    if changed := changed_source(entry, cache):
        return f"{changed} has changed since they were extracted"
    if not entry.local and len(entry.commit) == COMMIT_LENGTH:
        spec = parse_model(entry.source)
        with suppress(OSError, ValueError, DprobeError):
            if newest_download(spec) not in (None, entry.commit):
                return (
                    f"{entry.source} has changed since they were extracted. To keep them, extract with "
                    f"--model {entry.model}={spec.source}@{entry.commit}, which encodes nothing; or take the new ones"
                )
    return storage_fault(entry, cache)
