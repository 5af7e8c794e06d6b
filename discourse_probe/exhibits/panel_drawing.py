"""One panel on one pair of axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from discourse_probe.exhibits.charts import (
    GREY,
    Bars,
    Dots,
    HeatMap,
    Line,
    Lines,
    Panel,
    Standings,
    StepLines,
    StepMap,
    Style,
    TreePanel,
)
from discourse_probe.exhibits.fonts import Fonts, tick_label, wrapped
from discourse_probe.exhibits.standings import draw_standings
from discourse_probe.exhibits.step_axes import set_step_axis, set_step_cells

RING: dict[str, Any] = {"marker": "o", "markersize": 7.5, "markerfacecolor": "none", "linestyle": ""}
BASELINE_MARK: dict[str, Any] = {"marker": "x", "markersize": 3.6, "markeredgewidth": 0.8, "linestyle": ""}
_INCHES_FOR_A_UNIT = 0.115
_MOST_LABELLED = 80
"""A larger tree is squeezed into the height of this many units, and has no labels."""


def draw_panel(axes: Axes, panel: Panel, fonts: Fonts, width: float, bands: bool) -> None:
    _frame(axes, panel, fonts, width)
    if isinstance(panel, Lines):
        _lines(axes, panel, fonts, bands)
    elif isinstance(panel, Bars):
        _bars(axes, panel, fonts)
    elif isinstance(panel, Dots):
        _dots(axes, panel, fonts)
    elif isinstance(panel, HeatMap):
        _heat_map(axes, panel, fonts)
    elif isinstance(panel, Standings):
        draw_standings(axes, panel, fonts)
    elif isinstance(panel, TreePanel):
        _tree(axes, panel, fonts)
    if isinstance(panel, StepLines):
        set_step_axis(axes, sorted({int(x) for line in panel.lines for x in line.x}), width)
    elif isinstance(panel, StepMap):
        set_step_cells(axes, panel, width)


def _frame(axes: Axes, panel: Panel, fonts: Fonts, width: float) -> None:
    warning = wrapped(panel.warning, width - 0.5) if isinstance(panel, Lines) else ""
    subtitle = "\n".join(filter(None, [wrapped(fonts.text(panel.subtitle), min(width - 0.4, 2.6)), warning]))
    title = wrapped(fonts.text(panel.title), (width - 0.3) * 0.85)
    if subtitle:
        below = axes.set_title(subtitle, color="#A33000" if warning else "#444444", pad=3)
        axes.annotate(title, (0.5, 1), (0, 2), below, "offset points", ha="center", va="bottom", size=8.5)
    else:
        axes.set_title(title, size=8.5, pad=3)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)


def stroke(style: Style) -> dict[str, Any]:
    linestyle = (0, style.dashes) if style.dashes else "-"
    return {"color": style.colour, "marker": style.marker, "linestyle": linestyle}


def _lines(axes: Axes, panel: Lines, fonts: Fonts, bands: bool) -> None:
    axes.grid(axis="y")
    for level in panel.baselines:
        axes.axhline(level.score, label=fonts.text(level.label), linewidth=0.7, **stroke(level.style))
    for boundary in {line.boundary for line in panel.lines if line.boundary}:
        axes.axvline(boundary, label="decoder", color=GREY, linewidth=0.7, linestyle=":")
    for line in panel.lines:
        _line(axes, line, fonts, bands)
    places = sorted({x for line in panel.lines for x in line.x})
    if panel.is_logarithmic:
        axes.set(xscale="log", xlim=(places[0] / 1.3, places[-1] * 1.3))
        ticks = _spaced_out(places)
        axes.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks])
        axes.minorticks_off()
    elif "depth" in panel.x_label:
        axes.set(xlim=(-0.04, 1.04), xticks=[0, 0.25, 0.5, 0.75, 1], xticklabels=["0", "¼", "½", "¾", "1"])
    else:
        margin = max(0.5, (places[-1] - places[0]) / 25)
        axes.set_xlim(places[0] - margin, places[-1] + margin)
        axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 4, 5, 10], integer=True, min_n_ticks=1))
    axes.margins(y=0.07)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def _spaced_out(places: Sequence[float]) -> list[float]:
    """The places on a logarithmic axis, which ascend, whose labels have room."""
    least_ratio, kept = (places[-1] / places[0]) ** (1 / 6), [places[0]]
    for place in places[1:]:
        if place >= least_ratio * kept[-1]:
            kept.append(place)
    return kept


def _line(axes: Axes, line: Line, fonts: Fonts, bands: bool) -> None:
    x = np.array(line.x)
    y = np.array([point.mean for point in line.y])
    colour = line.style.colour
    axes.plot(x, y, label=fonts.text(line.label), **stroke(line.style))
    if line.boundary:
        later, marker = x > line.boundary, line.style.marker
        axes.plot(x[later], y[later], color=colour, marker=marker, linestyle="", markerfacecolor="white")
    if line.best is not None:
        axes.plot(x[x == line.best], y[x == line.best], color=colour, zorder=3, **RING)
    for place, score in zip(x, y, strict=True):
        if place in line.marked:
            offset = (0, 1.5 if score >= 0 else -11)  # away from zero, where a control's line runs
            axes.annotate("*", (place, score), offset, textcoords="offset points", ha="center", color=colour)
    sd = np.array([point.sd for point in line.y], dtype=float)
    if np.isfinite(sd).any():
        axes.vlines(x, y - sd, y + sd, color=colour, linewidth=0.8)
    if bands and any(point.interval for point in line.y):
        low, high = np.transpose([point.interval or [math.nan] * 2 for point in line.y])
        known = np.pad(np.isfinite(low), 1)
        if (alone := known[1:-1] & ~known[:-2] & ~known[2:]).any():  # a band needs two neighbours
            axes.vlines(x[alone], low[alone], high[alone], color=colour, alpha=0.2, linewidth=7)
        if len(x) > 1:
            axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)


def _bars(axes: Axes, panel: Bars, fonts: Fonts) -> None:
    places = np.arange(len(panel.categories))
    thickness = 0.8 / len(panel.series)
    for number, (label, style, values) in enumerate(panel.series):
        centres = places - 0.4 + thickness * (number + 0.5)
        axes.barh(centres, values, thickness, color=style.colour, label=label)
    axes.set_yticks(places, [tick_label(category, fonts) for category in panel.categories])
    axes.set_ylim(len(places) - 0.4, -0.6)
    axes.grid(axis="x")


def _dots(axes: Axes, panel: Dots, fonts: Fonts) -> None:
    rows = {category: row for row, category in enumerate(panel.chance)}
    for row in range(1, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#F4F4F4", linewidth=0, zorder=0)
    places = np.arange(len(rows))
    axes.vlines(list(panel.chance.values()), places - 0.5, places + 0.5, color=GREY, linewidth=0.9)
    for number, series in enumerate(panel.series):
        offset, colour = 0.8 * ((number + 0.5) / len(panel.series) - 0.5), series.style.colour
        for category, share in series.shares.items():
            y = rows[category] + offset
            if share.interval:
                axes.hlines(y, share.interval[0], share.interval[1], color=colour, linewidth=0.9)
            axes.plot(share.mean, y, color=colour, marker=series.style.marker, markersize=3.8, zorder=3)
            if category in series.baselines:
                axes.plot(series.baselines[category], y, color=colour, **BASELINE_MARK)
    axes.set_yticks(places, [tick_label(category, fonts) for category in rows])
    axes.set(xlim=(-0.03, 1.03), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", ".25", ".5", ".75", "1"])
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _heat_map(axes: Axes, panel: HeatMap, fonts: Fonts) -> None:
    values = np.ma.masked_invalid(np.array(panel.values, dtype=float))
    scale = Normalize(values.min(), values.max()) if values.count() else Normalize(0, 1)
    x_edges = np.arange(len(panel.columns) + 1) - 0.5
    y_edges = np.arange(len(panel.rows) + 1) - 0.5
    colours = "viridis" if panel.is_by_layer else "Blues"
    if panel.is_signed:
        reach = float(np.abs(values).max()) or 1.0
        colours, scale = "RdBu_r", Normalize(-reach, reach)
    mesh = axes.pcolormesh(x_edges, y_edges, values, cmap=colours, norm=scale)
    axes.figure.colorbar(mesh, ax=axes, label=panel.unit, aspect=25)
    if panel.is_by_layer:
        every = math.ceil(len(panel.columns) / 8)
        axes.set_xticks(range(0, len(panel.columns), every), [str(layer) for layer in panel.columns[::every]])
    else:
        names = [tick_label(str(column), fonts) for column in panel.columns]
        angle, anchor = (45, "top") if panel.cell_format else (90, "center")
        axes.set_xticks(
            range(len(names)), names, ha="right", va=anchor, rotation=angle, rotation_mode="anchor"
        )
    axes.set_yticks(range(len(panel.rows)), [tick_label(row, fonts) for row in panel.rows])
    for row, column in np.argwhere(~np.ma.getmaskarray(values)) if panel.cell_format else ():
        text = format(values[row, column], panel.cell_format)
        if float(text):
            colour = "white" if scale(values[row, column]) > 0.6 else "black"
            text = text.replace("0.", ".", 1) if abs(float(text)) < 1 else text
            axes.text(column, row, text, ha="center", va="center", size=6.5, color=colour, in_layout=False)
    for row, column in panel.marked:
        colour = "black" if np.mean(mesh.to_rgba(values[row, column])[:3]) > 0.45 else "white"
        axes.plot(column, row, marker=(5, 2), markersize=3.5, markeredgewidth=0.6, color=colour)
    if panel.best is not None and len(panel.columns) > 1:
        corner = panel.columns.index(panel.best) - 0.5, -0.5
        frame = Rectangle(corner, 1, len(panel.rows), fill=False, color="#D55E00", clip_on=False, zorder=3)
        axes.add_patch(frame)
    axes.invert_yaxis()


def tree_height(panel: TreePanel) -> float:
    return 1.0 + _INCHES_FOR_A_UNIT * min(len(panel.constituents) + 1, _MOST_LABELLED)


def _tree(axes: Axes, panel: TreePanel, fonts: Fonts) -> None:
    """A dendrogram. A constituent stands at the height of its gap, so each label has a line of its own."""
    nodes, units = panel.constituents, len(panel.constituents) + 1
    points = {(unit, unit + 1): (0, unit + 1.0) for unit in range(units)}
    brackets, colours = [], []
    for gap in sorted(range(len(nodes)), key=lambda gap: nodes[gap][1] - nodes[gap][0]):
        start, end, _, style = nodes[gap]
        upper, lower = points[start, gap + 1], points[gap + 1, end]
        depth = max(upper[0], lower[0]) + 1
        points[start, end] = depth, gap + 1.5
        brackets.append([upper, (depth, upper[1]), (depth, lower[1]), lower])
        colours.append(style.colour)
    axes.add_collection(LineCollection(brackets, colors=colours, linewidths=0.9))
    axes.set(xlim=(0, points[0, units][0] + 0.5), ylim=(units + 0.7, 0.3), xticks=[])
    axes.spines["bottom"].set_visible(False)
    axes.yaxis.set_major_locator(MaxNLocator(min(units, 20), integer=True))
    for gap, (_, _, label, style) in enumerate(nodes if units <= _MOST_LABELLED else ()):
        place, text = axes.get_yaxis_transform(), fonts.text(label)[:32]
        axes.text(1.02, gap + 1.5, text, transform=place, va="center", size=6, color=style.colour)
