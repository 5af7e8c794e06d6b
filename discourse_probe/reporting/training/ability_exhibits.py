"""The figures and tables of the abilities of training runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.exhibits.charts import Chart, Level, Line, Panel, StepLines, StepMap, Style, has_bands
from discourse_probe.exhibits.labels import notes_on, settings_sentence
from discourse_probe.exhibits.palette import nth_style
from discourse_probe.exhibits.panels import level
from discourse_probe.exhibits.phrases import as_cell
from discourse_probe.exhibits.sheets import Cell, Sheet
from discourse_probe.exhibits.tables import filled_columns
from discourse_probe.exhibits.views import MOST_PANELS, is_demonstration
from discourse_probe.grouping import Item, grouped
from discourse_probe.log import counted
from discourse_probe.reporting.training.abilities import Ability
from discourse_probe.reporting.training.series import SECTION, experiment_key, lasting_from
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.table import FAILED, Estimate

CORRECTION = "paired, 0.05, Holm over the checkpoints of a task, or of all a contrast's expectations"
_MOST_MAPS = 6
_SINGLE_EXPECTATIONS = "Contrasts"


def step_charts(abilities: Sequence[Ability]) -> Iterator[Chart]:
    """A panel for each ability, with a line for each run."""
    runs = list(dict.fromkeys(ability.series.run for ability in abilities))
    styles = {run: nth_style(place) for place, run in enumerate(runs)}
    for title, members in _by_figure(abilities):
        by_panel = grouped(
            members, lambda ability: (experiment_key(ability.series.last), ability.series.unit)
        )
        for part in _in_parts(list(by_panel.values()), MOST_PANELS):
            drawn = [ability for alike in part for ability in alike]
            panels = [_step_panel(alike, title, styles) for alike in part]
            caption = "How often each expectation holds." if drawn[0].is_contrast else "Test scores."
            if any(curve.has_choice for ability in drawn for curve in ability.series.curves.values()):
                caption += " Each checkpoint is at the layer that is best on its dev split."
            if has_bands(panels):
                caption += (
                    " Bands are 95% intervals over test documents or items, and not over training runs."
                )
            if any(line.marked for panel in panels for line in panel.lines):
                caption += (
                    f" A star is above both the strongest baseline and the first checkpoint ({CORRECTION})."
                )
            yield _chart(["steps", title], title, caption, drawn, panels)


def layer_maps(abilities: Sequence[Ability]) -> Iterator[Chart]:
    """For each run, a heat map of step by layer for each ability that has several layers."""
    layered = [ability for ability in abilities if len(_layers(ability)) > 1]
    for run, in_run in grouped(layered, lambda ability: ability.series.run).items():
        for title, members in _by_figure(in_run):
            for part in _in_parts(members, _MOST_MAPS):
                panels = [_layer_map(ability, title) for ability in part]
                caption = "Test scores, with a column for each checkpoint. Each map has its own scale."
                if any(ability.series.last.experiment.profile.uses_lens for ability in part):
                    caption += " Likelihoods are read by the logit lens."
                if any(panel.chosen for panel in panels):
                    caption += " A dot marks the best layer on dev."
                if any(math.isnan(value) for panel in panels for row in panel.values for value in row):
                    caption += " A blank cell has no result."
                yield _chart(
                    ["steps by layer", run, title], f"{title} by layer · {run}", caption, part, panels
                )


def onset_table(abilities: Sequence[Ability]) -> Sheet:
    rows: list[dict[str, Cell]] = []
    for ability in abilities:
        series = ability.series
        row = _identity(ability) | {
            "checkpoints": f"{len(series.steps)}, {series.steps[0]:,} to {series.steps[-1]:,}"
        }
        row |= {"first": series.curves[series.steps[0]].best_test.mean}
        row |= {"last": replace(series.last.best_test, sd=None), "baseline": series.last.baseline}
        row["above baseline"] = _when(
            ability.above_baseline, bool(ability.gains[series.steps[-1]].documents_needed)
        )
        row["above first"] = _when(
            ability.above_start, bool(ability.changes[series.steps[-1]].documents_needed)
        )
        row["below first"] = _when(ability.below_start) if any(ability.below_start.values()) else ""
        rows.append(row)
    columns, cells = filled_columns(rows)
    caption = (
        f"The test score at the first and the last checkpoint, the last one's strongest baseline, and when a "
        f"difference in the main metric is shown ({CORRECTION}). From a step means at every checkpoint from that "
        f"one on. In brackets are 95% intervals."
    )
    naming = [
        place for place, column in enumerate(columns) if column in (*_identity(abilities[0]), "checkpoints")
    ]
    notes = notes_on([ability.series for ability in abilities])
    title = "When each ability is shown"
    return Sheet(SECTION, ["onsets"], title, caption, notes, columns=columns, rows=cells, naming=naming)


def step_rows(ability: Ability) -> Iterator[dict[str, Cell]]:
    """A row of the CSV for each checkpoint."""
    for step, curve in ability.series.curves.items():
        gain, change, dev = (
            ability.gains[step],
            ability.changes.get(step),
            curve.at_best and curve.at_best.dev,
        )
        row = _identity(ability) | {"step": step, "model": curve.experiment.model, "layer": curve.best}
        row |= {"dev": dev.mean if dev else None, "test": curve.best_test, "baseline": curve.baseline}
        row |= {
            "baseline_name": baseline_title(curve.baseline_name),
            "tested_metric": curve.experiment.metric,
        }
        row |= {"over_baseline": as_cell(gain), "p_baseline": gain.p_corrected}
        row |= {"over_first": as_cell(change), "p_first": change.p_corrected if change else None}
        yield row | {"notes": " ".join(curve.notes), "signature": curve.signature}


def _identity(ability: Ability) -> dict[str, Cell]:
    names = {"run": ability.series.run, "ability": ability.title, "data": ability.data}
    return {**names, "settings": ability.settings, "metric": metric_title(ability.series.last.metric)}


def _when(holds: dict[int, bool], has_too_little_data: bool = False) -> str:
    start, steps = lasting_from(holds), [step for step in holds if holds[step]]
    if start is not None:
        earlier = sum(step < start for step in steps)
        return f"from {start:,}" + (f", and at {counted(earlier, 'earlier checkpoint')}" if earlier else "")
    if steps:
        return (
            f"only at {steps[0]:,}"
            if len(steps) == 1
            else f"only at {len(steps)} checkpoints, {steps[0]:,} to {steps[-1]:,}"
        )
    return "too little data" if has_too_little_data else "not shown"


def _by_figure(abilities: Sequence[Ability]) -> Iterator[tuple[str, list[Ability]]]:
    """The tasks share a figure, and so do a contrast's expectations, and the contrasts that have just one."""
    tasks = [ability for ability in abilities if not ability.is_contrast]
    for is_sample, members in grouped(tasks, lambda ability: is_demonstration(ability.series.last)).items():
        yield "Tasks of the sample" if is_sample else "Tasks", members
    single = []
    contrasts = [ability for ability in abilities if ability.is_contrast]
    for data, members in grouped(contrasts, lambda ability: ability.data).items():
        if len({ability.title for ability in members}) > 1:
            yield data, members
        else:
            single += members
    if single:
        yield _SINGLE_EXPECTATIONS, single


