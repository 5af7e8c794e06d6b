"""Writing a file whole or not at all."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.files.temporary import temporary_name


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
