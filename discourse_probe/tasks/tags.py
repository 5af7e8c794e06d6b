"""The shape ``tags``: words, and a tag for each."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from discourse_probe.tasks.controls import RECURS, deal_labels
from discourse_probe.tasks.examples import Example, Splits
from discourse_probe.tasks.fields import Malformed, checked_label, checked_texts, shown
from discourse_probe.tasks.items import Address, Doubles, Items, Logits, one_line_each
from discourse_probe.tasks.labelled import confusion_matrix, macro_f1, majority, majority_rules
from discourse_probe.tasks.scores import Outline, Scores, Sums, answers_of, ratio, ratios
from discourse_probe.tasks.shape import Addresses, Answers, Head, Shape, softmax
from discourse_probe.tasks.spacing import from_words
from discourse_probe.tasks.span_tags import OUTSIDE, is_outside, marks_spans, spans, tags_off_scheme
from discourse_probe.tasks.surface import word_cues

Tags = Sequence[str]

_FIRST_SCHEMES = re.compile(r"O|[BIESLU](?:[-_].+)?")
"""The tags that every release has scored as spans."""


@dataclass(frozen=True, slots=True)
class Tagged(Example):
    tokens: tuple[str, ...]
    """The words. A model's tokenizer cuts their running text in its own way."""
    tags: tuple[str, ...]
    doc: str | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        return ("".join(from_words(self.tokens)),)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.tags


