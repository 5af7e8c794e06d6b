"""CSV and TSV files, with a header or as two or three bare columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from discourse_probe.data.formats.bare_tables import (
    HEADER_WITHIN,
    NUMBER,
    filled_width,
    is_a_header,
    is_a_name,
    without_header,
)
from discourse_probe.data.formats.columns import (
    Columns,
    NumberedRows,
    canonical,
    plain_name,
    with_columns,
)
from discourse_probe.data.formats.contrast_columns import FIELDS, Header
from discourse_probe.data.formats.contrasts import has_contrast_names
from discourse_probe.data.formats.delimited import (
    DELIMITERS,
    Rows,
    likeliest_delimiter,
    split_rows,
)
from discourse_probe.data.formats.layouts import DOCUMENTS, Item, Layout
from discourse_probe.data.formats.rows import RowReader, accepted_rows
from discourse_probe.data.formats.word_rows import word_and_tag_keys
from discourse_probe.files.decoding import malformed
from discourse_probe.tasks.fields import Malformed

_SHORT_LABEL = re.compile(r"[\w+-]{1,30}")
_SPACED_LABEL = re.compile(r"[+-]?\d{1,3}|__label__\S+|O|[BIES]-\S+")
_NESTED_LIST = re.compile(r"\[\s*[\[({]")


class Table(NamedTuple):
    header: list[str]
    rows: Rows
    lines_above: int = 0
    overhanging_rows: int = 0
    """The number of rows that have cells right of the header."""

    def remark_on_unread(self, reader: RowReader) -> None:
        path, remarks = reader.path, reader.remarks
        remarks.add("Skipped {} above the header", "line", path, self.lines_above)
        remarks.add(
            "Did not use the cells right of the header in {}", "row", path, self.overhanging_rows, warn=True
        )

    def named_rows(self, path: Path) -> NumberedRows:
        return _named_cells(path, self.header, self.rows)

    def stripped_rows(self, path: Path) -> NumberedRows:
        named_rows = self.named_rows(path)
        return [(line, {name: cell.strip() for name, cell in row.items()}) for line, row in named_rows]


def is_table(reader: RowReader, head: str) -> bool:
    """Whether a file starts like a table, where its suffix does not tell one from prose."""
    lines = [line.strip() for line in head.split("\n", 200)[:200] if line.strip()]
    if header := _find_header(reader, lines):
        index, delimiter, layout = header
        if layout is not DOCUMENTS or delimiter in lines[index]:
            return True
    tabbed = sum("\t" in line for line in lines)
    return 2 * tabbed > len(lines) or _has_label_column(lines)


def _has_label_column(lines: list[str]) -> bool:
    """Whether every line starts, or every line ends, with one of a few labels."""
    for delimiter in ",;| ":
        pattern = _SPACED_LABEL if delimiter == " " else _SHORT_LABEL
        rows = [line.split(delimiter) for line in lines]
        if len(rows) < 5 or min(map(len, rows)) < 2:
            continue
        for edge in (0, -1):
            cells = [row[edge] for row in rows[1:]]  # the first line may be a header
            if all(map(pattern.fullmatch, cells)) and 1 < len(set(cells)) <= len(cells) / 2:
                return True
    return False


def word_table_rows(path: Path, text: str, columns: Columns) -> NumberedRows:
    """The rows of a table whose header would suit a word in each. Any other table gives none."""
    top_lines = text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    for start, line in enumerate(top_lines):
        delimiter = max(DELIMITERS, key=line.count)
        names = [name.strip(" \"'") for name in line.split(delimiter)]
        if all(map(is_a_name, filter(None, names))) and word_and_tag_keys(names, columns):
            table = split_rows(path, text.split("\n"), start, delimiter)
            header, rows = _header_and_rows(path, table, ("tokens", "tags"), columns)
            return _named_cells(path, header, rows)
    return []


def read_table(reader: RowReader, text: str) -> Iterator[Item]:
    path, columns, lines = reader.path, reader.columns, _lines(text)
    if known_header := _find_header(reader, lines):
        start, delimiter, layout = known_header
        table = _table_from(reader, lines, start, delimiter, layout.columns)
        table.remark_on_unread(reader)
        header, rows = table.header, table.rows
    elif columns:
        layout, header, rows = _by_number(reader, lines)
    else:
        layout, header, rows = without_header(reader, lines)
    for line, cells in accepted_rows(reader, _named_cells(path, header, rows)):
        try:
            row = {name: cell.strip() for name, cell in cells.items()}
            fields = with_columns(row, columns)
            if layout.has_spans:
                whole = with_columns(cells, columns)
                fields |= {name: cell for name, cell in whole.items() if canonical(name) == "text"}
            yield from reader.items(row, layout, fields)
        except Malformed as error:
            raise malformed(path, line, error) from None


def contrast_table(reader: RowReader, text: str) -> Table | None:
    """The table under a header that would suit a contrast. Where one was asked for, any table will do."""
    lines, is_asked = _lines(text), reader.layouts.contrasts == "only"
    named = list(chain.from_iterable(reader.columns.values()))
    by_number = is_asked and bool(named) and all(map(str.isdigit, named))
    for start, line in enumerate([] if by_number else lines[:HEADER_WITHIN]):
        delimiter = max(DELIMITERS, key=line.count)
        if not has_contrast_names(reader, [name.strip(" \"'") for name in line.split(delimiter)]):
            continue
        other_header = None if is_asked else _find_header(reader, lines)
        if other_header and other_header[0] != start:
            return None
        table = _table_from(reader, lines, start, delimiter, () if other_header else FIELDS)
        return table if is_asked or not _is_labelled_pair(table) else None
    return _likeliest_table(reader, lines, by_number) if is_asked else None


def span_table(reader: RowReader, text: str) -> Table | None:
    """The table that may have marked spans. Where those were not asked for, few tables need be split to tell."""
    lines, is_asked = _lines(text), reader.layouts.spans == "asked" or "spans" in reader.columns
    named = list(chain.from_iterable(reader.columns.values()))
    if is_asked and named and all(map(str.isdigit, named)):
        return _likeliest_table(reader, lines, may_lack_header=True)
    text_names = {"text", "sentence", *map(canonical, reader.columns.get("text", ()))}
    for start, line in enumerate(lines[:HEADER_WITHIN]):
        delimiter = max(DELIMITERS, key=line.count)
        names = set(map(canonical, line.split(delimiter)))
        if len(names) < 2 or names.isdisjoint(text_names):
            continue
        if is_asked:
            return _table_from(reader, lines, start, delimiter, ("text", "spans", "label", "start", "end"))
        has_header_here = (_find_header(reader, lines) or [None])[0] == start
        if has_header_here and ("spans" in names or _NESTED_LIST.search(text)):
            return _table_from(reader, lines, start, delimiter, ("text", "spans", "label"))
    return _likeliest_table(reader, lines, may_lack_header=False) if is_asked else None


def _is_labelled_pair(table: Table) -> bool:
    """Whether a seeming header is a row of a table that has none, as in ``good,bad,antonym``."""
    if len(table.header) > 4 or Header(table.header, {}).has_conditions:
        return False
    for column, name in enumerate(table.header):
        comes_again = name.strip() and any(cells[column : column + 1] == [name] for _, cells in table.rows)
        if comes_again or NUMBER.fullmatch(name):
            return True
    return False


def _likeliest_table(reader: RowReader, lines: list[str], may_lack_header: bool) -> Table | None:
    """The table from the first row that is as wide as most."""
    delimiter = likeliest_delimiter(lines)
    rows = split_rows(reader.path, lines, 0, delimiter)
    if not rows:
        return None
    width = Counter(filled_width(cells) for _, cells in rows).most_common(1)[0][0]
    line, first = next((line, cells) for line, cells in rows if filled_width(cells) >= width)
    if may_lack_header and not is_a_header(first, [cells for _, cells in rows]):
        return Table([str(number) for number in range(1, len(first) + 1)], rows)
    return _table_from(reader, lines, line - 1, delimiter, FIELDS)


def _lines(text: str) -> list[str]:
    lines = text.split("\n")
    if re.fullmatch(r'"?sep=."?', lines[0].strip(" ")):  # Excel's hint
        lines[0] = ""
    return lines


def _table_from(
    reader: RowReader, lines: list[str], start: int, delimiter: str, fields: Sequence[str]
) -> Table:
    """The table whose header is line ``start``, counted from 0."""
    above = sum(bool(line.strip(DELIMITERS + ' "')) for line in lines[:start])
    table = split_rows(reader.path, lines, start, delimiter)
    header, rows = _header_and_rows(reader.path, table, fields, reader.columns)
    return Table(header, rows, above, sum(any(map(str.strip, cells[len(header) :])) for _, cells in table))


def _named_cells(path: Path, header: list[str], rows: Rows) -> NumberedRows:
    named_rows = []
    for line, cells in rows:
        if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
            raise malformed(path, line, f"expected {len(header)} fields, but found {len(cells)}")
        named_rows.append((line, dict(zip(header, cells, strict=False))))
    return named_rows


def _header_and_rows(
    path: Path, table: Rows, fields: Sequence[str], columns: Columns
) -> tuple[list[str], Rows]:
    """A name for each column, none of them twice, and the rows that do not repeat the header."""
    (header_line, header), *rows = table
    names = list(map(plain_name, header))
    rows = [(line, cells) for line, cells in rows if list(map(plain_name, cells)) != names]
    header = header[: filled_width(header)]
    if len(header) < len(names) and all(len(cells) == len(names) for _, cells in rows):
        # A spreadsheet pads every row to its widest. An unquoted comma would have made one row wider.
        rows = [(line, cells[: len(header)]) for line, cells in rows if "".join(cells[: len(header)]).strip()]
    used = {*fields, *map(canonical, chain.from_iterable(columns.values()))}
    counts = Counter(header)
    for name in header:
        if counts[name] > 1 and canonical(name) in used:
            raise malformed(path, header_line, f"the column {name!r} appears twice")
    unique = [f"{name} {number}" if counts[name] > 1 else name for number, name in enumerate(header, 1)]
    return unique, rows


def _find_header(reader: RowReader, lines: list[str]) -> tuple[int, str, Layout] | None:
    """The index of the first line that has the names of a layout, its delimiter, and that layout."""
    columns = reader.columns
    all_by_number = all(map(str.isdigit, chain.from_iterable(columns.values())))
    if columns and all_by_number and reader.layout(columns):
        return None
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for delimiter in sorted(DELIMITERS, key=lambda mark: (-line.count(mark), mark != ",")):
            cells = line.split(delimiter)
            try:
                layout = reader.layout(with_columns(dict.fromkeys(cells, "-"), columns))
            except Malformed:
                continue
            # A layout of one column is too easily matched by a word in a row of data.
            is_first = not any(map(str.strip, lines[:index])) and len(line) < 200
            looks_like_header = is_first and all(map(is_a_name, filter(None, cells)))
            if layout and (len(layout.columns) > 1 or columns or looks_like_header):
                return index, delimiter, layout
    return None


def _by_number(reader: RowReader, lines: list[str]) -> tuple[Layout, list[str], Rows]:
    """A table whose columns the user gives by number, or else why the names that they gave do not fit."""
    path, columns, layouts = reader.path, reader.columns, reader.layouts
    rows = split_rows(path, lines, 0, likeliest_delimiter(lines))
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else 0
    line, first = next(((line, cells) for line, cells in rows if len(cells) == width), (1, []))
    by_name = {}
    for field, names in columns.items():
        by_name[field] = [name for name in names if not name.isdigit()]
    try:
        row = with_columns(dict.fromkeys(first, "-"), by_name)
    except Malformed as error:
        raise malformed(path, line, error) from None
    layout = reader.layout(columns)
    if not layout:
        raise malformed(path, line, f"the columns ({', '.join(row)[:200]}) fit no layout. {layouts.expected}")
    if is_a_header(first, [cells for _, cells in rows]):
        reader.remarks.add("Took {} for a header", "line", path)
        rows = [(row_line, cells) for row_line, cells in rows if row_line != line]
    return layout, [str(number) for number in range(1, width + 1)], rows
