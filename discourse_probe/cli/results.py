"""The commands that read stored results: ``results``, ``errors``, ``report`` and ``compare``."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import discourse_probe
from discourse_probe.cli import flags, printing
from discourse_probe.config.spec import DatasetNames
from discourse_probe.config.values import format_layers
from discourse_probe.files.atomic import check_writable
from discourse_probe.files.keys import from_stored
from discourse_probe.files.outputs import write_outputs
from discourse_probe.log import counted, log, size

_USUAL_TOP = 25


@click.group()
def results() -> None:
    """List and remove stored results."""


@results.command("list")
@flags.of(discourse_probe.list_results)
def list_(as_json: bool, **options: Any) -> None:
    """List the stored results, each with the id that --id takes."""
    records = discourse_probe.list_results(**options)
    printing.print_records(records, as_json, _show, "There are no such results.")


@results.command()
@flags.of(discourse_probe.remove_results, flags.yes)
def rm(as_json: bool, yes: bool, **options: Any) -> None:
    """Remove results, with their saved probes. The cache stays.

    \b
    dprobe results rm --superseded
    dprobe results rm --model gpt2 --probe mlp
    """

    def confirm(records: list[dict[str, Any]]) -> bool:
        _show(records, stderr=as_json)
        return yes or click.confirm("Remove these?", err=True)

    records = discourse_probe.remove_results(**options, confirm=confirm)
    printing.print_records(records, as_json, if_none="No such result is superseded.")


def _show(records: Sequence[dict[str, Any]], stderr: bool = False) -> None:
    rows = []
    for record in records:
        data = from_stored(DatasetNames, record).data_title
        status = f"superseded: {' and '.join(record['replaced'])}" if record["superseded"] else "current"
        names = [record["id"], record["model"], record["commit"][:8], data, record["task"], record["probe"]]
        numbers = [format_layers(record["layers"]), str(len(record["seeds"]) or ""), size(record["bytes"])]
        rows.append([*names, ", ".join(record["settings"]), status, *numbers])
    titles = ["id", "model", "commit", "data", "task", "probe", "settings", "status"]
    printing.show_table(titles, ["layers", "seeds", "size"], rows, stderr)


@click.command()
@click.option("--all", "all_examples", is_flag=True, help="Every test example, in the order of the data.")
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Only the first N. [{_USUAL_TOP} in a table, else all]",
)
@flags.out("Write them to this .csv, .tsv, .json or .jsonl file.")
@flags.of(discourse_probe.list_errors)
def errors(as_json: bool, top: int | None, out: Path | None, **options: Any) -> None:
    """Show the test examples that a probe gets wrong, or those on which two differ.

    \b
    dprobe errors --task relation --out errors.csv
    dprobe errors --task relation --layers 0,6
    dprobe errors --task relation --model gpt2 --model roberta-base
    """
    from discourse_probe.reporting.mistakes import mistakes_table
    from discourse_probe.reporting.row_files import as_bytes, format_of

    suffix = format_of(out, ".csv") if out else ""
    if out:
        check_writable(out.parent)
    mistakes = discourse_probe.list_errors(**options)
    rows = mistakes[:top]
    if out:
        write_outputs({out: as_bytes(rows, suffix, ["index", "doc", "gold"])})
        log.info(f"{mistakes.heading} Wrote {counted(len(rows), 'example')} to {out}.")
    if as_json:
        printing.print_json(rows)
    elif not out:
        rows = mistakes[: top or _USUAL_TOP]
        printing.show(mistakes_table(mistakes.heading, rows, mistakes.attributes))
        if len(rows) < len(mistakes):
            log.info(
                f"These are the first {len(rows)} of {len(mistakes):,}. --top N shows more, and --out FILE has all."
            )


@click.command()
@flags.of(discourse_probe.report)
def report(as_json: bool, **options: Any) -> None:
    """Write a page, figures and tables from the stored results.

    \b
    dprobe report
    dprobe report --task ordering --lr 3e-3 --out paper/ordering
    """
    written = discourse_probe.report(**options)
    log.info(f"Wrote {counted(len(written.figures), 'figure')} and {counted(len(written.tables), 'table')}.")
    if as_json:
        printing.print_json(written.to_json())
    else:
        click.echo(os.fsencode(written.page))


@click.command()
@click.argument("folders", nargs=-1)
@flags.of(discourse_probe.compare)
def compare(as_json: bool, **options: Any) -> None:
    """Test whether stored results differ, on the same test examples.

    \b
    dprobe compare --task ordering --layers 4,8
    dprobe compare --task ordering --probe linear --probe crf
    dprobe compare FOLDER FOLDER
    """
    from discourse_probe.reporting.terminal import comparison_tables

    comparisons = discourse_probe.compare(**options)
    if as_json:
        printing.print_json(comparisons)
    else:
        printing.show(comparison_tables(comparisons))
