"""A tree's nuclearity and relation probes: ridge on the two children of each constituent, in the same layer or mix.

A constituent's features are each child's mean and first token, which follow from those of the units. They train on
the gold constituents, and label the predicted ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from discourse_probe.probing.exact.backends import Backend, Matrix
from discourse_probe.probing.exact.designs import Singles
from discourse_probe.probing.exact.lines import Lines
from discourse_probe.probing.exact.paths import PenaltySearch
from discourse_probe.probing.exact.ridge import Ridge
from discourse_probe.probing.transforms import Arrays
from discourse_probe.store.shards import Floats
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.items import Doubles, Ints, Items
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.tree import Tree, label_of

LABELLER = "label_"
"""What the names of a labeller's saved arrays start with, and those of the transforms that it reads through."""
_WEIGHT, _BIAS = f"{LABELLER}weight", f"{LABELLER}bias"
_NODES_AT_ONCE = 1024


class UnitFeatures:
    """One layer's features of all the units of a problem, from their ``edges``."""

    def __init__(self, edges: Floats, problem: Problem) -> None:
        lengths = np.concatenate([_lengths(items) for items in problem.splits.values()])
        by_unit = edges.reshape(len(lengths), 3, -1)
        self.width = 4 * by_unit.shape[-1]
        self._first_tokens = by_unit[:, 1].copy()
        self._tokens_before = np.cumsum([0, *lengths.tolist()])
        self._sums_before = np.zeros((len(lengths) + 1, by_unit.shape[-1]))
        np.multiply(by_unit[:, 0], lengths[:, None], out=self._sums_before[1:])
        np.cumsum(self._sums_before, axis=0, out=self._sums_before)

    def __len__(self) -> int:
        return len(self._first_tokens)

    def node_features(self, nodes: Ints) -> Singles:
        """``[nodes, width]`` from each one's first unit, that of its right child, and the one after its last."""
        features = np.empty((len(nodes), 2, 2, self.width // 4), dtype=np.float32)
        for child in range(2):
            starts, ends = nodes[:, child], nodes[:, child + 1]
            tokens = np.maximum(1, self._tokens_before[ends] - self._tokens_before[starts])
            features[:, child, 0] = (self._sums_before[ends] - self._sums_before[starts]) / tokens[:, None]
            features[:, child, 1] = self._first_tokens[starts]
        return features.reshape(len(nodes), self.width)


@dataclass(frozen=True)
class Labeller:
    """Scores each pairing of a nuclearity with a relation.

    Ridge is linear in its targets, so summing over either gives what a probe of the other alone would.
    """

    labels: Sequence[str]
    weight: Singles
    bias: Singles

    @classmethod
    def pop_from(cls, arrays: Arrays, labels: Sequence[str]) -> "Labeller | None":
        """Take a saved probe's labeller out of its arrays, if it has one."""
        return cls(labels, arrays.pop(_WEIGHT), arrays.pop(_BIAS)) if _WEIGHT in arrays else None

    def to_save(self) -> Arrays:
        return {_WEIGHT: self.weight, _BIAS: self.bias}

    def shares(self, units: UnitFeatures, nodes: Ints) -> Singles:
        """``[nodes, labels]``: about each label's probability."""
        return np.asarray((units.node_features(nodes) @ self.weight.T + self.bias + 1) / 2)


def labelled_trees(
    labellers: Sequence[tuple[Labeller, UnitFeatures]], items: Items, trees: Sequence[Tree]
) -> list[list[list[Any]]]:
    """Give each constituent one of the pairings that a labeller has seen in train.

    It is the pairing whose nuclearity and relation have the largest shares together, summed over the labellers.
    """
    nodes, chosen = _nodes(items, trees), list[list[str]]()
    pairings = [label.split(" ", 1) for labeller, _ in labellers for label in labeller.labels]
    nuclearities, relations = zip(*pairings, strict=True)
    for start in range(0, len(nodes), _NODES_AT_ONCE):
        block = nodes[start : start + _NODES_AT_ONCE]
        shares = np.hstack([labeller.shares(units, block) for labeller, units in labellers])
        merits = _summed_by_name(shares, nuclearities) + _summed_by_name(shares, relations)
        chosen += [pairings[column] for column in merits.argmax(axis=1)]
    in_turn = iter(chosen)
    return [[[*node[:2], *next(in_turn)] for node in tree] for tree in trees]


def _summed_by_name(shares: Singles, column_names: Sequence[str]) -> Doubles:
    """In each column, the sum of all the columns that have its name."""
    names, codes = np.unique(column_names, return_inverse=True)
    return np.asarray((shares @ np.eye(len(names))[codes])[:, codes])


def fit_labellers(
    units: Sequence[UnitFeatures], backend: Backend, everything: Problem, runs: Sequence[Problem]
) -> list[Labeller]:
    """A labeller for each run, on that run's units. The last is the final run, and any before it are its folds.

    The folds choose the penalty, or else the final run's dev.
    """
    nodes = {features: _GoldNodes(backend, features, everything) for features in set(units)}
    tables, problems = [nodes[features] for features in units], list(map(_labelling_problem, runs))
    penalties = Ridge.usual_penalties(len(runs[-1].splits["train"]), units[0].width)
    paths, labellers = Ridge.on_tables(tables, problems, penalties), []
    penalty = PenaltySearch(paths[:-1] or paths).among(penalties).penalty
    for path in paths:
        solved = path.solve(penalty)
        weight, bias = solved.weight, solved.bias - solved.weight @ path.lines.centre
        labels = path.problem.head.labels
        labellers.append(Labeller(labels, weight.astype(np.float32), bias.astype(np.float32)))
    return labellers


class _GoldNodes(Lines):
    """A line for each unit: the gold constituent that is divided after it. A document's last unit has a dummy."""

    def __init__(self, backend: Backend, units: UnitFeatures, problem: Problem) -> None:
        self._units = units
        self._nodes = np.zeros((len(units), 3), dtype=np.int64)
        for items in problem.splits.values():
            self._nodes[items.table_lines[:, 0]] = _nodes(items, items.gold)
        super().__init__(backend, np.median(units.node_features(self._nodes[:64]), axis=0))

    def take(self, lines: Ints | slice) -> Matrix:
        return self.backend.put(self._units.node_features(self._nodes[lines]) - self.centre)


def _lengths(items: Items) -> Ints:
    assert items.tokens_by_line is not None
    return items.tokens_by_line


def _nodes(items: Items, trees: Sequence[Tree]) -> Ints:
    """``[constituents, 3]``, as ``UnitFeatures.node_features`` takes them."""
    within_documents = [(node[0], gap + 1, node[1]) for tree in trees for gap, node in enumerate(tree)]
    nodes = np.array(within_documents, dtype=np.int64).reshape(-1, 3)
    return nodes + (items.table_lines[:, 0] + 1 - nodes[:, 1])[:, None]


def _labelling_problem(problem: Problem) -> Problem:
    """The problem of telling each gold constituent's labels."""
    codes, splits = {label: code for code, label in enumerate(problem.head.labels)}, {}
    for split, items in problem.splits.items():
        gold = [label_of(node) if len(node) > 2 else "" for node in chain(*items.gold)]
        targets = np.array([codes.get(label, -1) for label in gold], dtype=np.int64)
        node_lines, bounds = items.item_lines[:, :1], np.arange(len(gold) + 1)
        splits[split] = replace(items, item_lines=node_lines, targets=targets, gold=gold, bounds=bounds)
    return problem.for_other_items(get_shape("pair"), splits)
