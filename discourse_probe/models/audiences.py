"""Which tokens of a batch can see which, and so what a change can reach and what a read depends on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad


@dataclass(frozen=True)
class Audiences:
    """Each token is seen by those from ``first`` to ``last`` of its row. Both are ``[rows, length]``.

    Padding is seen only by itself. Seeing is transitive, so one block reaches all that any number of them do.
    """

    first: Tensor
    last: Tensor

    @classmethod
    def causal(cls, last_descendants: Sequence[Sequence[int]]) -> Self:
        """For rows that are prefix trees in depth-first order, as a plain sequence is too."""
        length = max(map(len, last_descendants))
        last = torch.tensor([[*row, *range(len(row), length)] for row in last_descendants])
        return cls(torch.arange(length).expand_as(last), last)

    @classmethod
    def bidirectional(cls, lengths: Sequence[int]) -> Self:
        order, ends = torch.arange(max(lengths)), torch.tensor(lengths)[:, None]
        return cls(torch.where(order < ends, 0, order), torch.maximum(order, ends - 1))

    def of_rows(self, rows: Tensor) -> "Audiences":
        return Audiences(self.first[rows], self.last[rows])

    def seeing(self, marked: Tensor) -> Tensor:
        """The tokens that see any marked one. Both are ``[rows, length]`` of booleans."""
        steps = torch.zeros(len(marked), marked.shape[1] + 1, dtype=torch.long)
        steps.scatter_add_(1, self.first, marked.long()).scatter_add_(1, self.last + 1, -marked.long())
        return steps.cumsum(1)[:, :-1] > 0

    def seen_by(self, marked: Tensor) -> Tensor:
        """The tokens that any marked one sees. Both are ``[rows, length]`` of booleans."""
        marked_before = pad(marked.cumsum(1), (1, 0))
        return marked_before.gather(1, self.last + 1) > marked_before.gather(1, self.first)

    def visible(self, queries: Tensor) -> Tensor:
        """From ``[rows, queries]`` of positions to ``[rows, queries, length]``: which tokens each of them sees."""
        first, last = (bound.to(queries.device)[:, None] for bound in (self.first, self.last))
        return (first <= queries[:, :, None]) & (queries[:, :, None] <= last)
