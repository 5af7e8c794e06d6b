"""``--where``: conditions on the attributes of examples."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from discourse_probe.config.declaring import Value
from discourse_probe.errors import DprobeError


@dataclass(frozen=True, order=True)
class Condition:
    """An attribute must have one of some values, or if it is ``negated`` none of them."""

    name: str
    negated: bool
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name}{'!=' if self.negated else '='}{','.join(self.values)}"


def parse_conditions(conditions: str | Iterable[str] | Mapping[str, Any]) -> tuple[Condition, ...]:
    """From texts such as ``genre=news,bio``, or from a dict. Two conditions on one attribute add up."""
    if isinstance(conditions, Mapping):
        texts = []
        for name, values in conditions.items():
            is_several = isinstance(values, Iterable) and not isinstance(values, str)
            for value in values if is_several else [values]:
                texts.append(f"{name}={str(value).lower() if isinstance(value, bool) else value}")
    else:
        texts = [conditions] if isinstance(conditions, str) else list(map(str, conditions))
    by_name: dict[tuple[str, bool], set[str]] = {}
    for text in texts:
        match = re.fullmatch(r"\s*([^=<>]*[^=<>!\s])\s*(!=|==?)\s*(\S.*?)\s*", text)
        if not match:
            raise DprobeError(
                f"Cannot read --where {text}. Give KEY=VALUE, such as genre=news, genre!=news or distance=1..20."
            )
        by_name.setdefault((match[1], match[2] == "!="), set()).add(match[3])
    return tuple(sorted(Condition(*key, tuple(sorted(values))) for key, values in by_name.items()))


def spelled(conditions: Iterable[Condition]) -> list[str]:
    """The conditions as texts that ``parse_conditions`` reads back."""
    texts = []
    for condition in conditions:
        texts += [str(replace(condition, values=(value,))) for value in condition.values]
    return texts


CONDITIONS = Value(lambda _, conditions: parse_conditions(conditions), metavar="KEY=VALUE", repeatable=True)
