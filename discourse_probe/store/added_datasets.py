"""The datasets that are added to a cache. A task's folder may hold a user's own files and edits, which outlive it."""

import json
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from discourse_probe.data.datasets import READER_VERSION, Dataset, check_name
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import atomic, cannot_write, leftovers, temporary_name, write_json
from discourse_probe.files.checksummed import DamagedFile
from discourse_probe.files.decoding import malformed
from discourse_probe.files.digests import digest, file_digest
from discourse_probe.files.versions import FORMAT, check_format
from discourse_probe.log import log
from discourse_probe.store.migrations import (
    example_format,
    unchanged_by_time,
    upgraded_about,
    with_our_names_marked,
)
from discourse_probe.tasks import SPLITS, TASKS, shape_of, task_order
from discourse_probe.tasks.examples import Example, to_stored
from discourse_probe.tasks.fields import checked_text
from discourse_probe.tasks.places import DocumentText, document_text

Parsed = TypeVar("Parsed")
Sizes = dict[str, dict[str, int]]
"""The number of examples, by task and split."""
TaskExample = tuple[str, str, Example]
"""A task, a split and an example."""
_READY = "ready.json"
ABOUT, DOCUMENTS = "about.json", "documents.jsonl"
# A task is gone with its train.jsonl, and about.json tells which of the others are unchanged.
_IN_ORDER_OF_REMOVAL = (*(f"{split}.jsonl" for split in SPLITS), DOCUMENTS, ABOUT)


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
                _remove_task(self.root / name / task)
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
                folder = staging / "new" / task
                about = {"format": formats[task], **describe(task), "sizes": sizes[task]}
                about["reader_version"] = READER_VERSION
                # The digests will show an edit.
                about["files"] = {path.name: file_digest(path) for path in sorted(folder.iterdir())}
                write_json(folder / ABOUT, {**about, "digest": digest(about)})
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
            target, aside = self.root / name / new.name, staging / new.name
            if target.is_dir():
                _carry_over(target, new)
            if target.exists():
                target.rename(aside)
            try:
                new.rename(target)
            except BaseException:
                if aside.exists() and not target.exists():
                    aside.rename(target)
                raise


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


def _remove_task(folder: Path) -> None:
    """Delete what dprobe wrote. The user's files stay, and an edited one gets a name that dprobe does not read."""
    if folder.is_symlink():
        folder.unlink()
        return
    users_files = _users_files(folder)
    for name in _IN_ORDER_OF_REMOVAL:
        if name in users_files:
            (folder / name).rename(folder / users_files[name])
        else:
            (folder / name).unlink(missing_ok=True)
    _announce(folder, users_files)
    with suppress(OSError):
        folder.rmdir()


def _carry_over(old: Path, new: Path) -> None:
    """Copy the user's files from a task's folder to the one that will replace it."""
    users_files = _users_files(old)
    for name, new_name in users_files.items():
        if (old / name).is_dir() and not (old / name).is_symlink():
            shutil.copytree(old / name, new / new_name, symlinks=True, dirs_exist_ok=True)
        else:
            (new / new_name).unlink(missing_ok=True)  # the copy that a killed command began
            shutil.copy2(old / name, new / new_name, follow_symlinks=False)
    _announce(old, users_files)


def _users_files(folder: Path) -> dict[str, str]:
    """All in a folder that is not as dprobe wrote it, each with the name to keep it under."""
    present = sorted(path.name for path in folder.iterdir())
    unchanged, new_names = _unchanged(folder), {}
    for name in present:
        if name not in _IN_ORDER_OF_REMOVAL:
            new_names[name] = name
        elif name not in unchanged:
            others = (f"edited-{number}-{name}" if number > 1 else f"edited-{name}" for number in count(1))
            new_names[name] = next(other for other in others if other not in present)
    return new_names


def _unchanged(folder: Path) -> set[str]:
    present = [name for name in _IN_ORDER_OF_REMOVAL if (folder / name).is_file()]
    if ABOUT not in present:  # the user made the folder
        return set()
    try:
        about = dict(json.loads((folder / ABOUT).read_bytes()))
    except (ValueError, TypeError):
        about = {}
    digests = about.get("files")
    if not isinstance(digests, dict):
        return unchanged_by_time(folder / ABOUT, present)
    unchanged = {name for name in present if file_digest(folder / name) == digests.get(name)}
    return unchanged | {ABOUT} if about.pop("digest", None) == digest(about) else unchanged


def _announce(folder: Path, users_files: Mapping[str, str]) -> None:
    if users_files:
        log.warning(f"Kept in {folder} what is yours or was edited: {', '.join(users_files.values())}.")
