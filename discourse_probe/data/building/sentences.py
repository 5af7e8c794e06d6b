"""Splitting running text into sentences with spaCy."""

import re
from itertools import pairwise
from typing import Any

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.tasks.line_breaks import paragraphs

_CHINESE_STOPS = ["。", "！", "？", "!", "?"]  # not the full stop, which is in 3.5
# German tokenises "2003." as an ordinal, like "3.", and so sees no stop.
_YEAR_AND_STOP = re.compile(r"(?<= \d{4}\.) (?=[A-ZÄÖÜ])")


class SentenceSplitter:
    """spaCy's rule-based sentencizer, which needs no download, or a spaCy model that the user names."""

    def __init__(self, lang: str, model: str | None = None) -> None:
        import spacy

        self._nlp: Any
        try:
            self._nlp = spacy.load(model) if model else spacy.blank(lang)
        except (OSError, ImportError, ValueError) as error:
            if model:
                raise DprobeError(
                    f"Cannot load the spaCy model {model!r}. Install it with `python -m spacy download {model}`, "
                    f"or leave --spacy-model out."
                ) from error
            raise DprobeError(f"spaCy cannot split text of --lang {lang}: {first_line(error)}.") from error
        if not {"parser", "senter", "sentencizer"} & set(self._nlp.pipe_names):
            stops = _CHINESE_STOPS if lang == "zh" else None
            self._nlp.add_pipe("sentencizer", config={"punct_chars": stops})
        # German closes a quotation with the marks that open one elsewhere.
        self._openers = "¿¡([{„‚（《「『【" + ("»" if lang == "de" else "“‘«")

    def __call__(self, text: str) -> list[str]:
        sentences = []
        for paragraph in paragraphs(text):
            self._nlp.max_length = max(self._nlp.max_length, len(paragraph) + 1)
            starts = [sentence.start_char for sentence in self._nlp(paragraph).sents][1:]
            starts += [match.end() for match in _YEAR_AND_STOP.finditer(paragraph)]
            opening = {match.start() for match in list(re.finditer('"', paragraph))[::2]}
            cuts = [0, *(self._before_openers(paragraph, start, opening) for start in starts), len(paragraph)]
            cased = not paragraph.islower()
            parts = [paragraph[start:end] for start, end in pairwise(sorted(set(cuts)))]
            sentences += _with_fragments_joined(parts, cased)
        return sentences

    def _before_openers(self, text: str, start: int, opening: set[int]) -> int:
        """Move a sentence's start back over its opening marks, which the sentencizer gives to the one before.

        In tokenised text a straight quote stands free. It then opens if it is the first, third, and so on.
        """
        stop = start
        while stop > 0 and not text[stop - 1].isalnum() and text[stop - 1] not in ".!?。！？":
            stop -= 1
        for place in range(stop, start):
            free = place > 0 and text[place - 1].isspace()
            attached = free and (place in opening or not text[place + 1].isspace())
            if text[place] in self._openers or (attached and not text[place].isspace()):
                return place
        return start


def _with_fragments_joined(parts: list[str], cased: bool) -> list[str]:
    """The sentences of a paragraph. A footnote's number is none, and neither is the "he asked" after a question."""
    sentences = parts[:1]
    for part in parts[1:]:
        before = sentences[-1]
        runs_on = cased and part.lstrip()[:1].islower() and not before.rstrip().endswith(".")
        if runs_on or not _has_letters(part) or not _has_letters(before):
            sentences[-1] += part
        else:
            sentences.append(part)
    return [sentence.strip() for sentence in sentences if _has_letters(sentence)]


def _has_letters(text: str) -> bool:
    return any(character.isalpha() for character in text)
