"""How a file counts the places in its texts.

Python counts characters. A browser counts UTF-16 units, of which an emoji takes two. And a line break is one character
or two, depending on where the text was annotated and on how it has been saved since.
"""

import re
from bisect import bisect_right
from itertools import product
from typing import NamedTuple

from discourse_probe.tasks.places import Runs

_WIDE = "[\U00010000-\U0010ffff]"
_UNEVEN = re.compile(f"{_WIDE}|\r?\n")


class Counting(NamedTuple):
    in_utf_16: bool = False
    line_break: int | None = None
    """What a line break counts for, where that is not its number of characters."""
    byte_order_mark: bool = False
    """Whether a mark before the text counts too."""

    @property
    def in_words(self) -> str:
        ways = {
            "an emoji as two characters": self.in_utf_16,
            "a line break as one character": self.line_break == 1,
            "a line break as two characters": self.line_break == 2,
            "the byte order mark": self.byte_order_mark,
        }
        return " and ".join(way for way, holds in ways.items() if holds)


PLAIN, UTF_16 = Counting(), Counting(in_utf_16=True)
COUNTINGS = sorted(
    (Counting(*ways) for ways in product((False, True), (None, 1, 2), (False, True))),
    key=lambda counting: sum(map(bool, counting)),
)
"""The plainest come first."""


class Ruler:
    """Turns the offsets of one counting into the characters of one text."""

    def __init__(self, text: str, counting: Counting) -> None:
        self._offsets: list[int] = []
        self._excess = [int(counting.byte_order_mark)]
        """By how much an offset exceeds its character: at first, and from each of ``_offsets`` on."""
        for match in () if counting == PLAIN else _UNEVEN.finditer(text):
            is_line_break = match[0].endswith("\n")
            width = (counting.line_break or len(match[0])) if is_line_break else 1 + counting.in_utf_16
            self._excess.append(self._excess[-1] + width - len(match[0]))
            self._offsets.append(match.end() + self._excess[-1])

    def characters(self, runs: Runs) -> Runs:
        return tuple((self._character(start), self._character(end)) for start, end in runs)

    def _character(self, offset: int) -> int:
        return offset - self._excess[bisect_right(self._offsets, offset)]
