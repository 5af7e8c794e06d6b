"""``dprobe compare``, ``dprobe finetune`` and ``dprobe predict``."""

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


@click.command()
@click.argument("folders", nargs=-1)
@flags.of(discourse_probe.compare)
@flags.as_json
def compare(as_json: bool, **options: Any) -> None:
    """Test whether stored results differ, on the same test examples.

    \b
    dprobe compare --task ordering --layers 4,8
    dprobe compare --task ordering --probe linear --probe crf
    dprobe compare FOLDER FOLDER
    """
    from discourse_probe.reporting.comparisons import comparison_tables

    comparisons = discourse_probe.compare(**options)
    if as_json:
        printing.print_json([comparison.to_json() for comparison in comparisons])
    else:
        printing.show(comparison_tables(comparisons))


@click.command()
@flags.of(discourse_probe.finetune)
@flags.breakdown
@flags.as_json
def finetune(as_json: bool, breakdown: bool, **options: Any) -> None:
    """Train the model too, cut after each layer in turn."""
    printing.print_results(discourse_probe.finetune(**options), as_json, breakdown)


@click.command()
@click.argument("probe")
@click.argument("path", metavar="FILE")
@flags.of(discourse_probe.predict)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .jsonl, .json, .csv or .tsv file to write, or for trees an .rs3. [stdout]",
)
@flags.as_json
def predict(as_json: bool, out: Path | None, **options: Any) -> None:
    """Apply a saved probe to a file without labels, and print JSON Lines.

    PROBE is a file that `dprobe probe --save-probe` wrote, or a folder of results for its best on dev.
    """
    from discourse_probe.prediction.rs3 import rs3_files
    from discourse_probe.reporting.row_files import as_bytes, format_of

    suffix = ".json" if as_json else ".jsonl"
    is_rs3 = out is not None and out.suffix.lower() == ".rs3"
    if out and not is_rs3:
        suffix = format_of(out, suffix)
        check_output(out)
    if out:
        check_writable(out.parent)
    reuse_memory()
    records = discourse_probe.predict(**options)
    if out:
        files = rs3_files(records, out) if is_rs3 else {out: as_bytes(records, suffix)}
        for path in files:
            if path.resolve() == Path(options["path"]).expanduser().resolve():
                raise DprobeError(f"--out would overwrite {path}, which is an input. Choose another file.")
        write_outputs(files)
        others = " and others" if len(files) > 1 else ""
        log.info(f"Wrote {counted(len(records), 'prediction')} to {next(iter(files))}{others}.")
    if not out or (is_rs3 and as_json):
        click.echo(as_bytes(records, suffix), nl=False)
