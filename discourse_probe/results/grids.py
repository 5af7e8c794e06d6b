"""Grids: results that differ only in the settings among which dev may choose."""

from collections.abc import Sequence

from discourse_probe.config.spec import signature_parts
from discourse_probe.config.training import GRID_AXES
from discourse_probe.files.digests import digest
from discourse_probe.grouping import grouped
from discourse_probe.results.folders import ResultFolder

Grid = Sequence[ResultFolder]


def as_grids(folders: Sequence[ResultFolder]) -> list[list[ResultFolder]]:
    return list(grouped(sorted(folders, key=_in_grid_order), _grid_key).values())


def _grid_key(folder: ResultFolder) -> str:
    experiment = folder.experiment
    fixed = {name: value for name, value in experiment.settings.items() if name not in GRID_AXES}
    alike = [experiment.subject, experiment.features, experiment.data_digest, experiment.trainer]
    return digest([alike, experiment.probe, fixed, experiment.validation.non_default()])


def tuned_axes(grid: Grid) -> list[str]:
    """The settings that vary within a grid."""
    return [axis for axis in GRID_AXES if len({folder.experiment.grid_point[axis] for folder in grid}) > 1]


def telling_parts(grids: Sequence[Grid]) -> list[str]:
    """For each grid, the parts of its signature that tell it from the others."""
    signatures, differences = [signature_parts([grid[0].experiment]) for grid in grids], []
    for parts in signatures:
        telling = [name for name in parts if any(other.get(name) != parts[name] for other in signatures)]
        differences.append(" ".join(f"{name}:{parts[name]}" for name in telling) or "the plain one")
    return differences


def _in_grid_order(folder: ResultFolder) -> list[float]:
    return [value or 0 for value in folder.experiment.grid_point.values()]
