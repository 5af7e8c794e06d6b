"""How numbers look in a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table

from discourse_probe.results.baselines import baseline_title
from discourse_probe.results.records import Result
from discourse_probe.results.runs import Estimate

ABOVE_BASELINE = "† above that baseline (paired, Holm over the groups, 0.05)   ‡ too little data to test"
METRICS = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "spearman": "Spearman's rho",
    "pearson": "Pearson's r",
    "span_f1": "span F1",
    "full_f1": "Full F1",
    "nuclearity_f1": "Nuclearity F1",
    "relation_f1": "Relation F1",
    "boundary_f1": "boundary F1",
    "boundary_precision": "boundary precision",
    "boundary_recall": "boundary recall",
}


def metric_title(metric: str) -> str:
    return METRICS.get(metric, metric)


def against_baseline(gain: Mapping[str, Any] | None) -> list[str]:
    """Two cells for a record's ``gain``: the strongest baseline, and the mark that ``ABOVE_BASELINE`` explains."""
    if not gain:
        return ["", ""]
    mark = "†" if gain["significant"] else "‡" if gain["documents_needed"] else ""
    return [f"{baseline_title(gain['against'])} {gain['baseline']:.3f}", mark]


def layer_title(result: Result) -> str:
    if result.layer is not None:
        return str(result.layer)
    return "all" if result.mix and result.mix.get("joined") else "mix"


def empty_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def table_of(titles: Sequence[str], rows: Iterable[Sequence[str]], bold: int | None = None) -> Table:
    """A table of numbers, whose cells never wrap. ``bold`` is the index of a row."""
    table = empty_table()
    for title in titles:
        table.add_column(title, justify="right", no_wrap=True)
    for index, row in enumerate(rows):
        table.add_row(*row, style="bold" if index == bold else None)
    return table


def spread(scores: Sequence[float], digits: int = 3) -> str:
    """The mean and the standard deviation over seeds."""
    sd = Estimate.of(scores).sd
    return _mean(scores, digits) + ("" if sd is None else f" ± {sd:.{digits}f}")


def bracketed(interval: Sequence[float] | None) -> str:
    """An interval without its leading zeros, as ``[.410, .585]``."""
    if not interval:
        return ""
    low, high = interval
    return f"[{low:.3f}, {high:.3f}]".replace("0.", ".")


def estimate(scores: Sequence[float], interval: Sequence[float] | None) -> str:
    """The mean over seeds, with its interval."""
    return f"{_mean(scores, 3)} {bracketed(interval)}".strip()


def _mean(scores: Sequence[float], digits: int) -> str:
    failed = sum(map(math.isnan, scores))
    if failed:
        return "failed" if failed == len(scores) else f"{failed} of {len(scores)} failed"
    return f"{Estimate.of(scores).mean:.{digits}f}"
