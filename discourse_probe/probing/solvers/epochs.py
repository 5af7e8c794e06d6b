"""Taking a stack through one epoch, without waiting for the device."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from discourse_probe.config.training import SharedTraining
from discourse_probe.parallel.devices import send
from discourse_probe.probing.crf import Crf
from discourse_probe.probing.crf_sizes import KEPT_VALUES
from discourse_probe.probing.feature_table import Table
from discourse_probe.probing.losses import LOSSES
from discourse_probe.probing.randomness import draw_epoch, dropout_tape
from discourse_probe.probing.solvers.stack import Stack, forward, runs
from discourse_probe.probing.transforms.mixing import mix_gradient
from discourse_probe.tasks.items import Ints
from discourse_probe.tasks.problem import Problem

_LEAST_PART_VALUES = 2**17
"""A smaller part would spend more on its calls than it saves."""


@dataclass(frozen=True)
class _Batches:
    """The seeds' batches differ in their numbers of items, so each is padded with items that have no share."""

    cuts: list[int]
    """Where each step starts."""
    targets: Tensor
    """``[seeds, items]``, as are the next four. The lines have a last axis for an item's sides."""
    allowed: Tensor | None
    lines: Tensor
    shares: Tensor
    """Each item's share of the loss."""
    masks: Tensor
    sizes: Ints
    """``[probes, examples]``: the number of items of each example, in the probe's order."""
    layers: Tensor
    """Each probe's place in the table."""
    seed_places: Tensor
    """Each probe's place among the seeds."""
    seed_runs: list[tuple[int, int, slice]]
    """A seed, its place among the seeds, and a run of probes that have it."""

    def by_probe(self, values: Tensor, chunk: slice) -> Tensor:
        if len(self.seed_runs) == 1:
            return values[:, chunk].expand(len(self.sizes), -1, *values.shape[2:])
        return values[:, chunk].index_select(0, self.seed_places)


