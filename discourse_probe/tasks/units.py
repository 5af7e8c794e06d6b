"""The shape ``units``: a document, cut into its discourse units."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Any

import numpy as np

from discourse_probe.tasks.controls import RECURS, deal_labels
from discourse_probe.tasks.decoding import Decoder
from discourse_probe.tasks.examples import Answers, Example, Examples
from discourse_probe.tasks.fields import Malformed, Row, checked_texts
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Addresses, Doubles, ItemBuilder, Items, Logits
from discourse_probe.tasks.metrics import Metrics, Outlines, Rules, Scores, Sums, answers_of, ratio
from discourse_probe.tasks.reading import Reader
from discourse_probe.tasks.shape import Shape
from discourse_probe.tasks.surface import gap_cues

Boundaries = Sequence[float]
"""Each boundary within a document, as the number of tokens before it."""


@dataclass(frozen=True, slots=True)
class Units(Example):
    units: tuple[str, ...]
    """The units concatenate to exactly the text."""
    doc: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return ("".join(self.units),)

    @property
    def pieces(self) -> tuple[str, ...]:
        return self.units


class UnitsReader(Reader):
    fields = list_fields = ("units",)
    pooling = "tokens"
    takes_other_poolings = False
    per_token = is_document = True

    def _example(self, row: Row, doc: str | None) -> Units:
        units = checked_texts(row["units"], "units", 1)
        if not any(unit.strip() for unit in units):
            raise Malformed('"units" holds no text')
        return Units(units, doc)

    def answer(self, example: Units, address: Address) -> list[float]:
        return token_boundaries(example.units, address["offsets"])

    def stand_in_answer(self, row: Row) -> object:
        return row.get("units")

    def obstacle(self, train: Sequence[Units]) -> str | None:
        if all(len(example.units) == 1 for example in train):
            return "no training document has a boundary. The minimum is one document of 2 units"
        return None


class UnitsItems(ItemBuilder):
    """Item i of a document is the place after its token i."""

    loss = "sigmoid"
    batch_size = finetuning_batch_size = 2
    crf = "chain"
    has_classes = True

    def reach(self, head: Head) -> int:
        return 2 if head.settings.both_sides else 1

    def build(
        self, head: Head, examples: Sequence[Units], addresses: Sequence[Address], gold: list[Boundaries]
    ) -> Items:
        lengths = [len(address["offsets"]) for address in addresses]
        targets = []
        for length, boundaries in zip(lengths, gold, strict=True):
            places = np.arange(1, length + 2 - self.reach(head))
            targets.append(np.isin(places, boundaries).astype(int).tolist())
        items = Items.from_targets(addresses, targets, gold)
        return items.on_lines(lengths, *(items.positions + side for side in range(self.reach(head))))

    def control_answers(self, examples: Examples, addresses: Addresses, train: Items) -> Answers:
        """A boundary follows every token of some types."""
        counts = Counter(token for address in addresses["train"] for token in address["tokens"])
        ends_unit = deal_labels(counts, Counter(train.targets.tolist()))
        marked = {token for token in counts if ends_unit[token] and counts[token] >= RECURS}

        def boundaries(address: Address) -> Boundaries:
            return [place for place, token in enumerate(address["tokens"][:-1], 1) if token in marked]

        return {split: list(map(boundaries, addresses[split])) for split in addresses}

    def word_bags(self, head: Head, example: Units, address: Address) -> list[list[str]]:
        tokens, reach, bags = address["tokens"], self.reach(head), []
        for first in range(len(tokens) + 1 - reach):
            bags.append([f"{side} {tokens[first + side]}" for side in range(reach)])
        return bags

    def surface_cues(self, head: Head, example: Units, address: Address) -> list[list[str]]:
        ends = [end for _, end in address["offsets"]]
        return gap_cues(example.texts[0], ends[: max(0, len(ends) + 1 - self.reach(head))])


class UnitsDecoder(Decoder):
    answer_key = "units"

    def decode(self, head: Head, items: Items, logits: Logits) -> list[list[int]]:
        # The place after the last token is an item only where one side is read, and is never a boundary.
        after_last_token = 0 if head.settings.both_sides else 1
        predictions = []
        for start, end in pairwise(items.bounds.tolist()):
            is_boundary = logits[start : max(start, end - after_last_token), 0] > 0
            predictions.append((np.flatnonzero(is_boundary) + 1).tolist())
        return predictions

    def nats(self, items: Items, logits: Doubles) -> float:
        return float(np.logaddexp(0, np.where(items.targets, -1, 1) * logits[:, 0]).sum())

    def readable(self, example: Units, address: Address | None, answer: Boundaries) -> Any:
        """The units, where the tokens are known. A boundary within a token is shown after that token."""
        if address is None:
            return answer
        [text] = example.texts
        ends = [address["offsets"][math.ceil(before) - 1][1] for before in answer]
        cuts = sorted({0, *(end for end in ends if end < len(text.rstrip())), len(text)})
        return [text[start:end] for start, end in pairwise(cuts)]

    def prediction_record(
        self, head: Head, example: Units, address: Address, prediction: list[int], logits: Doubles
    ) -> dict[str, Any]:
        record = super().prediction_record(head, example, address, prediction, logits)
        return {"text": example.texts[0], **record}


class UnitsMetrics(Metrics):
    """The score is the mean of the documents' span F1."""

    metric = "span_f1"
    baselines = ("majority",)
    rules_in_words = "no boundaries"

    def example_scores(
        self, metric: str, gold: Sequence[Boundaries], predictions: Sequence[Boundaries]
    ) -> Doubles:
        return np.array([span_f1(right, guess) for right, guess in zip(gold, predictions, strict=True)])

    def scores(
        self, metric: str, outlines: Outlines, predictions: Sequence[Boundaries], sums: Sums
    ) -> Scores:
        gold, counts = answers_of(outlines), []
        for right, guess in zip(gold, predictions, strict=True):
            counts.append([len(set(right) & set(guess)), len(right), len(guess)])
        matched, real, predicted = np.array(counts, dtype=float).T
        return Scores(
            {
                metric: self.main_score(metric, gold, predictions, sums),
                "boundary_f1": ratio(2 * matched, real + predicted, sums),
                "boundary_precision": ratio(matched, predicted, sums),
                "boundary_recall": ratio(matched, real, sums),
            }
        )

    def trivial_rules(self, outlines: Outlines, train: Counter[str]) -> Rules:
        yield "majority", [[] for _ in outlines]

    def trivial_score(self, train: Sequence[Units], examples: Sequence[Units]) -> tuple[str, float]:
        return "no boundaries", fmean(len(example.units) == 1 for example in examples)


