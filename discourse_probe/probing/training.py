"""Training a stack of probes, each to its own best dev epoch."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from discourse_probe.probing.problems import Problem
from discourse_probe.probing.randomness import draw_epoch, dropout_tape
from discourse_probe.probing.settings import Training
from discourse_probe.probing.stack import Stack, forward
from discourse_probe.probing.tables import Table

# The feature values that are worked on at once. On a CPU they should stay in its cache.
_CHUNK_VALUES = {"cpu": 2**21, "cuda": 2**27}


@dataclass(frozen=True)
class Trained:
    weights: list[Tensor]
    """At each probe's best dev epoch."""
    epochs: list[int]
    """That epoch, from 1. It is 0 for a probe that diverged before its first dev score."""


def learning_rate(settings: Training, step: int, steps: int) -> float:
    """A linear warm-up from 0, then a linear decay to 0. Steps count from 0."""
    warmup = int(settings.warmup * steps)
    return settings.lr * (step / warmup if step < warmup else (steps - step) / (steps - warmup))


def train(table: Table, problem: Problem, settings: Training, probes: Sequence[tuple[int, int]]) -> Trained:
    """Train a probe for each (layer of the table, seed). It is fastest with those of one seed together."""
    sizes = [table.width, *([settings.hidden] if settings.hidden else []), problem.outputs]
    stack = Stack([seed for _, seed in probes], sizes, table.device)
    best = Trained([weight.clone() for weight in stack.weights], [0] * len(probes))
    best_scores = [-math.inf] * len(probes)
    active = list(range(len(probes)))
    runner = _EpochRunner(table, problem, settings)
    dev = problem.splits["dev"]
    for epoch in range(1, settings.epochs + 1):
        runner.run(stack, [probes[probe] for probe in active], epoch)
        if epoch % settings.check_every and epoch < settings.epochs:
            continue
        going_on = []
        logits = evaluate(table, stack.weights, [probes[probe][0] for probe in active], "dev")
        for place, probe in enumerate(active):
            if not np.isfinite(logits[place]).all():
                continue
            score = problem.score(dev, problem.predict(dev, logits[place]))
            if score > best_scores[probe]:
                best_scores[probe], best.epochs[probe] = score, epoch
                for kept, weight in zip(best.weights, stack.weights, strict=True):
                    kept[probe] = weight[place]
            if epoch - best.epochs[probe] < settings.patience:
                going_on.append(place)
        if not going_on:
            break
        if len(going_on) < len(active):
            stack.keep(torch.tensor(going_on, device=table.device))
            active = [active[place] for place in going_on]
    return best


def evaluate(
    table: Table, weights: Sequence[Tensor], layers: Sequence[int], split: str
) -> NDArray[np.float32]:
    """Logits, ``[probes, items, outputs]``."""
    lines = table.first_lines[split]
    on_device = torch.tensor(layers, device=table.device)
    logits = weights[-1].new_empty((len(layers), len(lines), weights[-1].shape[1]))
    for chunk in _chunks(table, len(layers), 0, len(lines)):
        logits[:, chunk] = forward(weights, table.gather(on_device, lines[chunk]))[-1].mT
    return logits.cpu().numpy()


def _chunks(table: Table, probes: int, start: int, end: int) -> Iterator[slice]:
    most = max(64, _CHUNK_VALUES.get(table.device.type, 2**27) // (probes * table.width))
    count = math.ceil((end - start) / most)
    for index in range(count):
        yield slice(start + index * (end - start) // count, start + (index + 1) * (end - start) // count)


class _EpochRunner:
    """Takes a stack through one epoch, without waiting for the device."""

    def __init__(self, table: Table, problem: Problem, settings: Training) -> None:
        self._table = table
        self._problem = problem
        self._settings = settings
        self._bounds = problem.batch_bounds()
        self._steps = math.ceil((len(self._bounds) - 1) / settings.batch_size)
        self._targets = self._send(problem.splits["train"].targets)
        allowed = problem.allowed_outputs()
        self._allowed = None if allowed is None else self._send(allowed)
        self._outputs = torch.arange(problem.outputs, device=table.device)[:, None]
        self._tapes: dict[int, Tensor] = {}

    def run(self, stack: Stack, probes: Sequence[tuple[int, int]], epoch: int) -> None:
        seeds = list(dict.fromkeys(seed for _, seed in probes))
        layers = self._send(np.array([layer for layer, _ in probes]))
        seed_of = self._send(np.array([seeds.index(seed) for _, seed in probes]))
        runs, start = [], 0
        for seed, run in groupby(seed for _, seed in probes):
            runs.append((seed, slice(start, start := start + len(list(run)))))
        cuts, items, shares, masks = self._plan(seeds, epoch)
        lines = self._table.first_lines["train"][items]
        for step, (begin, end) in enumerate(pairwise(cuts)):
            for chunk in _chunks(self._table, len(probes), begin, end):
                features = self._table.gather(layers, lines[:, chunk].index_select(0, seed_of))
                if self._settings.dropout:
                    for seed, own in runs:
                        features[own].mul_(self._tape(seed).index_select(0, masks[seeds.index(seed), chunk]))
                values = forward(stack.weights, features)
                error = self._error(values[-1], items[:, chunk].index_select(0, seed_of))
                error.mul_(shares[:, None, chunk].index_select(0, seed_of))
                stack.backward(values, error, first=chunk.start == begin)
            done = (epoch - 1) * self._steps + step
            lr = learning_rate(self._settings, done, self._settings.epochs * self._steps)
            stack.step(lr, self._settings.clip)

    def _plan(self, seeds: Sequence[int], epoch: int) -> tuple[list[int], Tensor, Tensor, Tensor]:
        """Where each step starts; and for each seed its items, their shares of the loss and their masks.

        The seeds' batches differ in their numbers of items, so each is padded with items that have no share.
        """
        drawn = [draw_epoch(seed, epoch, self._bounds, self._settings.batch_size) for seed in seeds]
        cuts = np.cumsum([0, *np.max([np.diff(own.cuts) for own in drawn], axis=0, initial=1)])
        items, masks = np.zeros((2, len(seeds), cuts[-1]), dtype=np.int64)
        shares = np.zeros(items.shape, dtype=np.float32)
        for index, own in enumerate(drawn):
            sizes = np.diff(own.cuts)
            places = np.arange(len(own.items)) + np.repeat(cuts[:-1] - own.cuts[:-1], sizes)
            items[index, places], masks[index, places] = own.items, own.masks
            shares[index, places] = np.repeat(1 / own.examples, sizes)
        return cuts.tolist(), self._send(items), self._send(shares), self._send(masks)

    def _error(self, logits: Tensor, items: Tensor) -> Tensor:
        """The gradient of each item's cross-entropy by its logits, ``[probes, outputs, items]``."""
        targets = self._targets[items][:, None]
        if self._problem.binary:
            return logits.sigmoid_().sub_(targets)
        if self._allowed is not None:
            logits.masked_fill_(self._outputs >= self._allowed[items][:, None], -math.inf)
        return logits.softmax(dim=1).scatter_add_(1, targets, logits.new_full(targets.shape, -1))

    def _tape(self, seed: int) -> Tensor:
        if seed not in self._tapes:
            tape = self._send(dropout_tape(seed, self._settings.dropout, self._table.width))
            self._tapes[seed] = tape.unfold(0, self._table.width, 1)
        return self._tapes[seed]

    def _send(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self._table.device)
