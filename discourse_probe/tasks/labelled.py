"""What the shapes with one label for each example share: ``text`` and ``pair``, as classes or as numbers."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from discourse_probe.tasks.controls import KeyWords, deal_labels, two_text_bag, words
from discourse_probe.tasks.examples import Splits
from discourse_probe.tasks.fields import some_labels
from discourse_probe.tasks.items import Address, Doubles, Items, Logits, one_line_each
from discourse_probe.tasks.scores import Outline, Scores, Sums, answers_of, exact_matches, ratios
from discourse_probe.tasks.shape import Addresses, Answers, Head, Shape, softmax
from discourse_probe.tasks.surface import text_cues, two_text_cues

_MOST_TIED = 20
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")


class OneLabel(Shape):
    """An example is one row and one item. Its control's label follows from the key word of its last text."""

    cues_in_words = (
        "each text's first two words, last word, first and last character and length, and the pair's overlap"
    )

    def answer(self, example: Any, address: Address) -> Any:
        return example.label

    def stand_in_answer(self, row: Mapping[str, Any]) -> object:
        return 0

    def control_answers(self, examples: Splits, addresses: Addresses, train: Items) -> Answers:
        key_words = KeyWords(example.texts[-1] for example in examples["train"])
        keys = {split: [key_words.of(example.texts[-1]) for example in examples[split]] for split in examples}
        label_of = deal_labels({"": 0} | Counter(keys["train"]), Counter(train.gold))
        return {split: [label_of[key] for key in keys[split]] for split in keys}

    def word_bags(self, head: Head, example: Any, address: Address) -> list[list[str]]:
        texts = example.texts
        return [two_text_bag(*texts) if len(texts) == 2 else words(texts[0])]

    def surface_cues(self, head: Head, example: Any, address: Address) -> list[list[str]]:
        texts = example.texts
        return [two_text_cues(*texts) if len(texts) == 2 else text_cues(texts[0])]


class Classification(OneLabel):
    """The label is a class. The scores are accuracy and macro F1."""

    has_classes = True
    baselines = ("majority",)
    rules_in_words = "the commonest label of the training split or of the test split"
    breakdown = "by_label"

    def obstacle(self, train: Sequence[Any]) -> str | None:
        labels = {example.label for example in train}
        if _are_measurements(labels) and len(labels) > max(10, len(train) / 5):
            return (
                f"its labels look like measurements, not classes: {len(train):,} training examples have "
                f"{len(labels):,} different numbers, such as {some_labels(labels)}. Add --regression"
            )
        return None

    def doubts(self, splits: Splits) -> list[str]:
        labels = {example.classes[0] for example in splits["train"]}
        if _are_measurements(labels) and len(labels) > 5:
            return [
                f"The labels look like measurements, but each of the {len(labels):,} values counts as a class."
            ]
        if len(labels) > max(20, len(splits["train"]) / 2):
            return [
                f"Train has {len(labels):,} different labels: they look like measurements or texts, not classes."
            ]
        return []

    def trivial_score(self, train: Sequence[Any], examples: Sequence[Any]) -> tuple[str, float]:
        commonest = majority(Counter(example.label for example in train))
        return f"the majority, {commonest}", fmean(example.label == commonest for example in examples)

    def labels(self, train: Sequence[str]) -> list[str]:
        return sorted(set(train))

    def build_items(
        self, head: Head, examples: Sequence[Any], addresses: Sequence[Address], gold: list[str]
    ) -> Items:
        codes = {label: code for code, label in enumerate(head.labels)}
        return one_line_each(addresses, [[codes.get(label, -1)] for label in gold], gold)

    def decode(self, head: Head, items: Items, logits: Logits) -> list[str]:
        return [head.labels[code] for code in logits.argmax(axis=1).tolist()]

    def scores(
        self, metric: str, outlines: Sequence[Outline], predictions: Sequence[str], sums: Sums
    ) -> Scores:
        answers = answers_of(outlines)
        right, gold, predicted = exact_matches(answers, predictions), np.array(answers), np.array(predictions)
        terms = {}
        for label in np.union1d(gold, predicted).tolist():
            has_label = (gold == label).astype(float)
            terms[label] = 2 * right * has_label, has_label + (predicted == label)
        by_label = ratios(terms, sums)
        accuracy = self.main_score(metric, answers, predictions, sums)
        return Scores({metric: accuracy, "macro_f1": macro_f1(by_label)}, by_label)

    def part_sizes(self, outlines: Sequence[Outline]) -> Counter[str]:
        return Counter(answers_of(outlines))

    def label_counts(self, gold: Sequence[str]) -> Counter[str]:
        return Counter(gold)

    def confusion(self, gold: Sequence[str], predictions: Sequence[str]) -> dict[str, Any]:
        return confusion_matrix(gold, predictions)

    def trivial_rules(
        self, outlines: Sequence[Outline], train: Counter[str]
    ) -> Iterator[tuple[str, list[Any]]]:
        for name, label in majority_rules(train, Counter(answers_of(outlines))):
            yield name, [label] * len(outlines)

    def closeness(self, metric: str, gold: str, prediction: str) -> float:
        return float(gold == prediction)

    def prediction_record(
        self, head: Head, example: Any, address: Address, prediction: str, logits: Doubles
    ) -> dict[str, Any]:
        record = super().prediction_record(head, example, address, prediction, logits)
        return {**record, "probabilities": dict(zip(head.labels, softmax(logits[0]), strict=True))}


def macro_f1(by_label: Mapping[str, Doubles]) -> Doubles:
    """The mean of the labels' F1 in each sample."""
    # A label that a replicate lacks keeps its F1. Rare labels are hard, so leaving it out would flatter.
    return np.asarray(np.mean([np.nan_to_num(f1, nan=f1[0]) for f1 in by_label.values()], axis=0))


def majority(counts: Mapping[str, int]) -> str | None:
    """The commonest label. A tie goes to the first in the alphabet."""
    return min(counts, key=lambda label: (-counts[label], label), default=None)


def majority_rules(train: Counter[str], tested: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each label that is, or ties for, the commonest: in train, and among the examples that are tested."""
    for name, counts in (("majority", train), ("own_majority", tested)):
        most = max(counts.values(), default=0)
        tied = sorted(
            (label for label in counts if counts[label] == most), key=lambda label: (-tested[label], label)
        )
        for label in tied[:_MOST_TIED]:
            yield name, label


def confusion_matrix(gold: Sequence[str], predictions: Sequence[str]) -> dict[str, Any]:
    """The ``labels``, and ``counts`` with a row for each right label and a column for each predicted one."""
    labels, codes = np.unique([gold, predictions], return_inverse=True)
    counts = np.zeros((len(labels), len(labels)), dtype=int)
    np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
    return {"labels": labels.tolist(), "counts": counts.tolist()}


def _are_measurements(labels: Collection[str]) -> bool:
    numbers = [label for label in labels if _NUMBER.fullmatch(label)]
    return len(numbers) > 0.9 * len(labels) and any(not number.lstrip("+-").isdigit() for number in numbers)
