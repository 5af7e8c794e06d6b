"""The table of scores by layer."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean, stdev

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from discourse_probe.notices import counted
from discourse_probe.results.records import Result

_METRICS = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "spearman": "Spearman's rho",
    "span_f1": "span F1",
    "boundary_f1": "boundary F1",
}


def best_layer(results: Sequence[Result]) -> int | None:
    """The layer with the highest mean dev score; of equals, the lowest."""
    means = {layer: fmean(r.dev for r in own) for layer, own in _by_layer(results).items()}
    scored = [layer for layer, mean in means.items() if not math.isnan(mean)]
    return max(scored, key=lambda layer: round(means[layer], 12), default=None)


def layer_tables(results: Sequence[Result]) -> Iterator[RenderableType]:
    """A heading, a table and its notes for each experiment."""
    for signature, same in groupby(results, lambda result: result.signature):
        own = list(same)
        first, best = own[0], best_layer(own)
        seeds = len({result.seed for result in own})
        sizes = ", ".join(f"{count:,} {split}" for split, count in first.examples.items())
        yield Text(f"{first.task} on {first.data}: {first.model}, {first.protocol} protocol", style="bold")
        spread = f"mean ± standard deviation of {seeds} seeds" if seeds > 1 else counted(seeds, "seed")
        yield Text(f"{_METRICS[first.metric]} of the {first.probe} probe, {spread}; {sizes}")
        others = sorted({name for r in own for name in r.scores.get("test", {})} - {first.metric})
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for title in ("layer", "dev", "test", *(f"test {_METRICS[name]}" for name in others), ""):
            table.add_column(title, justify="right", no_wrap=True)
        for layer, rows in _by_layer(own).items():
            columns = [[r.dev for r in rows], [r.test for r in rows]]
            columns += [[r.scores.get("test", {}).get(name, math.nan) for r in rows] for name in others]
            mark, style = ("* best on dev", "bold") if layer == best else ("", None)
            table.add_row(str(layer), *map(_cell, columns), mark, style=style)
        yield table
        for note in first.notes:
            yield Text(note, style="yellow")
        yield Text(signature + "\n", style="dim")


def _by_layer(results: Sequence[Result]) -> dict[int, list[Result]]:
    layers = sorted({result.layer for result in results})
    return {layer: [result for result in results if result.layer == layer] for layer in layers}


def _cell(scores: list[float]) -> str:
    if any(map(math.isnan, scores)):
        return "diverged"
    return f"{fmean(scores):.3f}" + (f" ± {stdev(scores):.3f}" if len(scores) > 1 else "")
