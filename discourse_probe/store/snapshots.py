"""The cache's own copy of the examples, which lets it be probed where the data files are not."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from discourse_probe.config.reading import Reading
from discourse_probe.data.datasets import Dataset
from discourse_probe.data.earlier_attributes import with_our_names_marked
from discourse_probe.files.checksummed import (
    DamagedFile,
    read_body,
    read_checksummed,
    read_header,
    write_checksummed,
)
from discourse_probe.files.digests import digest
from discourse_probe.files.keys import from_stored
from discourse_probe.files.names import slug
from discourse_probe.store.collector import collector_paused
from discourse_probe.tasks import BUILT_IN_TASKS, SPLITS, shape_of
from discourse_probe.tasks.examples import Splits, to_json, to_stored
from discourse_probe.tasks.places import DocumentText, documents_of

_FLAGS = ("user_named", "split_by_row", "drawn_dev")
"""The fields of a dataset that a header has only where they are true."""


class Receipt(TypedDict):
    """What a reading of some files gave, so that the same reading need not be done again."""

    key: str
    """A digest of the files, their splits, the options and the tasks that were asked for."""
    tasks: list[str]


@dataclass(frozen=True)
class ReceiptedDataset(Dataset):
    """A dataset that came from a path whose files gave no cause for a remark."""

    receipt: Receipt | None = field(default=None, compare=False)


def receipt_of(dataset: Dataset) -> Receipt | None:
    return dataset.receipt if isinstance(dataset, ReceiptedDataset) else None


class Snapshots:
    """A snapshot for each dataset and task. Every model shares it, so all are scored on the same labels."""

    def __init__(self, cache: Path) -> None:
        self._folder = cache / "snapshots"

    def save(self, dataset: Dataset) -> None:
        header: dict[str, Any] = {
            "data": dataset.name,
            "task": dataset.task,
            "origin": dataset.origin,
            "files": dataset.files,
        }
        header["reading"] = dataset.reading.key()
        if dataset.shape_name and dataset.shape_name != BUILT_IN_TASKS.get(dataset.task):
            header["shape_name"] = dataset.shape_name
        if dataset.labels:
            header["labels"] = dataset.labels
        header["reader_version"] = dataset.reader_version
        header |= {name: True for name in _FLAGS if getattr(dataset, name)}
        if receipt_of(dataset):
            header["receipt"] = receipt_of(dataset)
        body = _body(dataset)
        path = self.path(dataset.name, dataset.task)
        with suppress(DamagedFile):
            stored = read_header(path)
            same = all(
                stored.get(key) == header[key]
                for key in header.keys() - {"reader_version", "receipt", *_FLAGS}
            )
            is_read_only = same and not os.access(self._folder, os.W_OK)
            if is_read_only and read_body(path) in (body, _bare_body(dataset)):
                return  # a read-only cache keeps the version that it has
        write_checksummed(path, header, body)

    @collector_paused()
    def load(self, name: str, task: str) -> Dataset:
        path = self.path(name, task)
        header, rows = read_checksummed(path)
        shape = shape_of(task, header.get("shape_name"))
        documents = {key: DocumentText(key, text) for key, text in rows.get("documents", {}).items()}
        splits = {
            split: [shape.reading.parse_stored(row, documents) for row in rows[split]] for split in SPLITS
        }
        return _dataset(header, splits)

    def outlines(self) -> list[Dataset]:
        """Every snapshot, without its examples."""
        found = []
        for path in sorted(self._folder.glob("*.jsonl")):
            with suppress(DamagedFile):
                found.append(_dataset(read_header(path), {}))
        return found

    def path(self, name: str, task: str) -> Path:
        return self._folder / f"{slug(name)}-{task}-{digest(name)[:8]}.jsonl"


def _body(dataset: Dataset) -> dict[str, Any]:
    body: dict[str, Any] = {
        split: list(map(to_stored, examples)) for split, examples in dataset.splits.items()
    }
    documents = documents_of(example.place for examples in dataset.splits.values() for example in examples)
    return {**body, "documents": documents} if documents else body


def _bare_body(dataset: Dataset) -> dict[str, Any]:
    """Without places and attributes, as the first release has it."""
    return {split: list(map(to_json, examples)) for split, examples in dataset.splits.items()}


def _dataset(header: Mapping[str, Any], splits: Splits) -> Dataset:
    reading = from_stored(Reading, header["reading"])
    version = header.get("reader_version", 1)
    return ReceiptedDataset(
        header["data"],
        header["task"],
        with_our_names_marked(splits, version, "labels" in header),
        header["origin"],
        header["files"],
        reading,
        version,
        shape_name=header.get("shape_name"),
        labels=header.get("labels"),
        receipt=header.get("receipt"),
        **{name: header.get(name, False) for name in _FLAGS},
    )
