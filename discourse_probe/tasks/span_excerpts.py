"""A short stretch of a text that shows where its spans are marked."""

from itertools import pairwise

from discourse_probe.tasks.places import Place

_AROUND = 45
"""The characters that are shown before the first mark and after the last."""
_BETWEEN = 44
_OPENING, _CLOSING, _NUMBERS = "⟦", "⟧", "₁₂"


def excerpt(place: Place) -> str:
    """Such as ``…met ⟦the mayor⟧₁. ⟦She⟧₂ smiled…``. A single span has no number."""
    text, marks = place.document.text, []
    for number, runs in enumerate(place.spans):
        closing = _CLOSING + (_NUMBERS[number] if len(place.spans) > 1 else "")
        for start, end in runs:
            marks += [(start, 1, -end, _OPENING), (end, 0 if start < end else 2, -start, closing)]
    marks.sort()
    first, last = marks[0][0], marks[-1][0]
    parts = ["…" * (first > _AROUND), text[max(0, first - _AROUND) : first], marks[0][-1]]
    for (start, *_), (end, *_, mark) in pairwise(marks):
        if end - start > _BETWEEN + 1:
            parts += [text[start : start + _BETWEEN // 2], "…", text[end - _BETWEEN // 2 : end], str(mark)]
        else:
            parts += [text[start:end], str(mark)]
    parts += [text[last : last + _AROUND], "…" * (last + _AROUND < len(text))]
    return " ".join("".join(parts).split())
