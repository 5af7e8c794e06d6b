"""One layer of some rows, wherever their shards are. It is read in small blocks, and never held whole."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from discourse_probe.store.checked import distrusting
from discourse_probe.store.shards import Array, Floats
from discourse_probe.tasks.items import Ints

_JOINED_VALUES = 2**23


class Layer:
    """A matrix that is spread over shards. Vector i is number ``sources[i]`` of ``arrays[owners[i]]``."""

    def __init__(
        self, arrays: Sequence[Array], owners: NDArray[np.int32], sources: NDArray[np.int32]
    ) -> None:
        self._arrays, self._owners, self._sources = arrays, owners, sources
        self.shape = (len(owners), arrays[0].shape[1] if arrays else 0)
        self.dtype = np.result_type(np.float16, *(array.dtype for array in arrays))

    def blocks(self) -> Iterator[tuple[Ints, Floats]]:
        """Every vector once, in runs with their places. It fails before it ends if a digest is wrong."""
        with distrusting():
            for array, places in zip(self._arrays, self._places_by_array(), strict=True):
                yield from self._blocks_of(array, places)

    def whole(self) -> Floats:
        vectors = np.empty(self.shape, self.dtype)
        self.read_into(vectors)
        return vectors

    def read_into(self, vectors: Floats, threads: int = 1) -> None:
        """Fill an array of this shape, in any float type. Each thread reads and checks one shard at a time."""

        def fill(array: Array, places: Ints) -> None:
            for in_block, block in self._blocks_of(array, places):
                vectors[in_block] = block

        with distrusting(), ThreadPoolExecutor(threads) as pool:
            list((pool.map if threads > 1 else map)(fill, self._arrays, self._places_by_array()))

    def check(self) -> None:
        for _ in self.blocks():
            pass

    def take(self, places: Ints) -> Floats:
        """Some vectors, unchecked: ``check`` the layer before and after."""
        vectors = np.empty((len(places), self.shape[1]), self.dtype)
        owners = self._owners[places]
        for owner in np.unique(owners).tolist():
            array = self._arrays[owner]
            in_array = np.flatnonzero(owners == owner)
            sources, inverse = np.unique(self._sources[places[in_array]], return_inverse=True)
            distinct = np.empty((len(sources), self.shape[1]), array.dtype)
            cuts = [0, *(np.flatnonzero(np.diff(sources) != 1) + 1).tolist(), len(sources)]
            with array.opened() as file:
                for start, end in pairwise(cuts):
                    array.read_into(file, int(sources[start]), distinct[start:end])
            vectors[in_array] = distinct[inverse]
        return vectors

    def take_lines(self, lines: Ints, per_line: int) -> Floats:
        """``take`` for some lines of a table, each of which is ``per_line`` vectors side by side."""
        places = lines[:, None] * per_line + np.arange(per_line)
        return self.take(places.ravel()).reshape(len(lines), per_line * self.shape[1])

    def _places_by_array(self) -> list[Ints]:
        """The places of each array's vectors, in the order in which they are stored."""
        order = np.argsort(self._owners.astype(np.int64) << 32 | self._sources, kind="stable")
        ends = np.cumsum(np.bincount(self._owners, minlength=len(self._arrays)))
        return np.split(order, ends)[:-1]

    def _blocks_of(self, array: Array, places: Ints) -> Iterator[tuple[Ints, Floats]]:
        sources = self._sources[places]
        for start, block in array.blocks():
            in_block = slice(*np.searchsorted(sources, [start, start + len(block)]))
            wanted = sources[in_block] - start
            is_all = np.array_equal(wanted, np.arange(len(block)))
            yield places[in_block], block if is_all else block[wanted]


class LayerView(Layer):
    """A layer that is computed from others as it is read."""

    def read_into(self, vectors: Floats, threads: int = 1) -> None:
        for places, block in self.blocks():
            vectors[places] = block


class JoinedLayers(LayerView):
    """Several layers of the same rows, side by side."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        self.shape = (layers[0].shape[0], sum(layer.shape[1] for layer in layers))
        self.dtype = np.result_type(*(layer.dtype for layer in layers))

    def blocks(self) -> Iterator[tuple[Ints, Floats]]:
        step = max(1, _JOINED_VALUES // self.shape[1])
        for start in range(0, self.shape[0], step):
            places = np.arange(start, min(start + step, self.shape[0]))
            yield places, self.take(places)
        self.check()

    def check(self) -> None:
        for layer in self._layers:
            layer.check()

    def take(self, places: Ints) -> Floats:
        return np.hstack([layer.take(places) for layer in self._layers])
