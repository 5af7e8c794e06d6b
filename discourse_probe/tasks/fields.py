"""Checking the values of one row of data."""

import math
import pprint
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]
MISSING_MARKS = ("NA", "NaN", "#N/A", "<NA>")
"""What R, Excel and pandas write for an empty cell."""


class Malformed(ValueError):
    """What is wrong with one row. The reader adds the file and the line."""


def whole_number(value: object, name: str) -> int:
    """An integer, also as a spreadsheet or pandas saves one: "2", 2.0 or "2,0"."""
    if type(value) is int and abs(value) < 10**9:  # spares the pattern, for files of many offsets
        return value
    match = re.fullmatch(r"\s*([+-]?\d{1,9})([.,]0+)?([eE]\+?0+)?\s*", str(value))
    if not match:
        raise Malformed(f'"{name}" must be a whole number, but is {shown(value)}')
    return int(match[1])


def checked_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise Malformed(f'"{name}" must be text, but is {shown(value)}')
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise Malformed(f'"{name}" holds half of a surrogate pair, {value[error.start]!a}') from None
    return value


def checked_texts(value: object, name: str, minimum: int) -> tuple[str, ...]:
    if isinstance(value, str) or not isinstance(value, Sequence):
        raise Malformed(f'"{name}" must be a list of texts, but is {shown(value)}')
    if len(value) < minimum:
        raise Malformed(f'"{name}" must hold at least {minimum}, but holds {len(value)}')
    return tuple(checked_text(item, name) for item in value)


def checked_label(value: object, name: str = "label") -> str:
    if isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, int | float) and value == value:
        value = str(value)
    label = checked_text(value, name).strip()
    if not label:
        raise Malformed(f'"{name}" is empty')
    # One split that went through pandas or a spreadsheet must not get classes of its own.
    return label.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", label) else label


def shown(value: object) -> str:
    text = pprint.pformat(value, depth=10, width=sys.maxsize, sort_dicts=False)
    return text if len(text) <= 60 else text[:57] + "..."


def checked_number(value: object, name: str = "label") -> float:
    """A finite number, also as a spreadsheet saves one: "3.5" or "3,5"."""
    text = str(value).strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        raise Malformed(
            f'"{name}" is {text}, whose comma may mark decimals or thousands. Write it with a point'
        )
    is_number = re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text)
    number = float(text.replace(",", ".")) if is_number else math.nan
    if not abs(number) < 1e30:
        raise Malformed(f'with --regression "{name}" must be a number, but is {shown(value)}')
    return number


def some_labels(labels: Collection[str]) -> str:
    """The first few labels, for a message."""
    return ", ".join(map(repr, sorted(labels)[:5])) + (", ..." if len(labels) > 5 else "")
