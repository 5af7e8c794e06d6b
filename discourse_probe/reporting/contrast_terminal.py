"""What ``score`` prints of a contrast: a line for each expectation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from discourse_probe.config.spec import signature_line, signature_parts
from discourse_probe.evidence.expectations import DIFFERENCE, NAME, RATING_R
from discourse_probe.exhibits.cells import against_baseline, estimate, group_legend, interval_of, table_of
from discourse_probe.exhibits.sheets import printable
from discourse_probe.files.digests import digest
from discourse_probe.grouping import grouped
from discourse_probe.reporting import contrast_words as words
from discourse_probe.reporting.contrast_records import contrast_families, runs_of
from discourse_probe.results.records import Result
from discourse_probe.statistics.runs import Runs

_Titles = Mapping[str, str]
"""What each experiment's line is called, by its signature."""


def contrast_tables(results: Sequence[Result]) -> Iterator[RenderableType]:
    """A table for each model and contrast. Contrasts that have just one expectation share theirs."""
    for families in grouped(contrast_families(results), _table_key).values():
        yield from _tables(families)


def _table_key(family: Sequence[Result]) -> str:
    first = family[0]
    if any(result.expectation != first.expectation for result in family):
        return first.family_signature
    return replace(first, data="", limit=None).family_signature


def _tables(families: Sequence[Sequence[Result]]) -> Iterator[RenderableType]:
    results = [result for family in families for result in family]
    reported = [result for result in results if result.best]
    stored = list(map(runs_of, reported))
    short, titles = words.expectation_titles(stored), {}
    for result in reported:
        title = printable(short[result.expectation or ""])
        titles[result.signature] = f"{result.data}: {title}" if len(families) > 1 else title
    yield from _heading(families, stored)
    yield _table([_cells(result, titles[result.signature]) for result in reported])
    if len(families) == 1:
        yield from words.pooled_sentences(stored)
    yield from _legend(reported, stored)
    if len(families) == 1:
        yield from _suites(stored)
    yield from _layers(results, titles)
    yield from _groups(reported, titles)
    for note in words.notes_by_title({titles[result.signature]: result.notes for result in reported}):
        yield Text(note, style="yellow")
    for text, title in short.items():
        if title != text:
            yield Text(printable(f"{title} is {text}"), style="dim")
    signatures = [_joint_signature(reported)] if len(reported) > len(families) else titles
    yield Text("".join(f"{signature}\n" for signature in signatures), style="dim")


def _joint_signature(family: Sequence[Result]) -> str:
    """One line for several expectations. Its digest of the data covers each of them, and its items."""
    parts = signature_parts(family[:1])
    del parts["expectation"]
    version = digest(sorted(result.data_digest for result in family))
    return signature_line(parts | {"data": f"{family[0].data}#{version[:8]}"})


def _heading(families: Sequence[Sequence[Result]], stored: Sequence[Runs]) -> Iterator[RenderableType]:
    first, size = families[0][0], words.size_of([runs.experiment for runs in stored])
    yield Text(
        f"{first.task} on {', '.join(family[0].data for family in families)}: {first.model}", style="bold"
    )
    yield f"how often each expectation holds, by the {first.profile.noun} [95% interval]; {size}"
    labels = first.words("label")
    if headings := [*first.words("heading").values(), *(labels[name] for name in first.unusual_options)]:
        yield "; ".join(headings)


def _legend(reported: Sequence[Result], stored: Sequence[Runs]) -> Iterator[str]:
    records = [result.evidence[NAME] for result in reported]
    verdicts, family = {record["verdict"] for record in records}, records[0]["family"]
    yield from (f"{verdict}: {meaning}" for verdict, meaning in words.VERDICTS.items() if verdict in verdicts)
    correction = f", with Holm's correction over the {family} expectations" if family > 1 else ""
    yield f"Tests are at 0.05{correction}. {words.difference_sentence(stored)}"
    if any(RATING_R.key in record for record in records):
        yield words.RATINGS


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


def _layers(results: Sequence[Result], titles: _Titles) -> Iterator[RenderableType]:
    rows = []
    for signature, layers in grouped(results, lambda result: result.signature).items():
        shares = {str(result.layer): estimate([result.test]) for result in layers}
        rows.append({"expectation": titles[signature], **shares})
    if len(results) > len(rows):
        yield "\nThe share at each layer"
        yield _table(rows)


def _groups(reported: Sequence[Result], titles: _Titles) -> Iterator[RenderableType]:
    for attribute in dict.fromkeys(attribute for result in reported for attribute in result.by):
        rows = []
        for result in reported:
            for value, group in result.by.get(attribute, {}).items():
                cells = [value, f"{group['examples']:,}", estimate([group["test"]], group["interval"])]
                rows.append([titles[result.signature], *cells, *against_baseline(group["gain"])])
        yield f"\nThe share by {attribute}"
        yield table_of((), ["expectation", attribute, "items", "share", "its strongest baseline", ""], rows)
        yield from group_legend(reported)
