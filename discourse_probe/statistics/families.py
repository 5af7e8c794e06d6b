"""The curves of many results together, whose claims are corrected as families."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.grouping import grouped
from discourse_probe.log import muted
from discourse_probe.results.folders import ResultFolder, open_folder
from discourse_probe.results.grids import Grid, as_grids
from discourse_probe.results.records import Result
from discourse_probe.results.sites import Site
from discourse_probe.statistics.analysis import Analysis, Measuring
from discourse_probe.statistics.curves import Curve, Verdict, curve_of, without_grid_members
from discourse_probe.statistics.differences import Difference, as_family
from discourse_probe.statistics.runs import Runs, stored_runs
from discourse_probe.statistics.selection import chosen_on_dev, single_layers, stored_winners


def stored_curves(
    folders: Sequence[ResultFolder], by: Sequence[str], evidence: Sequence[Measuring]
) -> list[Curve]:
    """A curve for each folder that has a layer, and one of dev's choices for each grid of several."""
    return _together(curve_of(Analysis(grid, winners, by, evidence)) for grid, winners in _stored(folders))


def _stored(folders: Sequence[ResultFolder]) -> Iterator[tuple[Grid, dict[Site, Runs]]]:
    for alike in as_grids(folders):
        grid = []
        for folder in map(ResultFolder.unread, alike):
            stored = stored_runs(folder)
            if single_layers(stored):
                grid.append(folder)
                yield [folder], stored
        with muted():
            winners = stored_winners(grid) if len(grid) > 1 else {}
        if single_layers(winners):
            yield grid, winners


def _recorded(results: Sequence[Result]) -> tuple[Grid, dict[Site, Runs]]:
    seeds: dict[Site, dict[Path, set[int]]] = {}
    for result in results:
        by_folder = seeds.setdefault(Site.of_layer(result.layer or 0), {})
        for file in (result.path, *(fold["path"] for fold in result.by_fold)):
            by_folder.setdefault(Path(file).parent, set()).add(result.seed)
    folders, winners = {}, {}
    for path in sorted(set().union(*seeds.values())):
        if not (folder := open_folder(path)):
            raise _gone(path)
        folders[path] = folder
    for site, by_folder in seeds.items():
        rivals = {path: Runs(folders[path], site, sorted(by_folder[path])) for path in by_folder}
        winners[site] = chosen_on_dev(rivals) or rivals[min(rivals)]
        if not winners[site].is_complete:
            raise _gone(winners[site].folder.path)
    return list(folders.values()), winners


def curves_of(results: Iterable[Result], by: Sequence[str], evidence: Sequence[Measuring]) -> list[Curve]:
    """The curves of just the layers and seeds that some records have."""
    by_layer = [result for result in results if result.layer is not None]
    groups = grouped(by_layer, lambda result: result.signature if result.grid else Path(result.path).parent)
    return _together(curve_of(Analysis(*_recorded(records), by, evidence)) for records in groups.values())


def _gone(path: Path) -> DprobeError:
    return DprobeError(f"The results in {path} are missing or damaged. Probe again to get them back.")


def _together(single: Iterable[Curve]) -> list[Curve]:
    """Correct each claim for the others of its task. Transfer is a family apart, and so are the members of grids."""
    curves, verdicts, edited = list(single), {}, set()
    chosen = set(without_grid_members(curves))
    families = grouped(
        curves, lambda curve: (curve.experiment.task, curve.experiment.is_transfer, curve in chosen)
    )
    for family in families.values():
        verdicts.update(_corrected({curve: curve.verdict for curve in family if curve.verdict}))
    for namesakes in grouped(curves, lambda curve: curve.experiment.examples_named).values():
        if len({curve.experiment.data_digest for curve in namesakes}) > 1:
            edited.update(namesakes)
    return [replace(curve, verdict=verdicts.get(curve), edited=curve in edited) for curve in curves]


def _corrected(family: dict[Curve, Verdict]) -> dict[Curve, Verdict]:
    gains = as_family({curve: verdict.gain for curve, verdict in family.items()})
    by_evidence: dict[str, dict[Curve, Difference]] = {}
    for curve, verdict in family.items():
        for name, difference in verdict.contrasts.items():
            by_evidence.setdefault(name, {})[curve] = difference
    by_evidence = {name: as_family(differences) for name, differences in by_evidence.items()}
    corrected = {}
    for curve, verdict in family.items():
        contrasts = {name: by_evidence[name][curve] for name in verdict.contrasts}
        corrected[curve] = replace(verdict, gain=gains[curve], contrasts=contrasts)
    return corrected
