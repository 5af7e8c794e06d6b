"""The behaviour that an edit is measured on: the questions that ``score`` asks, as texts that can be edited."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from discourse_probe.data.narrowing import no_such_attribute
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.subject import Subject
from discourse_probe.intervention.sites import ANSWER, Positions, all_tokens, last_token
from discourse_probe.intervention.texts import Case, Text
from discourse_probe.likelihood.method import likeliest, normalised_scores
from discourse_probe.likelihood.questions import Candidate, candidates_of, connectives_of
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.results.edits import AT_ANSWER, WHOLE_TEXT
from discourse_probe.results.folders import StoredRun
from discourse_probe.tasks import order_choice
from discourse_probe.tasks.attributes import MISSING, values_of
from discourse_probe.tasks.fields import some_labels

LABEL = "label"

Changes = Mapping[Case, float]
"""What an edit adds to the score of each text."""
TokenCount = Callable[[str], int]


class Question(ABC):
    """One example, with the untouched model's scores of its texts."""

    @property
    @abstractmethod
    def cases(self) -> list[Case]: ...

    @abstractmethod
    def outcome(self, changes: Changes) -> tuple[Any, float]:
        """The model's answer under an edit, and the shift of the measure in nats."""


class Reading(NamedTuple):
    """A text whose states an edit or probe is fitted on. It tells nothing of the example's answer."""

    example: int
    text: Text
    value: str


class Behaviour(ABC):
    """Examples go by their numbers among those of all splits. What cannot be done raises its cause."""

    def __init__(self, subject: Subject, token_count: TokenCount) -> None:
        self.subject, self._token_count = subject, token_count
        self.is_causal = subject.entry.features["head"] == "causal"
        self.reads_later_text = not (self.is_causal or subject.entry.chat)

    @property
    @abstractmethod
    def regions(self) -> dict[str, Positions]:
        """Where an edit can act. The last is where the answer is read."""

    @abstractmethod
    def questions(
        self, numbers: Sequence[int], scorer: Scorer, untouched: StoredRun, toward: Mapping[int, bool]
    ) -> list[Question]:
        """For steering, ``toward`` says of each example whether it has the class. Otherwise it is empty."""

    @abstractmethod
    def readings(self, key: str) -> list[Reading]: ...

    @abstractmethod
    def check_steering(self, key: str, toward: str, readings: Sequence[Reading]) -> None:
        """Fail unless some answers belong to a class of the key, and some do not."""

    def _named_positions(self, texts: Iterable[Text]) -> dict[str, Positions]:
        regions = {}
        for text in texts:
            for index, name in enumerate(text.names):
                is_read = self.reads_later_text or index < text.target.start
                if is_read and name not in text.scored and text.regions[index].strip():
                    regions[f"{name}-region" if name == AT_ANSWER else name] = last_token(name)
        return {**regions, AT_ANSWER: ANSWER}

    def _stand_in(self, answers: Iterable[str]) -> str:
        """The one answer that all readings have in place of their own, whose very number of masks would tell it."""
        counts = Counter(answers)
        return min(counts, key=lambda answer: (self._token_count(answer), -counts[answer], answer))


@dataclass(frozen=True)
class _AmongCandidates(Question):
    """The measure is the score of the favoured candidate, less the mean of the others'."""

    candidates: Sequence[Candidate]
    scores: Sequence[float]
    favoured: Any

    @property
    def cases(self) -> list[Case]:
        return [Case(Text.of(candidate.request)) for candidate in self.candidates]

    def outcome(self, changes: Changes) -> tuple[Any, float]:
        added = np.array([changes[case] for case in self.cases])
        answer = likeliest(self.candidates, (added + self.scores).tolist())
        is_favoured = np.array([candidate.answer == self.favoured for candidate in self.candidates])
        if is_favoured.all() or not is_favoured.any():
            return answer, 0.0
        return answer, float(added[is_favoured].mean() - added[~is_favoured].mean())


class CandidateBehaviour(Behaviour):
    """Connectives, choices and orders."""

    def __init__(self, subject: Subject, token_count: TokenCount) -> None:
        super().__init__(subject, token_count)
        self._connectives = connectives_of(subject.labelled_examples)

    @property
    def regions(self) -> dict[str, Positions]:
        if self.subject.shape is order_choice.SHAPE and not self.reads_later_text:
            return {WHOLE_TEXT: all_tokens("target")}  # nothing comes before an order
        return self._named_positions(self._reading_texts())

    def questions(
        self, numbers: Sequence[int], scorer: Scorer, untouched: StoredRun, toward: Mapping[int, bool]
    ) -> list[Question]:
        examples = self.subject.all_examples
        favoured = [answer for items in self.subject.problem.splits.values() for answer in items.gold]
        if toward:
            favoured = [next(favoured[number] for number in toward if toward[number])] * len(examples)
        candidates = [
            candidates_of(examples[number], self._connectives, self.is_causal) for number in numbers
        ]
        requests = [candidate.request for rivals in candidates for candidate in rivals]
        scores = normalised_scores(scorer, requests, normalisation_of(untouched))
        questions: list[Question] = []
        for number, rivals in zip(numbers, candidates, strict=True):
            rival_scores = [scores[candidate.request] for candidate in rivals]
            questions.append(_AmongCandidates(rivals, rival_scores, favoured[number]))
        return questions

    def readings(self, key: str) -> list[Reading]:
        examples = self.subject.all_examples
        values = values_of(examples, key)
        if key == LABEL and not any(values):
            raise DprobeError(
                "its answer is one of each example's own candidates, so there is no label that a state could hold. "
                "Name an attribute as the key, such as genre"
            )
        if not any(values):
            raise DprobeError(f"it has {no_such_attribute(self.subject.entry.data, examples, key)}")
        texts = self._reading_texts()
        return [Reading(number, texts[number], value or MISSING) for number, value in enumerate(values)]

    def check_steering(self, key: str, toward: str, readings: Sequence[Reading]) -> None:
        if not self._connectives:
            raise DprobeError(
                "its candidates belong to no class to steer toward. Steer connectives or a contrast"
            )
        if any(
            reading.value not in self.subject.all_examples[reading.example].classes for reading in readings
        ):
            raise DprobeError(f"its answers are no classes of {key}. Give --along label=CONNECTIVE")
        if toward not in self._connectives:
            raise DprobeError(
                f"{toward} is none of its connectives, which are {some_labels(self._connectives)}"
            )

    def _reading_texts(self) -> list[Text]:
        examples, labels = self.subject.labelled_examples, []
        if self._connectives:
            labels = [self._stand_in(label for example in examples for label in connectives_of([example]))]
        texts = []
        for example in self.subject.all_examples:
            # Asked as a masked model is, a connective's target is the label alone.
            request = candidates_of(example, labels, is_causal=False)[0].request
            texts.append(Text.of(request))
        return texts


def normalisation_of(untouched: StoredRun) -> str:
    """An edit is measured as the untouched answers were chosen."""
    return str(untouched.get("choices", {}).get("normalize", "sum"))
