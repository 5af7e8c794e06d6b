"""Charts as matplotlib figures. Nothing here touches pyplot or the user's own settings."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from matplotlib import style as styles
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from discourse_probe.exhibits.charts import (
    GREY,
    Bars,
    Chart,
    Dots,
    HeatMap,
    Lines,
    Panel,
    Standings,
    StepMap,
    Style,
    TreePanel,
    has_bands,
)
from discourse_probe.exhibits.fonts import Fonts, fonts_for, tick_label, width_of, wrapped
from discourse_probe.exhibits.panel_drawing import BASELINE_MARK, RING, draw_panel, stroke, tree_height
from discourse_probe.exhibits.sheets import COLUMN_WIDTH, PAGE_WIDTH
from discourse_probe.exhibits.standings import standings_entries, standings_size

_DPI = 200
_SIZE_WITH_LEGEND = 2.05, 2.7
"""The least width and the height, in inches, of a panel that has its own legend."""
_SETTINGS = {
    "text.parse_math": False,
    "font.size": 8,
    "axes.titlesize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.2,
    "lines.markeredgewidth": 0.7,
    "lines.scale_dashes": False,
}


class Drawing(Figure):
    """A figure that keeps its fonts wherever it is saved, and shows in a notebook without pyplot."""

    fonts = Fonts(("DejaVu Sans",), frozenset(), truetype=True)

    def savefig(self, *args: Any, **options: Any) -> None:
        with _settings(self.fonts):
            super().savefig(*args, **options)

    def as_bytes(self, kind: str) -> bytes:
        """The figure as a file of that kind. The same figure always gives the same bytes."""
        file = io.BytesIO()
        self.savefig(file, format=kind, dpi=_DPI, metadata={"CreationDate": None} if kind == "pdf" else {})
        return file.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.as_bytes("png"), {"width": round(110 * self.get_figwidth())}


def _settings(fonts: Fonts) -> AbstractContextManager[None]:
    font_settings = {"font.family": list(fonts.families), "pdf.fonttype": 42 if fonts.truetype else 3}
    return styles.context(["default", {**_SETTINGS, **font_settings}])


def draw(chart: Chart, most_width: float = PAGE_WIDTH) -> Drawing:
    """Lay out a chart's panels in a grid, with the legend below. The figure is as wide as an ACL column or page."""
    fonts = fonts_for(repr(chart.panels))
    count = len(chart.panels)
    sizes = [_least_size(panel, count, fonts) for panel in chart.panels]
    if chart.has_panel_legends:
        sizes = [_SIZE_WITH_LEGEND]
    least_width = max(inches for inches, _ in sizes)
    rows = math.ceil(count / max(1, int(most_width / least_width)))
    columns = math.ceil(count / rows)
    width = COLUMN_WIDTH if columns * least_width <= COLUMN_WIDTH else most_width
    with _settings(fonts):
        figure = Drawing(figsize=(width, rows * max(inches for _, inches in sizes)), layout="constrained")
        figure.fonts = fonts
        grid = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
        for axes, panel in zip(grid, chart.panels, strict=True):
            draw_panel(axes, panel, fonts, width / columns, has_bands(chart.panels))
        _share_axes(grid, chart.panels, columns)
        if isinstance(chart.panels[0], Standings):  # so that the peaks stand nearest to their own scores
            figure.set_layout_engine("constrained", w_pad=0.1)
        if chart.has_panel_legends:
            for axes, panel in zip(grid, chart.panels, strict=True):
                _panel_legend(figure, axes, panel, width / columns)
            figure.set_layout_engine("constrained", hspace=0.05, wspace=0.04)
        else:
            _legend(figure, dict(_entries(chart.panels)))
    return figure


def draw_on(grid: Sequence[Axes], panels: Sequence[Panel]) -> Fonts:
    """Draw on a user's axes, in the user's own style, with the legend in the first."""
    fonts = fonts_for(repr(panels))
    settings: dict[str, Any] = {"font.family": list(fonts.families)} if fonts.families[1:] else {}
    with styles.context({"text.parse_math": False, **settings}):
        for axes, panel in zip(grid, panels, strict=True):
            draw_panel(axes, panel, fonts, 4.0, has_bands(panels))
        entries = dict(_entries(panels))
        _add_legend(
            grid[0], entries.values(), list(map(fonts.text, entries)), fontsize="small", frameon=False
        )
    return fonts


def _least_size(panel: Panel, count: int, fonts: Fonts) -> tuple[float, float]:
    """The least width and the height, in inches, of one of ``count`` panels."""
    if isinstance(panel, StepMap):
        return 3.0, 1.9
    if isinstance(panel, Bars | HeatMap):
        names = panel.categories if isinstance(panel, Bars) else panel.rows
        ticks = [tick_label(name, fonts) for name in names]
        row_height = max(0.16, 0.125 * max(tick.count("\n") + 1 for tick in ticks))
        width, height = 1.9 + max(map(width_of, ticks)), 1.0 + len(ticks) * row_height
        if isinstance(panel, HeatMap) and not panel.is_by_layer:
            names = [tick_label(str(column), fonts) for column in panel.columns]
            width += max(0.0, 0.24 * len(names) - 1.1)
            height += 0.7 * max(map(width_of, names)) + len(ticks) * (0.04 if panel.cell_format else -0.03)
        return width, height
    if isinstance(panel, Dots):
        ticks = [tick_label(name, fonts) for name in panel.chance]
        row_height = max(panel.row_height, 0.125 * max(tick.count("\n") + 1 for tick in ticks))
        return 1.7 + max(map(width_of, ticks)), 0.75 + len(ticks) * row_height
    if isinstance(panel, Standings):
        return standings_size(panel)
    if isinstance(panel, TreePanel):
        return 3.1, tree_height(panel)
    if count in (1, 2, 4):
        return 3.0, 2.0 if count == 4 else 2.2
    return (2.05, 1.9) if count in (3, 5, 6, 9) else (1.55, 1.7)


