"""The report's section on attention: all layers together, and a map of the heads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import format_layers
from discourse_probe.exhibits.charts import Chart, HeatMap
from discourse_probe.exhibits.labels import data_title, notes_on, task_title, words
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.exhibits.tables import TABLE_ERRORS, Row, sheet_of
from discourse_probe.grouping import grouped
from discourse_probe.results.folders import HEADS
from discourse_probe.statistics.curves import Curve

_SECTION = "Attention"


def attention_section(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    heads = {}
    for curve in curves:
        if not curve.tuned and (stored := curve.grid[0].unread().read(HEADS)):
            heads[curve] = {int(layer): scores for layer, scores in stored["dev"].items()}
    caption = f"One probe on the heads of all these layers together. {TABLE_ERRORS}"
    yield from sheet_of(_SECTION, "attention", caption, {curve: _together(curve) for curve in heads})
    # The map owes nothing to the probe, so the results of several probes have the same one.
    for curve, *_ in grouped(heads, lambda curve: repr((curve.experiment.subject, heads[curve]))).values():
        yield from _map(curve, heads[curve])


def _together(curve: Curve) -> Iterator[Row]:
    for point in curve.together:
        layers, metric = format_layers(point.site.layers), metric_title(point.metric)
        yield {"layers": layers, "metric": metric, "dev": point.dev and point.dev.mean, "test": point.test}


def _map(curve: Curve, by_layer: dict[int, list[float]]) -> Iterator[Chart | Sheet]:
    layers, experiment = sorted(by_layer), curve.experiment
    values = list(map(list, zip_longest(*(by_layer[layer] for layer in layers), fillvalue=math.nan)))
    heads = [str(head) for head in range(1, len(values) + 1)]
    unit = f"dev {metric_title(experiment.select or experiment.metric)}"
    names = [experiment.model, experiment.task, data_title(curve), words(curve, FRAMING_OPTIONS)]
    title, titles = " · ".join(filter(None, names)), (task_title(curve), data_title(curve))
    caption = f"The {unit} of each head alone: of a linear discriminant on its three values, fitted on train."
    panel = HeatMap(*titles, y_label="head", rows=heads, columns=layers, values=values, unit=unit)
    chart = Chart(_SECTION, ["heads", title], title, caption, panels=[panel])
    yield replace(chart, notes=notes_on([curve]))
    rows = [[head, *scores] for head, scores in enumerate(values, 1)]
    yield chart.table("Heads", caption, ["head", *(f"layer {layer}" for layer in layers)], rows)
