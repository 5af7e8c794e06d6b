"""Ordering as a choice: the true order against a few shuffles. A model's likelihood cannot try every order.

The true order is always on offer, so a rank correlation would flatter. The metric is how often it is chosen.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, pairwise

import numpy as np

from discourse_probe.files.digests import digest
from discourse_probe.tasks import order
from discourse_probe.tasks.decoding import tie_breakers
from discourse_probe.tasks.examples import Splits
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Doubles, Items, Logits
from discourse_probe.tasks.metrics import Metrics, Outlines

SHUFFLES = 5
"""Three sentences have just so many."""


def candidate_orders(true_order: Sequence[int]) -> list[list[int]]:
    """The true order and distinct shuffles, sorted. They are seeded by the true order, and the same for any model."""
    size, orders = len(true_order), {tuple(true_order)}
    for draw in count():
        if len(orders) == _candidate_count(size):
            break
        orders.add(tuple(sorted(range(size), key=lambda place: digest([list(true_order), draw, place]))))
    return sorted(map(list, orders))


def _candidate_count(sentences: int) -> int:
    return min(SHUFFLES + 1, math.factorial(sentences))


class OrderChoiceReader(order.OrderReader):
    def doubts(self, splits: Splits) -> list[str]:
        """No places are learned, so an example may be longer than any in train."""
        return []


class OrderChoiceDecoder(order.OrderDecoder):
    """The surface baseline chooses among the same candidates as the model."""

    def decode(self, head: Head, items: Items, logits: Logits) -> list[list[int]]:
        gains = order.for_all_places(items, logits.astype(np.float64))
        gains += 1e-12 * tie_breakers(gains.size).reshape(gains.shape)
        chosen = []
        for (start, end), true_order in zip(pairwise(items.bounds.tolist()), items.gold, strict=True):
            candidates = candidate_orders(true_order)
            totals = gains[np.arange(start, end), np.array(candidates)].sum(axis=1)
            chosen.append(candidates[int(totals.argmax())])
        return chosen


class OrderChoiceMetrics(Metrics):
    metric = "shuffle_accuracy"

    def chance_scores(self, outlines: Outlines) -> Doubles:
        return np.array([1 / _candidate_count(len(outline["gold"])) for outline in outlines])

    def trivial_score(
        self, train: Sequence[order.Order], examples: Sequence[order.Order]
    ) -> tuple[str, float]:
        return "chance", float(np.mean([1 / _candidate_count(len(example.order)) for example in examples]))


SHAPE = replace(
    order.SHAPE,
    name="order_choice",
    variant="against shuffles",
    reading=OrderChoiceReader(),
    decoding=OrderChoiceDecoder(),
    metrics=OrderChoiceMetrics(order.SHAPE.metrics.cues_in_words),
)
