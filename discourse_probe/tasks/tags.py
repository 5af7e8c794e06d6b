"""The shape ``tags``: words, and a tag for each."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

import numpy as np

from discourse_probe.tasks.controls import RECURS, deal_labels
from discourse_probe.tasks.decoding import Decoder, softmax
from discourse_probe.tasks.examples import Answers, Example, Examples, Splits
from discourse_probe.tasks.fields import Malformed, Row, checked_label, checked_texts, shown
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Address, Addresses, Doubles, ItemBuilder, Items, Logits
from discourse_probe.tasks.labelled import ClassMetrics, majority
from discourse_probe.tasks.metrics import Outlines, Scores, Sums, answers_of, linearised, ratio
from discourse_probe.tasks.reading import Reader
from discourse_probe.tasks.shape import Shape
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


class TagsReader(Reader):
    fields = list_fields = ("tokens", "tags")
    pooling = "tokens"
    takes_other_poolings = False
    per_token = reads_words = True

    def _example(self, row: Row, doc: str | None) -> Tagged:
        tokens, tags = checked_texts(row["tokens"], "tokens", 1), row["tags"]
        if not isinstance(tags, list | tuple):
            raise Malformed(f'"tags" must be a list, but is {shown(tags)}')
        if len(tags) != len(tokens):
            raise Malformed(
                f'"tags" must hold one for each of the {len(tokens)} tokens, but holds {len(tags)}'
            )
        return Tagged(tokens, tuple(checked_label(tag, "tags") for tag in tags), doc)

    def stand_in_answer(self, row: Row) -> list[str]:
        return [OUTSIDE] * len(row["tokens"]) if isinstance(row["tokens"], list) else []

    def doubts(self, splits: Splits) -> list[str]:
        counts = Counter(tag for example in splits["train"] for tag in example.classes)
        if all(map(str.isdigit, counts)):
            return [
                "The tags are numbers, so the score is accuracy. Span F1 needs their names, such as B-PER."
            ]
        off_scheme = tags_off_scheme(counts)
        if not (off_scheme and any(map(is_outside, counts))):
            return []
        if 2 * len(off_scheme) < len(counts) - 1:
            return [
                f"The score is accuracy and not span F1, because {off_scheme[0]!r} is not in the span scheme of "
                f"the other tags."
            ]
        if is_outside(majority(counts)):
            return [
                f"The score is accuracy, which counts the words tagged O too. For span F1, tags such as "
                f"{off_scheme[0]!r} need a position, as in 'I-{off_scheme[0]}'."
            ]
        return []


class TagsItems(ItemBuilder):
    """Each word is an item, read at its first token."""

    batch_size = finetuning_batch_size = 16
    crf = "tag_chain"
    has_classes = True

    def labels(self, train: Sequence[Tags]) -> list[str]:
        return sorted(set(chain(*train)))

    def feature_lines(self, example: Tagged, address: Address) -> list[int]:
        """Each word's first token. A word that the tokenizer drops is read at the token after it."""
        token_ends = list(accumulate((end for _, end in address["offsets"]), max))
        lines, start = [], 0
        for word in from_words(example.tokens) if token_ends else ():
            first_letter = start + len(word) - len(word.lstrip())
            lines.append(min(bisect_right(token_ends, first_letter), len(token_ends) - 1))
            start += len(word)
        return lines

    def build(
        self, head: Head, examples: Sequence[Tagged], addresses: Sequence[Address], gold: list[Tags]
    ) -> Items:
        codes = {tag: code for code, tag in enumerate(head.labels)}
        targets, first_tokens = [], []
        for example, address, tags in zip(examples, addresses, gold, strict=True):
            word_lines = self.feature_lines(example, address)
            targets.append([codes.get(tag, -1) for tag in tags[: len(word_lines)]])
            first_tokens += word_lines
        lengths = [len(address["offsets"]) for address in addresses]
        return Items.from_targets(addresses, targets, gold).on_lines(lengths, first_tokens)

    def control_answers(self, examples: Examples, addresses: Addresses, train: Items) -> Answers:
        """Each word type has a random tag. The words that train has at most once are one type."""
        counts = Counter(word for example in examples["train"] for word in _words(example))

        def types(example: Tagged) -> list[str]:
            return [word if counts[word] >= RECURS else "" for word in _words(example)]

        type_counts = Counter(chain.from_iterable(map(types, examples["train"])))
        dealt_tags = deal_labels({"": 0} | type_counts, Counter(chain(*train.gold)))

        def control_tags(example: Tagged) -> Tags:
            return [dealt_tags[word] for word in types(example)]

        return {split: list(map(control_tags, examples[split])) for split in examples}

    def word_bags(self, head: Head, example: Tagged, address: Address) -> list[list[str]]:
        return [[word] for word in _words(example)] if address["offsets"] else []

    def surface_cues(self, head: Head, example: Tagged, address: Address) -> list[list[str]]:
        return word_cues(example.tokens) if address["offsets"] else []


