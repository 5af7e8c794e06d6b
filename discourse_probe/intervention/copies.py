"""The copies of a batch's rows that an edit needs. Passes share one wherever they agree on the tokens they share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from discourse_probe.intervention.batches import Batch, Side, Spots

NO_COPY = -1
_UNEDITED = -2

Marks = Mapping[int, int]
"""For each index of a pass that is edited, the number of its source's state, or ``ITSELF``."""


@dataclass(frozen=True)
class Copies:
    """Copies of rows, as many as one rerun may take. They serve every layer and edit with these positions."""

    rows: Tensor
    edited: Tensor
    """``[copies, length]``"""
    sources: Tensor
    """For each edited token, the number of its source's state."""
    of_passes: Tensor
    """For each pass of the batch, its copy or ``NO_COPY``."""
    runs: int
    """How many rows run below the head. An encoder's copy may serve several of the decoder."""

    @property
    def tokens(self) -> Tensor:
        """The places of the edited tokens when the batch's rows are laid end to end."""
        copies, places = self.edited.nonzero(as_tuple=True)
        return self.rows[copies] * self.edited.shape[1] + places

    def among(self, spots: Spots) -> tuple[Tensor, Tensor]:
        """Which of some spots are edited in these copies, and the numbers of those among the edited tokens."""
        copies = self.of_passes[spots.passes]
        is_edited = (copies != NO_COPY) & self.edited[copies, spots.places]
        return is_edited, numbered(self.edited)[copies, spots.places][is_edited]


def numbered(marked: Tensor) -> Tensor:
    """At each marked place of a table, its number among the marked."""
    return marked.flatten().cumsum(0).view_as(marked) - 1


def copies_for(batch: Batch, side: Side, marks: Sequence[Marks], most_runs: int) -> Iterator[Copies]:
    """``marks`` has an entry for each pass."""
    builder = _Builder(batch, side)
    for number, pass_marks in enumerate(marks):
        if pass_marks and not builder.add(number, pass_marks, most_runs):
            yield builder.finished()
            builder = _Builder(batch, side)
            builder.add(number, pass_marks, most_runs)
    if builder.runs:
        yield builder.finished()


@dataclass
class _Builder:
    batch: Batch
    side: Side
    runs: set[tuple[int, int]] = field(default_factory=set)
    """Pairs of a copy and a row below the head."""
    _rows: list[int] = field(default_factory=list)
    _copies_by_row: dict[int, list[int]] = field(default_factory=dict)
    _sources: list[dict[int, int]] = field(default_factory=list)
    """For each copy, by the place of each token that its passes have."""
    _of_passes: dict[int, int] = field(default_factory=dict)

    def add(self, number: int, marks: Marks, most_runs: int) -> bool:
        """Put a pass into a copy, unless that would take too many runs."""
        row, path = self.side.rows[number], self.side.paths[number]
        sources = {place: marks.get(index, _UNEDITED) for index, place in enumerate(path)}
        agreeing = (copy for copy in self._copies_by_row.get(row, ()) if _agree(self._sources[copy], sources))
        copy = next(agreeing, len(self._rows))
        run = (copy, self.batch.main.rows[number])
        if run not in self.runs and len(self.runs) >= most_runs:
            return False
        if copy == len(self._rows):
            self._rows.append(row)
            self._copies_by_row.setdefault(row, []).append(copy)
            self._sources.append({})
        self.runs.add(run)
        self._sources[copy] |= sources
        self._of_passes[number] = copy
        return True

    def finished(self) -> Copies:
        places = range(self.side.length)
        table = torch.tensor(
            [[sources.get(place, _UNEDITED) for place in places] for sources in self._sources]
        )
        edited = table != _UNEDITED
        of_passes = torch.tensor(
            [self._of_passes.get(number, NO_COPY) for number in range(len(self.side.rows))]
        )
        return Copies(torch.tensor(self._rows), edited, table[edited], of_passes, len(self.runs))


def _agree(first: Mapping[int, int], second: Mapping[int, int]) -> bool:
    return all(first.get(place, source) == source for place, source in second.items())
