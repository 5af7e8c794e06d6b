"""Splitting the lines of a CSV or TSV file into rows of cells."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from discourse_probe.errors import DprobeError
from discourse_probe.files.decoding import malformed
from discourse_probe.tasks.spacing import separator

Rows = list[tuple[int, list[str]]]
"""Each row's line number and cells."""

DELIMITERS = "\t,;|"
QUOTED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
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
    if not _was_quoted(rows):
        return rows
    return [(line, list(map(_unquoted, cells))) for line, cells in rows]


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


def _was_quoted(rows: Rows) -> bool:
    """Whether a CSV writer made these quotes: it quotes every field that has one, or every text."""
    cells = [cell for _, row in rows for cell in row if cell]
    quoted = [cell for cell in cells if '"' in cell]
    if not quoted or not all(QUOTED.fullmatch(cell) for cell in quoted):
        return False
    return any(map(has_doubled_quote, quoted)) or 2 * len(quoted) > len(cells)


def has_doubled_quote(cell: str) -> bool:
    return '""' in cell[1:-1]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell
