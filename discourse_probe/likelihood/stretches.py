"""From an item of a contrast and a term of its expectation to the text that is read, and the tokens that count."""

import math
from dataclasses import dataclass

from discourse_probe.likelihood.requests import Passage, Request, running_text
from discourse_probe.store.logprobs import TokenScores
from discourse_probe.tasks.contrast_items import Contrast
from discourse_probe.tasks.expectations import TARGET, Term


@dataclass(frozen=True)
class Stretch:
    """A condition's running text, of which a term is ``start`` to ``end``. That has the space before it."""

    text: str
    start: int
    end: int
    is_target: bool

    @classmethod
    def of(cls, item: Contrast, term: Term) -> "Stretch":
        text, ends = running_text(item.condition(term.condition).texts)
        regions, borders = item.regions_of(term), [0, *ends]
        return cls(text, borders[regions.start], borders[regions.stop], term.region == TARGET)

    @property
    def is_empty(self) -> bool:
        """An empty region has no request, and the log-probability 0."""
        return self.start == self.end

    @property
    def words(self) -> str:
        return self.text[self.start : self.end].strip()

    def request(self, is_causal: bool, chat: bool = False) -> Request:
        """A causal model scores a whole text at once for all its numbered regions, and reads none past a target."""
        if is_causal and not self.is_target:
            return Request("", self.text)
        target = self.words if chat else self.text[self.start : self.end]
        return Request(self.text[: self.start], target, "" if is_causal else self.text[self.end :])

    def logprobs(self, scores: TokenScores, is_causal: bool) -> list[float | None]:
        """The stretch's part of the scores of its ``request``.

        A target has any token that straddles one of its borders. Numbered regions are added up, so of those such a
        token counts only with the one in which it ends.
        """
        if self.is_target:
            return scores.logprobs
        passage = self if is_causal else Passage.of(self.request(is_causal), chat=False)
        start = passage.start or -math.inf  # a first token may cover no character
        tokens = zip(scores.ends, scores.logprobs, strict=True)
        return [logprob for end, logprob in tokens if start < end <= passage.end]
