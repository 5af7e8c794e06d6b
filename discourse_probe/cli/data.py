"""``dprobe data``."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import click

import discourse_probe
from discourse_probe.cli import flags, printing
from discourse_probe.errors import IncompleteFetch
from discourse_probe.tasks import SPLITS


@click.group()
def data() -> None:
    """Fetch, add, look at and remove datasets."""


@data.command()
@click.argument("name", nargs=-1, required=True)
@flags.of(discourse_probe.fetch_data)
def fetch(name: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Download public corpora.

    NAME is koto-en, koto-de, koto-es, koto-zh, gum, gentle, pcc, gcdt, rststb, gdtb or gdtb-gentle; a corpus of
    DISRPT 2023, such as eus.rst.ert; disrpt for all of those; or a contrast: lieder, implicit-causality,
    implicit-causality-cased or blimp. DPROBE_MIRROR, a URL or a folder, replaces the upstream.
    """
    try:
        printing.print_records(discourse_probe.fetch_data(name, **options), as_json, _show_sizes)
    except IncompleteFetch as error:
        printing.print_records(error.kept, as_json, _show_sizes)
        raise


@data.command()
@click.argument("name")
@click.argument("path", nargs=-1)
@flags.of(discourse_probe.add_data)
def add(name: str, as_json: bool, **options: Any) -> None:
    """Add treebanks, tables, minimal pairs or raw text as the dataset NAME."""
    printing.print_records(discourse_probe.add_data(name, **options), as_json, _show_sizes)


@data.command("list")
@flags.of(discourse_probe.list_data)
def list_(cache: str | None, as_json: bool) -> None:
    """List the datasets and their sizes."""
    printing.print_records(discourse_probe.list_data(cache=cache), as_json, _show_sizes)
    if not as_json:
        click.echo(
            "The sample and the suites are built in, and model-written. --data suites means all the suites."
        )


@data.command()
@click.argument("name")
@flags.of(discourse_probe.show_data)
def show(name: str, as_json: bool, **options: Any) -> None:
    """Show the labels, baseline and examples of a dataset or path, and what its splits share."""
    from discourse_probe.reporting.terminal import summary_parts

    summaries = discourse_probe.show_data(name, **options)
    if as_json:
        printing.print_json(summaries)
        return
    printing.show(chain.from_iterable(map(summary_parts, summaries)))
    for title, field in (("Licence", "licence"), ("Cite", "citation")):
        for text in dict.fromkeys(getattr(summary, field) for summary in summaries):
            if text:
                click.echo(f"{title}: {text}")


@data.command()
@click.argument("name", nargs=-1, required=True)
@flags.of(discourse_probe.remove_data, flags.yes)
def rm(name: tuple[str, ...], as_json: bool, yes: bool, **options: Any) -> None:
    """Remove added datasets. Their features and results stay."""

    def confirm(records: list[dict[str, Any]]) -> bool:
        _show_sizes(records, stderr=as_json)
        return yes or click.confirm("Remove these?", err=True)

    printing.print_records(discourse_probe.remove_data(name, **options, confirm=confirm), as_json)


def _show_sizes(records: Sequence[dict[str, Any]], stderr: bool = False) -> None:
    names, rows = ("data", "lang", "task"), []
    for record in records:
        rows.append([*(record[name] for name in names), *(f"{record[split]:,}" for split in SPLITS)])
    printing.show_table(names, SPLITS, rows, stderr)
