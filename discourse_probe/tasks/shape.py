"""``Shape``: all that dprobe knows about one kind of example. Nothing outside a shape's file branches on its name."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from discourse_probe.files.digests import digest
from discourse_probe.tasks.attributes import stored_attributes, with_attributes
from discourse_probe.tasks.examples import Example, Splits, placed, to_json
from discourse_probe.tasks.fields import Malformed, checked_label
from discourse_probe.tasks.items import Address, Doubles, Ints, Items, Logits, cross_entropy
from discourse_probe.tasks.places import DocumentText, Place, place_of_pieces
from discourse_probe.tasks.protocols import HeadSettings
from discourse_probe.tasks.scores import (
    Outline,
    Scores,
    Sums,
    answers_of,
    exact_matches,
    ratio,
    ratios,
    whole_sample,
)
from discourse_probe.tasks.spacing import run_on

CHANCE = "chance"

Answers = Mapping[str, list[Any]]
"""For each split, an answer for each example."""
Addresses = Mapping[str, Sequence[Address]]


@dataclass(frozen=True)
class Head:
    """What a probe's outputs mean."""

    labels: Sequence[Any]
    """What decoding must know of train's answers: the classes, the places, or a number's mean and deviation."""
    settings: HeadSettings


class Shape(ABC):
    """One kind of example: how it is read, what a model and a probe see of it, and how it is scored."""

    name: ClassVar[str]
    task: ClassVar[str]
    """The task that a file of such examples has, if nothing names another."""
    regression: ClassVar[str | None] = None
    """The shape that it takes under ``--regression``, if it has one."""
    is_regression: ClassVar[bool] = False

    @property
    def reading(self) -> "Shape":
        return self

    @property
    def items(self) -> "Shape":
        return self

    @property
    def decoding(self) -> "Shape":
        return self

    @property
    def metrics(self) -> "Shape":
        return self

    # Reading examples.

    fields: ClassVar[tuple[str, ...]]
    """The keys of a row. The last has the answer."""
    list_fields: ClassVar[tuple[str, ...]] = ()
    span_fields: ClassVar[tuple[str, ...]] = ()
    """Where its examples can have a place in a document: the key of each text's span in a user's file."""

    def parse(self, row: Mapping[str, Any]) -> Example:
        """Check one row, and make an example of it. It raises ``Malformed``."""
        for name in self.fields:
            if row.get(name) is None:
                raise Malformed(f'"{name}" is missing. A row needs {", ".join(self.fields)}')
        doc = None if row.get("doc") in (None, "") else checked_label(row["doc"], "doc")
        return self._example(row, doc)

    def parse_stored(self, row: Mapping[str, Any], documents: Mapping[str, DocumentText]) -> Example:
        """The same for a row that dprobe has stored, which may have a place in one of the ``documents``."""
        example = with_attributes(self.parse(row), stored_attributes(row))
        if self.span_fields and documents and row.get("place"):
            return placed(example, Place.from_json(row["place"], documents, len(self.span_fields)))
        return example

    @abstractmethod
    def _example(self, row: Mapping[str, Any], doc: str | None) -> Example:
        """The example of a row that has every field."""

    @abstractmethod
    def stand_in_answer(self, row: Mapping[str, Any]) -> object:
        """A valid answer for a row that comes without one, to be predicted."""

    def obstacle(self, train: Sequence[Any]) -> str | None:
        """Why nothing can be learned from these training examples, if nothing can."""
        return None

    def doubts(self, splits: Splits) -> list[str]:
        """What a reader of the scores should know about the data."""
        return []

    def categories(self, example: Any) -> Sequence[str]:
        """What a dataset's summary counts of an example."""
        return tuple(example.classes)

    @abstractmethod
    def trivial_score(self, train: Sequence[Any], examples: Sequence[Any]) -> tuple[str, float]:
        """For a dataset's summary: a way of answering that ignores the input, and its score on some examples."""

    # What a model reads.

    max_tokens: ClassVar[tuple[int, ...]]
    """The token limit of each text, unless the protocol has another for the task."""
    texts_per_row: ClassVar[int | None] = None
    """Where each row is one item, its number of texts. Otherwise each text or token is an item."""
    per_token: ClassVar[bool] = False
    """Whether its one text is read in windows, and every token is stored."""
    is_document: ClassVar[bool] = False
    """Whether an example is a whole document."""
    has_constituents: ClassVar[bool] = False
    """Whether its answers are trees over spans of a document. A second probe labels their nodes."""
    placeholders: ClassVar[tuple[str, ...]] = ()
    """What a template calls each text of a row, where it can have one."""

    @property
    def pooling(self) -> str:
        """The pooling that it has unless another is chosen."""
        return "tokens" if self.per_token else "mean"

    @property
    def takes_other_poolings(self) -> bool:
        return not (self.per_token or self.has_constituents)

    def reads_spans(self, in_context: bool) -> bool:
        """Whether its features are those of spans, from a pass over their whole document."""
        return self.has_constituents or (in_context and bool(self.span_fields))

    def place_of(self, example: Any) -> Place:
        """Those spans. An example without a place is a document of its own."""
        return example.place or place_of_pieces(run_on([text.strip() for text in example.texts]))

    def sequences(self, example: Any, running_text: bool) -> list[list[str]]:
        """The texts of each of an example's rows."""
        return [list(example.texts)]

    # What a probe learns.

    loss: ClassVar[Literal["softmax", "sigmoid", "squared_error"]] = "softmax"
    batch_size: ClassVar[int] = 64
    finetuning_batch_size: ClassVar[int] = 32
    batches_rows: ClassVar[bool] = False
    """Whether a batch size counts rows, and not examples."""
    crf: ClassVar[Literal["chain", "permutations"] | None] = None
    """The conditional random field that fits its answers, if one does."""
    has_code_length: ClassVar[bool] = True
    has_classes: ClassVar[bool] = False
    """Whether its items' targets are classes, which ``--class-weight`` can balance."""

    @abstractmethod
    def answer(self, example: Any, address: Address) -> Any:
        """An example's right answer, as a JSON value in the form of a prediction."""

    def labels(self, train: Sequence[Any]) -> Sequence[Any]:
        """The ``Head.labels`` for these training answers."""
        return (True,)

    def head_for_pooling(self, head: Head, common: Head) -> Head:
        """The head that decodes one fold's logits, so that its predictions can be scored with other folds'."""
        return head

    def outputs(self, head: Head) -> int:
        return len(head.labels)

    def reach(self, head: Head) -> int:
        """The number of neighbouring lines that an item reads."""
        return 1

    @abstractmethod
    def build_items(
        self, head: Head, examples: Sequence[Any], addresses: Sequence[Address], gold: list[Any]
    ) -> Items:
        """The items of one split, whose examples have the answers ``gold``."""

    def allowed_outputs(self, head: Head, items: Items) -> Ints | None:
        """For each item, how many of the outputs its softmax runs over in training, where that is not all."""
        return None

    @abstractmethod
    def decode(self, head: Head, items: Items, logits: Logits) -> list[Any]:
        """A prediction for each example."""

    def nats(self, items: Items, logits: Doubles) -> float:
        """The negative log-probability of all the right answers, among those that their examples allow."""
        return cross_entropy(logits, items.targets)

    @abstractmethod
    def control_answers(self, examples: Splits, addresses: Addresses, train: Items) -> Answers:
        """The control task: answers that are a fixed random function of a word type."""

    @abstractmethod
    def word_bags(self, head: Head, example: Any, address: Address) -> list[list[str]]:
        """For the bag-of-words baseline, the words of each of an example's items."""

    @abstractmethod
    def surface_cues(self, head: Head, example: Any, address: Address) -> list[list[str]]:
        """What the surface baseline sees of each item besides its words: their edges, lengths and punctuation."""

    def feature_lines(self, example: Any, address: Address) -> Sequence[int] | None:
        """The lines of an example's table that ``load_features`` gives, where that is not all."""
        return None

    # Scores.

    lowest_score: ClassVar[float] = 0.0
    baselines: ClassVar[tuple[str, ...]] = (CHANCE,)
    """The trivial baselines that are always shown: chance, or some of its ``trivial_rules``."""
    rules_in_words: ClassVar[str] = "chance"
    cues_in_words: ClassVar[str]
    """For a paper's methods: its trivial baselines, and its ``surface_cues``."""
    breakdown: ClassVar[str | None] = None
    """The name of its breakdown, such as ``by_label``."""
    final_metrics: ClassVar[tuple[str, ...]] = ()
    """Those that are known only once a probe is chosen, and so cannot choose it."""

    def main_metric(self, answers: Answers) -> str:
        """The name of the main metric."""
        return "accuracy"

    def can_score(self, metric: str, answers: Answers) -> bool:
        """Whether it can score again a stored result that has this main metric."""
        return metric == self.main_metric(answers)

    def scoring_key(self, answers: Answers) -> list[str]:
        """What a result's key needs beyond the answers, where an earlier release scored them by another metric."""
        return []

    def outline(self, example: Any, gold: Any) -> Outline:
        return Outline(id=digest(example.identity()), doc=example.doc, gold=gold)

    def example_scores(self, metric: str, gold: Sequence[Any], predictions: Sequence[Any]) -> Doubles:
        """Each example's part in the main metric, which is their mean. Paired tests swap these."""
        return exact_matches(gold, predictions)

    def main_score(self, metric: str, gold: Sequence[Any], predictions: Sequence[Any], sums: Sums) -> Doubles:
        """The main metric in each sample."""
        scores = self.example_scores(metric, gold, predictions)
        return ratio(scores, np.ones_like(scores), sums)

    def scores(
        self, metric: str, outlines: Sequence[Outline], predictions: Sequence[Any], sums: Sums
    ) -> Scores:
        """Every metric, and the breakdown."""
        gold = answers_of(outlines)
        scores, terms = self.example_scores(metric, gold, predictions), {}
        sizes = np.array(self._lengths(outlines))
        for size in np.unique(sizes).tolist():
            members = (sizes == size).astype(float)
            terms[str(size)] = scores * members, members
        return Scores({metric: self.main_score(metric, gold, predictions, sums)}, ratios(terms, sums))

    def weight(self, gold: Any) -> int:
        """About how much an example with this answer counts in the main metric."""
        return 1

    def part_sizes(self, outlines: Sequence[Outline]) -> Counter[str]:
        """The number of examples in each part of the breakdown."""
        return Counter(map(str, self._lengths(outlines)))

    def _lengths(self, outlines: Sequence[Outline]) -> list[int]:
        """For a breakdown by length, each example's."""
        return []

    def label_counts(self, gold: Sequence[Any]) -> Counter[str]:
        """How often each label occurs in some answers, where those are made of labels."""
        return Counter()

    def confusion(self, gold: Sequence[Any], predictions: Sequence[Any]) -> dict[str, Any] | None:
        return None

    def chance_scores(self, outlines: Sequence[Outline]) -> Doubles:
        """The ``example_scores`` that a random answer can expect."""
        return np.zeros(len(outlines))

    def trivial_rules(
        self, outlines: Sequence[Outline], train: Counter[str]
    ) -> Iterator[tuple[str, list[Any]]]:
        """The name and predictions of each rule that ignores the text. ``train`` has its ``label_counts``."""
        return iter(())

    def closeness(self, metric: str, gold: Any, prediction: Any) -> float:
        """How good one prediction is. Of two for the same example, the better has the higher value."""
        return float(self.main_score(metric, [gold], [prediction], whole_sample)[0])

    def readable(self, example: Any, address: Address | None, answer: Any) -> Any:
        """An answer or prediction as a person would want it."""
        return answer

    # Predicting for new texts.

    def unpredictable(self, head: Head, example: Any) -> str | None:
        """Why a probe with this head cannot answer an example, if it cannot."""
        return None

    def prediction_record(
        self, head: Head, example: Any, address: Address, prediction: Any, logits: Doubles
    ) -> dict[str, Any]:
        """What ``predict`` gives for an example. ``logits`` are those of its items."""
        record = to_json(example)
        del record[self.fields[-1]]
        return {**record, "prediction": prediction}


def softmax(logits: Doubles) -> list[float]:
    return list(np.exp(logits - np.logaddexp.reduce(logits)).tolist())
