"""CSV and TSV files, with a header or as three bare columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from discourse_probe.data.decoding import malformed
from discourse_probe.data.examples import Example, Malformed
from discourse_probe.data.layouts import PAIRS, Layout, canonical, find_layout
from discourse_probe.notices import counted, log

Rows = list[tuple[int, list[str]]]
"""Each row's line number and cells."""

_DELIMITERS = "\t,;|"
_HEADER_WITHIN = 20
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_ADVICE = "Give the table a header with left, right and label, or exactly those three columns"


def read_table(path: Path, text: str) -> Iterator[tuple[str, Example]]:
    """Each example with its task."""
    lines = text.split("\n")
    if re.fullmatch(r'"?sep=."?', lines[0].strip(" ")):  # Excel's hint
        lines[0] = ""
    found = _find_header(lines)
    if found:
        start, delimiter, layout = found
        if above := sum(bool(line.strip(_DELIMITERS + ' "')) for line in lines[:start]):
            log.info(f"{path}: skipped {counted(above, 'line')} above the header.")
        (_, header), *rows = _rows(path, lines, start, delimiter)
        names = [canonical(name) for name in header]
        rows = [(line, cells) for line, cells in rows if [canonical(cell) for cell in cells] != names]
    else:
        layout, header = PAIRS, list(PAIRS.columns)
        rows = _bare_pairs(path, lines)
    while not header[-1].strip():
        header.pop()
    if repeated := [
        name for name, n in Counter(header).items() if n > 1 and canonical(name) in layout.columns
    ]:
        raise malformed(path, start + 1, f"the column {repeated[0]!r} appears twice")
    for line, cells in rows:
        try:
            if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
                raise Malformed(f"expected {len(header)} fields, but found {len(cells)}")
            yield from layout.examples(dict(zip(header, cells, strict=False)))
        except Malformed as error:
            raise malformed(path, line, error) from None


def _find_header(lines: list[str]) -> tuple[int, str, Layout] | None:
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            cells = line.split(delimiter)
            if len(cells) > 2 and (layout := find_layout(cells)):
                return index, delimiter, layout
    return None


def _bare_pairs(path: Path, lines: list[str]) -> Rows:
    """The rows of a table without a header: left, right and label, perhaps after a running number."""
    sample = [line for line in lines[:200] if line.strip()]
    delimiter = max(_DELIMITERS, key=lambda mark: sum(line.count(mark) >= 2 for line in sample))
    rows = _rows(path, lines, 0, delimiter)
    if not rows:
        return rows
    widths = Counter(max(i for i, cell in enumerate(cells, 1) if cell.strip()) for _, cells in rows)
    width = widths.most_common(1)[0][0]
    if width == 4 and all(cells[0].strip().isdigit() for _, cells in rows):
        rows, width = [(line, cells[1:]) for line, cells in rows], 3
    first_line, first = rows[0]
    if width != 3:
        cause = f"no known header, and the rows have {counted(width, 'field')}. {_ADVICE}"
        raise malformed(path, first_line, cause)
    whole = [cells for _, cells in rows if len(cells) >= 3]
    left, right, labels = ([cells[column].strip() for cells in whole] for column in range(3))
    # A header with names of its own would otherwise be trained on, in whatever order its columns come.
    if len(whole) > 1 and labels.count(labels[0]) == 1 and all(map(_is_a_name, first[:3])):
        raise malformed(path, first_line, f"the header ({', '.join(first)}) is not a known one. {_ADVICE}")
    if len(set(labels)) > 2 * min(len(set(left)), len(set(right))) and len(set(labels)) > len(labels) / 2:
        raise malformed(path, first_line, f"the third column does not look like labels. {_ADVICE}")
    return rows


def _is_a_name(cell: str) -> bool:
    return re.fullmatch(r"\s*[A-Za-z][\w-]*( \w{1,2})?\s*", cell) is not None


def _rows(path: Path, lines: list[str], start: int, delimiter: str) -> Rows:
    """The rows that are not empty, from line ``start`` on."""
    if delimiter == "\t":
        # Most TSV files have no quoting, and an unmatched quote in one must not swallow the rows after it.
        bare = _filled([(n, line.split("\t")) for n, line in enumerate(lines[start:], start + 1)])
        quoted = [cell for _, cells in bare for cell in cells if '"' in cell]
        if _is_regular(bare) or not quoted:
            return [(n, [_unquoted(c) for c in cells]) for n, cells in bare] if _was_quoted(bare) else bare
        try:
            rows = _csv_rows(lines, start, delimiter)
        except _BadQuote:
            return bare
        merged = any(cell.count("\t") >= len(cells) - 1 > 0 for _, cells in rows for cell in cells)
        return rows if _is_regular(rows) and not merged else bare
    try:
        return _csv_rows(lines, start, delimiter)
    except _BadQuote as error:
        cause = 'a quoted field is not closed where it ends. Inside one, write a quote as ""'
        raise malformed(path, error.args[0], cause) from None


class _BadQuote(Exception):
    """Holds the line on which the row starts."""


def _csv_rows(lines: list[str], start: int, delimiter: str) -> Rows:
    text = "\n".join(lines[start:])
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    rows, line = [], start + 1
    try:
        for cells in reader:
            rows.append((line, cells))
            line = start + reader.line_num + 1
    except csv.Error:
        raise _BadQuote(line) from None
    return _filled(rows)


def _filled(rows: Rows) -> Rows:
    return [(line, cells) for line, cells in rows if any(cell.strip() for cell in cells)]


def _is_regular(rows: Rows) -> bool:
    return len({len(cells) for _, cells in rows}) <= 1


def _was_quoted(rows: Rows) -> bool:
    """Whether a CSV writer made these quotes: it quotes every field that has one, or every text."""
    cells = [cell for _, row in rows for cell in row if cell]
    quoted = [cell for cell in cells if '"' in cell]
    if not quoted or not all(_QUOTED.fullmatch(cell) for cell in quoted):
        return False
    return any('""' in cell[1:-1] for cell in quoted) or 2 * len(quoted) > len(cells)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell
