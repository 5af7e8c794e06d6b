"""The ``dprobe`` command: a thin shell over the package's functions."""

import atexit
import errno
import gc
import os
import sys
from contextlib import suppress
from typing import Any

import click

from discourse_probe import __version__
from discourse_probe.cli.cache import cache
from discourse_probe.cli.data import data
from discourse_probe.cli.intervention import intervene
from discourse_probe.cli.likelihood import score, surprisal
from discourse_probe.cli.prediction import predict
from discourse_probe.cli.results import compare, errors, report, results
from discourse_probe.cli.stages import extract, finetune, probe, run
from discourse_probe.errors import DprobeError, debugging, unexpected


class _Group(click.Group):
    """Turns errors into one-line messages, and lists the commands in the order of their use."""

    def main(self, *args: Any, **options: Any) -> Any:
        atexit.register(gc.freeze)  # or Python would spend a second on collecting torch's objects as it ends
        try:
            return super().main(*args, **options)
        except OSError as error:  # as from printing --help
            if debugging():
                raise
            sys.exit(f"Error: {_message_for(error)}")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo(
                "Interrupted. Finished work is kept, and the same command goes on from there.", err=True
            )
            ctx.exit(130)
        except (DprobeError, OSError, MemoryError) as error:
            if debugging() or isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(_message_for(error)) from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def _message_for(error: DprobeError | OSError | MemoryError) -> str:
    """What to print in place of an error's traceback."""
    if isinstance(error, DprobeError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Try a --limit, fewer --layers or fewer --jobs. Finished work is kept."
    if error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return unexpected(error)
    with suppress(OSError):  # or Python would try to write the rest as it ends, and fail aloud
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return f"Cannot write the output: {error.strerror}. Finished work is kept."


@click.group(
    cls=_Group,
    commands=[
        run,
        extract,
        probe,
        report,
        compare,
        errors,
        finetune,
        predict,
        score,
        surprisal,
        intervene,
        data,
        cache,
        results,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="dprobe")
def main() -> None:
    """Study discourse in language models: what can be read from them, what they prefer, and what they use.

    \b
    dprobe run --model roberta-base

    That is these three in one:

    \b
    dprobe extract --model roberta-base
    dprobe probe --task ordering --all-layers
    dprobe report
    """
