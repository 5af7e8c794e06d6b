"""The parts of control tasks (Hewitt and Liang 2019), and of the bag-of-words baseline.

A control's answers are a fixed random function of one recurring word type. A probe can get them right only by
memorising that function. They owe nothing to the dev or test labels.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from discourse_probe.files.digests import digest

RECURS = 2
"""A type that train has this often can be memorised."""
_UNSPACED = "\u3400-\u9fff\u3040-\u30ff"
WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")


def words(text: str) -> list[str]:
    """A text's words in lower case, without punctuation. A Chinese or Japanese character is a word."""
    return WORD.findall(text.casefold())


def two_text_bag(left: str, right: str) -> list[str]:
    """The words of each text, and those that they share, which is all that ties a candidate to its context."""
    sides = {"left": set(words(left)), "right": set(words(right))}
    sides["both"] = sides["left"] & sides["right"]
    bag = []
    for side, side_words in sides.items():
        bag += [f"{side} {word}" for word in sorted(side_words)]
    return bag + [f"{count} shared" for count in range(min(len(sides["both"]), 20))]


class KeyWords:
    """A text's key word is its first that opens several training texts. Truncation keeps a text's beginning."""

    def __init__(self, training_texts: Iterable[str]) -> None:
        self._openers: Counter[str] = Counter()
        for text in training_texts:
            self._openers.update(words(text)[:1])

    def key_word(self, text: str) -> str:
        return next((word for word in words(text) if self._openers[word] >= RECURS), "")

    def rank_key(self, text: str) -> str:
        """Random hexadecimal digits, which the texts with one key word share."""
        return digest(["control", self.key_word(text)])

    def ranks(self, texts: Sequence[str]) -> list[int]:
        """Each text's place, when they are sorted by a random rank of their key words."""
        keys = [(self.rank_key(text), digest(text)) for text in texts]
        ranked = sorted(range(len(texts)), key=keys.__getitem__)
        return [ranked.index(index) for index in range(len(texts))]


def deal_labels(type_counts: Mapping[Any, int], label_counts: Mapping[Any, int]) -> dict[Any, Any]:
    """A label for each type. Types are dealt in a random order, until a label has its real share of train."""
    types = sorted(type_counts, key=lambda word: digest(["control", word]))
    labels = sorted(label_counts)
    label_ends = _running_shares(label_counts[label] for label in labels)
    type_ends = [0.0, *_running_shares(type_counts[word] for word in types)]
    dealt = {}
    for number, word in enumerate(types):
        middle = (type_ends[number] + type_ends[number + 1]) / 2
        dealt[word] = labels[bisect_left(label_ends, middle)]
    return dealt


def _running_shares(counts: Iterable[int]) -> list[float]:
    running = list(accumulate(counts))
    return [count / running[-1] for count in running]
