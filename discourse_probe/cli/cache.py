"""``dprobe cache``."""

from collections.abc import Sequence
from typing import Any

import click

import discourse_probe
from discourse_probe.cli import flags, printing
from discourse_probe.config.values import format_layers
from discourse_probe.log import counted, log, size


@click.group()
def cache() -> None:
    """List, verify and remove cached features."""


@cache.command("list")
@flags.of(discourse_probe.list_cache)
def list_(as_json: bool, **options: Any) -> None:
    """List the cached features. Tasks that share their features each show the whole size."""
    records = discourse_probe.list_cache(**options)
    printing.print_records(records, as_json, _show, "There are no such features in the cache.")


@cache.command()
@flags.of(discourse_probe.verify_cache)
def verify(as_json: bool, **options: Any) -> None:
    """Read everything, check every digest, and name what is damaged."""
    problems = discourse_probe.verify_cache(**options)
    if as_json:
        printing.print_json(problems)
    else:
        for problem in problems:
            click.echo(f"{problem['path']}: {problem['problem']}")
    if problems:
        raise click.ClickException(
            f"{counted(len(problems), 'file')} damaged or missing. The dprobe extract that made features repairs them."
        )
    log.info("Nothing is damaged.")


@cache.command()
@flags.of(discourse_probe.remove_cached, flags.yes)
def rm(as_json: bool, yes: bool, **options: Any) -> None:
    """Remove features. Those that other entries share stay, and so do datasets and results."""

    def confirm(records: list[dict[str, Any]], freed: int) -> bool:
        _show(records, stderr=as_json)
        log.info(f"This frees {size(freed)}.")
        return yes or click.confirm("Remove these?", err=True)

    records = discourse_probe.remove_cached(**options, confirm=confirm)
    printing.print_records(records, as_json, if_none="Every feature set is in use.")


def _show(records: Sequence[dict[str, Any]], stderr: bool = False) -> None:
    columns = ["model", "commit", "data", "task", "protocol", "precision", "layers", "limit", "status"]
    for column, usual in (("context", "none"), ("template", None), ("chat", False)):
        if any(record[column] not in (None, usual) for record in records):
            columns.append(column)
    if any(set(record["poolings"] or ()) - {"cls", "mean", "last", "tokens"} for record in records):
        columns.append("poolings")
    rows = []
    for record in records:
        cells = [_cell(column, record[column]) for column in columns]
        rows.append([*cells, size(record["bytes"])])
    printing.show_table(columns, ["size"], rows, stderr)


def _cell(column: str, value: Any) -> str:
    if not value:
        return ""
    if column == "layers":
        return format_layers(value)
    if column == "poolings":
        return ", ".join(value)
    if column == "template":
        return repr(value)
    return str(value)[:8] if column == "commit" else str(value)
