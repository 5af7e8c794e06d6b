"""Curves: one experiment's table of scores by layer, with its tests. They hold no predictions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from discourse_probe.errors import unknown
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.facets import facets_of
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.grids import Grid, tuned_axes
from discourse_probe.results.provenance import Provenance
from discourse_probe.results.sites import EMBEDDINGS, Site
from discourse_probe.statistics.analysis import Analysis
from discourse_probe.statistics.baselines import Baselines, Gain, strongest
from discourse_probe.statistics.differences import Difference, as_family
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import Sample
from discourse_probe.statistics.table import BREAKDOWN, FAILED, MIX, Estimate, Measure, ScoreTable
from discourse_probe.tasks.metrics import answers_of


@dataclass(frozen=True)
class Point:
    """The rows of one site."""

    table: ScoreTable
    site: Site
    metric: str
    """The metric of ``test``."""
    seeds: int
    settings: Mapping[str, Any]
    """The settings among which dev may choose."""
    penalty: float | None
    choices: Mapping[str, Any]
    """The value that was used of each option of the method that has a list."""
    is_baseline: bool
    """Whether it is a layer 0 that was not asked for, and so cannot be the best."""

    @property
    def dev(self) -> Estimate | None:
        """The dev score in the main metric, or None where there is no dev split."""
        return next(iter(self.scores("dev").values()), None if self.scores("test") else FAILED)

    @property
    def test(self) -> Estimate:
        return self.scores("test").get(self.metric, FAILED)

    def scores(self, source: str) -> dict[str, Estimate]:
        return self.table.by_measure(self.site, source)

    def by_value(self, attribute: str = BREAKDOWN) -> dict[str, Estimate]:
        return self.table.by_value(self.site, attribute)

    def measured(self, measure: Measure) -> Estimate | None:
        score = self.scores(measure.source).get(measure.key)
        return None if not score or score.failed else score


@dataclass(frozen=True)
class Verdict:
    """How the best layer on dev does on test, in the main metric."""

    gain: Difference
    """The gain over the strongest baseline."""
    others: Mapping[int, Difference]
    """Each other layer that was asked for, less the best."""
    over_layer_0: Difference | None
    contrasts: Mapping[str, Difference]
    """The test of each evidence that has one, by its name."""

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve:
    """One line of a figure, or one column of a table."""

    grid: Grid
    """One folder, or those among whose settings dev chose at each layer."""
    signature: str
    metric: str
    """The metric of its points' test scores, and of its baselines."""
    measures: Sequence[Measure]
    points: Mapping[int, Point]
    together: Sequence[Point]
    """The sites of several layers, which are mixed or joined."""
    has_choice: bool
    """Whether dev had several layers to choose from."""
    best: int | None
    """The best layer on dev, or without a dev split the last. None if all have failed."""
    chosen_layers: Sequence[int]
    """The layer that each outer fold chose."""
    at_best: Point | None
    """The scores of the ``chosen_layers``."""
    verdict: Verdict | None
    baselines: Mapping[str, float]
    """The baselines' test scores."""
    best_rule_score: float | None
    """The score of the strongest rule that ignores the text, in the main metric."""
    groups: Mapping[str, Mapping[str, Gain]]
    """The gains at the best layer, by the attributes that were asked for and their values."""
    confusion: Mapping[tuple[str, str], int]
    """The test counts at the best layer."""
    notes: Sequence[str]
    edited: bool = False
    """Whether its dataset's name stands for other examples in another curve."""
    ranks: Ranks = field(default_factory=Ranks)

    @property
    def experiment(self) -> Experiment:
        return self.grid[0].experiment

    @property
    def provenance(self) -> Provenance:
        return self.grid[0].provenance

    @property
    def asked_layers(self) -> list[int]:
        return [layer for layer, point in self.points.items() if not point.is_baseline]

    @property
    def chosen_layer(self) -> int | None:
        """The best layer, if dev chose it among others."""
        return self.best if self.has_choice else None

    @property
    def test_scores(self) -> dict[int, Estimate]:
        return {layer: point.test for layer, point in self.points.items()}

    @property
    def best_test(self) -> Estimate:
        return self.at_best.test if self.at_best else FAILED

    @property
    def in_main_metric(self) -> bool:
        return self.metric == self.experiment.metric

    @property
    def baseline_name(self) -> str:
        return strongest(self.baselines)

    @property
    def baseline(self) -> float | None:
        return self.baselines.get(self.baseline_name)

    @property
    def tuned(self) -> bool:
        return len(self.grid) > 1

    @property
    def tuned_axes(self) -> list[str]:
        return tuned_axes(self.grid)

    @property
    def breakdown(self) -> str | None:
        """The name of its points' ``BREAKDOWN``."""
        return self.experiment.shape.metrics.breakdown if self.experiment.shape else None

    @property
    def by_sentences(self) -> dict[int, Estimate]:
        """For ordering at the best layer: the test score for each number of sentences."""
        scores = self.at_best.by_value() if self.at_best and self.breakdown == "by_sentences" else {}
        return {int(size): score for size, score in scores.items()}

    @property
    def mixes(self) -> list[Point]:
        return [point for point in self.together if point.scores(MIX)]

    def has(self, measure: Measure) -> bool:
        return any(point.measured(measure) for point in self.points.values())

    def group_scores(self, attribute: str, value: str) -> dict[int, Estimate]:
        """One group's test score at each layer that did not fail."""
        by_layer = {layer: point.by_value(attribute) for layer, point in self.points.items()}
        return {layer: scores[value] for layer, scores in by_layer.items() if scores}

    @cached_property
    def facets(self) -> Mapping[str, str]:
        facets = facets_of(self.grid)
        return {**facets, "version": facets["data_digest"] if self.edited else ""}


