"""Finding a discourse marker between two sentences or clauses, by position and punctuation."""

import re
from collections.abc import Sequence

# English and German are the labels of the paper's data. It has none for Spanish, and its Chinese are licensed.
MARKERS = {
    "en": "after, also, although, and, as, because, before, but, if, so, still, then, though, when, while",
    "de": "aber, als, also, auch, dann, denn, deshalb, doch, oder, so, sondern, und, weil, wenn",
    "es": "además, así, aunque, cuando, entonces, mientras, o, pero, por eso, por lo tanto, porque, pues, si, "
    "sin embargo, también, y, ya que",
    "zh": "并, 并且, 不过, 此外, 但, 但是, 而, 而且, 还, "
    "其中, 然而, 如果, 虽然, 所以, 同时, 也, 因此, 因为, 由于, 于是",
}
# At the start of a sentence these join its own two clauses, not it and the sentence before.
_SUBORDINATING = {
    *("after", "although", "as", "because", "before", "if"),
    *("since", "though", "unless", "until", "when", "while"),
    *("als", "bevor", "da", "nachdem", "obwohl", "während", "weil", "wenn"),
    *("aunque", "cuando", "mientras", "porque", "si", "ya que"),
    *("如果", "虽然", "因为", "由于"),
}
# These are hardly ever anything but conjunctions, so they need no comma before them.
_CERTAIN = {
    *("although", "because", "but", "if", "when", "while"),
    *("aunque", "cuando", "pero", "porque", "ya que"),
}
_OTHER_USES = (
    r"(?:as (?:well|a|an|of|for|to)|because of|so (?:far|many|much)|after all|als (?:auch|ob)|así como"
    r"|mientras tanto)\b|并非|并不|并没|还有|还是|也许|而是|而已"
)
_EDGES = " ,;:.—–-，；：。、"


def markers_obstacle(lang: str | None, markers: Sequence[str] | None) -> str | None:
    """Why there are no markers to look for, if there are none. ``lang`` is None where it is not known."""
    if markers or lang in MARKERS:
        return None
    if lang:
        return f"There are no default markers for --lang {lang}. Give your own with dprobe data add --markers"
    return (
        f"The text is in none of the languages with default markers ({', '.join(MARKERS)}), or too short to "
        f"tell. Give --lang, or your own with dprobe data add --markers"
    )


class MarkerFinder:
    """Finds the first marker of a sentence that joins two clauses, or it and the sentence before."""

    def __init__(self, lang: str, markers: Sequence[str] | None) -> None:
        self._unspaced = lang == "zh"
        longest_first = sorted(markers or MARKERS[lang].split(", "), key=len, reverse=True)
        edge = "" if self._unspaced else r"(?<![\w'’-])"
        end = "" if self._unspaced else r"(?![\w'’-])"
        choices = "|".join(map(re.escape, longest_first))
        self._pattern = re.compile(f"{edge}(?!{_OTHER_USES})(?:{choices}){end}", re.IGNORECASE)

    def find(self, before: str | None, sentence: str) -> tuple[str, str, str] | None:
        """The left side, the right side without its marker, and the marker."""
        for match in self._pattern.finditer(sentence):
            marker, left, right = match[0].lower(), sentence[: match.start()], sentence[match.end() :]
            if left.strip():
                if marker not in _CERTAIN and not left.rstrip().endswith(tuple(",;—–，；")):
                    continue
            elif marker in _SUBORDINATING:
                right, left = [*re.split(r",(?!\d)|，", right, maxsplit=1), ""][:2]
            else:
                left = before or ""
            left, right = _bare(left), _bare(right)
            if self._is_clause(left) and self._is_clause(right):
                return left, right, marker
        return None

    def _is_clause(self, text: str) -> bool:
        return len(re.findall(r"\w" if self._unspaced else r"\w+", text)) >= (5 if self._unspaced else 3)


def _bare(text: str) -> str:
    """A text without the punctuation and letter case that would tell where the marker stood."""
    text = text.strip(_EDGES)
    return text[:1].upper() + text[1:]
