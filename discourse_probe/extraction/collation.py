"""A batch as the arrays that a model reads, and the places in its states or attention that features come from."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from discourse_probe.extraction.batching import Batch
from discourse_probe.extraction.poolings import Pooling
from discourse_probe.extraction.rows import Row
from discourse_probe.tasks.items import Ints
from discourse_probe.tasks.places import Runs


class Collated:
    """Each array is ``[packs, tokens]``, padded on the right; or ``[1, tokens]``, with the packs ``end_to_end``."""

    def __init__(self, batch: Batch, pad: int, end_to_end: bool) -> None:
        self.lengths = list(map(len, batch.packs))
        shape = (1, sum(self.lengths)) if end_to_end else (len(self.lengths), max(self.lengths))
        self.ids = np.full(shape, pad, dtype=np.int64)
        self.mask, self.segments, self.positions = np.zeros((3, *self.ids.shape), dtype=np.int64)
        self.branches = np.full_like(self.ids, -1)
        """0 for the tokens that a pack's rows share, and from 1 for the rest of each row."""
        self._places: list[tuple[Row, Ints]] = []
        start = 0
        for pack, length in zip(batch.packs, self.lengths, strict=True):
            skipped = 0
            for branch, row in enumerate(pack.rows, 1):
                positions = np.arange(len(row))
                after_shared = positions >= pack.shared
                places = start + positions + skipped * after_shared
                self.ids.flat[places], self.segments.flat[places] = row.ids, row.segments
                self.positions.flat[places], self.branches.flat[places] = positions, branch * after_shared
                self._places.append((row, places))
                skipped += len(row) - pack.shared
            self.mask.flat[start : start + length] = 1
            start += length if end_to_end else shape[1]

    def bags(self, pooling: Pooling, cls_position: int | None) -> tuple[Ints, Ints]:
        """For ``embedding_bag``: the flat places of each vector's tokens, and where each vector's start."""
        bags = []
        for row, places in self._places:
            runs = row.token_runs(pooling, len(row) - row.trailing, cls_position)
            bags += [places[start:end] for start, end in runs]
        members = np.concatenate([np.empty(0, dtype=np.int64), *bags])
        return members, np.cumsum([0, *map(len, bags)], dtype=np.int64)[:-1]


def attention_maxima(batch: Batch, attention: Tensor) -> Tensor:
    """``[rows, heads * 3]`` from ``[packs, heads, tokens, tokens]``, where a token of the third axis attends."""
    features = []
    for pack, matrices in zip(batch.packs, attention, strict=True):
        for row in pack.rows:
            left, right = row.runs or [(span,) for span in row.spans]
            earlier, later = sorted([left, right])
            blocks = ((later, earlier), (left, left), (right, right))
            features.append(torch.stack([_highest(matrices, *block) for block in blocks], dim=1))
    return torch.stack(features).flatten(1).float()


def _highest(attention: Tensor, attending: Runs, attended: Runs) -> Tensor:
    """Each head's highest attention, or 0 where a text has no tokens."""
    highest = attention.new_zeros(len(attention))
    for (top, bottom), (start, end) in product(attending, attended):
        if top < bottom and start < end:
            highest = highest.maximum(attention[:, top:bottom, start:end].amax(dim=(1, 2)))
    return highest
