"""Writing a file whole or not at all.

Temporary files name the process that writes them, so that those of a killed one can be cleared away.
"""

import hashlib
import json
import os
import re
import shutil
import socket
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from discourse_probe.errors import DprobeError, first_line

ABANDONED_SECONDS = 24 * 3600
"""After this long without a change, a temporary file is dead whichever machine made it."""


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write and close. It then becomes ``path``, whole or not at all."""
    temporary = temporary_name(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise cannot_write(path.parent, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def cannot_write(folder: Path, error: OSError) -> DprobeError:
    cause = os.strerror(error.errno) if error.errno else first_line(error)
    return DprobeError(f"Cannot write in {folder}: {cause}. What was stored before is kept.")


def check_writable(folder: Path) -> None:
    """Fail before the work starts, if its outcome could not be stored."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(b"trial")
    except OSError as error:
        raise cannot_write(folder, error) from error


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, allow_nan=False) + "\n", encoding="utf-8")


def temporary_name(path: Path) -> Path:
    return path.with_name(f".{_machine()}-{os.getpid()}-{uuid.uuid4().hex}.tmp")


def leftovers(folder: Path) -> Iterator[Path]:
    """The temporary files and folders in a folder whose writers are gone."""
    for path in folder.glob(".*.tmp"):
        match = re.fullmatch(r"\.(?:([0-9a-f]{8})-(\d+)-)?[0-9a-f]{32}\.tmp", path.name)
        if not match:
            continue
        machine, process = match.groups()
        with suppress(OSError):
            abandoned = time.time() - path.stat().st_mtime > ABANDONED_SECONDS
            if abandoned or (machine == _machine() and not _is_alive(int(process))):
                yield path


def clear_leftovers(folder: Path) -> None:
    """Delete a folder's ``leftovers``. Where it cannot be written, they stay."""
    for path in list(leftovers(folder)):
        with suppress(OSError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def _is_alive(process: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(process).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


@cache
def _machine() -> str:
    """An id for this machine. Containers on one host may share its name, and yet number their processes apart."""
    name = socket.gethostname()
    with suppress(OSError):
        name += os.readlink("/proc/self/ns/pid")
    return hashlib.sha256(name.encode()).hexdigest()[:8]
