"""Every figure and table that some curves allow, in the order of the page."""

from collections.abc import Sequence

from discourse_probe.config.options import Options
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.palette import Palette
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.exhibits.tables import best_layers
from discourse_probe.exhibits.views import View, is_demonstration, suites_of, views_of
from discourse_probe.grouping import grouped
from discourse_probe.reporting import report_tables as tables
from discourse_probe.reporting.attention import attention_section
from discourse_probe.reporting.breakdowns import group_sections, mix_section
from discourse_probe.reporting.confusions import distributions, example_section, label_sections
from discourse_probe.reporting.contrast_curves import Family
from discourse_probe.reporting.contrast_mistakes import failing_items
from discourse_probe.reporting.contrast_section import contrast_sections
from discourse_probe.reporting.figures.scores import by_depth, contrasts, suite_charts
from discourse_probe.reporting.trees import tree_section
from discourse_probe.statistics.curves import Curve, without_grid_members


def in_every_section(curves: Sequence[Curve]) -> list[Curve]:
    """The curves, but for those that some evidence shows in its own section alone."""
    apart = set()
    for evidence in EVIDENCE:
        apart |= {folder.path for curve in evidence.set_apart(curves) for folder in curve.grid}
    return [curve for curve in curves if curve.grid[0].path not in apart] or list(curves)


def contents_of(
    every_curve: Sequence[Curve], palette: Palette, options: Options, families: Sequence[Family] = ()
) -> list[Chart | Sheet]:
    """The report's figures and tables, section by section. Contrasts are in ``families``, and not among the curves."""
    curves = in_every_section(every_curve)
    chosen = without_grid_members(curves)
    views = list(views_of(curves))
    suites = _distinct([(pooling, suite) for pooling, view in views for suite in suites_of(view)])
    charts: list[Chart] = []
    for pooling, suite in suites:
        charts += suite_charts(suite, palette, pooling)

    items: list[Chart | Sheet] = [chart for chart in charts if chart.section == charts[0].section]
    items += best_layers(curves)
    items += contrast_sections(families, palette)
    for evidence in EVIDENCE:
        items += evidence.section(every_curve if evidence.set_apart(every_curve) else curves, palette)
    items += group_sections(without_grid_members(every_curve))
    items += [chart for chart in charts if chart.section != charts[0].section]
    items += tables.against_published(curves)
    items += tables.by_sentences(curves)
    items += tree_section(curves)
    items += attention_section(curves)
    for pooling, view in _distinct(views):
        items += by_depth(view, palette, pooling)
    items += contrasts(curves, palette)
    items += mix_section(chosen, palette)
    items += label_sections(chosen)
    if options.display.examples:
        items += example_section(chosen, options.display.examples, options.cache)
        items += failing_items(families, options.display.examples, options.cache)
    items += tables.by_layer(curves)
    items += distributions(curves)

    # Two views can have the same curves of one task or model, and so the same figure of it.
    distinct = [copies[0] for copies in grouped(items, _appearance).values()]
    sections = grouped(distinct, lambda item: item.section)
    return [item for section in sections.values() for item in section]


def _appearance(item: Chart | Sheet) -> str:
    return repr((item.caption, item.panels) if isinstance(item, Chart) else item)


def _distinct(views: Sequence[tuple[str, View]]) -> list[tuple[str, View]]:
    """Each view once, with its pooling: real data first, and then the largest.

    One that is the same under several poolings is named for none.
    """
    distinct = []
    for copies in grouped(views, lambda named: frozenset(named[1])).values():
        pooling, view = copies[0]
        has_one_pooling = all(other == pooling for other, _ in copies)
        distinct.append((pooling if has_one_pooling else "", view))
    return sorted(distinct, key=lambda named: (is_demonstration(named[1][0]), -len(named[1])))