def _share_axes(grid: Sequence[Axes], panels: Sequence[Panel], columns: int) -> None:
    """Panels of the same scale get the same y axis, and all panels by layer the same x axis."""
    for place, (axes, panel) in enumerate(zip(grid, panels, strict=True)):
        if isinstance(panel, Standings) and place % columns:
            axes.tick_params(labelleft=False)
    charted = {axes: panel for axes, panel in zip(grid, panels, strict=True) if isinstance(panel, Lines)}
    by_layer = [axes for axes, panel in charted.items() if panel.x_label == "layer"]
    ends = [end for axes in by_layer for end in axes.get_xlim()]
    for axes in by_layer:
        axes.set_xlim(min(ends), max(ends))
    for scale in {panel.scale for panel in charted.values()} - {""}:
        first, *others = sharing = [axes for axes, panel in charted.items() if panel.scale == scale]
        ends = [end for axes in sharing for end in axes.get_ylim()]
        for axes in others:
            axes.sharey(first)
            place = grid.index(axes)
            if place % columns and grid[place - 1] in sharing:
                axes.set_ylabel("")
                axes.tick_params(labelleft=False)
        first.set_ylim(min(ends), max(ends))


def _entries(panels: Sequence[Panel]) -> Iterator[tuple[str, Artist]]:
    """The legend's entries, our curves first. A line without markers stands for a kind, whatever its colour."""
    charted = [panel for panel in panels if isinstance(panel, Lines)]
    lines = [line for panel in charted for line in panel.lines]
    for line in sorted(lines, key=lambda line: not line.style.marker):
        style = line.style if line.style.marker else Style("#000000", dashes=line.style.dashes)
        yield line.label, Line2D([], [], **stroke(style))
    for panel in charted:
        for level in panel.baselines:
            yield level.label, Line2D([], [], linewidth=0.7, **stroke(level.style))
    if any(line.best is not None for line in lines):
        yield "best on dev", Line2D([], [], color="#000000", **RING)
    if any(line.boundary for line in lines):
        hollow = Line2D([], [], color=GREY, linewidth=0.7, linestyle=":", marker="o", markerfacecolor="white")
        yield "decoder: hollow, right of the dots", hollow
    for bars in panels:
        if isinstance(bars, Bars):
            for label, style, _ in bars.series:
                yield label, Patch(color=style.colour)
    for dots in panels:
        if isinstance(dots, Dots):
            yield from _dot_entries(dots)
    if any(isinstance(panel, Standings) for panel in panels):
        yield from standings_entries()


def _dot_entries(panel: Dots) -> Iterator[tuple[str, Artist]]:
    for series in panel.series:
        yield series.label, Line2D([], [], color=series.style.colour, marker=series.style.marker)
    yield "chance", Line2D([], [], color=GREY, marker="|", markersize=8, markeredgewidth=0.9, linestyle="")
    if any(series.baselines for series in panel.series):
        yield panel.baseline_label, Line2D([], [], color="#000000", **BASELINE_MARK)


def _legend(figure: Drawing, entries: dict[str, Artist]) -> None:
    """Put the legend below the panels. The figure grows by its height."""
    if not entries:
        return
    width, height = figure.get_size_inches()
    labels = [wrapped(figure.fonts.text(label), min(width - 0.7, 3.6)) for label in entries]
    for columns in range(min(len(labels), 6), 0, -1):
        legend = _add_legend(figure, entries.values(), labels, loc="outside lower center", ncols=columns)
        extent = legend.get_window_extent()
        if columns == 1 or extent.width / figure.dpi < width - 0.1:
            break
        legend.remove()
    figure.set_size_inches(width, height + extent.height / figure.dpi)


def _panel_legend(figure: Drawing, axes: Axes, panel: Panel, width: float) -> None:
    """Put a legend below the label of a panel's x axis."""
    entries = dict(_entries([panel]))
    if isinstance(panel, Lines) and any(line.marked for line in panel.lines):
        entries["significant"] = Line2D([], [], color="#000000", marker=(6, 2, 0), markersize=4, linestyle="")
    labels = [wrapped(figure.fonts.text(label), width - 0.9) for label in entries]
    below = offset_copy(axes.transAxes, figure, y=-26, units="points")
    _add_legend(
        axes,
        entries.values(),
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        borderpad=0,
        labelspacing=0.3,
    )


def _add_legend(
    host: Axes | Figure, handles: Iterable[Artist], labels: Sequence[str], **options: Any
) -> Legend:
    """A label that starts with an underscore would be dropped if the legend were made with it."""
    legend = host.legend(list(handles), ["label"] * len(labels), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend
