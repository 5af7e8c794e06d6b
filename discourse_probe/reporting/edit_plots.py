"""``plot`` for the records of an intervention."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from discourse_probe.config.options import Options
from discourse_probe.errors import DprobeError
from discourse_probe.exhibits.drawing import draw, draw_on
from discourse_probe.exhibits.fonts import warn_of_missing
from discourse_probe.log import counted
from discourse_probe.reporting.edit_exhibits import main_charts
from discourse_probe.reporting.edit_words import experiments_of
from discourse_probe.reporting.naming import Renamer
from discourse_probe.results.records import Result


def plotted_edits(results: Sequence[Result], ax: Axes | Iterable[Axes] | None, options: Options) -> Figure:
    [sites, *others], display = experiments_of(results), options.display
    if others or len(sites) < len(results):
        raise DprobeError(
            "An intervention has a figure of its own. Give the records of just one, as load_results(id=...) does."
        )
    if display.metric or display.order or options.probes.by:
        raise DprobeError("The figure of an intervention takes no metric, order or by. Leave those out.")
    renamer = Renamer(display.rename or {}, [sites[0].task])
    chart = renamer.item(main_charts(sites)[0])
    renamer.warn_of_unused()
    if ax is None:
        figure = draw(chart)
        warn_of_missing(figure.fonts.missing)
        return figure
    grid = list(np.ravel(np.array(ax if isinstance(ax, Axes) else list(ax), dtype=object)))
    if len(grid) > len(chart.panels):
        raise DprobeError(f"These results make {counted(len(chart.panels), 'panel')}. Give no more axes.")
    warn_of_missing(draw_on(grid, chart.panels[: len(grid)]).missing)
    return cast(Figure, grid[0].figure)