def _in_parts(items: list[Item], most: int) -> Iterator[list[Item]]:
    """The fewest parts of about equal size that have no more than ``most``."""
    parts = math.ceil(len(items) / most)
    for part in range(parts):
        yield items[part * len(items) // parts : (part + 1) * len(items) // parts]


def _titles(ability: Ability, figure_title: str) -> tuple[str, str]:
    """A panel's title and subtitle."""
    title, data = ability.title, "" if ability.data == figure_title else ability.data
    if figure_title == _SINGLE_EXPECTATIONS:
        title, data = data, title
    return title, ", ".join(filter(None, [data, ability.settings]))


def _step_panel(alike: Sequence[Ability], figure_title: str, styles: dict[str, Style]) -> StepLines:
    lines, levels = [], list[Level]()
    for ability in alike:
        series, style = ability.series, styles[ability.series.run]
        curves = list(series.curves.values())
        marked = [step for step, holds in ability.learned.items() if holds and series.last.in_main_metric]
        lines.append(
            Line(series.run, style, series.steps, [curve.best_test for curve in curves], marked=marked)
        )
        for name, score in series.last.baselines.items():
            scores, baseline = [curve.baselines.get(name, math.nan) for curve in curves], level(name, score)
            if name == "no_context" or set(scores) != {score}:  # it is the model's own
                dashed = Style(style.colour, dashes=(1, 1.2))
                lines.append(Line(baseline.label, dashed, series.steps, list(map(Estimate, scores))))
            elif baseline not in levels:
                levels.append(baseline)
    first = alike[0]
    return StepLines(
        *_titles(first, figure_title),
        x_label=f"training {first.series.unit}",
        y_label=_unit(first),
        lines=lines,
        baselines=levels,
        scale="share" if first.is_contrast else "",
        warning="boundary leak"
        if any(ability.series.last.experiment.leaks_boundaries for ability in alike)
        else "",
    )


def _unit(ability: Ability) -> str:
    return "share of items" if ability.is_contrast else metric_title(ability.series.last.metric)


def _layers(ability: Ability) -> list[int]:
    return sorted({layer for curve in ability.series.curves.values() for layer in curve.points})


def _layer_map(ability: Ability, figure_title: str) -> StepMap:
    layers, curves = _layers(ability), list(ability.series.curves.values())
    values, chosen = [], []
    for layer in layers:
        values.append([curve.test_scores.get(layer, FAILED).mean for curve in curves])
    for column, curve in enumerate(curves):
        if curve.has_choice:
            chosen += [(layers.index(layer), column) for layer in set(curve.chosen_layers)]
    return StepMap(
        *_titles(ability, figure_title),
        x_label=f"training {ability.series.unit}",
        y_label="layer",
        rows=list(map(str, layers)),
        columns=ability.series.steps,
        values=values,
        unit=_unit(ability),
        chosen=chosen,
    )


def _chart(
    name: Sequence[str], title: str, caption: str, abilities: Sequence[Ability], panels: Sequence[Panel]
) -> Chart:
    series = [ability.series for ability in abilities]
    settings = settings_sentence([one.last for one in series], ["model", "expectation", "limit", "where"])
    return Chart(SECTION, name, title, f"{caption} {settings}".strip(), notes_on(series), panels=panels)
