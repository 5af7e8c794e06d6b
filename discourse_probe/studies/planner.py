"""The planner: from subjects to experiments, to the trials that no stored result has, and to their records."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from discourse_probe.config.options import Options
from discourse_probe.data.checks import obstacle
from discourse_probe.evidence import COMPANIONS, EVIDENCE, transforms_of
from discourse_probe.evidence.interface import Companion, Planning
from discourse_probe.experiments.method import Batch, Method, Trial
from discourse_probe.experiments.subject import Subject
from discourse_probe.experiments.validation import obstacle_in_folds, with_validation
from discourse_probe.files.atomic import check_writable, clear_leftovers
from discourse_probe.log import counted, log
from discourse_probe.probing.baseline_files import store_baselines
from discourse_probe.reporting.contrast_records import with_verdicts
from discourse_probe.results.folders import MAIN, SURFACE
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.records import Result
from discourse_probe.results.superseding import supersede
from discourse_probe.studies.sweep import MissingRun, Sweep

_Waiting = dict[Sweep, dict[Trial, list[MissingRun]]]
"""The sweeps that share their training, each with the files that wait for each trial."""


def plan(
    source: Subject, method: Method, planning: Planning
) -> tuple[list[Subject], list[tuple[Subject, str]]]:
    """The experiments that the options mean on one subject, and those that cannot be run, each with its message."""
    is_trained = method.profile.is_trained
    subjects = [with_validation(source, planning.options.validation) if is_trained else source]
    for evidence in EVIDENCE:
        subjects = list(chain(*(evidence.experiments(subject, planning) for subject in subjects)))
    usable, refused = [], []
    for subject in subjects:
        cause = obstacle(subject.shape, subject.examples) if is_trained else None
        if not (cause or subject.examples["test"]):
            cause = "it has no test examples"
        for check in (method.obstacle, obstacle_in_folds, *(evidence.obstacle for evidence in EVIDENCE)):
            cause = cause or check(subject)
        if cause:
            refused.append((subject, f"{subject.title} cannot be {method.profile.verb}: {cause}."))
        else:
            usable.append(subject)
    return usable, refused


def carry_out(subjects: Sequence[Subject], method: Method, options: Options) -> list[Result]:
    """The results of every point of the grid on each subject. Only what is not stored is run."""
    clear_leftovers(options.results)
    sweeps = [Sweep(subject, method, options) for subject in subjects]
    supersede(options.results, [folder for sweep in sweeps for folder in sweep.folders])
    trained = _run("Training", Sweep.main_runs, sweeps, method, options)
    trained += _run("Controls and codes", Sweep.companion_runs, sweeps, method, options)
    files = [SURFACE, *chain(*(kind.text_baselines for kind in COMPANIONS if kind.is_asked(options)))]
    store_baselines([(sweep.subject, sweep.folders) for sweep in sweeps], files)
    if reused := sum(sweep.reused for sweep in sweeps):
        log.info(f"Reused {counted(reused, 'stored result')}.")
    if trained:
        profile = method.profile
        log.info(
            f"{profile.finished} {counted(trained, profile.unit)}. The results are in {options.results}."
        )
    results = with_verdicts([result for sweep in sweeps for result in sweep.results()])
    _warn_of_failures(results)
    return results


def _run(
    label: str,
    missing: Callable[[Sweep], list[MissingRun]],
    sweeps: Sequence[Sweep],
    method: Method,
    options: Options,
) -> int:
    """Run each trial once for all the sweeps with the same training key, and return the number of trials."""
    merged: dict[tuple[str, Companion | None], _Waiting] = {}
    for sweep in sweeps:
        for run in missing(sweep):
            waiting = merged.setdefault((sweep.subject.training_key, run.companion), {})
            waiting.setdefault(sweep, {}).setdefault(run.trial, []).append(run)
    if not merged:
        return 0
    check_writable(options.results)
    batches = [_batch(waiting, companion) for (_, companion), waiting in merged.items()]
    owners = list(merged.values())

    def store(index: int, trial: Trial, outcome: Outcome) -> None:
        start, sizes = 0, batches[index].test_sizes or [0] * len(owners[index])
        for (sweep, runs), size in zip(owners[index].items(), sizes, strict=True):
            predictions = outcome.predictions
            if size and predictions:
                predictions = {**predictions, "test": predictions["test"][start : start + size]}
                start += size
            for run in runs.get(trial, ()):
                sweep.store(run, replace(outcome, predictions=predictions))

    method.run(label, batches, store)
    return sum(len(batch.trials) for batch in batches)


def _batch(waiting: _Waiting, companion: Companion | None) -> Batch:
    """Subjects that differ only in their test split become one, which has those splits one after another."""
    subjects = [sweep.subject for sweep in waiting]
    subject, test_sizes = subjects[0], []
    if len(subjects) > 1 and not subject.validation.is_nested:  # whose training key covers the test split
        test_sizes = [len(other.examples["test"]) for other in subjects]
        subject = subject.with_test_of(subjects)
    return Batch(
        subject=subject,
        trials={trial: runs[0].folder for by_trial in waiting.values() for trial, runs in by_trial.items()},
        transforms=transforms_of(subject, companion.kind if companion else MAIN),
        test_sizes=tuple(test_sizes),
        adapt=companion.adapt if companion else None,
    )


def _warn_of_failures(results: Sequence[Result]) -> None:
    if failed := sum(result.failed for result in results):
        log.warning(f"{counted(failed, 'probe')} failed: the loss was NaN or infinite. Try a lower --lr.")
    elif any(math.isnan(point["dev"]) for result in results for point in result.grid):
        log.warning(
            "Some settings of the grid failed, with a loss of NaN or infinity. Dev chose among the others."
        )
