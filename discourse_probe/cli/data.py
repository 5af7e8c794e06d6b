"""``dprobe data``."""

from typing import Any

import click

import discourse_probe
from discourse_probe.cli import shared
from discourse_probe.tasks import SPLITS


@click.group()
def data() -> None:
    """Keep datasets in the cache under a name."""


@data.command()
@click.argument("name")
@click.argument("path", nargs=-1)
@click.option("--train", multiple=True, metavar="PATH", help="The training split. Repeatable.")
@click.option("--dev", multiple=True, metavar="PATH", help="The dev split. [a tenth of train]")
@click.option("--test", multiple=True, metavar="PATH", help="The test split.")
@shared.task
@click.option("--lang", default="en", metavar="CODE", help="The data's language. [en]")
@click.option("--licence", "--license", metavar="TEXT", help="Kept beside the data.")
@click.option("--citation", metavar="TEXT", help="Kept beside the data.")
@click.option("--replace", is_flag=True, help="Overwrite tasks that the dataset already has.")
@shared.cache
@shared.as_json
def add(name: str, as_json: bool, **options: Any) -> None:
    """Add files or folders as the dataset NAME."""
    sizes = discourse_probe.add_data(name, **options)
    if as_json:
        shared.print_json([{"data": name, "task": task, **own} for task, own in sizes.items()])
    else:
        rows = ((name, task, *(f"{own[split]:,}" for split in SPLITS)) for task, own in sizes.items())
        shared.show_table(("data", "task"), SPLITS, rows)
