"""What the shapes with one label for each example share: ``text`` and ``pair``, as classes or as numbers."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from discourse_probe.tasks.controls import KeyWords, deal_labels, two_text_bag, words
from discourse_probe.tasks.decoding import Decoder, softmax
from discourse_probe.tasks.examples import Answers, Example, Examples, Splits
from discourse_probe.tasks.fields import Row, checked_label, checked_number, checked_text, some_labels
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Addresses, Doubles, Ints, ItemBuilder, Items, Logits
from discourse_probe.tasks.metrics import Metrics, Outlines, Rules, Scores, Sums, answers_of, ratios
from discourse_probe.tasks.reading import Reader
from discourse_probe.tasks.surface import text_cues, two_text_cues

_MOST_TIED = 20
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")


class LabelledReader(Reader):
    """Reads the texts that ``placeholders`` names, and a label that is a class or for a regression a number."""

    example_type: Callable[..., Example]

    def __init__(self, *, is_regression: bool) -> None:
        self.is_regression = is_regression

    def _example(self, row: Row, doc: str | None) -> Example:
        texts = [checked_text(row[name], name) for name in self.placeholders]
        label = checked_number(row["label"]) if self.is_regression else checked_label(row["label"])
        return self.example_type(*texts, label, doc)

    def obstacle(self, train: Sequence[Any]) -> str | None:
        labels = {example.label for example in train}
        if self.is_regression and len(labels) == 1:
            return (
                f"every training example has the label {train[0].label:g}. A correlation needs them to vary"
            )
        if not self.is_regression and _are_measurements(labels) and len(labels) > max(10, len(train) / 5):
            return (
                f"its labels look like measurements, not classes: {len(train):,} training examples have "
                f"{len(labels):,} different numbers, such as {some_labels(labels)}. Add --regression"
            )
        return None

    def doubts(self, splits: Splits) -> list[str]:
        labels = {label for example in splits["train"] for label in example.classes}
        if _are_measurements(labels) and len(labels) > 5:
            return [
                f"The labels look like measurements, but each of the {len(labels):,} values counts as a class."
            ]
        if len(labels) > max(20, len(splits["train"]) / 2):
            return [
                f"Train has {len(labels):,} different labels: they look like measurements or texts, not classes."
            ]
        return []


class LabelledItems(ItemBuilder):
    """An example is one row and one item. Its control's label follows from the key word of its last text."""

    def control_answers(self, examples: Examples, addresses: Addresses, train: Items) -> Answers:
        key_words = KeyWords(example.texts[-1] for example in examples["train"])
        keys = {}
        for split in examples:
            keys[split] = [key_words.key_word(example.texts[-1]) for example in examples[split]]
        labels = deal_labels({"": 0} | Counter(keys["train"]), Counter(train.gold))
        return {split: [labels[key] for key in keys[split]] for split in keys}

    def word_bags(self, head: Head, example: Any, address: Address) -> list[list[str]]:
        texts = example.texts
        return [two_text_bag(*texts) if len(texts) == 2 else words(texts[0])]

    def surface_cues(self, head: Head, example: Any, address: Address) -> list[list[str]]:
        texts = example.texts
        return [two_text_cues(*texts) if len(texts) == 2 else text_cues(texts[0])]


class ClassItems(LabelledItems):
    has_classes = True

    def labels(self, train: Sequence[str]) -> list[str]:
        return sorted(set(train))

    def build(
        self, head: Head, examples: Sequence[Any], addresses: Sequence[Address], gold: list[str]
    ) -> Items:
        codes = {label: code for code, label in enumerate(head.labels)}
        return Items.from_targets(addresses, [[codes.get(label, -1)] for label in gold], gold)


class ClassDecoder(Decoder):
    def decode(self, head: Head, items: Items, logits: Logits) -> list[str]:
        return [head.labels[code] for code in logits.argmax(axis=1).tolist()]

    def _probabilities(self, head: Head, logits: Doubles) -> object:
        return dict(zip(head.labels, softmax(logits[0]), strict=True))