class TagsDecoder(Decoder):
    answer_key = "tags"

    def decode(self, head: Head, items: Items, logits: Logits) -> list[list[str]]:
        tags = [head.labels[code] for code in logits.argmax(axis=1).tolist()]
        unseen = next(filter(is_outside, head.labels), head.labels[0])  # for a text without any token
        predictions = []
        for (start, end), gold in zip(pairwise(items.bounds.tolist()), items.gold, strict=True):
            predictions.append(tags[start:end] or [unseen] * len(gold))
        return predictions

    def _probabilities(self, head: Head, logits: Doubles) -> list[dict[str, float]]:
        return [dict(zip(head.labels, softmax(word_logits), strict=True)) for word_logits in logits]


class TagsMetrics(ClassMetrics):
    """The score is span F1 for span tags, and else accuracy."""

    rules_in_words = "the commonest tag of the training split or of the test split"

    def main_metric(self, answers: Answers) -> str:
        return "span_f1" if marks_spans(self.label_counts(answers.get("train", ()))) else "accuracy"

    def can_score(self, metric: str, answers: Answers) -> bool:
        return metric in ("span_f1", "accuracy")

    def scoring_key(self, answers: Answers) -> list[str]:
        tags = self.label_counts(answers.get("train", ()))
        was_accuracy = marks_spans(tags) and not all(map(_FIRST_SCHEMES.fullmatch, tags))
        return ["span_f1"] if was_accuracy else []

    def example_scores(self, metric: str, gold: Sequence[Tags], predictions: Sequence[Tags]) -> Doubles:
        return linearised(*_terms(metric, gold, predictions))

    def main_score(
        self, metric: str, gold: Sequence[Tags], predictions: Sequence[Tags], sums: Sums
    ) -> Doubles:
        return ratio(*_terms(metric, gold, predictions), sums)

    def scores(self, metric: str, outlines: Outlines, predictions: Sequence[Tags], sums: Sums) -> Scores:
        scores = super().scores(metric, outlines, predictions, sums)
        accuracy = self.main_score("accuracy", answers_of(outlines), predictions, sums)
        return Scores({metric: scores.metrics[metric], "accuracy": accuracy, **scores.metrics}, scores.parts)

    def closeness(self, metric: str, gold: Tags, prediction: Tags) -> float:
        """The share of right tags, since most sentences have too few spans for an F1."""
        return sum(map(str.__eq__, gold, prediction)) / len(gold)

    def weight(self, gold: Tags) -> int:
        return len(gold)

    def trivial_score(self, train: Sequence[Tagged], examples: Sequence[Tagged]) -> tuple[str, float]:
        answers, gold = [example.tags for example in train], [example.tags for example in examples]
        commonest = majority(self.label_counts(answers)) or OUTSIDE
        metric = self.main_metric({"train": answers})
        scores = self.example_scores(metric, gold, self._everywhere(commonest, gold))
        return f"the majority, {commonest}", float(scores.mean())

    def _labels(self, answers: Sequence[Tags]) -> list[str]:
        return list(chain(*answers))

    def _everywhere(self, label: str, gold: Sequence[Tags]) -> list[Tags]:
        return [[label] * len(tags) for tags in gold]


def _terms(metric: str, gold: Sequence[Tags], predictions: Sequence[Tags]) -> tuple[Doubles, Doubles]:
    """Each example's part in a metric's numerator, and in its denominator."""
    counts = []
    for right, guess in zip(gold, predictions, strict=True):
        if metric == "span_f1":
            right_spans, guessed_spans = spans(right), spans(guess)
            counts.append([2 * len(right_spans & guessed_spans), len(right_spans) + len(guessed_spans)])
        else:
            counts.append([sum(map(str.__eq__, right, guess)), len(right)])
    numerators, denominators = np.array(counts, dtype=float).T
    return numerators, denominators


def _words(example: Tagged) -> list[str]:
    return [word.casefold() for word in example.tokens]


_CUES = "each word's ending, capitals and neighbours"
SHAPE = Shape("tags", "tags", TagsReader(), TagsItems(), TagsDecoder(), TagsMetrics(_CUES))
