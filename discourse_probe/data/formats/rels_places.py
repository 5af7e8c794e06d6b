"""The places of a .rels file's pairs, from their token numbers and a companion's words."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

from discourse_probe.data.formats.companions import Companions
from discourse_probe.data.formats.token_files import Word
from discourse_probe.tasks.places import Place, Runs, document_text
from discourse_probe.tasks.spacing import from_words

_Pairs = dict[int, tuple[Sequence[str], Sequence[str]]]
"""By line, the token numbers of a pair's units, such as ``3-9,14-20``, and their texts."""
_NUMBERS = re.compile(r"\d{1,9}(-\d{1,9})?(,\d{1,9}(-\d{1,9})?)*")


class _NumberedText:
    """A document's text, in which its tokens can be found by their numbers."""

    def __init__(self, words: Sequence[Word], pieces: Sequence[str]) -> None:
        self._numbers = [word.number for word in words]
        self._bounds = list(accumulate(map(len, pieces), initial=0))
        self._document = document_text("".join(pieces))

    def places(self, pairs: _Pairs) -> dict[int, Place]:
        """The places of the pairs whose numbered tokens are their texts."""
        places = {}
        for line, (numbers, texts) in pairs.items():
            if all(map(_NUMBERS.fullmatch, numbers)):
                listed = Place(self._document, tuple(map(self._runs, numbers)))
                if all(listed.spans) and all(map(_are_alike, listed.texts(), texts)):
                    places[line] = Place(self._document, tuple(map(_in_order, listed.spans)))
        return places

    def _runs(self, numbers: str) -> Runs:
        runs = []
        for part in numbers.split(","):
            first, _, last = part.partition("-")
            start = self._bounds[bisect_left(self._numbers, int(first))]
            end = self._bounds[bisect_right(self._numbers, int(last or first))]
            if start < end:
                runs.append((start + self._document.text[start].isspace(), end))
        return tuple(runs)


def _in_order(runs: Runs) -> Runs:
    """The runs in order, with each character once. Some corpora list ranges that overlap."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(runs):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return tuple(merged)


def find_places(
    companions: Companions, rows: Mapping[int, Mapping[str, str]], texts: Mapping[int, Sequence[str]]
) -> dict[int, Place]:
    """The place of each line's pair, in the companion that holds the most pairs of its document."""
    by_document: dict[str, _Pairs] = {}
    for line, row in rows.items():
        numbers = [row.get("unit1_toks", ""), row.get("unit2_toks", "")]
        by_document.setdefault(row["doc"], {})[line] = numbers, texts[line]
    places = {}
    for document, pairs in by_document.items():
        most, best = 0, None
        for words in companions.versions(document):
            count = len(_NumberedText(words, from_words([word.form for word in words])).places(pairs))
            if count > most:
                most, best = count, words
            if most == len(pairs):
                break
        if best:
            pieces = companions.spaced(from_words([word.form for word in best]), best)
            places.update(_NumberedText(best, pieces).places(pairs))
    return places


def _are_alike(numbered: str, stated: str) -> bool:
    """Some corpora repeat words in a unit's text, as LUNA does around its gaps."""
    first, second = numbered.split(), stated.split()
    return "".join(first) == "".join(second) or set(first) == set(second)
