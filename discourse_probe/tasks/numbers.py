"""Numbers as a column has them: with a decimal point or comma, and perhaps a mark between thousands."""

import re
from collections.abc import Iterable

_LONGEST = 30
_EXPONENT = r"(?:[eE][+-]?\d{1,2})?"
_SPACES = " '\u2019\u00a0\u202f\u2009"
_BY_DECIMAL_MARK = {
    ".": re.compile(rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[,{_SPACES}]\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}"),
    ",": re.compile(rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[.{_SPACES}]\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}"),
}


def _readings(text: str) -> dict[str, float]:
    """A text's value under each decimal mark that makes it a number. ``1,004`` has two."""
    text, readings = text.replace("\N{MINUS SIGN}", "-"), {}
    for mark, pattern in _BY_DECIMAL_MARK.items():
        if len(text) < _LONGEST and pattern.fullmatch(text):
            readings[mark] = float(re.sub(rf"[^\deE+{mark}-]", "", text).replace(",", "."))
    return readings


class NumberStyle:
    """How one column writes numbers. The values that can be read in one way only decide for the others."""

    def __init__(self, values: Iterable[str]) -> None:
        marks: set[str] = set()
        self.has_commas = False
        for value in values:
            readings = _readings(value)
            self.has_commas |= bool(readings) and "," in value
            if len(readings) == 1:
                marks.update(readings)
        self._decimal_mark = marks.pop() if len(marks) == 1 else None

    def number_of(self, text: str) -> float | None:
        """None for what is no number, and for a lone comma that could mark decimals or thousands."""
        readings = _readings(text)
        if len(readings) == 2 and self._decimal_mark:
            return readings[self._decimal_mark]
        if len(readings) == 2:
            return None if "," in text else readings["."]
        return next(iter(readings.values()), None)
