"""A table as LaTeX, fitted to a column or a page of the ACL style."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from discourse_probe.exhibits.cells import bracketed
from discourse_probe.exhibits.sheets import COLUMN_WIDTH, PAGE_WIDTH, Cell, Sheet, printable, shown
from discourse_probe.statistics.table import Estimate

_PAGE_LINES = 45
_LAST_LATIN = "\u017f"
_LETTER, _GAP = 0.063, 0.111
"""Inches, at the size of ``\\small``."""
_NARROWEST_TEXT = 1.3
_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{"·": r"\textperiodcentered{}", "±": r"$\pm$", "†": r"\dag{}", "‡": r"\ddag{}"},
    **{"\N{EN DASH}": "--", "…": r"\dots{}", "↓": r"$\downarrow$"},
    # These would be read as arguments of the \\ that ends the row before.
    **{"[": "{[}", "]": "{]}", "*": "{*}"},
}


@dataclass(frozen=True)
class _Layout:
    widths: dict[int, float]
    """The inches of each visible column."""
    wrapping: Sequence[int] = ()
    is_turned: bool = False
    """Whether the titles of the numbers stand upright."""

    @property
    def width(self) -> float:
        return sum(self.widths.values()) + _GAP * (len(self.widths) - 1)


def escaped(text: str) -> str:
    plain = re.sub("-(?=-)", "-\0", printable(text))
    return "".join(_LATEX.get(character, character) for character in plain).replace("\0", "{}")


def is_latin(text: str) -> bool:
    """Whether pdfLaTeX can set the text."""
    return max(text, default="") <= _LAST_LATIN


def fits_column(sheet: Sheet) -> bool:
    """A table that is a little wider is scaled down."""
    return _layout(sheet).width <= 1.15 * COLUMN_WIDTH


def fits_float(sheet: Sheet) -> bool:
    """Whether a page has room for the table and its caption."""
    return len(sheet.rows) <= 0.8 * _rows_in_a_page(sheet, _layout(sheet))


def _rows_in_a_page(sheet: Sheet, layout: _Layout) -> int:
    lines = [1]
    for column in layout.wrapping:
        lines += [math.ceil(_width(row[column]) / layout.widths[column]) for row in sheet.rows]
    return max(1, _PAGE_LINES // max(lines))


def as_latex(sheet: Sheet) -> str:
    """Write only the tabular, so that the paper chooses the float. The caption is a comment above it."""
    layout = _layout(sheet)
    titles, alignment = [], ""
    for column in layout.widths:
        title = escaped(sheet.heading(column))
        is_text = sheet.is_text(column)
        titles.append(f"\\rotatebox{{90}}{{{title}}}" if layout.is_turned and not is_text else title)
        alignment += "l" if is_text else "r"
    rows = []
    for number, row in enumerate([*sheet.rows, *sheet.footer]):
        cells = []
        for column in layout.widths:
            place = number, column
            cell = _cell(row[column], place in sheet.bold, sheet.marks.get(place, ""))
            if column in layout.wrapping:
                cell = f"\\parbox[t]{{{layout.widths[column]:.2f}in}}{{\\raggedright {cell}\\strut}}"
            cells.append(cell)
        rows.append(("\\midrule\n" if number == len(sheet.rows) else "") + " & ".join(cells) + r" \\")

    may_shrink = layout.width > 0.85 * COLUMN_WIDTH or layout.is_turned
    lines = []
    per_piece = _rows_in_a_page(sheet, layout)
    for start in range(0, len(rows), per_piece):
        lines += [r"\par\medskip"] if start else []
        lines.append(r"\begingroup\small\setlength{\tabcolsep}{4pt}%")
        if may_shrink:
            lines.append(r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%")
        lines += [f"\\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule"]
        lines += [" & ".join(titles) + r" \\", r"\midrule"]
        lines += [*rows[start : start + per_piece], r"\bottomrule", r"\end{tabular}%"]
        lines.append(r"}\endgroup" if may_shrink else r"\endgroup")

    needs = f"Needs \\usepackage{{{'booktabs,graphicx' if may_shrink else 'booktabs'}}}."
    needs += " It fits a column." if fits_column(sheet) else " It needs the page's width, as in table*."
    if not all(map(is_latin, lines)):
        needs += " For letters beyond Latin, use XeLaTeX or LuaLaTeX with a font that has them."
    comments = [*map(escaped, [sheet.title.replace("·", "/"), sheet.whole_caption, *sheet.notes]), needs]
    return "".join(f"{line}\n" for line in [*(f"% {comment}" for comment in comments), *lines])


def _layout(sheet: Sheet) -> _Layout:
    """What is too wide for a page has its titles turned, or else its texts wrapped."""
    rows = [*sheet.rows, *sheet.footer]
    cell_widths = {column: max(_width(row[column]) for row in rows) for column in sheet.visible}
    widths = {column: max(width, _width(sheet.columns[column])) for column, width in cell_widths.items()}
    layout = _Layout(widths)
    if layout.width <= PAGE_WIDTH:
        return layout
    texts = [column for column in widths if sheet.is_text(column)]
    turned = _Layout({**cell_widths, **{column: widths[column] for column in texts}}, is_turned=True)
    if turned.width < 0.75 * layout.width:
        layout = turned
    wide = [column for column in texts if widths[column] > _NARROWEST_TEXT and _has_spaces(sheet, column)]
    if layout.width <= PAGE_WIDTH or not wide:
        return layout
    share = 1 - (layout.width - PAGE_WIDTH) / sum(widths[column] for column in wide)
    narrowed = {column: max(_NARROWEST_TEXT, share * widths[column]) for column in wide}
    return _Layout(layout.widths | narrowed, wide, layout.is_turned)


def _has_spaces(sheet: Sheet, column: int) -> bool:
    return " " in max((shown(row[column]) for row in sheet.rows), key=len)


def _width(cell: Cell) -> float:
    score, spread = _parts(cell)
    return _LETTER * (len(score) + 0.65 * len(spread))


def _parts(cell: Cell) -> tuple[str, str]:
    """A cell, and what follows it in smaller type: its interval, or else its deviation over seeds."""
    if not isinstance(cell, Estimate) or math.isnan(cell.mean):
        return shown(cell), ""
    return shown(cell.mean), bracketed(cell.interval) or ("" if cell.sd is None else f"±{cell.sd:.3f}")


def _cell(cell: Cell, is_bold: bool, mark: str) -> str:
    score, spread = map(escaped, _parts(cell))
    if not isinstance(cell, str):
        score, spread = score.replace("-", "$-$"), spread.replace("-", "$-$")
    text = f"\\textbf{{{score}}}" if is_bold else score
    text += f"\\textsuperscript{{{escaped(mark)}}}" if mark else ""
    return f"{text} {{\\scriptsize {spread}}}" if spread else text
