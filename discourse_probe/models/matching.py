"""Which of the models in a cache or a results folder a ``--model`` means."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from discourse_probe.errors import DprobeError
from discourse_probe.log import log
from discourse_probe.models.checkpoints import (
    ModelSpec,
    is_model_folder,
    newest_download,
    parse_model,
    resolve_model,
)
from discourse_probe.models.run_folders import checkpoint_pattern, is_checkpoint_in
from discourse_probe.models.training_steps import training_step
from discourse_probe.store.catalog import Entry


class StoredModel(NamedTuple):
    name: str
    source: str | None
    """None where it was not recorded."""
    commit: str


def entries_meant(asked: str, entries: Sequence[Entry], cache: Path) -> list[Entry]:
    models = [StoredModel(entry.model, entry.source, entry.commit) for entry in entries]
    meant = models_meant(asked, models, cache)
    return [entry for entry, model in zip(entries, models, strict=True) if model in meant]


def models_meant(asked: str, stored: Iterable[StoredModel], cache: Path | None) -> set[StoredModel]:
    """A name finds its model. But a folder, or ``NAME=ID``, never finds other weights that only share its name."""
    spec, stored = parse_model(asked), set(stored)
    if os.path.isdir(spec.source) and (checkpoints := _checkpoints(spec, stored)):
        return checkpoints
    return _one_model(asked, spec, stored, cache) or _checkpoints(spec, stored)


def _checkpoints(spec: ModelSpec, stored: set[StoredModel]) -> set[StoredModel]:
    """Those of a run's folder, which may be gone by now; of a run's name; or of a pattern such as ``ID@step*``."""
    in_folder, meant = checkpoint_pattern(spec), set()
    if spec.random_seed or (spec.local and not in_folder):
        return set()
    for model in stored:
        if not training_step(model.name, model.source):
            continue
        is_there = in_folder and is_checkpoint_in(Path(model.source or ""), *in_folder)
        # A Hub id alone is its main branch.
        is_of_run = model.name.rpartition("@")[0] == spec.name and not (model.source or "").startswith(
            f"{spec.name}@"
        )
        if is_there or (not spec.local and (fnmatchcase(model.name, spec.name) or is_of_run)):
            meant.add(model)
    return meant


def _one_model(asked: str, spec: ModelSpec, stored: set[StoredModel], cache: Path | None) -> set[StoredModel]:
    namesakes = {model for model in stored if model.name == asked}
    namesakes = namesakes or {model for model in stored if model.name == spec.name}
    from_there = {model for model in stored if model.source == spec.location}
    if not (is_model_folder(Path(spec.source)) if spec.local else spec.named):
        _note_other_folder(spec, namesakes - from_there)
        return namesakes or from_there
    meant = {model for model in namesakes if model.source in (None, spec.location)}
    if meant != namesakes:
        commit = _present_commit(spec, cache)
        meant |= {model for model in namesakes if model.commit == commit}
    return meant or from_there


def _present_commit(spec: ModelSpec, cache: Path | None) -> str | None:
    with suppress(OSError, ValueError, DprobeError):
        return resolve_model(spec, cache).commit if spec.local else newest_download(spec)
    return None


def _note_other_folder(spec: ModelSpec, models: set[StoredModel]) -> None:
    """Where a name that was made from a folder is used away from that folder."""
    for source in sorted({model.source or "" for model in models}):
        if Path(source).is_absolute() and (spec.local or source.endswith(f"/{spec.name}")):
            log.info(f"Using the {spec.name} that came from {source}.")
