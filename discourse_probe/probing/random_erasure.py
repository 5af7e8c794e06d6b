"""The concept that a random erasure removes: an attribute, shuffled among the examples with the same label.

Erasing an attribute also erases the part of the label that goes with it. The shuffled attribute goes with the label
just as much, so where the features hold only the label, the two erasures do the same harm.
"""

import math
from collections.abc import Callable

import numpy as np

from discourse_probe.tasks.items import Doubles, Ints
from discourse_probe.tasks.problem import Problem

_NUMBERS_IN_A_CLASS = 10
_LEAST_NULL_COLUMNS = 40
_ROUNDING = 1e-8


def line_classes(problem: Problem, lines: Ints) -> Ints:
    """For some training lines, the target of an item that reads each. Neighbouring numbers count as one class."""
    train = problem.splits["train"]
    classes = problem.shape.items.classes_of(problem.head, train)
    if problem.shape.items.loss == "squared_error":
        classes = np.searchsorted(np.sort(classes), classes) // _NUMBERS_IN_A_CLASS
    by_line = np.zeros(lines.max() + 1, dtype=np.int64)
    for side in train.table_lines.T[::-1]:
        by_line[side] = classes
    return np.unique(by_line[lines], return_inverse=True)[1]


def follows_from_label(concept: Doubles, classes: Ints) -> bool:
    """Whether a concept ``[lines, rank]`` is the same for all lines of a class, so that no shuffle there changes it."""
    return bool(np.allclose(concept, _class_means(concept, classes)))


def shuffled_concept(
    concept: Doubles, line_examples: Ints, classes: Ints, explained: Callable[[Doubles], Doubles]
) -> Doubles:
    """``[lines, rank]``, from a ``concept`` that has a row for each example.

    ``explained`` gives, for each column of a matrix ``[lines, columns]``, the share of its variance that the
    features explain.
    """
    from scipy.linalg import orth

    rng = np.random.default_rng(0)
    if follows_from_label(concept[line_examples], classes):
        return np.asarray(rng.permutation(concept)[line_examples])
    # In the canonical variates, each column is correlated with the label independently of the others.
    basis = orth(concept[line_examples] - concept[line_examples].mean(axis=0))
    by_label = _class_means(basis, classes)
    label_shares, rotation = np.linalg.eigh(by_label.T @ by_label)
    by_label, residual = by_label @ rotation, (basis - by_label) @ rotation

    # An example with several items has no one label. It is shuffled among all, and ``by_label`` keeps the relation.
    first_lines = np.unique(line_examples, return_index=True)[1]
    variates = (by_label + residual)[first_lines]
    strata = classes if len(classes) == len(variates) else np.zeros(len(variates), dtype=np.int64)
    shuffled_residuals = []
    for _ in range(math.ceil(_LEAST_NULL_COLUMNS / variates.shape[1])):
        shuffled = variates[_permutation_within(strata, rng)][line_examples]
        shuffled_residuals.append(shuffled - _class_means(shuffled, classes))

    # Where the features hold the attribute itself, each label's mean has some of it. The shuffled attribute would
    # erase that too, and hide the cost. So the attribute's own effect, given the label, is taken out again, as far as
    # it exceeds that of every shuffle.
    by_attribute, by_chance = np.split(
        explained(np.hstack([residual, *shuffled_residuals])), [residual.shape[1]]
    )
    is_free = label_shares < 1 - _ROUNDING
    beyond_chance = np.maximum(0, 1 - by_chance.max() / np.maximum(by_attribute, _ROUNDING)) * is_free
    correction = beyond_chance * label_shares / np.maximum(1 - label_shares, _ROUNDING)
    return np.asarray(by_label + shuffled_residuals[0] - correction * residual)


def _permutation_within(strata: Ints, rng: np.random.Generator) -> Ints:
    permutation = np.empty(len(strata), dtype=np.int64)
    permutation[np.argsort(strata, kind="stable")] = np.lexsort([rng.random(len(strata)), strata])
    return permutation


def _class_means(values: Doubles, classes: Ints) -> Doubles:
    """For each row, the mean of the rows of its class."""
    sums = np.zeros((classes.max() + 1, values.shape[1]))
    np.add.at(sums, classes, values)
    return np.asarray((sums / np.bincount(classes)[:, None])[classes])
