"""The options that choose among stored results."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from discourse_probe.config.declaring import flag
from discourse_probe.config.methods import INTERVENTION, METHOD_OPTIONS, METHOD_PROFILES, PROBING
from discourse_probe.config.objects import Rows
from discourse_probe.config.spec import FILTERS, plain_value
from discourse_probe.config.training import GRID_AXES, TRAINING_OPTIONS
from discourse_probe.config.values import split_name
from discourse_probe.data.suites import ALL_SUITES, SUITES
from discourse_probe.errors import DprobeError
from discourse_probe.log import counted, log
from discourse_probe.models.matching import StoredModel, models_meant
from discourse_probe.results.folders import ResultFolder, stored_folders
from discourse_probe.results.grids import Grid, telling_parts
from discourse_probe.store.naming import short_name
from discourse_probe.store.sources import digests_under
from discourse_probe.tasks import check_tasks

Filters = Mapping[str, Sequence[Any]]
"""For some options, the values that a result may have."""
SUPERSEDED = "superseded"
_NAMING_EDITS = ("id", "method", "probe", "edit", "component", "along")
"""With one of these options, an intervention that matches was asked for."""
_SUGGESTED = (
    *("model", "data", "task", "probe"),
    *(name for name in FILTERS if name not in ("commit", "where")),
    *METHOD_OPTIONS,
    *(name for name in TRAINING_OPTIONS if name not in GRID_AXES),
    "commit",
)
"""The options that a message suggests, in that order."""


@dataclass(frozen=True)
class ProbeVersion:
    """One definition of a user's own probe. Its name alone means every definition."""

    name: str
    definition: str

    def __str__(self) -> str:
        return f"{self.name} (definition {self.definition})"


def matching(root: Path, filters: Filters, with_edits: bool = False) -> list[ResultFolder]:
    """The stored results that pass the filters. Each value must have some.

    Superseded ones count only where they are asked for: by that option, or by an id or a commit.
    Interventions count only ``with_edits``.
    """
    return current_matching(root, filters, with_edits)[0]


def current_matching(
    root: Path, filters: Filters, with_edits: bool = False
) -> tuple[list[ResultFolder], list[str]]:
    """The ``matching`` results, with the note on superseded ones that are left out."""
    folders = every_matching(root, filters)
    if not with_edits:
        others = [folder for folder in folders if folder.experiment.method != INTERVENTION.name]
        check_not_edited(folders if not others or filters.keys() & _NAMING_EDITS else [])
        folders = others
    current = [folder for folder in folders if not folder.superseded]
    if len(current) == len(folders) or any(name in filters for name in (SUPERSEDED, "id", "commit")):
        return folders, []
    replaced = " and ".join(dict.fromkeys(words for folder in folders for words in folder.superseded))
    if not current:
        raise DprobeError(
            f"Those results are all superseded: {replaced} have been replaced. Run dprobe "
            f"{folders[0].experiment.profile.command} again, or add --superseded."
        )
    note = (
        f"Using the current results. Left out {counted(len(folders) - len(current), 'superseded result')}, since "
        f"{replaced} have been replaced. Add --superseded to have those too."
    )
    log.info(note)
    return current, [note]


def check_not_edited(folders: Sequence[ResultFolder]) -> None:
    if any(folder.experiment.method == INTERVENTION.name for folder in folders):
        raise DprobeError(
            "An intervention has a score for each edited site, tested against its own random edits, and so is not "
            "compared or listed by example. See dprobe report; or for the untouched answers, run dprobe score."
        )


def every_matching(root: Path, filters: Filters, strictly: bool = False) -> list[ResultFolder]:
    """Superseded results count too. Unless ``strictly``, a setting narrows only the probes that have it."""
    folders = list(stored_folders(root))
    if not folders:
        raise DprobeError(
            f"{root} has no results. Run {command_meant(filters)} first, or name the folder with --results."
        )
    check_tasks(filters.get("task", ()), (folder.experiment.task for folder in folders))
    for name, values in filters.items():
        if name == SUPERSEDED:
            continue
        kept: set[ResultFolder] = set()
        for value in values:
            fitting = having(folders, name, value)
            if not fitting:
                choices = ", ".join(sorted({_shown(_value(folder, name)) for folder in folders} - {"None"}))
                held = "" if value is True else f" It has: {choices or 'none'}."
                raise DprobeError(
                    f"{root} has no such results with {' '.join(_as_words(name, value))}.{held} "
                    f"Run {command_meant(filters)} first."
                )
            kept.update(fitting)
        if name in (*TRAINING_OPTIONS, *METHOD_OPTIONS) and not strictly:
            kept.update(having(folders, name, None))
        folders = [folder for folder in folders if folder in kept]
    return folders


