"""CSV and TSV files, with a header or as two or three bare columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from discourse_probe.data.formats.columns import (
    Columns,
    NumberedRows,
    candidate_columns,
    canonical,
    choice_advice,
    plain_name,
    with_columns,
)
from discourse_probe.data.formats.contrast_columns import FIELDS, Header
from discourse_probe.data.formats.contrasts import has_contrast_names
from discourse_probe.data.formats.delimited import (
    DELIMITERS,
    Rows,
    are_texts,
    likeliest_delimiter,
    split_rows,
)
from discourse_probe.data.formats.layouts import DOCUMENTS, Item, Layout, Layouts
from discourse_probe.data.formats.rows import RowReader, accepted_rows
from discourse_probe.data.formats.word_rows import word_and_tag_keys
from discourse_probe.data.splits import SPLIT_VALUES
from discourse_probe.files.decoding import malformed
from discourse_probe.log import counted
from discourse_probe.tasks.fields import Malformed

_HEADER_WITHIN = 20
_SHORT_LABEL = re.compile(r"[\w+-]{1,30}")
_SPACED_LABEL = re.compile(r"[+-]?\d{1,3}|__label__\S+|O|[BIES]-\S+")
_NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
_IDENTIFIER = re.compile(r"[!-~]*\d[!-~]*")
_NAME = re.compile(r"[\w()/#-]+( [\w()/#-]+){0,2}", re.ASCII)
_NESTED_LIST = re.compile(r"\[\s*[\[({]")
_ADVICE = "Give each column's name or number"
_TEXT_ADVICE = f"{_ADVICE}: --column text=COLUMN, and for a label --column label=COLUMN"
_PAIR_ADVICE = f"{_ADVICE}: --column left=COLUMN --column right=COLUMN --column label=COLUMN"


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
    top_lines = text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    for start, line in enumerate(top_lines):
        delimiter = max(DELIMITERS, key=line.count)
        names = [name.strip(" \"'") for name in line.split(delimiter)]
        if all(map(_is_a_name, filter(None, names))) and word_and_tag_keys(names, columns):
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
        layout, header, rows = _without_header(reader, lines)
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
    for start, line in enumerate([] if by_number else lines[:_HEADER_WITHIN]):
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
    for start, line in enumerate(lines[:_HEADER_WITHIN]):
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
        if comes_again or _NUMBER.fullmatch(name):
            return True
    return False


def _likeliest_table(reader: RowReader, lines: list[str], may_lack_header: bool) -> Table | None:
    """The table from the first row that is as wide as most."""
    delimiter = likeliest_delimiter(lines)
    rows = split_rows(reader.path, lines, 0, delimiter)
    if not rows:
        return None
    width = Counter(_filled_width(cells) for _, cells in rows).most_common(1)[0][0]
    line, first = next((line, cells) for line, cells in rows if _filled_width(cells) >= width)
    if may_lack_header and not _is_a_header(first, [cells for _, cells in rows]):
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
    header = header[: _filled_width(header)]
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
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in sorted(DELIMITERS, key=lambda mark: (-line.count(mark), mark != ",")):
            cells = line.split(delimiter)
            try:
                layout = reader.layout(with_columns(dict.fromkeys(cells, "-"), columns))
            except Malformed:
                continue
            # A layout of one column is too easily matched by a word in a row of data.
            is_first = not any(map(str.strip, lines[:index])) and len(line) < 200
            looks_like_header = is_first and all(map(_is_a_name, filter(None, cells)))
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
    if _is_a_header(first, [cells for _, cells in rows]):
        reader.remarks.add("Took {} for a header", "line", path)
        rows = [(row_line, cells) for row_line, cells in rows if row_line != line]
    return layout, [str(number) for number in range(1, width + 1)], rows


def _is_a_header(first: list[str], rows: list[list[str]]) -> bool:
    """Whether a row holds only short names that never come again, and is unlike the rows below it."""
    others = [cells for cells in rows if cells is not first and len(cells) >= len(first)]
    named = [(column, name) for column, name in enumerate(first) if name.strip()]
    if not others:
        return False
    for column, name in named:
        if not _is_a_name(name) or any(cells[column] == name for cells in others):
            return False
    for column, _ in named:
        names_below = sum(_is_a_name(cells[column]) for cells in others)
        if 2 * names_below < len(others):
            return True  # prose stands under a name
    return all(len(name.split()) == 1 for _, name in named)


def _without_header(reader: RowReader, lines: list[str]) -> tuple[Layout, list[str], Rows]:
    """A table of left, right and label, or of a text and its label. It may have a running number, and splits."""
    path, layouts = reader.path, reader.layouts
    if not layouts.bare_pairs:
        raise malformed(path, 1, f"there is no known header. {layouts.expected}")
    rows = split_rows(path, lines, 0, likeliest_delimiter(lines))
    if not rows:
        return layouts.bare_pairs, [], rows
    widths = Counter(_filled_width(cells) for _, cells in rows)
    width = widths.most_common(1)[0][0]
    for line, cells in rows[:_HEADER_WITHIN]:
        cause = _incomplete_header(cells, layouts) if len(cells) >= width else None
        if cause:
            raise malformed(path, line, cause)
    if width == 4 and all(cells[0].strip().isdigit() for _, cells in rows):
        rows, width = [(line, cells[1:]) for line, cells in rows], 3
    first_line, first = rows[0]
    whole = [cells for _, cells in rows if len(cells) >= width]
    advice = _PAIR_ADVICE if width >= 3 else _TEXT_ADVICE
    if width > 1 and layouts.contrasts != "never":
        advice += ". For minimal pairs, give --column good=COLUMN --column bad=COLUMN"
    # A header with names of its own would otherwise be trained on, in whatever order its columns come.
    if _is_a_header(first, whole):
        raise malformed(path, first_line, f"the header ({', '.join(first)}) is not a known one. {advice}")
    columns = [[cells[column].strip() for cells in whole] for column in range(width)]
    split_at = next((at for at, cells in enumerate(columns) if width > 2 and _are_splits(cells)), None)
    if split_at is not None:
        del columns[split_at]
    layout, header = _bare_layout(columns, layouts)
    if layout is None:
        cause = f"this is a table with no known header, and the rows have {counted(width, 'field')}. {advice}"
        raise malformed(path, first_line, cause)
    cause = _pairs_obstacle(columns, layouts.regression) if layout is layouts.bare_pairs else None
    if split_at is not None and layout is layouts.bare_pairs and not all(map(are_texts, columns[:2])):
        cause = "beside the splits there are three columns, but no two texts before a label"
    if cause:
        raise malformed(path, first_line, f"{cause}. {_PAIR_ADVICE}")
    if split_at is not None:
        header.insert(split_at, "split")
    if header != ["left", "right", "label"]:
        reader.remarks.add(f"There is no header; took the columns for {' and '.join(header)}", place=path)
    return layout, header, rows


def _are_splits(cells: list[str]) -> bool:
    splits = {SPLIT_VALUES.get(cell.lower()) for cell in cells}
    return None not in splits and {"train", "test"} <= splits


def _bare_layout(columns: list[list[str]], layouts: Layouts) -> tuple[Layout | None, list[str]]:
    """The layout of some columns without names, if they have one, and the field of each."""
    if len(columns) == 3:
        return layouts.bare_pairs, ["left", "right", "label"]
    if len(columns) == 2:
        for header in (["text", "label"], ["label", "text"]):
            texts, labels = columns[header.index("text")], columns[header.index("label")]
            if are_texts(texts) and _are_labels(labels, layouts.regression):
                return layouts.bare_texts, header
    return None, []


def _filled_width(cells: list[str]) -> int:
    """The number of a row's cells, without the empty ones at its end."""
    return max(column for column, cell in enumerate(cells, 1) if cell.strip())


