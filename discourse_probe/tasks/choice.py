"""The shape ``choice``: a context, and candidates of which one follows it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from discourse_probe.tasks.controls import KeyWords, two_text_bag
from discourse_probe.tasks.decoding import Decoder, softmax, tie_breakers
from discourse_probe.tasks.examples import Answers, Example, Examples
from discourse_probe.tasks.fields import Malformed, Row, checked_texts, whole_number
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Addresses, Doubles, ItemBuilder, Items, Logits
from discourse_probe.tasks.labelled import majority, majority_rules
from discourse_probe.tasks.metrics import Metrics, Outline, Outlines, Rules, answers_of
from discourse_probe.tasks.reading import Reader
from discourse_probe.tasks.shape import Shape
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


class ChoiceReader(Reader):
    """Each candidate is a row with the context."""

    fields = ("context", "candidates", "answer")
    list_fields = ("context", "candidates")
    span_fields = ("context_span",)
    placeholders = ("context", "candidate")
    max_tokens = (450, 50)
    texts_per_row = 2
    has_candidates = True

    def _example(self, row: Row, doc: str | None) -> Choice:
        context = [row["context"]] if isinstance(row["context"], str) else row["context"]
        candidates = checked_texts(row["candidates"], "candidates", 2)
        answer = whole_number(row["answer"], "answer")
        if not 0 <= answer < len(candidates):
            raise Malformed(f'"answer" counts from 0 and must be below {len(candidates)}, but is {answer}')
        return Choice(checked_texts(context, "context", 1), candidates, answer, doc)

    def categories(self, example: Choice) -> list[str]:
        return [_category(example)]

    def sequences(self, example: Choice, running_text: bool) -> list[list[str]]:
        sentences = [sentence.strip() for sentence in example.context]
        context = (separator(sentences) if running_text else " ").join(sentences)
        return [[context, candidate] for candidate in example.candidates]


class ChoiceItems(ItemBuilder):
    """Each candidate is an item with one sigmoid."""

    loss = "sigmoid"
    batches_rows = True

    def build(
        self, head: Head, examples: Sequence[Choice], addresses: Sequence[Address], gold: list[int]
    ) -> Items:
        targets = []
        for example, answer in zip(examples, gold, strict=True):
            targets.append([int(index == answer) for index in range(len(example.candidates))])
        return Items.from_targets(addresses, targets, gold)

    def control_answers(self, examples: Examples, addresses: Addresses, train: Items) -> Answers:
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


class ChoiceDecoder(Decoder):
    """The item with the highest logit wins."""

    answer_key = "answer"

    def decode(self, head: Head, items: Items, logits: Logits) -> list[int]:
        ranked = np.lexsort((tie_breakers(len(items)), -logits[:, 0], items.example_numbers))
        return list((ranked[items.bounds[:-1]] - items.bounds[:-1]).tolist())

    def nats(self, items: Items, logits: Doubles) -> float:
        # Given that just one candidate is right, independent sigmoids come to a softmax over the candidates.
        totals = np.logaddexp.reduceat(logits[:, 0], items.bounds[:-1])
        return float(totals.sum() - logits[items.targets == 1].sum())

    def _probabilities(self, head: Head, logits: Doubles) -> list[float]:
        return softmax(logits[:, 0])


class ChoiceMetrics(Metrics):
    breakdown = "by_context"
    rules_in_words = "chance, or always the candidate in one position"

    def outline(self, example: Choice, gold: int) -> Outline:
        outline = super().outline(example, gold)
        return {**outline, "context": len(example.context), "candidates": len(example.candidates)}

    def _lengths(self, outlines: Outlines) -> list[int]:
        return [outline["context"] for outline in outlines]

    def chance_scores(self, outlines: Outlines) -> Doubles:
        return np.array([1 / outline["candidates"] for outline in outlines])

    def trivial_rules(self, outlines: Outlines, train: Counter[str]) -> Rules:
        for _, position in majority_rules(Counter(), Counter(map(str, answers_of(outlines)))):
            yield "fixed_position", [int(position)] * len(outlines)

    def trivial_score(self, train: Sequence[Choice], examples: Sequence[Choice]) -> tuple[str, float]:
        commonest = majority(Counter(map(_category, train)))
        return f"the majority, {commonest}", fmean(_category(example) == commonest for example in examples)


def _category(example: Choice) -> str:
    return f"candidate {example.answer}"


_CUES = "the edges and lengths of the candidate and the sentence before it, and its overlap with the context"
SHAPE = Shape("choice", "choice", ChoiceReader(), ChoiceItems(), ChoiceDecoder(), ChoiceMetrics(_CUES))
