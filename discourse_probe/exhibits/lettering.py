"""How much room a text takes in a figure, and how it is wrapped."""

import textwrap
from unicodedata import east_asian_width

from discourse_probe.exhibits.fonts import Fonts

_LETTER = 0.058
"""Inches."""


def width_of(text: str) -> float:
    """That of its longest line."""
    lines = text.split("\n")
    return _LETTER * max(
        sum(2 if east_asian_width(letter) in "WF" else 1 for letter in line) for line in lines
    )


def wrapped(text: str, inches: float) -> str:
    return textwrap.fill(text, max(8, int(len(text) * inches / width_of(text)))) if text else ""


def tick_label(text: str, fonts: Fonts) -> str:
    return wrapped(fonts.text(text), 2.0)
