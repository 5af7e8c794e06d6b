"""What a report's page shows first: one figure and a few sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.reporting.naming import Renamer


@dataclass(frozen=True)
class Opening:
    """The top of a page. Its figure and table are also written to files, as all others are."""

    title: str
    exhibit: Chart
    sentences: Sequence[str] = ()
    table: Sheet | None = None
    notes: Sequence[str] = ()
    """The caveats, which stand below the rest of the opening and are not shown again."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Further files that the page links to: their contents, by path within the report's folder."""

    @property
    def items(self) -> list[Chart | Sheet]:
        return [self.exhibit, self.table] if self.table else [self.exhibit]

    def renamed(self, renamer: Renamer) -> "Opening":
        return replace(
            self,
            title=renamer.text(self.title),
            exhibit=renamer.item(self.exhibit),
            sentences=list(map(renamer.text, self.sentences)),
            table=self.table and renamer.item(self.table),
            notes=list(map(renamer.text, self.notes)),
        )
