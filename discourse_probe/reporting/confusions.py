"""The report's sections on labels: confusion matrices, F1 by label and layer, wrong examples, and distributions."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from discourse_probe.exhibits.charts import Bars, Chart, HeatMap, Style
from discourse_probe.exhibits.labels import (
    by_data,
    by_facets,
    data_title,
    notes_on,
    settings_sentence,
    task_title,
)
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.grouping import grouped
from discourse_probe.reporting.mistakes import in_brief
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.mistakes import mistakes
from discourse_probe.statistics.selection import at_best_layer, winning_layers
from discourse_probe.statistics.table import FAILED
from discourse_probe.tasks import SPLITS

CONFUSIONS, BY_LABEL, DISTRIBUTIONS = "Confusions", "F1 by label and layer", "Label distributions"
_MOST_DRAWN = 3
_MOST_LABELS = 35
_MOST_NUMBERED = 20
# Greys, because the colours stand for models.
_GREYS = ("#333333", "#8C8C8C", "#C8C8C8")


def label_sections(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    """Tables for each model. Of many models, only the best on dev has the figures too."""
    for data_curves in by_data(curves):
        best = _best_by_model(data_curves)
        drawn = best if len(best) <= _MOST_DRAWN else [max(best, key=_dev_score)]
        rank = "best on dev" if data_curves[0].experiment.has_dev else "first"
        remark = "" if drawn == best else f" This model is the {rank}; --model draws another."
        for curve in best:
            for chart, sheet in (*_confusion(curve, remark), *_by_label(curve, remark)):
                if curve in drawn:
                    yield chart
                yield sheet


def _best_by_model(curves: Sequence[Curve]) -> list[Curve]:
    """Each model's best on dev of what was trained, and of its own answers."""
    best = []
    for model_curves in by_facets((curve for curve in curves if curve.at_best), "model", "commit"):
        for alike in grouped(model_curves, lambda curve: curve.experiment.profile.is_trained).values():
            best.append(max(alike, key=_dev_score))
    return best


def _dev_score(curve: Curve) -> float:
    return curve.at_best.dev.mean if curve.at_best and curve.at_best.dev else -math.inf


def _title(curve: Curve) -> str:
    title = f"{task_title(curve)} · {data_title(curve)} · {curve.experiment.model}"
    return title if curve.experiment.profile.is_trained else f"{title} · {curve.facets['probe']}"


def _layer(curve: Curve) -> str:
    return "each fold's best layer" if curve.experiment.is_nested else f"layer {curve.best}"


def _confusion(curve: Curve, remark: str) -> Iterator[tuple[Chart, Sheet]]:
    counts, totals = Counter(curve.confusion), Counter[str]()
    for (gold, _), count in counts.items():
        totals[gold] += count
    labels = _commonest_first(totals, totals)
    if len(labels) < 2:
        return
    columns = labels[:_MOST_LABELS]
    drawn = [label for label in columns if totals[label]]
    panel = HeatMap(
        title=task_title(curve),
        subtitle=curve.experiment.tested_on,
        x_label="predicted",
        y_label="gold",
        rows=drawn,
        columns=columns,
        values=[[100 * counts[gold, predicted] / totals[gold] for predicted in columns] for gold in drawn],
        unit="% of the gold label",
        cell_format=".0f" if len(labels) <= _MOST_NUMBERED else "",
    )
    summed = ", summed over seeds" if curve.experiment.profile.is_trained else ""
    where = f"on test at {_layer(curve)}{summed}, from the commonest label"
    title, settings = _title(curve), settings_sentence([curve])
    caption = f"What each gold label is taken for {where}.{_cut_short(labels)} {settings}{remark}"
    chart = Chart(CONFUSIONS, ["confusion", title], title, caption, notes_on([curve]), panels=[panel])
    caption = f"A row for each gold label and a column for each prediction, {where}. {settings}"
    rows: list[list[Cell]] = [[gold, *(counts[gold, predicted] for predicted in labels)] for gold in labels]
    diagonal = {(place, place + 1) for place in range(len(labels))}
    yield chart, chart.table("Counts", caption, ["gold", *labels], rows, bold=diagonal)


