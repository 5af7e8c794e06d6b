"""The record that ``report`` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Report:
    """What ``report`` wrote."""

    page: Path
    figures: list[dict[str, Any]]
    tables: list[dict[str, Any]]
    """Each figure and table has its ``section``, ``title``, ``caption``, ``notes`` and ``files``."""
    notes: list[str]
    sentences: list[str] = field(default_factory=list)
    """The findings that the page opens with."""
    caveats: list[str] = field(default_factory=list)
    """What must be said beside those."""
    methods: Path | None = None
    references: Path | None = None
    study: Path | None = None
    preview: Path | None = None
    """The LaTeX document that has the methods with the main figures and tables."""

    def to_json(self) -> list[dict[str, Any]]:
        """The page, and then each figure and table."""
        page: dict[str, Any] = {"kind": "page", "notes": self.notes, "files": [str(self.page)]}
        page |= {"sentences": self.sentences, "caveats": self.caveats}
        for name in ("methods", "references", "study", "preview"):
            page[name] = getattr(self, name) and str(getattr(self, name))
        return [page, *self.figures, *self.tables]
