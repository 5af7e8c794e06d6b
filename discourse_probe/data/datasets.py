"""Datasets: the examples of one task under a name, and the ones that are kept in the cache."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from discourse_probe.config.reading import Reading
from discourse_probe.data.dataset_folders import ABOUT, DOCUMENTS, carry_over, remove_task, write_about
from discourse_probe.data.label_maps import ORIGINAL_LABEL
from discourse_probe.data.migrations import example_format, upgraded_about, with_our_names_marked
from discourse_probe.data.splits import limited
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import atomic, cannot_write, write_json
from discourse_probe.files.checksummed import DamagedFile
from discourse_probe.files.decoding import malformed
from discourse_probe.files.digests import digest
from discourse_probe.files.temporary import leftovers, temporary_name
from discourse_probe.files.versions import FORMAT, check_format
from discourse_probe.tasks import SPLITS, TASKS, shape_of, task_order
from discourse_probe.tasks.attributes import attribute_keys, values_of
from discourse_probe.tasks.examples import Example, Splits, to_json, to_stored
from discourse_probe.tasks.fields import checked_text
from discourse_probe.tasks.places import DocumentText, document_text
from discourse_probe.tasks.shape import Shape

Parsed = TypeVar("Parsed")
Sizes = dict[str, dict[str, int]]
"""The number of examples, by task and split."""
TaskExample = tuple[str, str, Example]
"""A task, a split and an example."""

SAMPLE = "sample"
_READY = "ready.json"
READER_VERSION = 6
"""Raise this when the same files would give other examples."""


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
    if name.casefold() == SAMPLE:
        raise DprobeError(f"{SAMPLE!r} is the built-in dataset. Choose another name.")
    if not name.strip(". ") or "/" in name or not name.isprintable():
        raise DprobeError(f"{name!r} cannot name a dataset. Use a name that a file could have.")


def is_plain_name(name: str) -> bool:
    return re.fullmatch(r"\w[\w.+-]{0,63}", name) is not None


def check_name(name: str) -> None:
    """The name of an added dataset is also that of its folder."""
    if not is_plain_name(name):
        raise DprobeError(f"{name!r} cannot name a dataset. Use up to 64 letters, digits and . _ + -")
    check_path_name(name)


class AddedDatasets:
    """The folders ``datasets/NAME/TASK`` of a cache."""

    def __init__(self, cache: Path) -> None:
        self.root = cache / "datasets"

    def names(self) -> list[str]:
        folders = sorted(self.root.iterdir()) if self.root.is_dir() else []
        return [folder.name for folder in folders if self.tasks(folder.name)]

    def tasks(self, name: str) -> list[str]:
        """A dataset's tasks. One that another program registered has its shape in ``about.json``."""
        stored = [path.parent.name for path in (self.root / name).glob("*/train.jsonl")]
        known = [task for task in stored if task in TASKS or self._is_registered(name, task)]
        return sorted(known, key=task_order)

    def _is_registered(self, name: str, task: str) -> bool:
        try:
            return "shape_name" in self.about(name, task)
        except DamagedFile:
            return True  # so that it can be replaced or removed, and other datasets can be used

    def about(self, name: str, task: str) -> dict[str, Any]:
        """The language, source, licence and citation."""
        path = self.root / name / task / ABOUT
        try:
            about = dict(json.loads(path.read_bytes()))
        except FileNotFoundError:
            return {"lang": "en"}
        except (ValueError, TypeError):
            raise DamagedFile(f"{path} is damaged. Add the dataset again, with --replace.") from None
        check_format(about.get("format"), path)
        return about

    def load(self, name: str, task: str) -> Dataset:
        about = upgraded_about(self.about(name, task))
        shape = shape_of(task, about.get("shape_name"))
        folder = self.root / name / task
        documents = dict(_read_lines(folder / DOCUMENTS, _document) if (folder / DOCUMENTS).exists() else ())
        parse = partial(shape.reading.parse_stored, documents=documents)
        splits = {split: _read_lines(folder / f"{split}.jsonl", parse) for split in SPLITS}
        splits = with_our_names_marked(splits, about["reader_version"], bool(about["labels"]))
        recorded = {key: about[key] for key in ("labels", "split_by_row", "drawn_dev")}
        return Dataset(name, task, splits, shape_name=shape.name, **recorded)

    def remove(self, name: str, tasks: Iterable[str]) -> None:
        try:
            for task in tasks:
                remove_task(self.root / name / task)
        except OSError as error:
            raise cannot_write(self.root, error) from error
        with suppress(OSError):  # it has other tasks, or files that are not ours
            (self.root / name).rmdir()

    def save(
        self, name: str, examples: Iterable[TaskExample], describe: Callable[[str], Mapping[str, Any]]
    ) -> Sizes:
        """Write the examples aside, and only then move the tasks into place. Returns their sizes.

        ``describe`` gives a task's ``about.json``, once its examples are written.
        """
        staging = temporary_name(self.root / name)
        try:
            sizes, formats = _write_examples(examples, staging / "new")
            for task in sizes:
                about = {"format": formats[task], **describe(task), "sizes": sizes[task]}
                write_about(staging / "new" / task, {**about, "reader_version": READER_VERSION})
            write_json(staging / _READY, name)
            self._move_in(staging, name)
        except OSError as error:
            raise cannot_write(self.root, error) from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return {task: sizes[task] for task in sorted(sizes, key=task_order)}

    def recover(self) -> None:
        """Finish each ``save`` that was killed while it moved its tasks into place, and drop any other."""
        for staging in list(leftovers(self.root)):
            with suppress(OSError, ValueError, DprobeError):
                if (staging / _READY).exists():
                    name = str(json.loads((staging / _READY).read_bytes()))
                    check_name(name)
                    self._move_in(staging, name)
                if staging.is_dir():
                    shutil.rmtree(staging)
                else:
                    staging.unlink()

    def _move_in(self, staging: Path, name: str) -> None:
        for new in sorted(staging.glob("new/*")):
            (self.root / name).mkdir(exist_ok=True)
            if (self.root / name / new.name).is_dir():
                carry_over(self.root / name / new.name, new)
            _swap(new, self.root / name / new.name, staging / new.name)


