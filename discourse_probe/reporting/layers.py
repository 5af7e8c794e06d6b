"""The table of scores by layer, and what stands beneath it."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from rich.console import RenderableType
from rich.text import Text

from discourse_probe.config.metric_titles import METRIC_TITLES, metric_title
from discourse_probe.config.training import GRID_AXES
from discourse_probe.evidence import MEASURES
from discourse_probe.exhibits.cells import (
    against_baseline,
    bracketed,
    estimate,
    group_legend,
    group_scores,
    interval_of,
    layer_mark,
    layer_title,
    spread,
    table_of,
)
from discourse_probe.log import counted
from discourse_probe.reporting.contrast_terminal import contrast_tables
from discourse_probe.results.records import SCORED, Result
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.curves import confusion_counts
from discourse_probe.statistics.table import Estimate
from discourse_probe.tasks.tree import BY_SCOPE

ByLayer = dict[str, list[Result]]
"""The results of each layer, and of the mix: one for each seed."""

_BASELINES = {"bag_of_words": "words", "layer_0": "layer 0"}
_BREAKDOWNS = {
    "by_sentences": "sentences",
    "by_context": "context",
    "by_label": "label",
    BY_SCOPE: "constituents",
}
_FURTHER_METRICS = ("boundary_precision", "boundary_recall", "nuclearity_f1", "relation_f1")


def layer_tables(results: Sequence[Result], breakdown: bool = False) -> Iterator[RenderableType]:
    """A heading, the tables and their notes for each experiment."""
    yield from contrast_tables(results)
    others = [result for result in results if not result.contrast]
    if breakdown and len(others) < len(results):
        yield "A contrast has no breakdown. --by gives its groups."
    for signature, experiment_results in groupby(others, lambda result: result.signature):
        by_layer = {name: list(seeds) for name, seeds in groupby(experiment_results, layer_title)}
        first_layer = next(iter(by_layer.values()))
        yield from _heading(first_layer[0], len(first_layer))
        yield from _scores(by_layer)
        yield from _evidence(by_layer)
        yield from _groups(by_layer)
        yield from _mix(by_layer.get("mix", []))
        for name, seeds in by_layer.items():
            if seeds[0].best and (breakdown or BY_SCOPE in seeds[0].breakdown):
                yield from _breakdowns(name, seeds)
            if seeds[0].best and any(result.probe_file for result in seeds):
                best = max(seeds, key=lambda result: result.scores["dev"][result.select or result.metric])
                if best.probe_file:
                    yield f"The saved probe that is best on dev: {best.probe_file}"
        for note in first_layer[0].notes:
            yield Text(note, style="yellow")
        yield Text(signature + "\n", style="dim")


def _heading(result: Result, seed_count: int) -> Iterator[RenderableType]:
    yield Text(f"{result.title}: {result.model}, {result.protocol} protocol", style="bold")
    trained = result.profile.noun.format(result.probe)
    seeds = f"mean ± standard deviation of {seed_count} seeds" if seed_count > 1 else counted(1, "seed")
    if result.is_exact:
        seeds = "solved exactly"
    elif not result.profile.is_trained:
        seeds = "with no training"
    sizes = ", ".join(f"{count:,} {split}" for split, count in result.examples.items() if count)
    yield f"{metric_title(result.metric)} of the {trained}, {seeds} [95% interval]; {sizes}"
    labels = result.words("label")
    if headings := [*result.words("heading").values(), *(labels[name] for name in result.unusual_options)]:
        yield "; ".join(headings)


def _scores(by_layer: ByLayer) -> Iterator[RenderableType]:
    """The main table: a line for each baseline, and then for each layer."""
    first, lines, best_line = next(iter(by_layer.values()))[0], [], None
    splits = ("test",) if first.dev is None else SCORED
    for name, baseline in first.baselines.items():
        if not (name == "layer_0" and "0" in by_layer):
            lines.append([_BASELINES.get(name, baseline_title(name))])
            for split in splits:
                lines[-1] += [spread([baseline[split]]), bracketed(baseline["intervals"][split])]
    best_score = next((_mean_test(seeds) for seeds in by_layer.values() if seeds[0].best), math.inf)
    second_metric = _second_metric(by_layer)
    for name, seeds in by_layer.items():
        if seeds[0].best:
            best_line = len(lines)
        line, further = [name], _further_cells(seeds, second_metric)
        for split in splits:
            line += [
                spread([getattr(result, split) for result in seeds]),
                bracketed(interval_of(seeds[0], split)),
            ]
        mark = layer_mark(seeds[0]) or ("+" if _mean_test(seeds) > best_score else "")
        lines.append([*line, mark, *further.values()])
    titles = [title for split in splits for title in (split, "")]
    yield table_of((), ["layer", *titles, "", *further], lines, best_line)
    starred = "* the last layer" if first.dev is None else "* best on dev"
    if needed := max(seeds[0].documents_needed or 0 for seeds in by_layer.values()):
        yield f"{starred}   ? too little data to test against it, which takes {needed} independent documents"
    elif len(by_layer) > 1:
        yield f"{starred}   = cannot be told from it on test   + better on test (paired, Holm, 0.05)"


def _further_cells(seeds: Sequence[Result], second_metric: str | None) -> dict[str, str]:
    """By title: a layer's other scores, and the settings of which dev had several values to choose from."""
    first, cells = seeds[0], {}
    if second_metric:
        cells[f"test {metric_title(second_metric)}"] = _test_score(seeds, second_metric)
    if first.select:
        on_dev = [result.scores.get("dev", {}).get(first.select, math.nan) for result in seeds]
        cells[f"dev {metric_title(first.select)}"] = spread(on_dev)
    if first.is_exact:
        cells["penalty"] = f"{first.penalty or math.nan:g}"
    for axis in GRID_AXES:
        if len({point[axis] for point in first.grid}) > 1:
            cells[axis] = f"{first.settings[axis]:g}"
    return cells


