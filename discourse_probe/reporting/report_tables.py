"""The report's tables of scores."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.training import GRID_AXES
from discourse_probe.config.validation import VALIDATION_OPTIONS
from discourse_probe.reporting.cells import metric_title
from discourse_probe.reporting.labels import (
    by_facets,
    data_title,
    differing,
    notes_on,
    settings_sentence,
    shared_method,
    task_order,
    unusual_poolings,
    words,
)
from discourse_probe.reporting.published import CREDIT, published_by_curve
from discourse_probe.reporting.sheets import Cell, Sheet
from discourse_probe.results.baselines import baseline_title
from discourse_probe.results.curves import Curve
from discourse_probe.results.differences import Difference
from discourse_probe.results.facets import DATA, METHOD, MODEL
from discourse_probe.results.points import Point

Row = Mapping[str, Cell]

TABLE_ERRORS = "In brackets are 95% intervals over test documents."
_MARKS = {
    "†": "† is above its strongest baseline at p < 0.05, in a paired test with Holm's correction.",
    "‡": "‡ has too little data for that test.",
}
_NAMING = ("model", "task", "data", "settings", "metric", "baseline_name", "attribute", "erased")
_MOST_COLUMNS = 7
_SUBJECT = (
    "model",
    "commit",
    "precision",
    "data",
    "eval_data",
    "limit",
    "task",
    "protocol",
    "probe",
    "pooling",
)
_MEASURES = ("seeds", "dev", "test", "selectivity", "code_bits", "compression")
_LATER_COLUMNS = (
    *("penalty", *(name for name in VALIDATION_OPTIONS if name != "erase"), *FRAMING_OPTIONS),
    *("erase", "labels", "where", "id", "baseline", "macro_f1", "random_erasure"),
)
"""They come last, so that a script that counts the columns of ``scores.csv`` keeps working."""


def sheet_of(
    section: str,
    name: str,
    caption: str,
    rows: Sequence[Row],
    curves: Sequence[Curve],
    marks: Sequence[str] = (),
    only_in_csv: Sequence[str] = (),
) -> Iterator[Sheet]:
    """A table without its empty columns, or none if there are no rows.

    ``only_in_csv`` names columns. ``marks`` has one for each row's test score.
    """
    if not rows:
        return
    columns = [column for column in rows[0] if any(row[column] not in (None, "") for row in rows)]

    def places(names: Sequence[str]) -> list[int]:
        return [columns.index(column) for column in names if column in columns]

    yield Sheet(
        section=section,
        name=[name],
        title=section,
        caption=" ".join(
            [caption, *key_to_marks(marks), settings_sentence(curves, ["model", "limit", "eval_data"])]
        ),
        notes=notes_on(curves),
        columns=columns,
        rows=[[row[column] for column in columns] for row in rows],
        long=columns.index("signature"),
        naming=places(_NAMING),
        marks={(number, columns.index("test")): mark for number, mark in enumerate(marks) if mark},
        only_in_csv=places(only_in_csv),
    )


def mark_of(curve: Curve) -> str:
    """That of significance, for its score at the best layer. The test is of the main metric."""
    if not curve.verdict or curve.metric != curve.experiment.metric:
        return ""
    return mark_of_gain(curve.verdict.gain)


def mark_of_gain(gain: Difference) -> str:
    return "†" if gain.is_gain else "‡" if gain.documents_needed else ""


def key_to_marks(marks: Collection[str]) -> list[str]:
    return [sentence for mark, sentence in _MARKS.items() if mark in marks or (mark == "†" and any(marks))]


def identities_of(curves: Sequence[Curve]) -> dict[Curve, Row]:
    """The opening cells of each curve's row. The settings are those in which the rows differ."""
    settings = differing(curves, ("precision", "trainer", *METHOD))
    if unusual_poolings(curves):
        settings.append("pooling")
    in_the_caption = {"labels", "where"} - set(differing(curves, DATA))
    identities = {}
    for of_model in by_facets(curves, "model"):
        versions = differing(of_model, ("commit", "tokenizer"))
        if any(differing(group, ["corrections"]) for group in by_facets(of_model, "task", "protocol")):
            versions.append("corrections")
        for curve in of_model:
            identities[curve] = {
                "model": curve.experiment.model,
                "task": curve.experiment.task,
                "data": words(curve, (name for name in DATA if name not in in_the_caption)),
                "settings": words(curve, [*versions, *settings]),
            }
    in_order = sorted(
        curves, key=lambda curve: (task_order(curve), curve.experiment.data, curve.experiment.eval_data or "")
    )
    return {curve: identities[curve] for curve in in_order}


def best_layers(
    curves: Sequence[Curve], section: str = "Best layers", name: str = "best-layers"
) -> Iterator[Sheet]:
    """The table with a row for each curve, at its best layer on dev."""
    identities = identities_of(curves)
    rows = [{**identity, **_at_best(curve)} for curve, identity in identities.items()]
    layer = (
        "the layer with the best mean dev score"
        if any(each.has_choice for each in curves)
        else "its one layer"
    )
    caption = f"Each result at {layer}, beside its strongest baseline. {TABLE_ERRORS}"
    if any(curve.metric != curve.experiment.metric for curve in curves):
        caption += (
            " Dev chose by each task's main metric, and only rows in that metric are tested for significance."
        )
    marks, hidden = list(map(mark_of, identities)), ["chosen", "seeds", "code_kbit", "p", "p_corrected"]
    return sheet_of(section, name, caption, rows, curves, marks=marks, only_in_csv=hidden)


