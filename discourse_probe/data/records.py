"""The record that ``show_data`` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    """One task of a dataset."""

    data: str
    task: str
    lang: str | None
    licence: str | None
    citation: str | None
    sizes: dict[str, int]
    documents: dict[str, int]
    labels: dict[str, dict[str, int]]
    """The count of each label by split. For a choice that is the answer's place, for an order its length, and
    for a contrast a condition."""
    baseline: dict[str, Any]
    """The baseline's ``name``, and its score on ``dev`` and ``test``."""
    shared: list[dict[str, Any]]
    """For two ``splits`` that overlap: how many ``examples``, ``texts`` and ``documents``, and one ``text``."""
    examples: list[dict[str, Any]]
    notes: list[str]
    attributes: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each attribute, the examples in each of its groups. It is empty for one with too many."""
    expectations: dict[str, int] = field(default_factory=dict)
    """For a contrast, the number of items that each expectation can be tested on."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