class ClassMetrics(Metrics):
    """The scores are accuracy and macro F1."""

    baselines: tuple[str, ...] = ("majority",)
    rules_in_words = "the commonest label of the training split or of the test split"
    breakdown = "by_label"

    def scores(self, metric: str, outlines: Outlines, predictions: Sequence[Any], sums: Sums) -> Scores:
        gold = answers_of(outlines)
        labels, codes = self._coded(gold, predictions)
        example_numbers = np.repeat(np.arange(len(gold)), list(map(self.weight, gold)))
        matches, totals = np.zeros((2, len(labels), len(gold)))
        np.add.at(matches, (codes[0], example_numbers), codes[0] == codes[1])
        np.add.at(totals, (codes, example_numbers), 1)
        terms = {label: (2 * matches[code], totals[code]) for code, label in enumerate(labels)}
        by_label = ratios(terms, sums)
        # A label that a replicate lacks keeps its F1. Rare labels are hard, so leaving it out would flatter.
        macro_f1 = np.mean([np.nan_to_num(f1, nan=f1[0]) for f1 in by_label.values()], axis=0)
        main_score = self.main_score(metric, gold, predictions, sums)
        return Scores({metric: main_score, "macro_f1": macro_f1}, by_label)

    def closeness(self, metric: str, gold: Any, prediction: Any) -> float:
        return float(gold == prediction)

    def part_sizes(self, outlines: Outlines) -> Counter[str]:
        return self.label_counts(answers_of(outlines))

    def label_counts(self, gold: Sequence[Any]) -> Counter[str]:
        return Counter(self._labels(gold))

    def confusion(self, gold: Sequence[Any], predictions: Sequence[Any]) -> dict[str, Any]:
        labels, codes = self._coded(gold, predictions)
        counts = np.zeros((len(labels), len(labels)), dtype=int)
        np.add.at(counts, tuple(codes), 1)
        return {"labels": labels, "counts": counts.tolist()}

    def trivial_rules(self, outlines: Outlines, train: Counter[str]) -> Rules:
        for name, label in majority_rules(train, self.part_sizes(outlines)):
            yield name, self._everywhere(label, answers_of(outlines))

    def trivial_score(self, train: Sequence[Any], examples: Sequence[Any]) -> tuple[str, float]:
        commonest = majority(Counter(example.label for example in train))
        return f"the majority, {commonest}", fmean(example.label == commonest for example in examples)

    def _labels(self, answers: Sequence[Any]) -> Sequence[str]:
        """The labels of some answers, one after another. An answer has as many as its ``weight``."""
        return answers

    def _everywhere(self, label: str, gold: Sequence[Any]) -> list[Any]:
        """The predictions that consist of one label."""
        return [label] * len(gold)

    def _coded(self, gold: Sequence[Any], predictions: Sequence[Any]) -> tuple[list[str], Ints]:
        """The labels in order, and their indices in two rows: the right labels', and the predicted ones'."""
        labels, codes = np.unique([self._labels(gold), self._labels(predictions)], return_inverse=True)
        return labels.tolist(), codes.reshape(2, -1)


def majority(counts: Mapping[str, int]) -> str | None:
    """The commonest label. A tie goes to the first in the alphabet."""
    return min(counts, key=lambda label: (-counts[label], label), default=None)


def majority_rules(train: Counter[str], tested: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each label that is, or ties for, the commonest: in train, and among the examples that are tested."""
    for name, counts in (("majority", train), ("own_majority", tested)):
        most = max(counts.values(), default=0)
        tied = [label for label in counts if counts[label] == most]
        for label in sorted(tied, key=lambda label: (-tested[label], label))[:_MOST_TIED]:
            yield name, label


def _are_measurements(labels: Collection[str]) -> bool:
    numbers = [label for label in labels if _NUMBER.fullmatch(label)]
    return len(numbers) > 0.9 * len(labels) and any(not number.lstrip("+-").isdigit() for number in numbers)
