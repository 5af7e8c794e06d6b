"""Every figure and table that some curves allow, in the order of the page."""

from collections.abc import Sequence

from discourse_probe.reporting import tables
from discourse_probe.reporting.distributions import distributions
from discourse_probe.reporting.figures.charts import Chart
from discourse_probe.reporting.figures.contrasts import contrasts
from discourse_probe.reporting.figures.palette import Palette
from discourse_probe.reporting.figures.revisions import heat_maps
from discourse_probe.reporting.figures.scores import by_depth, suite_charts
from discourse_probe.reporting.labels import grouped
from discourse_probe.reporting.sheets import Sheet
from discourse_probe.reporting.views import suites_of, views_of
from discourse_probe.results.curves import Curve


def contents_of(curves: Sequence[Curve], palette: Palette) -> list[Chart | Sheet]:
    views = list(views_of(curves))
    suites = sorted(_distinct([suite for view in views for suite in suites_of(view)]), key=len, reverse=True)
    charts = [chart for suite in suites for chart in suite_charts(suite, palette)]
    items: list[Chart | Sheet] = [
        *(chart for chart in charts if chart.section == charts[0].section),
        *tables.best_layers(curves),
        *(chart for chart in charts if chart.section != charts[0].section),
        *tables.against_published(curves),
        *tables.by_sentences(curves),
        *(chart for view in _distinct(views) for chart in by_depth(view, palette)),
        *(chart for suite in suites for chart in heat_maps(suite)),
        *contrasts(curves, palette),
        *distributions(curves),
        *tables.by_layer(curves),
    ]
    # Two views can have the same curves of one task, and so the same figure of it.
    once = {repr(item): item for item in items}.values()
    return [item for section in grouped(once, lambda item: item.section).values() for item in section]


def _distinct(views: Sequence[list[Curve]]) -> list[list[Curve]]:
    return list({frozenset(view): view for view in views}.values())
