"""The report's sections on the groups of ``--by``, on erasures, and on mixes of layers."""

import math
from collections.abc import Iterator, Sequence
from typing import TypedDict

from discourse_probe.config.values import format_layers
from discourse_probe.errors import DprobeError
from discourse_probe.reporting.cells import metric_title
from discourse_probe.reporting.figures.charts import GREY, Chart, HeatMap, Level, Line, Lines, Panel, Style
from discourse_probe.reporting.figures.palette import Palette, nth_style
from discourse_probe.reporting.figures.panels import ERRORS, Panels, level
from discourse_probe.reporting.figures.scores import chart_of
from discourse_probe.reporting.labels import by_data, by_facets, differing, task_order, task_title, words
from discourse_probe.reporting.report_tables import TABLE_ERRORS, Row, identities_of, mark_of_gain, sheet_of
from discourse_probe.reporting.sheets import Sheet
from discourse_probe.reporting.views import MOST_PANELS, in_figures
from discourse_probe.results.baselines import baseline_title
from discourse_probe.results.curves import Curve
from discourse_probe.results.facets import DATA, METHOD, MODEL
from discourse_probe.results.points import FAILED

_MOST_LINES = 6
_FEWEST_DRAWN = 50


class _Titles(TypedDict):
    title: str
    subtitle: str