class TagsShape(Shape):
    """Each word is an item, read at its first token. The score is span F1 for span tags, and else accuracy."""

    name = task = "tags"
    fields = list_fields = ("tokens", "tags")
    max_tokens = (512,)
    per_token = True
    batch_size = finetuning_batch_size = 16
    has_classes = True
    baselines = ("majority",)
    rules_in_words = "the commonest tag of the training split or of the test split"
    cues_in_words = "each word's ending, capitals and neighbours"
    breakdown = "by_label"

    def _example(self, row: Mapping[str, Any], doc: str | None) -> Tagged:
        tokens, tags = checked_texts(row["tokens"], "tokens", 1), row["tags"]
        if not isinstance(tags, list | tuple):
            raise Malformed(f'"tags" must be a list, but is {shown(tags)}')
        if len(tags) != len(tokens):
            raise Malformed(
                f'"tags" must hold one for each of the {len(tokens)} tokens, but holds {len(tags)}'
            )
        return Tagged(tokens, tuple(checked_label(tag, "tags") for tag in tags), doc)

    def stand_in_answer(self, row: Mapping[str, Any]) -> list[str]:
        return [OUTSIDE] * len(row["tokens"]) if isinstance(row["tokens"], list) else []

    def doubts(self, splits: Splits) -> list[str]:
        counts = self.label_counts([example.classes for example in splits["train"]])
        if all(map(str.isdigit, counts)):
            return [
                "The tags are numbers, so the score is accuracy. Span F1 needs their names, such as B-PER."
            ]
        strangers = tags_off_scheme(counts)
        if not (strangers and any(map(is_outside, counts))):
            return []
        if 2 * len(strangers) < len(counts) - 1:
            return [
                f"The score is accuracy and not span F1, because {strangers[0]!r} is not in the span scheme of "
                f"the other tags."
            ]
        if is_outside(majority(counts)):
            return [
                f"The score is accuracy, which counts the words tagged O too. For span F1, tags such as "
                f"{strangers[0]!r} need a position, as in 'I-{strangers[0]}'."
            ]
        return []

    def trivial_score(self, train: Sequence[Tagged], examples: Sequence[Tagged]) -> tuple[str, float]:
        answers, gold = [example.tags for example in train], [example.tags for example in examples]
        commonest = majority(self.label_counts(answers)) or OUTSIDE
        scores = self.example_scores(self.main_metric({"train": answers}), gold, _everywhere(commonest, gold))
        return f"the majority, {commonest}", float(scores.mean())

    def answer(self, example: Tagged, address: Address) -> list[str]:
        return list(example.tags)

    def labels(self, train: Sequence[Tags]) -> list[str]:
        return sorted(self.label_counts(train))

    def feature_lines(self, example: Tagged, address: Address) -> list[int]:
        """Each word's first token. A word that the tokenizer drops is read at the token after it."""
        token_ends = list(accumulate((end for _, end in address["offsets"]), max))
        lines, start = [], 0
        for word in from_words(example.tokens) if token_ends else ():
            first_letter = start + len(word) - len(word.lstrip())
            lines.append(min(bisect_right(token_ends, first_letter), len(token_ends) - 1))
            start += len(word)
        return lines

    def build_items(
        self, head: Head, examples: Sequence[Tagged], addresses: Sequence[Address], gold: list[Tags]
    ) -> Items:
        codes = {tag: code for code, tag in enumerate(head.labels)}
        targets, first_lines, lines = [], [], 0
        for example, address, tags in zip(examples, addresses, gold, strict=True):
            of_words = self.feature_lines(example, address)
            targets.append([codes.get(tag, -1) for tag in tags[: len(of_words)]])
            first_lines += [lines + line for line in of_words]
            lines += len(address["offsets"])
        items = one_line_each(addresses, targets, gold)
        return replace(items, lines=lines, first_line=np.array(first_lines, dtype=np.int64))

    def decode(self, head: Head, items: Items, logits: Logits) -> list[list[str]]:
        tags = [head.labels[code] for code in logits.argmax(axis=1).tolist()]
        unseen = next(filter(is_outside, head.labels), head.labels[0])  # for a text without any token
        predictions = []
        for (start, end), gold in zip(pairwise(items.bounds.tolist()), items.gold, strict=True):
            predictions.append(tags[start:end] or [unseen] * len(gold))
        return predictions

    def control_answers(self, examples: Splits, addresses: Addresses, train: Items) -> Answers:
        """Each word type has a random tag. The words that train has at most once are one type."""
        counts = Counter(word for example in examples["train"] for word in _words(example))

        def types(example: Example) -> list[str]:
            return [word if counts[word] >= RECURS else "" for word in _words(example)]

        type_counts = Counter(chain.from_iterable(map(types, examples["train"])))
        tag_of = deal_labels({"": 0} | type_counts, self.label_counts(train.gold))
        answers: dict[str, list[Any]] = {split: [] for split in examples}
        for split in examples:
            for example in examples[split]:
                answers[split].append([tag_of[word] for word in types(example)])
        return answers

    def word_bags(self, head: Head, example: Tagged, address: Address) -> list[list[str]]:
        return [[word] for word in _words(example)] if address["offsets"] else []

    def surface_cues(self, head: Head, example: Tagged, address: Address) -> list[list[str]]:
        return word_cues(example.tokens) if address["offsets"] else []

    def main_metric(self, answers: Mapping[str, Sequence[Tags]]) -> str:
        return "span_f1" if marks_spans(self.label_counts(answers.get("train", ()))) else "accuracy"

    def can_score(self, metric: str, answers: Mapping[str, Sequence[Tags]]) -> bool:
        return metric in ("span_f1", "accuracy")

    def scoring_key(self, answers: Mapping[str, Sequence[Tags]]) -> list[str]:
        tags = self.label_counts(answers.get("train", ()))
        was_accuracy = marks_spans(tags) and not all(map(_FIRST_SCHEMES.fullmatch, tags))
        return ["span_f1"] if was_accuracy else []

    def example_scores(self, metric: str, gold: Sequence[Tags], predictions: Sequence[Tags]) -> Doubles:
        """The metric is a ratio of sums, so these are its linearisation: the ratio plus each example's influence."""
        right, total = _terms(metric, gold, predictions)
        if not total.any():
            return np.zeros(len(gold))
        score = right.sum() / total.sum()
        return np.asarray(score + (right - score * total) / total.mean())

    def main_score(
        self, metric: str, gold: Sequence[Tags], predictions: Sequence[Tags], sums: Sums
    ) -> Doubles:
        return ratio(*_terms(metric, gold, predictions), sums)

    def scores(
        self, metric: str, outlines: Sequence[Outline], predictions: Sequence[Tags], sums: Sums
    ) -> Scores:
        gold = answers_of(outlines)
        example_of_word = np.repeat(np.arange(len(gold)), list(map(len, gold)))
        right_tags, given_tags = np.array(list(chain(*gold))), np.array(list(chain(*predictions)))
        terms: dict[str, Any] = {}
        for tag in np.union1d(right_tags, given_tags).tolist():
            is_right, is_given = (right_tags == tag).astype(float), (given_tags == tag).astype(float)
            matches = np.bincount(example_of_word, is_right * is_given)
            terms[tag] = 2 * matches, np.bincount(example_of_word, is_right + is_given)
        by_label = ratios(terms, sums)
        metrics = {name: self.main_score(name, gold, predictions, sums) for name in (metric, "accuracy")}
        return Scores({**metrics, "macro_f1": macro_f1(by_label)}, by_label)

    def part_sizes(self, outlines: Sequence[Outline]) -> Counter[str]:
        return self.label_counts(answers_of(outlines))

    def label_counts(self, gold: Sequence[Tags]) -> Counter[str]:
        return Counter(chain.from_iterable(gold))

    def confusion(self, gold: Sequence[Tags], predictions: Sequence[Tags]) -> dict[str, Any]:
        return confusion_matrix(list(chain(*gold)), list(chain(*predictions)))

    def weight(self, gold: Tags) -> int:
        return len(gold)

    def trivial_rules(
        self, outlines: Sequence[Outline], train: Counter[str]
    ) -> Iterator[tuple[str, list[Any]]]:
        gold = answers_of(outlines)
        for name, tag in majority_rules(train, self.label_counts(gold)):
            yield name, _everywhere(tag, gold)

    def closeness(self, metric: str, gold: Tags, prediction: Tags) -> float:
        """The share of right tags, since most sentences have too few spans for an F1."""
        return super().closeness("accuracy", gold, prediction)

    def prediction_record(
        self, head: Head, example: Tagged, address: Address, prediction: Tags, logits: Doubles
    ) -> dict[str, Any]:
        record = super().prediction_record(head, example, address, prediction, logits)
        probabilities = [dict(zip(head.labels, softmax(of_word), strict=True)) for of_word in logits]
        return {**record, "probabilities": probabilities}


def _terms(metric: str, gold: Sequence[Tags], predictions: Sequence[Tags]) -> tuple[Doubles, Doubles]:
    """Each example's part in a metric's numerator, and in its denominator."""
    counts = []
    for right, given in zip(gold, predictions, strict=True):
        if metric == "span_f1":
            right_spans, given_spans = spans(right), spans(given)
            counts.append([2 * len(right_spans & given_spans), len(right_spans) + len(given_spans)])
        else:
            counts.append([sum(map(str.__eq__, right, given)), len(right)])
    numerators, denominators = np.array(counts, dtype=float).T
    return numerators, denominators


def _everywhere(tag: str, gold: Sequence[Tags]) -> list[Tags]:
    return [[tag] * len(tags) for tags in gold]


def _words(example: Example) -> list[str]:
    assert isinstance(example, Tagged)
    return [word.casefold() for word in example.tokens]


SHAPE = TagsShape()
