"""The ``dprobe`` command: a thin shell over the package's functions."""

from typing import Any

import click

from discourse_probe import __version__
from discourse_probe.cli.analyses import compare, finetune, predict
from discourse_probe.cli.cache import cache
from discourse_probe.cli.data import data
from discourse_probe.cli.report import report
from discourse_probe.cli.run import run
from discourse_probe.cli.stages import extract, probe
from discourse_probe.errors import DprobeError


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DprobeError as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo(
                "Interrupted. Finished work is kept, and the same command goes on from there.", err=True
            )
            ctx.exit(130)
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Group,
    commands=[run, extract, probe, report, compare, finetune, predict, data, cache],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="dprobe")
def main() -> None:
    """Find out which layers of a language model carry discourse structure.

    \b
    dprobe run --model roberta-base

    That is these three in one:

    \b
    dprobe extract --model roberta-base
    dprobe probe --task ordering --all-layers
    dprobe report
    """
