"""The report's folder: its new files are written beside the user's, and its outdated ones are removed."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path, PurePosixPath

from discourse_probe.errors import DprobeError
from discourse_probe.files.outputs import Ledger
from discourse_probe.log import log

_LEDGER = ".dprobe-report.json"


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self._path, self._ledger = path, Ledger(path, _LEDGER)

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
