"""Running a batch under many interventions. Those at one point of the model share their reruns."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from discourse_probe.errors import DprobeError
from discourse_probe.grouping import grouped
from discourse_probe.intervention.batches import Batch, Side, Spots
from discourse_probe.intervention.copies import NO_COPY, Copies, copies_for, numbered
from discourse_probe.intervention.edits import Intervention
from discourse_probe.intervention.sites import Positions
from discourse_probe.intervention.sources import ITSELF, SourceStates
from discourse_probe.models.points import Point
from discourse_probe.models.reruns import Change, Rerun
from discourse_probe.models.stacks import take

_CAUSAL_BATCHES = 4
"""Where only the tokens after an edit run, a rerun may have the rows of this many batches."""

Lookup = Callable[[int, Side], Spots]
"""From an intervention's number and a side, to the spots whose new states are wanted."""


@dataclass(frozen=True)
class Applied:
    """One intervention on some copies of rows."""

    intervention: int
    copies: Copies
    before: Tensor
    after: Tensor
    """Both are ``[edited tokens, width]``, for the site alone."""
    change: Change
    """Only of the copies and tokens whose states differ from before."""
    of_passes: Tensor
    """For each pass of the batch, its copy in the ``change``, or ``NO_COPY``."""


class Reached(NamedTuple):
    """The wanted spots that a rerun has reached. The others have their untouched states."""

    side: Side
    interventions: Tensor
    spots: Tensor
    """Each one's number among those that its intervention wants."""
    tokens: Tensor
    """Each one's row in the tensors of the rerun."""
    rerun: Rerun


