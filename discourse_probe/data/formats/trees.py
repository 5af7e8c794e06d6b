"""Discourse trees, whatever their file format. Nothing here recurses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from pathlib import Path

import numpy as np

from discourse_probe.data.formats.relation_attributes import relation_attributes
from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import malformed
from discourse_probe.tasks.constituents import UNATTACHED, Constituent
from discourse_probe.tasks.examples import Attributes
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.places import Place, Runs, document_text
from discourse_probe.tasks.spacing import ends_sentence, from_words

MAX_BYTES = 50_000_000
MAX_DEPTH = 10_000
SIDE_CHARACTERS = 4000
"""How much of a side is kept, next to the other side. That is well over the 250 tokens that are encoded."""

Spacing = Callable[[Sequence[str]], list[str]]
"""What becomes of the spaces in a document's units."""
Dependency = tuple[int, int, str]
"""A unit, its head, and their relation."""


@dataclass(eq=False, repr=False)
class Node:
    """A unit or a span of a discourse tree."""

    line: int
    relation: str = ""
    """The relation to its parent."""
    unit: int | None = None
    """For a leaf, its place in the text."""
    nuclei: list["Node"] = field(default_factory=list)
    satellites: list["Node"] = field(default_factory=list)
    markers: Sequence[str] | None = None
    """The words of each discourse marker that signals its relation, or None where the file does not mark them."""

    @property
    def has_name(self) -> bool:
        return self.relation.lower() not in ("", "span")

    @property
    def label(self) -> str:
        return self.relation if self.has_name else UNATTACHED[1]


@dataclass(frozen=True)
class _Extent:
    """Some units: their range in the order of the walk, and the first and last of them in the text."""

    start: int
    end: int
    first: int
    last: int
    head: int
    """The unit that its first nuclei lead down to."""


def too_deep(path: Path, line: int) -> DprobeError:
    return malformed(path, line, f"the nesting is more than {MAX_DEPTH:,} levels deep")


