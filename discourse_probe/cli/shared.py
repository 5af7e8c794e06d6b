"""The options that several commands have, and how commands print."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from discourse_probe.options import PRECISIONS
from discourse_probe.tasks import TASKS

if TYPE_CHECKING:
    from rich.console import RenderableType

task = click.option(
    "--task", multiple=True, metavar="TASK", help=f"{', '.join(TASKS)}. Repeatable. [every task of the data]"
)
column = click.option(
    "--column",
    multiple=True,
    metavar="FIELD=COLUMN",
    help="Which column or key holds a field, as label=marker or left=1.",
)
precision = click.option(
    "--precision",
    metavar="|".join(PRECISIONS),
    help="What the model computes in. [what is cached, else fp32]",
)
max_tokens = click.option(
    "--max-tokens", metavar="N[+M]", help="Token limits, such as 450+50. [the protocol's]"
)
layers = click.option("--layers", metavar="LIST", help="Such as 1,4-6. Layer 0 is the embedding output.")
all_layers = click.option("--all-layers", is_flag=True, help="Every layer. This is the default.")
limit = click.option(
    "--limit", type=int, metavar="N", help="At most N examples a split, drawn by a stable hash."
)
device = click.option("--device", metavar="DEVICE", help="cpu, cuda or cuda:N. [a GPU if there is one]")
cache = click.option("--cache", metavar="DIR", help="The cache. [$DPROBE_CACHE, else ./cache]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON array, and nothing else.")


def print_json(records: Sequence[Any]) -> None:
    click.echo(json.dumps(records, indent=2, allow_nan=False))


def show(parts: Iterable["RenderableType"]) -> None:
    from rich.console import Console
    from rich.text import Text

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    console = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 200)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))


def show_table(names: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A table with columns of names, and then of numbers."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in names:
        table.add_column(title, overflow="fold")
    for title in numbers:
        table.add_column(title, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    show([table])
