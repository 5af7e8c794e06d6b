"""The cache's own copy of the examples, which lets it be probed where the data files are not."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from discourse_probe.config.reading import Reading
from discourse_probe.data.datasets import Dataset
from discourse_probe.files.checksummed import DamagedFile, read_checksummed, read_header, write_checksummed
from discourse_probe.files.digests import digest
from discourse_probe.files.keys import from_stored
from discourse_probe.files.names import slug
from discourse_probe.files.versions import FORMAT
from discourse_probe.store.collector import collector_paused
from discourse_probe.store.migrations import (
    current_snapshot,
    earliest_snapshot_body,
    example_format,
    with_our_names_marked,
)
from discourse_probe.tasks import BUILT_IN_TASKS, SPLITS, shape_of
from discourse_probe.tasks.examples import Splits, to_stored
from discourse_probe.tasks.places import DocumentText, documents_of

_FLAGS = ("user_named", "split_by_row", "drawn_dev")
"""The fields of a dataset that a header has only where they are true."""


class Snapshots:
    """A snapshot for each dataset and task. Every model shares it, so all are scored on the same labels."""

    def __init__(self, cache: Path) -> None:
        self._folder = cache / "snapshots"

    def save(self, dataset: Dataset) -> None:
        path, examples = self.path(dataset.name, dataset.task), list(chain(*dataset.splits.values()))
        body: dict[str, Any] = {
            split: list(map(to_stored, dataset.splits[split])) for split in dataset.splits
        }
        if documents := documents_of(example.place for example in examples):
            body["documents"] = documents
        header: dict[str, Any] = {"data": dataset.name, "task": dataset.task, "origin": dataset.origin}
        header |= {"files": dataset.files, "reading": dataset.reading.key()}
        if dataset.shape_name and dataset.shape_name != BUILT_IN_TASKS.get(dataset.task):
            header["shape_name"] = dataset.shape_name
        if dataset.labels:
            header["labels"] = dataset.labels
        if not os.access(self._folder, os.W_OK):
            with suppress(DamagedFile):
                stored, stored_body = read_checksummed(path)
                has_same_examples = stored_body in (body, earliest_snapshot_body(dataset.splits))
                if has_same_examples and header.items() <= stored.items():
                    return  # a read-only cache keeps the version that it has
        header["format"] = max(map(example_format, examples), default=FORMAT)
        header["reader_version"] = dataset.reader_version
        header |= {name: True for name in _FLAGS if getattr(dataset, name)}
        if dataset.receipt:
            header["receipt"] = dataset.receipt
        write_checksummed(path, header, body)

    @collector_paused()
    def load(self, name: str, task: str) -> Dataset:
        path = self.path(name, task)
        header, rows = read_checksummed(path)
        shape = shape_of(task, header.get("shape_name"))
        documents = {key: DocumentText(key, text) for key, text in rows.get("documents", {}).items()}
        parse = shape.reading.parse_stored
        return _dataset(header, {split: [parse(row, documents) for row in rows[split]] for split in SPLITS})

    def outlines(self) -> list[Dataset]:
        """Every snapshot, without its examples."""
        outlines = []
        for path in sorted(self._folder.glob("*.jsonl")):
            with suppress(DamagedFile):
                outlines.append(_dataset(read_header(path), {}))
        return outlines

    def path(self, name: str, task: str) -> Path:
        return self._folder / f"{slug(name)}-{task}-{digest(name)[:8]}.jsonl"


def _dataset(header: Mapping[str, Any], splits: Splits) -> Dataset:
    version = current_snapshot(header)["reader_version"]
    return Dataset(
        header["data"],
        header["task"],
        with_our_names_marked(splits, version, "labels" in header),
        header["origin"],
        header["files"],
        from_stored(Reading, header["reading"]),
        version,
        shape_name=header.get("shape_name"),
        labels=header.get("labels"),
        receipt=header.get("receipt"),
        **{name: header.get(name, False) for name in _FLAGS},
    )
