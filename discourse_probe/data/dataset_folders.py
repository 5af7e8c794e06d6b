"""The folder of one added task. It may hold a user's own files and edits, which outlive the dataset."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from discourse_probe.data.migrations import unchanged_by_time
from discourse_probe.files.atomic import write_json
from discourse_probe.files.digests import digest, file_digest
from discourse_probe.log import log
from discourse_probe.tasks import SPLITS

ABOUT, DOCUMENTS = "about.json", "documents.jsonl"
# A task is gone with its train.jsonl, and about.json tells which of the others are unchanged.
_IN_ORDER_OF_REMOVAL = (*(f"{split}.jsonl" for split in SPLITS), DOCUMENTS, ABOUT)


def write_about(folder: Path, about: Mapping[str, Any]) -> None:
    """Describe a task whose examples are written, with the digests that will show an edit."""
    described = {**about, "files": {path.name: file_digest(path) for path in sorted(folder.iterdir())}}
    write_json(folder / ABOUT, {**described, "digest": digest(described)})


def remove_task(folder: Path) -> None:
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


def carry_over(old: Path, new: Path) -> None:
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
