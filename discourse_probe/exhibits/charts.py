"""What a figure shows."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from discourse_probe.exhibits.sheets import Captioned, Cell, Sheet
from discourse_probe.statistics.table import Estimate

GREY = "#666666"
_MOST_BANDS = 3


@dataclass(frozen=True)
class Style:
    """How a line or bar looks. Only our own curves have a marker."""

    colour: str
    marker: str = ""
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Line:
    label: str
    style: Style
    x: Sequence[float]
    y: Sequence[Estimate]
    boundary: float | None = None
    """Where the encoder ends and the decoder starts."""
    best: float | None = None
    """The x of the layer that is best on dev."""
    marked: Collection[float] = ()
    """The x of each point that is significant."""

    @classmethod
    def through(
        cls, scores: Mapping[int, Estimate], label: str, style: Style, best: int | None = None
    ) -> "Line":
        return cls(label, style, list(scores), list(scores.values()), best=best)


@dataclass(frozen=True)
class Level:
    """A baseline."""

    label: str
    score: float
    style: Style


@dataclass(frozen=True)
class Panel:
    """One pair of axes."""

    title: str
    subtitle: str = ""
    x_label: str = "layer"
    y_label: str = ""


@dataclass(frozen=True, kw_only=True)
class Lines(Panel):
    """A panel of lines, with a level line for each baseline."""

    lines: Sequence[Line]
    baselines: Sequence[Level] = ()
    scale: str = ""
    """The panels of a figure that have the same one share their y axis."""
    warning: str = ""
    is_logarithmic: bool = False
    """Whether x is."""


@dataclass(frozen=True, kw_only=True)
class StepLines(Lines):
    """Lines whose x is the training step, which may be 0."""


@dataclass(frozen=True, kw_only=True)
class Bars(Panel):
    """A panel of horizontal bars: for each category, one of each series."""

    categories: Sequence[str]
    series: Sequence[tuple[str, Style, Sequence[float]]]


@dataclass(frozen=True)
class DotSeries:
    label: str
    style: Style
    shares: Mapping[str, Estimate]
    """By category. It may lack some."""
    baselines: Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Dots(Panel):
    """A panel with a row for each category, where each series has a share with its interval, and its own baseline."""

    chance: Mapping[str, float]
    """By category, in the order of the rows."""
    series: Sequence[DotSeries]
    baseline_label: str

    @property
    def row_height(self) -> float:
        """In inches."""
        return 0.09 + 0.08 * len(self.series)

    def in_parts(self, inches: float) -> Iterator["Dots"]:
        """The fewest panels of about equal height whose rows are no taller than this."""
        categories = list(self.chance)
        parts = math.ceil(len(categories) / max(1, int(inches / self.row_height)))
        for part in range(parts):
            kept = categories[part * len(categories) // parts : (part + 1) * len(categories) // parts]
            series = []
            for dots in self.series:
                series.append(
                    replace(dots, shares={name: dots.shares[name] for name in kept if name in dots.shares})
                )
            yield replace(self, chance={name: self.chance[name] for name in kept}, series=series)


@dataclass(frozen=True)
class Standing:
    """One model's row of ``Standings``."""

    label: str
    colour: str
    is_own: bool
    """False for a reference model."""
    score: Estimate | None = None
    baseline: float | None = None
    peak: float | None = None
    """The chosen layer over the model's depth."""
    is_above: bool = False
    """Whether it is significantly above its baseline."""
    lack: str = ""
    """What stands in the place of a missing score."""


@dataclass(frozen=True, kw_only=True)
class Standings(Panel):
    """A panel with a row for each model. All those of a chart have the same rows."""

    rows: Sequence[Standing]


@dataclass(frozen=True, kw_only=True)
class HeatMap(Panel):
    """A panel with a coloured cell for each row and column."""

    rows: Sequence[str]
    columns: Sequence[int | str]
    """Layers, or names."""
    values: Sequence[Sequence[float]]
    unit: str
    cell_format: str = ""
    """The format of the number in each cell, where they have one."""
    best: int | None = None
    """The layer that is best on dev."""
    is_signed: bool = False
    """Whether its colours diverge from white at zero."""
    marked: Collection[tuple[int, int]] = ()
    """The row and column of each cell that is significant."""

    @property
    def is_by_layer(self) -> bool:
        return all(isinstance(column, int) for column in self.columns)


@dataclass(frozen=True, kw_only=True)
class StepMap(HeatMap):
    """A heat map whose columns are training steps, and whose rows are layers from the bottom up."""

    chosen: Collection[tuple[int, int]] = ()
    """The row and column of each cell that is best on dev."""
    reach: float = 0.0
    """For signed maps that share a scale, how far it runs to either side of zero."""


@dataclass(frozen=True, kw_only=True)
class TreePanel(Panel):
    """A binary tree over numbered units, with one constituent for each gap."""

    constituents: Sequence[tuple[int, int, str, Style]]
    """Each one's first unit, the one after its last, its label and its look."""


@dataclass(frozen=True, kw_only=True)
class Chart(Captioned):
    """One figure of the report, before it is drawn."""

    panels: Sequence[Panel]
    has_panel_legends: bool = False
    """Whether its panels show different things, and so have a legend each."""

    def table(
        self, kind: str, caption: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]], **details: Any
    ) -> Sheet:
        """A table of its numbers, with the same name and notes. ``details`` are the other fields of ``Sheet``."""
        title = f"{kind} · {self.title}"
        return Sheet(
            self.section, self.name, title, caption, self.notes, columns=columns, rows=rows, **details
        )


def has_bands(panels: Sequence[Panel]) -> bool:
    """Whether intervals are drawn. Those of many curves would hide one another."""
    charted = [panel for panel in panels if isinstance(panel, Lines)]
    return all(sum(bool(line.style.marker) for line in panel.lines) <= _MOST_BANDS for panel in charted)