def group_sections(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    for attribute in dict.fromkeys(attribute for curve in curves for attribute in curve.groups):
        having = [curve for curve in curves if attribute in curve.groups]
        having.sort(key=_panel_order)
        for of_task in by_facets(having, "task"):
            untransferred = [curve for curve in of_task if not curve.experiment.eval_data]
            for part in in_figures(
                untransferred if untransferred and len(of_task) > MOST_PANELS else of_task
            ):
                yield group_chart(part, attribute)
        rows: list[Row] = []
        marks = []
        for curve, identity in identities_of(having).items():
            for value, group in curve.groups[attribute].items():
                cells: Row = {"layer": curve.best, "group": value, "examples": group.examples}
                scores: Row = {"test": group.at_best, "baseline": group.baseline}
                against = baseline_title(group.baseline_name)
                rows.append({**identity, **cells, **scores, **_closing(curve), "baseline_name": against})
                marks.append(mark_of_gain(group.gain))
        caption = (
            f"Test scores by {attribute} at one layer for all groups, each beside its strongest baseline."
        )
        name = f"by {attribute}"
        yield from sheet_of(f"By {attribute}", name, f"{caption} {TABLE_ERRORS}", rows, having, marks)


def _panel_order(curve: Curve) -> tuple[object, ...]:
    """Transfer goes row by row through its matrix."""
    ranks, experiment = curve.ranks, curve.experiment
    return task_order(curve)[:2], ranks.data, experiment.data, ranks.tested_on, experiment.tested_on


def _closing(curve: Curve) -> Row:
    metric, against = metric_title(curve.experiment.metric), baseline_title(curve.baseline_name)
    return {"metric": metric, "baseline_name": against, "signature": curve.signature}


def _titles(curve: Curve, curves: Sequence[Curve]) -> _Titles:
    """For a panel that has just this one of the curves."""
    model = [curve.experiment.model] if differing(curves, ["model"]) else []
    others = differing(curves, (*DATA[1:], *MODEL[3:], *METHOD, "pooling"))
    return {"title": task_title(curve), "subtitle": ", ".join([*model, words(curve, ["data", *others])])}


def group_chart(curves: Sequence[Curve], attribute: str) -> Chart:
    """A panel for each curve, with a line for each value of the attribute; or with a row, where there are many."""
    curves = [curve for curve in curves if attribute in curve.groups]
    if not curves:
        raise DprobeError(f"These results have no groups by {attribute}.")
    sizes: dict[str, int] = {}
    for value, group in (item for curve in curves for item in curve.groups[attribute].items()):
        sizes[value] = max(sizes.get(value, 0), group.examples)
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
        lines.append(Line(label, style, list(group.by_layer), list(group.by_layer.values()), best=best))
        levels.append(level("strongest baseline", group.baseline, label, style.colour))
    metric = metric_title(curve.experiment.metric)
    scale = f"{curve.experiment.task} {metric}"
    return Lines(
        **_titles(curve, curves), x_label="layer", y_label=metric, lines=lines, baselines=levels, scale=scale
    )


def _group_map(curve: Curve, curves: Sequence[Curve], attribute: str) -> HeatMap:
    rows, gains = [], []
    for value, group in curve.groups[attribute].items():
        rows.append(f"{value} ({group.examples:,})")
        gains.append([group.by_layer.get(layer, FAILED).mean - group.baseline for layer in curve.points])
    unit = f"{metric_title(curve.experiment.metric)} over the baseline"
    titles = _titles(curve, curves)
    return HeatMap(
        **titles,
        x_label="layer",
        rows=rows,
        columns=list(curve.points),
        values=gains,
        unit=unit,
        best=curve.best,
    )


def erasure_section(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    erased = [curve for curve in curves if curve.experiment.erase and curve.at_best]
    whole = {_but_for_erasure(curve): curve for curve in curves if not curve.experiment.erase}
    in_main_metric = [curve for curve in erased if curve.metric == curve.experiment.metric]
    for of_attribute in by_facets(in_main_metric, "erase"):
        for part in in_figures(of_attribute):
            panels = [_erasure_panel(curve, part, whole.get(_but_for_erasure(curve))) for curve in part]
            caption = f"{ERRORS} The random erasure has the same rank as the real one."
            yield chart_of("Erasure", "erasure", part, panels, caption)
    rows: list[Row] = []
    for curve, identity in identities_of(in_main_metric).items():
        point, before = curve.at_best, whole.get(_but_for_erasure(curve))
        assert point
        assert curve.best is not None
        cells: Row = {
            "erased": curve.experiment.erase,
            "rank": curve.experiment.erased_rank,
            "layer": curve.best,
        }
        unerased = before.points[curve.best].test.mean if before and curve.best in before.points else None
        scores: Row = {"unerased": unerased, "random": point.random_erasure and point.random_erasure.mean}
        results: Row = {"test": point.test, "cost": point.erasure_cost, "baseline": curve.baseline}
        rows.append({**identity, **cells, **scores, **results, **_closing(curve)})
    caption = (
        "At the best layer on dev after the erasure. The cost is the score after a random erasure less that."
    )
    yield from sheet_of("Erasure", "erasure", f"{caption} {TABLE_ERRORS}", rows, erased)


def _but_for_erasure(curve: Curve) -> str:
    return words(curve, (name for name in (*MODEL, "task", *DATA, *METHOD, "pooling") if name != "erase"))


def _erasure_panel(curve: Curve, curves: Sequence[Curve], before: Curve | None) -> Lines:
    lines = []
    if before:
        scores = [point.test for point in before.points.values()]
        lines.append(Line("nothing erased", nth_style(0), list(before.points), scores, best=before.best))
    layers, points = list(curve.points), curve.points.values()
    lines.append(
        Line(curve.facets["erase"], nth_style(1), layers, [point.test for point in points], best=curve.best)
    )
    random = [point.random_erasure or FAILED for point in points]
    lines.append(Line("random erasure", Style(GREY, "x", (1, 1.2)), layers, random))
    return Lines(
        **_titles(curve, curves),
        x_label="layer",
        y_label=metric_title(curve.metric),
        lines=lines,
        baselines=[level(name, score) for name, score in curve.baselines.items()],
        scale=f"{curve.experiment.task} {curve.metric}",
    )


def mix_section(curves: Sequence[Curve], palette: Palette) -> Iterator[Chart | Sheet]:
    mixed = [curve for curve in curves if curve.mixes]
    if not mixed:
        return
    panels, drawn = Panels(by_data(mixed), palette), []
    for group, by_layer in zip(panels.groups, panels.by_layer(), strict=True):
        lines, levels = [], set()
        for curve in group:
            weights = max(curve.mixes, key=lambda mix: len(mix.weights)).weights
            lines.append(panels.line(curve, weights, weights.values()))
            levels.add(Level("equal weights", 1 / len(weights), Style(GREY, dashes=(6, 3))))
        titles: _Titles = {"title": by_layer.title, "subtitle": by_layer.subtitle}
        even = sorted(levels, key=lambda each: each.score)
        drawn.append(
            Lines(**titles, x_label="layer", y_label="weight", lines=lines, baselines=even, scale="weight")
        )
    caption = "The weight of each layer in a learned mix."
    yield chart_of("Mix of layers", "mix", mixed, drawn, caption)
    rows: list[Row] = []
    for curve, identity in identities_of(mixed).items():
        for mix in curve.mixes:
            cells: Row = {"layers": format_layers(mix.weights), "centre": mix.centre.mean}
            best = curve.at_best.test.mean if curve.at_best else math.nan
            test = mix.point.by_metric.get(curve.metric, mix.point.test)
            scores: Row = {"test": test, "best layer's": best, "baseline": curve.baseline}
            rows.append(
                {**identity, **cells, **scores, **_closing(curve), "metric": metric_title(curve.metric)}
            )
    caption = (
        f"One probe on a learned mix of layers. The centre is their mean under its weights. {TABLE_ERRORS}"
    )
    yield from sheet_of("Mix of layers", "mix", caption, rows, mixed)
