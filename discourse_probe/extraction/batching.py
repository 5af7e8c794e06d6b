"""From rows to batches in which almost no arithmetic is done twice or goes to padding."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from discourse_probe.extraction.rows import Row

Item = TypeVar("Item")

OUTPUT_BYTES = 128 * 2**20
"""A batch's features go into one shard, and a large card would otherwise fill it with gigabytes."""


@dataclass(frozen=True)
class Pack:
    """One sequence for the model: the first ``shared`` tokens that its rows have in common, and the rest of each."""

    rows: tuple[Row, ...]
    shared: int = 0

    @property
    def branched(self) -> bool:
        return len(self.rows) > 1 and len(self) > self.shared

    def __len__(self) -> int:
        return self.shared + sum(len(row) - self.shared for row in self.rows)


@dataclass(frozen=True)
class Batch:
    packs: Sequence[Pack]
    """The longest pack is first. Either all are branched, or none is."""

    @property
    def rows(self) -> list[Row]:
        return [row for pack in self.packs for row in pack.rows]

    @property
    def tokens(self) -> int:
        return sum(map(len, self.packs))

    @property
    def branched(self) -> bool:
        return self.packs[0].branched

    def smaller(self) -> list["Batch"]:
        """Smaller batches of the same rows, which take less memory. There are none for a single row."""
        middle = len(self.packs) // 2
        if middle:
            return [Batch(self.packs[:middle]), Batch(self.packs[middle:])]
        return [Batch([Pack((row,))]) for row in self.rows] if self.branched else []


@dataclass(frozen=True)
class Batching:
    """How rows are batched for one model on one device."""

    budget: int
    """The most tokens in a batch. A longer sequence goes alone."""
    padding: int
    """The most tokens of padding in a batch."""
    branching: int
    """The longest pack of several rows."""
    row_bytes: Callable[[Row], int] | None = None
    """The size of a row's features, where a batch's are to stay within ``OUTPUT_BYTES``."""
    end_to_end: bool = False
    """Whether a batch is one row of sequences, which needs no padding."""
    longest_padded: int | None = None
    """A sequence that is longer than this is batched only with others of its own length."""
    tapers: bool = False
    """Whether the last batches are smaller, so that cores that take a batch each end together."""

    def batches(self, rows: Iterable[Row]) -> list[Batch]:
        """The longest come first, so that a lack of memory shows at once."""
        batches: list[list[Pack]] = []
        tokens = output = budget = 0
        packs = sorted(self._packs(rows), key=lambda pack: (pack.branched, len(pack)), reverse=True)
        remaining = sum(map(len, packs))
        for pack in packs:
            remaining -= len(pack)
            pack_bytes = sum(map(self.row_bytes, pack.rows)) if self.row_bytes else 0
            if batches and self._may_join(batches[-1][0], pack):
                tokens += len(pack)
                output += pack_bytes
                padded = tokens if self.end_to_end else (len(batches[-1]) + 1) * len(batches[-1][0])
                if padded <= budget and padded - tokens <= self.padding and output <= OUTPUT_BYTES:
                    batches[-1].append(pack)
                    continue
            batches.append([pack])
            tokens, output = len(pack), pack_bytes
            budget = min(self.budget, max(self.budget // 4, remaining // 2)) if self.tapers else self.budget
        return list(map(Batch, batches))

    def _may_join(self, longest: Pack, pack: Pack) -> bool:
        may_pad = self.longest_padded is None or len(longest) <= self.longest_padded
        return longest.branched == pack.branched and (may_pad or len(longest) == len(pack))

    def _packs(self, rows: Iterable[Row]) -> Iterator[Pack]:
        """Rows with the same first text go together, as the candidates of one context do. So do those of a window."""
        growing: dict[bytes, Pack] = {}
        by_window: dict[str, list[Row]] = {}
        for row in rows:
            if row.window:
                by_window.setdefault(row.window, []).append(row)
                continue
            shared = row.spans[0][1] if len(row.spans) == 2 else 0
            if not shared or len(row) >= self.branching or row.segments.any():
                yield Pack((row,))
                continue
            start = row.ids[:shared].tobytes()
            pack = growing.get(start)
            if pack and len(pack) + len(row) - shared > self.branching:
                yield pack
                pack = None
            growing[start] = Pack((*(pack.rows if pack else ()), row), shared)
        yield from growing.values()
        for readers in by_window.values():
            yield Pack(tuple(readers), shared=len(readers[0]))


def chunks(items: Iterable[Item], size_of: Callable[[Item], int], enough: float) -> Iterator[list[Item]]:
    """Runs of neighbouring items, each of which ends once its size is enough."""
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if size >= enough:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
