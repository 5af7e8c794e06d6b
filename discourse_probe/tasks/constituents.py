"""Binary trees over a document's units.

Gap g lies between the units g and g + 1. Each constituent of a binary tree is divided at a gap of its own, so a
tree is a list with one constituent for each gap, in their order. Nothing here recurses.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from discourse_probe.tasks.fields import Malformed

Constituent = Sequence[Any]
"""A node's first unit and the one after its last; and in a labelled tree, its nuclearity and relation."""

NUCLEARITIES = ("NS", "SN", "NN")
UNATTACHED = ("NN", "unattached")
"""The labels of a constituent that joins parts between which the source has no relation."""


def binarised(unit_count: int, constituents: Iterable[Constituent]) -> tuple[tuple[Any, ...], ...]:
    """The binary tree that has these constituents. A node with more than two children branches to the right."""
    by_range = {(node[0], node[1]): tuple(node) for node in constituents if node[1] - node[0] > 1}
    no_relation = UNATTACHED if any(len(node) > 2 for node in by_range.values()) else ()
    by_range.setdefault((0, unit_count), (0, unit_count, *no_relation))
    waiting = sorted(by_range.values(), key=lambda node: (-node[0], node[1]))
    enclosing: list[tuple[Any, ...]] = []
    tree = []
    for gap in range(unit_count - 1):
        while waiting and waiting[-1][0] == gap:
            node = waiting.pop()
            if enclosing and node[1] > enclosing[-1][1]:
                raise Malformed(f"the constituent {list(node[:2])} crosses another")
            enclosing.append(node)
        while enclosing[-1][1] <= gap + 1:
            enclosing.pop()
        _, end, *labels = enclosing[-1]
        tree.append(enclosing[-1])
        # What is left of the node, should it have further children.
        enclosing[-1] = (gap + 1, end, *(labels if labels[:1] == ["NN"] else no_relation))
    return tuple(tree)


def split_at_highest(heights: Sequence[float]) -> list[list[int]]:
    """The tree that divides each constituent at its highest gap. A tie goes to the first, and so branches right."""
    tree = [[0, len(heights) + 1] for _ in heights]
    higher: list[int] = []
    for gap, height in enumerate(heights):
        while higher and heights[higher[-1]] < height:
            tree[higher.pop()][1] = gap + 1
        if higher:
            tree[gap][0] = higher[-1] + 1
        higher.append(gap)
    return tree


def is_labelled(tree: Sequence[Constituent]) -> bool:
    return bool(tree) and len(tree[0]) > 2
