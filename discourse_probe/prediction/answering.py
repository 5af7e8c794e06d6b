"""What a saved probe says about some items, from their features.

A probe that was tested by folds is the probes of all its folds. They average their probabilities of the classes or
tags, or else their scores or numbers. The CRFs of orders and boundaries vote with their best paths.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax, logsumexp

from discourse_probe.errors import DprobeError
from discourse_probe.probing.constituent_labels import LABELLER, Labeller, UnitFeatures, labelled_trees
from discourse_probe.probing.feature_table import Table
from discourse_probe.probing.probes import get_probe
from discourse_probe.probing.solvers.stacked_adam import FittedStack
from discourse_probe.probing.tag_chain import TagChain
from discourse_probe.probing.transforms import apply_all, pop_transforms
from discourse_probe.store.saved_probes import SavedProbe
from discourse_probe.store.shards import Floats
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Doubles, Items, Logits
from discourse_probe.tasks.problem import Problem

_IMPOSSIBLE = -1e30
"""The logit of an output that a probe lacks. An infinite one could not be decoded."""


def answer_items(
    saved: SavedProbe, problem: Problem, items: Items, values: Floats
) -> tuple[list[Any], Doubles]:
    """Each example's answer and each item's logits, from the features ``[layers, lines, width]``."""
    shape, probe = problem.shape, get_probe(saved.probe)
    crf, heads, by_fold, labellers = probe.crf(shape), [], [], []
    for labels, arrays in saved.folds():
        heads.append(Head(labels, problem.head.settings))
        labeller = Labeller.pop_from(arrays, labels)
        if labeller:
            [edges] = apply_all(pop_transforms(arrays, LABELLER), values)
            labellers.append((labeller, UnitFeatures(edges, problem)))
        table = Table(torch.from_numpy(apply_all(pop_transforms(arrays), values)).float(), [0], problem.reach)
        weights = {name: torch.tensor(array)[None] for name, array in arrays.items()}
        by_fold.append(
            FittedStack(table, problem, probe.field(shape, heads[-1]), weights, [0], []).predict(items)
        )
        if not by_fold[-1].is_sound.all():
            raise DprobeError(f"{saved.entry.model} gives NaN or infinity for some of these texts.")
    by_fold_logits = [fold.item_logits()[0] for fold in by_fold]
    if not saved.fold_labels:
        logits, to_decode = by_fold_logits[0].astype(float), by_fold[0].logits_to_decode()[0]
    else:
        if crf and not isinstance(crf, TagChain):  # a majority is above 0
            logits = np.mean([fold.logits_to_decode()[0] for fold in by_fold], axis=0) - 0.5
        elif shape.items.has_links:
            logits = np.mean(_with_every_output(by_fold_logits, heads, problem), axis=0)
        elif shape.items.loss == "softmax":
            logits = _mean_probabilities(_with_every_output(by_fold_logits, heads, problem), problem, items)
        elif shape.items.loss == "squared_error" and not shape.items.has_constituents:
            logits = _mean_numbers(by_fold_logits, saved.fold_labels, problem)
        else:
            logits = np.mean(by_fold_logits, axis=0)
        to_decode = logits.astype(np.float32)
        logits = to_decode.astype(float)
    answers = problem.predict(items, to_decode)
    if labellers:
        answers = labelled_trees(labellers, items, answers)
    return answers, logits


def _with_every_output(by_fold: Sequence[Logits], heads: Sequence[Head], problem: Problem) -> list[Doubles]:
    """Each fold's logits for the labels of all folds. It rules out a label that its train lacks."""
    widened = []
    for logits, head in zip(by_fold, heads, strict=True):
        widened.append(np.full((len(logits), problem.outputs), _IMPOSSIBLE))
        widened[-1][:, problem.shape.items.output_places(head, among=problem.head)] = logits
    return widened


def _mean_probabilities(by_fold: Sequence[Doubles], problem: Problem, items: Items) -> Doubles:
    """The logarithm of the folds' mean probabilities."""
    allowed, log_probabilities = problem.shape.items.allowed_outputs(problem.head, items), []
    for logits in by_fold:
        if allowed is not None:
            logits[np.arange(problem.outputs) >= allowed[:, None]] = _IMPOSSIBLE
        log_probabilities.append(log_softmax(logits, axis=1))
    return np.asarray(logsumexp(log_probabilities, axis=0) - np.log(len(by_fold)))


def _mean_numbers(
    by_fold: Sequence[Logits], fold_labels: Sequence[Sequence[float]], problem: Problem
) -> Doubles:
    """Each fold has standardised the numbers by the mean and deviation of its own train."""
    numbers = []
    for logits, (mean, deviation) in zip(by_fold, fold_labels, strict=True):
        numbers.append(mean + deviation * logits.astype(float))
    mean, deviation = problem.head.labels
    return np.asarray((np.mean(numbers, axis=0) - mean) / deviation)
