"""The curves of many results together, whose claims are corrected as families."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.log import muted
from discourse_probe.results.folders import ResultFolder, open_folder
from discourse_probe.results.grids import as_grids
from discourse_probe.results.records import Result
from discourse_probe.results.sites import Site
from discourse_probe.statistics.analysis import Analysis, Measuring
from discourse_probe.statistics.curves import Curve, Verdict, curve_of
from discourse_probe.statistics.differences import Difference, as_family
from discourse_probe.statistics.runs import Runs, stored_runs
from discourse_probe.statistics.selection import chosen_on_dev, single_layers, stored_winners


def stored_curves(
    folders: Sequence[ResultFolder], by: Sequence[str], evidence: Sequence[Measuring]
) -> list[Curve]:
    """A curve for each folder that has a layer, and one of dev's choices for each grid of several."""
    return _together(map(curve_of, _stored_analyses(folders, by, evidence)))


def curves_of(results: Iterable[Result], by: Sequence[str], evidence: Sequence[Measuring]) -> list[Curve]:
    """The curves of just the layers and seeds that some records have."""
    groups: dict[object, list[Result]] = {}
    for result in results:
        if result.layer is not None:
            key = result.signature if result.grid else Path(result.path).parent
            groups.setdefault(key, []).append(result)
    return _together(curve_of(_recorded_analysis(records, by, evidence)) for records in groups.values())


def _stored_analyses(
    folders: Sequence[ResultFolder], by: Sequence[str], evidence: Sequence[Measuring]
) -> Iterator[Analysis]:
    for alike in as_grids(folders):
        grid = []
        for folder in map(ResultFolder.unread, alike):
            stored = stored_runs(folder)
            if single_layers(stored):
                grid.append(folder)
                yield Analysis([folder], stored, by, evidence)
        with muted():
            winners = stored_winners(grid) if len(grid) > 1 else {}
        if single_layers(winners):
            yield Analysis(grid, winners, by, evidence)


def _recorded_analysis(
    results: Sequence[Result], by: Sequence[str], evidence: Sequence[Measuring]
) -> Analysis:
    seeds: dict[Site, dict[Path, set[int]]] = {}
    for result in results:
        by_folder = seeds.setdefault(Site.of_layer(result.layer or 0), {})
        for file in (result.path, *(fold["path"] for fold in result.by_fold)):
            by_folder.setdefault(Path(file).parent, set()).add(result.seed)
    folders = {}
    for path in sorted(set().union(*seeds.values())):
        folder = open_folder(path)
        if not folder:
            raise _gone(path)
        folders[path] = folder
    winners = {}
    for site, by_folder in seeds.items():
        rivals = {path: Runs(folders[path], site, sorted(by_folder[path])) for path in by_folder}
        winners[site] = chosen_on_dev(rivals) or rivals[min(rivals)]
        if not winners[site].is_complete:
            raise _gone(winners[site].folder.path)
    return Analysis(list(folders.values()), winners, by, evidence)


def _gone(path: Path) -> DprobeError:
    return DprobeError(f"The results in {path} are missing or damaged. Probe again to get them back.")


def _together(single: Iterable[Curve]) -> list[Curve]:
    """Correct each claim for the others of its task. Transfer is a family apart, and so are the members of grids."""
    curves = list(single)
    in_grids = {folder.path for curve in curves if curve.tuned for folder in curve.grid}
    versions: dict[object, set[str]] = {}
    families: dict[object, dict[Curve, Verdict]] = {}
    for curve in curves:
        experiment = curve.experiment
        versions.setdefault(experiment.examples_named, set()).add(experiment.data_digest)
        if curve.verdict:
            is_member = not curve.tuned and curve.grid[0].path in in_grids
            families.setdefault((experiment.task, experiment.is_transfer, is_member), {})[curve] = (
                curve.verdict
            )
    verdicts = {}
    for family in families.values():
        verdicts.update(_corrected(family))
    return [
        replace(curve, verdict=verdicts.get(curve), edited=len(versions[curve.experiment.examples_named]) > 1)
        for curve in curves
    ]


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
