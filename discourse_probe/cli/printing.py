"""How commands ask and print."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from discourse_probe.log import log

if TYPE_CHECKING:
    from rich.console import RenderableType

    from discourse_probe.results.records import Result


def asking(yes: bool) -> Callable[[str], bool] | None:
    """Return the function that asks before a very large job, or None with ``--yes`` or without a terminal."""
    ask = not yes and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    return _confirm if ask else None


def _confirm(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        raise KeyboardInterrupt from None


def print_results(results: Sequence["Result"], as_json: bool, breakdown: bool) -> None:
    if as_json:
        print_json(results)
    else:
        from discourse_probe.reporting.layers import layer_tables

        show(layer_tables(results, breakdown))


def print_json(records: Sequence[Any]) -> None:
    """Print one JSON array, of plain values or of records that have a ``to_json``."""
    click.echo(json.dumps(records, indent=2, allow_nan=False, default=lambda record: record.to_json()))


def print_records(
    records: list[Any],
    as_json: bool,
    show_records: Callable[[list[Any]], None] | None = None,
    if_none: str = "",
) -> None:
    """Print what a command lists, or what it has removed."""
    if as_json:
        print_json(records)
    elif records and show_records:
        show_records(records)
    elif not records and if_none:
        log.info(if_none)


def show(parts: Iterable["RenderableType"], stderr: bool = False) -> None:
    """Print rich's tables and texts, without reading any markup in them."""
    from rich.console import Console
    from rich.table import Table

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    width = console.width if sys.stdout.isatty() else 200
    for part in parts:
        # A line of scores may run over the edge, but must never lose digits.
        rigid = isinstance(part, Table) and all(column.no_wrap for column in part.columns)
        console.width = 10_000 if rigid else width
        console.print(part, soft_wrap=not isinstance(part, Table))


def show_table(
    names: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]], stderr: bool = False
) -> None:
    from discourse_probe.exhibits.cells import table_of

    show([table_of(names, numbers, rows)], stderr)
