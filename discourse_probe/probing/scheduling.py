"""Dividing a sweep into stacks, and spreading them over workers."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from discourse_probe.log import log
from discourse_probe.parallel.executor import Executor, Place
from discourse_probe.probing.jobs import Job
from discourse_probe.probing.memory import Allowance, allowance, feature_bytes, other_bytes
from discourse_probe.probing.worker import run
from discourse_probe.results.outcomes import Outcome
from discourse_probe.store.features import set_folder

CPU_STACK_BYTES = 2**30
CPU_STACK_PROBES = 40
"""On a CPU a larger stack is no faster, and loses more when it is interrupted."""


def run_jobs(
    jobs: Sequence[Job], executor: Executor, max_memory: int | None
) -> Iterator[tuple[int, list[Outcome]]]:
    """Fit every probe. Yields each stack's outcomes as it ends, with the index of its job."""
    allowed = allowance(jobs, executor, max_memory)
    stacks = [
        (index, stack) for index, job in enumerate(jobs) for stack in divide(job, allowed, not executor.gpu)
    ]
    if any(stack.streamed for _, stack in stacks):
        log.info(
            "Some features do not fit in memory, and are read from the cache at each step. That is slower."
        )
    for folder in {set_folder(job.cache, job.features) for job in jobs}:
        executor.check_sight(folder)
    for job in jobs:
        if job.probe.definition and not executor.in_this_process:
            job.probe.definition.check_portable()
    return executor.run([partial(_work, index, stack) for index, stack in stacks], allowed.workers)


def divide(job: Job, allowed: Allowance, on_cpu: bool) -> list[Job]:
    """Divide a job into stacks of whole layers of one width: one for each worker, or more if those are too large."""
    sizes = {layer: feature_bytes(job, layer) + other_bytes(job, layer) for layer in job.layers}
    if job.mix:
        fits = sorted(job.fits, key=lambda fit: (fit.lr, fit.weight_decay, fit.seed))
        return [replace(job, fits=fits, streamed=sum(sizes.values()) > allowed.room)]
    if not job.probe.stacks:  # fitting them together would save nothing
        return [replace(job, fits=[fit], streamed=sizes[fit.layer or 0] > allowed.room) for fit in job.fits]
    stacks = []
    for _, same_width in groupby(job.layers, job.widths.get):
        layers = list(same_width)
        largest = max(sizes[layer] for layer in layers)
        fitting = allowed.room // largest
        if on_cpu:
            most = CPU_STACK_PROBES // max(Counter(fit.layer for fit in job.fits).values())
            fitting = min(fitting, most, CPU_STACK_BYTES // largest)
        count = min(len(layers), allowed.workers * math.ceil(len(layers) / max(1, fitting) / allowed.workers))
        # Neighbouring layers stop at about the same epoch, so dealing them out evens the work.
        for start in range(count):
            fits = sorted(fit for fit in job.fits if fit.layer in layers[start::count])
            stacks.append(replace(job, fits=fits, streamed=largest > allowed.room))
    return stacks


def _work(index: int, job: Job, place: Place) -> tuple[int, list[Outcome]]:
    return index, run(job, place)
