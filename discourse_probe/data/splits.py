"""Dividing examples by a stable hash, so that an example keeps its place as the data grows."""

from collections.abc import Sequence

from discourse_probe.data.examples import Choice, Example, text_key
from discourse_probe.storage import digest

Splits = dict[str, list[Example]]


def split_three_ways(examples: Sequence[Example]) -> Splits:
    """80/10/10, never through a document."""
    splits: Splits = {"train": [], "dev": [], "test": []}
    for example in examples:
        splits[{8: "dev", 9: "test"}.get(_tenth(example), "train")].append(example)
    return splits


def cut_dev(train: Sequence[Example]) -> Splits:
    """A tenth of the training examples as a dev split, never through a document."""
    splits: Splits = {"train": [], "dev": []}
    for example in train:
        splits["dev" if _tenth(example) == 8 else "train"].append(example)
    return splits


def limited(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """At most ``limit`` examples, in their own order. A larger limit includes the smaller.

    They are drawn by hash, because the first rows of a file are often one document, genre or label.
    """
    if limit is None or len(examples) <= limit:
        return list(examples)
    drawn = sorted(range(len(examples)), key=lambda index: text_key(examples[index]))[:limit]
    return [examples[index] for index in sorted(drawn)]


def _tenth(example: Example) -> int:
    # Without a document, the same texts in another order, or one context with other candidates, go together.
    texts = example.context if isinstance(example, Choice) else sorted(example.texts)
    return int(digest(["split", example.doc or texts]), 16) % 10
