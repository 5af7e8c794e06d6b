"""The report's section on discourse trees: Parseval at the best layer, and one tree beside its gold tree."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.exhibits.charts import Chart, Style, TreePanel
from discourse_probe.exhibits.labels import data_title, notes_on, shared_method
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.exhibits.tables import TABLE_ERRORS, Row, identities_of, sheet_of
from discourse_probe.statistics.analysis import Analysis
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import Curve, without_grid_members
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.selection import stored_winners
from discourse_probe.tasks.tree import Tree

_SECTION = "Discourse trees"
_UNITS_TO_SHOW = 20
_SHARED, _NOT_SHARED = Style("#333333"), Style("#D55E00")


def tree_section(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    trees = [curve for curve in curves if (shape := curve.experiment.shape) and shape.items.has_constituents]
    rows: dict[Curve, list[Row]] = {curve: [] for curve in trees}
    charts, drawn = [], without_grid_members(trees)
    for curve in identities_of(trees):
        grid = [folder.unread() for folder in curve.grid]
        analysis = Analysis(grid, stored_winners(grid), by=(), evidence=())
        if not (analysis.at_best and curve.at_best):
            continue
        scores = {metric_title(metric): score for metric, score in curve.at_best.scores("test").items()}
        scores |= {f"span F1 {scope}": score for scope, score in curve.at_best.by_value().items()}
        for name, by_split in analysis.baselines(analysis.layers.get(0)).items():
            scores[f"span F1 of {baseline_title(name)}"] = replace(by_split["test"], sd=None)
        rows[curve] = [{"layer": curve.best, "score": name, "test": score} for name, score in scores.items()]
        if curve in drawn:
            charts.append(_beside_gold(curve, analysis.at_best))
    caption = "Original Parseval at the best layer on dev, over the constituents of all documents."
    yield from sheet_of(_SECTION, "trees", f"{caption} {TABLE_ERRORS}", rows)
    yield from charts


def _beside_gold(curve: Curve, best: Runs) -> Chart:
    outlines = curve.experiment.outlines("test")
    distances = [abs(len(outline["gold"]) + 1 - _UNITS_TO_SHOW) for outline in outlines]
    number = distances.index(min(distances))
    gold, predicted = outlines[number]["gold"], best.stored[0]["predictions"]["test"][number]
    document, layer = outlines[number]["doc"] or f"test document {number + 1}", f"layer {curve.best}"
    panels = [_panel("Gold", document, gold, predicted), _panel("Predicted", layer, predicted, gold)]
    names = [curve.experiment.model, data_title(curve), shared_method([curve])]
    caption = (
        f"The test document whose length is nearest to {_UNITS_TO_SHOW} units, whatever its score, from the first "
        f"seed. A constituent is orange where the other tree lacks it."
    )
    return Chart(_SECTION, ["tree", *names], " · ".join(names), caption, notes_on([curve]), panels=panels)


def _panel(title: str, subtitle: str, tree: Tree, other: Tree) -> TreePanel:
    shared, nodes = {(start, end) for start, end, *_ in other}, []
    for start, end, *labels in tree:
        nodes.append((start, end, " ".join(labels), _SHARED if (start, end) in shared else _NOT_SHARED))
    return TreePanel(title=title, subtitle=subtitle, x_label="", y_label="unit", constituents=nodes)