def _at_best(curve: Curve) -> Row:
    point = curve.at_best or Point(0, {})
    chosen = curve.tuned_axes if curve.best is not None else []
    choices = [f"{name} {point.settings[name]:g} here" for name in chosen]
    if point.penalty:
        choices.append(f"penalty {point.penalty:g}")
    bits, macro_f1 = point.code_bits, point.by_metric.get("macro_f1")
    is_main = curve.metric == curve.experiment.metric
    return {
        "layer": curve.best,
        "chosen": ", ".join(choices),
        "metric": metric_title(curve.metric),
        "dev": point.dev.mean if is_main else None,
        "test": point.test,
        "seeds": point.seeds or None,
        "baseline": curve.baseline,
        "selectivity": replace(point.selectivity, sd=None) if point.selectivity and is_main else None,
        "code_kbit": bits and bits.mean / 1000,
        "compression": point.compression and point.compression.mean,
        "signature": curve.signature,
        "baseline_name": None if curve.baseline is None else baseline_title(curve.baseline_name),
        "macro_f1": macro_f1.mean if macro_f1 and curve.metric != "macro_f1" else None,
        "p": curve.verdict.gain.p if curve.verdict and is_main else None,
        "p_corrected": curve.verdict.gain.p_corrected if curve.verdict and is_main else None,
    }


def against_published(curves: Sequence[Curve]) -> Iterator[Sheet]:
    """The table of how far our curves are from the paper's."""
    published = published_by_curve([curve for curve in curves if curve.metric == curve.experiment.metric])
    rows = []
    for curve, identity in identities_of(list(published)).items():
        scores = published[curve].scores
        differences = []
        for layer, point in curve.points.items():
            if layer in scores and not math.isnan(point.test.mean):
                differences.append(abs(point.test.mean - scores[layer]))
        rows.append(
            {
                **identity,
                "layers": len(differences),
                "difference": fmean(differences) if differences else None,
                "verdict": published[curve].verdict,
                "signature": curve.signature,
            }
        )
    caption = (
        f"The mean absolute difference of the test scores, over the layers that both have, from {CREDIT}."
    )
    return sheet_of("Against the published scores", "published", caption, rows, list(published))


def by_sentences(curves: Sequence[Curve]) -> Iterator[Sheet]:
    """The table of ordering scores by the number of sentences."""
    mixed = [curve for curve in curves if len(curve.by_sentences) > 1]
    rows = []
    for curve, identity in identities_of(mixed).items():
        for size, (count, score) in curve.by_sentences.items():
            cells: Row = {"layer": curve.best, "sentences": size, "examples": count, "test": score}
            rows.append({**identity, **cells, "signature": curve.signature})
    caption = f"Spearman's rho at the best layer on dev. {TABLE_ERRORS}"
    return sheet_of("Ordering by number of sentences", "sentences", caption, rows, mixed)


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
    rows: list[list[Cell]] = [[layer] for layer in layers]
    bold, marks = set(), {}
    caption = f"Test scores by layer. {TABLE_ERRORS}"
    choosing = [curve for curve in curves if curve.has_choice]
    tested = [curve for curve in choosing if curve.metric == curve.experiment.metric]
    if choosing:
        caption += " The best layer on dev is bold."
    if tested:
        caption += " = marks those that a paired test cannot tell from it (Holm, 0.05)."
    if len(tested) < len(choosing):
        caption += " Layers are tested only in a task's main metric."
    if any(curve.verdict and curve.verdict.documents_needed for curve in tested):
        caption += " ? marks those with too little data for that test."
    for column, (name, curve) in enumerate(zip(names, curves, strict=True), 1):
        for layer, row in zip(layers, rows, strict=True):
            point = curve.points.get(layer)
            row.append(point.test if point else None)
        if curve.best is not None and curve.has_choice:
            bold.add((layers.index(curve.best), column))
        verdict = curve.verdict if curve in tested else None
        for layer, difference in ({0: verdict.over_layer_0, **verdict.others} if verdict else {}).items():
            if difference and not difference.is_significant:
                marks[layers.index(layer), column] = "=" if difference.is_tie else "?"
        caption += f" {name}: {metric_title(curve.metric)} on {data_title(curve)}, {curve.facets['pooling']}."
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
    for of_task in by_facets(curves, "task"):
        facets = ["task", *differing(of_task, (*DATA, "pooling", "corrections"))]
        names += [words(curve, facets) for curve in of_task]
    distinct = []
    for name, curve in zip(names, curves, strict=True):
        distinct.append(name if names.count(name) == 1 else f"{name}, {curve.facets['key']}")
    return distinct


def all_scores(curves: Sequence[Curve]) -> Sheet:
    """A row for each setting and layer, for the user's own figures."""
    rows = []
    for curve in curves:
        if curve.tuned:
            continue
        for layer, point in curve.points.items():
            row = [getattr(curve.experiment, name) for name in _SUBJECT]
            row += [point.settings[name] for name in GRID_AXES]
            row += [curve.experiment.metric, layer]
            row += [getattr(point, name) for name in _MEASURES]
            row += [int(layer == curve.best), curve.signature]
            row += [point.penalty]
            row += [getattr(curve.experiment, name) for name in VALIDATION_OPTIONS if name != "erase"]
            row += [curve.experiment.context, curve.experiment.template, int(curve.experiment.chat)]
            row += [
                curve.experiment.erase,
                curve.experiment.labels,
                curve.facets["where"],
                curve.grid[0].id,
                curve.baseline,
            ]
            row += [point.by_metric.get("macro_f1"), point.random_erasure]
            rows.append(row)
    return Sheet(
        section="",
        name=["scores"],
        title="Every score",
        caption="A row for each result and layer.",
        columns=[*_SUBJECT, *GRID_AXES, "metric", "layer", *_MEASURES, "best", "signature", *_LATER_COLUMNS],
        rows=rows,
    )
