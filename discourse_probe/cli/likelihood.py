"""``dprobe score`` and ``dprobe surprisal``."""

from pathlib import Path
from typing import Any

import click

import discourse_probe
from discourse_probe.cli import flags, printing
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import check_writable
from discourse_probe.files.outputs import check_output, write_outputs
from discourse_probe.log import counted, log
from discourse_probe.parallel.allocator import reuse_memory

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


@click.command()
@flags.of(discourse_probe.score, flags.breakdown)
def score(as_json: bool, breakdown: bool, **options: Any) -> None:
    """Answer a task by the model's own likelihood, with no probe."""
    reuse_memory()
    printing.print_results(discourse_probe.score(**options), as_json, breakdown)


@click.command()
@click.argument("rows", metavar="FILE")
@flags.of(discourse_probe.surprisal, flags.out("A .csv, .tsv, .json or .jsonl file to write. [stdout]"))
def surprisal(as_json: bool, out: Path | None, **options: Any) -> None:
    """Give a model's surprisal at each word or target, as CSV.

    FILE has the column text, or doc and word, for a row a word. With target, and perhaps context and after,
    each row gives one. Your other columns are kept.
    """
    from discourse_probe.likelihood.tables import as_delimited
    from discourse_probe.reporting.row_files import as_bytes, format_of

    def contents(suffix: str) -> bytes:
        return as_delimited(table, _DELIMITERS[suffix]) if suffix in _DELIMITERS else as_bytes(table, suffix)

    usual = ".json" if as_json else ".csv"
    suffix = format_of(out, usual) if out else usual
    if out:
        if out.resolve() == Path(options["rows"]).expanduser().resolve():
            raise DprobeError(f"--out would overwrite {out}, which is the input. Choose another file.")
        check_output(out)
        check_writable(out.parent)
    reuse_memory()
    table = discourse_probe.surprisal(**options)
    if out:
        write_outputs({out: contents(suffix)})
        log.info(f"Wrote {counted(len(table), 'row')} to {out}.")
    if as_json or not out:
        click.echo(contents(usual), nl=False)
