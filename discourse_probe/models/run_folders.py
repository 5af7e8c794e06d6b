"""The checkpoints that ``--model`` and ``--revision`` stand for, such as those in a folder that Trainer wrote."""

import json
import os
import re
import shlex
import zipfile
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from discourse_probe.config.objects import Loaded
from discourse_probe.config.options import ModelOptions
from discourse_probe.config.values import split_name
from discourse_probe.errors import DprobeError
from discourse_probe.log import counted, log
from discourse_probe.models.checkpoints import (
    ADAPTER_CONFIG,
    CONFIG,
    ModelSpec,
    is_model_folder,
    parse_model,
    read_config,
)
from discourse_probe.models.training_steps import step_in

_WEIGHT_FILES = re.compile(r"(adapter_|pytorch_)?model\.(safetensors|bin)(\.index\.json)?")
_TOKENIZER_FILES = ("tokenizer*", "vocab*", "*.model", "*.spm")
_BEING_WRITTEN = "tmp-"
"""How some versions of Trainer name a checkpoint until it is whole."""


def at_revisions(options: ModelOptions) -> list[str | Loaded]:
    """Each ``--model`` at each ``--revision``."""
    if not options.revision:
        return list(options.model)
    if not options.model:
        raise DprobeError("--revision needs the --model that it is a revision of.")
    models: list[str | Loaded] = []
    for model in options.model:
        name, source = (None, "a loaded model") if isinstance(model, Loaded) else split_name(model)
        if isinstance(model, Loaded) or "@" in source or parse_model(model).local:
            raise DprobeError(
                f"Revisions apply to a Hub id without one of its own, and {source} is not that."
            )
        for revision in options.revision:
            models.append(f"{name}@{revision}={source}@{revision}" if name else f"{source}@{revision}")
    return models


def checkpoint_pattern(spec: ModelSpec) -> tuple[Path, str] | None:
    """The folder and the pattern of its subfolders, where a model may stand for several checkpoints."""
    path = Path(spec.source)
    if not spec.local or is_model_folder(path):
        return None
    return (path.parent, path.name) if "*" in path.name and not path.exists() else (path, "*")


def is_checkpoint_in(path: Path, folder: Path, pattern: str) -> bool:
    is_named_so = fnmatchcase(path.name, pattern) and not path.name.startswith((_BEING_WRITTEN, "."))
    return path.parent == folder and is_named_so and step_in(path.name) is not None


def each_checkpoint(spec: ModelSpec, has_tokenizer: bool) -> list[ModelSpec]:
    """A run's whole checkpoints in training order, or else the one model. ``has_tokenizer`` is for ``--tokenizer``."""
    if not (meant := checkpoint_pattern(spec)):
        if spec.local and (unused := _subfolders(Path(spec.source), "checkpoint-*")):
            pattern = shlex.quote(os.path.join(spec.source, "checkpoint-*"))
            log.info(
                f"{spec.name} is itself a model. For its {counted(len(unused), 'checkpoint')}, give --model {pattern}."
            )
        return [spec]
    folder, pattern = meant
    paths = _subfolders(folder, pattern)
    if not paths and folder != Path(spec.source):
        raise DprobeError(f"{folder} has no checkpoint that matches {pattern}.")
    if not paths:
        return [spec]
    flaws = {path: _flaw(path, has_tokenizer) for path in paths}
    if all(flaws.values()):
        raise DprobeError(f"No checkpoint in {folder} can be used. {paths[-1].name} {flaws[paths[-1]]}.")
    checkpoints = []
    for path, flaw in flaws.items():
        if flaw:
            log.warning(f"Leaving out {path}, which {flaw}.")
            continue
        checkpoint = parse_model(str(path))
        if spec.named:
            checkpoint = replace(checkpoint, name=f"{spec.name}@{path.name}", named=True)
        checkpoints.append(checkpoint)
    return [checkpoints[-1].untrained(spec.random_seed)] if spec.random_seed else checkpoints


def run_tokenizer(spec: ModelSpec) -> str | None:
    """The run's folder, where that has the tokenizer which a checkpoint in it lacks. An adapter has its base's."""
    path = Path(spec.source)
    is_checkpoint = spec.local and step_in(path.name) and (path / CONFIG).is_file()
    return (
        str(path.parent)
        if is_checkpoint and not _has_tokenizer(path) and _has_tokenizer(path.parent)
        else None
    )


def _has_tokenizer(folder: Path) -> bool:
    return any(path.is_file() for pattern in _TOKENIZER_FILES for path in folder.glob(pattern))


def _subfolders(folder: Path, pattern: str) -> list[Path]:
    paths = [path for path in folder.glob("*") if is_checkpoint_in(path, folder, pattern) and path.is_dir()]
    return sorted(paths, key=lambda path: step_in(path.name) or ("", 0))


def _flaw(checkpoint: Path, has_tokenizer: bool) -> str | None:
    """Why a checkpoint cannot be loaded, as when it is still being written."""
    if not is_model_folder(checkpoint):
        return f"has no {CONFIG}"
    weights = [path for path in checkpoint.iterdir() if _WEIGHT_FILES.fullmatch(path.name)]
    if not weights:
        return "has no weights"
    for path in [*weights, *checkpoint.glob("*config.json"), *checkpoint.glob("tokenizer.json")]:
        if not _is_whole(path):
            return f"has an incomplete {path.name}"
    is_adapter = (checkpoint / ADAPTER_CONFIG).is_file()
    if not (has_tokenizer or is_adapter or _has_tokenizer(checkpoint) or _has_tokenizer(checkpoint.parent)):
        return "has no tokenizer, and nor has the run's folder: name one with --tokenizer"
    return None


def _is_whole(path: Path) -> bool:
    """Whether a file was written to its end, and for an index each of its shards. No weights are read."""
    try:
        if path.name.endswith(".index.json"):
            return all(
                _is_whole(path.parent / name) for name in set(read_config(path)["weight_map"].values())
            )
        with path.open("rb") as file:
            if path.suffix == ".json":
                return file.read().rstrip().endswith(b"}")
            start, size = file.read(8), path.stat().st_size
            if path.suffix == ".bin":  # torch wrote no zip files before its version 1.6
                return zipfile.is_zipfile(file) or start.startswith(b"\x80")
            header_size = int.from_bytes(start, "little")
            tensors = json.loads(file.read(min(header_size, size)))
        tensors.pop("__metadata__", None)
        return bool(size >= 8 + header_size + max(tensor["data_offsets"][1] for tensor in tensors.values()))
    except (DprobeError, OSError, ValueError, KeyError, TypeError, AttributeError):
        return False