class EpochRunner:
    """Takes the steps of an epoch for every probe of a stack."""

    def __init__(self, table: Table, problem: Problem, settings: SharedTraining, crf: Crf | None) -> None:
        self._table = table
        self._problem = problem
        self._settings = settings
        self._crf = crf
        self._bounds = problem.batch_bounds()
        self._steps = math.ceil((len(self._bounds) - 1) / settings.batch_size)
        self._lines = table.item_lines(problem.splits["train"])
        self._targets = self._send(problem.splits["train"].targets)
        allowed = problem.allowed_outputs()
        self._allowed = None if allowed is None else self._send(allowed)
        self._item_weights = problem.item_weights()
        self._outputs = torch.arange(problem.outputs, device=table.device)[:, None]
        self._tapes: dict[int, Tensor] = {}

    def run(self, stack: Stack, epoch: int) -> None:
        batched = [(part, self._batches(part, epoch)) for part in self._parts(stack)]
        batch_size = self._settings.batch_size
        for step in range(self._steps):
            for part, batches in batched:
                chunks = list(self._table.chunks(part.weights, batches.cuts[step], batches.cuts[step + 1]))
                if self._crf:
                    sizes = batches.sizes[:, step * batch_size : (step + 1) * batch_size]
                    self._whole_examples(self._crf, part, batches, chunks, sizes)
                else:
                    self._item_by_item(part, batches, chunks)
            lr_share = self._settings.lr_schedule(
                (epoch - 1) * self._steps + step, self._settings.epochs * self._steps
            )
            stack.step(lr_share, self._settings.clip)

    def _parts(self, stack: Stack) -> list[Stack]:
        """On a CPU each seed's probes go alone, so that their batch stays in its cache between the products."""
        parts = [stack.part(probes) for _, probes in runs(stack.fits, lambda fit: fit.seed)]
        values = len(stack.fits) * self._table.width * len(self._lines) // self._steps
        apart = (
            self._table.device.type == "cpu" and not self._crf and values >= _LEAST_PART_VALUES * len(parts)
        )
        return parts if apart else [stack]

    def _item_by_item(self, stack: Stack, batches: _Batches, chunks: Sequence[slice]) -> None:
        for index, chunk in enumerate(chunks):
            features, parts = self._features(stack, batches, chunk)
            values = forward(stack.weights, features)
            error = self._error(values[-1], batches, chunk)
            error.mul_(batches.by_probe(batches.shares, chunk)[:, None])
            self._backward(stack, batches, chunk, values, parts, error, first=not index)

    def _whole_examples(
        self, crf: Crf, stack: Stack, batches: _Batches, chunks: Sequence[slice], sizes: Ints
    ) -> None:
        """A field needs all its logits before it has any gradient. Features that cannot be kept are read again."""
        logits, kept = [], []
        for chunk, buffer in zip(chunks, self._buffers(stack, chunks), strict=True):
            features, parts = self._features(stack, batches, chunk, buffer)
            logits.append(forward(stack.weights, features)[-1])
            kept.append(None if buffer is None else features)
        begin, end = chunks[0].start, chunks[-1].stop
        targets = batches.by_probe(batches.targets, slice(begin, end))
        error, field_gradients = crf.gradients(torch.cat(logits, dim=2), stack.weights, targets, sizes)
        error.div_(sizes.shape[1])
        for name, gradient in field_gradients.items():
            stack.add_gradient(name, gradient / sizes.shape[1], first=True)
        for index, chunk in enumerate(reversed(chunks)):
            kept_features = kept.pop()
            if kept_features is not None:
                features = kept_features
            elif index:
                features, parts = self._features(stack, batches, chunk)
            chunk_error = error[..., chunk.start - begin : chunk.stop - begin]
            self._backward(stack, batches, chunk, [features.mT], parts, chunk_error, first=not index)

    def _buffers(self, stack: Stack, chunks: Sequence[slice]) -> Iterator[Tensor | None]:
        """A place to keep each chunk's features in, as far as there is room. The last stay where they are."""
        used = 0
        for chunk in chunks[:-1]:
            size = len(stack.fits) * (chunk.stop - chunk.start) * self._table.width
            used += size
            has_room = used <= KEPT_VALUES and "mix" not in stack.weights
            yield self._kept_features[used - size : used] if has_room else None
        yield None

    @cached_property
    def _kept_features(self) -> Tensor:
        return torch.empty(KEPT_VALUES, device=self._table.device)

    def _features(
        self, stack: Stack, batches: _Batches, chunk: slice, buffer: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        lines = batches.by_probe(batches.lines, chunk)
        features, parts = self._table.features(stack.weights, batches.layers, lines, buffer)
        return self._drop(features, batches, chunk), parts

    def _backward(
        self,
        stack: Stack,
        batches: _Batches,
        chunk: slice,
        values: Sequence[Tensor],
        parts: Tensor | None,
        error: Tensor,
        first: bool,
    ) -> None:
        error = stack.backward(values, error, first)
        if parts is not None:
            error = self._drop(stack.feature_gradient(error), batches, chunk)
            stack.add_gradient("mix", mix_gradient(stack.weights["mix"], parts, error), first)

    def _drop(self, features: Tensor, batches: _Batches, chunk: slice) -> Tensor:
        if self._settings.dropout:
            for seed, place, probes in batches.seed_runs:
                features[probes].mul_(self._tape(seed).index_select(0, batches.masks[place, chunk]))
        return features

    def _batches(self, stack: Stack, epoch: int) -> _Batches:
        seeds = list(dict.fromkeys(fit.seed for fit in stack.fits))
        seed_places = np.array([seeds.index(fit.seed) for fit in stack.fits])
        drawn = [draw_epoch(seed, epoch, self._bounds, self._settings.batch_size) for seed in seeds]
        cuts = np.cumsum([0, *np.max([np.diff(draw.cuts) for draw in drawn], axis=0, initial=1)])
        items, masks = np.zeros((2, len(seeds), cuts[-1]), dtype=np.int64)
        shares = np.zeros(items.shape, dtype=np.float32)
        for index, draw in enumerate(drawn):
            sizes = np.diff(draw.cuts)
            places = np.arange(len(draw.items)) + np.repeat(cuts[:-1] - draw.cuts[:-1], sizes)
            items[index, places], masks[index, places] = draw.items, draw.masks
            shares[index, places] = np.repeat(1 / draw.examples, sizes)
        if self._item_weights is not None:
            shares *= self._item_weights[items]
        seed_runs = runs(stack.fits, lambda fit: fit.seed)
        sent = self._send(items)
        return _Batches(
            cuts=cuts.tolist(),
            targets=self._targets[sent],
            allowed=None if self._allowed is None else self._allowed[sent],
            lines=self._lines[sent],
            shares=self._send(shares),
            masks=self._send(masks),
            sizes=np.stack([draw.sizes for draw in drawn])[seed_places],
            layers=self._table.places_of([fit.layer for fit in stack.fits]),
            seed_places=self._send(seed_places),
            seed_runs=[(seed, seeds.index(seed), probes) for seed, probes in seed_runs],
        )

    def _error(self, logits: Tensor, batches: _Batches, chunk: slice) -> Tensor:
        """The gradient of each item's loss by its logits, ``[probes, outputs, items]``."""
        targets = batches.by_probe(batches.targets, chunk)[:, None]
        if batches.allowed is not None:
            logits.masked_fill_(self._outputs >= batches.by_probe(batches.allowed, chunk)[:, None], -math.inf)
        return LOSSES[self._problem.shape.items.loss].gradient(logits, targets)

    def _tape(self, seed: int) -> Tensor:
        if seed not in self._tapes:
            tape = self._send(dropout_tape(seed, self._settings.dropout, self._table.width))
            self._tapes[seed] = tape.unfold(0, self._table.width, 1)
        return self._tapes[seed]

    def _send(self, array: NDArray[np.generic]) -> Tensor:
        return send(array, self._table.device)
