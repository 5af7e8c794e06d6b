"""The heads that a span may pick. They are bounded, so that a document's cost grows only with its length.

A span's candidates are a *band*: a column for each offset from it, in the order of the text. The column of offset 0,
which would be the span itself, stands for no head.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Ints

CHAINS, ANCHORS, TREE, GRAPH = ("chains", "anchors", "tree", "graph")
CANDIDATES = 256
COLUMNS = CANDIDATES + 1
OUTSIDE, WRONG, RIGHT = -3, -2, -1
"""The cells of a band of targets. A right head whose label is known has that label's number in place of ``RIGHT``."""
_EXACT_DISTANCES = 8
_FARTHEST_STEP = 18
DISTANCE_STEPS = 2 * _FARTHEST_STEP + 1

Link = Sequence[Any]
"""An item and its head, as numbers of spans; and perhaps a label."""


class GoldLinks(TypedDict):
    """The right answer for one document."""

    structure: str
    spans: int
    links: list[Link]
    entities: NotRequired[list[int]]
    """For each span, the first of the spans that are as good a head as it is."""
    items: NotRequired[list[int]]
    """Where only some spans are scored: those."""


class PredictedLinks(TypedDict):
    links: list[Link]
    likeliest: NotRequired[list[int | None]]
    """Where antecedents are ranked: each span's best head, even if none is better still."""


class LinkScheme(NamedTuple):
    """What a probe must know of train's links. A ``Head`` keeps it as its flat list of labels."""

    structure: str
    has_one_root: bool
    labels: Sequence[str]

    @classmethod
    def of(cls, head: Head) -> Self:
        structure, has_one_root, *labels = head.labels
        return cls(structure, has_one_root, labels)

    @property
    def before(self) -> int:
        """The number of candidates before a span, which is also the column of no head."""
        return candidates_before(self.structure)

    @property
    def offsets(self) -> Ints:
        return np.arange(COLUMNS) - self.before


def points_back(structure: str) -> bool:
    """Whether heads are antecedents, which stand before their items."""
    return structure in (CHAINS, ANCHORS)


def candidates_before(structure: str) -> int:
    return CANDIDATES if points_back(structure) else CANDIDATES // 2


def candidates_in_words(structure: str) -> str:
    return f"the {candidates_before(structure)} spans {'before' if points_back(structure) else 'on each side of'} it"


def distance_steps(offsets: Ints) -> Ints:
    """Offsets on a scale from 0 to ``DISTANCE_STEPS``: the near ones apart, and then two steps for each doubling."""
    distances = np.abs(offsets)
    doublings = np.log2(np.maximum(distances, _EXACT_DISTANCES) / _EXACT_DISTANCES)
    steps = np.minimum(distances, _EXACT_DISTANCES) + np.ceil(2 * doublings).astype(np.int64)
    return np.asarray(_FARTHEST_STEP + np.sign(offsets) * steps)


def band_of(values: ArrayLike, before: int, outside: int = -1) -> NDArray[Any]:
    """``[spans, COLUMNS]``: the value of each candidate, from one for each span of a document."""
    return sliding_window_view(
        np.pad(values, (before, CANDIDATES - before), constant_values=outside), COLUMNS
    )


def first_alike(values: Sequence[Hashable]) -> list[int]:
    """For each value, the place of its first occurrence. None is like nothing else."""
    firsts: dict[Hashable, int] = {}
    return [place if value is None else firsts.setdefault(value, place) for place, value in enumerate(values)]


def entities_of(gold: GoldLinks) -> Sequence[int]:
    return gold.get("entities") or range(gold["spans"])


def target_band(gold: GoldLinks, scheme: LinkScheme) -> NDArray[np.int16]:
    """``[spans, COLUMNS]``. A span whose heads all lie beyond the band has no right cell."""
    entities = np.array(entities_of(gold))
    candidates = band_of(entities, scheme.before)
    band = np.where(candidates < 0, np.int16(OUTSIDE), np.int16(WRONG))
    numbers = {label: number for number, label in enumerate(scheme.labels)}
    links = [
        (item, head, numbers.get(label[0], RIGHT) if label else RIGHT) for item, head, *label in gold["links"]
    ]
    items, heads, cells = np.array(links, dtype=np.int64).reshape(-1, 3).T
    matching, columns = np.nonzero(candidates[items] == entities[heads, None])
    band[items[matching], columns] = cells[matching]
    band[:, scheme.before] = RIGHT
    band[items, scheme.before] = WRONG
    return band
