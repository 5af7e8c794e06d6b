"""A command's flags, made from the options of the public function that it calls."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from discourse_probe.api.keywords import OPTIONS_OF
from discourse_probe.config.declaring import Option, flag

Decorator = Callable[[Any], Any]

_AS_JSON = click.option("--json", "as_json", is_flag=True, help="Print one JSON array, and nothing else.")
breakdown = click.option("--breakdown", is_flag=True, help="Show the best layer by label or by length.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def of(function: Callable[..., Any], *further: Decorator, without: Collection[str] = ()) -> Decorator:
    """Give a command a flag for each of a function's options, some ``further`` ones, and ``--json``."""
    parameters, options = inspect.signature(function).parameters, OPTIONS_OF[function]
    flags = [
        _flag_for(name, options[name], parameters[name].default) for name in options if name not in without
    ]

    def add_flags(command: Any) -> Any:
        for add_flag in reversed([*flags, *further, _AS_JSON]):
            command = add_flag(command)
        return command

    return add_flags


def out(help: str) -> Decorator:
    return click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help=help)


def _flag_for(name: str, option: Option, default: object) -> Decorator:
    """The click option for one keyword, whose default in Python is ``default``. Without one it is required."""
    spellings = [flag(name)]
    if option.alias and not option.study:
        spellings.append(flag(option.alias))
    types = option.value.toml_types
    if types == (bool,):
        return click.option(*spellings, name, is_flag=True, help=option.help)
    settings: dict[str, Any] = {}
    if default is inspect.Parameter.empty:
        settings["required"] = True
    elif default is not None:
        settings["default"] = (default,) if option.value.repeatable else default
    return click.option(
        *spellings,
        name,
        type=int if types == (int,) else str,
        multiple=option.value.repeatable,
        metavar=option.metavar or "|".join(option.choices) or option.value.metavar,
        help=_help_of(option),
        **settings,
    )


def _help_of(option: Option) -> str:
    """An option's help. That it is repeatable is said before the default, which stands last in brackets."""
    if not option.value.repeatable:
        return option.help
    if not option.help.endswith("]"):
        return f"{option.help} Repeatable."
    text, bracket, default = option.help.rpartition(" [")
    return f"{text} Repeatable.{bracket}{default}"