def _pairs_obstacle(columns: list[list[str]], regression: bool) -> str | None:
    left, right, labels = map(set, columns)
    if not regression and len(labels) > max(2 * min(len(left), len(right)), len(columns[2]) / 2):
        return "the third column does not look like labels"
    for place, cells in (("first", left), ("second", right)):
        if all(map(_IDENTIFIER.fullmatch, cells)):
            return f"the {place} column holds numbers or ids, not texts"
    return None


def _are_labels(cells: list[str], regression: bool) -> bool:
    if regression:
        if len(cells) > 5 and all(map(str.isdecimal, cells)):
            steps = {int(after) - int(before) for before, after in pairwise(cells)}
            if steps == {1}:
                return False  # they number the rows
        return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)
    return len(set(cells)) <= max(2, len(cells) / 2) and all(len(cell.split()) <= 4 for cell in cells)


def _incomplete_header(cells: list[str], layouts: Layouts) -> str | None:
    """What a row lacks to be a header, if it has more than half of a layout's names."""
    fields = list(with_columns(dict.fromkeys(cells, "-"), {}))
    candidates = candidate_columns([cell.strip() for cell in cells])
    if len(candidates) > 1:
        return f"the header has candidates in {', '.join(candidates)}. {choice_advice(candidates)}"
    layout = layouts.nearest(fields)
    if layout is None:
        return None
    missing = [name for name in layout.columns if name not in map(canonical, fields)]
    if not missing or 2 * len(missing) >= len(layout.columns):
        return None
    header = ", ".join(cell.strip() for cell in cells)
    column = missing[0]
    return f"the header ({header}) lacks only the {column} column. Name it with --column {column}=NAME"


def _is_a_name(cell: str) -> bool:
    return len(cell) < 40 and _NAME.fullmatch(cell.strip(' "')) is not None
