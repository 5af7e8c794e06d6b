"""The maximum spanning arborescence (Chu and Liu 1965; Edmonds 1967) of a graph in which each node has few heads.

Cycles are contracted along a growing path, as Tarjan (1977) does. A contracted node keeps only its best edge from each
other node, so the work for one depends on the number of candidates, and not on the size of the graph.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from discourse_probe.tasks.items import Doubles, Ints


class _Edges(NamedTuple):
    scores: Doubles
    heads: Ints
    dependents: Ints


def best_tree(scores: Doubles, heads: Ints, one_root: bool) -> list[int | None]:
    """Each node's head in the tree with the highest total score, or None for a root.

    Both arrays are ``[nodes, candidates]``. Every node needs itself among its ``heads``, which makes it a root. A score
    of minus infinity rules a candidate out.
    """
    count = len(scores)
    dependents = np.broadcast_to(np.arange(count)[:, None], heads.shape)
    is_allowed, is_root = scores > -np.inf, heads == dependents
    tree = _Contraction(_Edges(scores, np.where(is_root, count, heads), dependents), is_allowed).tree()
    if not one_root or tree.count(None) == 1:
        return tree
    # With a toll that outweighs all else, the best tree is the best of those with the fewest roots.
    toll = 1 + count * np.ptp(scores[is_allowed])
    return best_tree(scores - toll * is_root, heads, one_root=False)


class _Contraction:
    """Nodes are numbered from 0, then comes the root, and then each cycle as it is contracted."""

    def __init__(self, edges: _Edges, is_allowed: np.ndarray) -> None:
        self._all_edges, self._is_allowed, self._root = edges, is_allowed, len(is_allowed)
        self._cycle_edges: dict[int, _Edges] = {}
        self._cycle_of: dict[int, int] = {}
        self._chosen: dict[int, tuple[float, int, int]] = {}
        self._groups = np.arange(self._root + 1)
        """For each original node, a number that it shares with the others of its outermost cycle."""
        self._members = {node: [node] for node in range(self._root + 1)}
        self._outermost = list(range(self._root + 1))
        """The node that each group is."""
        self._best_by_head = np.full(self._root + 1, -np.inf)
        self._next_node = self._root + 1
        best = np.arange(self._root), edges.scores.argmax(axis=1)
        self._chosen.update(enumerate(zip(*(array[best].tolist() for array in edges), strict=True)))

    def tree(self) -> list[int | None]:
        reaches_root = {self._root}
        for start in range(self._root):
            path: list[int] = []
            places: dict[int, int] = {}
            node = self._outermost[self._groups[start]]
            while node not in reaches_root:
                if node in places:
                    cycle = path[places[node] :]
                    del path[places[node] :]
                    node = self._contracted(cycle)
                places[node] = len(path)
                path.append(node)
                node = self._outermost[self._groups[self._chosen[node][1]]]
            reaches_root.update(path)
        return self._expanded()

    def _contracted(self, cycle: Sequence[int]) -> int:
        """A new node for a cycle. An edge into it scores what it gains over the cycle's edge that it would replace."""
        node, self._next_node = self._next_node, self._next_node + 1
        groups = [self._groups[self._chosen[member][2]] for member in cycle]
        largest = max(groups, key=lambda group: len(self._members[group]))
        for group in groups:
            if group != largest:
                self._groups[self._members[group]] = largest
                self._members[largest] += self._members.pop(group)
        self._outermost[largest] = node
        self._cycle_of.update(dict.fromkeys(cycle, node))
        scores, heads, dependents = map(np.concatenate, zip(*map(self._gains, cycle), strict=True))
        np.maximum.at(self._best_by_head, heads, scores)
        is_best = (scores == self._best_by_head[heads]) & (self._groups[heads] != largest)
        self._best_by_head[heads] = -np.inf
        edges = self._cycle_edges[node] = _Edges(scores[is_best], heads[is_best], dependents[is_best])
        best = edges.scores.argmax()
        self._chosen[node] = float(edges.scores[best]), int(edges.heads[best]), int(edges.dependents[best])
        return node

    def _gains(self, node: int) -> _Edges:
        if node < self._root:
            edges = _Edges(*(array[node][self._is_allowed[node]] for array in self._all_edges))
        else:
            edges = self._cycle_edges.pop(node)
        return _Edges(edges.scores - self._chosen[node][0], edges.heads, edges.dependents)

    def _expanded(self) -> list[int | None]:
        """From the outermost cycles inwards. An edge that enters a cycle replaces those on its way to its dependent."""
        tree: list[int | None] = [None] * self._root
        replaced = set()
        for node in sorted(self._chosen, reverse=True):
            if node in replaced:
                continue
            _, head, inner = self._chosen[node]
            tree[inner] = None if head == self._root else head
            while inner != node:
                replaced.add(inner)
                inner = self._cycle_of[inner]
        return tree
