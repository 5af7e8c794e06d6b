"""The second part of a shape: items, which are what a probe sees of the examples.

An item is a text, a pair, a candidate, a sentence, a word, or a place between tokens. It reads one line of its
split's table of features, or any two of its example's side by side, and the probe gives it a logit for each output.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, NotRequired, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from discourse_probe.tasks.examples import Answers, Examples
from discourse_probe.tasks.heads import Head

Ints = NDArray[np.int64]
Doubles = NDArray[np.float64]
Logits = NDArray[np.float32]
"""``[items, outputs]``"""


class Address(TypedDict):
    """Where an example's features are in the cache."""

    rows: list[str]
    offsets: NotRequired[list[list[int]]]
    """Where every token is stored: each token's first character and the one after its last."""
    tokens: NotRequired[list[int]]
    """Where every token is stored: each token's id."""
    lengths: NotRequired[list[int]]
    """Where the rows are spans of a document: each one's number of tokens."""
    views: NotRequired[list[list[int]]]
    """Where any two of many spans may be related: each one's tokens in the document, and those that all its windows
    hold. Both are a first token and the one after the last."""
    exceeds_window: NotRequired[bool]
    """Present where a window that the example was read in did not hold all of it."""
    cut: NotRequired[bool]
    """Whether the example lost tokens to the limits. The first release did not record that."""


Addresses = Mapping[str, Sequence[Address]]


@dataclass(frozen=True)
class Items:
    """The items of one split."""

    rows: list[str]
    """The cached rows whose vectors make up the table."""
    lines: int
    """The length of the table."""
    item_lines: Ints
    """``[items, reach]``: the lines that each item reads, counted within the split."""
    targets: NDArray[Any]
    """Each item's right output, or for a regression its right value. For links, a row of what is right."""
    bounds: Ints
    """Example i has the items ``bounds[i]:bounds[i + 1]``."""
    gold: list[Any]
    """Each example's right answer, in the form of a prediction."""
    offset: int = 0
    """The lines of the splits before this one."""
    is_whole: bool = True
    """False where the table has other examples' lines too."""
    tokens_by_line: Ints | None = None
    """For a tree, the length of each unit."""

    @classmethod
    def from_targets(
        cls,
        addresses: Sequence[Address],
        targets: Sequence[Sequence[float]],
        gold: list[Any],
        dtype: type = np.int64,
    ) -> Self:
        """Items from each example's targets, with a line for each item."""
        rows = [row for address in addresses for row in address["rows"]]
        bounds = np.cumsum([0, *map(len, targets)])
        flat_targets: NDArray[Any] = np.array(list(chain(*targets)), dtype)
        return cls(rows, len(flat_targets), np.arange(len(flat_targets))[:, None], flat_targets, bounds, gold)

    def on_lines(self, line_counts: Sequence[int], *sides: ArrayLike) -> Self:
        """The items on other lines. A side has a line for each item, counted within its example of ``line_counts``."""
        starts = np.cumsum([0, *line_counts])
        item_lines = np.column_stack(sides).astype(np.int64) + starts[self.example_numbers, None]
        return replace(self, lines=int(starts[-1]), item_lines=item_lines)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def sizes(self) -> Ints:
        """The number of items of each example."""
        return np.diff(self.bounds)

    @property
    def example_numbers(self) -> Ints:
        """The example of each item."""
        return np.repeat(np.arange(len(self.gold)), self.sizes)

    @property
    def positions(self) -> Ints:
        """Each item's number within its example."""
        return np.arange(len(self)) - self.bounds[self.example_numbers]

    @property
    def table_lines(self) -> Ints:
        """``[items, reach]``: the lines that each item reads, in the table of all splits."""
        return self.item_lines + self.offset

    def take(self, examples: Ints) -> "Items":
        """Some of the examples, still reading the whole table."""
        items, bounds = take_runs(self.bounds, examples)
        gold = [self.gold[example] for example in examples.tolist()]
        item_lines, targets = self.item_lines[items], self.targets[items]
        return replace(self, item_lines=item_lines, targets=targets, bounds=bounds, gold=gold, is_whole=False)


class ItemBuilder(ABC):
    """Makes the items of a shape: their targets for a probe, its control task and the trained baselines."""

    loss: Literal["softmax", "sigmoid", "squared_error"] = "softmax"
    batch_size = 64
    finetuning_batch_size = 32
    batches_rows = False
    """Whether a batch size counts rows, and not examples."""
    crf: Literal["chain", "tag_chain", "permutations"] | None = None
    """The conditional random field that fits the answers, if one does."""
    has_code_length = True
    has_classes = False
    """Whether the targets are classes, which ``--class-weight`` can balance."""
    has_constituents = False
    """Whether the answers are trees over spans of a document. A second probe labels their nodes."""
    has_links = False
    """Whether each item picks another item of its example. Only a probe that compares two can."""

    def labels(self, train: Sequence[Any]) -> Sequence[Any]:
        """The ``Head.labels`` for these training answers."""
        return (True,)

    def outputs(self, head: Head) -> int:
        return len(head.labels)

    def output_places(self, head: Head, among: Head) -> list[int]:
        """Where each output of a head stands among those of one with more labels."""
        return [among.labels.index(label) for label in head.labels]

    def reach(self, head: Head) -> int:
        """The number of lines that an item reads."""
        return 1

    @abstractmethod
    def build(
        self, head: Head, examples: Sequence[Any], addresses: Sequence[Address], gold: list[Any]
    ) -> Items:
        """The items of one split, whose examples have the answers ``gold``."""

    def classes_of(self, head: Head, items: Items) -> NDArray[Any]:
        """One class or number for each item, which a random erasure keeps its relation to."""
        return items.targets

    def allowed_outputs(self, head: Head, items: Items) -> Ints | None:
        """For each item, how many of the outputs its softmax runs over in training, where that is not all."""
        return None

    def feature_lines(self, example: Any, address: Address) -> Sequence[int] | None:
        """The lines of an example's table that ``load_features`` gives, where that is not all."""
        return None

    @abstractmethod
    def control_answers(self, examples: Examples, addresses: Addresses, train: Items) -> Answers:
        """The control task: answers that are a fixed random function of a word type."""

    @abstractmethod
    def word_bags(self, head: Head, example: Any, address: Address) -> list[list[str]]:
        """For the bag-of-words baseline, the words of each of an example's items."""

    @abstractmethod
    def surface_cues(self, head: Head, example: Any, address: Address) -> list[list[str]]:
        """What the surface baseline sees of each item besides its words: their edges, lengths and punctuation."""


def take_runs(bounds: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """The items of some of the runs that ``bounds`` marks, one run after another, and their new bounds."""
    sizes = np.diff(bounds)[chosen]
    ends = np.cumsum([0, *sizes.tolist()])
    return np.arange(ends[-1]) + np.repeat(bounds[chosen] - ends[:-1], sizes), ends
