"""``plot``: one figure of the results that a user holds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError
from discourse_probe.evidence import EVIDENCE
from discourse_probe.evidence.learning_curve import learning_curves
from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.drawing import draw, draw_on
from discourse_probe.exhibits.fonts import warn_of_missing
from discourse_probe.exhibits.labels import by_data
from discourse_probe.exhibits.palette import Palette
from discourse_probe.log import counted
from discourse_probe.reporting.breakdowns import group_chart
from discourse_probe.reporting.contrast_curves import families_of, is_contrast
from discourse_probe.reporting.contrast_section import contrast_charts
from discourse_probe.reporting.figures.scores import by_layer
from discourse_probe.reporting.naming import Renamer, in_order
from discourse_probe.reporting.training.abilities import abilities_of
from discourse_probe.reporting.training.ability_exhibits import step_charts
from discourse_probe.reporting.training.series import long_runs, series_of
from discourse_probe.results.records import Result
from discourse_probe.statistics.curves import Curve, in_metric
from discourse_probe.statistics.families import curves_of
from discourse_probe.statistics.groups import check_stored_attributes


def plotted(results: Sequence[Result], ax: Axes | Iterable[Axes] | None, options: Options) -> Figure:
    display, by = options.display, options.probes.by
    curves = curves_of(results, by, EVIDENCE)
    if not curves:
        raise DprobeError(
            "There is no result of a single layer to plot. Give what probe or finetune returned."
        )
    if by and display.metric not in (None, *(curve.metric for curve in curves)):
        raise DprobeError("Groups are scored in the main metric. Give by or metric, not both.")
    check_stored_attributes((curve.grid[0] for curve in curves), by)
    curves = in_order(in_metric(curves, display.metric), display.order, display.rename or {})
    renamer = Renamer(display.rename or {}, [curve.experiment.task for curve in curves])
    are_contrasts = any(map(is_contrast, curves))
    if by_step := None if by else _step_chart(curves):
        chart = renamer.item(by_step)
    elif are_contrasts:
        chart = renamer.item(_contrast_chart(curves, by[0] if by else None))
    else:
        chart = renamer.item(group_chart(curves, by[0]) if by else _chart(curves))
    renamer.warn_of_unused()
    if ax is None:
        figure = draw(chart)
        warn_of_missing(figure.fonts.missing)
        return figure
    grid = list(np.ravel(np.array(ax if isinstance(ax, Axes) else list(ax), dtype=object)))
    needed = (
        len(chart.panels) if by or by_step or are_contrasts else len(by_data(curves))
    )  # the average over tasks may be left out
    if len(grid) < min(needed, len(chart.panels)):
        raise DprobeError(
            f"These results make {counted(needed, 'panel')}, one for each task and dataset. Give as many axes, or "
            f"fewer results."
        )
    warn_of_missing(draw_on(grid[: len(chart.panels)], chart.panels[: len(grid)]).missing)
    return cast(Figure, grid[0].figure)


def _palette(curves: Sequence[Curve]) -> Palette:
    return Palette((curve.experiment.model for curve in curves), curves[0].grid[0].path.parents[3])


def _step_chart(curves: Sequence[Curve]) -> Chart | None:
    """The scores against the training step, if all the curves are of runs with many checkpoints."""
    series = list(chain(*long_runs(series_of(curves)).values()))
    charts = (
        list(step_charts(abilities_of(series)))
        if sum(len(one.steps) for one in series) == len(curves)
        else []
    )
    return (
        replace(charts[0], panels=[panel for chart in charts for panel in chart.panels]) if charts else None
    )


def _contrast_chart(curves: Sequence[Curve], attribute: str | None) -> Chart:
    if not all(map(is_contrast, curves)):
        raise DprobeError("Contrasts have a figure of their own. Plot them apart from the other tasks.")
    charts = contrast_charts(families_of(curves), _palette(curves), attribute)
    return replace(charts[0], panels=[panel for chart in charts for panel in chart.panels])


def _chart(curves: Sequence[Curve]) -> Chart:
    palette = _palette(curves)
    has_sizes = all(curve.experiment.train_size for curve in curves)
    by_size = list(learning_curves(curves, palette)) if has_sizes else []
    return by_size[0] if len(by_size) == 1 else by_layer(curves, palette)
