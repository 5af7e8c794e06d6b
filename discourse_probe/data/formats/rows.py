"""Gathering the rows of a table or a JSON file, and counting those that cannot be used."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from discourse_probe.data.formats.cells import parsed_cell, single_label
from discourse_probe.data.formats.columns import (
    Columns,
    NumberedRows,
    Row,
    candidate_columns,
    choice_advice,
    is_annotation_name,
    plain_name,
    unused_columns,
)
from discourse_probe.data.formats.contents import Contents, Document, is_blanked
from discourse_probe.data.formats.layouts import DOCUMENTS, Hidden, Item, Labelled, Layout, Layouts, Skipped
from discourse_probe.errors import DprobeError
from discourse_probe.files.remarks import Remarks
from discourse_probe.grouping import grouped
from discourse_probe.tasks.attributes import attribute_text, with_attributes
from discourse_probe.tasks.examples import Example
from discourse_probe.tasks.fields import Malformed, shown
from discourse_probe.tasks.link_examples import Linked
from discourse_probe.tasks.spacing import fused_words, look_trimmed, restore_spaces
from discourse_probe.tasks.units import Units

_TOTALS = ("total", "grandtotal", "sum", "average", "mean")
_CUT_WORDS = "Kept {} whose span cuts through a word. Spans count characters from 0, and end after their last"
_FUSED_UNITS = "Kept {} that no space parts from the word before"
KEPT = "Kept as attributes the other columns or keys"
NOT_KEPT = "Did not use the columns or keys that hold lists or objects"
_NOT_ACCEPTED = {"reject": "rejected", "rejected": "rejected", "ignore": "ignored", "ignored": "ignored"}
_VERDICTS = {"accept", "accepted", *_NOT_ACCEPTED}


@dataclass
class RowReader:
    """Reads the rows of one table or JSON file. The columns that no field is read from become attributes."""

    path: Path
    columns: Columns
    remarks: Remarks
    layouts: Layouts

    def __post_init__(self) -> None:
        self._candidates: Sequence[str] = ()
        self._last_keys: Sequence[str] = ()
        self._extra: Sequence[str] = ()
        self.label_column: str | None = None
        """An unused column that looks like the labels of texts that are taken for running text."""

    def layout(self, names: Iterable[str]) -> Layout | None:
        return self.layouts.find(list(names), list(self.columns))

    def items(self, row: Row, layout: Layout, fields: Row) -> Iterator[Item]:
        """The items of a row, with its attributes. ``fields`` is the row under the names of the fields."""
        items = layout.items(fields)
        attributes = self.attributes(row, layout)
        if self.label_column and self.layouts.needs_answers and parsed_cell(row.get(self.label_column)):
            single_label(row[self.label_column], self.label_column)
        for item in items:
            if isinstance(item, Labelled) and self._candidates:
                self._check_not_a_choice(item)
            if isinstance(item, Labelled) and attributes:
                yield replace(item, example=with_attributes(item.example, attributes))
            elif isinstance(item, Document):
                yield replace(item, attributes=attributes)
            else:
                yield item

    def _check_not_a_choice(self, item: Labelled) -> None:
        """Fail if a label points at one of the unused candidates, so that the texts alone cannot decide it."""
        label = plain_name(item.example.classes[0]) if item.example.classes else ""
        if not re.fullmatch(r"\d|[a-h]", label) and label not in map(plain_name, self._candidates):
            return
        raise Malformed(
            f"the label seems to choose among {', '.join(self._candidates)}, which would go unread. "
            f"{choice_advice(self._candidates)}. To classify the texts alone, name them with --column text=NAME "
            f"or --column left=NAME"
        )

    def attributes(self, row: Row, layout: Layout) -> dict[str, str]:
        """The values of a row that the layout does not read."""
        if list(row) != self._last_keys:
            self._last_keys = list(row)
            self._extra = unused_columns(self._last_keys, self.columns, layout.fields)
            if layout is DOCUMENTS and "text" not in self.columns:
                self.label_column = self.label_column or next(filter(is_annotation_name, self._extra), None)
            is_guessed = "label" in layout.columns and not {"text", "left", "right"} & self.columns.keys()
            self._candidates = candidate_columns(self._extra) if is_guessed else ()
        values: dict[Any, Any] = {}
        for key in self._extra:
            is_stored = key == "attributes" and isinstance(row[key], Mapping)  # as dprobe writes a dataset
            values.update(row[key] if is_stored else {key: row[key]})
        attributes = {}
        for key, value in values.items():
            name = attribute_text(key) or ""
            is_single = isinstance(value, str) or not isinstance(value, Collection)
            self.remarks.add(KEPT if is_single else NOT_KEPT, place=self.path, names=[name])
            text = attribute_text(value) if is_single else None
            if text is not None:
                attributes[name] = text
        return attributes


def gather(reader: RowReader, items: Iterable[Item], noun: str = "row") -> Contents:
    """Collect the items of a file's rows, and remark on those that are skipped. ``noun`` is what an item is called."""
    path, remarks = reader.path, reader.remarks
    kept: list[Labelled | Document] = []
    noted: Counter[tuple[str, str]] = Counter()  # by task too, since one row can serve several
    hidden_by_split: Counter[str | None] = Counter()
    for item in items:
        if isinstance(item, Document):
            kept.append(item)
        elif isinstance(item, Hidden):
            hidden_by_split[item.split] += 1
            remarks.add("Skipped {} whose label is hidden as -1", "row", path, warn=True)
        elif isinstance(item, Skipped):
            remarks.add("Skipped {} " + item.reason, item.noun or noun, path)
        elif any(map(is_blanked, item.example.texts)):
            noted["Skipped {} blanked with underscores", item.task] += 1
        elif not any(map(str.strip, item.example.texts)):
            noted["Skipped {} without any text", item.task] += 1
        else:
            has_empty_text = not all(map(str.strip, item.example.texts))
            noted["Kept {} with an empty text", item.task] += int(has_empty_text)
            noted[_CUT_WORDS, item.task] += int(_cuts_a_word(item.example))
            kept.append(item)
    for text in dict.fromkeys(text for text, _ in noted):
        most = max(count for (remark, _), count in noted.items() if remark == text)
        remarks.add(text, noun, path, most, warn=text == _CUT_WORDS)

    if _ends_in_total(kept):
        kept.pop()
        remarks.add("Skipped {} with the total or mean of the labels", "row", path, warn=True)
    _restore_spaces(path, kept, remarks)
    by_split = grouped(kept, lambda item: item.split)
    contents = _contents(kept, hidden_by_split.total(), reader.label_column)
    splits = dict.fromkeys([*hidden_by_split, *by_split])
    for split in splits if any(splits) else ():
        part = _contents(by_split.get(split, []), hidden_by_split[split], reader.label_column)
        contents.parts[split or ""] = part
    return contents


