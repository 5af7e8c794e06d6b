"""How a contrast's items are put to a language model. Each has one expectation, whose terms are scored."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from discourse_probe.errors import DprobeError
from discourse_probe.likelihood.requests import Request
from discourse_probe.likelihood.stretches import Stretch
from discourse_probe.store.logprobs import TokenScores
from discourse_probe.tasks.contrast import Answer, answer_for, untied
from discourse_probe.tasks.contrast_items import Contrast
from discourse_probe.tasks.expectations import Term

_MOST_CONDITIONS_AT_ONCE = 16

Scores = Mapping[Request, TokenScores]


@dataclass(frozen=True)
class ContrastQuestions:
    items: Sequence[Contrast]
    normalisation: str
    is_causal: bool
    chat: bool = False
    no_bos: bool = False

    def obstacle(self) -> str | None:
        if self.chat and any(item.expectation.has_numbered_regions for item in self.items):
            return (
                "--chat needs a context and a target, and its expectation numbers its regions. Leave that out"
            )
        if self.normalisation == "pmi" and not self._has_context:
            return "--normalize pmi needs a context, and it compares whole texts. Choose sum or mean"
        return None

    def requests(self) -> list[Request]:
        """All that the ``answers`` need."""
        items = list(self.items)
        if self.normalisation == "pmi":
            items += [item.without_context() for item in self.items]
        return self._requests(Stretch.of(item, term) for item in items for term in item.expectation.terms)

    def spare_requests(self) -> list[Request]:
        """What a later expectation may need: every condition, and each target alone. Only a causal model is cheap."""
        stretches = []
        for item in self.items:
            if self.is_causal and len(item.conditions) <= _MOST_CONDITIONS_AT_ONCE:
                region = item.expectation.terms[0].region
                stretches += [Stretch.of(item, Term(name, region)) for name in item.condition_names]
        alone = [Request("", stretch.words) for stretch in stretches if stretch.is_target and stretch.words]
        return [*self._requests(stretches), *alone]

    def answers(self, scores: Scores) -> list[Answer]:
        answers = []
        for item in self.items:
            logprobs = self._logprobs(item, scores)
            if self.normalisation == "pmi":
                alone = self._logprobs(item.without_context(), scores)
                logprobs = {term: logprobs[term] - alone[term] for term in logprobs}
            answers.append(answer_for(item, logprobs))
            if self._misses_first_word(item):
                answers[-1]["misses_first_word"] = True
        return answers

    def without_context(self) -> "ContrastQuestions | None":
        """The questions of the no-context baseline, where that says anything. Under PMI, every one would tie."""
        if self.normalisation == "pmi" or not self._has_context:
            return None
        items = [item.without_context() for item in self.items]
        return None if any(map(self._misses_first_word, items)) else replace(self, items=items)

    def baseline_answers(self, scores: Scores) -> list[Answer]:
        return list(map(untied, self.answers(scores)))

    @property
    def _has_context(self) -> bool:
        return any(item.has_context(counts_later_text=not self.is_causal) for item in self.items)

    def _requests(self, stretches: Iterable[Stretch]) -> list[Request]:
        requests = [
            stretch.request(self.is_causal, self.chat) for stretch in stretches if not stretch.is_empty
        ]
        return list(dict.fromkeys(requests))

    def _logprobs(self, item: Contrast, scores: Scores) -> dict[Term, float]:
        logprobs, by_text = {}, dict[tuple[str, int, int], float]()
        for term in item.expectation.terms:
            stretch = Stretch.of(item, term)
            # Texts that a causal model cannot yet tell apart must tie, though other batches round otherwise.
            seen = stretch.text[: stretch.end] if self.is_causal else stretch.text
            logprob = 0.0 if stretch.is_empty else self._logprob(item, stretch, scores)
            logprobs[term] = by_text.setdefault((seen, stretch.start, stretch.end), logprob)
        return logprobs

    def _logprob(self, item: Contrast, stretch: Stretch, scores: Scores) -> float:
        tokens = stretch.logprobs(scores[stretch.request(self.is_causal, self.chat)], self.is_causal)
        if stretch.is_target and not tokens:
            raise DprobeError(
                f"The tokenizer drops the whole target {stretch.words!r} of item {item.item}, so that has no "
                f"probability. Correct the item, or leave it out."
            )
        logprobs = [logprob for logprob in tokens if logprob is not None]
        return math.fsum(logprobs) / (len(logprobs) if logprobs and self.normalisation == "mean" else 1)

    def _misses_first_word(self, item: Contrast) -> bool:
        """Without a start token, a text's first token has no probability. That is harmless if all have the same."""
        if not self.no_bos:
            return False
        first_words = dict.fromkeys(item.scored_regions(), "")
        for term in item.expectation.terms:
            stretch = Stretch.of(item, term)
            if not (stretch.start or stretch.is_empty):
                first_words[term.condition] = stretch.words.split()[0]
        return len(set(first_words.values())) > 1
