"""What a saved probe says about some items, from their features.

A probe that was tested by folds is the probes of all its folds. They average their probabilities of the classes, or
else their scores or numbers. Conditional random fields vote with their best paths.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax, logsumexp

from discourse_probe.errors import DprobeError
from discourse_probe.probing.constituent_labels import LABELLER, Labeller, UnitFeatures, labelled_trees
from discourse_probe.probing.feature_table import Table
from discourse_probe.probing.predictions import Predictions
from discourse_probe.probing.probes import get_probe
from discourse_probe.probing.solvers.stacked_adam import FittedStack
from discourse_probe.probing.transforms import apply_all, pop_transforms
from discourse_probe.store.saved_probes import SavedProbe
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.items import Doubles, Items
from discourse_probe.tasks.problem import Problem

_IMPOSSIBLE = -1e30
"""The logit of an output that a probe lacks. An infinite one could not be decoded."""


def answer_items(
    saved: SavedProbe, problem: Problem, items: Items, values: Floats
) -> tuple[list[Any], Doubles]:
    """Each example's answer and each item's logits, from the features ``[layers, lines, width]``."""
    shape, crf = problem.shape, get_probe(saved.probe).crf(problem.shape)
    by_fold, labellers = [], []
    for labels, arrays in saved.folds():
        labeller = Labeller.pop_from(arrays, labels)
        if labeller:
            [edges] = apply_all(pop_transforms(arrays, LABELLER), values)
            labellers.append((labeller, UnitFeatures(edges, problem)))
        table = Table(torch.from_numpy(apply_all(pop_transforms(arrays), values)).float(), [0], problem.reach)
        weights = {name: torch.tensor(array)[None] for name, array in arrays.items()}
        by_fold.append(FittedStack(table, problem, crf, weights, [0], []).predict(items))
        if not by_fold[-1].is_sound.all():
            raise DprobeError(f"{saved.entry.model} gives NaN or infinity for some of these texts.")
    predicted: Predictions = by_fold[0]
    if saved.fold_labels:
        if crf:
            logits = _votes(by_fold, saved.fold_labels, problem)
        elif shape.items.loss == "softmax":
            logits = _mean_probabilities(by_fold, saved.fold_labels, problem, items)
        elif shape.items.loss == "squared_error" and not shape.items.has_constituents:
            logits = _mean_numbers(by_fold, saved.fold_labels, problem)
        else:
            logits = np.mean([fold.logits[0] for fold in by_fold], axis=0)
        predicted = Predictions(problem, items, logits.astype(np.float32)[None])
    answers = problem.predict(items, predicted.logits_to_decode()[0])
    if labellers:
        answers = labelled_trees(labellers, items, answers)
    return answers, predicted.logits[0].astype(float)


def _mean_probabilities(
    by_fold: Sequence[Predictions], fold_labels: Sequence[Sequence[Any]], problem: Problem, items: Items
) -> Doubles:
    """The logarithm of the folds' mean probabilities. A fold gives none to a label that its train lacks."""
    allowed, log_probabilities = problem.shape.items.allowed_outputs(problem.head, items), []
    for fold, labels in zip(by_fold, fold_labels, strict=True):
        logits = _for_all_labels(fold.logits[0], labels, problem, _IMPOSSIBLE)
        if allowed is not None:
            logits[np.arange(problem.outputs) >= allowed[:, None]] = _IMPOSSIBLE
        log_probabilities.append(log_softmax(logits, axis=1))
    return np.asarray(logsumexp(log_probabilities, axis=0) - np.log(len(by_fold)))


def _mean_numbers(
    by_fold: Sequence[Predictions], fold_labels: Sequence[Sequence[float]], problem: Problem
) -> Doubles:
    """Each fold has standardised the numbers by the mean and deviation of its own train."""
    numbers = []
    for fold, (mean, deviation) in zip(by_fold, fold_labels, strict=True):
        numbers.append(mean + deviation * fold.logits[0].astype(float))
    mean, deviation = problem.head.labels
    return np.asarray((np.mean(numbers, axis=0) - mean) / deviation)


def _votes(by_fold: Sequence[Predictions], fold_labels: Sequence[Sequence[Any]], problem: Problem) -> Doubles:
    """For each output, the share of the folds whose best path has it. It is above 0 for a majority."""
    paths: list[Floats] = []
    for fold, labels in zip(by_fold, fold_labels, strict=True):
        path = fold.logits_to_decode()[0]
        paths.append(_for_all_labels(path, labels, problem, 0) if problem.shape.items.has_classes else path)
    return np.asarray(np.mean(paths, axis=0) - 0.5)


def _for_all_labels(scores: Floats, labels: Sequence[Any], problem: Problem, absent: float) -> Doubles:
    """``[items, outputs]``, from the scores of one fold's labels."""
    widened = np.full((len(scores), problem.outputs), absent, dtype=float)
    widened[:, [problem.head.labels.index(label) for label in labels]] = scores
    return widened
