"""One stack, from the cache to its outcomes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain
from statistics import median_low
from typing import Any

import numpy as np

from discourse_probe.errors import DprobeError
from discourse_probe.experiments.cross_validation import CrossValidation, OuterFold
from discourse_probe.parallel.devices import (
    explaining_gpu_failures,
    import_torch_quickly,
    is_out_of_memory,
    release_gpu_memory,
)
from discourse_probe.parallel.executor import Place
from discourse_probe.parallel.torch_state import torch_defaults
from discourse_probe.probing.feature_source import FeatureSource, one_layer_of
from discourse_probe.probing.jobs import Job
from discourse_probe.probing.mdl import online_code
from discourse_probe.probing.predictions import Answers
from discourse_probe.probing.solvers import Fitted, Solver
from discourse_probe.probing.transforms import Arrays, Transform, saved_arrays
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.records import SCORED
from discourse_probe.store.saved_probes import joined_folds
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


def fit_in_this_process(job: Job) -> tuple[Fitted, list[Transform], list[Any]]:
    """A job's only probe, fitted on the CPU, with the transforms that it reads through and its dev answers."""
    [outer_fold], [fit] = job.problems.cross_validation.outer_folds, job.fits
    with _solver(job, "cpu", threads=None) as solver:
        source, final = job.source("cpu"), job.problems.final(outer_fold)
        dev_by_fold, fitted = _fit(job, solver, source, [*job.problems.folds(outer_fold), final])
    by_run = [answers for [answers] in dev_by_fold if answers is not None]
    dev = outer_fold.dev_in_order(by_run) if len(by_run) == len(dev_by_fold) else []
    return fitted, [*source.transforms(final, fit.layer), *fitted.transforms(0)], dev


@contextmanager
def _solver(job: Job, device: str, threads: int | None) -> Iterator[Solver[Any]]:
    if job.probe.uses_torch:
        import_torch_quickly()
    solver, uses_torch = job.probe.solver(), job.probe.uses_torch or device != "cpu"
    with torch_defaults() if uses_torch else nullcontext(), solver.working(job.problem, threads):
        yield solver


def _run(job: Job, place: Place) -> list[Outcome]:
    with _solver(job, place.devices[0], place.threads) as solver:
        source = job.source(place.devices[0])
        if job.code:
            problem = job.problems.plain()
            codes = online_code(solver, solver.table(source, problem), problem, job.settings, job.fits)
            return [Outcome(fit, code=code) for fit, code in zip(job.fits, codes, strict=True)]
        by_fold = []
        for number, outer_fold in enumerate(job.problems.cross_validation.outer_folds):
            by_fold.append(_outcomes(job.in_outer_fold(number), solver, source, outer_fold))
    return [
        pooled_outcome(job.problems.cross_validation, outcomes) for outcomes in zip(*by_fold, strict=True)
    ]


def _outcomes(job: Job, solver: Solver[Any], source: FeatureSource, outer_fold: OuterFold) -> list[Outcome]:
    """What came of each probe in one outer fold."""
    final = job.problems.final(outer_fold)
    runs = [*job.problems.folds(outer_fold), final]
    dev_by_fold, fitted = _fit(job, solver, source, runs)
    answers = [*dev_by_fold, _test_answers(job, fitted, final.splits["test"])]
    labellers = _label_trees(job, source, fitted, runs, answers) if job.labels_trees else {}
    outcomes = []
    for index, fit in enumerate(job.fits):
        if any(by_fit[index] is None for by_fit in answers):
            outcomes.append(Outcome(fit))
            continue
        *dev, test = (by_fit[index] or [] for by_fit in answers)
        weights = None
        if job.keep_weights:
            transforms = [*source.transforms(final, fit.layer), *fitted.transforms(index)]
            weights = fitted.weights(index) | saved_arrays(transforms) | labellers.get(index, {})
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


def _fit(
    job: Job, solver: Solver[Any], source: FeatureSource, runs: Sequence[Problem]
) -> tuple[list[list[Answers]], Fitted]:
    """The answers for each dev split, and the probes of the last run. Any runs before that are its folds."""
    *folds, final = runs
    if folds:
        return solver.cross_validate(source, runs, job.settings, job.fits)
    fitted = solver.fit(solver.table(source, final), final, job.settings, job.fits)
    return [fitted.answers(final.splits["dev"])], fitted


