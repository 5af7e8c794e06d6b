"""Dividing examples by a stable hash, so that an example keeps its place as the data grows."""

import math
from collections.abc import Iterable, Sequence

from discourse_probe.files.digests import digest
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.examples import Example


def group_of(example: Example) -> str:
    """What a split never cuts through: a document, or else the same texts in any order, or one context."""
    return example.doc or digest(example.group_identity())


def split_by_hash(group: str) -> str:
    """A group's split: train, dev and test get 80, 10 and 10 in a hundred."""
    return {8: "dev", 9: "test"}.get(int(digest(["split", group]), 16) % 10, "train")


def split_groups(groups: Iterable[str]) -> dict[str, str]:
    """Each group's split, by its hash. A split that the hash leaves empty takes a tenth from the largest."""
    members: dict[str, list[str]] = {split: [] for split in SPLITS}
    for group in sorted(set(groups), key=lambda group: digest(["refill", group])):
        members[split_by_hash(group)].append(group)
    total = sum(map(len, members.values()))
    # An nsp example takes its distractors from another document of its split.
    share = max(2, round(total / 10)) if total >= 10 else 1
    for split in SPLITS:
        largest = max(members.values(), key=len)
        if not members[split] and total >= len(SPLITS):
            members[split] = [largest.pop() for _ in range(share)]
    return {group: split for split in SPLITS for group in members[split]}


def dev_tenth(groups: Iterable[str]) -> set[str]:
    """A tenth of the groups, rounded up, as in the paper's 35 of 347 documents and 188 of 1,871 stories."""
    ranked = sorted(set(groups), key=lambda group: digest(["dev", group]))
    return set(ranked[: math.ceil(len(ranked) / 10)])


def limited(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """At most ``limit`` examples, in their own order. A larger limit includes the smaller.

    They are drawn by hash, because the first rows of a file are often one document, genre or label.
    """
    if limit is None or len(examples) <= limit:
        return list(examples)
    drawn = sorted(range(len(examples)), key=lambda index: examples[index].limit_rank())[:limit]
    return [examples[index] for index in sorted(drawn)]


SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
    "eval": "eval",
}
SPLIT_VALUES = {**SPLIT_WORDS, "tr": "train", "trn": "train", "va": "dev", "te": "test", "tst": "test"}
"""What a column may call the splits. In a file's name, tr and te are more likely languages."""