def _second_metric(by_layer: ByLayer) -> str | None:
    """The metric to show beside the main one, if the results have another."""
    for metric in filter(None, [next(iter(by_layer.values()))[0].select, *METRIC_TITLES]):
        for result, *_ in by_layer.values():
            if metric != result.metric and metric in result.scores.get("test", {}):
                return metric
    return None


def _mean_test(seeds: Sequence[Result]) -> float:
    return Estimate.of([result.test for result in seeds]).mean


def _test_score(seeds: Sequence[Result], metric: str) -> str:
    if not all(metric in result.scores.get("test", {}) for result in seeds):
        return ""
    return estimate(
        [result.scores["test"][metric] for result in seeds], interval_of(seeds[0], "test", metric)
    )


def _evidence(by_layer: ByLayer) -> Iterator[RenderableType]:
    """The table of what the evidence measures, if there is any."""
    lines = []
    for name, seeds in by_layer.items():
        cells = {"layer": name}
        for measure in MEASURES:
            records = list(filter(None, (result.evidence.get(measure.source) for result in seeds)))
            values = [record[measure.key] / measure.unit for record in records]
            if records and measure.is_test_score:
                cells[measure.title] = estimate(values, records[0]["intervals"].get(measure.key))
            elif records:
                cells[measure.title] = spread(values, 3 if measure.unit == 1 else 2)
        lines.append(cells)
    titles = list(dict.fromkeys(chain(*lines)))
    if len(titles) > 1:
        yield ""
        yield table_of((), titles, ([cells.get(title, "") for title in titles] for cells in lines))


