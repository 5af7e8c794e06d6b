"""Giving a tokenised text its spacing back, from the marks ``SpaceAfter=No`` of CoNLL-U."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from discourse_probe.files.remarks import Remarks
from discourse_probe.tasks.spacing import from_words

RESTORED = "Restored the spacing of {}"


@dataclass
class Word:
    form: str
    number: int
    """The word's place among its document's tokens, from 1."""
    space_after: bool


def as_written(pieces: Sequence[str], words: Sequence[Word], path: Path, remarks: Remarks) -> list[str]:
    """The pieces of a text, which concatenate to it, without the spaces that its writer did not have."""
    forms = ["".join(form.split()) for form in from_words([word.form for word in words])]
    if "".join(forms) != "".join("".join(pieces).split()):
        remarks.add(
            "Kept the spacing of {} for want of CoNLL-U with the same text", "document", path, warn=True
        )
        return list(pieces)
    ends = accumulate(map(len, forms))
    unspaced = {end for end, word in zip(ends, words, strict=True) if not word.space_after}
    remarks.add(RESTORED, "document", count=int(bool(unspaced)))
    written, characters = [], 0  # both count what is not white space
    for piece in pieces:
        kept = []
        for part in re.findall(r"\s+|\S+", piece):
            if not part.isspace():
                characters += len(part)
            if not (part.isspace() and characters in unspaced):
                kept.append(part)
        written.append("".join(kept))
    return written
