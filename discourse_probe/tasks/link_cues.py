"""What the baselines of links see of a span and of a pair: cues that take no model to find."""

import math
import re
from collections.abc import Sequence

import numpy as np

from discourse_probe.tasks.controls import words
from discourse_probe.tasks.items import Ints
from discourse_probe.tasks.link_candidates import (
    DISTANCE_STEPS,
    LinkScheme,
    band_of,
    distance_steps,
    first_alike,
)
from discourse_probe.tasks.link_examples import HEAD_WORD, KIND, NAME, NOUN, PRONOUN, SPEAKER, Linked
from discourse_probe.tasks.spacing import ends_sentence
from discourse_probe.tasks.surface import text_cues

_SENTENCE_END = re.compile(r"[.!?]+\s|[\u3002\uff01\uff1f]+")
_HEAD_CLASSES = (PRONOUN, NAME, NOUN, "question", "sentence", "other")
PAIR_CUES = (DISTANCE_STEPS, 3, 2, 2, 3, len(_HEAD_CLASSES))
"""The number of values of each cue of a pair. They are its distance; whether the two have the same head word, or the
same string; the same speaker; whether they overlap; the sentence ends between them; and the class of the head."""
PAIR_CODES = math.prod(PAIR_CUES)


def span_strings(example: Linked) -> list[str]:
    """Each span's text, whatever its letter case and spacing."""
    return [" ".join(text.casefold().split()) for text in example.place_of_spans().texts()]


def head_words(example: Linked) -> list[str]:
    """Each span's head word in lower case, or its whole string where that is not known."""
    stated = example.span_values(HEAD_WORD)
    return [
        word.casefold() if word else string
        for word, string in zip(stated, span_strings(example), strict=True)
    ]


def span_cues(example: Linked) -> list[list[str]]:
    cues, speakers = [], example.span_values(SPEAKER)
    for number, (text, kind) in enumerate(
        zip(example.place_of_spans().texts(), example.span_values(KIND), strict=True)
    ):
        is_new_turn = speakers[number] != speakers[number - 1]
        cues.append([*text_cues(text), f"kind {kind}", f"new turn {is_new_turn}", f"place {min(number, 2)}"])
    return cues


def span_words(example: Linked) -> list[list[str]]:
    return list(map(words, example.place_of_spans().texts()))


def distance_codes(example: Linked, scheme: LinkScheme) -> Ints:
    """The ``pair_codes`` of pairs of which only the distance is known."""
    codes = distance_steps(scheme.offsets) * math.prod(PAIR_CUES[1:])
    return np.broadcast_to(codes, (len(example.spans), len(codes)))


def pair_codes(example: Linked, scheme: LinkScheme) -> Ints:
    """``[spans, COLUMNS]``: the ``PAIR_CUES`` of each span with each candidate, as one number."""

    def of_heads(values: Sequence[int] | Ints) -> Ints:
        return band_of(values, scheme.before, outside=0)

    def are_same(values: Sequence[str | None]) -> np.ndarray:
        codes = np.array(first_alike(values))
        return np.asarray(of_heads(codes) == codes[:, None])

    starts, ends = np.array([(span[0], span[-1]) for span in example.spans]).T
    sentence_ends = [end.start() for end in _SENTENCE_END.finditer(example.text)]
    sentences = np.asarray(np.searchsorted(sentence_ends, starts))
    cues = (
        are_same(head_words(example)).astype(np.int64) + are_same(span_strings(example)),
        are_same(example.span_values(SPEAKER)),
        (of_heads(starts) < ends[:, None]) & (starts[:, None] < of_heads(ends)),
        np.minimum(np.abs(of_heads(sentences) - sentences[:, None]), 2),
        of_heads(list(map(_head_class, example.place_of_spans().texts(), example.span_values(KIND)))),
    )
    is_pair = scheme.offsets != 0
    return np.asarray(distance_codes(example, scheme) + is_pair * np.ravel_multi_index(cues, PAIR_CUES[1:]))


def _head_class(text: str, kind: str | None) -> int:
    if kind not in _HEAD_CLASSES:
        kind = (
            "question" if text.endswith(("?", "\uff1f")) else "sentence" if ends_sentence(text) else "other"
        )
    return _HEAD_CLASSES.index(str(kind))
