"""``dprobe extract`` and ``dprobe probe``."""

import sys
from typing import Any

import click

import discourse_probe
from discourse_probe.cli import shared
from discourse_probe.notices import size
from discourse_probe.options import POOLINGS, PROBES


@click.command()
@click.option(
    "--model",
    multiple=True,
    required=True,
    help="A Hub id, ID@REVISION or a folder. NAME=... names it. Repeatable.",
)
@click.option(
    "--tokenizer", metavar="MODEL", help="Where to find the tokenizer, for a checkpoint without one."
)
@click.option(
    "--data", multiple=True, help="A dataset's name, or [NAME=]PATH. Repeatable. [those added, else sample]"
)
@shared.task
@click.option(
    "--lang",
    metavar="CODE",
    help="Picks the added datasets, and is the language of raw text. [en, or the model's]",
)
@shared.column
@click.option("--protocol", metavar="standard|paper", help="How the model reads the data. [standard]")
@shared.precision
@shared.max_tokens
@shared.layers
@shared.all_layers
@click.option(
    "--pooling",
    metavar="|".join(POOLINGS),
    help="Make sure of this one. Only BERT's and ALBERT's means under paper need it.",
)
@shared.limit
@shared.device
@click.option("--jobs", type=int, metavar="N", help="CPU threads. [all cores]")
@shared.cache
@click.option("--yes", "-y", is_flag=True, help="Do not ask before a very large job.")
@shared.as_json
def extract(yes: bool, as_json: bool, **options: Any) -> None:
    """Stage one: run a model once, and cache every layer."""
    ask = not yes and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    done = discourse_probe.extract(
        **options, confirm=(lambda text: click.confirm(text, err=True)) if ask else None
    )
    if as_json:
        shared.print_json([record.to_json() for record in done])
        return
    shared.show_table(
        ("model", "data", "task"),
        ("examples", "encoded", "tokens", "time", "written"),
        (
            (
                r.model,
                r.data,
                r.task,
                f"{r.examples:,}",
                f"{r.encoded:,}",
                f"{r.tokens:,}",
                f"{r.seconds:.1f} s",
                size(r.bytes),
            )
            for r in done
        ),
    )


@click.command()
@click.option("--model", multiple=True, help="A cached model. Repeatable. [every one]")
@click.option(
    "--data",
    multiple=True,
    help="A cached dataset's name, or its path to read it afresh. Repeatable. [every one]",
)
@shared.task
@click.option("--lang", metavar="CODE", help="Without --data, only the added datasets in this language.")
@click.option("--protocol", metavar="standard|paper", help="[each that is cached]")
@shared.precision
@shared.max_tokens
@shared.layers
@shared.all_layers
@click.option("--pooling", metavar="|".join(POOLINGS), help="[mean; under paper, the paper's choice]")
@click.option("--probe", default="linear", metavar="|".join(PROBES), help="[linear]")
@click.option("--hidden", type=int, metavar="N", help="The width of an MLP's hidden layer. [256]")
@click.option("--seeds", type=int, default=3, metavar="N", help="Train with the seeds 1 to N. [3]")
@click.option("--lr", type=float, help="The peak learning rate. [the protocol's]")
@click.option("--epochs", type=int, metavar="N", help="The most epochs. [the protocol's]")
@click.option("--batch-size", type=int, metavar="N", help="[the protocol's]")
@click.option("--patience", type=int, metavar="N", help="Epochs without a better dev score. [the protocol's]")
@click.option("--dropout", type=float, help="Dropout on the features. [the protocol's]")
@shared.limit
@shared.device
@click.option("--jobs", type=int, metavar="N", help="Worker processes. [all cores; one on a GPU]")
@shared.cache
@click.option("--results", metavar="DIR", help="Where results go. [$DPROBE_RESULTS, else ./results]")
@shared.as_json
def probe(as_json: bool, **options: Any) -> None:
    """Stage two: train a probe on each cached layer."""
    from discourse_probe.reporting.layers import layer_tables

    results = discourse_probe.probe(**options)
    if as_json:
        shared.print_json([result.to_json() for result in results])
    else:
        shared.show(layer_tables(results))
