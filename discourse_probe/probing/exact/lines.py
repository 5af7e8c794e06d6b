"""One layer's table of features, held in memory or read from the cache on each pass."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from discourse_probe.probing.exact.backends import Backend, Matrix
from discourse_probe.store.layers import Layer
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.items import Ints

_LINES_FOR_CENTRE = 64


class Lines(ABC):
    """``[lines, width]`` in float32, less a ``centre``.

    The centre changes no result. It only keeps the sums of squares from drowning in a feature's mean.
    """

    def __init__(self, backend: Backend, centre: NDArray[np.float32]) -> None:
        self.backend, self.centre, self.width = backend, centre, len(centre)

    @abstractmethod
    def take(self, lines: Ints | slice) -> Matrix:
        """Some lines. Those of a slice must not be written to."""

    def check(self) -> None:  # noqa: B027
        """Fail if the features have changed since they were first read."""


class HeldLines(Lines):
    def __init__(self, backend: Backend, values: Matrix, centre: NDArray[np.float32] | None = None) -> None:
        super().__init__(backend, np.zeros(values.shape[1], np.float32) if centre is None else centre)
        self._values = values

    @classmethod
    def read(cls, backend: Backend, layer: Layer, vectors_per_line: int) -> "HeldLines":
        centre, vectors = _centre(layer, vectors_per_line), backend.empty(*layer.shape)
        for places, block in layer.blocks():
            for part, centred in _centred(block, centre, backend):
                vectors[backend.put(places[part])] = centred
        return cls(
            backend, vectors.reshape(-1, vectors_per_line * len(centre)), np.tile(centre, vectors_per_line)
        )

    def take(self, lines: Ints | slice) -> Matrix:
        return self._values[lines if isinstance(lines, slice) else self.backend.put(lines)]


class StreamedLines(Lines):
    """Gives what ``HeldLines`` would. The system's file cache keeps what it has room for."""

    def __init__(self, backend: Backend, layer: Layer, vectors_per_line: int) -> None:
        layer.check()
        super().__init__(backend, np.tile(_centre(layer, vectors_per_line), vectors_per_line))
        self._layer, self._per_line = layer, vectors_per_line

    def take(self, lines: Ints | slice) -> Matrix:
        numbers = np.arange(lines.start, lines.stop) if isinstance(lines, slice) else lines
        stored = self._layer.take_lines(numbers, self._per_line)
        values = self.backend.empty(*stored.shape)
        for part, centred in _centred(stored, self.centre, self.backend):
            values[part] = centred
        return values

    def check(self) -> None:
        self._layer.check()


def _centre(layer: Layer, vectors_per_line: int) -> NDArray[np.float32]:
    """The median of the first vectors, which an outlying first token does not move."""
    first = layer.take(np.arange(min(layer.shape[0], _LINES_FOR_CENTRE * vectors_per_line)))
    return np.asarray(np.median(first.astype(np.float32), axis=0), dtype=np.float32)


def _centred(stored: Floats, centre: NDArray[np.float32], backend: Backend) -> Iterator[tuple[slice, Matrix]]:
    """Stored vectors in float32 and less a centre, a few at a time so that they stay in the processor's cache."""
    step = max(1, backend.block_values // 4 // len(centre))
    for start in range(0, len(stored), step):
        part = slice(start, start + step)
        yield part, backend.centred(stored[part], centre)
