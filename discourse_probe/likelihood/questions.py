"""How a task's example is put to a language model: as answers, each with the text whose likelihood speaks for it."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from discourse_probe.likelihood.requests import Request, running_text
from discourse_probe.tasks import choice, contrast, order, order_choice
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.shape import Shape

SCORABLE = "contrasts, choices (such as nsp and cloze), connective and ordering"


class Candidate(NamedTuple):
    answer: Any
    request: Request


def scored_shape(task: str, shape: Shape) -> Shape | None:
    """The shape that a task has when a model's likelihood answers it, or None if that cannot."""
    if shape is order.SHAPE:
        return order_choice.SHAPE
    are_labels_words = task == "connective" and shape.items.has_classes
    return shape if shape is choice.SHAPE or shape is contrast.SHAPE or are_labels_words else None


def is_connective(label: str) -> bool:
    """The label ``other`` stands for all the rare connectives, and is no word to put between two texts."""
    return label.casefold() != "other"


def connectives_of(examples: Iterable[Example]) -> list[str]:
    return sorted({label for example in examples for label in example.classes if is_connective(label)})


def candidates_of(example: Example, labels: Sequence[Any], is_causal: bool) -> list[Candidate]:
    if isinstance(example, choice.Choice):
        rows = choice.SHAPE.reading.sequences(example, True)
        return [
            Candidate(index, Request(context, text.strip())) for index, (context, text) in enumerate(rows)
        ]
    if isinstance(example, order.Order):
        return [_in_order(example, places) for places in order_choice.candidate_orders(example.order)]
    assert isinstance(example, Pair)
    return [_between(example, label, is_causal) for label in labels]


def _in_order(example: order.Order, places: list[int]) -> Candidate:
    sentences = [sentence.strip() for _, sentence in sorted(zip(places, example.sentences, strict=True))]
    return Candidate(places, Request("", running_text(sentences)[0]))


def _between(example: Pair, label: str, is_causal: bool) -> Candidate:
    """A causal model sees the second text only if that is scored too."""
    left, right = example.left.strip(), example.right.strip()
    if label[:1].islower():  # corpora make each clause a sentence, and the connective is to join them again
        left = re.sub(r"(?<=[^.\s])\s*\.$", "", left)
        if not re.match(r"I\b", right) and not right[1:2].isupper():
            right = right[:1].lower() + right[1:]
    if is_causal:
        return Candidate(label, Request(left, running_text([label, right])[0]))
    return Candidate(label, Request(left, label, right))
