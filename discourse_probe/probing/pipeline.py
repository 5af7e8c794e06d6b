"""Stage two: fit the probes that have no stored result yet."""

import math
from collections.abc import Sequence
from itertools import chain

from discourse_probe.config.options import Options
from discourse_probe.data.checks import obstacle
from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import check_writable
from discourse_probe.files.temporary import clear_leftovers
from discourse_probe.log import counted, log, progress
from discourse_probe.parallel.resources import Resources
from discourse_probe.probing.baseline_files import store_baselines
from discourse_probe.probing.probe_options import check_training_options, probes_of
from discourse_probe.probing.probes import Probe
from discourse_probe.probing.scheduling import run_jobs
from discourse_probe.probing.selection import Selection
from discourse_probe.probing.sharing import shared
from discourse_probe.probing.sources import selections_for
from discourse_probe.probing.sweep import Assignment, Sweep
from discourse_probe.probing.validation import (
    check_groups,
    obstacle_in_division,
    obstacle_to_erasure,
    unusable_options,
    with_validation,
)
from discourse_probe.results.records import Result
from discourse_probe.results.superseding import supersede


def probe_cache(options: Options) -> list[Result]:
    """The results of each kind of probe on the cached features that the options choose."""
    probes, resources = probes_of(options), Resources.of(options.compute)
    check_training_options(options, probes)
    results = []
    for probe in probes:
        results += train(_usable(probe, options), probe, options, resources)
    return results


def train(
    selections: Sequence[Selection], probe: Probe, options: Options, resources: Resources
) -> list[Result]:
    """The results of every point of the grid on each selection. Only those that are not stored are fitted."""
    clear_leftovers(options.results)
    sweeps = [Sweep(selection, probe, options) for selection in selections]
    supersede(options.results, [folder for sweep in sweeps for folder in sweep.folders])
    trained = _run("Training", [work for sweep in sweeps for work in sweep.probes()], options, resources)
    trained += _run(
        "Controls and codes", [work for sweep in sweeps for work in sweep.evidence()], options, resources
    )
    store_baselines([(sweep.selection, sweep.folders) for sweep in sweeps], with_words=options.probes.control)
    reused = sum(sweep.reused for sweep in sweeps)
    if reused:
        log.info(f"Reused {counted(reused, 'stored result')}.")
    if trained:
        log.info(f"Trained {counted(trained, 'probe')}. The results are in {options.results}.")
    results = [result for sweep in sweeps for result in sweep.results()]
    warn_of_failures(results)
    return results


def refusal_of(selection: Selection, probe: Probe) -> str | None:
    """Why a probe cannot be trained on a selection, if it cannot."""
    cause = (
        obstacle(selection.shape, selection.examples)
        or probe.obstacle_in_examples(selection.all_examples)
        or obstacle_in_division(selection)
        or obstacle_to_erasure(selection)
    )
    return cause and f"{selection.title} cannot be probed: {cause}."


def report_refusals(refusals: Sequence[str], fatal: bool) -> None:
    if refusals and fatal:
        raise DprobeError(refusals[0])
    for refusal in dict.fromkeys(refusals):
        log.warning(refusal)


def warn_of_failures(results: Sequence[Result]) -> None:
    failed = sum(result.failed for result in results)
    if failed:
        log.warning(f"{counted(failed, 'probe')} failed: the loss was NaN or infinite. Try a lower --lr.")
    elif any(math.isnan(point["dev"]) for result in results for point in result.grid):
        log.warning(
            "Some settings of the grid failed, with a loss of NaN or infinity. Dev chose among the others."
        )


def _run(label: str, assignments: Sequence[Assignment], options: Options, resources: Resources) -> int:
    """Carry out some work, and return the number of probes in it."""
    work = shared(assignments)
    jobs = [each.job for each in work]
    total = sum(len(job.fits) for job in jobs)
    if not total:
        return 0
    check_writable(options.results)
    with resources.for_probes() as executor, progress(label, total, "probes") as advance:
        for index, outcomes in run_jobs(jobs, executor, options.compute.max_memory):
            for outcome in outcomes:
                work[index].store(outcome)
            advance(len(outcomes))
    return total


def _usable(probe: Probe, options: Options) -> list[Selection]:
    """The selections. One that cannot be probed is an error if it was asked for, or is all there is."""
    selections = selections_for(probe, options)
    unusable = [unusable_options(selection, options.validation) for selection in selections]
    for name, message in unusable[0].items():
        if all(name in of_selection for of_selection in unusable):
            raise DprobeError(f"{message} Leave it out.")
    check_groups(selections, options.probes.by)
    usable, refusals = [], []
    for selection in chain(*(with_validation(selection, options.validation) for selection in selections)):
        refusal = refusal_of(selection, probe)
        if refusal:
            refusals.append(refusal)
        else:
            usable.append(selection)
    is_asked_for = options.data.data and options.data.task and not options.data.eval_data
    report_refusals(refusals, fatal=not usable or bool(is_asked_for))
    return usable
