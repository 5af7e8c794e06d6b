"""The report's section on probes that were trained on one dataset and tested on another."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import fmean
from typing import Any

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.exhibits.charts import Chart, HeatMap, Line, Lines
from discourse_probe.exhibits.labels import by_facets, settings_sentence, task_title
from discourse_probe.exhibits.palette import nth_style
from discourse_probe.exhibits.panels import chart_of, level
from discourse_probe.exhibits.phrases import untested
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.exhibits.tables import best_layers, key_to_marks, mark_of
from discourse_probe.results.facets import METHOD, MODEL
from discourse_probe.statistics.curves import Curve, without_grid_members
from discourse_probe.statistics.jackknife import Jackknife, interval_of_mean
from discourse_probe.statistics.table import Estimate

SECTION = "Transfer"
_MOST_ELSEWHERE = 3
"""The cells off the diagonal of a larger matrix are shown in this section alone."""
_MOST_SOURCES = 5
_TRIVIAL = "best trivial rule"
_LAST_ROW = (
    " The last row is the best rule that ignores the text, such as each test set's own commonest label."
)


@dataclass(frozen=True)
class Matrix:
    """The results of one model, task and method."""

    cells: Mapping[tuple[str, str], Curve]
    """The curves by the datasets of training and of testing."""

    @property
    def curves(self) -> list[Curve]:
        return list(self.cells.values())

    @property
    def across(self) -> list[Curve]:
        return [curve for (source, target), curve in self.cells.items() if source != target]

    @property
    def within(self) -> list[Curve]:
        return [curve for (source, target), curve in self.cells.items() if source == target]

    @property
    def is_large(self) -> bool:
        return len(self.across) > _MOST_ELSEWHERE

    @property
    def sources(self) -> list[str]:
        ranked = {(curve.ranks.data, curve.experiment.data) for curve in self.curves}
        return [name for _, name in sorted(ranked)]

    @property
    def targets(self) -> list[str]:
        ranked = {(curve.ranks.tested_on, curve.experiment.tested_on) for curve in self.curves}
        return [name for _, name in sorted(ranked)]


def matrices_of(curves: Sequence[Curve]) -> Iterator[Matrix]:
    shared = (*MODEL, "task", "labels", "where", "pooling", *METHOD)
    for alike in by_facets(without_grid_members(curves), *shared):
        every_across = [curve for curve in alike if _place(curve)[0] != _place(curve)[1]]
        is_one = len(set(map(_place, every_across))) == len(every_across) > 0
        for across in [every_across] if is_one else by_facets(every_across, "limit", "version"):
            names, limits = set(chain(*map(_place, across))), {curve.facets["limit"] for curve in across}
            # A limit that leaves nothing out of a dataset is not recorded.
            within = [
                curve for curve in alike if curve not in every_across and curve.facets["limit"] in limits
            ]
            cells = [curve for curve in (*within, *across) if curve.experiment.data in names]
            yield Matrix({_place(curve): curve for curve in cells})


def _place(curve: Curve) -> tuple[str, str]:
    return curve.experiment.data, curve.experiment.tested_on


def transfer_section(matrices: Sequence[Matrix]) -> Iterator[Chart | Sheet]:
    matrices = list(map(_without_plain_notes, matrices))
    for matrix in matrices:
        chart = _matrix_chart(matrix)
        yield chart
        yield from _by_layer(matrix)
        yield _matrix_sheet(matrix, chart)
    cells = [curve for matrix in matrices for curve in matrix.curves]
    for sheet in best_layers(cells, SECTION, "transfer-cells"):
        yield replace(sheet, title="Every cell, with its interval and baseline")


def _without_plain_notes(matrix: Matrix) -> Matrix:
    """A matrix shows what each cell was trained and tested on."""
    cells = {}
    for place, curve in matrix.cells.items():
        cells[place] = replace(curve, notes=[note for note in curve.notes if note != transfer_note(*place)])
    return Matrix(cells)


def _named(matrix: Matrix, name: str, panels: Sequence[Lines | HeatMap], caption: str) -> Chart:
    first = matrix.curves[0].experiment
    chart = chart_of(SECTION, name, matrix.curves, panels, caption)
    parts = [first.model, first.task, chart.name[-1]]
    return replace(chart, name=[name, *parts], title=" · ".join([name.capitalize(), *parts]))


def _score(curve: Curve | None) -> float:
    return curve.best_test.mean if curve else math.nan


def _table(chart: Chart, kind: str, caption: str, matrix: Matrix, **contents: Any) -> Sheet:
    untitled = replace(chart, title=chart.title.partition(" · ")[2])
    return untitled.table(kind, f"{caption} {settings_sentence(matrix.curves)}", **contents)


def _matrix_chart(matrix: Matrix) -> Chart:
    first, names, targets = matrix.curves[0], matrix.sources, matrix.targets
    values = [[_score(matrix.cells.get((source, target))) for target in targets] for source in names]
    caption = "Test scores, each at the layer that is best on the training dataset's dev."
    if first.in_main_metric:
        values.append([math.nan if score is None else score for score in _trivial_scores(matrix)])
        names.append(_TRIVIAL)
        caption += _LAST_ROW
    if len(matrix.cells) < len(matrix.sources) * len(targets):
        caption += " A blank cell has no result."
    unit = metric_title(first.metric)
    panel = HeatMap(
        task_title(first), rows=names, columns=targets, values=values, unit=unit, cell_format=".2f"
    )
    return _named(matrix, "transfer", [replace(panel, x_label="tested on", y_label="trained on")], caption)


def _trivial_scores(matrix: Matrix) -> list[float | None]:
    """The best trivial score of each column. Where conditions or labels make its cells differ, it is their least."""
    by_target: dict[str, list[float]] = {target: [] for target in matrix.targets}
    for (_, target), curve in matrix.cells.items():
        if curve.best_rule_score is not None:
            by_target[target].append(curve.best_rule_score)
    return [min(scores, default=None) for scores in by_target.values()]


def _matrix_sheet(matrix: Matrix, chart: Chart) -> Sheet:
    first, targets = matrix.curves[0], matrix.targets
    rows: list[list[Cell]] = []
    bold, marks = set(), {}
    for number, source in enumerate(matrix.sources):
        row_curves = [matrix.cells.get((source, target)) for target in targets]
        layers = sorted({curve.best for curve in row_curves if curve and curve.best is not None})
        scores = [_score(curve) if curve else None for curve in row_curves]
        rows.append([source, layers[0] if len(layers) == 1 else None, *scores])
        for column, curve in enumerate(row_curves, 2):
            if curve and mark_of(curve):
                marks[number, column] = mark_of(curve)
        if source in targets:
            bold.add((number, 2 + targets.index(source)))
    caption = (
        f"Test {metric_title(first.metric)} with a row for each training dataset, at its best layer on dev, and a "
        f"column for each test dataset. A cell's baselines include the last row, and the surface baseline of "
        f"its own training data."
    )
    caption = " ".join([caption, *key_to_marks(set(marks.values()))])
    footer: list[list[Cell]] = []
    if first.in_main_metric:
        footer.append([_TRIVIAL, None, *_trivial_scores(matrix)])
        caption += _LAST_ROW
    columns = ["trained on", "layer", *targets]
    return _table(
        chart, "Matrix", caption, matrix, columns=columns, rows=rows, footer=footer, bold=bold, marks=marks
    )


def mean_by_layer(curves: Sequence[Curve]) -> dict[int, Estimate]:
    """The unweighted mean test score at each layer that all have, with its interval."""
    means, shape = {}, curves[0].experiment.shape
    samples: dict[object, Jackknife] = {}
    for layer in sorted(set.intersection(*(set(curve.points) for curve in curves))):
        points = [curve.points[layer] for curve in curves]
        interval = points[0].test.interval if len(points) == 1 else None
        parts = []
        for curve, point in zip(curves, points, strict=True):
            if curve.verdict and point.test.replicates is not None and curve.in_main_metric:
                sample = curve.verdict.gain.sample
                key = curve.experiment.tested_on, tuple(sample.group_of)
                parts.append((samples.setdefault(key, sample), point.test.replicates))
        if shape and len(parts) == len(points) > 1:
            interval = interval_of_mean(parts, shape.metrics.lowest_score)
        means[layer] = Estimate(fmean(point.test.mean for point in points), interval=interval)
    return means


def _mean_panel(series: Mapping[str, Sequence[Curve]], styles: Sequence[str]) -> Lines:
    """A line for each set of curves. ``styles`` has every label of the figure."""
    lines, levels = [], []
    for label, curves in series.items():
        style, means = nth_style(styles.index(label)), mean_by_layer(curves)
        best = {curve.best for curve in curves}
        lines.append(Line.through(means, label, style, best.pop() if len(best) == 1 else None))
        baselines = [curve.baseline for curve in curves if curve.baseline is not None]
        if baselines:
            levels.append(level("strongest baseline", fmean(baselines), label, style.colour))
    first = next(iter(series.values()))[0]
    metric = metric_title(first.metric)
    return Lines(task_title(first), y_label=metric, lines=lines, baselines=levels, scale="transfer")


def _same_and_others(within: list[Curve], across: list[Curve]) -> dict[str, list[Curve]]:
    series = {"same dataset": within, "other datasets": across}
    return {label: curves for label, curves in series.items() if curves}


def _by_layer(matrix: Matrix) -> Iterator[Chart | Sheet]:
    series = _same_and_others(matrix.within, matrix.across)
    if not set.intersection(*(set(curve.points) for curve in matrix.curves)):
        return
    caption = (
        f"The mean test score of the probes that were trained on the same dataset ({len(matrix.within)}), and of "
        f"those from another ({len(matrix.across)})."
    )
    overall = _mean_panel(series, list(series))
    chart = _named(matrix, "transfer by layer", [overall], caption)
    yield chart

    panels, is_few = [], len(matrix.sources) <= _MOST_SOURCES
    labels = [f"from {source}" for source in matrix.sources] if is_few else list(series)
    for target in matrix.targets:
        cells = {source: curve for (source, tested), curve in matrix.cells.items() if tested == target}
        lines = {f"from {name}": [cells[name]] for name in matrix.sources if name in cells}
        if not is_few:
            within = [cells.pop(target)] if target in cells else []
            lines = _same_and_others(within, list(cells.values()))
        panels.append(replace(_mean_panel(lines, labels), title=f"on {target}"))
    if len(matrix.across) > 1:
        by_target = "Test scores on each dataset, by the data that the probe was trained on."
        by_target += "" if is_few else " The others are a mean."
        yield _named(matrix, "transfer by dataset", panels, by_target)

    means = [dict(zip(line.x, line.y, strict=True)) for line in overall.lines]
    rows = [[layer, *(series_means.get(layer) for series_means in means)] for layer in means[-1]]
    baselines = [baseline.score for baseline in overall.baselines]
    footer = [["strongest baseline", *baselines]] if len(baselines) == len(series) else []
    caption += " In brackets are 95% intervals."
    yield _table(chart, "Means", caption, matrix, columns=["layer", *series], rows=rows, footer=footer)


def transfer_note(source: str, target: str) -> str:
    return f"Trained and tuned on {source}, and tested on {target}."


def matrix_in_words(matrix: Matrix) -> str:
    def mean(curves: Sequence[Curve]) -> str:
        scores = [curve.at_best.test.mean for curve in curves if curve.at_best]
        return f"{fmean(scores):.3f}" if scores else "unknown"

    first = matrix.curves[0]
    gains = [curve.verdict.gain for curve in matrix.across if curve.verdict]
    within = f", against {mean(matrix.within)} on their own" if matrix.within else ""
    baselines = [curve.baseline for curve in matrix.across if curve.baseline is not None]
    sentences = [
        f"Tested on another dataset, the {first.facets['probe']}s of {first.experiment.model} have a mean "
        f"{metric_title(first.metric)} of {mean(matrix.across)}{within}."
    ]
    if baselines:
        above = sum(gain.is_gain for gain in gains)
        sentences.append(
            f"The strongest baselines on those test sets have a mean of {fmean(baselines):.3f}. Of the "
            f"{len(matrix.across)} pairs of datasets, {above or 'none'} {'is' if above < 2 else 'are'} shown to be "
            f"above that baseline."
        )
    return " ".join([*sentences, *untested(gains)])