def curve_of(analysis: Analysis) -> Curve:
    table, best, experiment = analysis.table(["test"]), analysis.at_best, analysis.experiment

    def point(site: Site, runs: Runs) -> Point:
        penalty, settings = None if runs.failed else runs.stored[0].get("penalty"), runs.experiment.grid_point
        choices = {} if runs.failed else runs.stored[0].get("choices", {})
        is_baseline = runs.is_baseline and not runs.failed
        return Point(table, site, experiment.metric, len(runs.seeds), settings, penalty, choices, is_baseline)

    baselines = analysis.test_baselines if experiment.shape else None
    return Curve(
        grid=list(map(ResultFolder.unread, analysis.grid)),
        signature=analysis.signature,
        metric=experiment.metric,
        measures=[measure for evidence in analysis.evidence for measure in evidence.measures],
        points={layer: point(runs.site, runs) for layer, runs in analysis.layers.items()},
        together=[point(site, runs) for site, runs in analysis.winners.items() if site.layer is None],
        has_choice=analysis.has_choice,
        best=best.site.layer if best else None,
        chosen_layers=analysis.chosen_layers,
        at_best=point(analysis.chosen_site, best) if best else None,
        verdict=_verdict(analysis, best, analysis.gain) if best and analysis.gain else None,
        baselines=baselines.notable if baselines else {},
        best_rule_score=baselines.best_rule_score if baselines else None,
        groups=analysis.group_gains,
        confusion=confusion_counts(list(confusions(best).values())) if best else {},
        notes=analysis.notes(),
    )


def _verdict(analysis: Analysis, best: Runs, gain: Gain) -> Verdict:
    others = {site.layer: test for site, test in analysis.against_best.items() if site.layer is not None}
    layer_0, over_layer_0 = analysis.layers.get(0), None
    # The logit lens reads little at layer 0, whatever the embeddings hold, so there it is no baseline.
    is_baseline = any(analysis.chosen_layers) and not analysis.experiment.profile.uses_lens
    if layer_0 and is_baseline and not layer_0.failed:
        [over_layer_0] = analysis.test_baselines.between([(best, layer_0)])
        over_layer_0 = as_family({**analysis.against_best, EMBEDDINGS: over_layer_0})[EMBEDDINGS]
    contrasts = {}
    for evidence in analysis.evidence:
        if pair := evidence.contrast(best):
            [contrasts[evidence.name]] = analysis.test_baselines.between([pair])
    return Verdict(gain.difference, others, over_layer_0, contrasts)


def confusions(runs: Runs) -> dict[int, dict[str, Any]]:
    """The confusion matrix on test of each seed that has one."""
    shape, matrices = runs.experiment.shape, {}
    for stored in runs.stored:
        if shape and stored["scores"]:
            gold = answers_of(runs.folder.outlines("test"))
            if matrix := shape.metrics.confusion(gold, stored["predictions"]["test"]):
                matrices[stored["seed"]] = matrix
    return matrices


def confusion_counts(matrices: Sequence[Mapping[str, Any]]) -> Counter[tuple[str, str]]:
    """How often each right label got each prediction, in some matrices that need not have the same labels."""
    counts = Counter[tuple[str, str]]()
    for matrix in matrices:
        for gold, row in zip(matrix["labels"], matrix["counts"], strict=True):
            for predicted, count in zip(matrix["labels"], row, strict=True):
                counts[gold, predicted] += count
    return counts


def in_metric(curves: Sequence[Curve], metric: str | None) -> list[Curve]:
    """The curves with another metric on test, where they have it. The best layers stay those that dev chose."""
    if metric is None:
        return list(curves)
    offered = dict.fromkeys(chain(*(curve.at_best.scores("test") for curve in curves if curve.at_best)))
    if metric not in offered:
        raise unknown("metric", metric, offered)
    return [_in_metric(curve, metric) for curve in curves]


def _in_metric(curve: Curve, metric: str) -> Curve:
    if metric == curve.metric or not (curve.at_best and metric in curve.at_best.scores("test")):
        return curve
    return replace(
        curve,
        metric=metric,
        points={layer: replace(point, metric=metric) for layer, point in curve.points.items()},
        at_best=replace(curve.at_best, metric=metric),
        baselines=Baselines(Sample(curve.grid[0].unread())).in_metric(metric),
    )


def without_grid_members(curves: Sequence[Curve]) -> list[Curve]:
    """The curves, but for those among which another holds dev's choices."""
    in_a_grid = {folder.path for curve in curves if curve.tuned for folder in curve.grid}
    return [curve for curve in curves if curve.tuned or curve.grid[0].path not in in_a_grid]
