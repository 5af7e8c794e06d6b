"""Results in a notebook: as a DataFrame, and as a figure."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from discourse_probe.errors import DprobeError
from discourse_probe.results.frames import to_pandas
from discourse_probe.results.records import Result

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Results(list[Result]):
    """A list of results. For a part of one, or several together, use the functions of the same names."""

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each result."""
        return to_pandas(self)

    def plot(self) -> "Figure":
        """The test scores by layer."""
        return plot(self)


def plot(results: Iterable[Result]) -> "Figure":
    """The test scores by layer, with a panel for each task and dataset, as the report draws them."""
    from discourse_probe.reporting.figures.drawing import draw
    from discourse_probe.reporting.figures.fonts import warn_of_missing
    from discourse_probe.reporting.figures.palette import Palette
    from discourse_probe.reporting.figures.scores import by_layer
    from discourse_probe.results.curves import curves_of

    if not (curves := curves_of(results)):
        raise DprobeError(
            "There is no result of a single layer to plot. Give what probe or finetune returned."
        )
    root: Path = curves[0].grid[0].path.parents[3]
    figure = draw(by_layer(curves, Palette((curve.about["model"] for curve in curves), root)))
    warn_of_missing(figure.fonts.missing)
    return figure
