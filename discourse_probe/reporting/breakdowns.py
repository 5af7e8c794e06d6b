"""The report's sections on the groups of ``--by`` and on mixes of layers."""

from collections.abc import Iterator, Sequence

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import format_layers
from discourse_probe.errors import DprobeError
from discourse_probe.exhibits.charts import Chart, HeatMap, Line, Lines, Panel
from discourse_probe.exhibits.labels import by_data, by_facets, task_order
from discourse_probe.exhibits.palette import Palette, nth_style
from discourse_probe.exhibits.panels import Panels, chart_of, curve_panel, level, titles_of
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.exhibits.tables import TABLE_ERRORS, Row, closing_cells, mark_of_gain, sheet_of
from discourse_probe.exhibits.views import MOST_PANELS, in_figures
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.table import FAILED, MIX

_MOST_LINES = 6
_FEWEST_DRAWN = 50


def group_sections(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    for attribute in dict.fromkeys(attribute for curve in curves for attribute in curve.groups):
        having = sorted((curve for curve in curves if attribute in curve.groups), key=_panel_order)
        for task_curves in by_facets(having, "task"):
            untransferred = [curve for curve in task_curves if not curve.experiment.is_transfer]
            are_too_many = untransferred and len(task_curves) > MOST_PANELS
            for drawn in in_figures(untransferred if are_too_many else task_curves):
                yield group_chart(drawn, attribute)
        caption = (
            f"Test scores by {attribute} at one layer for all groups, each beside its strongest baseline."
        )
        rows = {curve: _group_rows(curve, attribute) for curve in having}
        yield from sheet_of(f"By {attribute}", f"by {attribute}", f"{caption} {TABLE_ERRORS}", rows)


def _group_rows(curve: Curve, attribute: str) -> Iterator[Row]:
    at_best = curve.at_best.by_value(attribute) if curve.at_best else {}
    for value, gain in curve.groups[attribute].items():
        cells: Row = {"layer": curve.best, "group": value, "examples": gain.examples, "test": at_best[value]}
        closing = closing_cells(curve.experiment.metric, gain.baseline, gain.against)
        yield {**cells, **closing, "mark": mark_of_gain(gain.difference)}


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
        caption += " Each is less the group's strongest baseline."
        caption += (
            " The frame marks the best layer on dev." if any(curve.has_choice for curve in curves) else ""
        )
    else:
        large = [value for value in values if sizes[value] >= _FEWEST_DRAWN]
        if 1 < len(large) < len(values) and all(curve.groups[attribute].keys() & large for curve in curves):
            values = large
            caption += f" Groups of fewer than {_FEWEST_DRAWN} test examples are only in the table."
        panels = [_group_lines(curve, curves, attribute, values) for curve in curves]
    return chart_of(f"By {attribute}", f"by {attribute}", curves, panels, caption, curves[0].experiment.task)


def _group_lines(curve: Curve, curves: Sequence[Curve], attribute: str, values: Sequence[str]) -> Lines:
    lines, levels, best = [], [], curve.chosen_layer
    for value, group in curve.groups[attribute].items():
        if value in values:
            style = nth_style(values.index(value))
            label = f"{attribute} {value}" if value in ("true", "false") or not value[0].isalpha() else value
            lines.append(Line.through(curve.group_scores(attribute, value), label, style, best))
            levels.append(level("strongest baseline", group.baseline, label, style.colour))
    return curve_panel(curve, curves, lines, levels)


def _group_map(curve: Curve, curves: Sequence[Curve], attribute: str) -> HeatMap:
    rows, gains, layers = [], [], list(curve.points)
    for value, group in curve.groups[attribute].items():
        rows.append(f"{value} ({group.examples:,})")
        by_layer = curve.group_scores(attribute, value)
        gains.append([by_layer.get(layer, FAILED).mean - group.baseline for layer in layers])
    unit = f"{metric_title(curve.experiment.metric)} over the baseline"
    return HeatMap(
        *titles_of(curve, curves), rows=rows, columns=layers, values=gains, unit=unit, best=curve.chosen_layer
    )


def mix_section(curves: Sequence[Curve], palette: Palette) -> Iterator[Chart | Sheet]:
    mixed = [curve for curve in curves if curve.mixes]
    if not mixed:
        return
    panels, drawn = Panels(by_data(mixed), palette), []
    for group, panel in zip(panels.groups, panels.by_layer(), strict=True):
        lines = []
        for curve in group:
            widest = max(curve.mixes, key=lambda mix: len(mix.site.layers))
            weights = {layer: widest.scores(MIX)[str(layer)] for layer in widest.site.layers}
            lines.append(panels.line(curve, weights, weights.values()))
        even = [level("equal weights", weight) for weight in sorted({1 / len(line.x) for line in lines})]
        drawn.append(
            Lines(panel.title, panel.subtitle, y_label="weight", lines=lines, baselines=even, scale="weight")
        )
    yield chart_of("Mix of layers", "mix", mixed, drawn, "The weight of each layer in a learned mix.")
    caption = (
        f"One probe on a learned mix of layers. The centre is their mean under its weights. {TABLE_ERRORS}"
    )
    yield from sheet_of("Mix of layers", "mix", caption, {curve: _mix_rows(curve) for curve in mixed})


def _mix_rows(curve: Curve) -> Iterator[Row]:
    for mix in curve.mixes:
        cells: Row = {"layers": format_layers(mix.site.layers), "centre": mix.scores(MIX)["centre"].mean}
        test, best = mix.scores("test").get(curve.metric, mix.test), curve.best_test.mean
        closing = closing_cells(curve.metric, curve.baseline, curve.baseline_name)
        yield {**cells, "test": test, "best layer's": best, **closing}
