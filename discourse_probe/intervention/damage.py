"""The damage that an edit does: how much it raises a model's loss on ordinary text.

Some words of each text are drawn, and each is scored as a task's target is, between the text before and after it.
An edit acts where it would in a task: where the answer is read, or everywhere. Ordinary text has no regions, so
the text before the word stands in for any of them. A swap takes its states from another text's drawn word.
"""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discourse_probe.errors import DprobeError
from discourse_probe.grouping import grouped
from discourse_probe.intervention.editor import Editor
from discourse_probe.intervention.edits import Intervention
from discourse_probe.intervention.effects import Effect
from discourse_probe.intervention.texts import Case, Text
from discourse_probe.likelihood.requests import Request
from discourse_probe.tasks.items import Ints
from discourse_probe.tasks.spacing import separator

WORDS_PER_TEXT = 4
_SPACED_WORD = re.compile(r"\S+")
_UNSPACED_WORD = re.compile(r"[A-Za-z0-9]+|\S")


@dataclass(frozen=True)
class Damage:
    texts: Ints
    """The number of each drawn word's text. An interval must draw the words of one text together."""
    effect: Effect
    """On the drawn words."""

    @property
    def untouched_loss(self) -> float:
        """In nats a token."""
        return float(-self.effect.untouched.sum() / self.effect.tokens.sum())

    @property
    def added_loss(self) -> float:
        """In nats a token."""
        return float(-self.effect.shift.sum() / self.effect.tokens.sum())


def damage(
    editor: Editor,
    texts: Sequence[str],
    interventions: Sequence[Intervention],
    words_per_text: int = WORDS_PER_TEXT,
    seed: int = 0,
) -> Iterator[tuple[Intervention, Damage]]:
    """Interventions that differ only in their regions have one damage, which is measured once."""
    text_numbers, cases = ordinary_cases(texts, words_per_text, seed)
    by_stand_in = grouped(interventions, _on_ordinary_text)
    for stand_in, effect in editor.sweep(cases, list(by_stand_in)):
        for intervention in by_stand_in[stand_in]:
            yield intervention, Damage(text_numbers, effect)


def ordinary_cases(texts: Sequence[str], words_per_text: int, seed: int) -> tuple[Ints, list[Case]]:
    """A case for each drawn word, and the number of its text. A first word has no context, and is not drawn."""
    draw = random.Random(seed)
    drawn: dict[int, list[Text]] = {}
    for number, text in enumerate(texts):
        words = list((_SPACED_WORD if separator([text]) else _UNSPACED_WORD).finditer(text))[1:]
        for word in draw.sample(words, min(words_per_text, len(words))):
            request = Request(text[: word.start()], word[0], text[word.end() :])
            drawn.setdefault(number, []).append(Text.of(request))
    if len(drawn) < 2:
        raise DprobeError(
            "To measure an edit's damage takes at least two ordinary texts of two words or more."
        )
    numbers = draw.sample(list(drawn), len(drawn))
    others = dict(zip(numbers, [*numbers[1:], numbers[0]], strict=True))
    text_numbers, cases = [], []
    for number, bases in drawn.items():
        sources = drawn[others[number]]
        text_numbers += [number] * len(bases)
        cases += [Case(base, sources[index % len(sources)]) for index, base in enumerate(bases)]
    return np.array(text_numbers), cases


def _on_ordinary_text(intervention: Intervention) -> Intervention:
    site, edit = intervention
    if site.positions.region is None:
        return intervention
    return Intervention(replace(site, positions=site.positions._replace(region="context")), edit)
