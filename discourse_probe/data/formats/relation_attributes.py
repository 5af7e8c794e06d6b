"""The attributes that the readers of treebanks give, under the same names and values whatever the format."""

import re
from collections.abc import Iterable, Mapping

from discourse_probe.tasks.examples import Attributes

FINE_LABEL, COARSE_LABEL = "dprobe:fine_label", "dprobe:coarse_label"
"""Where a corpus has a relation under two names: the one that is not the example's label."""

_NAMED_FOR_GENRE = re.compile(r"(?:GUM|GENTLE|gcdt)_([a-z]+)_.+")
_DIRECTIONS = {"1>2": "forward", "1<2": "backward"}
_HAS_MARKER = {"explicit": True, "implicit": False}
"""By ``rel_type``. Its other values say neither: ``none`` is for a corpus that does not annotate markers."""


def genre_attributes(document: str | None) -> Attributes:
    """GUM, GENTLE and GCDT have the genre in the middle of a document's name."""
    match = _NAMED_FOR_GENRE.fullmatch(document or "")
    return {"genre": match[1]} if match else {}


def relation_attributes(
    *,
    arrow: str,
    is_within_sentence: bool | None,
    distance: int | None,
    has_marker: bool | None,
    markers: Iterable[str] = (),
) -> dict[str, str]:
    """None gives no attribute. The ``arrow`` is ``1>2`` where the left text depends on the right, or ``1<2``."""
    attributes = {}
    if is_within_sentence is not None:
        attributes["scope"] = "within" if is_within_sentence else "across"
    if distance is not None:
        attributes["distance"] = str(distance)
    if arrow in _DIRECTIONS:
        attributes["direction"] = _DIRECTIONS[arrow]
    if has_marker is not None:
        attributes["marker"] = "yes" if has_marker else "no"
    marker_words = " + ".join(sorted({marker.lower() for marker in markers if marker}))
    if marker_words:
        attributes["marker_words"] = marker_words
    return attributes


def rels_attributes(row: Mapping[str, str]) -> dict[str, str]:
    """What a row of a .rels file says of its relation, apart from the labels."""
    first, second = _ranges(row.get("unit1_toks", "")), _ranges(row.get("unit2_toks", ""))
    sentences = _ranges(row.get("s1_toks", "")), _ranges(row.get("s2_toks", ""))
    gaps = [max(other[0] - one[1], one[0] - other[1]) - 1 for one in first for other in second]
    kind = row.get("rel_type", "").lower().strip("_")
    attributes = relation_attributes(
        arrow=row["dir"],
        is_within_sentence=len(sentences[0] | sentences[1]) == 1 if all(sentences) else None,
        distance=max(0, min(gaps)) if gaps else None,
        has_marker=_HAS_MARKER.get(kind),
    )
    return {**attributes, "rel_type": kind} if kind else attributes


def _ranges(numbers: str) -> set[tuple[int, int]]:
    """The first and last token of each part of a list such as ``3-9,14``."""
    parts = re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", numbers[:2000])
    return {(int(first), int(last or first)) for first, last in parts}
