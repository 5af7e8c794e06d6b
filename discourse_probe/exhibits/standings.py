"""A panel with a row for each model: its score beside its baseline, and the depth at which it peaks."""

from collections.abc import Iterator, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from discourse_probe.exhibits.charts import GREY, Standing, Standings
from discourse_probe.exhibits.fonts import Fonts

_BASELINE = "#C0392B"
_ROW_INCHES = 0.115


def standings_size(panel: Standings) -> tuple[float, float]:
    """The least width and the height, in inches. Only the first panel of a row has the models' names."""
    return 2.0, 0.62 + _ROW_INCHES * len(panel.rows)


def draw_standings(axes: Axes, panel: Standings, fonts: Fonts) -> None:
    panes = [axes]
    if any(row.peak is not None for row in panel.rows):
        depths = axes.inset_axes((1.05, 0, 0.3, 1))
        depths.set(xlim=(-0.15, 1.15), yticks=[])
        depths.set_xticks([0, 0.5, 1], ["0", "½", "1"])
        depths.set_title("peak", color="#444444", pad=3)
        panes.append(depths)
    for place, row in enumerate(panel.rows):
        _draw_row(panes, place, row)
    axes.set_yticks(range(len(panel.rows)), [fonts.text(row.label) for row in panel.rows])
    for label, row in zip(axes.get_yticklabels(), panel.rows, strict=True):
        label.set(color=row.colour if row.is_own else "#444444", weight="bold" if row.is_own else "normal")
    axes.margins(x=0.08)
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda score, _: f"{round(score, 6):g}".replace("0.", ".")))
    if not any(row.score for row in panel.rows):
        axes.set_xticks([])
    for pane in panes:
        pane.set_ylim(len(panel.rows) - 0.5, -0.5)
        pane.spines["left"].set_visible(False)
        pane.tick_params(axis="y", length=0)
        pane.grid(axis="x")


def _draw_row(panes: Sequence[Axes], place: int, row: Standing) -> None:
    axes = panes[0]
    for pane in panes if row.is_own else ():
        pane.axhspan(place - 0.5, place + 0.5, color=row.colour, alpha=0.1, linewidth=0)
    if not row.score:
        where = axes.get_yaxis_transform()
        axes.text(0.5, place, row.lack, transform=where, ha="center", va="center", size=6.5, color=GREY)
        return
    if row.baseline is not None:
        axes.vlines(row.baseline, place - 0.5, place + 0.5, color=_BASELINE, linewidth=0.9)
    if row.score.interval:
        low, high = row.score.interval
        axes.hlines(place, low, high, color=row.colour, linewidth=1.4 if row.is_own else 0.8)
    for pane, x in zip(panes, (row.score.mean, row.peak), strict=False):
        if x is not None:
            face, size = row.colour if row.is_above else "white", 4.4 if row.is_own else 3.2
            pane.plot(x, place, marker="o", markersize=size, color=row.colour, markerfacecolor=face, zorder=3)


def standings_entries() -> Iterator[tuple[str, Artist]]:
    yield "above the baseline", Line2D([], [], color=GREY, marker="o")
    yield "not shown to be", Line2D([], [], color=GREY, marker="o", markerfacecolor="white")
    yield "strongest baseline", Line2D([], [], color=_BASELINE, marker="|", markersize=8, linestyle="")
