"""Telling English, German, Spanish and Chinese apart."""

import re
from collections import Counter

from discourse_probe.data.spacing import is_chinese

_COMMON_WORDS = {
    "en": "the and of to is that it with for was you",
    "de": "der die und das ist nicht den von mit ein sich",
    "es": "el los las que y una por con para del es",
}


def guess_language(text: str) -> str | None:
    """None where the text is too short to tell, or looks like none of the four."""
    if is_chinese(text):
        return "zh"
    words = Counter(re.findall(r"\w+", text.lower()))
    shares = {lang: sum(words[word] for word in common.split()) for lang, common in _COMMON_WORDS.items()}
    best, second = sorted(shares, key=lambda lang: -shares[lang])[:2]
    clear = shares[best] >= max(5, 0.07 * words.total(), 2 * shares[second])
    return best if clear else None
