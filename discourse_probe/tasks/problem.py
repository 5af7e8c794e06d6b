"""A problem: one dataset as a probe sees it."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from discourse_probe.tasks.examples import Answers, Examples
from discourse_probe.tasks.heads import Head, HeadSettings
from discourse_probe.tasks.items import Addresses, Doubles, Ints, Items, Logits
from discourse_probe.tasks.metrics import Outline, whole_sample
from discourse_probe.tasks.shape import Shape

ALL = "all"


class Problem:
    """The items of each split, and how a probe's logits for them are decoded and scored."""

    is_for_code = False
    """Whether its probes send a block of an online code. Then dev's loss chooses among them, and not its metric."""

    def __init__(
        self,
        shape: Shape,
        examples: Examples,
        addresses: Addresses,
        vectors_per_line: int,
        settings: HeadSettings,
        *,
        labels: Sequence[Any] | None = None,
        select: str | None = None,
        balanced: bool = False,
    ) -> None:
        """``labels`` are those of a probe that is already trained.

        ``select`` is the metric that dev maximises, if not the main one. ``balanced`` weighs the classes equally.
        """
        answers = {}
        for split in examples:
            answers[split] = list(map(shape.reading.answer, examples[split], addresses[split]))
        self.shape, self.select, self.balanced = shape, select, balanced
        self._set_head(Head(labels or shape.items.labels(answers["train"]), settings))
        self.metric = shape.metrics.main_metric(answers)
        self.vectors_per_line = vectors_per_line
        self.splits = self._items(examples, addresses, answers)

    def with_answers(self, examples: Examples, addresses: Addresses, answers: Answers) -> Self:
        """This problem with other answers, as a control task has."""
        other = copy.copy(self)
        other.splits = self._items(examples, addresses, answers)
        return other

    def undivided(self, examples: Examples, addresses: Addresses, head: Head) -> Self:
        """This problem with another head, and all its examples in one split, to be ``divided`` anew."""
        other = copy.copy(self)
        other._set_head(head)
        gold = [items.gold for items in self.splits.values()]
        other.splits = other._items(
            {ALL: list(chain(*examples.values()))},
            {ALL: list(chain(*addresses.values()))},
            {ALL: list(chain(*gold))},
        )
        return other

    def divided(self, splits: Mapping[str, Ints], pooled_with: Head | None = None) -> Self:
        """An ``undivided`` problem with these examples in each split.

        ``pooled_with`` is a head common to all the problems whose predictions will be scored together.
        """
        other = copy.copy(self)
        other.splits = {split: self.splits[ALL].take(examples) for split, examples in splits.items()}
        if pooled_with:
            other._decoding_head = self.shape.decoding.head_for_pooling(self.head, pooled_with)
        return other

    def for_other_items(self, shape: Shape, splits: dict[str, Items]) -> Self:
        """A problem of another shape, with the same head, on other items of the same table."""
        other = copy.copy(self)
        other.shape, other.splits, other.select = shape, splits, None
        other._set_head(self.head)
        other.metric = shape.metrics.main_metric({split: items.gold for split, items in splits.items()})
        return other

    def for_code(self, examples: Ints) -> Self:
        """This problem with only these training examples, and without the weights that would distort a code."""
        smaller = copy.copy(self)
        smaller.balanced, smaller.is_for_code = False, True
        smaller.splits = {**self.splits, "train": self.splits["train"].take(examples)}
        return smaller

    @property
    def rows(self) -> list[str]:
        """The cached rows of all splits, in the order of the table."""
        return [row for items in self.splits.values() for row in items.rows]

    def predict(self, items: Items, logits: Logits) -> list[Any]:
        return self.shape.decoding.decode(self._decoding_head, items, logits)

    def score(self, items: Items, predictions: Sequence[Any]) -> float:
        """The metric that dev maximises."""
        return self.score_answers(items.gold, predictions)

    def score_answers(self, gold: Sequence[Any], predictions: Sequence[Any]) -> float:
        if not self.select:
            return float(self.shape.metrics.example_scores(self.metric, gold, predictions).mean())
        outlines = [Outline(id="", doc=None, gold=answer) for answer in gold]
        scores = self.shape.metrics.scores(self.metric, outlines, predictions, whole_sample)
        return float(scores.metrics[self.select][0])

    def item_weights(self) -> Doubles | None:
        """Each training item's weight in the loss, or None if they are all 1. Their mean is 1."""
        if not self.balanced:
            return None
        _, classes, counts = np.unique(self.splits["train"].targets, return_inverse=True, return_counts=True)
        return np.asarray(len(classes) / len(counts) / counts[classes])

    def is_training_line(self) -> NDArray[np.bool_]:
        """For each line of the table, whether a scaling may be fitted on it."""
        train = self.splits["train"]
        is_training = np.zeros(max(items.offset + items.lines for items in self.splits.values()), dtype=bool)
        if train.is_whole:
            is_training[: train.lines] = True
        else:
            is_training[train.table_lines] = True
        return is_training

    def nats(self, items: Items, logits: Doubles) -> float:
        return self.shape.decoding.nats(items, logits)

    def uniform_bits(self, items: Items) -> float:
        """The length of the answers' code for a receiver who knows nothing."""
        return self.nats(items, np.zeros((len(items), self.outputs))) / math.log(2)

    def batch_bounds(self) -> Ints:
        """The runs of training items that a batch size counts."""
        train = self.splits["train"]
        return np.arange(len(train) + 1) if self.shape.items.batches_rows else train.bounds

    def allowed_outputs(self) -> Ints | None:
        return self.shape.items.allowed_outputs(self.head, self.splits["train"])

    def _set_head(self, head: Head) -> None:
        self.head = self._decoding_head = head
        self.outputs, self.reach = self.shape.items.outputs(head), self.shape.items.reach(head)

    def _items(self, examples: Examples, addresses: Addresses, answers: Answers) -> dict[str, Items]:
        splits, offset = {}, 0
        for split in examples:
            items = self.shape.items.build(self.head, examples[split], addresses[split], list(answers[split]))
            splits[split] = replace(items, offset=offset)
            offset += items.lines
        return splits
