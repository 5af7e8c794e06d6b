"""States that were collected for fitting. They are kept on disk, so memory does not grow with their number."""

import tempfile
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from discourse_probe.store.layers import Layer, LayerView
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.items import Ints

Key = TypeVar("Key", bound=Hashable)

_STATES_AT_ONCE = 2048


class States(NamedTuple):
    """The states at one site, in the order of the cases, of their passes, and of the tokens in those."""

    cases: Ints
    """The number of each state's case or text, which may have none or several."""
    values: NDArray[np.float32]
    """``[states, width]``"""

    @property
    def layer(self) -> Layer:
        """As the fitting of probes and erasers reads features."""
        return _ArrayLayer(self.values)


class _ArrayLayer(LayerView):
    def __init__(self, values: NDArray[np.float32]) -> None:
        self._values, self.shape, self.dtype = values, (len(values), values.shape[1]), values.dtype

    def blocks(self) -> Iterator[tuple[Ints, Floats]]:
        for start in range(0, len(self._values), _STATES_AT_ONCE):
            places = np.arange(start, min(start + _STATES_AT_ONCE, len(self._values)))
            yield places, self.take(places)

    def take(self, places: Ints) -> Floats:
        return np.asarray(self._values[places])


def joined_on_disk(parts: Iterable[Mapping[Key, States]], folder: Path) -> dict[Key, States]:
    """Parts may come in any order, but no two have the same case. The files go when the arrays do."""
    arrivals: dict[Key, list[tuple[Ints, int]]] = {}
    widths: dict[Key, int] = {}
    with tempfile.TemporaryFile(dir=folder) as arrived, tempfile.TemporaryFile(dir=folder) as ordered:
        for part in parts:
            for key, (cases, values) in part.items():
                arrivals.setdefault(key, []).append((cases, arrived.tell()))
                widths[key] = values.shape[1]
                arrived.write(values.tobytes())
        room: NDArray[np.float32] = np.memmap(ordered, np.float32, "w+", shape=max(1, arrived.tell() // 4))
        joined = {}
        for key, width in widths.items():
            cases = np.concatenate([cases for cases, _ in arrivals[key]])
            values, room = room[: len(cases) * width].reshape(-1, width), room[len(cases) * width :]
            rows = cases.argsort(kind="stable").argsort()
            for part_cases, offset in arrivals[key]:
                part_rows, rows = np.split(rows, [len(part_cases)])
                arrived.seek(offset)
                stored = arrived.read(4 * len(part_rows) * width)
                values[part_rows] = np.frombuffer(stored, np.float32).reshape(-1, width)
            joined[key] = States(np.sort(cases), values)
    return joined
