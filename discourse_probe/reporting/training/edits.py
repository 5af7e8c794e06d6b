"""An intervention at each checkpoint of a training run. It has no dev split, so no layer is picked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from discourse_probe.config.values import layers_in_words
from discourse_probe.exhibits.charts import Chart, Line, StepLines, StepMap, Style
from discourse_probe.exhibits.palette import COLOURS
from discourse_probe.exhibits.sheets import Cell
from discourse_probe.grouping import grouped
from discourse_probe.reporting import edit_words as words
from discourse_probe.reporting.edit_words import Sites
from discourse_probe.reporting.training.series import SECTION, Series
from discourse_probe.results.edit_records import STEERS, USED, EditResult
from discourse_probe.results.edits import EditPlace, stored_behaviour, stored_edits
from discourse_probe.statistics.edits import EditSample
from discourse_probe.statistics.jackknife import LEVEL
from discourse_probe.statistics.table import FAILED, Estimate

EDIT_CORRECTION = "0.05, corrected over the sites and, by Bonferroni's method, over the checkpoints"
_EDIT, _CONTROL, _GAP = (
    Style(COLOURS[1], "s"),
    Style("#777777", "^", (4, 1.5)),
    Style(COLOURS[2], "D", (1, 1.2)),
)

_Means = dict[str, Estimate]
"""The ``shift`` and ``effect`` of an edit, and its ``control_shift`` and ``control_effect``."""


@dataclass(frozen=True, eq=False)
class EditSeries:
    series: Series
    sites: Mapping[int, Sites]
    """By step, the sites that every checkpoint has."""

    @property
    def last(self) -> EditResult:
        return self.sites[self.series.steps[-1]][0]

    @property
    def name(self) -> str:
        return words.title(self.last).removeprefix(f"{self.last.model}, ")

    @property
    def regions(self) -> list[str]:
        return list(dict.fromkeys(site.region for site in self.sites[self.series.steps[-1]]))

    def has_behaviour(self, step: int) -> bool:
        """Whether the untouched checkpoint shows what the edit is to change."""
        untouched = self.sites[step][0].untouched
        p = untouched.get("gap", untouched["gain"])["p"]
        return bool(untouched["shows"] and p * len(self.sites) < LEVEL)

    def is_shown(self, step: int, site: EditResult) -> bool:
        is_significant = site.verdict in (USED, STEERS) and site.p_corrected * len(self.sites) < LEVEL
        return is_significant and self.has_behaviour(step) and not words.is_by_construction(site)

    @property
    def shown(self) -> dict[int, bool]:
        """By step, whether the edit works at some site."""
        return {step: any(self.is_shown(step, site) for site in sites) for step, sites in self.sites.items()}

    @cached_property
    def means(self) -> dict[tuple[str, int], _Means]:
        """By region and step, the means over all layers and heads."""
        means = {}
        for step, sites in self.sites.items():
            folder = self.series.curves[step].grid[0].unread()
            documents = [outline["doc"] for outline in folder.experiment.outlines("test")]
            gaps = stored_behaviour(folder).get("gaps")
            sample = EditSample(documents, range(len(documents)), gaps, sites[0].item_folds)
            for region, members in grouped(sites, lambda site: site.region).items():
                edits = stored_edits(folder, list(map(_place, members)))
                real = [stored["edit"] for stored in edits]
                random = [control for stored in edits for control in stored["controls"]]
                means[region, step] = estimates = _Means()
                for prefix, outcomes in (("", real), ("control_", random)):
                    scores = sample.scores(outcomes, with_effect=self.has_behaviour(step))
                    for name in ("shift", "effect"):
                        if scores[name] is not None:
                            estimates[prefix + name] = Estimate(
                                scores[name], interval=scores["intervals"][name]
                            )
        return means


def edit_series_of(series: Sequence[Series], edits: Sequence[Sites]) -> list[EditSeries]:
    by_id, edited = {sites[0].id: sites for sites in edits}, []
    for one in series:
        if not one.is_edit:
            continue
        by_step = {step: by_id[curve.grid[0].id] for step, curve in one.curves.items()}
        shared = set.intersection(*(set(map(_place, sites)) for sites in by_step.values()))
        for step, sites in by_step.items():
            by_step[step] = [site for site in sites if _place(site) in shared]
        edited += [EditSeries(one, by_step)] if shared else []
    return edited


def _place(site: EditResult) -> EditPlace:
    return EditPlace(site.layer or 0, site.region, site.head)


def edit_charts(edited: EditSeries) -> Iterator[Chart]:
    """The mean over layers against the step, and then the heat maps of step by layer."""
    last, series = edited.last, edited.series
    sites = edited.sites[series.steps[-1]]
    title, name = f"{edited.name} · {series.run}", [last.settings["edit"], series.run, last.task, last.data]
    panels = [_step_panel(edited, region, "shift") for region in edited.regions]
    caption = (
        f"The shift is the change of {words.measure_in_words(last)} with an edit at one site, as a mean over "
        f"{layers_in_words({site.layer or 0 for site in sites})}{' and their heads' * (last.head is not None)}."
    )
    if any("effect" in means for means in edited.means.values()):
        panels += [_step_panel(edited, region, "effect") for region in edited.regions]
        caption += " The effect is its share of the gap between the conditions, where that gap is shown."
    star = f"the edit does more than its random edits, as expected ({EDIT_CORRECTION})"
    if any(map(words.is_by_construction, sites)):
        star += ", but for layer 0 and the last layer, where a swap may only copy the word or the answer"
    caption += f" Bands are 95% intervals. A star marks where at some site {star}."
    yield Chart(SECTION, ["steps", *name], title, caption, series.notes, panels=panels)
    if len({site.layer for site in sites}) > 1:
        maps = [_layer_map(edited, region) for region in edited.regions]
        reach = max(abs(value) for panel in maps for row in panel.values for value in row)
        maps = [replace(panel, reach=reach) for panel in maps]
        caption = "The shift, with a column for each checkpoint. "
        caption += (
            "A star marks where"
            if last.head is None
            else "A cell is a mean over heads, with a star where at some"
        )
        yield Chart(
            SECTION,
            ["steps by layer", *name],
            f"By layer · {title}",
            f"{caption} {star}.",
            series.notes,
            panels=maps,
        )


def _step_panel(edited: EditSeries, region: str, measure: str) -> StepLines:
    steps, last = edited.series.steps, edited.last

    def estimates(name: str) -> list[Estimate]:
        return [edited.means[region, step].get(name, FAILED) for step in steps]

    marked = [step for step in steps if _sites_shown(edited, step, region)]
    lines = [
        Line(words.edit_title(last), _EDIT, steps, estimates(measure), marked=marked),
        Line("random edit", _CONTROL, steps, estimates(f"control_{measure}")),
    ]
    if measure == "shift" and "gap" in last.untouched:
        lines.append(
            Line("the gap between the conditions", _GAP, steps, [_gap(edited, step) for step in steps])
        )
    return StepLines(
        measure.capitalize(),
        words.position_in_words(region),
        x_label=f"training {edited.series.unit}",
        y_label=words.unit(last) if measure == "shift" else "share of the gap",
        lines=lines,
        scale=measure,
        warning="" if any(map(edited.has_behaviour, steps)) else "The untouched behaviour is not shown",
    )


def _gap(edited: EditSeries, step: int) -> Estimate:
    gap = edited.sites[step][0].untouched.get("gap")
    return Estimate(gap["mean"], interval=gap["interval"]) if gap else FAILED


def _sites_shown(edited: EditSeries, step: int, region: str) -> list[EditResult]:
    return [site for site in edited.sites[step] if site.region == region and edited.is_shown(step, site)]


def _layer_map(edited: EditSeries, region: str) -> StepMap:
    steps = edited.series.steps
    layers = sorted({site.layer or 0 for site in edited.sites[steps[-1]] if site.region == region})
    values, marked = [[math.nan] * len(steps) for _ in layers], set()
    for column, step in enumerate(steps):
        in_region = [site for site in edited.sites[step] if site.region == region]
        for layer, heads in grouped(in_region, lambda site: site.layer or 0).items():
            values[layers.index(layer)][column] = fmean(site.shift for site in heads)
        marked |= {(layers.index(site.layer or 0), column) for site in _sites_shown(edited, step, region)}
    return StepMap(
        words.edit_title(edited.last),
        words.position_in_words(region),
        x_label=f"training {edited.series.unit}",
        y_label="layer",
        rows=list(map(str, layers)),
        columns=steps,
        values=values,
        unit=f"shift, {words.unit(edited.last)}",
        is_signed=True,
        marked=sorted(marked),
    )


def edit_rows(edited: EditSeries) -> Iterator[dict[str, Cell]]:
    """A row of the CSV for each checkpoint and region."""
    for (region, step), means in edited.means.items():
        site, gap = edited.sites[step][0], _gap(edited, step)
        row: dict[str, Cell] = {
            "run": edited.series.run,
            "ability": edited.name,
            "data": site.data,
            "step": step,
        }
        row |= {"model": site.model, "region": region, **means, "gap": None if gap.failed else gap}
        row["sites_shown"] = len(_sites_shown(edited, step, region))
        yield row | {"notes": " ".join(site.notes), "signature": site.signature}
