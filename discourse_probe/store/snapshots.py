"""The cache's own copy of the examples, which lets it be probed where the data files are not."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from discourse_probe.data.datasets import Dataset
from discourse_probe.data.examples import from_json, to_json
from discourse_probe.data.settings import Reading
from discourse_probe.storage import digest, slug
from discourse_probe.store.headed import DamagedFile, read_body, read_header, write_headed
from discourse_probe.tasks import TASKS


class Snapshots:
    """One for each dataset and task. Every model shares it, so all are scored on the same labels."""

    def __init__(self, cache: Path) -> None:
        self._folder = cache / "snapshots"

    def save(self, dataset: Dataset) -> None:
        header: dict[str, Any] = {
            "data": dataset.name,
            "task": dataset.task,
            "origin": dataset.origin,
            "files": dataset.files,
        }
        header["reading"] = asdict(dataset.reading)
        body = {split: [to_json(e) for e in examples] for split, examples in dataset.splits.items()}
        write_headed(self.path(dataset.name, dataset.task), header, body)

    def load(self, name: str, task: str) -> Dataset:
        path = self.path(name, task)
        header, shape = read_header(path), TASKS[task].shape
        splits = {split: [from_json(shape, row) for row in rows] for split, rows in read_body(path).items()}
        return Dataset(name, task, splits, header["origin"], header["files"], Reading(**header["reading"]))

    def outlines(self) -> list[Dataset]:
        """Every snapshot, without its examples."""
        found = []
        for path in sorted(self._folder.glob("*.jsonl")):
            with suppress(DamagedFile):
                header = read_header(path)
                found.append(
                    Dataset(
                        header["data"],
                        header["task"],
                        {},
                        header["origin"],
                        header["files"],
                        Reading(**header["reading"]),
                    )
                )
        return found

    def path(self, name: str, task: str) -> Path:
        return self._folder / f"{slug(name)}-{task}-{digest(name)[:8]}.jsonl"
