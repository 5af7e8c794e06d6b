"""What the surface baseline sees of a text besides its words: cues that take no model and no syntax to find."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from discourse_probe.tasks.controls import words

_NEAR = 40
"""The characters on each side of a gap that are searched for its words."""
_PUNCTUATION = re.compile(r"[^\w\s]")


def scale_of(count: float) -> int:
    """A length on a scale with two steps for each doubling."""
    return round(2 * math.log2(1 + count))


def text_cues(text: str, side: str = "") -> list[str]:
    """A text's first and last words and characters, and its length."""
    text, text_words = text.strip(), words(text)
    cues = {
        "first": text_words[:1],
        "first two": text_words[:2],
        "last": text_words[-1:],
        "opens": _kind(text[:1]),
        "ends": _kind(text[-1:]),
        "length": scale_of(len(text_words)),
    }
    return [f"{side} {name} {value}" for name, value in cues.items()]


def two_text_cues(left: str, right: str) -> list[str]:
    """The cues of each text, of their join, and of how much they have in common."""
    join = f"join {_kind(left.strip()[-1:])} {_kind(right.strip()[:1])}"
    lengths = f"lengths {scale_of(len(words(left))) // 2} {scale_of(len(words(right))) // 2}"
    overlap = f"overlap {round(10 * _overlap(left, right))}"
    return [*text_cues(left, "left"), *text_cues(right, "right"), join, lengths, overlap]


def candidate_cues(context: Sequence[str], candidates: Sequence[str]) -> list[list[str]]:
    """Each candidate's cues after the context's last sentence, and its rank by overlap and by length."""
    overlaps, cues = [_overlap(" ".join(context), candidate) for candidate in candidates], []
    for candidate, overlap, ranks in zip(candidates, overlaps, _rank_cues(candidates, overlaps), strict=True):
        cues.append([*two_text_cues(context[-1], candidate), f"whole overlap {round(10 * overlap)}", *ranks])
    return cues


def sentence_cues(sentences: Sequence[str]) -> list[list[str]]:
    """Each sentence's cues, and its rank by length and by overlap with the others."""
    overlaps = []
    for place, sentence in enumerate(sentences):
        overlaps.append(_overlap(" ".join([*sentences[:place], *sentences[place + 1 :]]), sentence))
    cues = []
    for sentence, ranks in zip(sentences, _rank_cues(sentences, overlaps), strict=True):
        cues.append([*text_cues(sentence), f"one of {len(sentences)}", *ranks])
    return cues


def gap_cues(text: str, gaps: Sequence[int]) -> list[list[str]]:
    """For each place in a text: the characters and words beside it, and how far away punctuation is."""
    marks, cues = [-1, *(mark.start() for mark in _PUNCTUATION.finditer(text)), len(text)], []
    for gap in gaps:
        before, after = text[max(0, gap - _NEAR) : gap], text[gap : gap + _NEAR]
        last, first = words(before)[-1:], words(after)[:2]
        join = f"{_kind(before.rstrip()[-1:])} {_kind(after[:1])} {_kind(after.lstrip()[:1])}"
        following = bisect_left(marks, gap)
        distances = f"{scale_of(gap - marks[following - 1]) // 2} {scale_of(marks[following] - gap) // 2}"
        beside = [f"last {last}", f"first {first[:1]} {join}", f"second {first[1:]}"]
        cues.append([f"join {join}", *beside, f"marks {distances}"])
    return cues


def word_cues(tokens: Sequence[str]) -> list[list[str]]:
    """For each word: its ending and the kinds of its letters, and its neighbours."""
    padded, cues = ["", *tokens, ""], []
    for before, word, after in zip(padded, padded[1:], padded[2:], strict=False):
        kinds = f"kinds {_kind(before[:1])} {_kind(word[:1])} {_kind(word[-1:])} {_kind(after[:1])}"
        neighbours = [f"before {before.casefold()}", f"after {after.casefold()}"]
        cues.append([f"ending {word[-3:].casefold()}", kinds, *neighbours])
    return cues


def _kind(character: str) -> str:
    """A capital, another letter or a digit. Any other character is a kind of its own."""
    if character.isalpha():
        return "A" if character.isupper() else "a"
    return "0" if character.isdigit() else character


def _overlap(first: str, second: str) -> float:
    """The share of the second text's letters that are in words of the first. Long words are the telling ones."""
    first_words, second_words = set(words(first)), set(words(second))
    return sum(map(len, first_words & second_words)) / max(1, sum(map(len, second_words)))


def _rank_cues(texts: Sequence[str], overlaps: Sequence[float]) -> Iterator[list[str]]:
    """For each text, how many of the others have a greater overlap, and how many are longer."""
    for text, overlap in zip(texts, overlaps, strict=True):
        closer = sum(other > overlap for other in overlaps)
        longer = sum(len(other) > len(text) for other in texts)
        yield [f"overlap rank {closer}", f"length rank {longer}"]
