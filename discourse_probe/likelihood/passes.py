"""The token sequences that a model is run on, and their packing so that a common beginning is run once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_SMALL_TREE = 256
"""Up to this many tokens, attention between a tree's branches costs next to nothing."""
_MOST_BESIDE_CONTEXT = 1024
"""With more tokens in the branches of a long context, attention between them costs more than another tree."""
_GROUP_TOKENS = 2**19
"""Trees are built for about this many tokens at a time. A masked model has a pass for each token of a text."""


class Prediction(NamedTuple):
    """Log-probabilities at one position."""

    token: float
    word_start: float
    """Of any token that begins with a space, or the end of the text."""
    unspaced: float
    """Of any token that does not begin with a space."""


class Layout(NamedTuple):
    """Where a text stands in a sequence. A mask stands for its token, and a gap for the last one that it hides."""

    excerpts: tuple[tuple[int, range], ...] = ()
    """For each run of the text's tokens, its position in the sequence and its places in the text."""
    answer: range = range(0)
    """The positions of the masks or the gap, or else that of the last token before the answer."""


_NO_TEXT = Layout()


@dataclass(eq=False)
class Pass:
    """One sequence for the model, and the token whose probability is read at each of some positions."""

    ids: tuple[int, ...]
    reads: list[tuple[int, int]]
    source: tuple[int, ...] = ()
    """What the encoder of an encoder-decoder reads."""
    places: range = range(0)
    """The places in the text of the tokens that are read."""
    layout: Layout = _NO_TEXT
    source_layout: Layout = _NO_TEXT
    predictions: dict[int, list[Prediction]] = field(default_factory=dict)
    """By layer, one for each read, once the pass has run."""


@dataclass
class Tree:
    """Passes as one sequence: their prefix tree in depth-first order, where a token sees only its ancestors."""

    source: tuple[int, ...]
    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    last_descendants: list[int] = field(default_factory=list)
    members: list[tuple[Pass, list[int]]] = field(default_factory=list)
    """Each pass, with the place in the tree of each of its reads."""
    _path: list[int] = field(default_factory=list)

    @property
    def is_branched(self) -> bool:
        return len(self._path) < len(self.ids)

    def shared_with(self, ids: Sequence[int]) -> int:
        """How many tokens these have in common with the start of the last pass."""
        for depth, (place, token) in enumerate(zip(self._path, ids, strict=False)):
            if self.ids[place] != token:
                return depth
        return min(len(self._path), len(ids))

    def path_to(self, place: int) -> list[int]:
        """The places of a token's ancestors, and its own."""
        return [earlier for earlier in range(place + 1) if self.last_descendants[earlier] >= place]

    def add(self, member: Pass) -> None:
        """Passes must come in the order of their ids."""
        shared, size = self.shared_with(member.ids), len(self.ids)
        self.ids += member.ids[shared:]
        self.positions += range(shared, len(member.ids))
        self._path[shared:] = range(size, len(self.ids))
        self.last_descendants += [0] * (len(self.ids) - size)
        for place in self._path:
            self.last_descendants[place] = len(self.ids) - 1
        self.members.append((member, [self._path[position] for position, _ in member.reads]))


@dataclass(frozen=True)
class Packing:
    """What one model allows on one device. All sizes are in tokens."""

    budget: int
    longest_padded: float
    """A longer sequence is batched only with others of its length."""
    longest_extended: float
    """Up to this length, a sequence's states are those of any longer one that begins with it."""
    largest_branched: int
    joins_contexts: bool = True
    """Whether passes may branch before either of them is read."""

    def batches(self, passes: Iterable[Pass]) -> Iterator[list[Tree]]:
        """The longest of each group come first, so that a lack of memory shows at once."""
        for trees in self._tree_groups(passes):
            batch: list[Tree] = []
            longest = 0
            for tree in _longest_first(trees):
                if batch and not self._fits(batch, tree, max(longest, len(tree.ids))):
                    yield batch
                    batch, longest = [], 0
                batch.append(tree)
                longest = max(longest, len(tree.ids))
            if batch:
                yield batch

    def _tree_groups(self, passes: Iterable[Pass]) -> Iterator[list[Tree]]:
        trees: list[Tree] = []
        tokens = 0
        for member in sorted(passes, key=lambda member: (member.source, member.ids)):
            if not (trees and self._may_join(trees[-1], member)):
                if tokens > _GROUP_TOKENS:
                    yield trees
                    trees, tokens = [], 0
                trees.append(Tree(member.source))
            trees[-1].add(member)
            tokens += len(member.ids)
        yield trees

    def _may_join(self, tree: Tree, member: Pass) -> bool:
        if tree.source != member.source:
            return False
        if tree.members[-1][0].ids == member.ids:
            return True
        shared = tree.shared_with(member.ids)
        size = len(tree.ids) + len(member.ids) - shared
        if shared == len(tree.ids):
            return size <= self.longest_extended
        if not self.joins_contexts and shared <= min(member.reads[0], tree.members[-1][0].reads[0])[0]:
            return False
        worthwhile = max(_SMALL_TREE, min(8 * shared, shared + _MOST_BESIDE_CONTEXT))
        # Nearly all passes share a start token, which is not worth a mask.
        return shared > 1 and size <= min(self.largest_branched, worthwhile)

    def _fits(self, batch: Sequence[Tree], tree: Tree, longest: int) -> bool:
        first = batch[0]
        length = len(first.source) + longest
        if first.is_branched != tree.is_branched or (len(batch) + 1) * length > self.budget:
            return False
        is_mostly_text = 8 * (len(tree.source) + len(tree.ids)) >= 7 * length
        return _shape(first) == _shape(tree) or (is_mostly_text and length <= self.longest_padded)


def _longest_first(trees: Sequence[Tree]) -> list[Tree]:
    """Trees with one source stay together, so that an encoder reads it once."""
    longest: dict[tuple[int, ...], int] = {}
    for tree in trees:
        longest[tree.source] = max(longest.get(tree.source, 0), len(tree.ids))

    def order(tree: Tree) -> tuple[bool, int, int, tuple[int, ...], int]:
        return tree.is_branched, len(tree.source), longest[tree.source], tree.source, len(tree.ids)

    return sorted(trees, key=order, reverse=True)


def _shape(tree: Tree) -> tuple[bool, int, int]:
    return tree.is_branched, len(tree.source), len(tree.ids)
