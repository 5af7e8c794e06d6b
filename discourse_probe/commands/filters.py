"""The options that choose among stored results."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from discourse_probe import options
from discourse_probe.checkpoints import parse_model
from discourse_probe.errors import DprobeError
from discourse_probe.options import Names, Reals
from discourse_probe.probing.settings import GRID_AXES
from discourse_probe.results.folders import ResultFolder, stored_folders
from discourse_probe.tasks import get_task

Filters = Mapping[str, Sequence[Any]]
"""The values that a field of an experiment may have."""


def filters_of(
    repeatable: Mapping[str, Names | None], single: Mapping[str, object], axes: Mapping[str, Reals | None]
) -> Filters:
    """Those of the options that were given."""
    stored_name: dict[str, Callable[[str], str]] = {
        "model": lambda spec: parse_model(spec).name,
        "data": _data_name,
        "task": lambda name: get_task(name).name,
    }
    filters: dict[str, Sequence[Any]] = {
        name: [stored_name.get(name, str)(own) for own in options.names(given)]
        for name, given in repeatable.items()
    }
    filters |= {name: [value] for name, value in single.items() if value is not None}
    filters |= {name: options.parse_numbers(name, given) for name, given in axes.items() if given is not None}
    return {name: values for name, values in filters.items() if values}


def matching(root: Path, filters: Filters) -> list[ResultFolder]:
    found = list(stored_folders(root))
    if not found:
        raise DprobeError(
            f"{root} has no results. Run dprobe probe first, or name the folder with --results."
        )
    for name, values in filters.items():
        held = {_value(folder, name) for folder in found}
        if lacking := [value for value in values if value not in held]:
            choices = ", ".join(sorted(map(str, held - {None}))) or "none"
            raise DprobeError(
                f"{root} has no such results with {options.flag(name)} {lacking[0]}. It has: {choices}. "
                f"Run dprobe probe first."
            )
        found = [
            own
            for own in found
            if _value(own, name) in values or (name == "hidden" and not _value(own, name))
        ]
    return found


def _data_name(spec: str) -> str:
    """A path goes by the name that ``extract`` usually gives it."""
    name, source = options.split_name(spec)
    path = Path(source).expanduser()
    return name or (path.stem if path.is_file() else path.resolve().name if os.sep in source else source)


def _value(folder: ResultFolder, name: str) -> Any:
    return folder.about["settings"][name] if name in GRID_AXES else folder.about[name]
