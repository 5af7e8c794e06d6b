"""What is known about the datasets that earlier releases stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.data.hidden_labels import hidden_test_label
from discourse_probe.errors import DprobeError
from discourse_probe.files.versions import FORMAT
from discourse_probe.tasks.attributes import OURS, attribute_names
from discourse_probe.tasks.examples import Example, Splits

_SECONDS_TO_COPY = 60
_LAST_UNMARKED_READER = 4
_TREEBANK_ATTRIBUTES = ("scope", "distance", "direction")


def upgraded_about(about: Mapping[str, Any]) -> dict[str, Any]:
    """An ``about.json`` with the keys that the first release did not write."""
    return {"reader_version": 1, "split_by_row": False, "drawn_dev": False, "labels": None, **about}


def unchanged_by_time(about: Path, names: Iterable[str]) -> set[str]:
    """The files that look unedited, beside an ``about.json`` that has no digests. It was written last."""
    latest = about.stat().st_mtime + _SECONDS_TO_COPY
    return {name for name in names if about.with_name(name).stat().st_mtime <= latest}


def missing_attribute_advice(data: str, examples: Sequence[Example], attribute: str) -> str:
    """How to get an attribute that a release may not have stored, as the end of a message. Else empty."""
    is_newer = attribute == "marker_words" and "marker" in attribute_names(examples)
    if any(example.attributes for example in examples) and not is_newer:
        return ""
    again = f"dprobe data fetch {data} --replace" if data in CORPORA else "reading its files again"
    return f". If an earlier dprobe stored it, {again} adds those that the files have"


def example_format(example: Example) -> int:
    """The version to store an example with. A reader of version 1 misses its other labels, and maps the wrong one."""
    return 2 if any(name.startswith(OURS) for name in example.attributes) else FORMAT


def with_our_names_marked(splits: Splits, reader_version: int, is_relabelled: bool) -> Splits:
    """Up to reader 4, a corpus's other names for a label were stored as a user's columns are."""
    if reader_version > _LAST_UNMARKED_READER:
        return splits
    return {split: [_marked(example, is_relabelled) for example in splits[split]] for split in splits}


def _marked(example: Example, is_relabelled: bool) -> Example:
    """Only a map stored an original label, and only the readers of treebanks a fine or a coarse one."""
    ours = ["original_label"] if is_relabelled else []
    if any(name in example.attributes for name in _TREEBANK_ATTRIBUTES):
        ours += ["fine_label", "coarse_label"]
    if not any(name in example.attributes for name in ours):
        return example
    attributes = {OURS + name if name in ours else name: value for name, value in example.attributes.items()}
    return replace(example, attributes=attributes)


def check_stored_test(data: str, splits: Splits) -> None:
    """Fail before a test split of hidden labels is scored. An earlier release would add one."""
    if label := hidden_test_label(splits):
        raise DprobeError(
            f"All test labels of {data} are {label}, which stands for a hidden label. Add it again with "
            f"--replace, and give the validation split as --test."
        )