def _cuts_a_word(example: Example) -> bool:
    place = example.place_of_spans() if isinstance(example, Linked) else example.place
    return bool(place and place.cuts_a_word())


def _ends_in_total(items: Sequence[Labelled | Document]) -> bool:
    """Whether the last row is the summary that a spreadsheet has under a column of numbers."""
    if not items or not isinstance(items[-1], Labelled):
        return False
    example = items[-1].example
    is_number = isinstance(getattr(example, "label", None), float)
    return is_number and not example.place and plain_name("".join(example.texts)) in _TOTALS


def _restore_spaces(path: Path, items: list[Labelled | Document], remarks: Remarks) -> None:
    """Give trimmed units their spaces back, in place: in the whole file, or in the documents that lack them."""
    segmented = {}
    for index, item in enumerate(items):
        if isinstance(item, Labelled) and isinstance(item.example, Units):
            segmented[index] = item, item.example
    all_trimmed = look_trimmed([example.units for _, example in segmented.values()])
    for index, (item, example) in segmented.items():
        is_first = int(item.task == "segmentation")  # a row with a tree gives both tasks
        fused = fused_words(example.units)
        if all_trimmed or (fused and look_trimmed([example.units])):
            remarks.add("Put spaces back between the trimmed units of {}", "document", path, is_first)
            spaced = replace(example, units=tuple(restore_spaces(example.units)))
            items[index] = replace(item, example=spaced)
        else:
            remarks.add(_FUSED_UNITS, "unit", path, is_first * fused, warn=True)


def _contents(items: Sequence[Labelled | Document], hidden_rows: int, label_column: str | None) -> Contents:
    documents = [item for item in items if isinstance(item, Document)]
    if documents:
        return Contents(documents=lambda: documents, raw=True, from_rows=True, label_column=label_column)
    contents = Contents(from_rows=True, hidden_rows=hidden_rows)
    for item in items:
        assert isinstance(item, Labelled)
        contents.treebank = item.treebank
        contents.add(item.task, item.example)
    return contents


def accepted_rows(reader: RowReader, rows: NumberedRows) -> NumberedRows:
    """The rows that were not rejected or ignored, if a column ``answer`` has verdicts, as from Prodigy."""
    if not reader.layouts.needs_answers:
        return rows
    keys = next((list(row) for _, row in rows if "answer" in map(plain_name, row)), [])
    try:  # --column may make it a field, such as the label
        unnamed = unused_columns(keys, reader.columns, reader.columns)
    except Malformed:  # reading the row will say which column it lacks
        return rows
    key = next((key for key in unnamed if plain_name(key) == "answer"), None)
    if key is None:
        return rows
    cells = ["" if row.get(key) is None else str(row[key]) for _, row in rows]
    verdicts = [plain_name(unicodedata.normalize("NFKC", cell)) for cell in cells]
    if 2 * sum(verdict in _VERDICTS for verdict in verdicts) <= sum(map(bool, verdicts)):
        return rows
    accepted = []
    for (number, row), verdict in zip(rows, verdicts, strict=True):
        if verdict in _NOT_ACCEPTED:
            reader.remarks.add(
                f"Skipped {{}} that the annotator {_NOT_ACCEPTED[verdict]}", "row", reader.path
            )
        elif verdict in _VERDICTS or not verdict:
            accepted.append((number, row))
        else:
            raise DprobeError(
                f"{reader.path}: the column {key!r} has {shown(row[key])} among accept, reject and ignore, so it is "
                f"not known whether that row's label is true. Correct it, or rename the column to keep every row."
            )
    return accepted
