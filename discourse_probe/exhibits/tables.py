"""Tables with a row for each curve, or for each part of one."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.exhibits.cells import significance_mark
from discourse_probe.exhibits.labels import (
    by_facets,
    differing,
    notes_on,
    settings_sentence,
    task_order,
    unusual_poolings,
    words,
)
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.results.facets import DATA, METHOD, TESTED_ON
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.differences import Difference
from discourse_probe.statistics.table import FAILED

Row = Mapping[str, Cell]

TABLE_ERRORS = "In brackets are 95% intervals over test documents."
_MARKS = {
    "†": "† is above its strongest baseline at p < 0.05, in a paired test with Holm's correction.",
    "‡": "‡ has too little data for that test.",
}
_NAMING = ("model", "task", "data", "settings", "metric", "baseline_name", "attribute")


def sheet_of(
    section: str,
    name: str,
    caption: str,
    rows_by_curve: Mapping[Curve, Iterable[Row]],
    only_in_csv: Collection[str] = (),
    naming: Collection[str] = (),
) -> Iterator[Sheet]:
    """A table without its empty columns, or none if there are no rows. Each row says whose it is.

    A row's ``mark`` goes on its test score. ``only_in_csv`` names columns, and ``naming`` those that also say what a
    row is.
    """
    curves, rows = list(rows_by_curve), []
    for curve, identity in identities_of(curves).items():
        rows += [{**identity, **cells, "signature": curve.signature} for cells in rows_by_curve[curve]]
    if not rows:
        return
    marks = [str(row.pop("mark", "")) for row in rows]
    columns, cells = filled_columns(rows)
    settings = settings_sentence(curves, ["model", "limit", TESTED_ON])
    yield Sheet(
        section=section,
        name=[name],
        title=section,
        caption=" ".join([caption, *key_to_marks(marks), settings]),
        notes=notes_on(curves),
        columns=columns,
        rows=cells,
        long=columns.index("signature"),
        naming=[place for place, column in enumerate(columns) if column in (*_NAMING, *naming)],
        marks={(number, columns.index("test")): mark for number, mark in enumerate(marks) if mark},
        only_in_csv=[place for place, column in enumerate(columns) if column in only_in_csv],
    )


def filled_columns(rows: Sequence[Row]) -> tuple[list[str], list[list[Cell]]]:
    """The titles of the columns that are not empty, and each row's cells in those."""
    titles = dict.fromkeys(title for row in rows for title in row)
    columns = [title for title in titles if any(row.get(title) not in (None, "") for row in rows)]
    return columns, [[row.get(column) for column in columns] for row in rows]


def mark_of(curve: Curve) -> str:
    """The mark of significance for a curve's score at the best layer. The test is of the main metric."""
    return mark_of_gain(curve.verdict.gain) if curve.verdict and curve.in_main_metric else ""


def mark_of_gain(gain: Difference) -> str:
    return significance_mark(gain.is_gain, gain.documents_needed)


def key_to_marks(marks: Collection[str]) -> list[str]:
    return [sentence for mark, sentence in _MARKS.items() if mark in marks or (mark == "†" and any(marks))]


def identities_of(curves: Sequence[Curve]) -> dict[Curve, Row]:
    """The opening cells of each curve's row. The settings are those in which the rows differ."""
    settings = differing(curves, ("precision", "trainer", *METHOD))
    if unusual_poolings(curves):
        settings.append("pooling")
    in_the_caption = {"labels", "where"} - set(differing(curves, DATA))
    identities = {}
    for model_curves in by_facets(curves, "model"):
        versions = differing(model_curves, ("commit", "tokenizer"))
        if any(differing(group, ["corrections"]) for group in by_facets(model_curves, "task", "protocol")):
            versions.append("corrections")
        for curve in model_curves:
            identities[curve] = {
                "model": curve.experiment.model,
                "task": curve.experiment.task,
                "data": words(curve, (name for name in DATA if name not in in_the_caption)),
                "settings": words(curve, [*versions, *settings]),
            }
    in_order = sorted(
        curves, key=lambda curve: (task_order(curve), curve.experiment.data, curve.facets[TESTED_ON])
    )
    return {curve: identities[curve] for curve in in_order}


def best_layers(
    curves: Sequence[Curve], section: str = "Best layers", name: str = "best-layers"
) -> Iterator[Sheet]:
    """The table with a row for each curve, at its best layer on dev."""
    has_choice = any(curve.has_choice for curve in curves)
    layer = "the layer with the best mean dev score" if has_choice else "its one layer"
    if any(len(curve.asked_layers) > 1 and not curve.has_choice for curve in curves):
        layer = f"{layer}, or without a dev split at the last" if has_choice else "its last layer"
    caption = f"Each result at {layer}, beside its strongest baseline. {TABLE_ERRORS}"
    if any(not curve.in_main_metric for curve in curves):
        caption += (
            " Dev chose by each task's main metric, and only rows in that metric are tested for significance."
        )
    rows = {curve: [_at_best(curve)] for curve in curves}
    return sheet_of(
        section, name, caption, rows, only_in_csv=["chosen", "seeds", "code_kbit", "p", "p_corrected"]
    )


def _at_best(curve: Curve) -> Row:
    point, is_main = curve.at_best, curve.in_main_metric
    choices = [f"{name} {point.settings[name]:g} here" for name in curve.tuned_axes] if point else []
    if point and point.penalty:
        choices.append(f"penalty {point.penalty:g}")
    choices += [f"{name} {value}" for name, value in point.choices.items()] if point else []
    dev = point.dev if point else FAILED
    measured: dict[str, Cell] = {}
    for measure in curve.measures:
        score = point.measured(measure) if point else None
        if measure.summary and measure.is_test_score:
            measured[measure.summary] = replace(score, sd=None) if score and is_main else None
        elif measure.summary:
            measured[measure.summary] = score and score.mean / measure.unit
    macro_f1 = point.scores("test").get("macro_f1") if point else None
    gain = curve.verdict.gain if curve.verdict and is_main else None
    return {
        "layer": curve.best,
        "chosen": ", ".join(choices),
        "metric": metric_title(curve.metric),
        "dev": dev.mean if dev and is_main else None,
        "test": point.test if point else FAILED,
        "seeds": point.seeds if point and curve.experiment.profile.is_trained else None,
        "baseline": curve.baseline,
        **measured,
        "signature": curve.signature,
        "baseline_name": None if curve.baseline is None else baseline_title(curve.baseline_name),
        "macro_f1": macro_f1.mean if macro_f1 and curve.metric != "macro_f1" else None,
        "p": gain.p if gain else None,
        "p_corrected": gain.p_corrected if gain else None,
        "mark": mark_of(curve),
    }


def closing_cells(metric: str, baseline: float | None, baseline_name: str) -> Row:
    return {
        "baseline": baseline,
        "metric": metric_title(metric),
        "baseline_name": baseline_title(baseline_name),
    }
