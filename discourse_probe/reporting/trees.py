"""The report's section on discourse trees: Parseval at the best layer, and one tree beside its gold tree."""

from collections.abc import Iterator, Sequence

from discourse_probe.reporting.cells import metric_title
from discourse_probe.reporting.figures.charts import Chart, Style, TreePanel
from discourse_probe.reporting.labels import data_title, notes_on, shared_method
from discourse_probe.reporting.report_tables import TABLE_ERRORS, identities_of, sheet_of
from discourse_probe.reporting.sheets import Cell, Sheet
from discourse_probe.reporting.views import without_grid_members
from discourse_probe.results.baselines import baseline_title
from discourse_probe.results.curves import Curve
from discourse_probe.results.grids import stored_winners
from discourse_probe.results.runs import Estimate, Runs
from discourse_probe.results.summaries import Summary
from discourse_probe.tasks.tree import Tree

_SECTION = "Discourse trees"
_UNITS_TO_SHOW = 20
_SHARED, _NOT_SHARED = Style("#333333"), Style("#D55E00")


def tree_section(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    trees = [
        curve for curve in curves if curve.experiment.shape and curve.experiment.shape.items.has_constituents
    ]
    rows, charts = [], []
    drawn = without_grid_members(trees)
    for curve, identity in identities_of(trees).items():
        grid = [folder.unread() for folder in curve.grid]
        summary = Summary(grid, dict(stored_winners(grid).items()))
        if not summary.at_best:
            continue
        for name, score in _scores(curve, summary, summary.at_best).items():
            rows.append(
                {**identity, "layer": curve.best, "score": name, "test": score, "signature": curve.signature}
            )
        if curve in drawn:
            charts.append(_beside_gold(curve, summary.at_best))
    caption = (
        f"Original Parseval at the best layer on dev, over the constituents of all documents. {TABLE_ERRORS}"
    )
    yield from sheet_of(_SECTION, "trees", caption, rows, trees)
    yield from charts


def _scores(curve: Curve, summary: Summary, best: Runs) -> dict[str, Cell]:
    by_seed = best.all_scores("test")
    scores: dict[str, Cell] = {}
    for metric, interval in summary.intervals("test", by_seed).items():
        scores[metric_title(metric)] = Estimate.of(best.seed_scores("test", metric), interval)
    for scope, part in summary.breakdown(best, by_seed).items():
        scores[f"span F1 {scope}"] = Estimate.of(list(part.by_seed.values()), part.interval)
    for name, baseline in summary.baselines(summary.layers.get(0)).items():
        scores[f"span F1 of {baseline_title(name)}"] = Estimate(
            baseline["test"], interval=baseline["intervals"]["test"]
        )
    return scores


def _beside_gold(curve: Curve, best: Runs) -> Chart:
    outlines = curve.experiment.outlines("test")
    number = min(
        range(len(outlines)), key=lambda number: abs(len(outlines[number]["gold"]) + 1 - _UNITS_TO_SHOW)
    )
    gold, predicted = outlines[number]["gold"], best.stored[0]["predictions"]["test"][number]
    model, document = curve.experiment.model, outlines[number]["doc"] or f"test document {number + 1}"
    return Chart(
        section=_SECTION,
        name=["tree", model, data_title(curve), shared_method([curve])],
        title=f"{model} · {data_title(curve)} · {shared_method([curve])}",
        caption=(
            f"The test document whose length is nearest to {_UNITS_TO_SHOW} units, whatever its score, from the first "
            f"seed. A constituent is orange where the other tree lacks it."
        ),
        notes=notes_on([curve]),
        panels=[
            _panel("Gold", document, gold, predicted),
            _panel("Predicted", f"layer {curve.best}", predicted, gold),
        ],
    )


def _panel(title: str, subtitle: str, tree: Tree, other: Tree) -> TreePanel:
    shared, nodes = {(start, end) for start, end, *_ in other}, []
    for start, end, *labels in tree:
        nodes.append((start, end, " ".join(labels), _SHARED if (start, end) in shared else _NOT_SHARED))
    return TreePanel(title=title, subtitle=subtitle, x_label="", y_label="unit", constituents=nodes)