def span_f1(gold: Boundaries, predicted: Boundaries) -> float:
    """F1 of the exactly matching segments of one document."""
    right = set(pairwise([-np.inf, *gold, np.inf]))
    guess = set(pairwise([-np.inf, *predicted, np.inf]))
    return 2 * len(right & guess) / (len(right) + len(guess))


def token_boundaries(units: Sequence[str], offsets: Sequence[Sequence[int]]) -> list[float]:
    """Each boundary between units, as the number of tokens before it.

    A boundary that lies inside a token gets a fraction, which no prediction can match. Boundaries with no token on
    one side are left out, and so is a second one between the same two tokens.
    """
    starts = list(accumulate((start for start, _ in offsets), max))
    text = "".join(units)
    boundaries: set[float] = set()
    for cut in accumulate(map(len, units[:-1])):
        # White space may belong to the token on either side, or be tokens of its own.
        low = high = cut
        while low > 0 and text[low - 1].isspace():
            low -= 1
        while high < len(text) and text[high].isspace():
            high += 1
        before = bisect_left(starts, low)
        if before and offsets[before - 1][1] > high:
            start, end = offsets[before - 1]
            boundaries.add(before - 1 + (low - start) / (end - start))
        elif 0 < before < len(offsets):
            boundaries.add(before)
    return sorted(boundaries)


_CUES = "the characters and words beside each gap, and its distance from punctuation"
SHAPE = Shape("units", "segmentation", UnitsReader(), UnitsItems(), UnitsDecoder(), UnitsMetrics(_CUES))
