"""The table of paired tests."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import RenderableType
from rich.text import Text

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.exhibits.cells import estimate, table_of
from discourse_probe.log import counted
from discourse_probe.results.records import Comparison

_TITLES = ("first", "layer", "test", "second", "layer", "test", "difference", "p", "corrected", "")


def comparison_tables(comparisons: Sequence[Comparison]) -> Iterator[RenderableType]:
    """A heading, a table and its notes for each task, dataset and protocol."""
    for (task, _, protocol), group in groupby(comparisons, _subject):
        rows = list(group)
        first = rows[0]
        under = f", {protocol} protocol" if protocol == first.second["protocol"] else ""
        groups = f" in {counted(first.groups, 'document')}" if first.groups < first.examples else ""
        yield Text(f"{task} on {first.data_title}{under}", style="bold")
        yield Text(
            f"test {metric_title(first.metric)} [95% interval]; {counted(first.examples, 'example')}{groups}"
        )
        yield table_of(_TITLES, map(_cells, rows))
        for note in dict.fromkeys(note for row in rows for note in row.notes):
            yield Text(note, style="yellow")
        yield Text()
    yield Text(f"* differs: p < 0.05 after Holm's correction for {counted(len(comparisons), 'comparison')}")
    if any(comparison.documents_needed for comparison in comparisons):
        yield Text("? too little data to test")


def _subject(comparison: Comparison) -> tuple[str, str, str]:
    return comparison.task, comparison.data_title, comparison.first["protocol"]


def _cells(comparison: Comparison) -> list[str]:
    cells = []
    for side in (comparison.first, comparison.second):
        cells += [side["name"], str(side["layer"]), estimate([side["test"]], side["interval"])]
    cells.append(estimate([comparison.difference], comparison.interval))
    mark = "*" if comparison.significant else "?" if comparison.documents_needed else ""
    cells += [f"{comparison.p:.4f}", f"{comparison.p_corrected:.4f}", mark]
    return cells
