"""How numbers look in a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table

from discourse_probe.results.records import Result
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.table import Estimate

_ABOVE_BASELINE = "† above that baseline (paired, Holm over the groups, 0.05)   ‡ too little data to test"


def significance_mark(is_gain: bool, documents_needed: int | None) -> str:
    return "†" if is_gain else "‡" if documents_needed else ""


def group_legend(best: Iterable[Result]) -> list[str]:
    """The lines that explain the marks beside the groups of some results at their best layers."""
    if any(result.nested and len(set(result.nested["layers"])) > 1 for result in best):
        return [_ABOVE_BASELINE, "The marks test each fold at its own layer. The report has those scores."]
    return [_ABOVE_BASELINE]


def against_baseline(gain: Mapping[str, Any] | None) -> list[str]:
    """Two cells for a record's ``gain``: the strongest baseline, and the mark that ``group_legend`` explains."""
    if not gain:
        return ["", ""]
    mark = significance_mark(gain["significant"], gain["documents_needed"])
    return [f"{baseline_title(gain['against'])} {gain['baseline']:.3f}", mark]


def layer_title(result: Result) -> str:
    if result.layer is not None:
        return str(result.layer)
    return "all" if result.mix and result.mix.get("joined") else "mix"


def layer_mark(result: Result) -> str:
    """How a layer stands to the one that is best on dev."""
    return "*" if result.best else "=" if result.like_best else "?" if result.documents_needed else ""


def dev_scores(seeds: Sequence[Result]) -> list[float]:
    """There are none without a dev split."""
    return [result.dev for result in seeds if result.dev is not None]


def interval_of(result: Result, split: str = "test", metric: str | None = None) -> list[float] | None:
    return result.intervals.get(split, {}).get(metric or result.metric)


def group_scores(seeds: Sequence[Result], attribute: str, value: str) -> list[float]:
    return [result.by[attribute][value]["test"] for result in seeds]


def table_of(
    names: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]], bold: int | None = None
) -> Table:
    """A terminal's table with columns of names, and then of numbers, which never wrap. ``bold`` is a row's index."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in names:
        table.add_column(title, overflow="fold")
    for title in numbers:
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


def estimate(scores: Sequence[float], interval: Sequence[float] | None = None) -> str:
    """The mean over seeds, with its interval."""
    return f"{_mean(scores, 3)} {bracketed(interval)}".strip()


def _mean(scores: Sequence[float], digits: int) -> str:
    failed = sum(map(math.isnan, scores))
    if failed:
        return "failed" if failed == len(scores) else f"{failed} of {len(scores)} failed"
    return f"{Estimate.of(scores).mean:.{digits}f}"
