"""The report's sections on what goes wrong: confusion matrices, F1 by label and layer, and quoted examples."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from discourse_probe.exhibits.charts import Chart, HeatMap
from discourse_probe.exhibits.labels import (
    by_data,
    by_facets,
    data_title,
    notes_on,
    settings_sentence,
    task_title,
)
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.reporting.mistakes import in_brief
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.estimates import FAILED
from discourse_probe.statistics.mistakes import mistakes
from discourse_probe.statistics.selection import at_best_layer, winning_layers

CONFUSIONS, BY_LABEL, EXAMPLES = "Confusions", "F1 by label and layer", "Wrong examples"
_MOST_DRAWN = 3
_MOST_LABELS = 35
_MOST_NUMBERED = 20


def label_sections(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    """Tables for each model. Of many models, only the best on dev has the figures too."""
    for data_curves in by_data(curves):
        best = _best_by_model(data_curves)
        drawn = best if len(best) <= _MOST_DRAWN else [max(best, key=_dev_score)]
        remark = "" if drawn == best else " This model is the best on dev; --model draws another."
        for curve in best:
            for chart, sheet in (*_confusion(curve, remark), *_by_label(curve, remark)):
                if curve in drawn:
                    yield chart
                yield sheet


def _best_by_model(curves: Sequence[Curve]) -> list[Curve]:
    scored = [curve for curve in curves if curve.at_best]
    return [max(model_curves, key=_dev_score) for model_curves in by_facets(scored, "model", "commit")]


def _dev_score(curve: Curve) -> float:
    return curve.at_best.dev.mean if curve.at_best else -math.inf


def _title(curve: Curve) -> str:
    return f"{task_title(curve)} · {data_title(curve)} · {curve.experiment.model}"


def _layer(curve: Curve) -> str:
    return "each fold's best layer" if curve.experiment.is_nested else f"layer {curve.best}"


def _confusion(curve: Curve, remark: str) -> Iterator[tuple[Chart, Sheet]]:
    counts, totals = curve.confusion, Counter[str]()
    for (gold, _), count in counts.items():
        totals[gold] += count
    labels = sorted(totals, key=lambda label: (-totals[label], label))
    if len(labels) < 2:
        return
    drawn = [label for label in labels[:_MOST_LABELS] if totals[label]]
    panel = HeatMap(
        title=task_title(curve),
        subtitle=curve.experiment.tested_on,
        x_label="predicted",
        y_label="gold",
        rows=drawn,
        columns=labels[:_MOST_LABELS],
        values=[
            [100 * counts.get((gold, predicted), 0) / totals[gold] for predicted in labels[:_MOST_LABELS]]
            for gold in drawn
        ],
        unit="% of the gold label",
        cell_format=".0f" if len(labels) <= _MOST_NUMBERED else "",
    )
    where = f"on test at {_layer(curve)}, summed over seeds, from the commonest label"
    settings = settings_sentence([curve])
    name, title, notes = ["confusion", _title(curve)], _title(curve), notes_on([curve])
    caption = f"What each gold label is taken for {where}.{_cut_short(labels)} {settings}{remark}"
    rows: list[list[Cell]] = [
        [gold, *(counts.get((gold, predicted), 0) for predicted in labels)] for gold in labels
    ]
    yield (
        Chart(section=CONFUSIONS, name=name, title=title, caption=caption, notes=notes, panels=[panel]),
        Sheet(
            section=CONFUSIONS,
            name=name,
            title=f"Counts · {title}",
            caption=f"A row for each gold label and a column for each prediction, {where}. {settings}",
            notes=notes,
            columns=["gold", *labels],
            rows=rows,
            bold={(place, place + 1) for place in range(len(labels))},
        ),
    )


def _cut_short(labels: Sequence[str]) -> str:
    return f" These are the commonest {_MOST_LABELS} of {len(labels)}." if len(labels) > _MOST_LABELS else ""


def _by_label(curve: Curve, remark: str) -> Iterator[tuple[Chart, Sheet]]:
    counts, layers = curve.experiment.label_counts("test"), list(curve.points)
    by_layer = [point.by_value() for point in curve.points.values()] if curve.breakdown == "by_label" else []
    scored = {label for by_label in by_layer for label in by_label}
    labels = sorted((label for label in scored if counts[label]), key=lambda label: (-counts[label], label))
    if len(labels) < 2 or curve.best is None:
        return
    scores = [[by_label.get(label, FAILED).mean for by_label in by_layer] for label in labels]
    panel = HeatMap(
        title=task_title(curve),
        subtitle=curve.experiment.tested_on,
        x_label="layer",
        rows=[f"{label} ({counts[label]:,})" for label in labels[:_MOST_LABELS]],
        columns=layers,
        values=scores[:_MOST_LABELS],
        unit="F1",
        best=curve.best,
    )
    name, title, notes = ["f1 by label", _title(curve)], _title(curve), notes_on([curve])
    what, settings = "Each label's F1 on test.", settings_sentence([curve])
    key = "Its test examples are in parentheses, and the frame marks the best layer on dev."
    caption = f"{what} {key}{_cut_short(labels)} {settings}{remark}"
    yield (
        Chart(section=BY_LABEL, name=name, title=title, caption=caption, notes=notes, panels=[panel]),
        Sheet(
            section=BY_LABEL,
            name=name,
            title=f"Scores · {title}",
            caption=f"{what} There is a column for each layer, and the best on dev is bold. {settings}",
            notes=notes,
            columns=["label", "examples", *map(str, layers)],
            rows=[
                [label, counts[label], *label_scores]
                for label, label_scores in zip(labels, scores, strict=True)
            ],
            bold={(row, 2 + layers.index(curve.best)) for row in range(len(labels))},
        ),
    )


def example_section(curves: Sequence[Curve], count: int, cache: Path) -> Iterator[Sheet]:
    """The only part of a report that holds a corpus's text."""
    for data_curves in by_data(curves):
        for curve in _best_by_model(data_curves):
            runs = at_best_layer(winning_layers([folder.unread() for folder in curve.grid]))
            wrong = mistakes({_layer(curve): runs}, cache) if runs and curve.experiment.shape else None
            if wrong and wrong.rows:
                titles, cells = in_brief(wrong.rows[:count], wrong.attributes)
                yield Sheet(
                    section=EXAMPLES,
                    name=["examples", _title(curve)],
                    title=_title(curve),
                    caption=f"{wrong.heading} The corpus's licence applies to these. {settings_sentence([curve])}",
                    columns=titles,
                    rows=cells,
                    is_quoting=True,
                )