class EditedRuns:
    """The untouched run of a batch, which also keeps the states at any ``other_points``, and its reruns."""

    def __init__(
        self, batch: Batch, interventions: Sequence[Intervention], other_points: Collection[Point] = ()
    ) -> None:
        self._batch, self._interventions = batch, interventions
        self._sources = SourceStates(batch, {site for site, edit in interventions if edit.needs_source})
        self.recordings = batch.record({*other_points, *(site.point for site, _ in interventions)})
        self._copies: dict[tuple[Side, Positions, bool], list[Copies]] = {}
        model, length = batch.model, batch.main.length
        is_partial = model.is_causal and interventions and model.single_tokens(length)
        rows = model.packing.budget / (length + (batch.encoder.length if batch.encoder else 0))
        self._most_runs = max(1, int(min(rows, model.most_rows) * _CAUSAL_BATCHES if is_partial else rows))

    def untouched(self, point: Point) -> Tensor:
        """``[rows, length, width]``"""
        return self.recordings[self._batch.side(point.layer)].states[point]

    def groups(self) -> Iterator[list[Applied]]:
        """Every intervention, applied, in groups that one rerun can take."""
        numbers = range(len(self._interventions))
        for at_point in grouped(numbers, lambda number: self._interventions[number].site.point).values():
            group: list[Applied] = []
            runs = 0
            for number in at_point:
                for copies in self._copies_of(self._interventions[number]):
                    if group and runs + copies.runs > self._most_runs:
                        yield group
                        group, runs = [], 0
                    group.append(self._apply(number, copies))
                    runs += copies.runs
            if group:
                yield group

    def rerun(self, group: Sequence[Applied], lookup: Lookup, keeps_layers: bool) -> Iterator[Reached]:
        batch, change = self._batch, Change.joined([applied.change for applied in group])
        if not len(change.rows):
            return
        of_passes, first_copy = [], 0
        for applied in group:
            of_passes.append(
                torch.where(applied.of_passes == NO_COPY, NO_COPY, applied.of_passes + first_copy)
            )
            first_copy += len(applied.change.rows)
        copies, side = torch.stack(of_passes), batch.side(change.point.layer)  # [group, passes]
        recording = self.recordings[side]
        if side is batch.main:
            wanted = _Wanted(group, side, lookup, copies, recording.reach(change))
            if wanted.marked.any():
                yield wanted.in_rerun(recording.rerun(change, wanted.marked, keeps_layers), wanted.marked)
            return
        every_token = torch.ones_like(change.edited)
        encoded = recording.rerun(change, every_token, keeps_layers)
        if keeps_layers:
            yield _Wanted(group, side, lookup, copies, every_token).in_rerun(encoded, every_token)
        yield from self._decode(
            group, lookup, keeps_layers, copies, encoded.output.unflatten(0, every_token.shape)
        )

    def _decode(
        self, group: Sequence[Applied], lookup: Lookup, keeps_layers: bool, copies: Tensor, encoded: Tensor
    ) -> Iterator[Reached]:
        """Run a decoder once for each pair of an edited copy of the encoder's rows, and a row that reads it."""
        side, has_copy, row_count = self._batch.main, copies != NO_COPY, len(self._batch.encoder_rows)
        pairs, pair_numbers = (copies * row_count + side.row_numbers)[has_copy].unique(return_inverse=True)
        reach = torch.ones(len(pairs), side.length, dtype=torch.bool)
        wanted = _Wanted(group, side, lookup, copies.masked_scatter(has_copy, pair_numbers), reach)
        if wanted.marked.any():
            rows, outputs = pairs % row_count, take(encoded, pairs // row_count)
            decoded = self.recordings[side].rerun_decoder(rows, outputs, wanted.marked, keeps_layers)
            yield wanted.in_rerun(decoded, wanted.marked)

    def _copies_of(self, intervention: Intervention) -> list[Copies]:
        site, edit = intervention
        side = self._batch.side(site.layer)
        key = (side, site.positions, edit.needs_source)
        if key not in self._copies:
            marks = []
            for text_pass in self._batch.passes:
                if edit.needs_source:
                    marks.append(self._sources.paired(text_pass, site.positions, side.is_encoder))
                else:
                    marks.append(dict.fromkeys(text_pass.indices(site.positions, side.is_encoder), ITSELF))
            self._copies[key] = list(copies_for(self._batch, side, marks, self._most_runs))
        return self._copies[key]

    def _apply(self, number: int, copies: Copies) -> Applied:
        site, edit = self._interventions[number]
        untouched = take(self.untouched(site.point).flatten(0, 1), copies.tokens).cpu()
        columns = self._batch.model.columns(site, untouched.shape[1])
        before = untouched[:, columns].double()
        if edit.width not in (None, before.shape[1]):
            raise DprobeError(
                f"An edit for {edit.width} dimensions cannot act on states of {before.shape[1]}."
            )
        source, has_source = before.clone(), copies.sources != ITSELF
        if has_source.any():
            source_states = take(self._sources.states[site.point], copies.sources[has_source])
            source[has_source] = source_states[:, columns].cpu().double()
        states = untouched.clone()
        states[:, columns] = torch.from_numpy(before.numpy() + edit.change(before.numpy(), source.numpy()))
        differs = (states != untouched).any(1)
        edited = copies.edited.masked_scatter(copies.edited, differs)
        is_kept = edited.any(1)
        change = Change(site.point, copies.rows[is_kept], edited[is_kept], states[differs])
        renumbered = torch.where(is_kept, numbered(is_kept), NO_COPY)
        of_passes = torch.where(copies.of_passes == NO_COPY, NO_COPY, renumbered[copies.of_passes])
        return Applied(number, copies, before.float(), states[:, columns].float(), change, of_passes)


class _Wanted:
    """The spots that a group of interventions wants on one side, less those that their changes cannot reach."""

    def __init__(
        self, group: Sequence[Applied], side: Side, lookup: Lookup, copies: Tensor, reach: Tensor
    ) -> None:
        """``copies`` is ``[group, passes]``, and ``reach`` is ``[copies, length]``."""
        parts = []
        for applied, of_passes in zip(group, copies, strict=True):
            spots = lookup(applied.intervention, side)
            spot_copies = of_passes[spots.passes]
            numbers = ((spot_copies != NO_COPY) & reach[spot_copies, spots.places]).nonzero()[:, 0]
            interventions = torch.full_like(numbers, applied.intervention)
            parts.append(torch.stack([interventions, numbers, spot_copies[numbers], spots.places[numbers]]))
        self._side = side
        self._interventions, self._spots, self._copies, self._places = torch.cat(parts, dim=1)
        self.marked = torch.zeros_like(reach)
        self.marked[self._copies, self._places] = True

    def in_rerun(self, rerun: Rerun, tokens_run: Tensor) -> Reached:
        tokens = numbered(tokens_run)[self._copies, self._places]
        return Reached(self._side, self._interventions, self._spots, tokens, rerun)
