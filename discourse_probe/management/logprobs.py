"""The cached log-probabilities, as ``dprobe cache`` sees them. They belong to a model, and to no dataset or task."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from discourse_probe.files.checksummed import DamagedFile, read_checksummed
from discourse_probe.models.matching import StoredModel, models_meant
from discourse_probe.store.logprobs import LogprobSet, logprob_sets


def logprobs_of(models: Sequence[str], cache: Path) -> list[LogprobSet]:
    """The sets of these models, or without any, all sets."""
    sets = logprob_sets(cache)
    if not models:
        return sets
    owners = {}
    for logprobs in sets:
        if header := logprobs.description():
            owners[logprobs] = StoredModel(header["model"], header["source"], header["settings"]["commit"])
    meant = {owner for model in models for owner in models_meant(model, owners.values(), cache)}
    return [logprobs for logprobs, owner in owners.items() if owner in meant]


def logprob_record(logprobs: LogprobSet) -> dict[str, Any]:
    """The fields of a listing that apply, but for ``bytes``."""
    header = logprobs.description()
    settings = header.get("settings", {})
    record = {name: settings.get(name) for name in ("commit", "precision", "chat")}
    record |= {"model": header.get("model"), "layers": [], "limit": None}
    return record | {"status": "log-probabilities", "folder": str(logprobs.folder)}


def damaged_logprobs(sets: Sequence[LogprobSet]) -> Iterator[tuple[Path, str]]:
    for logprobs in sets:
        for path in logprobs.files():
            try:
                read_checksummed(path)
            except DamagedFile:
                yield (
                    path,
                    "it does not match its digest; delete it, and its texts are scored again when needed",
                )
