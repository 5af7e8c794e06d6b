"""How several runs share out the rows of a feature set.

The locks are plain files, so they work without ``flock``. They only prevent doubled work: whatever becomes of
them, no shard can be damaged.
"""

import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from discourse_probe.files.atomic import atomic, cannot_write

if TYPE_CHECKING:
    from filelock import SoftFileLease

LEASE_SECONDS = 30.0
"""How long the lock of a silent process counts. The lock of a dead one on this machine ends at once."""
_STALE_SECONDS = 600
"""A claim that is older by its time stamp needs no watching. The margin is for clocks that differ."""


def _lease(path: Path) -> "SoftFileLease":
    from filelock import SoftFileLease  # commands that only read take no lock

    return SoftFileLease(path, lease_duration=LEASE_SECONDS, heartbeat_interval=LEASE_SECONDS / 10)


@contextmanager
def exclusively(folder: Path, wait: bool = True) -> Iterator[None]:
    """Lock a folder, for a short change that depends on what it held just before."""
    lease = _lease(folder / ".lock")
    try:
        lease.acquire(timeout=-1 if wait else 0)
    except OSError as error:
        raise cannot_write(folder, error) from error
    try:
        yield
    finally:
        lease.release()


class Claims:
    """The rows that runs have claimed. Call ``taken`` and ``take`` within one ``exclusively`` of the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._watched: dict[Path, SoftFileLease] = {}
        """The leases of other runs. They are kept, since one expires only after the same object has seen it idle."""

    def taken(self) -> set[str]:
        """The rows that living runs are encoding. The claims of dead ones are removed."""
        rows: set[str] = set()
        for path in {file.with_suffix(".lease") for file in self._folder.glob(".claim-*.[lr]*")}:
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _STALE_SECONDS:
                    path.unlink()
            try:
                with self._watched.setdefault(path, _lease(path)).acquire(timeout=0):
                    path.with_suffix(".rows").unlink(missing_ok=True)
            except TimeoutError:
                with suppress(OSError):
                    rows.update(path.with_suffix(".rows").read_text("ascii", "ignore").split())
        return rows

    @contextmanager
    def take(self, rows: Iterable[str]) -> Iterator[Path]:
        """Claim rows for as long as the context lasts. Yields the claim's file."""
        path = self._folder / f".claim-{uuid.uuid4().hex}.rows"
        with _lease(path.with_suffix(".lease")):
            try:
                with atomic(path) as temporary:
                    temporary.write_text("\n".join(rows), "ascii")
                yield path
            finally:
                path.unlink(missing_ok=True)
