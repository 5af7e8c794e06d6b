"""A batch of passes as each stack of a model sees it, and the states of the untouched model on it."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from discourse_probe.intervention.editable import EditableModel
from discourse_probe.intervention.locating import TextPass
from discourse_probe.intervention.sites import EditSite, Positions
from discourse_probe.likelihood.passes import Tree
from discourse_probe.models.audiences import Audiences
from discourse_probe.models.points import Point
from discourse_probe.models.reruns import Recording
from discourse_probe.models.stacks import take


class Spots(NamedTuple):
    """Tokens of some passes of a batch."""

    passes: Tensor
    """The number of each one's pass."""
    places: Tensor
    """Each one's place in its pass's row."""

    @classmethod
    def of(cls, pairs: Sequence[tuple[int, int]]) -> "Spots":
        return cls(*torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T)


class Side:
    """Where a batch's passes lie in the rows of its encoder, or in those of the stack below the head."""

    def __init__(
        self, passes: Sequence[TextPass], is_encoder: bool, rows: list[int], paths: Sequence[Sequence[int]]
    ) -> None:
        self._passes, self.is_encoder = passes, is_encoder
        self.rows, self.paths = rows, paths
        """For each pass, its row and the places of its tokens there."""
        self.length = 1 + max(path[-1] for path in paths)
        self._spots: dict[Positions, Spots] = {}

    def spots(self, positions: Positions) -> Spots:
        """In the order of the passes, and of their tokens."""
        if positions not in self._spots:
            pairs = []
            for number, (text_pass, path) in enumerate(zip(self._passes, self.paths, strict=True)):
                indices = sorted(text_pass.indices(positions, self.is_encoder))
                pairs += [(number, path[index]) for index in indices]
            self._spots[positions] = Spots.of(pairs)
        return self._spots[positions]

    def tokens(self, spots: Spots) -> Tensor:
        """The places of some spots when the rows are laid end to end."""
        return self.row_numbers[spots.passes] * self.length + spots.places

    @cached_property
    def row_numbers(self) -> Tensor:
        return torch.tensor(self.rows)


class Batch:
    """Passes that run together. A context is one row, however many passes share it, and so is an encoder's text."""

    def __init__(self, model: EditableModel, trees: Sequence[Tree], passes: Sequence[TextPass]) -> None:
        """The ``passes`` are in the order of the trees' members."""
        self.model, self._trees, self.passes = model, trees, passes
        self.cases = torch.tensor([text_pass.case for text_pass in passes])
        rows, paths = [], []
        for row, tree in enumerate(trees):
            for member, places in tree.members:
                rows.append(row)
                paths.append(tree.path_to(places[-1]) if tree.is_branched else range(len(member.ids)))
        self.main = Side(passes, False, rows, paths)
        sources = [text_pass.member.source for text_pass in passes]
        self._source_rows = {source: row for row, source in enumerate(dict.fromkeys(sources))}
        self.encoder = None
        if model.encoder:
            rows = [self._source_rows[source] for source in sources]
            self.encoder = Side(passes, True, rows, [range(len(source)) for source in sources])

    @classmethod
    def packed(cls, model: EditableModel, passes: Collection[TextPass]) -> Iterator["Batch"]:
        by_member = {text_pass.member: text_pass for text_pass in passes}
        for packed in model.packing.batches(by_member):
            for start in range(0, len(packed), model.most_rows):
                trees = packed[start : start + model.most_rows]
                yield cls(model, trees, [by_member[member] for tree in trees for member, _ in tree.members])

    def side(self, layer: int) -> Side:
        return self.encoder if self.encoder and self.model.in_encoder(layer) else self.main

    def spots(self, site: EditSite) -> Spots:
        return self.side(site.layer).spots(site.positions)

    def at_site(self, site: EditSite, states: Tensor) -> Tensor:
        """From ``[rows, length, width]`` at a site's point, to ``[spots, width]`` of the site alone, on the CPU."""
        values = take(states.flatten(0, 1), self.side(site.layer).tokens(self.spots(site)))
        return values[:, self.model.columns(site, values.shape[1])].float().cpu().contiguous()

    @cached_property
    def reads(self) -> tuple[Spots, Tensor]:
        """Where the head is read, and the token whose probability is read there."""
        pairs, tokens = [], []
        for number, (text_pass, path) in enumerate(zip(self.passes, self.main.paths, strict=True)):
            for index, token in text_pass.member.reads:
                pairs.append((number, path[index]))
                tokens.append(token)
        return Spots.of(pairs), torch.tensor(tokens)

    @cached_property
    def encoder_rows(self) -> Tensor:
        """For each row of a decoder, that of the encoder."""
        return torch.tensor([self._source_rows[tree.source] for tree in self._trees])

    def states_at(self, points: Collection[Point]) -> dict[Point, Tensor]:
        """``[rows, length, width]`` at some points, from a run that goes no further than they need."""
        model = self.model
        states: dict[Point, Tensor] = {}
        in_encoder, in_main = self._by_side(points)
        if model.encoder and in_encoder:
            states |= model.encoder.states_at(
                model.runner.encoder_inputs(list(self._source_rows)), in_encoder
            )
        if in_main:
            states |= model.stack.states_at(model.runner.inputs(self._trees), in_main)
        return states

    def record(self, points: Collection[Point]) -> dict[Side, Recording]:
        """A whole run, from which reruns can start at these points."""
        model, recordings, encoded = self.model, {}, None
        in_encoder, in_main = self._by_side(points)
        if model.encoder and self.encoder:
            sources = list(self._source_rows)
            inputs, audiences = (
                model.runner.encoder_inputs(sources),
                Audiences.bidirectional(list(map(len, sources))),
            )
            recordings[self.encoder] = Recording(model.encoder, inputs, audiences, in_encoder, None)
            encoded = recordings[self.encoder].output[self.encoder_rows]
        inputs, audiences = model.runner.inputs(self._trees, encoded), model.audiences(self._trees)
        single_tokens = model.single_tokens(self.main.length) if in_main else None
        recordings[self.main] = Recording(model.stack, inputs, audiences, in_main, single_tokens)
        return recordings

    def _by_side(self, points: Collection[Point]) -> tuple[set[Point], set[Point]]:
        in_encoder = {point for point in points if self.model.in_encoder(point.layer)}
        return in_encoder, set(points) - in_encoder