def _write_examples(examples: Iterable[TaskExample], folder: Path) -> tuple[Sizes, dict[str, int]]:
    """Write ``TASK/SPLIT.jsonl`` in a folder, an example at a time. Returns each task's sizes and format version."""
    sizes: Sizes = {}
    written_documents: set[tuple[str, str]] = set()
    formats: dict[str, int] = {}
    with ExitStack() as stack:

        @cache
        def opened(task: str, name: str) -> BinaryIO:
            return stack.enter_context(stack.enter_context(atomic(folder / task / name)).open("wb"))

        for task, split, example in examples:
            if task not in sizes:
                sizes[task] = dict.fromkeys(SPLITS, 0)
                for split_name in SPLITS:
                    opened(task, f"{split_name}.jsonl")
            opened(task, f"{split}.jsonl").write(_line(to_stored(example)))
            sizes[task][split] += 1
            formats[task] = max(formats.get(task, FORMAT), example_format(example))
            document = example.place and example.place.document
            if document and (task, document.key) not in written_documents:
                written_documents.add((task, document.key))
                opened(task, DOCUMENTS).write(_line({"document": document.key, "text": document.text}))
    return sizes, formats


def _line(row: Mapping[str, Any]) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


def _swap(new: Path, target: Path, aside: Path) -> None:
    if target.exists():
        target.rename(aside)
    try:
        new.rename(target)
    except BaseException:
        if aside.exists() and not target.exists():
            aside.rename(target)
        raise


def _document(row: dict[str, Any]) -> tuple[str, DocumentText]:
    return checked_text(row.get("document"), "document"), document_text(checked_text(row.get("text"), "text"))


def _read_lines(path: Path, parse: Callable[[dict[str, Any]], Parsed]) -> list[Parsed]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise DprobeError(f"Cannot read {path}: {error.strerror}. Add the dataset again.") from error
    parsed = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                parsed.append(parse(dict(json.loads(line))))
        except (ValueError, TypeError, RecursionError) as error:
            raise malformed(path, number, error) from None
    return parsed