def _test_answers(job: Job, fitted: Fitted, test: Items) -> list[Answers]:
    """Each dataset's examples are decoded by themselves, so that ties fall as they would without the others."""
    if not job.test_sizes:
        return fitted.answers(test)
    places = np.split(np.arange(len(test.gold)), np.cumsum(job.test_sizes)[:-1])
    by_dataset = [fitted.answers(test.take(examples)) for examples in places]
    return [None if None in parts else list(chain(*parts)) for parts in zip(*by_dataset, strict=True)]


def _label_trees(
    job: Job, source: FeatureSource, fitted: Fitted, runs: Sequence[Problem], answers: Sequence[list[Answers]]
) -> dict[int, Arrays]:
    """Label the trees of each dev split and then of test, in place. Returns each probe's labeller, to save.

    The probes of a layer share a labeller. Each mix has its own, which reads the layers as that mix does. A fold's
    labeller reads through that fold's transforms, because the final ones were fitted on its dev split too.
    """
    from discourse_probe.probing import constituent_labels as labelling  # imports SciPy
    from discourse_probe.probing.exact.backends import backend_for

    sharing: dict[object, list[int]] = {}
    for index, fit in enumerate(job.fits):
        if all(by_fit[index] is not None for by_fit in answers):
            sharing.setdefault(fit if job.mix else fit.layer, []).append(index)
    (*folds, final), to_save = runs, {}
    layers_by_run = list(map(source.layers, runs if job.mix or job.transforms else [final]))
    scored = [*(problem.splits["dev"] for problem in folds or [final]), final.splits["test"]]
    for indices in sharing.values():
        layer, units = job.fits[indices[0]].layer, []
        mixings = [*(by_fit[indices[0]] for by_fit in fitted.fold_transforms), fitted.transforms(indices[0])]
        for number, layers in enumerate(layers_by_run):
            if layer is None:
                edges = one_layer_of(list(layers.values()), final.vectors_per_line, mixings[number])
            else:
                edges = layers[layer].whole()
            units.append(labelling.UnitFeatures(edges, job.problem))
            del edges
        units *= len(runs) // len(units)
        labellers = labelling.fit_labellers(units, backend_for(source.device), job.problem, runs)
        by_split = list(zip(labellers, units, strict=True)) * (1 if folds else 2)
        transforms = source.transforms(final, layer) + (mixings[-1] if job.mix else [])
        for index in indices:
            to_save[index] = labellers[-1].to_save() | saved_arrays(transforms, labelling.LABELLER)
            for labeller, items, by_fit in zip(by_split, scored, answers, strict=True):
                by_fit[index] = labelling.labelled_trees([labeller], items, by_fit[index] or [])
        del units, by_split, labeller  # so that two layers' features are never held
    return to_save


def pooled_outcome(cross_validation: CrossValidation, by_fold: Sequence[Outcome]) -> Outcome:
    """One probe's outcomes in the test folds, as one. It has failed if it did in any."""
    first = by_fold[0]
    if len(by_fold) == 1:
        return first
    if not all(outcome.predictions for outcome in by_fold):
        return Outcome(first.fit)
    predictions = {}
    for split in SCORED:
        answers = [outcome.predictions[split] for outcome in by_fold]
        predictions[split] = cross_validation.pooled(split, answers)
    edges = Counter(outcome.penalty_edge for outcome in by_fold)
    return Outcome(
        first.fit,
        median_low(outcome.epoch for outcome in by_fold),
        predictions,
        penalty=first.penalty and median_low(outcome.penalty or 0 for outcome in by_fold),
        penalty_edge=edges.most_common(1)[0][0],
        shares=first.shares and np.mean([outcome.shares or [] for outcome in by_fold], axis=0).tolist(),
        folds=[{"epoch": outcome.epoch, "penalty": outcome.penalty} for outcome in by_fold],
        weights=first.weights and joined_folds([outcome.weights or {} for outcome in by_fold]),
    )
