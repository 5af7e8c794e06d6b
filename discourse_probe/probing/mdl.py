"""The online code of Voita and Titov (2020): each block of labels is sent with a probe of those before it."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.probing.predictions import Predictions
from discourse_probe.probing.randomness import coding_order
from discourse_probe.probing.solvers import Features, Fitted, Solver
from discourse_probe.tasks.items import Doubles, Ints, Items
from discourse_probe.tasks.problem import Problem

_PERCENTAGES = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.25, 12.5, 25, 50, 100)
# A probe that takes steps has a second recipe for each block. In its own, a small block gives it a step an epoch,
# and with no penalty it keeps its random starting weights and whatever it learned from single examples.
_LEAST_STEPS, _LR_FACTOR, _DECAY_PER_STEP = 100, 20, 0.04
_SCALES = np.append(0, 2 ** (np.arange(-10, 21) / 2))


def online_code(
    solver: Solver[Features], table: Features, problem: Problem, settings: SharedTraining, fits: Sequence[Fit]
) -> list[dict[str, Any] | None]:
    """Each probe's code for the training labels, or None where it diverged on some part of them."""
    train = problem.splits["train"]
    order = coding_order(len(train.gold))
    order = order[train.sizes[order] > 0]
    ends = sorted({max(1, round(len(order) * percentage / 100)) for percentage in _PERCENTAGES})
    blocks = [[problem.uniform_bits(train.take(order[: ends[0]]))] * len(fits)]  # [blocks, probes]
    for sent, end in pairwise(ends):
        known, recipes = problem.for_code(order[:sent]), [(settings, fits)]
        if solver.takes_steps:
            longer = settings.stretched_to(_LEAST_STEPS, len(known.batch_bounds()) - 1)
            recipes.append((longer, list(map(_regularised, fits))))
        trainings = [partial(solver.fit, table, known, *recipe) for recipe in recipes]
        blocks.append(_block_bits(trainings, known.splits["dev"], train.take(order[sent:end])))
    table.check()
    uniform = problem.uniform_bits(train)
    codes: list[dict[str, Any] | None] = []
    for block_bits in np.transpose(blocks).tolist():
        code = {
            "bits": sum(block_bits),
            "uniform_bits": uniform,
            "block_ends": ends,
            "block_bits": block_bits,
        }
        codes.append(code if math.isfinite(code["bits"]) else None)
    return codes


def _block_bits(trainings: Sequence[Callable[[], Fitted]], dev: Items, block: Items) -> list[float]:
    """What a block costs with each probe, from the training that codes dev best."""
    dev_bits, block_bits = [], []  # [trainings, probes]
    for training in trainings:
        fitted = training()
        scales, bits = _calibration(fitted.predict(dev), len(dev))
        dev_bits.append(np.where(np.isfinite(bits) & np.greater(fitted.epochs, 0), bits, math.inf))
        block_bits.append(np.where(fitted.epochs, fitted.predict(block).bits(scales.tolist()), math.nan))
        del fitted  # so that two sets of weights are never held
    return list(np.choose(np.argmin(dev_bits, axis=0), block_bits).tolist())


def _regularised(fit: Fit) -> Fit:
    lr = _LR_FACTOR * fit.lr
    return fit._replace(lr=lr, weight_decay=_DECAY_PER_STEP / lr)


def _calibration(dev: Predictions, item_count: int) -> tuple[Doubles, Doubles]:
    """For each probe, the factor for its scores that makes dev's code shortest, and that length.

    A probe of few examples is often sure of itself and wrong, and a strongly penalised one is too unsure. As in Platt
    scaling, one more item counts as wrong, or a probe without a mistake on dev would be made certain.
    """

    def length(places: Ints) -> Doubles:
        right, wrong = (np.array(dev.bits((sign * _SCALES[places]).tolist())) for sign in (1, -1))
        return np.asarray(right + wrong / max(1, item_count))

    # The length is convex in the factor, so bisection finds the least.
    low, high = np.zeros(len(dev.logits), dtype=np.int64), np.full(len(dev.logits), len(_SCALES) - 1)
    while (low < high).any():
        middle = (low + high) // 2
        falls = length(np.minimum(middle + 1, high)) < length(middle)
        low, high = np.where(falls, middle + 1, low), np.where(falls, high, middle)
    return _SCALES[low], length(low)
