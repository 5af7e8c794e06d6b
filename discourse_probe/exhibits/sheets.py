"""A table of the report, and how it is written as text and CSV."""

import csv
import io
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from discourse_probe.statistics.table import Estimate

Cell = str | int | float | Estimate | None

COLUMN_WIDTH, PAGE_WIDTH = 3.03, 6.3
"""In inches, in the ACL style."""
_HEADINGS = {"macro_f1": "macro F1", "code_kbit": "code, kbit", "baseline_name": "against"}


@dataclass(frozen=True)
class Captioned:
    """A figure or table of the report."""

    section: str
    name: Sequence[str]
    """The parts of its file name."""
    title: str
    caption: str
    notes: Sequence[str] = ()

    @property
    def whole_caption(self) -> str:
        return self.caption


@dataclass(frozen=True, kw_only=True)
class Sheet(Captioned):
    """One table of the report, whatever it is written as."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    footer: Sequence[Sequence[Cell]] = ()
    """Rows of baselines, which the CSV leaves out."""
    bold: Collection[tuple[int, int]] = ()
    """Rows and columns."""
    long: int | None = None
    """The column of signatures, which the page folds away."""
    naming: Collection[int] = ()
    """The columns that say what a row is. One that is the same in all rows goes into the caption."""
    marks: Mapping[tuple[int, int], str] = field(default_factory=dict)
    """The marks of significance, by row and column."""
    only_in_csv: Collection[int] = ()
    is_quoting: bool = False
    """Whether it holds the texts of examples."""

    @property
    def constants(self) -> dict[int, str]:
        """The naming columns that have just one value, with that value. A single row keeps the first as its name."""
        constants = {}
        for column in sorted(self.naming)[len(self.rows) == 1 :]:
            values = {shown(row[column]) for row in self.rows}
            if len(values) == 1:
                constants[column] = values.pop()
        return constants

    @property
    def visible(self) -> list[int]:
        """The columns of the page and of the LaTeX."""
        hidden = {*self.constants, *self.only_in_csv, self.long}
        return [column for column in range(len(self.columns)) if column not in hidden]

    @property
    def whole_caption(self) -> str:
        shared = []
        for column, value in self.constants.items():
            is_said = self.columns[column] == "settings" and value in self.caption
            if value and not is_said:
                shared.append(f"{self.heading(column)} {value}")
        return f"{self.caption} Throughout: {'; '.join(shared)}." if shared else self.caption

    def heading(self, column: int) -> str:
        """A column's title for a reader. The CSV has the one for a script."""
        return _HEADINGS.get(self.columns[column], self.columns[column])

    def is_text(self, column: int) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)


def printable(text: str) -> str:
    """The text with a space for each line break and control character."""
    return "".join(character if character.isprintable() else " " for character in text)


def shown(cell: Cell) -> str:
    """A cell as the page shows it."""
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, int):
        return str(cell)
    if not isinstance(cell, Estimate):
        return "failed" if math.isnan(cell) else f"{cell:.3f}"
    sd = "" if cell.sd is None else f" ± {cell.sd:.3f}"
    return shown(cell.mean) + sd + (" [{:.3f}, {:.3f}]".format(*cell.interval) if cell.interval else "")


def as_csv(sheet: Sheet) -> str:
    """Write a table as CSV, with all digits. An estimate's deviation and interval get columns of their own."""
    columns: list[list[object]] = []
    for title, *cells in zip(sheet.columns, *sheet.rows, strict=True):
        columns.append([title, *(cell.mean if isinstance(cell, Estimate) else cell for cell in cells)])
        for index, ending in enumerate(("sd", "low", "high")):
            values = [_errors(cell)[index] for cell in cells]
            if any(value is not None for value in values):
                columns.append([f"{title}_{ending}", *values])
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in zip(*columns, strict=True):
        writer.writerow(map(inert, row))
    return text.getvalue()


def _errors(cell: Cell) -> tuple[float | None, float | None, float | None]:
    """A cell's standard deviation, and the ends of its interval."""
    if not isinstance(cell, Estimate):
        return None, None, None
    low, high = cell.interval or (None, None)
    return cell.sd, low, high


def inert(value: object) -> object:
    """A value that is safe in a CSV file. A spreadsheet would run a text that starts like a formula."""
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return None if isinstance(value, float) and math.isnan(value) else value
