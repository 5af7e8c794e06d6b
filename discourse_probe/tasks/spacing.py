"""What stands between two texts when they run on."""

import re
from collections.abc import Sequence
from itertools import pairwise

# Han, kana, Thai, Lao, Khmer and Myanmar.
_UNSPACED = re.compile(
    "[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff\u3040-\u30ff\u0e00-\u0eff\u1780-\u17ff\u1000-\u109f]"
)
_LATIN_JOINT = re.compile("[A-Za-z0-9\u00c0-\u024f,.;:][A-Za-z0-9\u00c0-\u024f]")
_FUSED = re.compile(r"[\w.,;:!?)\]”][\w(\[“¿¡]")
_SENTENCE_END = re.compile(r"[.!?…。！？؟।][\s\"'”’“»«)\]）」』]*$")
_THAI_PHRASE_LETTERS = 10
"""A Thai word has about five letters, and a phrase several times as many."""
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


def separator(texts: Sequence[str]) -> str:
    """A space, or nothing for a language that is written without spaces.

    The texts decide as a whole. Deciding at each junction, or from a language code that may be wrong, could
    put spaces only at the boundaries that a probe is meant to find.
    """
    unspaced = sum(len(_UNSPACED.findall(text)) for text in texts)
    if not unspaced:
        return " "
    spaces = sum(text.strip().count(" ") for text in texts)
    return "" if unspaced > 3 * spaces else " "


def run_on(texts: Sequence[str]) -> list[str]:
    """The texts, each with what separates it from those before."""
    joint = separator(texts)
    return [joint + text if text and any(texts[:index]) else text for index, text in enumerate(texts)]


def restore_spaces(units: Sequence[str]) -> list[str]:
    """Trimmed units as ones that concatenate to their text."""
    trimmed = [unit.strip() for unit in units if unit.strip()]
    between = separator(trimmed)
    return [between + unit if index else unit for index, unit in enumerate(trimmed)]


def look_trimmed(documents: Sequence[Sequence[str]]) -> bool:
    """Whether a file's units have lost the spaces between them, so that words would fuse if they were joined."""
    spaced = [units for units in documents if separator(units) == " " and " " in "".join(units)]
    fused = []
    for units in spaced:
        fused += [not (before[-1:].isspace() or unit[:1].isspace()) for before, unit in pairwise(units)]
    return 2 * sum(fused) > len(fused)


def fused_words(units: Sequence[str]) -> int:
    """How many units would run into the word before them. A hyphen or an apostrophe needs no space."""
    if separator(units) != " ":
        return 0
    return sum(bool(_FUSED.fullmatch(before[-1:] + unit[:1])) for before, unit in pairwise(units))


def is_chinese(text: str) -> bool:
    return len(re.findall("[\u3400-\u9fff]", text)) > len(re.findall("[^\\W\\d\u3400-\u9fff]+", text))


def is_thai(text: str) -> bool:
    return len(re.findall("[\u0e00-\u0e7f]", text)) > len(re.findall("[^\\W\\d\u0e00-\u0e7f]", text))


def has_added_spaces(text: str) -> bool:
    """Whether a treebank has spaced the words of Chinese or Thai. Written Thai has spaces between phrases."""
    return is_chinese(text) or (is_thai(text) and len(text) < _THAI_PHRASE_LETTERS * len(text.split()))


def has_line_break(text: str) -> bool:
    return "\n" in text or "\r" in text


def ends_sentence(unit: str) -> bool:
    return _SENTENCE_END.search(unit[-20:]) is not None


def from_words(units: Sequence[str]) -> list[str]:
    """The trimmed units of a treebank, as ones that concatenate to its text.

    Chinese and Thai treebanks put spaces between words. They go, but for those between words of the Latin alphabet,
    by a rule that is blind to where the units meet.
    """
    units = [" ".join(unit.split()) for unit in units]
    if not has_added_spaces(" ".join(units)):
        return [" " + unit if index else unit for index, unit in enumerate(units)]
    joined, before = [], ""
    for unit in units:
        parts = []
        for word in (_BRACKETS.get(word, word) for word in unit.split()):
            parts.append(" " + word if _LATIN_JOINT.fullmatch(before[-1:] + word[0]) else word)
            before = word
        joined.append("".join(parts))
    return joined
