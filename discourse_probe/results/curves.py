"""Curves: the scores of one experiment by layer, as far as they are stored. They hold no predictions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from discourse_probe.errors import DprobeError, unknown
from discourse_probe.log import muted
from discourse_probe.results import points
from discourse_probe.results.baselines import Baselines
from discourse_probe.results.differences import Difference, as_family
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.facets import facets_of
from discourse_probe.results.folders import Reads, ResultFolder, open_folder
from discourse_probe.results.grids import Grid, as_grids, chosen_on_dev, stored_winners, tuned_axes
from discourse_probe.results.points import FAILED, GroupCurve, Mix, Point
from discourse_probe.results.records import Result
from discourse_probe.results.runs import Estimate, Runs
from discourse_probe.results.summaries import Summary
from discourse_probe.tasks.shape import CHANCE


@dataclass(frozen=True)
class Verdict:
    """How the best layer on dev does on test, in the main metric."""

    gain: Difference
    """Over the strongest baseline."""
    others: Mapping[int, Difference]
    """Each other layer that was asked for, less the best."""
    over_layer_0: Difference | None
    erasure_cost: Difference | None

    @property
    def like_best(self) -> list[int]:
        """The layers that a paired test could have told from the best, and did not."""
        return [layer for layer, difference in self.others.items() if difference.is_tie]

    @property
    def better(self) -> list[int]:
        return [layer for layer, difference in self.others.items() if difference.is_gain]

    @property
    def documents_needed(self) -> int | None:
        """Where there is too little data to test the layers: how many documents it takes."""
        return next((difference.documents_needed for difference in self.others.values()), None)


class Ranks(NamedTuple):
    """Where ``--order`` puts a curve's task, its datasets, and the curve among its like."""

    task: int = 0
    data: int = 0
    tested_on: int = 0
    curve: int = 0


NO_RANKS = Ranks()


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve:
    """One line of a figure, or one column of a table."""

    grid: Grid
    """One folder, or those among whose settings dev chose at each layer."""
    signature: str
    metric: str
    """That of its points' test scores, and of its baselines."""
    points: Mapping[int, Point]
    best: int | None
    """The best layer on dev, or None if all have failed."""
    chosen_layers: Sequence[int]
    """The layer that each test fold chose, or else just the best."""
    at_best: Point | None
    """Its scores. With test folds, each fold has those of its own best layer."""
    verdict: Verdict | None
    baselines: Mapping[str, float]
    """On test."""
    best_rule_score: float | None
    """The score of the strongest rule that ignores the text, in the main metric."""
    by_sentences: Mapping[int, tuple[int, Estimate]]
    confusion: Mapping[tuple[str, str], int]
    """At the best layer."""
    mixes: Sequence[Mix]
    notes: Sequence[str]
    groups: Mapping[str, Mapping[str, GroupCurve]]
    """By the attributes that were asked for, and their values."""
    edited: bool = False
    """Whether its dataset's name stands for other examples in another curve."""
    ranks: Ranks = NO_RANKS

    @property
    def baseline_name(self) -> str:
        """The name of the strongest baseline. A tie goes to the first, which is the plainer."""
        return max(self.baselines, key=lambda name: round(self.baselines[name], 9), default=CHANCE)

    @property
    def has_choice(self) -> bool:
        """Whether dev had several layers to choose from."""
        return sum(not point.is_baseline for point in self.points.values()) > 1

    @property
    def baseline(self) -> float | None:
        return self.baselines.get(self.baseline_name)

    @property
    def experiment(self) -> Experiment:
        return self.grid[0].experiment

    @property
    def tuned(self) -> bool:
        return len(self.grid) > 1

    @property
    def tuned_axes(self) -> list[str]:
        return tuned_axes(self.grid)

    @cached_property
    def facets(self) -> Mapping[str, str]:
        facets = facets_of(self.grid)
        return {**facets, "version": facets["contents"] if self.edited else ""}


def stored_curves(folders: Sequence[ResultFolder], by: Sequence[str] = ()) -> list[Curve]:
    """A curve for each folder that has a probe, and one of dev's choices for each grid of several."""
    return _as_families(_with_versions(list(_stored(folders, by))))


def curves_of(results: Iterable[Result], by: Sequence[str] = ()) -> list[Curve]:
    """The curves of just the layers and seeds that some records have."""
    groups: dict[object, list[Result]] = {}
    for result in results:
        if result.layer is not None:
            groups.setdefault(result.signature if result.grid else Path(result.path).parent, []).append(
                result
            )
    return _as_families(_with_versions([_recorded(records, by) for records in groups.values()]))


def in_metric(curves: Sequence[Curve], metric: str | None) -> list[Curve]:
    """The curves with another metric on test, where they have it. The best layers stay those that dev chose."""
    if metric is None:
        return list(curves)
    offered = dict.fromkeys(name for curve in curves if curve.at_best for name in curve.at_best.by_metric)
    if metric not in offered:
        raise unknown("metric", metric, offered)
    return [_in_metric(curve, metric) for curve in curves]


def _in_metric(curve: Curve, metric: str) -> Curve:
    if metric == curve.metric or not (curve.at_best and metric in curve.at_best.by_metric):
        return curve

    def converted(point: Point) -> Point:
        return replace(point, test=point.by_metric.get(metric, FAILED))

    baselines = Baselines(curve.grid[0].unread()).in_metric(metric)
    return replace(
        curve,
        metric=metric,
        points={layer: converted(point) for layer, point in curve.points.items()},
        at_best=converted(curve.at_best),
        baselines=baselines,
    )


