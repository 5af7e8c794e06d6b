"""The kinds of value that options take, and how each is read."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import groupby
from numbers import Integral
from pathlib import Path
from typing import Any

from discourse_probe.config.declaring import Value, flag
from discourse_probe.config.objects import Loaded, Rows, is_table
from discourse_probe.errors import DprobeError

PathLike = str | os.PathLike[str]
Names = PathLike | Iterable[PathLike]
Numbers = int | str | Iterable[int]
Reals = float | str | Iterable[float]
Data = Names | Iterable[Mapping[str, Any]] | Any
"""Names and paths, or rows: a list of dicts, a DataFrame, or a ``datasets`` Dataset or DatasetDict."""
Labels = PathLike | Mapping[Any, Any]
Conditions = str | Iterable[str] | Mapping[str, Any]
Models = Names | Any
"""Names and folders, or loaded models."""


def names(value: Names | None) -> list[str]:
    """A repeatable option as a list, without repeats."""
    if value is None:
        return []
    return list(dict.fromkeys(map(_spelled, [value] if isinstance(value, str | os.PathLike) else value)))


def _spelled(item: PathLike) -> str:
    # A Path object always means a path, even where it is spelled like a name.
    if not isinstance(item, str | os.PathLike):
        raise DprobeError(f"Expected a name or a path, but got a {type(item).__name__}.")
    if isinstance(item, str) and not item.strip():
        raise DprobeError(
            "An option was given an empty value, as an unset shell variable has. Give a name or a path."
        )
    return item if isinstance(item, str) else os.path.join(os.curdir, item)


def split_name(spec: str) -> tuple[str | None, str]:
    """``NAME=SOURCE`` as its two parts. A path that exists is never split, and a name may be such as ``lr=0.1``."""
    ways = [(spec[: sign.start()], spec[sign.end() :]) for sign in re.finditer("(?<=.)=(?=.)", spec)]
    if not ways or os.path.exists(os.path.expanduser(spec)):
        return None, spec
    for name, source in ways:
        if os.path.isabs(source) or os.path.exists(os.path.expanduser(source)):
            return name, source
    return ways[0]


def _sources(_: str, value: Any) -> tuple[str | Rows, ...]:
    if isinstance(value, Rows):
        return (value,)
    if is_table(value):
        return (Rows.of(value),)
    if isinstance(value, str | os.PathLike) or not isinstance(value, Iterable):
        return (_spelled(value),)
    items = list(value)
    if is_table(items):
        return (Rows.of(items),)
    return tuple(dict.fromkeys(source for item in items for source in _sources(_, item)))


def _models(_: str, value: Any) -> tuple[str | Loaded, ...]:
    if isinstance(value, Mapping):
        named = value.items()
        return tuple(f"{n}={m}" if isinstance(m, str | os.PathLike) else Loaded(m, n) for n, m in named)
    if isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "state_dict"):
        return tuple(dict.fromkeys(_model(_, item) for item in value))
    return (_model(_, value),)


def _model(_: str, value: Any) -> str | Loaded:
    if isinstance(value, Loaded):
        return value
    return _spelled(value) if isinstance(value, str | os.PathLike) else Loaded(value)


def _probes(_: str, value: Any) -> tuple[Any, ...]:
    # Some estimators are iterable, so only a list, a tuple, a set or a dict is several probes.
    probes: list[Any] = []
    for probe in value if isinstance(value, list | tuple | set) else [value]:
        if isinstance(probe, Mapping):
            probes += [Loaded(definition, name) for name, definition in probe.items()]
        elif not (isinstance(probe, str) and probe in probes):
            probes.append(probe)
    return tuple(probes)


def whole(least: int, most: int | None = None) -> Value:
    """A whole number in a range."""

    def parse(name: str, value: object) -> int:
        if not isinstance(value, Integral) or int(value) < least:
            raise DprobeError(f"{flag(name)} must be a whole number from {least} up, not {value!r}.")
        if most and int(value) > most:
            raise DprobeError(f"{flag(name)} can be at most {most:,}.")
        return int(value)

    return Value(parse, (int,), "N")


def numbers(kind: type, allowed: Callable[[float], bool], requirement: str) -> Value:
    """One number or several, in order. Each must be ``allowed``, which the ``requirement`` puts in words."""

    def parse(name: str, value: Reals) -> tuple[float, ...]:
        values = parse_numbers(name, value)
        for number in values:
            if not allowed(number):
                raise DprobeError(f"{flag(name)} must be {requirement}, not {number}.")
        return tuple(map(kind, values))

    return Value(parse, (int, kind, str), "LIST", is_list=True)


def parse_numbers(name: str, value: Reals) -> list[float]:
    """One number or several, in order. Whole ones are ``int``."""
    listed = value.split(",") if isinstance(value, str) else value
    parts: Iterable[float | str] = listed if isinstance(listed, Iterable) else [listed]
    try:
        parsed = sorted({float(part) for part in parts})
    except (TypeError, ValueError):
        parsed = []
    if not parsed:
        raise DprobeError(
            f"Cannot read {flag(name)} {value}. Give a number, or several with commas between them."
        )
    return [int(number) if number.is_integer() and abs(number) < 2**53 else number for number in parsed]


def parse_memory(value: int | str) -> int:
    """Bytes, from a number of them or from such as ``8GB``, ``1.5g`` or ``512MiB``."""
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", str(value), re.IGNORECASE)
    if not match or not float(match[1]):
        raise DprobeError(f"Cannot read --max-memory {value}. Give a size, such as 8GB or 1500MB.")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index((prefix or " ").lower()))


def parse_layers(value: Numbers) -> tuple[int, ...]:
    """The layers asked for, in order."""
    parts = list(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else []
    layers: set[int] = set()
    for part in parts or str(value).split(","):
        match = re.fullmatch(r"\s*(\d{1,4})(?:\s*-\s*(\d{1,4}))?\s*", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else ()
        if not span:
            raise DprobeError(f"Cannot read --layers {value}. Give numbers from 0 and ranges, such as 1,4-6.")
        layers.update(span)
    return tuple(sorted(layers))


def format_layers(layers: Iterable[int]) -> str:
    """The inverse of ``parse_layers``."""
    ranges = []
    for _, run in groupby(enumerate(sorted(layers)), lambda numbered: numbered[1] - numbered[0]):
        first, *rest = (layer for _, layer in run)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(ranges)


def layer_list(layers: Collection[int]) -> str:
    return format_layers(layers).replace(",", ", ")


def layers_in_words(layers: Collection[int]) -> str:
    return f"layer{'s' if len(layers) > 1 else ''} {layer_list(layers)}"


def parse_max_tokens(value: Numbers) -> tuple[int, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        value = format_max_tokens(value)
    if not re.fullmatch(r"\s*[1-9]\d*\s*([+,]\s*[1-9]\d*\s*)?", str(value)):
        raise DprobeError(f"Cannot read --max-tokens {value}. Give one limit or two, such as 128 or 450+50.")
    return tuple(int(part) for part in re.split("[+,]", str(value)))


def format_max_tokens(limits: Iterable[int]) -> str:
    return "+".join(map(str, limits))


def _renamings(_: str, value: Names | Mapping[str, str]) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {str(old): str(new) for old, new in value.items()}
    new_names = {}
    for text in names(value):
        old, equals, new = (part.strip() for part in text.partition("="))
        if not (old and equals and new):
            raise DprobeError(f"Cannot read --rename {text}. Give OLD=NEW, such as roberta-base=RoBERTa.")
        new_names[old] = new
    return new_names


TEXT = Value(lambda _, value: value)
FLAG = Value(lambda _, value: bool(value), (bool,))
COUNT = whole(1)
NAMES = Value(lambda _, value: tuple(names(value)), repeatable=True)
SOURCES = Value(_sources, repeatable=True)
MODEL = Value(_model, metavar="MODEL")
MODELS = Value(_models, repeatable=True)
PROBE_KINDS = Value(_probes, repeatable=True)
RENAMINGS = Value(_renamings, metavar="OLD=NEW", repeatable=True)
FOLDER = Value(lambda _, value: Path(_spelled(value)).expanduser(), metavar="DIR")
LABELS = Value(
    lambda _, value: value if isinstance(value, Mapping) else _spelled(value),
    (str, dict),
    metavar="original|unified|FILE",
)
LAYERS = Value(lambda _, value: parse_layers(value), (int, str), "LIST", is_list=True)
TOKEN_LIMITS = Value(lambda _, value: parse_max_tokens(value), (int, str), "N[+M]", is_list=True)
SIZE = Value(lambda _, value: parse_memory(value), (int, str), "SIZE")
