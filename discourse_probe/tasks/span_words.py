"""What the words of a text say about its marked spans, without any model."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

from discourse_probe.tasks.controls import WORD, words
from discourse_probe.tasks.places import DocumentText, Place

PHRASE, LAST_WORD, NOTHING = "phrase", "last_word", "nothing"


class _Concordance:
    """A text's words in lower case, and where each stands."""

    def __init__(self, text: str) -> None:
        self._words: list[str] = []
        self.starts: list[int] = []
        self._ends: list[int] = []
        self._places: dict[str, list[int]] = {}
        for match in WORD.finditer(text):
            word = match[0].casefold()
            self._places.setdefault(word, []).append(len(self._words))
            self._words.append(word)
            self.starts.append(match.start())
            self._ends.append(match.end())

    def has_before(self, phrase: list[str], character: int) -> bool:
        """Whether a phrase stands before a character. Only the places of its rarest word are tried."""
        limit = bisect_right(self._ends, character)
        rarest = min(range(len(phrase)), key=lambda index: len(self._places.get(phrase[index], ())))
        for place in self._places.get(phrase[rarest], ()):
            start = place - rarest
            if start + len(phrase) > limit:
                break
            if start >= 0 and self._words[start : start + len(phrase)] == phrase:
                return True
        return False


@lru_cache(maxsize=256)
def _concordance(document: DocumentText) -> _Concordance:
    return _Concordance(document.text)


def _words_as_written(text: str) -> list[str]:
    return [word.casefold() for word in WORD.findall(text)]


def repeated_part(place: Place) -> str:
    """How much of a span has occurred earlier in its text; or of two spans, how much they have in common."""
    if len(place.spans) == 2:
        return _common_part(*map(words, place.texts()))
    [text], start = place.texts(), place.spans[0][0][0]
    phrase, concordance = _words_as_written(text), _concordance(place.document)
    if not phrase or not concordance.has_before(phrase[-1:], start):
        return NOTHING
    return PHRASE if concordance.has_before(phrase, start) else LAST_WORD


def _common_part(first: Sequence[str], second: Sequence[str]) -> str:
    if not first or first[-1:] != second[-1:]:
        return NOTHING
    return PHRASE if first == second else LAST_WORD


def words_between(place: Place) -> int:
    """The words between two spans. There are none where they overlap."""
    earlier, later = sorted(place.spans)
    starts = _concordance(place.document).starts
    return max(0, bisect_left(starts, later[0][0]) - bisect_left(starts, earlier[-1][1]))