def _groups(by_layer: ByLayer) -> Iterator[RenderableType]:
    """For each attribute of ``--by``: its groups at the best layer, and then at every layer."""
    scored = {name: seeds for name, seeds in by_layer.items() if all(result.by for result in seeds)}
    best = next((name for name, seeds in scored.items() if seeds[0].best), None)
    if best is None:
        return
    for attribute, groups in scored[best][0].by.items():
        yield f"\nTest {metric_title(scored[best][0].metric)} by {attribute}, at layer {best}"
        at_best, at_every = [], []
        for value, group in groups.items():
            counts = [f"{group[name]:,}" for name in ("examples", "documents")]
            test = estimate(group_scores(scored[best], attribute, value), group["interval"])
            at_best.append([value, *counts, test, *against_baseline(group["gain"])])
            at_every.append(
                [value, *(estimate(group_scores(seeds, attribute, value)) for seeds in scored.values())]
            )
        yield table_of(
            (), [attribute, "examples", "documents", "test", "its strongest baseline", ""], at_best
        )
        yield from group_legend(scored[best])
        if len(scored) > 1:
            yield ""
            yield table_of((), ["by layer", *scored], at_every)


def _mix(seeds: Sequence[Result]) -> Iterator[RenderableType]:
    mixes = [result.mix for result in seeds if result.mix and not result.failed]
    if not mixes:
        return
    weights = []
    for index, layer in enumerate(mixes[0]["layers"]):
        weight = Estimate.of([mix["weights"][index] for mix in mixes]).mean
        weights.append(f"{layer}: {weight:.3f}")
    yield f"\nWeights of the mix: {'  '.join(weights)}"
    yield f"Centre of gravity: layer {spread([mix['centre_of_gravity'] for mix in mixes], 2)}"


def _breakdowns(layer: str, seeds: Sequence[Result]) -> Iterator[RenderableType]:
    """What ``--breakdown`` adds for the best layer."""
    metrics = [name for name in _FURTHER_METRICS if name in seeds[0].scores["test"]]
    if not metrics and not any(result.breakdown for result in seeds):
        yield "These scores have no breakdown."
        return
    yield f"\nLayer {layer} on test" + (", as a mean over seeds" if seeds[0].profile.is_trained else "")
    for metric in metrics:
        yield f"{metric_title(metric)}: {_test_score(seeds, metric)}"
    for name in _BREAKDOWNS:
        yield from _breakdown(name, seeds)
    yield from _confusion(seeds)


def _breakdown(name: str, seeds: Sequence[Result]) -> Iterator[RenderableType]:
    """The test score of each label or length. A seed may lack a label that another has predicted."""
    breakdowns, lines = [result.breakdown.get(name, {}) for result in seeds], []
    rows = {value: row for breakdown in breakdowns for value, row in breakdown.items()}
    for value, row in rows.items():
        scores = [breakdown[value]["score"] for breakdown in breakdowns if value in breakdown]
        lines.append([value, f"{row['examples']:,}", estimate(scores, row["interval"])])
    if lines:
        # An example can have many labels, as a tagged sentence has.
        unit = (
            "count"
            if sum(row["examples"] for row in rows.values()) > seeds[0].examples["test"]
            else "examples"
        )
        metric = "F1" if name == "by_label" else metric_title(seeds[0].metric)
        yield table_of((), [_BREAKDOWNS[name], unit, metric], lines)


def _confusion(seeds: Sequence[Result]) -> Iterator[RenderableType]:
    matrices = [result.breakdown["confusion"] for result in seeds if "confusion" in result.breakdown]
    counts, lines = confusion_counts(matrices), []
    labels = sorted({gold for gold, _ in counts})
    for number, gold in enumerate(labels, 1):
        lines.append([f"{gold} {number:2}", *(f"{counts[gold, predicted]:d}" for predicted in labels)])
    if lines:
        summed = ", summed over seeds" if seeds[0].profile.is_trained else ""
        yield f"\nConfusion{summed}: a row for each right label, and a column for each predicted one"
        yield table_of((), ["", *map(str, range(1, len(labels) + 1))], lines)
