"""Grids: results that differ only in the settings among which dev may choose."""

from collections.abc import Sequence

from discourse_probe.config.spec import signature_line, signature_parts
from discourse_probe.config.training import GRID_AXES
from discourse_probe.files.digests import digest
from discourse_probe.results.folders import ResultFolder

Grid = Sequence[ResultFolder]


def as_grids(folders: Sequence[ResultFolder]) -> list[list[ResultFolder]]:
    grids: dict[str, list[ResultFolder]] = {}
    for folder in sorted(folders, key=_in_grid_order):
        experiment = folder.experiment
        fixed = {name: value for name, value in experiment.settings.items() if name not in GRID_AXES}
        alike = [experiment.subject, experiment.features, experiment.data_digest, experiment.trainer]
        key = digest([alike, experiment.probe, fixed, experiment.validation.non_default()])
        grids.setdefault(key, []).append(folder)
    return list(grids.values())


def tuned_axes(grid: Grid) -> list[str]:
    """The settings that vary within a grid."""
    return [axis for axis in GRID_AXES if len({folder.experiment.grid_point[axis] for folder in grid}) > 1]


def telling_parts(grids: Sequence[Grid]) -> list[str]:
    """For each grid, the parts of its signature that tell it from the others."""
    signatures = [signature_parts([grid[0].experiment]) for grid in grids]
    differences = []
    for parts in signatures:
        telling = []
        for name, value in parts.items():
            if any(other.get(name) != value for other in signatures):
                telling.append(signature_line({name: value}))
        differences.append(" ".join(telling) or "the plain one")
    return differences


def _in_grid_order(folder: ResultFolder) -> list[float]:
    return [value or 0 for value in folder.experiment.grid_point.values()]