class Tree:
    """The trees of one text. It has several roots where, as often, a headline is unattached."""

    def __init__(
        self, path: Path, units: Sequence[str], roots: Sequence[Node], spacing: Spacing = list
    ) -> None:
        self.path, self.units = path, spacing(from_words(units))
        self._document = document_text("".join(self.units))
        self._bounds = list(accumulate(map(len, self.units), initial=0))
        self.nodes: list[Node] = []
        """Each node before its children, and nuclei before satellites."""
        self._roots = roots
        rank_by_unit: dict[int, int] = {}
        stack = [(root, 1) for root in reversed(roots)]
        while stack:
            node, depth = stack.pop()
            if depth > MAX_DEPTH:
                raise too_deep(path, node.line)
            self.nodes.append(node)
            if node.unit is not None:
                rank_by_unit[node.unit] = len(rank_by_unit)
            stack += [(child, depth + 1) for child in reversed(node.nuclei + node.satellites)]
        self._ranks = np.array([rank_by_unit.get(unit, -1) for unit in range(len(self.units))])
        self._bare: dict[Node, _Extent | None] = {}
        self._whole: dict[Node, _Extent | None] = {}
        for node in reversed(self.nodes):
            if node.unit is None:
                self._bare[node] = _union(self._whole[child] for child in node.nuclei)
            else:
                rank = rank_by_unit[node.unit]
                self._bare[node] = _Extent(rank, rank + 1, node.unit, node.unit, node.unit)
            bare = self._bare[node]
            whole = _union([bare, *(self._whole[child] for child in node.satellites)])
            self._whole[node] = replace(whole, head=bare.head) if whole and bare else whole
        self._words_before = list(accumulate((len(unit.split()) for unit in units), initial=0))
        ends = self.paragraph_ends()
        are_last = (number in ends or ends_sentence(unit) for number, unit in enumerate(self.units))
        self._sentence_numbers = list(accumulate(are_last, initial=0))

    def pairs(self, doc: str) -> Iterator[tuple[Pair | None, Node]]:
        """Each satellite with its bare nucleus, and each first nucleus with the others, in the text's order.

        A pair's label is its nuclearity. With it comes the satellite or first nucleus, which names the relation.
        There is no pair where one side has no text.
        """
        joined_sides: list[tuple[_Extent, _Extent, str, Node, Sequence[Node]]] = []
        for node in self.nodes:
            for satellite in node.satellites:
                nucleus, dependent = self._bare[node], self._whole[satellite]
                if not nucleus or not dependent:
                    yield None, satellite
                elif dependent.first < nucleus.first:
                    joined_sides.append((dependent, nucleus, "SN", satellite, [satellite]))
                else:
                    joined_sides.append((nucleus, dependent, "NS", satellite, [satellite]))
            filled = self._extents(node.nuclei)
            if len(filled) > 1:
                child = min(filled, key=lambda candidate: filled[candidate].first)
                first = filled.pop(child)
                others = _union(filled.values())
                assert others
                joined_sides.append((first, others, "NN", child, node.nuclei))
            elif len(node.nuclei) > 1:
                yield None, node
        joined_sides.sort(key=lambda sides: (sides[1].first, sides[0].first, sides[1].last))
        for left, right, nuclearity, node, signalled in joined_sides:
            left_ranges, right_ranges = self._unit_ranges(left, right), self._unit_ranges(right, left)
            before = self._side(chain.from_iterable(map(reversed, reversed(left_ranges))))
            after = self._side(chain.from_iterable(right_ranges))
            place = Place(self._document, (self._runs(left_ranges), self._runs(right_ranges)))
            texts = "".join(reversed(before)).strip(), "".join(after).strip()
            attributes = self._attributes(left, right, nuclearity, signalled)
            yield Pair(*texts, nuclearity, doc, place=place, attributes=attributes), node

    def _attributes(
        self, left: _Extent, right: _Extent, nuclearity: str, signalled: Sequence[Node]
    ) -> Attributes:
        """As in DISRPT, the distance is between the head units, and a later nucleus depends on the first."""
        earlier, later = sorted((left.head, right.head))
        markers = [marker for node in signalled for marker in node.markers or ()]
        first_sentence = self._sentence_numbers[left.first]
        last_sentence = self._sentence_numbers[max(left.last, right.last)]
        is_annotated = all(node.markers is not None for node in signalled)
        return relation_attributes(
            arrow="1>2" if nuclearity == "SN" else "1<2",
            is_within_sentence=first_sentence == last_sentence,
            distance=self._words_before[later] - self._words_before[earlier + 1],
            has_marker=bool(markers) if is_annotated else None,
            markers=markers,
        )

    def constituents(self) -> Iterator[Constituent | None]:
        """Each range of units that a relation joins, with its labels. One that has a gap is None.

        Several nuclei are joined from the right. Satellites attach from the nucleus outwards, the later ones first.
        """
        for node in self.nodes:
            nuclei = sorted(self._extents(node.nuclei).items(), key=lambda child: -child[1].first)
            if nuclei:
                yield from _joined(nuclei[0][1], [(child, extent, "NN") for child, extent in nuclei[1:]])
            if core := self._bare[node]:
                yield from _joined(core, _in_order_of_attaching(self._extents(node.satellites), core))

    def dependencies(self) -> Iterator[Dependency]:
        """A satellite depends on its nucleus, and each later nucleus on the first, as in GUM (Li et al. 2014)."""
        for node in self.nodes:
            core = self._bare[node]
            for child, extent in self._extents(node.nuclei + node.satellites).items():
                if core and extent.head != core.head:
                    yield extent.head, core.head, child.label

    def paragraph_ends(self) -> set[int]:
        """The last units of headings and of separate trees. No sentence runs on past them."""
        headings = [node for node in self.nodes if "heading" in node.relation.lower()]
        return {extent.last for extent in self._extents([*self._roots, *headings]).values()}

    def _extents(self, nodes: Iterable[Node]) -> dict[Node, _Extent]:
        """The whole extent of each of these nodes that has any text."""
        return {node: extent for node in nodes if (extent := self._whole[node])}

    def _unit_ranges(self, side: _Extent, other: _Extent) -> list[range]:
        """The numbers of a side's units."""
        ranks = self._ranks[side.first : side.last + 1]
        is_member = (side.start <= ranks) & (ranks < side.end)
        # The first nucleus lies within the others' range where the file lists it among them.
        if side.start <= other.start and other.end <= side.end:
            is_member &= (ranks < other.start) | (other.end <= ranks)
        edges = side.first + np.flatnonzero(np.diff(is_member, prepend=False, append=False))
        return [range(first, after) for first, after in edges.reshape(-1, 2).tolist()]

    def _runs(self, ranges: Iterable[range]) -> Runs:
        """The characters of these units, without a leading space."""
        runs = []
        for units in ranges:
            start = self._bounds[units.start] + self.units[units.start].startswith(" ")
            runs.append((start, self._bounds[units.stop]))
        return tuple(runs)

    def _side(self, numbers: Iterable[int]) -> list[str]:
        """The units with these numbers, until they have enough characters."""
        units, length = [], 0
        for number in numbers:
            units.append(self.units[number])
            length += len(units[-1])
            if length >= SIDE_CHARACTERS:
                break
        return units


def _union(extents: Iterable[_Extent | None]) -> _Extent | None:
    filled = [extent for extent in extents if extent]
    if not filled:
        return None
    return _Extent(
        start=min(extent.start for extent in filled),
        end=max(extent.end for extent in filled),
        first=min(extent.first for extent in filled),
        last=max(extent.last for extent in filled),
        head=min(extent.head for extent in filled),
    )


def _in_order_of_attaching(
    satellites: dict[Node, _Extent], nucleus: _Extent
) -> list[tuple[Node, _Extent, str]]:
    offsets = {node: extent.first - nucleus.first for node, extent in satellites.items()}
    in_order = sorted(offsets, key=lambda node: (offsets[node] < 0, abs(offsets[node])))
    return [(node, satellites[node], "SN" if offsets[node] < 0 else "NS") for node in in_order]


def _joined(core: _Extent, others: Iterable[tuple[Node, _Extent, str]]) -> Iterator[Constituent | None]:
    """The constituents that grow from a core as other nodes join it in turn, each with its nuclearity."""
    start, end, held = core.first, core.last + 1, core.end - core.start
    for node, extent, nuclearity in others:
        start, end = min(start, extent.first), max(end, extent.last + 1)
        held += extent.end - extent.start
        yield None if held < end - start else (start, end, nuclearity, node.label)
