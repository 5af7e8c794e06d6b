"""The command ``predict``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import discourse_probe
from discourse_probe.cli import flags
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import check_writable
from discourse_probe.files.outputs import check_output, write_outputs
from discourse_probe.log import counted, log
from discourse_probe.parallel.allocator import reuse_memory

_PAGE_SUFFIXES = (".html", ".htm")
_TREE_SUFFIXES = (".rs3", *_PAGE_SUFFIXES)


@click.command()
@click.argument("probe")
@click.argument("path", metavar="TEXTS")
@click.option(
    "--segmenter",
    metavar="PROBE",
    help="For a tree probe, a segmentation probe that cuts every text anew. [for raw text, the one saved beside it]",
)
@click.option("--split", metavar="train|dev|test", help="Take TEXTS for a dataset, and predict this split.")
@flags.of(
    discourse_probe.predict,
    click.option(
        "--out",
        "outs",
        multiple=True,
        type=click.Path(dir_okay=False, path_type=Path),
        help="A .jsonl, .json, .csv or .tsv file to write, or for trees an .rs3 or .html. Repeatable. [stdout]",
    ),
)
def predict(as_json: bool, outs: Sequence[Path], **options: Any) -> None:
    """Apply a saved probe to new texts, and print JSON Lines.

    PROBE is a file that `dprobe probe --save-probe` wrote, or a folder of results for its best on dev.
    TEXTS is a file or a folder. For a tree probe, a saved segmentation probe first cuts raw text into units.

    \b
    dprobe predict results/roberta-base/gum/relation pairs.csv
    dprobe predict results/roberta-base/gum/tree essay.txt --out essay.html
    """
    from discourse_probe.reporting.row_files import as_bytes, format_of

    texts, usual = Path(options["path"]).expanduser().resolve(), ".json" if as_json else ".jsonl"
    suffixes = {out: out.suffix.lower() for out in outs}
    for out in outs:
        if suffixes[out] not in _TREE_SUFFIXES:
            suffixes[out] = format_of(out, usual)
        if suffixes[out] != ".rs3":  # several trees go to other names
            check_output(out)
        if out.resolve().parent == texts and suffixes[out] not in _PAGE_SUFFIXES:
            raise DprobeError(
                f"{out} would be among the texts, and be read as one next time. Choose another folder."
            )
        check_writable(out.parent)
    reuse_memory()
    records = discourse_probe.predict(**options)
    files_by_out = {out: _files(records, out, suffix) for out, suffix in suffixes.items()}
    files = {path: contents for out_files in files_by_out.values() for path, contents in out_files.items()}
    for path in files:
        if path.resolve() == texts:
            raise DprobeError(f"--out would overwrite {path}, which is an input. Choose another file.")
    write_outputs(files)
    for first, *others in files_by_out.values():
        log.info(f"Wrote {counted(len(records), 'prediction')} to {first}{' and others' if others else ''}.")
    if not outs or (as_json and set(suffixes.values()) <= set(_TREE_SUFFIXES)):
        click.echo(as_bytes(records, usual), nl=False)


def _files(records: Sequence[dict[str, Any]], out: Path, suffix: str) -> dict[Path, bytes]:
    from discourse_probe.prediction.rs3 import rs3_files
    from discourse_probe.reporting.row_files import as_bytes
    from discourse_probe.reporting.tree_page import tree_page

    if suffix == ".rs3":
        return rs3_files(records, out)
    return {out: tree_page(records) if suffix in _PAGE_SUFFIXES else as_bytes(records, suffix)}
