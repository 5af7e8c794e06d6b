"""``compare``: find the stored results that are meant, and test them against each other."""

import os
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from discourse_probe import options
from discourse_probe.checkpoints import parse_model
from discourse_probe.errors import DprobeError
from discourse_probe.notices import log
from discourse_probe.options import Names, Numbers, PathLike, Reals
from discourse_probe.probing.settings import GRID_AXES
from discourse_probe.results.comparisons import Grid, compare_grids, corrected
from discourse_probe.results.folders import ResultFolder, open_folder, stored_folders
from discourse_probe.results.grids import as_grids, listed
from discourse_probe.results.records import Comparison
from discourse_probe.tasks import get_task


def compare(
    folders: Names | None = None,
    *,
    model: Names | None = None,
    pooling: Names | None = None,
    probe: Names | None = None,
    layers: Numbers | None = None,
    all_layers: bool = False,
    data: Names | None = None,
    eval_data: str | None = None,
    task: Names | None = None,
    protocol: str | None = None,
    precision: str | None = None,
    limit: int | None = None,
    lr: Reals | None = None,
    weight_decay: Reals | None = None,
    hidden: Numbers | None = None,
    dropout: Reals | None = None,
    results: PathLike | None = None,
) -> list[Comparison]:
    """Paired tests between layers, models, poolings or probes, from stored results alone.

    The keywords are the options of ``dprobe compare``. ``folders`` name results directly, in place of the others.
    """
    wanted_layers = options.parse_layers(layers, all_layers)
    sides = {
        "model": [_model_name(own) for own in options.names(model)],
        "pooling": options.names(pooling),
        "probe": options.names(probe),
    }
    filters: dict[str, Sequence[Any]] = {**sides, "data": [_data_name(own) for own in options.names(data)]}
    filters["task"] = [get_task(name).name for name in options.names(task)]
    single = {"eval_data": eval_data, "protocol": protocol, "precision": precision, "limit": limit}
    filters |= {name: [value] for name, value in single.items() if value is not None}
    axes = {"lr": lr, "weight_decay": weight_decay, "hidden": hidden, "dropout": dropout}
    filters |= {name: options.parse_numbers(name, given) for name, given in axes.items() if given is not None}
    filters = {name: values for name, values in filters.items() if values}
    if paths := options.names(folders):
        if filters:
            raise DprobeError(f"Give folders of results or {options.flag(next(iter(filters)))}, not both.")
        return corrected(compare_grids([[_opened(Path(path))] for path in paths], wanted_layers, all_layers))

    root = options.results_folder(results)
    found = _matching(root, filters)
    repeated = {name: values for name, values in sides.items() if len(values) > 1}
    if len(filters.get("data", ())) > 1 and not (repeated or wanted_layers or all_layers):
        raise DprobeError(
            "Cannot compare results from different data: a paired test needs the same examples on both sides. "
            "Give one --data; or give --layers, or two of --model, --pooling or --probe, to test within each."
        )
    places: dict[tuple[str, str, str], list[ResultFolder]] = {}
    for folder in found:
        places.setdefault((folder.about["data"], folder.about["task"], folder.about["protocol"]), []).append(
            folder
        )
    wanted = [dict(zip(repeated, values, strict=True)) for values in product(*repeated.values())]
    comparisons, gaps = [], []
    for (name, own_task, own_protocol), here in places.items():
        by_side = [[own for own in here if side.items() <= own.about.items()] for side in wanted]
        if all(by_side):
            comparisons += compare_grids([_one_grid(own) for own in by_side], wanted_layers, all_layers)
        else:
            lacking = " ".join(
                f"{options.flag(field)} {value}" for field, value in wanted[by_side.index([])].items()
            )
            gaps.append(f"{own_task} on {name} ({own_protocol}) has no results for {lacking}")
    if not comparisons:
        raise DprobeError(
            f"Cannot compare results from different data: {'; '.join(gaps)}. Run dprobe probe for that."
        )
    for gap in gaps:
        log.info(f"Left out: {gap}.")
    return corrected(comparisons)


def _model_name(spec: str) -> str:
    return parse_model(spec).name


def _data_name(spec: str) -> str:
    """A path goes by the name that ``extract`` usually gives it."""
    name, source = options.split_name(spec)
    path = Path(source).expanduser()
    return name or (path.stem if path.is_file() else path.resolve().name if os.sep in source else source)


def _value(folder: ResultFolder, name: str) -> Any:
    return folder.about["settings"][name] if name in GRID_AXES else folder.about[name]


def _opened(path: Path) -> ResultFolder:
    if folder := open_folder(path.expanduser()):
        return folder
    raise DprobeError(f"{path} is not a folder of results: it has no sound experiment.json.")


def _matching(root: Path, filters: Mapping[str, Sequence[Any]]) -> list[ResultFolder]:
    """Results from ``--eval-data`` count only where it is given, or where there are no others."""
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
    return [folder for folder in found if not folder.about["eval_data"]] or found


def _one_grid(folders: Sequence[ResultFolder]) -> Grid:
    if len(grids := as_grids(folders)) > 1:
        raise DprobeError(
            f"Several results fit. Choose with options such as --model, --probe and --pooling, or give the "
            f"folders to compare:{listed(grids)}"
        )
    return grids[0]