def command_meant(filters: Filters) -> str:
    """For a message: the command that makes the results that some filters ask for."""
    named = [*filters.get("method", ()), *filters.get("probe", ())]
    commands = [METHOD_PROFILES.get(str(name), PROBING).command for name in named]
    for name in sorted(filters.keys() & METHOD_OPTIONS.keys()):
        commands.append(
            next(profile.command for profile in METHOD_PROFILES.values() if name in profile.options)
        )
    return f"dprobe {' or '.join(dict.fromkeys(commands)) or PROBING.command}"


def choices_among(grids: Sequence[Grid]) -> str:
    """For a message: a line for each grid, with options that choose it and what else tells it from the others."""
    lines = []
    for grid, differences in zip(grids, telling_parts(grids), strict=True):
        words, rivals = [], [other[0] for other in grids]
        for name in _SUGGESTED:
            value = _value(grid[0], name)
            remaining = [folder for folder in rivals if _value(folder, name) == value]
            if value and len(remaining) < len(rivals):
                words += _as_words(name, value)
                rivals = remaining
        options = shlex.join(words if len(rivals) == 1 else ["--id", grid[0].id])
        lines.append(f"\n  {options}    ({differences}; in {grid[0].path})")
    return "".join(sorted(lines))


def having(folders: Sequence[ResultFolder], name: str, value: Any) -> list[ResultFolder]:
    """The folders that one value of one option means."""
    if name == "model":
        meant = models_meant(value, map(_model_of, folders), None)
        return [folder for folder in folders if _model_of(folder) in meant]
    if name == "data" and value == ALL_SUITES:
        return _with_data(folders, value) or [
            folder for folder in folders if folder.experiment.data in SUITES
        ]
    if name == "data" and isinstance(value, str):
        return _with_data(folders, value) or (_with_joined_data(folders, value) if "+" in value else [])
    return [folder for folder in folders if _has(folder, name, value)]


def _has(folder: ResultFolder, name: str, value: Any) -> bool:
    spec = folder.experiment
    if isinstance(value, ProbeVersion):
        return (spec.probe, spec.settings.get("definition")) == (value.name, value.definition)
    if name == "commit":
        return bool(value.lstrip("#")) and spec.commit.startswith(value.lstrip("#"))
    if name == "expectation":
        return "".join(value.split()) == "".join((spec.expectation or "").split())
    if name == "max_tokens":  # one limit stands for all of a task's
        return bool(spec.max_tokens) and list(spec.max_tokens) in (value, value * len(spec.max_tokens))
    return bool(_value(folder, name) == (value.name if isinstance(value, Rows) else value))


def _model_of(folder: ResultFolder) -> StoredModel:
    return StoredModel(folder.experiment.model, folder.experiment.source, folder.experiment.commit)


def _with_data(folders: Sequence[ResultFolder], spec: str) -> list[ResultFolder]:
    """A path means what was read from it. Failing that it goes by its name, unless another living path has that."""
    name, source = split_name(spec)
    path = Path(source).expanduser().resolve()
    wanted = name or (short_name(path) if path.is_file() or os.sep in source else source)
    namesakes = [folder for folder in folders if folder.experiment.data == wanted]
    candidates = namesakes if name else folders
    from_here = [folder for folder in candidates if folder.experiment.origin == str(path)]
    digests = digests_under(path) if path.exists() and not from_here else None
    if not digests:
        return from_here or namesakes
    origins = {folder.experiment.origin for folder in namesakes}
    rivals = {origin for origin in origins if origin and digests_under(Path(origin)) not in (None, digests)}
    return [folder for folder in namesakes if folder.experiment.origin not in rivals]


def _with_joined_data(folders: Sequence[ResultFolder], spec: str) -> list[ResultFolder]:
    """``B+A`` is ``A+B``, and its parts may be paths."""
    names = []
    for part in spec.split("+"):
        names.append(split_name(part)[0] or (short_name(Path(part)) if os.path.exists(part) else part))
    return [folder for folder in folders if folder.experiment.data == "+".join(sorted(names))]


def _value(folder: ResultFolder, name: str) -> Any:
    if name == "id":
        return folder.id
    if name == "commit":
        return folder.experiment.commit[:8]
    if name in TRAINING_OPTIONS:
        return folder.experiment.settings.get(name)
    if name in METHOD_OPTIONS:
        return plain_value(folder.experiment.settings.get(name))
    value = getattr(folder.experiment, name)
    return FILTERS[name].unset if value is None else value


def _shown(value: Any) -> str:
    return str(plain_value(value))


def _as_words(name: str, value: Any) -> list[str]:
    return [flag(name)] if value is True else [flag(name), _shown(value)]
