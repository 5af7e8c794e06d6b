"""The report's tables of scores."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.exhibits.labels import (
    by_facets,
    differing,
    notes_on,
    settings_sentence,
    shared_method,
    task_order,
    words,
)
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.exhibits.tables import TABLE_ERRORS, Row, sheet_of
from discourse_probe.reporting.published import CREDIT, published_by_curve
from discourse_probe.results.facets import DATA, METHOD, MODEL
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import Curve

_MOST_COLUMNS = 7


def against_published(curves: Sequence[Curve]) -> Iterator[Sheet]:
    """The table of how far our curves are from the paper's."""
    rows: dict[Curve, list[Row]] = {}
    for curve, theirs in published_by_curve(curves).items():
        ours = {layer: score.mean for layer, score in curve.test_scores.items() if not score.failed}
        gaps = [abs(ours[layer] - theirs.scores[layer]) for layer in ours if layer in theirs.scores]
        mean = fmean(gaps) if gaps else None
        rows[curve] = [{"layers": len(gaps), "difference": mean, "verdict": theirs.verdict}]
    caption = (
        f"The mean absolute difference of the test scores, over the layers that both have, from {CREDIT}."
    )
    return sheet_of("Against the published scores", "published", caption, rows)


def by_sentences(curves: Sequence[Curve]) -> Iterator[Sheet]:
    rows: dict[Curve, list[Row]] = {}
    for curve in curves:
        for size, score in curve.by_sentences.items() if len(curve.by_sentences) > 1 else ():
            cells: Row = {"layer": curve.best, "sentences": size, "examples": score.examples, "test": score}
            rows.setdefault(curve, []).append(cells)
    caption = f"Spearman's rho at the best layer on dev. {TABLE_ERRORS}"
    return sheet_of("Ordering by number of sentences", "sentences", caption, rows)


def by_layer(curves: Sequence[Curve]) -> Iterator[Sheet]:
    """The paper's Tables 9-12: one for each model and method, with a column for each task."""
    for group in by_facets(curves, *MODEL, *METHOD):
        columns = sorted(group, key=task_order)
        namesakes = [curve for curve in curves if curve.experiment.model == columns[0].experiment.model]
        model = words(columns[0], ["model", *differing(namesakes, MODEL)])
        for start in range(0, len(columns), _MOST_COLUMNS):
            yield _layer_sheet(f"{model} · {shared_method(columns)}", columns[start : start + _MOST_COLUMNS])


def _layer_sheet(title: str, curves: Sequence[Curve]) -> Sheet:
    names = _column_names(curves)
    layers = sorted({layer for curve in curves for layer in curve.points})
    rows: list[list[Cell]] = [
        [layer, *(curve.test_scores.get(layer) for curve in curves)] for layer in layers
    ]
    bold, marks = set(), {}
    caption = f"Test scores by layer. {TABLE_ERRORS}"
    choosing = [curve for curve in curves if curve.has_choice]
    tested = [curve for curve in choosing if curve.in_main_metric]
    if choosing:
        caption += " The best layer on dev is bold."
    if tested:
        caption += " = marks those that a paired test cannot tell from it (Holm, 0.05)."
    if len(tested) < len(choosing):
        caption += " Layers are tested only in a task's main metric."
    if any(curve.verdict and curve.verdict.documents_needed for curve in tested):
        caption += " ? marks those with too little data for that test."
    for column, (name, curve) in enumerate(zip(names, curves, strict=True), 1):
        if curve.best is not None and curve.has_choice:
            bold.add((layers.index(curve.best), column))
        verdict = curve.verdict if curve in tested else None
        for layer, difference in ({0: verdict.over_layer_0, **verdict.others} if verdict else {}).items():
            if difference and not difference.is_significant:
                marks[layers.index(layer), column] = "=" if difference.is_tie else "?"
        caption += f" {name}: {metric_title(curve.metric)} on {words(curve, (*DATA, 'pooling'))}."
    footer: list[list[Cell]] = []
    for name in dict.fromkeys(name for curve in curves for name in curve.baselines):
        footer.append([baseline_title(name), *(curve.baselines.get(name) for curve in curves)])
    return Sheet(
        section="Tables by layer",
        name=["layers", title],
        title=title,
        caption=f"{caption} {settings_sentence(curves)}",
        notes=notes_on(curves),
        columns=["layer", *names],
        rows=rows,
        footer=footer,
        bold=bold,
        marks=marks,
    )


def _column_names(curves: Sequence[Curve]) -> list[str]:
    """Each curve's task, with what tells it from the others of that task. The curves are in the tasks' order."""
    names = []
    for task_curves in by_facets(curves, "task"):
        facets = ["task", *differing(task_curves, (*DATA, "pooling", "corrections"))]
        names += [words(curve, facets) for curve in task_curves]
    distinct = []
    for name, curve in zip(names, curves, strict=True):
        distinct.append(name if names.count(name) == 1 else f"{name}, {curve.facets['key']}")
    return distinct


def all_scores(curves: Sequence[Curve]) -> Sheet:
    """A row for each curve and layer, for the user's own figures. No curve may be of a grid."""
    rows: list[dict[str, Cell]] = []
    for curve in curves:
        spec = curve.experiment.cells() | {"where": curve.facets["where"]}
        spec |= {name: int(value) for name, value in spec.items() if isinstance(value, bool)}
        for layer, point in curve.points.items():
            row = {
                **spec,
                **point.settings,
                "penalty": point.penalty,
                **point.choices,
                "metric": curve.experiment.metric,
                "layer": layer,
                "seeds": point.seeds if curve.experiment.profile.is_trained else None,
                "dev": point.dev,
                "test": point.test,
                "best": int(layer == curve.best),
                "baseline": curve.baseline,
                "macro_f1": point.scores("test").get("macro_f1"),
                **{measure.column: point.measured(measure) for measure in curve.measures},
                "id": curve.grid[0].id,
                "signature": curve.signature,
            }
            rows.append(row)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[row.get(name) for name in columns] for row in rows]
    return Sheet(
        "", ["scores"], "Every score", "A row for each result and layer.", columns=columns, rows=cells
    )
