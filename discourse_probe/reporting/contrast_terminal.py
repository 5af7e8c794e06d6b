"""What ``score`` prints of a contrast: a line for each expectation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from discourse_probe.evidence.expectations import DIFFERENCE, NAME, RATING_R
from discourse_probe.exhibits.cells import against_baseline, estimate, group_legend, interval_of, table_of
from discourse_probe.exhibits.sheets import printable
from discourse_probe.grouping import grouped
from discourse_probe.log import counted
from discourse_probe.reporting import contrast_words as words
from discourse_probe.reporting.contrast_records import runs_of
from discourse_probe.results.records import Result
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import Sample

_Titles = Mapping[str | None, str]


def contrast_tables(family: Sequence[Result]) -> Iterator[RenderableType]:
    """The heading, tables and notes of one contrast under one model."""
    reported = [result for result in family if result.best]
    first, stored = reported[0], list(map(runs_of, reported))
    titles: _Titles = {text: printable(title) for text, title in words.expectation_titles(stored).items()}
    yield Text(f"{first.title}: {first.model}", style="bold")
    yield f"how often each expectation holds, by the {first.profile.noun} [95% interval]; {_sizes(stored)}"
    labels = first.words("label")
    if headings := [*first.words("heading").values(), *(labels[name] for name in first.unusual_options)]:
        yield "; ".join(headings)
    yield _table([_cells(result, titles[result.expectation]) for result in reported])
    yield from words.pooled_sentences(stored)
    for verdict, meaning in words.VERDICTS.items():
        if any(result.evidence[NAME]["verdict"] == verdict for result in reported):
            yield f"{verdict}: {meaning}"
    family_size = f", Holm over the {len(reported)} expectations" if len(reported) > 1 else ""
    yield f"Tests are two-sided (0.05{family_size}). {words.difference_sentence(stored)}"
    if any(RATING_R.key in result.evidence[NAME] for result in reported):
        yield words.RATINGS
    yield from _suites(stored)
    yield from _layers(family, titles)
    yield from _groups(reported, titles)
    for note in words.notes_by_title({titles[result.expectation]: result.notes for result in reported}):
        yield Text(note, style="yellow")
    for text, title in titles.items():
        if title != text:
            yield Text(f"{title} is {printable(text or '')}", style="dim")
    yield Text(f"{first.family_signature if len(reported) > 1 else first.signature}\n", style="dim")


def _sizes(stored: Sequence[Runs]) -> str:
    items = {
        (outline["id"], outline["doc"]) for runs in stored for outline in runs.experiment.outlines("test")
    }
    count = max(len(items), *(runs.experiment.examples["test"] for runs in stored))
    groups = max(
        len({doc or key for key, doc in items}), *(Sample(runs.folder).jackknife.groups for runs in stored)
    )
    return counted(count, "item") + (f" in {counted(groups, 'group')}" if groups < count else "")


def _cells(result: Result, title: str) -> dict[str, str]:
    record, no_context = result.evidence[NAME], result.baselines.get("no_context")
    return {
        "expectation": title,
        "holds": f"{record['holds']:,}/{result.examples['test']:,}",
        "ties": f"{record['ties']:,}" if record["ties"] else "",
        "share": estimate([result.test], interval_of(result)),
        "chance": estimate([result.baselines["chance"]["test"]]),
        "no context": estimate([no_context["test"]]) if no_context else "",
        "difference": _difference(record),
        "r": estimate([record[RATING_R.key]], record["intervals"][RATING_R.key])
        if RATING_R.key in record
        else "",
        "verdict": record["verdict"],
    }


def _difference(record: Mapping[str, Any]) -> str:
    interval = record["intervals"][DIFFERENCE.key]
    return f"{record[DIFFERENCE.key]:+.2f}" + (" [{:+.2f}, {:+.2f}]".format(*interval) if interval else "")


def _table(rows: Sequence[Mapping[str, str]]) -> Table:
    """A table without its empty columns. The first names the rows, and no line of it is ever wrapped."""
    columns = [title for title in rows[0] if any(row[title] for row in rows)]
    table = table_of((), columns, ([row[title] for title in columns] for row in rows))
    for title, column in zip(columns, table.columns, strict=True):
        if title in (columns[0], "verdict"):
            column.justify = "left"
    return table


def _suites(stored: Sequence[Runs]) -> Iterator[RenderableType]:
    rows = []
    for suite, count in words.suite_counts(stored).items():
        share = estimate([count.share.mean], count.interval)
        rows.append(
            {"suite": printable(suite), "items": f"{count.holding:,}/{count.total:,}", "share": share}
        )
    if rows:
        yield "\nThe items on which all predictions hold"
        yield _table(rows)


def _layers(family: Sequence[Result], titles: _Titles) -> Iterator[RenderableType]:
    rows = []
    for text, layers in grouped(family, lambda result: result.expectation).items():
        shares = {str(result.layer): estimate([result.test]) for result in layers}
        rows.append({"expectation": titles[text], **shares})
    if len(family) > len(rows):
        yield "\nThe share at each layer"
        yield _table(rows)


def _groups(reported: Sequence[Result], titles: _Titles) -> Iterator[RenderableType]:
    for attribute in dict.fromkeys(attribute for result in reported for attribute in result.by):
        rows = []
        for result in reported:
            for value, group in result.by.get(attribute, {}).items():
                cells = [value, f"{group['examples']:,}", estimate([group["test"]], group["interval"])]
                rows.append([titles[result.expectation], *cells, *against_baseline(group["gain"])])
        yield f"\nThe share by {attribute}"
        yield table_of((), ["expectation", attribute, "items", "share", "its strongest baseline", ""], rows)
        yield from group_legend(reported)
