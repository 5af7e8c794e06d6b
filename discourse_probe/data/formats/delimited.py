"""Splitting the lines of a CSV or TSV file into rows of cells, and taking off their quotes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import malformed
from discourse_probe.tasks.spacing import separator

Rows = list[tuple[int, list[str]]]
"""Each row's line number and cells."""

DELIMITERS = "\t,;|"
_QUOTED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
"""One quoted field of CSV."""


def likeliest_delimiter(lines: list[str]) -> str:
    """A tab if most rows have one, or else the delimiter that gives the most rows the same number of cells."""
    sample = [line for line in lines[:200] if line.strip()]
    if 2 * sum("\t" in line for line in sample) > len(sample):
        return "\t"

    def agreeing(mark: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        for line in sample:
            widths.update(map(len, csv.reader([line[:100_000]], delimiter=mark)))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    return max(DELIMITERS[1:], key=agreeing)


def split_rows(path: Path, lines: list[str], start: int, delimiter: str) -> Rows:
    """The rows that are not empty, from line ``start`` on."""
    if delimiter != "\t":
        return _csv_rows(path, lines, start, delimiter)
    # Most TSV files have no quoting, and an unmatched quote in one must not swallow the rows after it.
    bare = _filled([(number, line.split("\t")) for number, line in enumerate(lines[start:], start + 1)])
    if _is_regular(bare) or not any('"' in line for line in lines[start:]):
        return without_quoting(bare)
    try:
        rows = _csv_rows(path, lines, start, delimiter)
    except DprobeError:
        return bare
    merged = any(cell.count("\t") >= len(cells) - 1 > 0 for _, cells in rows for cell in cells)
    return rows if _is_regular(rows) and not merged else bare


def without_quoting(rows: Rows) -> Rows:
    """Rows that were split at each delimiter, without the quotes that a CSV writer gave them, if one did."""
    cells = [cell for _, row in rows for cell in row if cell]
    quoted = [cell for cell in cells if '"' in cell]
    # A CSV writer quotes every field that has a quote, or every text.
    is_telling = any(map(_has_doubled_quote, quoted)) or 2 * len(quoted) > len(cells)
    if not is_telling or not all(map(_QUOTED.fullmatch, quoted)):
        return rows
    return [(line, list(map(unquoted, row))) for line, row in rows]


def are_texts(cells: list[str]) -> bool:
    """Whether most cells are several words. A column of single words is one of tokens, with their tags beside it."""
    return 2 * sum(" " in cell or (len(cell) > 7 and not separator([cell])) for cell in cells) > len(cells)


def _csv_rows(path: Path, lines: list[str], start: int, delimiter: str) -> Rows:
    """Parse rows with quoted cells. Apostrophes count as the quotes where that gives a regular table."""
    text = "\n".join(lines[start:])
    double = _count_quoted_cells(text, delimiter, '"')
    single = _count_quoted_cells(text, delimiter, "'")
    if single:
        quotes = ["'", '"'] if single > 2 + 10 * double else ['"', "'"]
        for quote in quotes:
            with suppress(DprobeError):
                rows = _parse(path, text, start, delimiter, quote)
                if _is_regular(rows):
                    return rows
    return _parse(path, text, start, delimiter, '"')


def _count_quoted_cells(text: str, delimiter: str, quote: str) -> int:
    edge = re.escape(delimiter)
    inside = f"[^{quote}]*(?:{quote}{quote}[^{quote}]*)*"
    return len(re.findall(f"(?m)(?:^|{edge}){quote}{inside}{quote}(?={edge}|$)", text))


def _parse(path: Path, text: str, start: int, delimiter: str, quote: str) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, quotechar=quote, strict=True, skipinitialspace=True
    )
    rows, line = [], start + 1
    try:
        for cells in reader:
            rows.append((line, cells))
            line = start + reader.line_num + 1
    except csv.Error:
        cause = 'a quoted field is not closed where it ends. Inside one, write a quote as ""'
        raise malformed(path, line, cause) from None
    return _filled(rows)


def _filled(rows: Rows) -> Rows:
    return [(line, cells) for line, cells in rows if any(cell.strip() for cell in cells)]


def _is_regular(rows: Rows) -> bool:
    return len({len(cells) for _, cells in rows}) <= 1


def _has_doubled_quote(cell: str) -> bool:
    return '""' in cell[1:-1]


def unquoted(cell: str) -> str:
    """The value of a cell that is one quoted CSV field. Any other cell is its own value."""
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def without_csv_quoting(column: Sequence[str], is_header_quoted: bool) -> list[str]:
    """The values of the cells in a column of a .rels file.

    The format has no quoting, and a unit may well open and close with a quotation mark. But some corpora were
    written by a CSV library, in some columns only. So a cell is unquoted only where something shows such a writer.
    """
    is_csv = _is_written_as_csv(column, is_header_quoted)
    return [unquoted(cell).strip() if is_csv or _has_doubled_quote(cell) else cell for cell in column]


def _is_written_as_csv(column: Sequence[str], is_header_quoted: bool) -> bool:
    quoted = [cell for cell in column if '"' in cell]
    if not all(map(_QUOTED.fullmatch, quoted)):
        return False
    if is_header_quoted or any(map(_has_doubled_quote, quoted)):
        return True
    if any(cell.startswith('" ') for cell in quoted):  # a quotation mark that is a token
        return False
    # A spreadsheet also quotes just those cells that hold its list separator.
    return any(quoted == [cell for cell in column if separator in cell] for separator in ",;")
