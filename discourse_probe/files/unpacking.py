"""The limits on what a compressed file may unpack to. A few kilobytes can stand for more than any memory holds."""

from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.log import size

MAX_BYTES = 2 * 10**9
MAX_ROWS = 20 * 10**6
_ANY_RATIO_BYTES = 250 * 10**6
_MAX_RATIO = 100


def max_unpacked_bytes(path: Path) -> int:
    return min(MAX_BYTES, max(_ANY_RATIO_BYTES, _MAX_RATIO * path.stat().st_size))


class Unpacked:
    """Counts what a file has unpacked to so far, and refuses the file once that is past a limit."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._max_bytes = max_unpacked_bytes(path)
        self._bytes = 0
        self._rows = 0

    def add(self, byte_count: int, rows: int = 0) -> None:
        self._bytes += byte_count
        self._rows += rows
        if self._bytes > self._max_bytes or self._rows > MAX_ROWS:
            limit = f"{MAX_ROWS:,} rows" if self._rows > MAX_ROWS else size(self._max_bytes)
            raise DprobeError(
                f"{self._path} unpacks to more than {limit}, the limit for a compressed file of its size. "
                f"Give a part of it, or save it as plain CSV or JSON Lines."
            )
