"""A migration: up to reader 4, a corpus's other names for a label were stored as a user's columns are."""

from dataclasses import replace
from typing import Any

from discourse_probe.tasks.attributes import OURS
from discourse_probe.tasks.examples import Example, Splits

_LAST_UNMARKED = 4
_OF_TREEBANKS = ("scope", "distance", "direction")


def with_our_names_marked(splits: Splits, reader_version: int, is_relabelled: bool) -> Splits:
    """Only a map stored an original label, and only the readers of treebanks a fine or a coarse one."""
    if reader_version > _LAST_UNMARKED:
        return splits
    return {split: [_marked(example, is_relabelled) for example in splits[split]] for split in splits}


def _marked(example: Any, is_relabelled: bool) -> Example:
    ours = ["original_label"] if is_relabelled else []
    if any(name in example.attributes for name in _OF_TREEBANKS):
        ours += ["fine_label", "coarse_label"]
    marked: Example = example
    if any(name in example.attributes for name in ours):
        attributes = {
            OURS + name if name in ours else name: value for name, value in example.attributes.items()
        }
        marked = replace(example, attributes=attributes)
    return marked
