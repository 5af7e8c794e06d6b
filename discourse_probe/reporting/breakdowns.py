"""The report's sections on the groups of ``--by`` and on mixes of layers."""

import math
from collections.abc import Iterator, Sequence

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import format_layers
from discourse_probe.errors import DprobeError
from discourse_probe.exhibits.charts import GREY, Chart, HeatMap, Level, Line, Lines, Panel, Style
from discourse_probe.exhibits.labels import by_data, by_facets, task_order
from discourse_probe.exhibits.palette import Palette, nth_style
from discourse_probe.exhibits.panels import Panels, Titles, chart_of, level, titles_of
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.exhibits.tables import (
    TABLE_ERRORS,
    Row,
    closing_cells,
    identities_of,
    mark_of_gain,
    sheet_of,
)
from discourse_probe.exhibits.views import MOST_PANELS, in_figures
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.estimates import FAILED
from discourse_probe.statistics.table import MIX

_MOST_LINES = 6
_FEWEST_DRAWN = 50


def group_sections(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    for attribute in dict.fromkeys(attribute for curve in curves for attribute in curve.groups):
        having = [curve for curve in curves if attribute in curve.groups]
        having.sort(key=_panel_order)
        for task_curves in by_facets(having, "task"):
            untransferred = [curve for curve in task_curves if not curve.experiment.is_transfer]
            for part in in_figures(
                untransferred if untransferred and len(task_curves) > MOST_PANELS else task_curves
            ):
                yield group_chart(part, attribute)
        rows: list[Row] = []
        marks = []
        for curve, identity in identities_of(having).items():
            at_best = curve.at_best.by_value(attribute) if curve.at_best else {}
            for value, gain in curve.groups[attribute].items():
                cells: Row = {"layer": curve.best, "group": value, "examples": gain.examples}
                scores: Row = {"test": at_best[value], "baseline": gain.baseline}
                against = baseline_title(gain.against)
                rows.append({**identity, **cells, **scores, **closing_cells(curve), "baseline_name": against})
                marks.append(mark_of_gain(gain.difference))
        caption = (
            f"Test scores by {attribute} at one layer for all groups, each beside its strongest baseline."
        )
        name = f"by {attribute}"
        yield from sheet_of(f"By {attribute}", name, f"{caption} {TABLE_ERRORS}", rows, having, marks)


def _panel_order(curve: Curve) -> tuple[object, ...]:
    """Transfer goes row by row through its matrix."""
    ranks, experiment = curve.ranks, curve.experiment
    return task_order(curve)[:2], ranks.data, experiment.data, ranks.tested_on, experiment.tested_on


def group_chart(curves: Sequence[Curve], attribute: str) -> Chart:
    """A panel for each curve, with a line for each value of the attribute; or with a row, where there are many."""
    curves = [curve for curve in curves if attribute in curve.groups]
    if not curves:
        raise DprobeError(f"These results have no groups by {attribute}.")
    sizes: dict[str, int] = {}
    for curve in curves:
        for value, gain in curve.groups[attribute].items():
            sizes[value] = max(sizes.get(value, 0), gain.examples)
    values = list(sizes)
    caption = f"Test scores by {attribute}."
    if len(values) > _MOST_LINES:
        panels: list[Panel] = [_group_map(curve, curves, attribute) for curve in curves]
        caption += " Each is less the group's strongest baseline. The frame marks the best layer on dev."
    else:
        large = [value for value in values if sizes[value] >= _FEWEST_DRAWN]
        if 1 < len(large) < len(values) and all(curve.groups[attribute].keys() & large for curve in curves):
            values = large
            caption += f" Groups of fewer than {_FEWEST_DRAWN} test examples are only in the table."
        panels = [_group_lines(curve, curves, attribute, values) for curve in curves]
    return chart_of(f"By {attribute}", f"by {attribute}", curves, panels, caption, curves[0].experiment.task)


def _group_lines(curve: Curve, curves: Sequence[Curve], attribute: str, values: Sequence[str]) -> Lines:
    lines, levels = [], []
    for value, group in curve.groups[attribute].items():
        if value not in values:
            continue
        style = nth_style(values.index(value))
        label = f"{attribute} {value}" if value in ("true", "false") or not value[0].isalpha() else value
        best = curve.best if curve.has_choice else None
        by_layer = curve.group_scores(attribute, value)
        lines.append(Line(label, style, list(by_layer), list(by_layer.values()), best=best))
        levels.append(level("strongest baseline", group.baseline, label, style.colour))
    metric = metric_title(curve.experiment.metric)
    scale = f"{curve.experiment.task} {metric}"
    return Lines(
        **titles_of(curve, curves),
        x_label="layer",
        y_label=metric,
        lines=lines,
        baselines=levels,
        scale=scale,
    )


def _group_map(curve: Curve, curves: Sequence[Curve], attribute: str) -> HeatMap:
    rows, gains = [], []
    for value, group in curve.groups[attribute].items():
        rows.append(f"{value} ({group.examples:,})")
        by_layer = curve.group_scores(attribute, value)
        gains.append([by_layer.get(layer, FAILED).mean - group.baseline for layer in curve.points])
    unit = f"{metric_title(curve.experiment.metric)} over the baseline"
    titles = titles_of(curve, curves)
    return HeatMap(
        **titles,
        x_label="layer",
        rows=rows,
        columns=list(curve.points),
        values=gains,
        unit=unit,
        best=curve.best,
    )


def mix_section(curves: Sequence[Curve], palette: Palette) -> Iterator[Chart | Sheet]:
    mixed = [curve for curve in curves if curve.mixes]
    if not mixed:
        return
    panels, drawn = Panels(by_data(mixed), palette), []
    for group, by_layer in zip(panels.groups, panels.by_layer(), strict=True):
        lines, levels = [], set()
        for curve in group:
            widest = max(curve.mixes, key=lambda mix: len(mix.site.layers))
            weights = {layer: widest.scores(MIX)[str(layer)] for layer in widest.site.layers}
            lines.append(panels.line(curve, weights, weights.values()))
            levels.add(Level("equal weights", 1 / len(weights), Style(GREY, dashes=(6, 3))))
        titles: Titles = {"title": by_layer.title, "subtitle": by_layer.subtitle}
        even = sorted(levels, key=lambda equal: equal.score)
        drawn.append(
            Lines(**titles, x_label="layer", y_label="weight", lines=lines, baselines=even, scale="weight")
        )
    caption = "The weight of each layer in a learned mix."
    yield chart_of("Mix of layers", "mix", mixed, drawn, caption)
    rows: list[Row] = []
    for curve, identity in identities_of(mixed).items():
        for mix in curve.mixes:
            cells: Row = {"layers": format_layers(mix.site.layers), "centre": mix.scores(MIX)["centre"].mean}
            best = curve.at_best.test.mean if curve.at_best else math.nan
            test = mix.scores("test").get(curve.metric, mix.test)
            scores: Row = {"test": test, "best layer's": best, "baseline": curve.baseline}
            rows.append(
                {**identity, **cells, **scores, **closing_cells(curve), "metric": metric_title(curve.metric)}
            )
    caption = (
        f"One probe on a learned mix of layers. The centre is their mean under its weights. {TABLE_ERRORS}"
    )
    yield from sheet_of("Mix of layers", "mix", caption, rows, mixed)