def _with_versions(curves: Sequence[Curve]) -> list[Curve]:
    versions: dict[object, set[str]] = {}
    for curve in curves:
        versions.setdefault(curve.experiment.examples_named, set()).add(curve.experiment.data_digest)
    return [replace(curve, edited=len(versions[curve.experiment.examples_named]) > 1) for curve in curves]


def _stored(folders: Sequence[ResultFolder], by: Sequence[str]) -> Iterator[Curve]:
    for alike in as_grids(folders):
        grid = []
        for folder in map(ResultFolder.unread, alike):
            stored = folder.seeds_by_layer()
            if stored:
                grid.append(folder)
                winners = {layer: Runs(folder, layer, sorted(stored[layer])) for layer in stored}
                yield _curve([folder], winners, by, _stored_mixes([folder]))
        with muted():
            winners = stored_winners(grid) if len(grid) > 1 else {}
        if winners:
            yield _curve(grid, winners, by, _stored_mixes(grid))


def _stored_mixes(grid: Grid) -> list[Runs]:
    """For each set of mixed layers, the setting that is best on dev."""
    rivals: dict[Reads, dict[int, Runs]] = {}
    for index, folder in enumerate(grid):
        for layers, seeds in folder.seeds_by_mix().items():
            rivals.setdefault(layers, {})[index] = Runs(folder, layers, sorted(seeds))
    return list(filter(None, map(chosen_on_dev, rivals.values())))


def _recorded(results: Sequence[Result], by: Sequence[str]) -> Curve:
    seeds: dict[int, dict[Path, set[int]]] = {}
    for result in results:
        for file in (result.path, *(fold["path"] for fold in result.by_fold)):
            seeds.setdefault(result.layer or 0, {}).setdefault(Path(file).parent, set()).add(result.seed)
    folders = {path: _opened(path) for path in sorted(set().union(*seeds.values()))}
    winners = {}
    for layer, by_folder in seeds.items():
        rivals = {path: Runs(folders[path], layer, sorted(by_folder[path])) for path in by_folder}
        winners[layer] = chosen_on_dev(rivals) or rivals[min(rivals)]
        if not winners[layer].is_complete:
            raise _gone(winners[layer].folder.path)
    return _curve(list(folders.values()), winners, by)


def _opened(path: Path) -> ResultFolder:
    folder = open_folder(path)
    if not folder:
        raise _gone(path)
    return folder


def _gone(path: Path) -> DprobeError:
    return DprobeError(f"The results in {path} are missing or damaged. Probe again to get them back.")


def _curve(grid: Grid, winners: Mapping[int, Runs], by: Sequence[str], mixes: Sequence[Runs] = ()) -> Curve:
    in_order: dict[Reads, Runs] = {layer: winners[layer] for layer in sorted(winners)}
    summary = Summary(grid, in_order | {runs.reads: runs for runs in mixes}, by)
    best, baselines = summary.at_best, summary.test_baselines if summary.experiment.shape else None
    return Curve(
        grid=list(map(ResultFolder.unread, grid)),
        signature=summary.signature,
        metric=summary.experiment.metric,
        points={layer: points.point_of(summary, runs) for layer, runs in summary.layers.items()},
        best=summary.best,
        chosen_layers=summary.chosen_layers,
        at_best=points.point_of(summary, best) if best else None,
        verdict=_verdict(summary, best, summary.gain) if best and summary.gain else None,
        baselines={name: baselines.scores[name] for name in baselines.notable} if baselines else {},
        best_rule_score=baselines.scores[baselines.strongest_rule] if baselines else None,
        by_sentences=points.by_sentences(summary),
        confusion=points.confusion_of(best) if best else {},
        mixes=points.mixes_of(summary),
        notes=summary.notes(control=True, mdl=True),
        groups=points.group_curves(summary),
    )


def _verdict(summary: Summary, best: Runs, gain: Difference) -> Verdict:
    others = {layer: each for layer, each in summary.against_best.items() if isinstance(layer, int)}
    layer_0, over_layer_0 = summary.layers.get(0), None
    if layer_0 and any(summary.chosen_layers) and not layer_0.failed:
        [over_layer_0] = summary.test_baselines.between([(best.scored(), layer_0.scored())])
        over_layer_0 = as_family({**summary.against_best, 0: over_layer_0})[0]
    random = best.beside("random") if summary.experiment.erase else None
    cost = None
    if random and not random.failed:
        [cost] = summary.test_baselines.between(
            [(random.scored(), replace(best, seeds=random.seeds).scored())]
        )
    return Verdict(gain, others, over_layer_0, cost)


def _as_families(curves: Sequence[Curve]) -> list[Curve]:
    """Correct each claim for the others of its task. Transfer is a family apart, and so are the members of grids."""
    in_grids = {folder.path for curve in curves if curve.tuned for folder in curve.grid}
    families: dict[object, dict[Curve, Verdict]] = {}
    for curve in curves:
        if curve.verdict:
            is_member = not curve.tuned and curve.grid[0].path in in_grids
            family = curve.experiment.task, bool(curve.experiment.eval_data), is_member
            families.setdefault(family, {})[curve] = curve.verdict
    corrected = {}
    for verdicts in families.values():
        gains = as_family({curve: verdict.gain for curve, verdict in verdicts.items()})
        costs = as_family({curve: each.erasure_cost for curve, each in verdicts.items() if each.erasure_cost})
        for curve, verdict in verdicts.items():
            corrected[curve] = replace(verdict, gain=gains[curve], erasure_cost=costs.get(curve))
    return [replace(curve, verdict=corrected.get(curve)) for curve in curves]
