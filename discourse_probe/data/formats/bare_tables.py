"""Tables without a known header: whether the first row is one, and what the bare columns hold."""

import re
from collections import Counter
from itertools import pairwise

from discourse_probe.data.formats.columns import (
    candidate_columns,
    canonical,
    choice_advice,
    with_columns,
)
from discourse_probe.data.formats.delimited import (
    Rows,
    are_texts,
    likeliest_delimiter,
    split_rows,
)
from discourse_probe.data.formats.layouts import Layout, Layouts
from discourse_probe.data.formats.rows import RowReader
from discourse_probe.data.splits import SPLIT_VALUES
from discourse_probe.files.decoding import malformed
from discourse_probe.log import counted

HEADER_WITHIN = 20
NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
_IDENTIFIER = re.compile(r"[!-~]*\d[!-~]*")
_NAME = re.compile(r"[\w()/#-]+( [\w()/#-]+){0,2}", re.ASCII)
_ADVICE = "Give each column's name or number"
_TEXT_ADVICE = f"{_ADVICE}: --column text=COLUMN, and for a label --column label=COLUMN"
_PAIR_ADVICE = f"{_ADVICE}: --column left=COLUMN --column right=COLUMN --column label=COLUMN"


def is_a_header(first: list[str], rows: list[list[str]]) -> bool:
    """Whether a row holds only short names that never come again, and is unlike the rows below it."""
    others = [cells for cells in rows if cells is not first and len(cells) >= len(first)]
    named = [(column, name) for column, name in enumerate(first) if name.strip()]
    if not others:
        return False
    for column, name in named:
        if not is_a_name(name) or any(cells[column] == name for cells in others):
            return False
    for column, _ in named:
        names_below = sum(is_a_name(cells[column]) for cells in others)
        if 2 * names_below < len(others):
            return True  # prose stands under a name
    return all(len(name.split()) == 1 for _, name in named)


def without_header(reader: RowReader, lines: list[str]) -> tuple[Layout, list[str], Rows]:
    """A table of left, right and label, or of a text and its label. It may have a running number, and splits."""
    path, layouts = reader.path, reader.layouts
    if not layouts.bare_pairs:
        raise malformed(path, 1, f"there is no known header. {layouts.expected}")
    rows = split_rows(path, lines, 0, likeliest_delimiter(lines))
    if not rows:
        return layouts.bare_pairs, [], rows
    widths = Counter(filled_width(cells) for _, cells in rows)
    width = widths.most_common(1)[0][0]
    for line, cells in rows[:HEADER_WITHIN]:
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
    if is_a_header(first, whole):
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


def filled_width(cells: list[str]) -> int:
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
        return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells)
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


def is_a_name(cell: str) -> bool:
    return len(cell) < 40 and _NAME.fullmatch(cell.strip(' "')) is not None
