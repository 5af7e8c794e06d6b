"""Labels that differ only in letter case, spacing, Unicode form or a final period are one class."""

import re
import unicodedata
from collections import Counter

_SPAN_TAG = re.compile(r"([BIESLUM][-_])(.+)")
_COMMON_SHARE = 0.25


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """For each label that has a commoner spelling, that spelling."""
    variants: dict[str, list[str]] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        variants.setdefault(_loose(label), []).append(label)
    if len(variants) == 1:  # case is all that there is to learn
        return {}
    usual = {}
    for commonest, *rarer in variants.values():
        for label in rarer:
            if not _case_matters(commonest, label, counts):
                usual[label] = commonest
    return usual


def usual_tag_spellings(counts: Counter[str]) -> dict[str, str]:
    """The usual spellings of tags. ``B-per`` and ``I-PER`` get one type, or a span would end between them."""
    whole = usual_spellings(counts)
    spans = {tag: _SPAN_TAG.fullmatch(whole.get(tag, tag)) for tag in counts}
    type_counts = Counter({"": 1})  # so that a single type is still spelled one way
    for tag, span in spans.items():
        if span:
            type_counts[span[2]] += counts[tag]
    types = usual_spellings(type_counts)
    for tag, span in spans.items():
        if span and span[2] in types:
            whole[tag] = span[1] + types[span[2]]
    return {tag: spelling for tag, spelling in whole.items() if spelling != tag}


def _loose(label: str) -> str:
    visible = "".join(character for character in label if unicodedata.category(character) != "Cf")
    words = unicodedata.normalize("NFKC", visible).lower().split()
    return re.sub(r"(?<=\w)\.$", "", " ".join(words))


def _case_matters(commonest: str, other: str, counts: Counter[str]) -> bool:
    """Whether two spellings are codes, as M and m for major and minor, or Xx and xx for the shapes of words."""
    is_one_letter = commonest.isalpha() and len(set(commonest.lower())) == 1
    is_common = counts[other] >= _COMMON_SHARE * (counts[commonest] + counts[other])
    return is_one_letter and is_common and commonest.lower() == other.lower()
