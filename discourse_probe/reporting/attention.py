"""The report's section on attention: all layers together, and a map of the heads."""

import math
from collections.abc import Iterator, Sequence

from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import format_layers
from discourse_probe.exhibits.charts import Chart, HeatMap
from discourse_probe.exhibits.labels import data_title, grouped, notes_on, task_title, words
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.exhibits.tables import TABLE_ERRORS, identities_of, sheet_of
from discourse_probe.results.folders import HEADS
from discourse_probe.statistics.curves import Curve

_SECTION = "Attention"


def attention_section(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    heads = {}
    for curve in curves:
        stored = None if curve.tuned else curve.grid[0].unread().read(HEADS)
        if stored:
            heads[curve] = {int(layer): scores for layer, scores in stored["dev"].items()}
    yield from _together(list(heads))
    # The map owes nothing to the probe, so the results of several probes have the same one.
    for curve, *_ in grouped(heads, lambda curve: repr((curve.experiment.subject, heads[curve]))).values():
        yield from _map(curve, heads[curve])


def _together(curves: Sequence[Curve]) -> Iterator[Sheet]:
    rows = []
    for curve, identity in identities_of(curves).items():
        for point in curve.together:
            cells: dict[str, Cell] = {
                "layers": format_layers(point.site.layers),
                "metric": metric_title(curve.experiment.metric),
                "dev": point.dev.mean,
                "test": point.test,
            }
            rows.append({**identity, **cells, "signature": curve.signature})
    caption = f"One probe on the heads of all these layers together. {TABLE_ERRORS}"
    return sheet_of(_SECTION, "attention", caption, rows, curves)


def _map(curve: Curve, by_layer: dict[int, list[float]]) -> Iterator[Chart | Sheet]:
    layers, heads = sorted(by_layer), range(max(map(len, by_layer.values())))
    values = [
        [by_layer[layer][head] if head < len(by_layer[layer]) else math.nan for layer in layers]
        for head in heads
    ]
    unit = f"dev {metric_title(curve.experiment.select or curve.experiment.metric)}"
    parts = [curve.experiment.model, curve.experiment.task, data_title(curve), words(curve, FRAMING_OPTIONS)]
    title = " · ".join(filter(None, parts))
    caption = f"The {unit} of each head alone: of a linear discriminant on its three values, fitted on train."
    panel = HeatMap(
        title=task_title(curve),
        subtitle=data_title(curve),
        x_label="layer",
        y_label="head",
        rows=[str(head + 1) for head in heads],
        columns=layers,
        values=values,
        unit=unit,
    )
    name, notes = ["heads", title], notes_on([curve])
    yield Chart(section=_SECTION, name=name, title=title, caption=caption, notes=notes, panels=[panel])
    yield Sheet(
        section=_SECTION,
        name=name,
        title=f"Heads · {title}",
        caption=caption,
        columns=["head", *(f"layer {layer}" for layer in layers)],
        rows=[[head + 1, *values[head]] for head in heads],
    )
