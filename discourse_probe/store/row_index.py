"""Which shard of a feature set holds a row's layer."""

from collections.abc import Iterable, Sequence
from itertools import count, repeat

import numpy as np

from discourse_probe.store.shards import Shard
from discourse_probe.tasks.items import Ints

_NOWHERE = np.iinfo(np.int64).max


class RowIndex:
    """Numbers the rows of all shards in one run. Where several shards hold a row's layer, the first answers."""

    def __init__(self) -> None:
        self.shards: list[Shard] = []
        self._first_numbers = [0]
        """The number of each shard's first row, and then of the next shard's."""
        self._numbers: dict[frozenset[int], dict[str, int]] = {}
        """For the shards that have the same layers, the number of each row."""

    def add(self, shard: Shard) -> None:
        known = self._numbers.setdefault(frozenset(shard.layers), {})
        numbers = dict(zip(shard.rows, count(self._first_numbers[-1])))
        for row in numbers.keys() & known.keys():
            del numbers[row]
        known.update(numbers)
        self.shards.append(shard)
        self._first_numbers.append(self._first_numbers[-1] + len(shard.rows))

    def missing_layers(self, row: str, layers: Iterable[int]) -> tuple[int, ...]:
        held = [group for group, numbers in self._numbers.items() if row in numbers]
        return tuple(sorted(set(layers).difference(*held)))

    def has(self, rows: Iterable[str], layers: Sequence[int]) -> bool:
        doubtful = set(rows)
        for group, numbers in self._numbers.items():
            if group.issuperset(layers):
                doubtful = doubtful.difference(numbers)
        return not any(self.missing_layers(row, layers) for row in doubtful)

    def locate(self, rows: Sequence[str], layer: int) -> tuple[Ints, Ints] | None:
        """Each row's shard, as an index of ``shards``, and its place in that shard. None if any row is lacking."""
        first = np.full(len(rows), _NOWHERE)
        for group, numbers in self._numbers.items():
            if layer in group:
                first = np.minimum(first, np.fromiter(map(numbers.get, rows, repeat(_NOWHERE)), np.int64))
        if (first == _NOWHERE).any():
            return None
        first_numbers = np.array(self._first_numbers)
        shards = np.searchsorted(first_numbers, first, side="right") - 1
        return shards, first - first_numbers[shards]
