"""Examples that a model cannot tell apart but that have different labels, as a relation with two senses has."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from discourse_probe.log import counted
from discourse_probe.tasks.examples import Example, Splits


def contradiction_notes(splits: Splits) -> list[str]:
    """A note on how many texts have conflicting labels, and on the ceiling that this puts on test accuracy."""
    examples = [example for example in chain(*splits.values()) if example.classes]
    conflict_count = sum(len(labels) > 1 for labels in _labels_by_input(examples))
    if not conflict_count:
        return []
    noun = "pair" if len(examples[0].texts) == 2 else "text"
    verb = "stands" if conflict_count == 1 else "stand"
    note = f"{counted(conflict_count, noun)} {verb} on two or more rows with different labels"
    test = splits["test"]
    reachable = sum(max(labels.values()) for labels in _labels_by_input(test))
    if reachable < len(test) and all(len(example.classes) == 1 for example in test):
        ceiling = math.ceil(1000 * reachable / len(test)) / 1000
        note += f", so test accuracy cannot pass {ceiling:g}"
    return [f"{note}."]


def _labels_by_input(examples: Iterable[Example]) -> list[Counter[tuple[str, ...]]]:
    """The labels of each distinct input. The same words at two places of a document differ in their context."""
    labels: dict[object, Counter[tuple[str, ...]]] = {}
    for example in examples:
        labels.setdefault((example.texts, example.place), Counter())[example.classes] += 1
    return list(labels.values())
