"""Fonts for names and labels in any script, and the room that a text takes in a figure.

matplotlib falls back along a list of families, glyph by glyph.
"""

import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from unicodedata import east_asian_width

from matplotlib import font_manager

from discourse_probe.exhibits.sheets import printable
from discourse_probe.log import counted, log

_MAIN = "DejaVu Sans"
_FALLBACKS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP"),
    *("WenQuanYi Zen Hei", "WenQuanYi Micro Hei", "Droid Sans Fallback"),
    *("Noto Sans", "Noto Sans Thai", "Noto Sans Devanagari", "Noto Sans Arabic"),
    *("Arial Unicode MS", "PingFang SC", "Hiragino Sans", "Apple SD Gothic Neo", "Thonburi"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Leelawadee UI", "Nirmala UI"),
)
"""The families that Linux, macOS and Windows have for the scripts that matplotlib's own font lacks."""
_LETTER_INCHES = 0.058


@dataclass(frozen=True)
class Fonts:
    """The fonts of one figure."""

    families: tuple[str, ...]
    missing: frozenset[str]
    """The characters that none of them has."""
    truetype: bool
    """Whether a PDF can embed them all as TrueType, which publishers prefer to Type 3."""

    def text(self, text: str) -> str:
        """Spell each missing character as its code, since empty boxes would all look alike."""
        return "".join(
            ascii(letter)[1:-1] if letter in self.missing else letter for letter in printable(text)
        )


def fonts_for(text: str) -> Fonts:
    """Choose the installed fonts that a text needs."""
    missing = {letter for letter in printable(text) if not letter.isascii()} - _characters(_MAIN)
    families = [_MAIN]
    installed = set(font_manager.get_font_names()) if missing else set()
    for family in _FALLBACKS:
        if family in installed and missing & _characters(family):
            families.append(family)
            missing -= _characters(family)
    truetype = all(font_manager.findfont(family).lower().endswith(".ttf") for family in families)
    return Fonts(tuple(families), frozenset(missing), truetype)


def warn_of_missing(characters: Collection[str]) -> list[str]:
    """Warn of characters that no font has. Returns the warning too, if there is one."""
    if not characters:
        return []
    notice = (
        f"No installed font has {counted(len(characters), 'character')} of the names and labels, such as "
        f"{min(characters)}, so the figures show their codes. Install one that does (for Chinese, Noto Sans CJK: "
        f"fonts-noto-cjk on Debian), delete matplotlib's fontlist-*.json so that it looks again, and draw them again."
    )
    log.warning(notice)
    return [notice]


@cache
def _characters(family: str) -> frozenset[str]:
    return frozenset(map(chr, font_manager.get_font(font_manager.findfont(family)).get_charmap()))


def width_of(text: str) -> float:
    """The inches that a text's longest line takes."""
    letters = [
        len(line) + sum(east_asian_width(letter) in "WF" for letter in line) for line in text.split("\n")
    ]
    return _LETTER_INCHES * max(letters)


def wrapped(text: str, inches: float) -> str:
    return textwrap.fill(text, max(8, int(len(text) * inches / width_of(text)))) if text else ""


def tick_label(text: str, fonts: Fonts) -> str:
    return wrapped(fonts.text(text), 2.0)
