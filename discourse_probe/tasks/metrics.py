"""The fourth part of a shape: how predictions are scored, and the baselines that ignore the text.

A metric is computed from sums over examples. So one function gives the score itself and the jackknife's replicates.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

import numpy as np

from discourse_probe.files.digests import digest
from discourse_probe.tasks.examples import Answers
from discourse_probe.tasks.items import Doubles

CHANCE = "chance"

Rules = Iterator[tuple[str, list[Any]]]
"""The name and predictions of each rule."""
Sums = Callable[[Doubles], Doubles]
"""From ``[examples, columns]`` to the columns' sums in each sample, with the whole sample first."""


class Outline(TypedDict):
    """All that a result keeps of an example."""

    id: str
    doc: str | None
    gold: Any
    context: NotRequired[int]
    """For a choice, its numbers of sentences of context and of candidates."""
    candidates: NotRequired[int]
    sentence_ends: NotRequired[list[int]]
    """For a tree, the units that end a sentence and have another after them."""
    rule_links: NotRequired[dict[str, list[list[int]]]]
    """For antecedents, the links of each rule that compares the spans' words."""
    repeats: NotRequired[str]
    """For marked spans, how much of their words has occurred before."""


Outlines = Sequence[Outline]


@dataclass(frozen=True)
class Scores:
    """Each score has a value for each sample."""

    metrics: dict[str, Doubles]
    parts: dict[str, Doubles] = field(default_factory=dict)
    """The breakdown: a score for each label or length, which is NaN in a sample that lacks that part."""


class Metrics(ABC):
    """By default the score is accuracy, and the baseline is chance."""

    metric = "accuracy"
    """The main metric, unless train's answers decide it."""
    lowest_score = 0.0
    final_metrics: tuple[str, ...] = ()
    """The metrics that are known only once a probe is chosen, and so cannot choose it."""
    breakdown: str | None = None
    """The name of the breakdown, such as ``by_label``."""
    baselines: tuple[str, ...] = (CHANCE,)
    """The trivial baselines that are always shown: chance, or some of the ``trivial_rules``."""
    further_rules: tuple[str, ...] = ()
    """The ``trivial_rules`` that only some data has, and that are shown where it does."""
    rules_in_words = "chance"
    """The trivial baselines, for a paper's methods."""

    def __init__(self, cues_in_words: str) -> None:
        """``cues_in_words`` tells a paper's methods what the surface baseline sees."""
        self.cues_in_words = cues_in_words

    def main_metric(self, answers: Answers) -> str:
        return self.metric

    def can_score(self, metric: str, answers: Answers) -> bool:
        """Whether a stored result that has this main metric can be scored again."""
        return metric == self.metric

    def scoring_key(self, answers: Answers) -> list[str]:
        """What a result's key needs beyond the answers, where an earlier release scored them by another metric."""
        return []

    def outline(self, example: Any, gold: Any) -> Outline:
        return Outline(id=digest(example.identity()), doc=example.doc, gold=gold)

    def example_scores(self, metric: str, gold: Sequence[Any], predictions: Sequence[Any]) -> Doubles:
        """Each example's part in the main metric, which is their mean. Paired tests swap these."""
        return np.array([right == guess for right, guess in zip(gold, predictions, strict=True)], dtype=float)

    def main_score(self, metric: str, gold: Sequence[Any], predictions: Sequence[Any], sums: Sums) -> Doubles:
        """The main metric in each sample."""
        scores = self.example_scores(metric, gold, predictions)
        return ratio(scores, np.ones_like(scores), sums)

    def scores(self, metric: str, outlines: Outlines, predictions: Sequence[Any], sums: Sums) -> Scores:
        """Every metric, and the breakdown."""
        gold = answers_of(outlines)
        scores, terms = self.example_scores(metric, gold, predictions), {}
        lengths = np.array(self._lengths(outlines))
        for length in np.unique(lengths).tolist():
            members = (lengths == length).astype(float)
            terms[str(length)] = scores * members, members
        return Scores({metric: self.main_score(metric, gold, predictions, sums)}, ratios(terms, sums))

    def closeness(self, metric: str, gold: Any, prediction: Any) -> float:
        """How good one prediction is. Of two for the same example, the better has the higher value."""
        return float(self.main_score(metric, [gold], [prediction], whole_sample)[0])

    def weight(self, gold: Any) -> int:
        """About how much an example with this answer counts in the main metric."""
        return 1

    def part_sizes(self, outlines: Outlines) -> Counter[str]:
        """The number of examples in each part of the breakdown."""
        return Counter(map(str, self._lengths(outlines)))

    def _lengths(self, outlines: Outlines) -> list[int]:
        """Each example's length, where the breakdown is by length."""
        return []

    def label_counts(self, gold: Sequence[Any]) -> Counter[str]:
        """How often each label occurs in some answers, where those are made of labels."""
        return Counter()

    def confusion(self, gold: Sequence[Any], predictions: Sequence[Any]) -> dict[str, Any] | None:
        """The ``labels``, and ``counts`` with a row for each right label and a column for each predicted one."""
        return None

    def chance_scores(self, outlines: Outlines) -> Doubles:
        """The ``example_scores`` that a random answer can expect."""
        return np.zeros(len(outlines))

    def trivial_rules(self, outlines: Outlines, train: Counter[str]) -> Rules:
        """The rules that ignore the text. ``train`` has the training split's ``label_counts``."""
        return iter(())

    def fitted_rules(self, outlines: Outlines, train: Outlines) -> Rules:
        """The rules that answer by one cue in an outline, as the training examples with that cue are answered."""
        return iter(())

    @abstractmethod
    def trivial_score(self, train: Sequence[Any], examples: Sequence[Any]) -> tuple[str, float]:
        """For a dataset's summary: a way of answering that ignores the input, and its score on some examples."""


def whole_sample(columns: Doubles) -> Doubles:
    """The ``Sums`` without any replicate."""
    return np.asarray(columns.sum(axis=0, keepdims=True))


def answers_of(outlines: Outlines) -> list[Any]:
    return [outline["gold"] for outline in outlines]


def ratios(terms: Mapping[str, tuple[Doubles, Doubles]], sums: Sums) -> dict[str, Doubles]:
    """For each name, the sum of its first term over that of its second. 0/0 is NaN."""
    if not terms:
        return {}
    totals = sums(np.array([term for pair in terms.values() for term in pair], dtype=float).T)
    with np.errstate(invalid="ignore"):
        return dict(zip(terms, (totals[:, ::2] / totals[:, 1::2]).T, strict=True))


def linearised(numerators: Doubles, denominators: Doubles) -> Doubles:
    """A score for each example, whose mean is a ratio of sums: that ratio, plus the example's influence on it."""
    if not denominators.any():
        return np.zeros(len(denominators))
    score = numerators.sum() / denominators.sum()
    return np.asarray(score + (numerators - score * denominators) / denominators.mean())


def ratio(numerator: Doubles, denominator: Doubles, sums: Sums) -> Doubles:
    """The ratio of two sums in each sample, or 0 where there is nothing to count."""
    return np.nan_to_num(ratios({"": (numerator, denominator)}, sums)[""])
