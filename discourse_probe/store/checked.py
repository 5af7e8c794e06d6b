"""Which shards have been read whole and found sound, so that only a file that has changed is read again."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import write_json
from discourse_probe.store.shards import DamagedShard

CHECKED = "checked.json"


def read_stamps(folder: Path) -> dict[str, list[int]]:
    """The ``stamp`` of each sound shard. If they are lost, or two writers race, some shards are only checked again."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / CHECKED).read_bytes()))
    return {}


def save_stamps(folder: Path, stamps: dict[str, list[int]]) -> None:
    with suppress(DprobeError):
        write_json(folder / CHECKED, stamps)


@contextmanager
def distrusting() -> Iterator[None]:
    """Forget that a shard was checked if it turns out damaged: a failing disk changes bytes and no times."""
    try:
        yield
    except DamagedShard as error:
        stamps = read_stamps(error.path.parent)
        if stamps.pop(error.path.name, None) is not None:
            save_stamps(error.path.parent, stamps)
        raise


def stamp(path: Path) -> list[int]:
    with suppress(OSError):
        stat = path.stat()
        return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return []
