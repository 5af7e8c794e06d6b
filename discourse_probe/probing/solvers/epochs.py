"""Taking a stack through one epoch, without waiting for the device."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from discourse_probe.config.training import SharedTraining
from discourse_probe.parallel.devices import send
from discourse_probe.probing.crf_sizes import KEPT_VALUES
from discourse_probe.probing.feature_table import Table
from discourse_probe.probing.fields import Field
from discourse_probe.probing.losses import loss_gradient
from discourse_probe.probing.randomness import draw_epoch, dropout_tape
from discourse_probe.probing.solvers.stack import Stack, forward, runs
from discourse_probe.probing.transforms.mixing import mix_gradient
from discourse_probe.tasks.items import Ints
from discourse_probe.tasks.problem import Problem

_LEAST_PART_VALUES = 2**17
"""A smaller part would spend more on its calls than it saves."""


class _Batches:
    """An epoch of a stack. The seeds' batches differ in size, so each is padded with items that have no share."""

    def __init__(self, runner: "EpochRunner", stack: Stack, epoch: int) -> None:
        seeds, device = list(dict.fromkeys(fit.seed for fit in stack.fits)), runner.table.device
        draws = [draw_epoch(seed, epoch, runner.bounds, runner.settings.batch_size) for seed in seeds]
        cuts = np.cumsum([0, *np.max([np.diff(draw.cuts) for draw in draws], axis=0, initial=1)])
        items, masks = np.zeros((2, len(seeds), cuts[-1]), dtype=np.int64)  # [seeds, items]
        shares = np.zeros(items.shape, dtype=np.float32)  # each item's share of the loss
        for index, draw in enumerate(draws):
            sizes = np.diff(draw.cuts)
            places = np.arange(len(draw.items)) + np.repeat(cuts[:-1] - draw.cuts[:-1], sizes)
            items[index, places], masks[index, places] = draw.items, draw.masks
            shares[index, places] = np.repeat(1 / draw.examples, sizes)
        if runner.item_weights is not None:
            shares *= runner.item_weights[items]
        self._runner, self.stack, self.cuts = runner, stack, cuts.tolist()  # where each step starts
        self.shares, self._masks, sent = send(shares, device), send(masks, device), send(items, device)
        self.targets, self._lines = runner.targets[sent], runner.lines[sent]
        self.allowed = None if runner.allowed is None else runner.allowed[sent]
        self._layers = runner.table.places_of([fit.layer for fit in stack.fits])
        seed_places = np.array([seeds.index(fit.seed) for fit in stack.fits])
        self._seed_places = send(seed_places, device)
        self.sizes = np.stack([draw.sizes for draw in draws])[seed_places]
        """``[probes, examples]``: the number of items of each example, in the probe's order."""
        seed_runs = runs(stack.fits, lambda fit: fit.seed)
        self._seed_runs = [(seed, seeds.index(seed), probes) for seed, probes in seed_runs]
        """A seed, its place among the seeds, and a run of probes that have it."""

    def by_probe(self, values: Tensor, chunk: slice) -> Tensor:
        if len(self._seed_runs) == 1:
            return values[:, chunk].expand(len(self.sizes), -1, *values.shape[2:])
        return values[:, chunk].index_select(0, self._seed_places)

    def features(self, chunk: slice, buffer: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """``Table.features`` after dropout."""
        lines = self.by_probe(self._lines, chunk)
        features, parts = self._runner.table.features(self.stack.weights, self._layers, lines, buffer)
        return self._drop(features, chunk), parts

    def backward(
        self, chunk: slice, values: Sequence[Tensor], parts: Tensor | None, error: Tensor, first: bool
    ) -> None:
        error = self.stack.backward(values, error, first)
        if parts is not None:
            error = self._drop(self.stack.feature_gradient(error), chunk)
            self.stack.add_gradient("mix", mix_gradient(self.stack.weights["mix"], parts, error), first)

    def _drop(self, features: Tensor, chunk: slice) -> Tensor:
        if self._runner.settings.dropout:
            for seed, place, probes in self._seed_runs:
                features[probes].mul_(self._runner.tape(seed).index_select(0, self._masks[place, chunk]))
        return features


class EpochRunner:
    """Takes the steps of an epoch for every probe of a stack."""

    def __init__(self, table: Table, problem: Problem, settings: SharedTraining, field: Field | None) -> None:
        self.table, self.settings, self._field = table, settings, field
        self._loss = problem.shape.items.loss
        self.bounds = problem.batch_bounds()
        self._steps = math.ceil((len(self.bounds) - 1) / settings.batch_size)
        self.lines = table.item_lines(problem.splits["train"])
        self.targets = send(problem.splits["train"].targets, table.device)
        allowed = problem.allowed_outputs()
        self.allowed = None if allowed is None else send(allowed, table.device)
        self.item_weights = problem.item_weights()
        self._outputs = torch.arange(problem.outputs, device=table.device)[:, None]
        self._tapes: dict[int, Tensor] = {}

    def run(self, stack: Stack, epoch: int) -> None:
        by_part = [_Batches(self, part, epoch) for part in self._parts(stack)]
        batch_size, all_steps = self.settings.batch_size, self.settings.epochs * self._steps
        for step in range(self._steps):
            for batches in by_part:
                chunks = list(self.table.chunks(batches.stack.weights, *batches.cuts[step : step + 2]))
                if self._field:
                    sizes = batches.sizes[:, step * batch_size : (step + 1) * batch_size]
                    self._whole_examples(self._field, batches, chunks, sizes)
                else:
                    self._item_by_item(batches, chunks)
            lr_share = self.settings.lr_schedule((epoch - 1) * self._steps + step, all_steps)
            stack.step(lr_share, self.settings.clip)

    def _parts(self, stack: Stack) -> list[Stack]:
        """On a CPU each seed's probes go alone, so that their batch stays in its cache between the products."""
        parts = [stack.part(probes) for _, probes in runs(stack.fits, lambda fit: fit.seed)]
        values = len(stack.fits) * self.table.width * len(self.lines) // self._steps
        may_go_apart = self.table.device.type == "cpu" and (not self._field or self._field.takes_seeds_apart)
        return parts if may_go_apart and values >= _LEAST_PART_VALUES * len(parts) else [stack]

    def _item_by_item(self, batches: _Batches, chunks: Sequence[slice]) -> None:
        for index, chunk in enumerate(chunks):
            features, parts = batches.features(chunk)
            values = forward(batches.stack.weights, features)
            if batches.allowed is not None:
                beyond = self._outputs >= batches.by_probe(batches.allowed, chunk)[:, None]
                values[-1].masked_fill_(beyond, -math.inf)
            error = loss_gradient(self._loss, values[-1], batches.by_probe(batches.targets, chunk)[:, None])
            error.mul_(batches.by_probe(batches.shares, chunk)[:, None])
            batches.backward(chunk, values, parts, error, first=not index)

    def _whole_examples(self, field: Field, batches: _Batches, chunks: Sequence[slice], sizes: Ints) -> None:
        """A field needs all its logits before it has any gradient. Features that cannot be kept are read again."""
        stack, logits, kept = batches.stack, [], []
        for chunk, buffer in zip(chunks, self._buffers(stack, chunks), strict=True):
            features, parts = batches.features(chunk, buffer)
            logits.append(forward(stack.weights, features)[-1])
            kept.append(None if buffer is None else features)
        begin, end = chunks[0].start, chunks[-1].stop
        targets = batches.by_probe(batches.targets, slice(begin, end))
        error, field_gradients = field.gradients(torch.cat(logits, dim=2), stack.weights, targets, sizes)
        error.div_(sizes.shape[1])
        for name, gradient in field_gradients.items():
            stack.add_gradient(name, gradient / sizes.shape[1], first=True)
        for index, chunk in enumerate(reversed(chunks)):
            kept_features = kept.pop()
            if kept_features is not None:
                features = kept_features
            elif index:
                features, parts = batches.features(chunk)
            chunk_error = error[..., chunk.start - begin : chunk.stop - begin]
            batches.backward(chunk, [features.mT], parts, chunk_error, first=not index)

    def _buffers(self, stack: Stack, chunks: Sequence[slice]) -> Iterator[Tensor | None]:
        """A place to keep each chunk's features in, as far as there is room. The last stay where they are."""
        used = 0
        for chunk in chunks[:-1]:
            size = len(stack.fits) * (chunk.stop - chunk.start) * self.table.width
            used += size
            has_room = used <= KEPT_VALUES and "mix" not in stack.weights
            yield self._kept_features[used - size : used] if has_room else None
        yield None

    @cached_property
    def _kept_features(self) -> Tensor:
        return torch.empty(KEPT_VALUES, device=self.table.device)

    def tape(self, seed: int) -> Tensor:
        if seed not in self._tapes:
            tape = send(dropout_tape(seed, self.settings.dropout, self.table.width), self.table.device)
            self._tapes[seed] = tape.unfold(0, self.table.width, 1)
        return self._tapes[seed]
