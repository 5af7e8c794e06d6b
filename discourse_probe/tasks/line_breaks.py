"""The line breaks of raw text: which of them end a sentence or a unit, and the text without them.

A place in a text is the number of characters before it that are not white space. So it is the same place however
the text is spaced or wrapped.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from discourse_probe.files.decoding import with_line_feeds
from discourse_probe.tasks.spacing import ends_sentence, has_line_break, separator

_WIDEST_WRAP = 200
_FULL_LINE = 0.75
"""The share of the usual width that a wrapped line would pass with one more word."""


def ends_of(pieces: Iterable[str]) -> list[int]:
    """The place where each piece of a text ends."""
    return list(accumulate(len("".join(piece.split())) for piece in pieces))


def cut_at(text: str, places: Iterable[int]) -> list[str]:
    """Pieces that concatenate to the text. White space goes with the later of two, and none is only that."""
    offsets = [match.end() for match in re.finditer(r"\S", text)]
    cuts = sorted({offsets[place - 1] for place in places if 0 < place < len(offsets)})
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


def cut_into_units(text: str, boundaries: Iterable[int]) -> list[str]:
    """The text, cut at these places and at the ends of its paragraphs.

    A boundary that misses a paragraph's end only by some punctuation, such as a closing quote, moves there.
    """
    predicted, required = {0, *boundaries}, paragraph_ends(text)
    added, moved = required - predicted, set()
    pieces = cut_at(text, predicted | required)
    for piece, (start, end) in zip(pieces, pairwise([0, *ends_of(pieces)]), strict=True):
        if (start in added or end in added) and not any(map(str.isalnum, piece)):
            moved |= {start, end}
    return cut_at(text, (predicted - moved) | required)


def paragraphs(text: str) -> Iterator[str]:
    """The text's headings and paragraphs, each on one line with single spaces."""
    for paragraph in cut_at(text, paragraph_ends(text)):
        lines = [" ".join(line.split()) for line in with_line_feeds(paragraph).split("\n") if line.strip()]
        if lines:
            yield separator(lines).join(lines)


def paragraph_ends(text: str) -> set[int]:
    """The places that no unit runs across: blank lines, and the line breaks that no wrapping made."""
    lines = [line.rstrip() for line in with_line_feeds(text).split("\n")]
    ends, breaks = set(), []
    for line, following, place in zip(lines, lines[1:], ends_of(lines), strict=False):
        if line and following:
            breaks.append(_Break(line, following, place))
        else:
            ends.add(place)
    widths = sorted(len(line_break.line) for line_break in breaks) or [0]
    usual_width = widths[3 * len(widths) // 4]  # headings may be half of the lines
    full_lines = [line_break.line for line_break in breaks if line_break.follows_full_line(usual_width)]
    # Wrapping keeps most of a text within one width, and stops most lines in mid-sentence.
    in_longer_lines = sum(len(line) for line in lines if _FULL_LINE * len(line) > usual_width)
    keeps_width = usual_width <= _WIDEST_WRAP and 2 * in_longer_lines < len(text)
    is_wrapped = keeps_width and 2 * sum(map(ends_sentence, full_lines)) < len(full_lines)
    for line_break in breaks:
        if not (line_break.is_within_sentence or (is_wrapped and line_break.follows_full_line(usual_width))):
            ends.add(line_break.place)
    return ends


@dataclass(frozen=True)
class _Break:
    """A line break between two lines that are not blank."""

    line: str
    following: str
    place: int

    @property
    def is_within_sentence(self) -> bool:
        return self.following.lstrip()[0].islower() and not ends_sentence(self.line)

    def follows_full_line(self, usual_width: int) -> bool:
        """Whether the line had little room for another word. A heading, or a paragraph's last line, has more."""
        word = self.following.split()[0]
        needed = 1 + len(word) if separator([word]) else 1
        return len(self.line) + needed >= _FULL_LINE * max(usual_width, len(self.following))


def without_line_breaks(pieces: Sequence[str]) -> list[str]:
    """The pieces of a text as a treebank has them, which runs its lines and paragraphs on."""
    text = "".join(pieces)
    if not has_line_break(text):
        return list(pieces)
    lines = [line.strip() for line in with_line_feeds(text).split("\n") if line.strip()]
    return cut_at(separator(lines).join(lines), ends_of(pieces))
