"""Files in a user's own folders. dprobe replaces or deletes only those that it wrote and nobody has changed since."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import atomic, write_json
from discourse_probe.files.digests import file_digest
from discourse_probe.files.versions import FORMAT, check_format
from discourse_probe.log import log

_LEDGER = ".dprobe-outputs.json"
_REPORT_LEDGER = ".dprobe-report.json"


class Ledger:
    """A hidden file that lists what dprobe has written in a folder, with the digests that each file may have."""

    def __init__(self, folder: Path, name: str = _LEDGER) -> None:
        self._folder, self._path = folder, folder / name
        self._digests = self._stored()

    @property
    def names(self) -> list[str]:
        return list(self._digests)

    def is_unchanged(self, name: str) -> bool:
        """Whether a file is as dprobe wrote it."""
        path = self._folder / name
        return name in self._digests and path.is_file() and file_digest(path) in self._digests[name]

    def may_write(self, name: str, contents: bytes = b"") -> bool:
        """Whether writing these contents under this name loses nothing."""
        path = self._folder / name
        if not path.exists() or self.is_unchanged(name):
            return True
        if not path.is_file() or path.stat().st_size not in (0, len(contents)):
            return False
        return path.read_bytes() in (b"", contents)

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write the files in order. The caller has checked that it may."""
        digests = {name: [hashlib.sha256(contents).hexdigest()] for name, contents in files.items()}
        # After an interruption each file is the old one or the new, and the next run must know both as ours.
        self._save({name: self._digests.get(name, []) + digests[name] for name in files})
        for name, contents in files.items():
            with atomic(self._folder / name) as temporary:
                temporary.write_bytes(contents)
        self._save(digests)

    def disown(self, name: str) -> None:
        if self._digests.get(name):
            self._save({name: []})

    def _save(self, changes: Mapping[str, list[str]]) -> None:
        # Another command may have written in this folder meanwhile.
        kept = {name: digests for name, digests in self._stored().items() if (self._folder / name).exists()}
        self._digests = {**kept, **changes}
        write_json(self._path, {"format": FORMAT, "files": self._digests})

    def _stored(self) -> dict[str, list[str]]:
        try:
            stored = json.loads(self._path.read_bytes())
            check_format(stored["format"], self._path)
            digests_by_name = {}
            for name, digests in stored["files"].items():
                if not Path(name).is_absolute() and ".." not in Path(name).parts:
                    digests_by_name[name] = list(digests)
            return digests_by_name
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return {}


def keep_as_data(path: Path) -> None:
    """A file that dprobe wrote is the user's once it is read as data, since results then rest on it."""
    with suppress(DprobeError, OSError):  # where the folder is read-only, so is the file
        Ledger(path.parent).disown(path.name)


def check_output(path: Path, contents: bytes = b"") -> None:
    """Fail if writing an ``--out`` would lose something."""
    if not Ledger(path.parent).may_write(path.name, contents):
        raise DprobeError(
            f"That would overwrite {path}, which dprobe did not write, or which was edited or read as data "
            f"since. Move it, or choose another name."
        )


def write_outputs(files: Mapping[Path, bytes]) -> None:
    """Write all of these files, or none if one of them would overwrite something of the user's."""
    for path, contents in files.items():
        check_output(path, contents)
    for folder in {path.parent for path in files}:
        Ledger(folder).write({path.name: files[path] for path in files if path.parent == folder})


class ReportFolder:
    """A report's new files are written beside the user's, and its outdated ones are removed."""

    def __init__(self, path: Path) -> None:
        self._path, self._ledger = path, Ledger(path, _REPORT_LEDGER)

    def name_for(self, name: str, is_common: bool = False) -> str:
        """A file's usual name, or another where the user has edited that file.

        A file that ``is_common`` in a paper's folder also gives way to one that no report wrote.
        """
        if self._ledger.may_write(name) or not (is_common or name in self._ledger.names):
            return name
        usual = PurePosixPath(name)
        prefixes = (f"dprobe-{number}-" if number > 1 else "dprobe-" for number in count(1))
        others = (str(usual.with_name(prefix + usual.name)) for prefix in prefixes)
        other = next(filter(self._ledger.may_write, others))
        log.warning(f"{self._path / name} is yours, or was edited, so it is kept. The report's is {other}.")
        return other

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write the files in order, and remove what an earlier report wrote besides."""
        for name, contents in files.items():
            if not self._ledger.may_write(name, contents):
                raise DprobeError(
                    f"{self._path / name} is not from an earlier report, and would be overwritten. Move it, or "
                    f"choose another --out."
                )
        for name in self._ledger.names:
            if name not in files and self._ledger.is_unchanged(name):
                (self._path / name).unlink()
        self._ledger.write(files)
