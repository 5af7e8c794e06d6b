"""The shape ``order``: shuffled sentences, and where each stood."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from discourse_probe.log import counted
from discourse_probe.tasks.controls import KeyWords, words
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.fields import Malformed, checked_texts, shown, whole_number
from discourse_probe.tasks.items import (
    Address,
    Doubles,
    Ints,
    Items,
    Logits,
    cross_entropy,
    one_line_each,
    tie_breakers,
)
from discourse_probe.tasks.scores import Outline
from discourse_probe.tasks.shape import Addresses, Answers, Head, Shape
from discourse_probe.tasks.surface import sentence_cues


@dataclass(frozen=True, slots=True)
class Order(Example):
    sentences: tuple[str, ...]
    order: tuple[int, ...]
    """``order[i]`` is where sentence i stood, from 0."""
    doc: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return self.sentences


class OrderShape(Shape):
    """Each sentence is an item, with a softmax over places. The score is the mean of Spearman's rho."""

    name = "order"
    task = "ordering"
    fields = list_fields = ("sentences", "order")
    max_tokens = (50,)
    crf = "permutations"
    lowest_score = -1.0
    breakdown = "by_sentences"
    rules_in_words = "chance, or the sentences as they are given or reversed"
    cues_in_words = (
        "each sentence's first two words, last word, edge characters, length, and overlap with the others"
    )

    def _example(self, row: Mapping[str, Any], doc: str | None) -> Order:
        sentences = checked_texts(row["sentences"], "sentences", 2)
        places = row["order"] if isinstance(row["order"], list) else []
        order = tuple(whole_number(place, "order") for place in places)
        if sorted(order) != list(range(len(sentences))):
            last = len(sentences) - 1
            raise Malformed(f'"order" must hold each of 0 to {last} once, but is {shown(row["order"])}')
        return Order(sentences, order, doc)

    def stand_in_answer(self, row: Mapping[str, Any]) -> list[int]:
        return list(range(len(row["sentences"]))) if isinstance(row["sentences"], list) else []

    def obstacle(self, train: Sequence[Order]) -> str | None:
        if all(list(example.order) == sorted(example.order) for example in train):
            return (
                "every training example is already in order. Shuffle the sentences, and say where each stood"
            )
        return None

    def doubts(self, splits: Splits) -> list[str]:
        longest = max((len(example.texts) for example in splits["train"]), default=0)
        found = []
        for split in ("dev", "test"):
            longer = sum(len(example.texts) > longest for example in splits[split])
            if longer:
                count = counted(longer, f"{split} example")
                found.append(
                    f"{count} with more than train's {longest} sentences: the later places were never learned."
                )
        return found

    def categories(self, example: Order) -> list[str]:
        return [f"{len(example.order)} sentences"]

    def trivial_score(self, train: Sequence[Order], examples: Sequence[Order]) -> tuple[str, float]:
        return "a random order", 0.0

    def answer(self, example: Order, address: Address) -> list[int]:
        return list(example.order)

    def labels(self, train: Sequence[list[int]]) -> range:
        return range(max(map(len, train), default=0))

    def build_items(
        self, head: Head, examples: Sequence[Order], addresses: Sequence[Address], gold: list[list[int]]
    ) -> Items:
        return one_line_each(addresses, gold, gold)

    def allowed_outputs(self, head: Head, items: Items) -> Ints | None:
        return np.repeat(items.sizes, items.sizes) if head.settings.order_likelihood else None

    def decode(self, head: Head, items: Items, logits: Logits) -> list[list[int]]:
        from scipy.optimize import linear_sum_assignment
        from scipy.special import softmax

        # Every order uses each sentence once, so the largest sum of logits has the largest probability.
        gains = _for_all_places(items, logits.astype(np.float64))
        if not head.settings.order_likelihood:
            beyond = np.arange(gains.shape[1]) >= np.repeat(items.sizes, items.sizes)[:, None]
            gains = softmax(np.where(beyond, -np.inf, gains), axis=1)
        gains += 1e-12 * tie_breakers(gains.size).reshape(gains.shape)
        orders = []
        for start, end in pairwise(items.bounds.tolist()):
            _, places = linear_sum_assignment(gains[start:end, : end - start], maximize=True)
            orders.append(places.tolist())
        return orders

    def nats(self, items: Items, logits: Doubles) -> float:
        """Sentence after sentence, each among the places that are still free."""
        logits = _for_all_places(items, logits)
        taken_by = np.full((len(items.gold), logits.shape[1]), -1)
        example_of_item = np.repeat(np.arange(len(items.gold)), items.sizes)
        taken_by[example_of_item, items.targets] = np.arange(len(items))
        free = taken_by[example_of_item] >= np.arange(len(items))[:, None]
        return cross_entropy(np.where(free, logits, -np.inf), items.targets)

    def control_answers(self, examples: Splits, addresses: Addresses, train: Items) -> Answers:
        """The sentences go in the order of their key words' ranks."""
        key_words = KeyWords(text for example in examples["train"] for text in example.texts)
        return {split: [key_words.ranks(example.texts) for example in examples[split]] for split in examples}

    def word_bags(self, head: Head, example: Order, address: Address) -> list[list[str]]:
        return [words(sentence) for sentence in example.sentences]

    def surface_cues(self, head: Head, example: Order, address: Address) -> list[list[str]]:
        return sentence_cues(example.sentences)

    def trivial_rules(
        self, outlines: Sequence[Outline], train: Counter[str]
    ) -> Iterator[tuple[str, list[Any]]]:
        unmoved = [list(range(len(outline["gold"]))) for outline in outlines]
        yield "given_order", unmoved
        yield "reversed_order", [order[::-1] for order in unmoved]

    def main_metric(self, answers: Answers) -> str:
        return "spearman"

    def example_scores(
        self, metric: str, gold: Sequence[list[int]], predictions: Sequence[list[int]]
    ) -> Doubles:
        sizes = np.array([len(order) for order in gold])
        distances = np.fromiter(chain(*gold), float) - np.fromiter(chain(*predictions), float)
        squares = np.add.reduceat(distances**2, sizes.cumsum() - sizes)
        return np.asarray(1 - 6 * squares / (sizes * (sizes**2 - 1.0)))

    def _lengths(self, outlines: Sequence[Outline]) -> list[int]:
        return [len(outline["gold"]) for outline in outlines]

    def unpredictable(self, head: Head, example: Order) -> str | None:
        if len(example.order) > len(head.labels):
            return f"has {len(example.order)} sentences, and this probe has learned places for {len(head.labels)}"
        return None


def _for_all_places(items: Items, logits: Doubles) -> Doubles:
    """Add logits for the places beyond the longest training example. They are the same for every sentence."""
    return np.pad(logits, [(0, 0), (0, max(0, int(items.sizes.max()) - logits.shape[1]))])


SHAPE = OrderShape()
