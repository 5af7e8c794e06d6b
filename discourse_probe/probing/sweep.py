"""Dividing a sweep into stacks, and spreading them over workers."""

import gc
import importlib
import math
import multiprocessing
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from discourse_probe.devices import torch_threads
from discourse_probe.errors import DprobeError
from discourse_probe.notices import size
from discourse_probe.probing.jobs import Job, Outcome

STACK_BYTES = 2**30
"""The memory that a stack aims to stay within. One layer is the least that it can take."""
CPU_STACK_PROBES = 40
"""On a CPU a larger stack is no faster, and loses more when it is interrupted."""


def sweep(jobs: Sequence[Job], device: str, workers: int | None) -> Iterator[tuple[int, list[Outcome]]]:
    """Train every probe. Yields each stack's outcomes as it ends, with the index of its job."""
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    cores = workers or joblib.cpu_count()
    workers = workers or (cores if device == "cpu" else 1)
    stacks = [(index, stack) for index, job in enumerate(jobs) for stack in divide(job, workers, device)]
    if not stacks:
        return
    largest = max(stack.bytes for _, stack in stacks)
    workers = max(1, min(workers, len(stacks), _memory() // 2 // largest))
    run = joblib.Parallel(n_jobs=workers, return_as="generator_unordered", max_nbytes=None, batch_size=1)
    try:
        yield from run(joblib.delayed(_work)(i, stack, device, cores // workers) for i, stack in stacks)
    except TerminatedWorkerError as error:
        raise DprobeError(
            "A worker was killed, most likely for lack of memory. Try fewer --jobs, or a --limit. "
            "Finished results are kept."
        ) from error


def check_mix(job: Job) -> None:
    """A mix holds all its layers at once."""
    if len({job.widths[layer] for layer in job.mix}) > 1:
        widths = ", ".join(f"layer {layer} has {job.widths[layer]}" for layer in job.mix)
        raise DprobeError(f"--mix needs layers of one width, but {widths}. Choose them with --layers.")
    if job.bytes > 0.8 * _memory():
        raise DprobeError(
            f"--mix would hold {size(job.bytes)} of features, and the memory is {size(_memory())}. "
            f"Choose fewer --layers, or a --limit."
        )


def divide(job: Job, workers: int, device: str) -> list[Job]:
    """Stacks of whole layers of one width: one for each worker, or more where they would be too large."""
    if job.mix:
        return [replace(job, probes=sorted(job.probes, key=lambda probe: probe[:3]))]
    stacks = []
    for _, same_width in groupby(job.layers, job.widths.get):
        layers = list(same_width)
        fitting = STACK_BYTES // max(map(job.layer_bytes, layers))
        if device == "cpu":
            fitting = min(fitting, CPU_STACK_PROBES // max(Counter(p.layer for p in job.probes).values()))
        count = min(len(layers), workers * math.ceil(len(layers) / max(1, fitting) / workers))
        # Neighbouring layers stop at about the same epoch, so dealing them out evens the work.
        for dealt in (layers[start::count] for start in range(count)):
            stacks.append(replace(job, probes=sorted(probe for probe in job.probes if probe.layer in dealt)))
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

    from discourse_probe.probing.running import run

    try:
        with torch_threads(threads), torch.inference_mode(job.settings.probe != "crf"), torch.enable_grad():
            return index, run(job, device)
    except torch.OutOfMemoryError as error:
        raise DprobeError(
            f"The probes ran out of memory on {device}. Try a --limit, or --device cpu."
        ) from error