def _commonest_first(labels: Iterable[str], counts: Counter[str]) -> list[str]:
    return sorted(labels, key=lambda label: (-counts[label], label))


def _cut_short(labels: Sequence[str]) -> str:
    return f" These are the commonest {_MOST_LABELS} of {len(labels)}." if len(labels) > _MOST_LABELS else ""


def _by_label(curve: Curve, remark: str) -> Iterator[tuple[Chart, Sheet]]:
    counts, layers = curve.experiment.label_counts("test"), list(curve.points)
    by_layer = [point.by_value() for point in curve.points.values()] if curve.breakdown == "by_label" else []
    labels = _commonest_first({label for label in chain(*by_layer) if counts[label]}, counts)
    if len(labels) < 2 or curve.best is None:
        return
    scores = {label: [by_label.get(label, FAILED).mean for by_label in by_layer] for label in labels}
    panel = HeatMap(
        title=task_title(curve),
        subtitle=curve.experiment.tested_on,
        rows=[f"{label} ({counts[label]:,})" for label in labels[:_MOST_LABELS]],
        columns=layers,
        values=list(scores.values())[:_MOST_LABELS],
        unit="F1",
        best=curve.chosen_layer,
    )
    title, what, settings = _title(curve), "Each label's F1 on test.", settings_sentence([curve])
    frame = ", and the frame marks the best layer on dev" if curve.has_choice else ""
    caption = f"{what} Its test examples are in parentheses{frame}.{_cut_short(labels)} {settings}{remark}"
    chart = Chart(BY_LABEL, ["f1 by label", title], title, caption, notes_on([curve]), panels=[panel])
    key = ", and the best on dev is bold" if curve.has_choice else ""
    caption = f"{what} There is a column for each layer{key}. {settings}"
    rows: list[list[Cell]] = [[label, counts[label], *scores[label]] for label in labels]
    bold = {(row, 2 + layers.index(curve.best)) for row in range(len(labels)) if curve.has_choice}
    yield chart, chart.table("Scores", caption, ["label", "examples", *map(str, layers)], rows, bold=bold)


def example_section(curves: Sequence[Curve], count: int, cache: Path) -> Iterator[Sheet]:
    """The only part of a report that holds a corpus's text."""
    for curve in chain(*map(_best_by_model, by_data(curves))):
        runs = at_best_layer(winning_layers([folder.unread() for folder in curve.grid]))
        wrong = mistakes({_layer(curve): runs}, cache) if runs and curve.experiment.shape else None
        if wrong and wrong.rows:
            columns, rows = in_brief(wrong.rows[:count], wrong.attributes)
            title, name = _title(curve), ["examples", _title(curve)]
            caption = f"{wrong.heading} The corpus's licence applies to these. {settings_sentence([curve])}"
            yield Sheet("Wrong examples", name, title, caption, columns=columns, rows=rows, is_quoting=True)


def distributions(curves: Sequence[Curve]) -> Iterator[Chart | Sheet]:
    """The paper's Figures 5, 7 and 8, each with its counts."""
    for curve, *_ in by_data(curve for curve in curves if curve.experiment.label_counts("test")):
        counts, series = {split: curve.experiment.label_counts(split) for split in SPLITS}, []
        labels = _commonest_first(set().union(*counts.values()), counts["train"] or counts["test"])
        for split, grey in zip(SPLITS, _GREYS, strict=True):
            if total := counts[split].total():
                shares = [100 * counts[split][label] / total for label in labels[:_MOST_LABELS]]
                series.append((f"{split} ({total:,})", Style(grey), shares))
        task, data = task_title(curve), data_title(curve)
        bars = Bars(task, data, x_label="% of the split", categories=labels[:_MOST_LABELS], series=series)
        name, caption = ["labels", curve.experiment.task, data], f"Each label's share.{_cut_short(labels)}"
        chart = Chart(DISTRIBUTIONS, name, f"{task} · {data}", caption, panels=[bars])
        yield chart
        rows: list[list[Cell]] = [[label, *(counts[split][label] for split in SPLITS)] for label in labels]
        yield chart.table("Counts", "How often each label occurs.", ["label", *SPLITS], rows)
