"""Expectations: what should hold among the conditions of an item. They are parsed, and never run as code.

``good>bad`` compares the log-probabilities of two conditions' targets, in nats. SyntaxGym's ``(6;%good%)<(6;%bad%)``
compares the surprisals of numbered regions, in bits. Both take ``+``, ``-``, ``=``, ``&``, ``|``, numbers and brackets.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from discourse_probe.tasks.fields import Malformed, shown

LONGEST = 2000
_DEEPEST = 30
_EQUAL_WITHIN = 1e-3
"""In bits, as in SyntaxGym."""
_REGION = re.compile(r"\(\s*(\d{1,4}|\*)\s*;\s*%([^%]+)%\s*\)")
_NUMBER = re.compile(r"\d{1,9}(\.\d*)?|\.\d+")
_CLOSING = {"(": ")", "[": "]"}

TARGET, WHOLE = 0, -1


class Term(NamedTuple):
    """A stretch of one condition's text, whose log-probability an expectation needs."""

    condition: str
    region: int = TARGET
    """A region's number from 1, or ``TARGET``, or ``WHOLE`` for the sum of all regions."""

    @property
    def name(self) -> str:
        """The term as an expectation spells it."""
        if self.region == TARGET:
            return self.condition
        return f"({'*' if self.region == WHOLE else self.region};%{self.condition}%)"


@dataclass(frozen=True)
class Sum:
    """A weighted sum of log-probabilities, in nats."""

    weights: tuple[tuple[Term, float], ...] = ()
    constant: float = 0.0

    def plus(self, other: "Sum", sign: int) -> "Sum":
        added = tuple((term, sign * weight) for term, weight in other.weights)
        return Sum(self.weights + added, self.constant + sign * other.constant)

    def value(self, logprobs: Mapping[Term, float]) -> float:
        return math.fsum([self.constant, *(weight * logprobs[term] for term, weight in self.weights)])


@dataclass(frozen=True)
class Expectation:
    """A comparison of a sum with zero (``>`` or ``=``), or other expectations joined by ``&`` or ``|``."""

    operator: str
    sum: Sum = Sum()
    parts: tuple["Expectation", ...] = ()

    @property
    def comparisons(self) -> list["Expectation"]:
        """The distinct single comparisons, however they are joined."""
        comparisons = [comparison for part in self.parts for comparison in part.comparisons]
        return list(dict.fromkeys(comparisons)) or [self]

    @cached_property
    def terms(self) -> list[Term]:
        terms = [term for comparison in self.comparisons for term, _ in comparison.sum.weights]
        return list(dict.fromkeys(terms))

    @property
    def has_numbered_regions(self) -> bool:
        """Whether it is in SyntaxGym's notation. The parser lets none mix the two."""
        return self.terms[0].region != TARGET

    def margin(self, logprobs: Mapping[Term, float]) -> float:
        """By how many nats it holds, or below zero fails. Of comparisons that must all hold, the weakest counts."""
        if self.parts:
            margins = [part.margin(logprobs) for part in self.parts]
            return min(margins) if self.operator == "&" else max(margins)
        value = self.sum.value(logprobs)
        return value if self.operator == ">" else _EQUAL_WITHIN * math.log(2) - abs(value)


@lru_cache(maxsize=1024)
def parse_expectation(text: str, conditions: tuple[str, ...]) -> Expectation:
    """Parse an expectation among these conditions, or raise ``Malformed``."""
    if len(text) > LONGEST:
        raise Malformed(f"an expectation may have {LONGEST} characters, and {shown(text)} has more")
    return _Parser(text, conditions).whole()


def usual_spelling(text: str, conditions: tuple[str, ...]) -> str:
    """An expectation with spaces only around ``&`` and ``|``, so that ``a > b`` and ``a>b`` are one experiment."""
    expectation, parser = parse_expectation(text, conditions), _Parser(text, conditions)
    parser.whole()
    spelling = "".join(f" {token} " if token in ("&", "|") else token for token in parser.tokens)
    with suppress(Malformed):
        if parse_expectation(spelling, conditions) == expectation:  # a-b may be the name of a condition
            return spelling
    return text


