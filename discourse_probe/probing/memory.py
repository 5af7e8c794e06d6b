"""What a sweep holds in memory, and how many workers a limit leaves room for. All sizes are in bytes."""

from collections.abc import Sequence
from dataclasses import dataclass

from discourse_probe.errors import DprobeError
from discourse_probe.log import size
from discourse_probe.parallel.devices import host_memory
from discourse_probe.parallel.executor import Executor
from discourse_probe.probing.jobs import Job
from discourse_probe.probing.probes import get_probe
from discourse_probe.results.records import SCORED
from discourse_probe.tasks import SPLITS

COMMAND_BYTES = 130e6
"""The command's own process, before it has read any examples."""
WORKER_BYTES = 330e6
"""A process that has imported torch and SciPy, with the buffers of a step."""
_NUMPY_WORKER_BYTES = 130e6
_LINE_BYTES = 250
"""A token's or row's place and label, in the forms that they pass through."""
_EXAMPLE_BYTES = 4000
_ITEM_BYTES = 120
"""For each seed, in the plan of an epoch."""


@dataclass(frozen=True)
class Allowance:
    workers: int
    room: int
    """For the features and weights of each worker's stack."""


def feature_bytes(job: Job, layer: int) -> int:
    """Transformed features differ from fold to fold, and an exact probe holds those of all its folds."""
    tables = 1 + _inner_fold_count(job) if job.transforms and not job.probe.uses_torch else 1
    value_bytes = 2 if job.mix and not job.transforms else 4
    return tables * value_bytes * _lines(job) * job.widths[layer] * job.problem.vectors_per_line


def other_bytes(job: Job, layer: int) -> int:
    """What a layer's probes take even when its features are streamed: weights, logits and where each vector is."""
    problem, probes = job.problem, sum(fit.layer in (layer, None) for fit in job.fits)
    scored = max(len(problem.splits[split]) for split in (SPLITS if job.code else SCORED))
    fold_count = max(len(job.problems.cross_validation.outer_folds), _inner_fold_count(job))
    if fold_count > 1:
        scored = max(scored, _most_items(job) // fold_count)
    logits = 8 * 4 * scored * job.probe.outputs(problem)
    probe_bytes = probes * (job.probe.weight_bytes(job.item_width(layer), problem, job.settings) + logits)
    return probe_bytes // max(1, len(job.mix)) + 8 * _lines(job) * problem.vectors_per_line


def allowance(jobs: Sequence[Job], executor: Executor, limit: int | None) -> Allowance:
    """``limit`` is for the whole command on one machine, and for each task on a cluster."""
    base = max(map(_worker_bytes, jobs))
    least = max(_smallest_stack(job, held=False) for job in jobs)
    count, worker_memory = executor.count, executor.memory_per_task()
    if worker_memory:
        command_bytes, total = 0, (limit or int(0.6 * worker_memory)) * count
    else:
        problems = {id(job.problem): job for job in jobs}.values()
        command_bytes = int(COMMAND_BYTES) + sum(
            _LINE_BYTES * _lines(job) + _example_bytes(job) for job in problems
        )
        total = limit or host_memory() // 2
        # Streaming is slower, but not by so much as to leave most cores idle for.
        spare = total - command_bytes
        holding = spare // (base + max(_smallest_stack(job, held=not executor.gpu) for job in jobs))
        count = max(1, min(count, holding if 2 * holding >= count else spare // (base + least)))
    room = (total - command_bytes) // count - base
    if limit and room < least:
        raise DprobeError(
            f"--max-memory {size(limit)} is too little: these probes need about {size(command_bytes + base + least)}, "
            f"even with no features in memory. Allow more, or train fewer --seeds or settings at once."
        )
    available = executor.gpu.memory if executor.gpu else worker_memory or host_memory()
    if least > available:
        raise DprobeError(
            f"These probes need about {size(least)} even with no features in memory, and there is "
            f"{size(available)}. Give a lower --hidden, or train fewer --seeds or settings at once."
        )
    return Allowance(count, int(0.6 * executor.gpu.memory) // executor.sharing if executor.gpu else room)


def _smallest_stack(job: Job, held: bool) -> int:
    sizes = [other_bytes(job, layer) + held * feature_bytes(job, layer) for layer in job.layers]
    return sum(sizes) if job.mix else max(sizes)


def _worker_bytes(job: Job) -> int:
    seeds = len({fit.seed for fit in job.fits})
    problem_bytes = _ITEM_BYTES * seeds * _most_items(job) + _example_bytes(job) // 2
    folds = _inner_fold_count(job)
    probe_bytes = job.probe.working_bytes(max(map(job.item_width, job.layers)), job.problem, folds)
    for transform in job.transforms:
        width = max(job.widths.values()) * job.problem.vectors_per_line
        is_nested = len(job.problems.cross_validation.outer_folds) > 1
        untrained = 0 if is_nested else job.problem.splits["test"].lines
        probe_bytes = max(probe_bytes, transform.fitting_bytes(_lines(job) - untrained, width))
    if job.labels_trees:
        probe_bytes += _labeller_bytes(job, folds)
    return int(WORKER_BYTES if job.probe.uses_torch else _NUMPY_WORKER_BYTES) + probe_bytes + problem_bytes


def _labeller_bytes(job: Job, folds: int) -> int:
    """A layer, its running sums and first tokens in each fold that transforms it, and ridge on four vectors."""
    width = max(job.widths.values())
    value_bytes = 24 + 12 * folds if job.mix or job.transforms else 16
    return value_bytes * _lines(job) * width + get_probe("ridge").working_bytes(4 * width, job.problem, folds)


def _inner_fold_count(job: Job) -> int:
    return len(job.problems.cross_validation.outer_folds[0].inner_folds)


def _lines(job: Job) -> int:
    return sum(items.lines for items in job.problem.splits.values())


def _most_items(job: Job) -> int:
    """Items outnumber the lines only where they pair a line with several others."""
    return sum(max(items.lines, len(items)) for items in job.problem.splits.values())


def _example_bytes(job: Job) -> int:
    return _EXAMPLE_BYTES * sum(len(items.gold) for items in job.problem.splits.values())
