"""The average over tasks of min-max normalised scores."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from discourse_probe.exhibits.charts import GREY, Level, Lines, Style
from discourse_probe.exhibits.panels import Panels
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.table import Estimate

Series = Mapping[str, Mapping[str, Curve]]
"""Curves by label and task."""


def average_panel(panels: Panels) -> tuple[Lines, str] | None:
    """The panel of averages, with a sentence for the caption. The panels must be of different tasks.

    A label stands for all the settings in which the curves differ, so only those of one label are averaged.
    """
    series: dict[str, dict[str, Curve]] = {}
    for curve in panels.curves:
        if _scored_layers(curve):
            series.setdefault(panels.labels[curve], {})[curve.experiment.task] = curve
    # Where some models lack some tasks, keep as many curves as make a full table.
    choices = [list(by_task) for by_task in series.values() if len(by_task) > 1]
    if not choices:
        return None
    tasks = max(choices, key=lambda choice: len(choice) * len(_having(series, choice)))
    layers_by_label = _shared_layers(series, tasks)

    ranges = {}
    for task in tasks:
        scores: list[float] = []
        for label, layers in layers_by_label.items():
            scores += [series[label][task].points[layer].test.mean for layer in layers]
        if scores and max(scores) > min(scores):
            ranges[task] = min(scores), max(scores)
    if len(ranges) < 2:
        return None

    lines = []
    for label, layers in layers_by_label.items():
        means = [_mean(series[label], ranges, layer) for layer in layers]
        lines.append(panels.line(series[label][tasks[0]], layers, means))
    caption = (
        f"The average is over {', '.join(ranges)}. Each is first scaled to 0-1 by its lowest and highest score "
        f"among the averaged curves, from layer 1 up, so it compares only within this figure."
    )
    if left_out := [label for label in series if label not in layers_by_label]:
        caption += f" It leaves out, for lack of a task: {'; '.join(left_out)}."
    levels = _layer_0(series, layers_by_label, ranges)
    subtitle = f"of {len(ranges)} tasks"
    return Lines("Average", subtitle, y_label="normalised score", lines=lines, baselines=levels), caption


def _layer_0(series: Series, labels: Iterable[str], ranges: Mapping[str, tuple[float, float]]) -> list[Level]:
    """The baseline. The trivial ones lie so far below this scale that they would flatten the curves."""
    means = []
    for label in labels:
        if all(0 in series[label][task].points for task in ranges):
            means.append(_mean(series[label], ranges, 0).mean)
    means = [mean for mean in means if not math.isnan(mean)]
    return [Level("layer 0, averaged", fmean(means), Style(GREY, dashes=(1.5, 1.5)))] if means else []


def _shared_layers(series: Series, tasks: Sequence[str]) -> dict[str, list[int]]:
    """For each label that has any, the layers with a score in all the tasks."""
    layers_by_label = {}
    for label, by_task in _having(series, tasks).items():
        if layers := set.intersection(*(_scored_layers(by_task[task]) for task in tasks)):
            layers_by_label[label] = sorted(layers)
    return layers_by_label


def _having(series: Series, tasks: Sequence[str]) -> Series:
    return {label: by_task for label, by_task in series.items() if by_task.keys() >= set(tasks)}


def _scored_layers(curve: Curve) -> set[int]:
    """The layers from 1 up that did not fail."""
    return {layer for layer, score in curve.test_scores.items() if layer and not score.failed}


def _mean(curves: Mapping[str, Curve], ranges: Mapping[str, tuple[float, float]], layer: int) -> Estimate:
    scores = {task: curves[task].points[layer].test.mean for task in ranges}
    return Estimate(fmean((scores[task] - low) / (high - low) for task, (low, high) in ranges.items()))
