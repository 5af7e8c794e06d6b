"""What a probe learns and how it is scored, for each shape of example.

A probe classifies *items*: a pair, a candidate, a sentence, or a place between tokens. Each reads one or two
neighbouring lines of its split's table of features.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from discourse_probe.data.examples import Choice, Example, Order, Pair, Units
from discourse_probe.probing import metrics
from discourse_probe.probing.boundaries import token_boundaries
from discourse_probe.probing.metrics import Ints
from discourse_probe.protocols import HeadSettings
from discourse_probe.store.catalog import Address
from discourse_probe.tasks import Shape

Logits = NDArray[np.float32]
"""``[items, outputs]``"""


@dataclass(frozen=True)
class Items:
    """The items of one split."""

    rows: list[str]
    """The cached rows whose vectors make up the table."""
    lines: int
    """The length of the table."""
    first_line: Ints
    targets: Ints
    bounds: Ints
    """Example i has the items ``bounds[i]:bounds[i + 1]``."""
    gold: list[Any]
    """Each example's right answer, in the form of a prediction."""

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def sizes(self) -> Ints:
        return np.diff(self.bounds)


class Problem(ABC):
    metric: ClassVar[str]
    binary: ClassVar[bool] = False
    """One sigmoid output, not a softmax."""
    outputs = 1
    reach = 1
    """The lines of the table that an item reads."""
    vectors_per_line = 1

    def __init__(
        self,
        examples: Mapping[str, Sequence[Example]],
        addresses: Mapping[str, Sequence[Address]],
        pooling: str,
        heads: HeadSettings,
    ) -> None:
        self._heads = heads
        self._prepare(examples, pooling)
        self.splits = {split: self._items(examples[split], addresses[split]) for split in examples}

    @abstractmethod
    def _prepare(self, examples: Mapping[str, Sequence[Any]], pooling: str) -> None:
        """Size the head."""

    @abstractmethod
    def _items(self, examples: Sequence[Any], addresses: Sequence[Address]) -> Items: ...

    @abstractmethod
    def predict(self, items: Items, logits: Logits) -> list[Any]:
        """A prediction for each example."""

    @abstractmethod
    def score(self, items: Items, predictions: Sequence[Any]) -> float:
        """The main metric."""

    def other_scores(self, items: Items, predictions: Sequence[Any]) -> dict[str, float]:
        return {}

    def batch_bounds(self) -> Ints:
        """The runs of training items that a batch size counts."""
        return self.splits["train"].bounds

    def allowed_outputs(self) -> Ints | None:
        """For each training item, how many of the outputs its softmax runs over, where that is not all."""
        return None


def _laid_out(addresses: Sequence[Address], targets: Sequence[Sequence[int]], gold: list[Any]) -> Items:
    """Items with a line each."""
    flat = np.array([target for some in targets for target in some], dtype=np.int64)
    rows = [row for address in addresses for row in address["rows"]]
    return Items(rows, len(flat), np.arange(len(flat)), flat, np.cumsum([0, *map(len, targets)]), gold)


def _accuracy(items: Items, predictions: Sequence[Any]) -> float:
    return sum(ours == right for ours, right in zip(predictions, items.gold, strict=True)) / len(predictions)


def _tie_breakers(count: int) -> NDArray[np.float64]:
    """Fixed noise. Without it, a probe that knows nothing is right whenever the answer comes first."""
    return (np.random.PCG64(0).random_raw(count) >> np.uint64(11)) / 2.0**53


class Pairs(Problem):
    metric = "accuracy"

    def _prepare(self, examples: Mapping[str, Sequence[Pair]], pooling: str) -> None:
        self.labels = sorted({example.label for example in examples["train"]})
        self.outputs = len(self.labels)
        self.vectors_per_line = 2 if pooling == "mean" else 1

    def _items(self, examples: Sequence[Pair], addresses: Sequence[Address]) -> Items:
        codes = {label: code for code, label in enumerate(self.labels)}
        return _laid_out(addresses, [[codes.get(e.label, -1)] for e in examples], [e.label for e in examples])

    def predict(self, items: Items, logits: Logits) -> list[str]:
        return [self.labels[code] for code in logits.argmax(axis=1).tolist()]

    def score(self, items: Items, predictions: Sequence[str]) -> float:
        return _accuracy(items, predictions)

    def other_scores(self, items: Items, predictions: Sequence[str]) -> dict[str, float]:
        gold, predicted = np.unique([items.gold, predictions], return_inverse=True)[1].reshape(2, -1)
        return {"macro_f1": metrics.macro_f1(gold, predicted)}


