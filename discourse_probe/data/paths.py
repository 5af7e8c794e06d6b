"""From the files and folders that a user points at to data files and their splits."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from discourse_probe.data.formats import LINK_SUFFIXES, SUFFIXES, TEXT_SUFFIXES, TREE_SUFFIXES
from discourse_probe.data.splits import SPLIT_WORDS
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import without_gz
from discourse_probe.log import counted, log
from discourse_probe.tasks import CONTRAST, TASKS

Files = list[tuple[Path, str | None]]
"""Each file with its split, where it has one."""

_ONE_DOCUMENT = (*TREE_SUFFIXES, ".txt", ".ann", ".dep", ".rsd")
_SAVED_DATASET_FILES = ("dataset_dict.json", "dataset_info.json", "state.json")
_NOT_DATA = ("readme", "licence", "license", "citation", "about")
# The authors' repository keeps the connective task under this name, in files that do not say what they are.
_FOLDER_TASKS = {"dissent": "connective"}
# Formats that hold the same annotation, the fuller first.
_TWINS = ((".rs4", ".rs3", ".dis", ".rsd"), (".conllu", ".tok", ".conll"))


def find_files(paths: Sequence[Path], named: Mapping[str, Sequence[Path]] | None = None) -> Files:
    """The data files under some paths. ``named`` gives the paths of a split outright."""
    files: Files = []
    for split_name, split_paths in (named or {}).items():
        for path in split_paths:
            files += [(file, split_name) for file, _ in _files_under(path)]
    taken = {file.resolve() for file, _ in files}
    named_splits = {split for _, split in files}
    listed: dict[Path, str | None] = {}
    for path in paths:
        listed.update((file, split) for file, split in _files_under(path) if file.resolve() not in taken)
    others = _with_splits_by_name(list(listed.items()))
    if not files and len({split for _, split in others}) == 1 and len({file.stem for file, _ in others}) == 1:
        others = [(file, None) for file, _ in others]  # one file is all the data, whatever its name
    elif files and "train" not in named_splits and not any(split for _, split in others):
        others = [(file, "train") for file, _ in others]
    elif files or any(split for _, split in others):
        left_out = [file.name for file, split in others if split is None or split in named_splits]
        if left_out:
            listing = ", ".join(left_out[:5]) + (", ..." if len(left_out) > 5 else "")
            log.warning(f"Left out {counted(len(left_out), 'file')} of no split: {listing}")
        others = [(file, split) for file, split in others if split and split not in named_splits]
    _check_one_each([(file, split) for file, split in others if file not in paths])
    return _without_twins(files + others)


def task_by_path(path: Path, task: str) -> str:
    """The task of a file of plain pairs or choices, where its name or a folder's has one of that shape."""
    if task != TASKS[task]:
        return task
    words = _name_words(path) if _split_in_name(path) else []
    for name in [*words, *(folder.name for folder in path.resolve().parents[:3])]:
        named = _FOLDER_TASKS.get(name, name)
        if TASKS.get(named) == task:
            return named
    return task


def _names_a_task(word: str) -> bool:
    """In the name of a file or folder, contrast is more likely a relation, or a further test set."""
    return word in TASKS and word != CONTRAST


def _suffix(file: Path) -> str:
    return without_gz(file).suffix.lower()


def _name_words(file: Path) -> list[str]:
    """The words of a file's name, without the hash that the Hugging Face Hub gives each part of a split."""
    return re.findall("[a-z]+", re.sub("-[0-9a-f]{16}$", "", without_gz(file).stem.lower()))


def _check_one_each(files: Files) -> None:
    """Fail if two files could each be a split, as test.csv and test_ood.csv. Numbered parts belong together."""
    seen: dict[object, Path] = {}
    for file, split in files:
        if split and _split_in_name(file) and _suffix(file) not in _ONE_DOCUMENT:
            words = _name_words(file)
            other = seen.setdefault((file.parent, split, frozenset(filter(_names_a_task, words))), file)
            if _name_words(other) != words:
                raise DprobeError(
                    f"Both {other} and {file} could be the {split} split. Name the files that you mean:\n"
                    f"  dprobe data add NAME --train FILE --dev FILE --test FILE"
                )


def _files_under(path: Path) -> Files:
    """The data files at or under a path, with the splits that their folders give."""
    if path.is_file():
        return [(path, None)]
    if not path.is_dir():
        raise DprobeError(f"{path} does not exist.")
    folder = path
    files = _listing(folder)
    while not files:
        inner = [entry for entry in sorted(folder.iterdir()) if entry.is_dir()]
        inner = [subfolder for subfolder in inner if not subfolder.name.startswith((".", "__"))]
        if len(inner) != 1 or inner[0].is_symlink():
            holding = [subfolder.name for subfolder in inner if _holds_data(subfolder)]
            cure = f"Name its folders that do: {', '.join(holding[:8])}" if holding else ""
            raise DprobeError(f"{folder} holds no data files. {cure or 'Expected ' + ', '.join(SUFFIXES)}.")
        folder = inner[0]  # as an archive unpacks
        files = _listing(folder)
    return _without_conversions(files)


