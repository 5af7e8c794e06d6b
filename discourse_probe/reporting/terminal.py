"""What ``compare`` and ``data show`` print."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.data.records import DataSummary
from discourse_probe.exhibits.cells import estimate, table_of
from discourse_probe.exhibits.sheets import printable
from discourse_probe.log import counted
from discourse_probe.results.records import SCORED, Comparison
from discourse_probe.tasks import SPLITS

_TITLES = ("first", "layer", "test", "second", "layer", "test", "difference", "p", "corrected", "")
_LONGEST_TEXT = 70
_LONGEST_LIST = 5


def comparison_tables(comparisons: Sequence[Comparison]) -> Iterator[RenderableType]:
    """A heading, a table and its notes for each task, dataset and protocol."""
    for (task, _, protocol), group in groupby(comparisons, _subject):
        rows = list(group)
        first = rows[0]
        under = f", {protocol} protocol" if protocol == first.second["protocol"] else ""
        groups = f" in {counted(first.groups, 'document')}" if first.groups < first.examples else ""
        yield Text(f"{task} on {first.data_title}{under}", style="bold")
        if first.expectation:
            yield "how often each expectation holds [95% interval]"
            lines = ([printable(row.expectation or ""), f"{row.examples:,}", *_cells(row)] for row in rows)
            yield table_of(["expectation"], ["items", *_TITLES], lines)
        else:
            yield f"test {metric_title(first.metric)} [95% interval]; {counted(first.examples, 'example')}{groups}"
            yield table_of((), _TITLES, map(_cells, rows))
        for note in dict.fromkeys(note for row in rows for note in row.notes):
            yield Text(note, style="yellow")
        yield ""
    yield f"* differs: p < 0.05 after Holm's correction for {counted(len(comparisons), 'comparison')}"
    if any(comparison.documents_needed for comparison in comparisons):
        yield "? too little data to test"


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


def summary_parts(summary: DataSummary) -> Iterator[RenderableType]:
    """The sizes, labels, baseline, overlaps, examples and notes, in the order in which they are printed."""
    yield Text(f"{summary.task} on {summary.data}", style="bold")
    rows = [["examples", *(f"{summary.sizes[split]:,}" for split in SPLITS)]]
    if any(summary.documents.values()):
        rows.append(["documents", *(f"{summary.documents[split]:,}" for split in SPLITS)])
    totals = {split: sum(counts[split] for counts in summary.labels.values()) for split in SPLITS}
    for label, counts in summary.labels.items():
        shares = (f"{counts[split]:,} {counts[split] / max(1, totals[split]):4.0%}" for split in SPLITS)
        rows.append([f"  {_shortened(label)}", *shares])
    yield table_of([""], SPLITS, rows)
    baseline = summary.baseline
    if scores := [f"{split} {baseline[split]:.3f}" for split in SCORED if baseline[split] is not None]:
        yield f"Baseline ({baseline['name']}): {', '.join(scores)}"
    for expectation, count in summary.expectations.items():
        yield Text(f"Expects {expectation} in {counted(count, 'item')}")
    for name, groups in summary.attributes.items():
        sizes = _shortened([f"{group} {count:,}" for group, count in groups.items()])
        yield f"Attribute {name}: {', '.join(sizes) or 'too many values to group by'}"
    for shared in summary.shared:
        counts_text = ", ".join(counted(shared[f"{noun}s"], noun) for noun in ("example", "text", "document"))
        such_as = f", such as {_shortened(shared['text'])!r}" if shared["text"] else ""
        yield Text(f"Shared by {' and '.join(shared['splits'])}: {counts_text}{such_as}", style="yellow")
    if not summary.shared and sum(map(bool, summary.sizes.values())) > 1:
        yield "The splits share no text."
    for example in summary.examples:
        shortened = {key: _shortened(value) for key, value in example.items()}
        yield Text(json.dumps(shortened, ensure_ascii=False), style="dim")
    for note in summary.notes:
        yield Text(note, style="yellow")
    yield ""


def _shortened(value: Any) -> Any:
    """Shorten a long text, or a long list of texts."""
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return value[: _LONGEST_TEXT - 3] + "..."
    if isinstance(value, dict):
        return {key: _shortened(part) for key, part in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], str | list | dict):
        start = [_shortened(text) for text in value[:_LONGEST_LIST]]
        return [*start, "..."] if len(value) > _LONGEST_LIST else start
    return value
