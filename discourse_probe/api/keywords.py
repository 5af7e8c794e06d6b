"""The link from a public function's keywords to the declared options. It describes them, and makes their flags."""

import inspect
import textwrap
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from discourse_probe.config.declaring import Option
from discourse_probe.config.options import DECLARED

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS_OF: dict[Callable[..., Any], dict[str, Option]] = {}
"""For each public function, the options among its parameters, in their order."""


def takes_options(
    *,
    single: Collection[str] = (),
    repeatable: Collection[str] = (),
    not_options: Collection[str] = (),
    **helps: str,
) -> Callable[[Function], Function]:
    """Record a function's options, and add each to the ``Args`` at the end of its docstring.

    Args:
        single: The repeatable options of which this function takes only one.
        repeatable: The others of which it takes several.
        not_options: Its parameters that only share an option's name.
        helps: For an option that means something else here, the help to give in place of the declared.
    """

    def record(function: Function) -> Function:
        options = {}
        for name in inspect.signature(function).parameters:
            if name in DECLARED and name not in not_options:
                option = DECLARED[name]
                several = name in repeatable or (option.value.repeatable and name not in single)
                value = replace(option.value, repeatable=several)
                options[name] = replace(option, help=helps.get(name, option.help), value=value)
        OPTIONS_OF[function] = options
        function.__doc__ = _with_options(inspect.cleandoc(function.__doc__ or ""), options)
        return function

    return record


def _with_options(doc: str, options: Mapping[str, Option]) -> str:
    lines = [doc] if "\nArgs:\n" in doc else [doc, "", "Args:"]
    for name, option in options.items():
        words = [f"{name}:", option.help]
        if option.choices:
            words.append(f"One of {', '.join(option.choices)}.")
        if option.value.repeatable:
            words.append("It takes a list too.")
        text = " ".join([*words, option.in_python])
        lines += textwrap.wrap(text, 108, initial_indent="    ", subsequent_indent=" " * 8)
    return "\n".join(lines)
