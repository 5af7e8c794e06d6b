"""The shape ``choice``: a context, and candidates of which one follows it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from discourse_probe.tasks.controls import KeyWords, two_text_bag
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.fields import Malformed, checked_texts, whole_number
from discourse_probe.tasks.items import Address, Doubles, Items, Logits, one_line_each, tie_breakers
from discourse_probe.tasks.labelled import majority, majority_rules
from discourse_probe.tasks.scores import Outline, answers_of
from discourse_probe.tasks.shape import Addresses, Answers, Head, Shape, softmax
from discourse_probe.tasks.spacing import separator
from discourse_probe.tasks.surface import candidate_cues


@dataclass(frozen=True, slots=True)
class Choice(Example):
    context: tuple[str, ...]
    candidates: tuple[str, ...]
    answer: int
    doc: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return *self.context, *self.candidates

    def identity(self) -> object:
        return [self.context, self.candidates]

    def group_identity(self) -> object:
        return self.context


class ChoiceShape(Shape):
    """Each candidate is a row with the context, and an item with one sigmoid. The highest wins."""

    name = task = "choice"
    fields = ("context", "candidates", "answer")
    list_fields = ("context", "candidates")
    max_tokens = (450, 50)
    texts_per_row = 2
    placeholders = ("context", "candidate")
    loss = "sigmoid"
    batches_rows = True
    breakdown = "by_context"
    rules_in_words = "chance, or always the candidate in one position"
    cues_in_words = (
        "the edges and lengths of the candidate and the sentence before it, and its overlap with the context"
    )

    def _example(self, row: Mapping[str, Any], doc: str | None) -> Choice:
        context = [row["context"]] if isinstance(row["context"], str) else row["context"]
        candidates = checked_texts(row["candidates"], "candidates", 2)
        answer = whole_number(row["answer"], "answer")
        if not 0 <= answer < len(candidates):
            raise Malformed(f'"answer" counts from 0 and must be below {len(candidates)}, but is {answer}')
        return Choice(checked_texts(context, "context", 1), candidates, answer, doc)

    def stand_in_answer(self, row: Mapping[str, Any]) -> int:
        return 0

    def categories(self, example: Choice) -> list[str]:
        return [f"candidate {example.answer}"]

    def trivial_score(self, train: Sequence[Choice], examples: Sequence[Choice]) -> tuple[str, float]:
        commonest = majority(Counter(self.categories(example)[0] for example in train))
        return f"the majority, {commonest}", fmean(
            commonest in self.categories(example) for example in examples
        )

    def sequences(self, example: Choice, running_text: bool) -> list[list[str]]:
        sentences = [sentence.strip() for sentence in example.context]
        context = (separator(sentences) if running_text else " ").join(sentences)
        return [[context, candidate] for candidate in example.candidates]

    def answer(self, example: Choice, address: Address) -> int:
        return example.answer

    def build_items(
        self, head: Head, examples: Sequence[Choice], addresses: Sequence[Address], gold: list[int]
    ) -> Items:
        targets = []
        for example, answer in zip(examples, gold, strict=True):
            targets.append([int(index == answer) for index in range(len(example.candidates))])
        return one_line_each(addresses, targets, gold)

    def decode(self, head: Head, items: Items, logits: Logits) -> list[int]:
        example_of_item = np.repeat(np.arange(len(items.gold)), items.sizes)
        ranked = np.lexsort((tie_breakers(len(items)), -logits[:, 0], example_of_item))
        return list((ranked[items.bounds[:-1]] - items.bounds[:-1]).tolist())

    def nats(self, items: Items, logits: Doubles) -> float:
        # Given that just one candidate is right, independent sigmoids come to a softmax over the candidates.
        totals = np.logaddexp.reduceat(logits[:, 0], items.bounds[:-1])
        return float(totals.sum() - logits[items.targets == 1].sum())

    def control_answers(
        self, examples: Mapping[str, Sequence[Any]], addresses: Addresses, train: Items
    ) -> Answers:
        """The candidate whose key word ranks first wins."""
        key_words = KeyWords(text for example in examples["train"] for text in example.candidates)
        answers = {}
        for split in examples:
            answers[split] = [key_words.ranks(example.candidates).index(0) for example in examples[split]]
        return answers

    def word_bags(self, head: Head, example: Choice, address: Address) -> list[list[str]]:
        return [two_text_bag(" ".join(example.context), candidate) for candidate in example.candidates]

    def surface_cues(self, head: Head, example: Choice, address: Address) -> list[list[str]]:
        return candidate_cues(example.context, example.candidates)

    def outline(self, example: Choice, gold: int) -> Outline:
        outline = super().outline(example, gold)
        outline["context"], outline["candidates"] = len(example.context), len(example.candidates)
        return outline

    def _lengths(self, outlines: Sequence[Outline]) -> list[int]:
        return [outline["context"] for outline in outlines]

    def chance_scores(self, outlines: Sequence[Outline]) -> Doubles:
        return np.array([1 / outline["candidates"] for outline in outlines])

    def trivial_rules(
        self, outlines: Sequence[Outline], train: Counter[str]
    ) -> Iterator[tuple[str, list[Any]]]:
        for _, position in majority_rules(Counter(), Counter(map(str, answers_of(outlines)))):
            yield "fixed_position", [int(position)] * len(outlines)

    def prediction_record(
        self, head: Head, example: Choice, address: Address, prediction: int, logits: Doubles
    ) -> dict[str, Any]:
        record = super().prediction_record(head, example, address, prediction, logits)
        return {**record, "probabilities": softmax(logits[:, 0])}


SHAPE = ChoiceShape()
