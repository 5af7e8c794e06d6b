"""The parts of a curve: what figures and tables show of one layer, one group or one mix."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from discourse_probe.results.differences import Difference
from discourse_probe.results.runs import Estimate, Runs
from discourse_probe.results.summaries import Summary
from discourse_probe.tasks.items import Doubles
from discourse_probe.tasks.scores import answers_of

FAILED = Estimate(math.nan)


@dataclass(frozen=True)
class Point:
    """One layer. What was not measured is None."""

    seeds: int
    settings: Mapping[str, Any]
    """Those among which dev may choose."""
    dev: Estimate = FAILED
    test: Estimate = FAILED
    by_metric: Mapping[str, Estimate] = field(default_factory=dict)
    """Every test score."""
    by_label: Mapping[str, float] = field(default_factory=dict)
    """Each label's F1 on test."""
    replicates: Doubles | None = field(default=None, repr=False, compare=False)
    """The jackknife's replicates of the test score, for the interval of a mean of several."""
    selectivity: Estimate | None = None
    code_bits: Estimate | None = None
    compression: Estimate | None = None
    penalty: float | None = None
    random_erasure: Estimate | None = None
    """The test score after one."""
    erasure_cost: Estimate | None = None
    is_baseline: bool = False
    """Whether it is a layer 0 that was not asked for, and so cannot be the best."""


@dataclass(frozen=True)
class GroupCurve:
    """The test scores of the examples that share a value of an attribute."""

    examples: int
    baseline_name: str
    baseline: float
    """The strongest on these examples."""
    gain: Difference
    by_layer: Mapping[int, Estimate]
    at_best: Estimate
    """At the layer that all of dev chose."""


@dataclass(frozen=True)
class Mix:
    """A probe on a learned mix of layers."""

    weights: Mapping[int, Estimate]
    centre: Estimate
    """The mean of the layers' numbers under those weights."""
    point: Point


def point_of(summary: Summary, runs: Runs) -> Point:
    experiment = runs.folder.experiment
    seeds, settings = len(runs.seeds), experiment.grid_point
    if runs.failed:
        return Point(seeds, settings)
    by_metric, by_label, replicates = {}, {}, None
    if experiment.shape:
        by_seed = runs.all_scores("test")
        for metric, interval in summary.intervals("test", by_seed).items():
            by_metric[metric] = Estimate.of(runs.seed_scores("test", metric), interval)
        for label in dict.fromkeys(label for scores in by_seed for label in scores.parts):
            by_label[label] = fmean(scores.parts[label][0] for scores in by_seed if label in scores.parts)
        replicates = np.mean([scores.metrics[experiment.metric] for scores in by_seed], axis=0)
    control, codes = runs.beside("control"), runs.codes().values()
    coded = bool(codes) and not any(math.isnan(code["bits"]) for code in codes)
    random = runs.beside("random") if experiment.erase else None
    random = None if random and random.failed else random
    return Point(
        seeds,
        settings,
        dev=Estimate.of(runs.seed_scores("dev")),
        test=by_metric.get(experiment.metric) or Estimate.of(runs.seed_scores("test")),
        by_metric=by_metric,
        by_label=by_label if experiment.shape and experiment.shape.metrics.breakdown == "by_label" else {},
        replicates=replicates,
        selectivity=Estimate.of(*runs.selectivities(control)) if control and not control.failed else None,
        code_bits=Estimate.of([code["bits"] for code in codes]) if coded else None,
        compression=Estimate.of([code["compression"] for code in codes]) if coded else None,
        is_baseline=runs.is_baseline,
        penalty=runs.stored[0].get("penalty"),
        random_erasure=Estimate.of(random.seed_scores("test"), random.interval("test")) if random else None,
        erasure_cost=Estimate.of(*runs.erasure_costs(random)) if random else None,
    )


def group_curves(summary: Summary) -> dict[str, dict[str, GroupCurve]]:
    """By attribute and value."""
    found: dict[str, dict[str, GroupCurve]] = {}
    sound = {layer: runs for layer, runs in summary.layers.items() if not runs.failed}
    for attribute, groups in summary.groups.items():
        for value, group in groups.items():
            if summary.at_best:
                by_layer = {layer: group.scores(runs)[1] for layer, runs in sound.items()}
                at_best = group.scores(summary.at_best)[1]
                name, gain = group.baselines.strongest, summary.group_gains[attribute][value]
                curve = GroupCurve(
                    group.examples, name, group.baselines.scores[name], gain, by_layer, at_best
                )
                found.setdefault(attribute, {})[value] = curve
    return found


def mixes_of(summary: Summary) -> list[Mix]:
    """Attention's layers are joined and have no weights, so they are not among these."""
    mixes = []
    for layers, runs in summary.winners.items():
        if isinstance(layers, int) or runs.failed or not runs.stored[0]["mix"]["weights"]:
            continue
        by_seed = np.array([stored["mix"]["weights"] for stored in runs.stored])  # [seeds, layers]
        weights = {
            layer: Estimate.of(of_layer) for layer, of_layer in zip(layers, by_seed.T.tolist(), strict=True)
        }
        centres = [float(np.average(layers, weights=of_seed)) for of_seed in by_seed]
        mixes.append(Mix(weights, Estimate.of(centres), point_of(summary, runs)))
    return mixes


def confusion_of(runs: Runs) -> Counter[tuple[str, str]]:
    """How often each right label got each prediction on test, summed over seeds. It is empty without labels."""
    shape, counts = runs.folder.experiment.shape, Counter[tuple[str, str]]()
    for stored in runs.stored:
        matrix = shape and shape.metrics.confusion(
            answers_of(runs.folder.outlines("test")), stored["predictions"]["test"]
        )
        if matrix:
            counts.update(confusion_counts([matrix]))
    return counts


def confusion_counts(matrices: Sequence[Mapping[str, Any]]) -> Counter[tuple[str, str]]:
    """The sum of some of ``Shape.confusion``, which need not have the same labels."""
    counts = Counter[tuple[str, str]]()
    for matrix in matrices:
        for gold, row in zip(matrix["labels"], matrix["counts"], strict=True):
            for predicted, count in zip(matrix["labels"], row, strict=True):
                counts[gold, predicted] += count
    return counts


def by_sentences(summary: Summary) -> dict[int, tuple[int, Estimate]]:
    """For ordering at the best layer: the test examples with each number of sentences, and their score."""
    shape = summary.experiment.shape
    best, found = summary.at_best, {}
    if not best or not shape or shape.metrics.breakdown != "by_sentences":
        return {}
    for size, part in summary.breakdown(best, best.all_scores("test")).items():
        found[int(size)] = part.examples, Estimate.of(list(part.by_seed.values()), part.interval)
    return found
