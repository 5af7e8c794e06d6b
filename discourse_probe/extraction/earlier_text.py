"""Reading an example after the text that precedes it in its document. Nothing that follows it is ever in view."""

from collections.abc import Callable

import numpy as np

from discourse_probe.extraction.rows import Row
from discourse_probe.models.tokenizer import Tokenizer
from discourse_probe.tasks.items import Ints
from discourse_probe.tasks.places import DocumentText, Place


class EarlierText:
    """Fills up rows to a ``window`` of tokens, with the end of their document's earlier text."""

    def __init__(self, tokens: Tokenizer, window: int) -> None:
        self._tokens, self._window = tokens, window
        self._token_starts: dict[DocumentText, Ints] = {}

    def prepend(self, place: Place, alone: list[Row], rows_after: Callable[[str], list[Row]]) -> list[Row]:
        """All of an example's rows get the same text, so that a candidate's length does not change what it sees."""
        text, document = place.document.text, place.document
        if document not in self._token_starts:
            [(_, offsets)] = self._tokens.ids_with_offsets([text])
            self._token_starts[document] = np.array([start for start, _ in offsets], np.int64)
        end = min(runs[0][0] for runs in place.spans)
        while text[end : end + 1].isspace():
            end += 1
        starts = self._token_starts[document]
        starts = starts[starts < end]
        room = min(len(starts), self._window - max(map(len, alone)))
        while room > 0:
            rows = rows_after(text[starts[-room] : end])
            excess = max(map(len, rows)) - self._window  # a text can take more tokens where it is cut
            if excess <= 0:
                return rows
            room -= excess
        return alone