class _Parser:
    """Recursive descent. A condition's name may hold any sign, so the longest name that fits is taken."""

    def __init__(self, text: str, conditions: Sequence[str]) -> None:
        self._text, self._rest, self._depth = text, text.strip(), 0
        self._conditions = conditions
        self._in_bits = bool(_REGION.search(text))
        self.tokens: list[str] = []

    def whole(self) -> Expectation:
        expectation = self._either()
        if self._rest:
            raise self._error(f"{shown(self._rest)} is not understood")
        if isinstance(expectation, Sum):
            raise self._error("it compares nothing. Write it as A>B")
        return expectation

    def _either(self) -> Expectation | Sum:
        return self._joined("|", lambda: self._joined("&", self._comparison))

    def _joined(self, operator: str, parse_part: Callable[[], Expectation | Sum]) -> Expectation | Sum:
        parts = [parse_part()]
        while self._take(operator):
            parts.append(parse_part())
        comparisons = tuple(part for part in parts if isinstance(part, Expectation))
        if len(parts) > max(1, len(comparisons)):
            raise self._error(f"{operator} must stand between comparisons")
        return Expectation(operator, parts=comparisons) if len(parts) > 1 else parts[0]

    def _comparison(self) -> Expectation | Sum:
        """``A>B>C`` is ``A>B & B>C``."""
        left, comparisons = self._sum(), []
        while operator := self._take("><="):
            right = self._sum()
            greater, lesser = (right, left) if operator == "<" else (left, right)
            difference = self._number(greater).plus(self._number(lesser), -1)
            if not difference.weights:
                raise self._error("a comparison names no condition")
            comparisons.append(Expectation("=" if operator == "=" else ">", difference))
            left = right
        if len(comparisons) > 1:
            return Expectation("&", parts=tuple(comparisons))
        return comparisons[0] if comparisons else left

    def _sum(self) -> Expectation | Sum:
        is_negated = self._rest.startswith("-") and not self._next_name()
        total = Sum() if is_negated else self._operand()
        while sign := self._take("+-"):
            total = self._number(total).plus(self._number(self._operand()), 1 if sign == "+" else -1)
        return total

    def _operand(self) -> Expectation | Sum:
        if region := _REGION.match(self._rest):
            if region[2] not in self._conditions:
                raise self._unknown(region[2])
            if region[1] != "*" and not int(region[1]):
                raise self._error("regions count from 1")
            self._skip(region[0])
            return Sum(((Term(region[2], WHOLE if region[1] == "*" else int(region[1])), -1.0),))
        if not self._in_bits and (name := self._next_name()):
            self._skip(name)
            return Sum(((Term(name), 1.0),))
        if opening := self._take("(["):
            self._depth += 1
            if self._depth > _DEEPEST:
                raise self._error("its brackets are nested too deeply")
            inner = self._either()
            if not self._take(_CLOSING[opening]):
                raise self._error(f"a {_CLOSING[opening]} is missing")
            self._depth -= 1
            return inner
        word = re.match(r"[^<>=&|+\-()\[\]]*", self._rest)
        written = word[0].strip() if word else ""
        if _NUMBER.fullmatch(written):
            self._skip(written)
            return Sum(constant=float(written) * (math.log(2) if self._in_bits else 1))
        if written in self._conditions:
            raise self._error(f"beside numbered regions, write {written} as (REGION;%{written}%)")
        raise self._unknown(written) if written else self._error("a condition is missing")

    def _next_name(self) -> str | None:
        names = []
        for name in self._conditions:
            if self._rest.startswith(name) and re.match(r"\s*([<>=&|+\-)\]]|$)", self._rest[len(name) :]):
                names.append(name)
        return max(names, key=len, default=None)

    def _number(self, operand: Expectation | Sum) -> Sum:
        if isinstance(operand, Expectation):
            raise self._error("it computes with a comparison")
        return operand

    def _take(self, signs: str) -> str | None:
        if not self._rest or self._rest[0] not in signs:
            return None
        sign = self._rest[0]
        self._skip(sign)
        return sign

    def _skip(self, text: str) -> None:
        self.tokens.append(text)
        self._rest = self._rest[len(text) :].lstrip()

    def _unknown(self, name: str) -> Malformed:
        return self._error(f"there is no condition {shown(name)}, only {', '.join(self._conditions[:20])}")

    def _error(self, cause: str) -> Malformed:
        return Malformed(f"the expectation {shown(self._text)} cannot be read: {cause}")
