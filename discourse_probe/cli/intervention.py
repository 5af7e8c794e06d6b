"""``dprobe intervene``."""

from typing import Any

import click

import discourse_probe
from discourse_probe.cli import flags, printing
from discourse_probe.parallel.allocator import reuse_memory


@click.command()
@flags.of(discourse_probe.intervene)
def intervene(as_json: bool, **options: Any) -> None:
    """Edit the running model, to find out what it uses.

    \b
    dprobe intervene --model roberta-base --data gum --task connective --erase label
    dprobe intervene --model gpt2 --data suite-causality --edit swap
    dprobe intervene --model gpt2 --data suite-causality --edit steer --along cue=subject
    """
    from discourse_probe.reporting.edit_terminal import edit_tables

    reuse_memory()
    results = discourse_probe.intervene(**options)
    if as_json:
        printing.print_json(results)
    else:
        printing.show(edit_tables(results))