def _without_conversions(files: Files) -> Files:
    """Dependencies and CoNLL-2012 beside other data are mostly that data again, as a program converted it."""
    others = [(file, split) for file, split in files if _suffix(file) not in LINK_SUFFIXES]
    if others and len(others) < len(files):
        example = next(file for file, _ in files if _suffix(file) in LINK_SUFFIXES)
        count = counted(len(files) - len(others), "file")
        log.warning(f"Left out {count} beside other data, such as {example}. To read those, name them.")
    return others or files


def _listing(folder: Path, split: str | None = None) -> Files:
    """A folder's data files, with those in subfolders that are named for a task or lie under a split's."""
    files: Files = []
    passed = []
    for path in sorted(folder.iterdir()):
        name = path.name.lower()
        if _is_passed_over(path):
            continue
        if not path.is_dir():
            if _suffix(path) in SUFFIXES:
                files.append((path, split))
        elif name == "second_annotate" and (folder / "gold").is_dir():
            log.info(f"Left out {path}: SciDTB is scored on gold alone.")
        elif name in SPLIT_WORDS or _names_a_task(name) or (split and not path.is_symlink()):
            files += _listing(path, split or SPLIT_WORDS.get(name))
        elif _holds_data(path):
            passed.append(path.name)
    if files and passed:
        count = counted(len(passed), "subfolder")
        log.warning(f"{folder}: left out {count} of no split, such as {passed[0]}.")
    return _without_exports(files)


def _without_exports(files: Files) -> Files:
    """Drop the packed files and workbooks that stand beside plain text files, but for a split that those lack."""
    suffixes = set(TEXT_SUFFIXES) - set(LINK_SUFFIXES)
    plain = [(file, split) for file, split in files if file.suffix.lower() in suffixes]
    if not plain:
        return files
    splits = {None, *(split or _split_in_name(file) for file, split in plain)}
    exports = set()
    for file, split in set(files) - set(plain):
        if (split or _split_in_name(file)) in splits and _suffix(file) not in LINK_SUFFIXES:
            exports.add((file, split))
    if exports:
        example, _ = min(exports, key=str)
        log.warning(f"Left out {counted(len(exports), 'packed file')} beside plain ones, such as {example}.")
    return [entry for entry in files if entry not in exports]


def _holds_data(folder: Path) -> bool:
    return any(_suffix(path) in SUFFIXES and not _is_passed_over(path) for path in folder.rglob("*"))


def _is_passed_over(path: Path) -> bool:
    if path.name in _SAVED_DATASET_FILES and any(path.parent.rglob("*.arrow")):
        return True
    is_hidden = path.name.startswith((".", "~$", "__"))
    return is_hidden or path.match("cache-*.arrow") or without_gz(path).stem.lower() in _NOT_DATA


def _with_splits_by_name(files: Files) -> Files:
    """Give files the splits in their names. In the names of a few single documents, "train" is only a topic."""
    named = [(file, split or _split_in_name(file)) for file, split in files]
    documents = [split for file, split in named if _suffix(file) in _ONE_DOCUMENT]
    if 2 * sum(map(bool, documents)) <= len(documents):
        named = [
            old if _suffix(old[0]) in _ONE_DOCUMENT else new for old, new in zip(files, named, strict=True)
        ]
    # XStoryCloze calls its test file eval.
    evaluation = "dev" if any(split == "test" for _, split in named) else "test"
    return [(file, evaluation if split == "eval" else split) for file, split in named]


def _split_in_name(file: Path) -> str | None:
    """The split that a file's name gives. In ``cloze_test_val`` it is the last word that counts."""
    words = [word for word in _name_words(file) if word in SPLIT_WORDS]
    return SPLIT_WORDS[words[-1]] if words else None


def _without_twins(files: Files) -> Files:
    """One file of each name. Reading the same data in two formats would double it."""
    kept: dict[tuple[Path, object], tuple[Path, str | None]] = {}
    for file, split in dict.fromkeys(files):
        suffix = _suffix(file)
        twins = next((suffixes for suffixes in _TWINS if suffix in suffixes), None)
        key = (
            without_gz(file.resolve()).with_suffix("") if suffix in SUFFIXES else file.resolve(),
            twins or (suffix if suffix in (".rels", ".txt", ".xml", ".ann") else None),
        )
        other, other_split = kept.setdefault(key, (file, split))
        if other_split != split:
            raise DprobeError(
                f"{file} is given as both {other_split} and {split}. A file can be in one split."
            )
        if twins and twins.index(suffix) < twins.index(_suffix(other)):
            kept[key] = file, split
        elif not twins and other.resolve() != file.resolve():
            raise DprobeError(f"{other} and {file} look like the same data in two formats. Keep one of them.")
    passed = len(set(files)) - len(kept)
    if passed:
        log.info(f"Left out {counted(passed, 'file')} with a twin of the same name in a fuller format.")
    return list(kept.values())
