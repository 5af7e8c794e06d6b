"""The shape ``order``: shuffled sentences, and where each stood."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from discourse_probe.log import counted
from discourse_probe.tasks.controls import KeyWords, words
from discourse_probe.tasks.decoding import Decoder, cross_entropy, tie_breakers
from discourse_probe.tasks.examples import Answers, Example, Examples, Splits
from discourse_probe.tasks.fields import Malformed, Row, checked_texts, shown, whole_number
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Addresses, Doubles, Ints, ItemBuilder, Items, Logits
from discourse_probe.tasks.metrics import Metrics, Outlines, Rules
from discourse_probe.tasks.reading import Reader
from discourse_probe.tasks.shape import Shape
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


class OrderReader(Reader):
    fields = list_fields = ("sentences", "order")
    max_tokens = (50,)

    def _example(self, row: Row, doc: str | None) -> Order:
        sentences = checked_texts(row["sentences"], "sentences", 2)
        places = row["order"] if isinstance(row["order"], list) else []
        order = tuple(whole_number(place, "order") for place in places)
        if sorted(order) != list(range(len(sentences))):
            last = len(sentences) - 1
            raise Malformed(f'"order" must hold each of 0 to {last} once, but is {shown(row["order"])}')
        return Order(sentences, order, doc)

    def stand_in_answer(self, row: Row) -> list[int]:
        return list(range(len(row["sentences"]))) if isinstance(row["sentences"], list) else []

    def obstacle(self, train: Sequence[Order]) -> str | None:
        if all(list(example.order) == sorted(example.order) for example in train):
            return (
                "every training example is already in order. Shuffle the sentences, and say where each stood"
            )
        return None

    def doubts(self, splits: Splits) -> list[str]:
        longest = max((len(example.texts) for example in splits["train"]), default=0)
        notes = []
        for split in ("dev", "test"):
            longer = sum(len(example.texts) > longest for example in splits[split])
            if longer:
                count = counted(longer, f"{split} example")
                notes.append(
                    f"{count} with more than train's {longest} sentences: the later places were never learned."
                )
        return notes

    def categories(self, example: Order) -> list[str]:
        return [f"{len(example.order)} sentences"]


class OrderItems(ItemBuilder):
    """Each sentence is an item, with a softmax over places."""

    crf = "permutations"

    def labels(self, train: Sequence[list[int]]) -> range:
        return range(max(map(len, train), default=0))

    def build(
        self, head: Head, examples: Sequence[Order], addresses: Sequence[Address], gold: list[list[int]]
    ) -> Items:
        return Items.from_targets(addresses, gold, gold)

    def allowed_outputs(self, head: Head, items: Items) -> Ints | None:
        return np.repeat(items.sizes, items.sizes) if head.settings.order_likelihood else None

    def control_answers(self, examples: Examples, addresses: Addresses, train: Items) -> Answers:
        """The sentences go in the order of their key words' ranks."""
        key_words = KeyWords(text for example in examples["train"] for text in example.texts)
        return {split: [key_words.ranks(example.texts) for example in examples[split]] for split in examples}

    def word_bags(self, head: Head, example: Order, address: Address) -> list[list[str]]:
        return [words(sentence) for sentence in example.sentences]

    def surface_cues(self, head: Head, example: Order, address: Address) -> list[list[str]]:
        return sentence_cues(example.sentences)


class OrderDecoder(Decoder):
    answer_key = "order"

    def decode(self, head: Head, items: Items, logits: Logits) -> list[list[int]]:
        from scipy.optimize import linear_sum_assignment
        from scipy.special import softmax

        # Every order uses each sentence once, so the largest sum of logits has the largest probability.
        gains = for_all_places(items, logits.astype(np.float64))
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
        logits = for_all_places(items, logits)
        taken_by = np.full((len(items.gold), logits.shape[1]), -1)
        taken_by[items.example_numbers, items.targets] = np.arange(len(items))
        free = taken_by[items.example_numbers] >= np.arange(len(items))[:, None]
        return cross_entropy(np.where(free, logits, -np.inf), items.targets)

    def obstacle(self, head: Head, example: Order) -> str | None:
        if len(example.order) > len(head.labels):
            return f"has {len(example.order)} sentences, and this probe has learned places for {len(head.labels)}"
        return None


class OrderMetrics(Metrics):
    """The score is the mean of the examples' Spearman's rho."""

    metric = "spearman"
    lowest_score = -1.0
    breakdown = "by_sentences"
    rules_in_words = "chance, or the sentences as they are given or reversed"

    def example_scores(
        self, metric: str, gold: Sequence[list[int]], predictions: Sequence[list[int]]
    ) -> Doubles:
        sizes = np.array([len(order) for order in gold])
        distances = np.fromiter(chain(*gold), float) - np.fromiter(chain(*predictions), float)
        squares = np.add.reduceat(distances**2, sizes.cumsum() - sizes)
        return np.asarray(1 - 6 * squares / (sizes * (sizes**2 - 1.0)))

    def _lengths(self, outlines: Outlines) -> list[int]:
        return [len(outline["gold"]) for outline in outlines]

    def trivial_rules(self, outlines: Outlines, train: Counter[str]) -> Rules:
        unmoved = [list(range(len(outline["gold"]))) for outline in outlines]
        yield "given_order", unmoved
        yield "reversed_order", [order[::-1] for order in unmoved]

    def trivial_score(self, train: Sequence[Order], examples: Sequence[Order]) -> tuple[str, float]:
        return "a random order", 0.0


def for_all_places(items: Items, logits: Doubles) -> Doubles:
    """Add logits for the places beyond the longest training example. They are the same for every sentence."""
    return np.pad(logits, [(0, 0), (0, max(0, int(items.sizes.max()) - logits.shape[1]))])


_CUES = "each sentence's first two words, last word, edge characters, length, and overlap with the others"
SHAPE = Shape("order", "ordering", OrderReader(), OrderItems(), OrderDecoder(), OrderMetrics(_CUES))
