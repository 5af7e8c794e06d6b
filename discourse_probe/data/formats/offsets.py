"""How a file counts the places in its texts.

Python counts characters. A browser counts UTF-16 units, of which an emoji takes two. And a line break or an accented
letter is one character or two, depending on where the text was annotated and on how it has been saved since.
"""

import re
from bisect import bisect_right
from itertools import product
from typing import NamedTuple

from discourse_probe.tasks.places import Runs

_WIDE = "[\U00010000-\U0010ffff]"
_COMBINING = "[\u0300-\u036f\u3099\u309a\u1160-\u11ff]"
"""What decomposing parts from its letter: accents, the voicing of kana, and the later parts of a Hangul syllable."""
_UNEVEN = re.compile(f"(?P<wide>{_WIDE})|(?P<combining>{_COMBINING})|\r?\n")


class Counting(NamedTuple):
    in_utf_16: bool = False
    line_break: int | None = None
    """What a line break counts for, where that is not its number of characters."""
    composed: bool = False
    """Whether a letter and its accents count as one."""
    byte_order_mark: bool = False
    """Whether a mark before the text counts too."""

    @property
    def in_words(self) -> str:
        ways = {
            "an emoji as two characters": self.in_utf_16,
            "a line break as one character": self.line_break == 1,
            "a line break as two characters": self.line_break == 2,
            "a letter with its accents as one character": self.composed,
            "the byte order mark": self.byte_order_mark,
        }
        return " and ".join(way for way, holds in ways.items() if holds)


PLAIN, UTF_16 = Counting(), Counting(in_utf_16=True)


def other_countings(text: str, may_have_had_mark: bool = False) -> list[Counting]:
    """The countings that differ from the plain one for a text, from the plainest."""
    line_breaks = [None, *[1] * ("\r\n" in text), *[2] * bool(re.search("(?<!\r)\n", text))]
    wide, accents = ({False, bool(re.search(pattern, text))} for pattern in (_WIDE, _COMBINING))
    ways = product(sorted(wide), line_breaks, sorted(accents), sorted({False, may_have_had_mark}))
    return sorted((Counting(*way) for way in ways), key=lambda counting: sum(map(bool, counting)))[1:]


class Ruler:
    """Turns the offsets of one counting into the characters of one text."""

    def __init__(self, text: str, counting: Counting) -> None:
        self._offsets: list[int] = []
        self._excess = [int(counting.byte_order_mark)]
        """By how much an offset exceeds its character: at first, and from each of ``_offsets`` on."""
        for match in () if counting == PLAIN else _UNEVEN.finditer(text):
            width = counting.line_break or len(match[0])
            if match["wide"]:
                width = 2 if counting.in_utf_16 else 1
            elif match["combining"]:
                width = 0 if counting.composed else 1
            self._excess.append(self._excess[-1] + width - len(match[0]))
            self._offsets.append(match.end() + self._excess[-1])

    def characters(self, runs: Runs) -> Runs:
        return tuple((self._character(start), self._character(end)) for start, end in runs)

    def _character(self, offset: int) -> int:
        return offset - self._excess[bisect_right(self._offsets, offset)]
