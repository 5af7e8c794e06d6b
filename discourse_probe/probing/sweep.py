"""Dividing a sweep into stacks, and spreading them over workers."""

import gc
import importlib
import math
import multiprocessing
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from discourse_probe.devices import torch_threads
from discourse_probe.errors import DprobeError
from discourse_probe.probing.problems import Problem
from discourse_probe.probing.settings import Training
from discourse_probe.store.features import FeatureSet

STACK_BYTES = 2**30
"""The memory that a stack aims to stay within. One layer is the least that it can take."""


@dataclass(frozen=True)
class Job:
    """Probes to train on one problem. It names the features, and a worker reads them itself."""

    cache: Path
    features: Mapping[str, Any]
    pooling: str
    problem: Problem
    settings: Training
    widths: Mapping[int, int]
    """The width of each layer."""
    probes: Sequence[tuple[int, int]]
    """Each is a layer and a seed."""

    @property
    def layers(self) -> list[int]:
        return sorted({layer for layer, _ in self.probes})

    def layer_bytes(self, layer: int) -> int:
        problem = self.problem
        width = self.widths[layer] * problem.vectors_per_line
        lines = sum(items.lines for items in problem.splits.values())
        weights = width * problem.reach * (self.settings.hidden or problem.outputs)
        return 4 * (lines * width + 5 * weights * sum(own == layer for own, _ in self.probes))


@dataclass(frozen=True)
class Outcome:
    layer: int
    seed: int
    epoch: int
    scores: dict[str, dict[str, float]]
    """By split, then by metric. Empty for a probe that diverged."""
    predictions: dict[str, list[Any]]


def sweep(jobs: Sequence[Job], device: str, workers: int | None) -> Iterator[tuple[int, list[Outcome]]]:
    """Train every probe. Yields each stack's outcomes as it ends, with the index of its job."""
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    cores = workers or joblib.cpu_count()
    workers = workers or (cores if device == "cpu" else 1)
    stacks = [(index, stack) for index, job in enumerate(jobs) for stack in divide(job, workers)]
    if not stacks:
        return
    largest = max(sum(map(stack.layer_bytes, stack.layers)) for _, stack in stacks)
    workers = max(1, min(workers, len(stacks), _memory() // 2 // largest))
    run = joblib.Parallel(n_jobs=workers, return_as="generator_unordered", max_nbytes=None, batch_size=1)
    try:
        yield from run(joblib.delayed(_work)(i, stack, device, cores // workers) for i, stack in stacks)
    except TerminatedWorkerError as error:
        raise DprobeError(
            "A worker was killed, most likely for lack of memory. Try fewer --jobs, or a --limit. "
            "Finished results are kept."
        ) from error


def divide(job: Job, workers: int) -> list[Job]:
    """Stacks of whole layers of one width: one for each worker, or more where they would not fit in memory."""
    stacks = []
    for _, same_width in groupby(job.layers, job.widths.get):
        layers = list(same_width)
        fitting = max(1, STACK_BYTES // max(map(job.layer_bytes, layers)))
        count = min(len(layers), workers * math.ceil(len(layers) / fitting / workers))
        # Neighbouring layers stop at about the same epoch, so dealing them out evens the work.
        for dealt in (layers[start::count] for start in range(count)):
            probes = sorted((probe for probe in job.probes if probe[0] in dealt), key=lambda p: p[::-1])
            stacks.append(replace(job, probes=probes))
    return stacks


def _memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**34


def _import_torch_in_worker() -> None:
    """Keep the collector off the objects that torch makes as it loads: a second of each worker's life."""
    if "torch" not in sys.modules and multiprocessing.parent_process() is not None:
        gc.disable()
        try:
            importlib.import_module("torch")
        finally:
            gc.freeze()
            gc.enable()


def _work(index: int, job: Job, device: str, threads: int) -> tuple[int, list[Outcome]]:
    _import_torch_in_worker()
    import torch

    try:
        with torch_threads(threads), torch.inference_mode():
            return index, _train(job, device)
    except torch.OutOfMemoryError as error:
        raise DprobeError(
            f"The probes ran out of memory on {device}. Try a --limit, or --device cpu."
        ) from error


def _train(job: Job, device: str) -> list[Outcome]:
    from discourse_probe.probing.tables import Table, read_layers
    from discourse_probe.probing.training import evaluate, train

    problem, layers = job.problem, job.layers
    values = read_layers(FeatureSet(job.cache, job.features), problem, layers, job.pooling, device)
    table = Table(values, problem, job.settings.standardise)
    probes = [(layers.index(layer), seed) for layer, seed in job.probes]
    trained = train(table, problem, job.settings, probes)
    logits = {s: evaluate(table, trained.weights, [layer for layer, _ in probes], s) for s in ("dev", "test")}
    outcomes = []
    for place, (layer, seed) in enumerate(job.probes):
        outcome = Outcome(layer, seed, trained.epochs[place], {}, {})
        if outcome.epoch and all(np.isfinite(own[place]).all() for own in logits.values()):
            for split, own in logits.items():
                items = problem.splits[split]
                predictions = outcome.predictions[split] = problem.predict(items, own[place])
                scores = problem.other_scores(items, predictions)
                outcome.scores[split] = {problem.metric: problem.score(items, predictions), **scores}
        outcomes.append(outcome)
    return outcomes
