"""One stack, from the cache to its outcomes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from statistics import median_low
from typing import Any

import numpy as np

from discourse_probe.errors import DprobeError
from discourse_probe.parallel.devices import (
    explaining_gpu_failures,
    import_torch_quickly,
    is_out_of_memory,
    release_gpu_memory,
)
from discourse_probe.parallel.executor import Place
from discourse_probe.parallel.torch_state import torch_defaults
from discourse_probe.probing.cross_validation import CrossValidation, OuterFold
from discourse_probe.probing.feature_source import FeatureSource
from discourse_probe.probing.jobs import Job
from discourse_probe.probing.mdl import online_code
from discourse_probe.probing.predictions import Answers
from discourse_probe.probing.solvers import Fitted, Solver
from discourse_probe.probing.transforms import saved_arrays
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.records import SCORED
from discourse_probe.tasks.items import Items
from discourse_probe.tasks.problem import Problem


def run(job: Job, place: Place) -> list[Outcome]:
    """Fit a job's probes. Other programs may share a GPU, so one that does not fit is halved, and at last streamed."""
    try:
        with explaining_gpu_failures(place.devices[0]):
            return _run(job, place)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    finally:
        release_gpu_memory(place.devices[0])
    if not job.mix and len(job.layers) > 1:
        halves = (job.layers[::2], job.layers[1::2])
        smaller = [replace(job, fits=[fit for fit in job.fits if fit.layer in half]) for half in halves]
    elif not job.streamed:
        smaller = [replace(job, streamed=True)]
    else:
        raise DprobeError(
            f"The probes ran out of memory on {place.devices[0]}. Try fewer --seeds, a lower --hidden, or --device cpu."
        )
    return [outcome for part in smaller for outcome in run(part, place)]


def _run(job: Job, place: Place) -> list[Outcome]:
    if job.probe.uses_torch:
        import_torch_quickly()
    solver, device = job.probe.solver(), place.devices[0]
    uses_torch = job.probe.uses_torch or device != "cpu"
    with torch_defaults() if uses_torch else nullcontext(), solver.working(job.problem, place.threads):
        source = job.source(device)
        if job.code:
            problem = job.plan.plain()
            codes = online_code(solver, solver.table(source, problem), problem, job.settings, job.fits)
            return [Outcome(fit, code=code) for fit, code in zip(job.fits, codes, strict=True)]
        by_fold = []
        for number, outer_fold in enumerate(job.plan.cross_validation.outer_folds):
            by_fold.append(_outcomes(job.in_outer_fold(number), solver, source, outer_fold))
    return [_pooled(job.plan.cross_validation, outcomes) for outcomes in zip(*by_fold, strict=True)]


def _outcomes(job: Job, solver: Solver[Any], source: FeatureSource, outer_fold: OuterFold) -> list[Outcome]:
    """What came of each probe in one outer fold."""
    final, folds = job.plan.final(outer_fold), job.plan.folds(outer_fold)
    if folds:
        dev_by_fold, fitted = solver.cross_validate(source, folds, final, job.settings, job.fits)
    else:
        fitted = solver.fit(solver.table(source, final), final, job.settings, job.fits)
        dev_by_fold = [fitted.answers(final.splits["dev"])]
    answers = [*dev_by_fold, _test_answers(job, fitted, final.splits["test"])]
    labellers = _label_trees(job, source, folds, final, answers) if job.labels_trees else {}
    outcomes = []
    for index, fit in enumerate(job.fits):
        if any(by_fit[index] is None for by_fit in answers):
            outcomes.append(Outcome(fit))
            continue
        *dev, test = (by_fit[index] or [] for by_fit in answers)
        weights = None
        if job.keep_weights:
            transforms = [*source.transforms(final, fit.layer), *fitted.transforms(index)]
            weights = fitted.weights(index) | saved_arrays(transforms) | labellers.get(fit.layer, {})
        outcome = Outcome(
            fit,
            fitted.epochs[index],
            {"dev": outer_fold.dev_in_order(dev), "test": test},
            penalty=fitted.penalty,
            penalty_edge=fitted.penalty_edge,
            shares=fitted.shares(index),
            weights=weights,
        )
        outcomes.append(outcome)
    return outcomes


def _test_answers(job: Job, fitted: Fitted, test: Items) -> list[Answers]:
    """Each dataset's examples are decoded by themselves, so that ties fall as they would without the others."""
    if not job.test_sizes:
        return fitted.answers(test)
    places = np.split(np.arange(len(test.gold)), np.cumsum(job.test_sizes)[:-1])
    by_dataset = [fitted.answers(test.take(examples)) for examples in places]
    return [None if None in parts else list(chain(*parts)) for parts in zip(*by_dataset, strict=True)]


def _label_trees(
    job: Job,
    source: FeatureSource,
    folds: Sequence[Problem],
    final: Problem,
    answers: Sequence[list[Answers]],
) -> dict[int | None, dict[str, Any]]:
    """Label the trees of each dev split and then of test, in place. Returns each layer's labeller, to save."""
    from discourse_probe.probing.constituent_labels import UnitFeatures, fit_labellers  # imports SciPy
    from discourse_probe.probing.exact.backends import backend_for

    scored = [*(problem.splits["dev"] for problem in folds or [final]), final.splits["test"]]
    to_save: dict[int | None, dict[str, Any]] = {}
    for layer, stored in source.layers(final).items():
        units = UnitFeatures(stored.whole(), job.problem)
        labellers = fit_labellers(units, backend_for(source.device), job.problem, folds, final)
        to_save[layer] = labellers[-1].to_save()
        for labeller, items, by_fit in zip(
            labellers if folds else labellers * 2, scored, answers, strict=True
        ):
            for index, (fit, trees) in enumerate(zip(job.fits, by_fit, strict=True)):
                if fit.layer == layer and trees is not None:
                    by_fit[index] = labeller.labelled(units, items, trees)
    return to_save


def _pooled(cross_validation: CrossValidation, by_fold: Sequence[Outcome]) -> Outcome:
    """One probe's outcomes in the test folds, as one. It has failed if it did in any."""
    first = by_fold[0]
    if len(by_fold) == 1:
        return first
    if not all(outcome.predictions for outcome in by_fold):
        return Outcome(first.fit)
    predictions = {}
    for split in SCORED:
        predictions[split] = cross_validation.pooled(
            split, [outcome.predictions[split] for outcome in by_fold]
        )
    edges = Counter(outcome.penalty_edge for outcome in by_fold)
    return Outcome(
        first.fit,
        median_low(outcome.epoch for outcome in by_fold),
        predictions,
        penalty=first.penalty and median_low(outcome.penalty or 0 for outcome in by_fold),
        penalty_edge=edges.most_common(1)[0][0],
        shares=first.shares and np.mean([outcome.shares or [] for outcome in by_fold], axis=0).tolist(),
        folds=[{"epoch": outcome.epoch, "penalty": outcome.penalty} for outcome in by_fold],
    )