class Choices(Problem):
    metric = "accuracy"
    binary = True

    def _prepare(self, examples: Mapping[str, Sequence[Choice]], pooling: str) -> None:
        self.vectors_per_line = 2 if pooling == "mean" else 1

    def _items(self, examples: Sequence[Choice], addresses: Sequence[Address]) -> Items:
        targets = [[int(index == e.answer) for index in range(len(e.candidates))] for e in examples]
        return _laid_out(addresses, targets, [e.answer for e in examples])

    def batch_bounds(self) -> Ints:
        return np.arange(len(self.splits["train"]) + 1)

    def predict(self, items: Items, logits: Logits) -> list[int]:
        example = np.repeat(np.arange(len(items.gold)), items.sizes)
        ranked = np.lexsort((_tie_breakers(len(items)), -logits[:, 0], example))
        return cast(list[int], (ranked[items.bounds[:-1]] - items.bounds[:-1]).tolist())

    def score(self, items: Items, predictions: Sequence[int]) -> float:
        return _accuracy(items, predictions)


class Orders(Problem):
    metric = "spearman"

    def _prepare(self, examples: Mapping[str, Sequence[Order]], pooling: str) -> None:
        self.outputs = max(len(example.order) for split in examples.values() for example in split)

    def _items(self, examples: Sequence[Order], addresses: Sequence[Address]) -> Items:
        return _laid_out(addresses, [e.order for e in examples], [list(e.order) for e in examples])

    def allowed_outputs(self) -> Ints | None:
        sizes = self.splits["train"].sizes
        return np.repeat(sizes, sizes) if self._heads.order_likelihood else None

    def predict(self, items: Items, logits: Logits) -> list[list[int]]:
        from scipy.optimize import linear_sum_assignment
        from scipy.special import softmax

        # Every order uses each sentence once, so the largest sum of logits has the largest probability.
        gains = logits.astype(np.float64)
        if not self._heads.order_likelihood:
            beyond = np.arange(self.outputs) >= np.repeat(items.sizes, items.sizes)[:, None]
            gains = softmax(np.where(beyond, -np.inf, gains), axis=1)
        gains += 1e-12 * _tie_breakers(gains.size).reshape(gains.shape)
        return [
            linear_sum_assignment(gains[start:end, : end - start], maximize=True)[1].tolist()
            for start, end in pairwise(items.bounds.tolist())
        ]

    def score(self, items: Items, predictions: Sequence[list[int]]) -> float:
        flat = np.array([place for order in predictions for place in order])
        return float(metrics.spearman(items.targets, flat, items.bounds).mean())


class Boundaries(Problem):
    """Item i of a document stands for the place after its token i."""

    metric = "span_f1"
    binary = True

    def _prepare(self, examples: Mapping[str, Sequence[Units]], pooling: str) -> None:
        self.reach = 2 if self._heads.both_sides else 1

    def _items(self, examples: Sequence[Units], addresses: Sequence[Address]) -> Items:
        tokens = [len(address["offsets"]) for address in addresses]
        gold = [token_boundaries(e.units, a["offsets"]) for e, a in zip(examples, addresses, strict=True)]
        targets = [
            np.isin(np.arange(1, count + 2 - self.reach), cuts).astype(int).tolist()
            for count, cuts in zip(tokens, gold, strict=True)
        ]
        items = _laid_out(addresses, targets, gold)
        skipped = np.repeat(np.cumsum([0, *tokens])[:-1] - items.bounds[:-1], items.sizes)
        return replace(items, lines=sum(tokens), first_line=items.first_line + skipped)

    def predict(self, items: Items, logits: Logits) -> list[list[int]]:
        after_last_token = 2 - self.reach  # an item of its own only where one side is read; never a boundary
        return [
            (np.flatnonzero(logits[start : max(start, end - after_last_token), 0] > 0) + 1).tolist()
            for start, end in pairwise(items.bounds.tolist())
        ]

    def score(self, items: Items, predictions: Sequence[list[int]]) -> float:
        return float(np.mean([metrics.span_f1(*both) for both in zip(items.gold, predictions, strict=True)]))

    def other_scores(self, items: Items, predictions: Sequence[list[int]]) -> dict[str, float]:
        return {"boundary_f1": metrics.boundary_f1(items.gold, predictions)}


PROBLEMS: dict[Shape, type[Problem]] = {
    "pair": Pairs,
    "choice": Choices,
    "order": Orders,
    "units": Boundaries,
}
