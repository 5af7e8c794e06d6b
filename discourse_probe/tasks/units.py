"""The shape ``units``: a document, cut into its discourse units."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Any

import numpy as np

from discourse_probe.tasks.controls import RECURS, deal_labels
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.fields import Malformed, checked_texts
from discourse_probe.tasks.items import Address, Doubles, Items, Logits, one_line_each
from discourse_probe.tasks.scores import Outline, Scores, Sums, answers_of, ratio
from discourse_probe.tasks.shape import Addresses, Answers, Head, Shape
from discourse_probe.tasks.surface import gap_cues

Boundaries = Sequence[float]
"""Each boundary within a document, as the number of tokens before it."""


@dataclass(frozen=True, slots=True)
class Units(Example):
    units: tuple[str, ...]
    """They concatenate to exactly the text."""
    doc: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return ("".join(self.units),)

    @property
    def pieces(self) -> tuple[str, ...]:
        return self.units


class UnitsShape(Shape):
    """Item i of a document is the place after its token i. The score is the mean of the documents' span F1."""

    name = "units"
    task = "segmentation"
    fields = list_fields = ("units",)
    max_tokens = (512,)
    per_token = is_document = True
    loss = "sigmoid"
    batch_size = finetuning_batch_size = 2
    crf = "chain"
    has_classes = True
    baselines = ("majority",)
    rules_in_words = "no boundaries"
    cues_in_words = "the characters and words beside each gap, and its distance from punctuation"

    def _example(self, row: Mapping[str, Any], doc: str | None) -> Units:
        units = checked_texts(row["units"], "units", 1)
        if not any(unit.strip() for unit in units):
            raise Malformed('"units" holds no text')
        return Units(units, doc)

    def stand_in_answer(self, row: Mapping[str, Any]) -> object:
        return row.get("units")

    def obstacle(self, train: Sequence[Units]) -> str | None:
        if all(len(example.units) == 1 for example in train):
            return "no training document has a boundary. The minimum is one document of 2 units"
        return None

    def trivial_score(self, train: Sequence[Units], examples: Sequence[Units]) -> tuple[str, float]:
        return "no boundaries", fmean(len(example.units) == 1 for example in examples)

    def answer(self, example: Units, address: Address) -> list[float]:
        return token_boundaries(example.units, address["offsets"])

    def reach(self, head: Head) -> int:
        return 2 if head.settings.both_sides else 1

    def build_items(
        self, head: Head, examples: Sequence[Units], addresses: Sequence[Address], gold: list[Boundaries]
    ) -> Items:
        lengths = [len(address["offsets"]) for address in addresses]
        targets = []
        for length, boundaries in zip(lengths, gold, strict=True):
            places = np.arange(1, length + 2 - self.reach(head))
            targets.append(np.isin(places, boundaries).astype(int).tolist())
        items = one_line_each(addresses, targets, gold)
        skipped = np.repeat(np.cumsum([0, *lengths])[:-1] - items.bounds[:-1], items.sizes)
        return replace(items, lines=sum(lengths), first_line=items.first_line + skipped)

    def decode(self, head: Head, items: Items, logits: Logits) -> list[list[int]]:
        # The place after the last token is an item only where one side is read, and is never a boundary.
        after_last_token = 2 - self.reach(head)
        predictions = []
        for start, end in pairwise(items.bounds.tolist()):
            is_boundary = logits[start : max(start, end - after_last_token), 0] > 0
            predictions.append((np.flatnonzero(is_boundary) + 1).tolist())
        return predictions

    def nats(self, items: Items, logits: Doubles) -> float:
        return float(np.logaddexp(0, np.where(items.targets, -1, 1) * logits[:, 0]).sum())

    def control_answers(self, examples: Splits, addresses: Addresses, train: Items) -> Answers:
        """A boundary follows every token of some types."""
        counts = Counter(token for address in addresses["train"] for token in address["tokens"])
        ends_unit = deal_labels(counts, Counter(train.targets.tolist()))
        marked = {token for token in counts if ends_unit[token] and counts[token] >= RECURS}
        answers: dict[str, list[Any]] = {split: [] for split in addresses}
        for split in addresses:
            for address in addresses[split]:
                tokens = address["tokens"][:-1]
                answers[split].append([place for place, token in enumerate(tokens, 1) if token in marked])
        return answers

    def word_bags(self, head: Head, example: Units, address: Address) -> list[list[str]]:
        tokens, reach, bags = address["tokens"], self.reach(head), []
        for first in range(len(tokens) + 1 - reach):
            bags.append([f"{side} {tokens[first + side]}" for side in range(reach)])
        return bags

    def surface_cues(self, head: Head, example: Units, address: Address) -> list[list[str]]:
        ends = [end for _, end in address["offsets"]]
        return gap_cues(example.texts[0], ends[: max(0, len(ends) + 1 - self.reach(head))])

    def main_metric(self, answers: Answers) -> str:
        return "span_f1"

    def example_scores(
        self, metric: str, gold: Sequence[Boundaries], predictions: Sequence[Boundaries]
    ) -> Doubles:
        return np.array([span_f1(right, given) for right, given in zip(gold, predictions, strict=True)])

    def scores(
        self, metric: str, outlines: Sequence[Outline], predictions: Sequence[Boundaries], sums: Sums
    ) -> Scores:
        gold, counts = answers_of(outlines), []
        for right, given in zip(gold, predictions, strict=True):
            counts.append([len(set(right) & set(given)), len(right), len(given)])
        matched, real, predicted = np.array(counts, dtype=float).T
        return Scores(
            {
                metric: self.main_score(metric, gold, predictions, sums),
                "boundary_f1": ratio(2 * matched, real + predicted, sums),
                "boundary_precision": ratio(matched, predicted, sums),
                "boundary_recall": ratio(matched, real, sums),
            }
        )

    def trivial_rules(
        self, outlines: Sequence[Outline], train: Counter[str]
    ) -> Iterator[tuple[str, list[Any]]]:
        yield "majority", [[] for _ in outlines]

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
        units = self.readable(example, address, prediction)
        return {"text": example.texts[0], **super().prediction_record(head, example, address, units, logits)}


def span_f1(gold: Boundaries, predicted: Boundaries) -> float:
    """F1 of the exactly matching segments of one document."""
    right = set(pairwise([-np.inf, *gold, np.inf]))
    given = set(pairwise([-np.inf, *predicted, np.inf]))
    return 2 * len(right & given) / (len(right) + len(given))


def token_boundaries(units: Sequence[str], offsets: Sequence[Sequence[int]]) -> list[float]:
    """Each boundary between units, as the number of tokens before it.

    One that lies inside a token gets a fraction, which no prediction can match. Boundaries with no token on
    one side are left out, and so is a second one between the same two tokens.
    """
    starts = list(accumulate((start for start, _ in offsets), max))
    text = "".join(units)
    found: set[float] = set()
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
            found.add(before - 1 + (low - start) / (end - start))
        elif 0 < before < len(offsets):
            found.add(before)
    return sorted(found)


SHAPE = UnitsShape()
