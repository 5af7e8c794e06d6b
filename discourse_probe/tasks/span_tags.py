"""Tags that mark spans of words: BIO, IO, BIOES, BILOU, BMES and BMEWO, written as ``B-PER`` or as ``PER-B``."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

OUTSIDE = "O"
_BEGIN, _INSIDE, _END, _SINGLE = "B", "IM", "EL", "SUW"
"""The letters that the schemes have for each position in a span."""
_PREFIXED = re.compile(r"(?P<letter>[A-Za-z])(?:[\W_](?P<type>.*))?")
_SUFFIXED = re.compile(r"(?P<type>.+)[\W_](?P<letter>[A-Za-z])")


class SpanTag(NamedTuple):
    letter: str
    span_type: str
    is_suffixed: bool


def is_outside(tag: str | None) -> bool:
    return tag in (OUTSIDE, OUTSIDE.lower())


@lru_cache(maxsize=4096)
def parse_span_tag(tag: str) -> SpanTag | None:
    """None for a tag that gives no position in a span, such as ``O`` or ``NOUN``."""
    for pattern in (_PREFIXED, _SUFFIXED):
        match = pattern.fullmatch(tag)
        if match and match["letter"].upper() in _BEGIN + _INSIDE + _END + _SINGLE:
            return SpanTag(match["letter"].upper(), match["type"] or "", pattern is _SUFFIXED)
    return None


def tags_off_scheme(tags: Iterable[str]) -> list[str]:
    """The tags that give no position, and those that give it at the other end than most do."""
    prefixed, suffixed, others = [], [], []
    for tag in sorted(tags):
        span_tag = parse_span_tag(tag)
        if span_tag and span_tag.is_suffixed:
            suffixed.append(tag)
        elif span_tag:
            prefixed.append(tag)
        elif not is_outside(tag):
            others.append(tag)
    return others + min(suffixed, prefixed, key=len)


def marks_spans(tags: Collection[str]) -> bool:
    """Whether a whole tag set follows a span scheme. A few parts of speech may look as if they did, but not all."""
    if tags_off_scheme(tags):
        return False
    has_outside = any(map(is_outside, tags))
    for span_tag in filter(None, map(parse_span_tag, tags)):
        # With neither a B nor an O, a last letter is more likely a word's form, as in N-S and V-I.
        if span_tag.letter == "B" or (span_tag.letter == "I" and (has_outside or not span_tag.is_suffixed)):
            return True
    return False


def spans(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """The first word, last word and type of each span.

    As in CoNLL's evaluation, an inside or end tag that continues nothing opens a span.
    """
    marked: list[tuple[int, int, str]] = []
    open_type = None
    for place, tag in enumerate(tags):
        if is_outside(tag):
            open_type = None
            continue
        letter, span_type, _ = parse_span_tag(tag) or SpanTag("S", tag, False)
        continues = letter in _INSIDE + _END and span_type == open_type
        start = marked.pop()[0] if continues else place
        marked.append((start, place, span_type))
        open_type = span_type if letter in _BEGIN + _INSIDE else None
    return set(marked)
