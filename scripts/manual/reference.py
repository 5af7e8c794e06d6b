"""An MkDocs hook that writes the reference of commands, functions and records from their declarations."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from html import escape
from itertools import pairwise
from typing import Any

import click

import discourse_probe
from discourse_probe.cli import main
from discourse_probe.config.spec import SETTINGS


def on_page_markdown(markdown: str, **_: Any) -> str:
    for name, blocks in (("commands", command_blocks(main, "dprobe")), ("python", python_blocks())):
        marker = f"<!-- generated: {name} -->"
        if marker in markdown:
            markdown = markdown.replace(marker, "\n\n".join(blocks))
    return markdown


def command_blocks(command: click.Command, name: str) -> Iterator[str]:
    """The sections of a command and of all its subcommands."""
    context = click.Context(command, info_name=name)
    yield f"## {name}"
    yield fenced(" ".join([name, *command.collect_usage_pieces(context)]), "text")
    yield from docstring_blocks(command.help)
    options = {}
    for parameter in command.params:
        if isinstance(parameter, click.Option) and not parameter.hidden:
            flags, help_text = parameter.get_help_record(context)
            options[flags] = help_text
    yield definitions(options)
    if isinstance(command, click.Group):
        for subcommand in command.list_commands(context):
            yield from command_blocks(command.commands[subcommand], f"{name} {subcommand}")


def python_blocks() -> Iterator[str]:
    public = {name: getattr(discourse_probe, name) for name in discourse_probe.__all__}
    yield "## Functions"
    for name, function in public.items():
        if not inspect.isclass(function):
            yield f"### {name}"
            call = textwrap.fill(name + plain_signature(function), 80, subsequent_indent="    ")
            yield fenced(call, "python")
            yield from docstring_blocks(function.__doc__)
    yield "## Records and errors"
    for name, record in public.items():
        if inspect.isclass(record):
            yield f"### {name}"
            yield from docstring_blocks(record.__doc__)
            yield definitions(members(record))


def plain_signature(function: Any) -> str:
    """The parameters without annotations, whose aliases would tell a reader nothing."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        parameters.append(parameter.replace(annotation=inspect.Parameter.empty))
    return str(inspect.Signature(parameters))


def members(record: type) -> dict[str, str]:
    """The description of each public field of a class, and of the properties and methods that it defines itself."""
    descriptions = {}
    if dataclasses.is_dataclass(record):
        docstrings = field_docstrings(record)
        for field in dataclasses.fields(record):
            if "setting" not in field.metadata or SETTINGS[field.name].is_public:
                annotation = re.sub(r"(\w+\.)+", "", inspect.formatannotation(field.type))
                descriptions[f"{field.name}: {annotation}"] = docstrings.get(field.name, "")
    for name, member in vars(record).items():
        if name.startswith("_"):
            continue
        if isinstance(member, property):
            descriptions[name] = member.__doc__ or ""
        elif inspect.isfunction(member):
            parameters = re.sub(r"^\(self(, )?", "(", plain_signature(member))
            descriptions[name + parameters] = member.__doc__ or ""
    return descriptions


def field_docstrings(record: type) -> dict[str, str]:
    """The strings that stand below the fields of a dataclass and its bases. Python keeps them only in the source."""
    docstrings = {}
    for base in filter(dataclasses.is_dataclass, reversed(record.__mro__)):
        [definition] = ast.parse(inspect.getsource(base)).body
        for field, below in pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                docstrings[field.target.id] = below.value.value
    return docstrings


def docstring_blocks(docstring: str | None) -> Iterator[str]:
    """A docstring's paragraphs, its examples (after ``>>>`` or click's ``\\b``) and its ``Args``."""
    text, _, arguments = inspect.cleandoc(docstring or "").partition("\nArgs:\n")
    for paragraph in text.strip().split("\n\n"):
        if paragraph.startswith(">>>"):
            yield fenced(paragraph, "python")
        elif paragraph.startswith("\b"):
            yield fenced(paragraph.removeprefix("\b\n"), "sh")
        else:
            yield prose(paragraph)
    yield definitions(dict(re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", arguments, re.MULTILINE)))


def definitions(descriptions: dict[str, str]) -> str:
    return "\n".join(f"- `{term}` {prose(text)}" for term, text in descriptions.items())


def prose(text: str) -> str:
    """Plain text as one line of Markdown, in which only its code spans and flags are marked up."""
    pieces = re.split(r"(`+[^`]+`+|(?<![\w-])--[a-z][\w-]*)", " ".join(text.split()))
    for index, piece in enumerate(pieces):
        if index % 2:
            pieces[index] = f"`{piece.strip('`')}`"
        else:
            pieces[index] = re.sub(r"([*_\[\]])", r"\\\1", escape(piece, quote=False))
    return "".join(pieces)


def fenced(code: str, language: str) -> str:
    return f"```{language}\n{code}\n```"
