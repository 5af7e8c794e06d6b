"""The commands that run a model or train: ``extract``, ``probe``, ``finetune`` and ``run``."""

import shutil
import textwrap
from typing import Any

import click

import discourse_probe
from discourse_probe.cli import flags, printing
from discourse_probe.config.methods import INTERVENTION, LIKELIHOOD, PROBING
from discourse_probe.log import counted, size
from discourse_probe.parallel.allocator import reuse_memory
from discourse_probe.studies.records import Run

_WIDEST_TEXT = 100


@click.command()
@flags.of(discourse_probe.extract, flags.yes, without=["dry_run"])
def extract(yes: bool, as_json: bool, **options: Any) -> None:
    """Stage one: run a model once, and cache every layer."""
    reuse_memory()
    extractions = discourse_probe.extract(**options, confirm=printing.asking(yes))
    if as_json:
        printing.print_json(extractions)
        return
    rows = []
    for extraction in extractions:
        names = [extraction.model, extraction.data, extraction.task]
        counts = [f"{count:,}" for count in (extraction.examples, extraction.encoded, extraction.tokens)]
        rows.append([*names, *counts, f"{extraction.seconds:.1f} s", size(extraction.bytes)])
    printing.show_table(("model", "data", "task"), ("examples", "encoded", "tokens", "time", "written"), rows)


@click.command()
@flags.of(discourse_probe.probe, flags.breakdown)
def probe(as_json: bool, breakdown: bool, **options: Any) -> None:
    """Stage two: train a probe on each cached layer."""
    printing.print_results(discourse_probe.probe(**options), as_json, breakdown)


@click.command()
@flags.of(discourse_probe.finetune, flags.breakdown)
def finetune(as_json: bool, breakdown: bool, **options: Any) -> None:
    """Train the model too, cut after each layer in turn."""
    printing.print_results(discourse_probe.finetune(**options), as_json, breakdown)


@click.command()
@click.argument("study", required=False)
@flags.of(discourse_probe.run, flags.yes)
def run(yes: bool, as_json: bool, **options: Any) -> None:
    """Extract, probe and report in one, from options or from a STUDY in TOML.

    \b
    dprobe run tour --model gpt2
    dprobe run --model roberta-base --model gpt2
    dprobe run --model gpt2 --task nsp --method probe --method likelihood
    dprobe run study.toml --dry-run
    """
    reuse_memory()
    outcome = discourse_probe.run(**options, confirm=printing.asking(yes))
    is_dry_run = options["dry_run"]
    if as_json:
        printing.print_json(outcome.to_json())
    elif is_dry_run:
        _show_plan(outcome)
    else:
        _show_outcome(outcome)
    if outcome.left_out:
        message = "These would be left out:" if is_dry_run else "These were left out:"
        for omission in outcome.left_out:
            message += f"\n- {omission['what']}: {omission['why']}"
        if not is_dry_run or not (outcome.extractions or outcome.workloads or outcome.to_fetch):
            raise click.ClickException(message)
        click.echo(message, err=True)


def _show_plan(plan: Run) -> None:
    if plan.extractions:
        rows = []
        for extraction, probes in zip(plan.extractions, plan.probes, strict=True):
            names = [extraction.model, extraction.data, extraction.task, extraction.protocol]
            cached = extraction.examples - extraction.encoded
            counts = [f"{count:,}" for count in (extraction.examples, cached, extraction.tokens)]
            rows.append([*names, *counts, size(extraction.bytes), f"{probes:,}"])
        numbers = ("examples", "cached", "tokens to encode", "disk", "probes")
        printing.show_table(("model", "data", "task", "protocol"), numbers, rows)
        tokens = sum(extraction.tokens for extraction in plan.extractions)
        disk = sum(extraction.bytes for extraction in plan.extractions)
        click.echo(
            f"In all: {counted(tokens, 'token')}, {size(disk)} and {counted(sum(plan.probes), 'probe')}."
        )
    if plan.extractions and plan.workloads:
        click.echo()
    if plan.workloads:
        rows = []
        for work in plan.workloads:
            counts = [f"{count:,}" for count in (work.examples, work.layers, work.stored, work.texts)]
            rows.append([work.model, work.data, work.task, work.method, *counts])
        printing.show_table(
            ("model", "data", "task", "method"), ("examples", "layers", "stored", "texts to read"), rows
        )
    if plan.to_fetch:
        click.echo(f"Not counted, because they are not fetched yet: {', '.join(plan.to_fetch)}.")


def _show_outcome(outcome: Run) -> None:
    """A study that probes, scores and intervenes would fill the screen with tables, so it ends as its page opens."""
    report, methods = outcome.report, {result.method for result in outcome.results}
    has_every_method = methods >= {PROBING.name, LIKELIHOOD.name, INTERVENTION.name}
    # The page may open on the card of another model in the results folder.
    opening = " ".join(report.sentences) if report else ""
    is_of_this_run = any(f" {result.model} " in opening for result in outcome.results)
    if report and is_of_this_run and (has_every_method or outcome.absent):
        width = min(shutil.get_terminal_size().columns, _WIDEST_TEXT)
        click.echo()
        for sentence in report.sentences:
            click.echo(
                textwrap.fill(
                    sentence, width, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
                )
            )
        click.echo()
        for caveat in report.caveats:
            click.echo(textwrap.fill(caveat, width, break_on_hyphens=False))
    else:
        _show_tables(outcome)
    if report:
        click.echo(f"The report: {report.page}")


def _show_tables(outcome: Run) -> None:
    from discourse_probe.reporting.edit_terminal import edit_tables
    from discourse_probe.reporting.overviews import at_last_checkpoints, overviews_of

    results, on_runs = at_last_checkpoints(outcome.results)
    printing.show(edit_tables(results))
    unedited = [result for result in results if not isinstance(result, discourse_probe.EditResult)]
    for number, overview in enumerate(overviews_of(unedited)):
        if number:
            click.echo()
        if overview.rows:
            printing.show_table(overview.names, overview.numbers, overview.rows)
        for note in overview.notes:
            click.echo(note)
    for note in on_runs:
        click.echo(note)
