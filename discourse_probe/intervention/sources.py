"""The states that swaps take from the source texts of a batch."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from discourse_probe.intervention.batches import Batch, Side
from discourse_probe.intervention.locating import TextPass
from discourse_probe.intervention.sites import EditSite, Positions
from discourse_probe.models.points import Point
from discourse_probe.models.stacks import take

ITSELF = -1
"""In place of a source's state: the base's is the same, or no source is needed."""


class SourceStates:
    """Runs the passes that are like those of a batch, and keeps only their states at some sites."""

    def __init__(self, batch: Batch, sites: Collection[EditSite]) -> None:
        self._is_causal = batch.model.is_causal
        self._numbers: dict[tuple[TextPass, bool, int], int] = {}
        """By a pass, whether it is its encoder's, and an index there. Passes that share a token share its number."""
        self._counts = {False: 0, True: 0}
        likes = dict.fromkeys(text_pass.like for text_pass in batch.passes if text_pass.like and sites)
        points = {site.point for site in sites}
        parts: dict[Point, list[Tensor]] = defaultdict(list)
        for source_batch in Batch.packed(batch.model, likes):
            kept = {}
            for side in {source_batch.side(site.layer) for site in sites}:
                kept[side] = self._number(source_batch, side, {site.positions for site in sites})
            for point, states in source_batch.states_at(points).items():
                parts[point].append(take(states.flatten(0, 1), kept[source_batch.side(point.layer)]))
        self.states = {point: torch.cat(states) for point, states in parts.items()}
        """``[numbered tokens, width]``"""

    def paired(self, text_pass: TextPass, positions: Positions, in_encoder: bool) -> dict[int, int]:
        """For those of a pass's indices that have a like token in the source, the number of that token."""
        like = text_pass.like
        if like is None:
            return {}
        same, numbers = self._same_states(text_pass, like, in_encoder), {}
        indices = (either.indices(positions, in_encoder) for either in (text_pass, like))
        for index, like_index in zip(*indices, strict=False):
            is_same = index == like_index and index < same
            numbers[index] = ITSELF if is_same else self._numbers[like, in_encoder, like_index]
        return numbers

    def _same_states(self, base: TextPass, source: TextPass, in_encoder: bool) -> int:
        """How many first tokens of two passes have the same states. Two batches would round them differently."""
        first, second = base.ids(in_encoder), source.ids(in_encoder)
        if base.member.source != source.member.source:
            return 0
        if in_encoder or not self._is_causal:
            return len(first) if first == second else 0
        return _common_length(first, second)

    def _number(self, batch: Batch, side: Side, all_positions: Collection[Positions]) -> Tensor:
        """Number a side's tokens at these positions, on from those of earlier batches. Returns their places."""
        numbers: dict[int, int] = {}
        for text_pass, row, path in zip(batch.passes, side.rows, side.paths, strict=True):
            for positions in all_positions:
                for index in text_pass.indices(positions, side.is_encoder):
                    number = numbers.setdefault(row * side.length + path[index], len(numbers))
                    self._numbers[text_pass, side.is_encoder, index] = self._counts[side.is_encoder] + number
        self._counts[side.is_encoder] += len(numbers)
        return torch.tensor(list(numbers), dtype=torch.long)


def _common_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(first), len(second)))
