"""From the files and folders that a user points at to the splits of each task."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from discourse_probe.data.examples import Example
from discourse_probe.data.files import SUFFIXES, as_task, read_file, task_by_folder
from discourse_probe.data.splits import Splits, cut_dev, split_three_ways
from discourse_probe.errors import DprobeError
from discourse_probe.notices import log
from discourse_probe.tasks import SPLITS, TASKS

Files = list[tuple[Path, str | None]]
"""Each file with its split, where it has one."""

ABOUT = "about.json"

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_NOT_DATA = ("readme", "licence", "license", "citation", ".", "~$")


def find_files(paths: Sequence[Path], named: Mapping[str, Sequence[Path]] | None = None) -> Files:
    """The data files under some paths. ``named`` gives the paths of a split outright."""
    files: Files = [
        (file, split)
        for split, given in (named or {}).items()
        for path in given
        for file, _ in _files_under(path)
    ]
    taken = {file.resolve() for file, _ in files}
    given_splits = {split for _, split in files}
    found = [(f, split) for path in paths for f, split in _files_under(path) if f.resolve() not in taken]
    if len(found) == 1 and not files:
        return [(found[0][0], None)]
    if files and "train" not in given_splits and not any(split for _, split in found):
        return files + [(file, "train") for file, _ in found]
    if files or any(split for _, split in found):
        if left_out := [file.name for file, split in found if split is None or split in given_splits]:
            log.warning(f"Left out of train, dev and test: {', '.join(left_out)}.")
        found = [(file, split) for file, split in found if split and split not in given_splits]
    return files + found


def read_files(files: Files, tasks: Sequence[str] = ()) -> dict[str, Splits]:
    """The splits of each task that the files hold, or of those among ``tasks``."""
    _check_copies(files)
    held: dict[str, dict[str | None, Files]] = {}
    examples = {}
    for file, split in files:
        examples[file] = {task_by_folder(file, task): rows for task, rows in read_file(file).items()}
        for task in examples[file]:
            held.setdefault(task, {}).setdefault(split, []).append((file, split))
    sources = {task: _source_of(task, list(held)) for task in tasks or held}
    if not any(sources.values()):
        raise DprobeError(
            f"{_place(files)} has no examples of {' or '.join(tasks)}, only of {', '.join(held)}."
        )
    by_task = {}
    for task, source in sources.items():
        if source:
            parts = {
                split: as_task(task, [row for file, _ in found for row in examples[file][source]])
                for split, found in held[source].items()
            }
            by_task[task] = _complete(
                task, parts, [file for found in held[source].values() for file in found]
            )
    return by_task


def _source_of(task: str, held: list[str]) -> str | None:
    """Which of the tasks that the files hold answers to ``task``. Plain pairs and choices take any name."""
    shape = TASKS[task].shape
    alike = [name for name in held if TASKS[name].shape == shape]
    if task in alike:
        return task
    return alike[0] if len(alike) == 1 and shape in (task, alike[0]) else None


def _complete(task: str, parts: Mapping[str | None, list[Example]], files: Files) -> Splits:
    place = _place(files)
    if None in parts:
        log.info(f"{place} has no splits; dividing its {task} examples 80/10/10.")
        return split_three_ways(parts[None])
    if "train" not in parts or "test" not in parts:
        known = {split: shlex.quote(str(file)) for file, split in files}
        train = known.get("train") or known.get("dev", "FILE")
        test = known.get("test") or (known.get("dev", "FILE") if "train" in known else "FILE")
        raise DprobeError(
            f"{place} has no {'test' if 'train' in parts else 'train'} file for {task}. Name the splits "
            f"yourself, and then use --data NAME:\n  dprobe data add NAME --train {train} --test {test}"
        )
    if "dev" not in parts:
        log.info(f"{place} has no dev split for {task}; cutting a tenth from train.")
        return {**cut_dev(parts["train"]), "test": parts["test"]}
    return {split: parts[split] for split in SPLITS}


def _files_under(path: Path) -> Files:
    if path.is_file():
        return [(path, _split_of(path.stem))]
    if not path.is_dir():
        raise DprobeError(f"{path} does not exist.")
    files = _listing(path)
    if not files:
        raise DprobeError(f"{path} holds no data files. Expected names that end in {', '.join(SUFFIXES)}.")
    return files


def _listing(folder: Path, split: str | None = None) -> Files:
    """A folder's data files, with those in subfolders that are named for a split or a task."""
    files: Files = []
    for path in sorted(folder.iterdir()):
        name = path.name.lower()
        if name.startswith(_NOT_DATA) or name == ABOUT:
            continue
        if path.is_dir() and (name in _SPLIT_WORDS or name in TASKS):
            files += _listing(path, _SPLIT_WORDS.get(name, split))
        elif path.is_file() and path.suffix.lower() in SUFFIXES:
            files.append((path, split or _split_of(path.stem)))
    return files


def _split_of(stem: str) -> str | None:
    """The split that a file's name gives. In ``cloze_test_val`` it is the last word that counts."""
    words = [word for word in re.findall("[a-z]+", stem.lower()) if word in _SPLIT_WORDS]
    return _SPLIT_WORDS[words[-1]] if words else None


def _check_copies(files: Files) -> None:
    seen: dict[Path, tuple[Path, str | None]] = {}
    for file, split in files:
        other, other_split = seen.setdefault(file.resolve().with_suffix(""), (file, split))
        if other.resolve() == file.resolve() and other_split != split:
            raise DprobeError(
                f"{file} is given as both {other_split} and {split}. A file can be in one split."
            )
        if other.resolve() != file.resolve() and other_split == split:
            raise DprobeError(f"{other} and {file} look like the same data in two formats. Keep one of them.")


def _place(files: Files) -> Path:
    return files[0][0] if len(files) == 1 else files[0][0].parent
