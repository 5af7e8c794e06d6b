"""Datasets: the examples of one task under a name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TypedDict

from discourse_probe.config.reading import Reading
from discourse_probe.data.label_maps import ORIGINAL_LABEL
from discourse_probe.data.splits import limited
from discourse_probe.data.suites import SUITES
from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest
from discourse_probe.tasks import SPLITS, shape_of
from discourse_probe.tasks.attributes import attribute_keys, values_of
from discourse_probe.tasks.examples import Splits, to_json
from discourse_probe.tasks.shape import Shape

SAMPLE = "sample"
READER_VERSION = 6
"""Raise this when the same files would give other examples."""


class Receipt(TypedDict):
    """What a reading of some files gave, so that the same reading need not be done again."""

    key: str
    """A digest of the files, their splits, the options and the tasks that were asked for."""
    tasks: list[str]


@dataclass(frozen=True)
class Dataset:
    """One task of a dataset."""

    name: str
    task: str
    splits: Splits
    origin: str | None = None
    """The absolute path that was given to ``--data``, if it was a path."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each file under ``origin``, to tell when one has changed."""
    reading: Reading = field(default_factory=Reading)
    """How the files were read."""
    reader_version: int = READER_VERSION
    named: bool = field(default=True, compare=False)
    """False for a name that was made from the path, and gives way if another path has it."""

    shape_name: str | None = field(default=None, compare=False)
    """None for the task's usual shape."""
    labels: str | Mapping[str, str] | None = None
    """The ``--labels`` that its examples were stored with, if not their own."""
    user_named: bool = field(default=False, compare=False)
    """Whether a path's name was given as ``NAME=``, now or when it was read before."""
    split_by_row: bool = field(default=False, compare=False)
    """Whether dprobe drew its test split, and had no documents to go by."""
    drawn_dev: bool = field(default=False, compare=False)
    """Whether dprobe drew its dev split."""
    receipt: Receipt | None = field(default=None, compare=False)
    """For a dataset from a path whose files gave no cause for a remark."""

    @property
    def shape(self) -> Shape:
        return shape_of(self.task, self.shape_name)

    @property
    def has_places(self) -> bool:
        return any(example.place for examples in self.splits.values() for example in examples)

    @cached_property
    def version(self) -> str:
        """A digest of its texts, splits and own labels. Storing it under a map of labels does not change that."""
        rows = []
        for split in SPLITS:
            for example in self.splits[split]:
                row = {**to_json(example), "split": split}
                if self.labels and ORIGINAL_LABEL in example.attributes:
                    row["label"] = example.attributes[ORIGINAL_LABEL]
                rows.append(row)
        return digest(rows)

    @cached_property
    def attribute_versions(self) -> dict[str, str]:
        """A digest of each attribute's values."""
        examples = list(chain(*self.splits.values()))
        return {name: digest(values_of(examples, name)) for name in attribute_keys(examples)}

    @cached_property
    def places_version(self) -> str:
        """A digest of its documents' texts, and of where its examples stand in them."""
        return digest([example.place and example.place.to_json() for example in chain(*self.splits.values())])

    def limited(self, limit: int | None) -> Splits:
        return {split: limited(self.splits[split], limit) for split in SPLITS}

    def effective_limit(self, limit: int | None) -> int | None:
        """The limit, or None if it leaves nothing out."""
        return limit if limit and any(len(examples) > limit for examples in self.splits.values()) else None


def check_path_name(name: str) -> None:
    """The name of a path may be any that a file can have."""
    if name.casefold() in (SAMPLE, *SUITES):
        raise DprobeError(f"{name.casefold()!r} is a built-in dataset. Choose another name.")
    if not name.strip(". ") or "/" in name or not name.isprintable():
        raise DprobeError(f"{name!r} cannot name a dataset. Use a name that a file could have.")


def is_plain_name(name: str) -> bool:
    return re.fullmatch(r"\w[\w.+-]{0,63}", name) is not None


def check_name(name: str) -> None:
    """The name of an added dataset is also that of its folder."""
    if not is_plain_name(name):
        raise DprobeError(f"{name!r} cannot name a dataset. Use up to 64 letters, digits and . _ + -")
    check_path_name(name)
