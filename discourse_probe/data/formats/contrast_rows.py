"""Tables with a row for each item and condition, or for each good and bad text. An item's rows become one example."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from discourse_probe.data.formats.cells import parsed_cell
from discourse_probe.data.formats.columns import NumberedRows, Row, plain_name
from discourse_probe.data.formats.contrast_columns import (
    NO_RATING,
    SIDE_NAMES,
    ContrastColumns,
    Side,
    cells_of,
)
from discourse_probe.data.formats.delimited import are_texts
from discourse_probe.data.formats.rows import KEPT, NOT_KEPT, RowReader
from discourse_probe.errors import DprobeError
from discourse_probe.grouping import grouped
from discourse_probe.tasks.attributes import attribute_text
from discourse_probe.tasks.contrast_items import Contrast, ItemCondition
from discourse_probe.tasks.examples import without_case_or_space
from discourse_probe.tasks.fields import MISSING_MARKS, Malformed, checked_text, shown
from discourse_probe.tasks.numbers import NumberStyle

_PARTICIPANT = re.compile(
    r"(participant|subject|subj|rater|worker|annotator|respondent)(id|no|nr|number)?|pid"
)
_UNREAD_TEXT = (
    "The model does not read these columns. If they are part of the text, see --regions or --column"
)
_MAYBE_MERGED = (
    "Only each item's first row has a text in these regions, and they count as empty in the others. If their "
    "cells were merged, fill them in"
)


class _Entry(NamedTuple):
    """What one row says of one condition."""

    number: int
    item: str
    condition: str
    texts: tuple[str, ...]
    rating: float | None
    expectations: tuple[str, ...]
    values: dict[str, str]
    """The other cells that are not empty, by column."""


class ContrastTable:
    """The rows of one file. ``unit`` is what their numbers count: rows or lines."""

    def __init__(self, reader: RowReader, unit: str, columns: ContrastColumns, rows: NumberedRows) -> None:
        self._reader, self._unit, self._columns, self._rows = reader, unit, columns, rows
        self._others = {key: attribute_text(key) or key for key in columns.others}
        """The attribute that each other column gives."""
        ratings = (attribute_text(row.get(key)) for _, row in rows for key in columns.rating_keys)
        self._number_style = NumberStyle(filter(None, ratings))
        self._nested: dict[str, None] = {}
        """The columns that hold lists or objects."""

    def items(self) -> list[Contrast]:
        self._check_filled()
        entries = self._without_repeats(self._with_usual_spellings(list(self._entries())))
        by_item = grouped(entries, lambda entry: entry.item)
        varying = _varying_columns(by_item.values())
        self._check_items(by_item.values(), varying)
        self._remark_on_columns(entries, varying)
        self._remark_on_texts(by_item.values())
        implied = _implied_expectations({entry.condition for entry in entries})
        if any(entry.expectations for entry in entries) and self._columns.factors:
            implied = ()
        return [self._item(item_entries, varying, implied) for item_entries in by_item.values()]

    def _check_filled(self) -> None:
        """A column of formulas is empty if the program that saved it did not compute them."""
        for side in self._columns.sides:
            for region, key in zip(self._columns.regions, side.texts, strict=True):
                if any(attribute_text(row.get(key)) for _, row in self._rows):
                    continue
                if region == self._columns.target:
                    raise DprobeError(
                        f"{self._reader.path}: the column {key!r} is empty, so nothing can be scored."
                    )
                self._list("These regions are empty in every row", [key], warn=True)

    def _entries(self) -> Iterator[_Entry]:
        columns = self._columns
        ids, levels = [""] * len(columns.item), [""] * len(columns.factors)
        first_with_texts: dict[object, int] = {}
        for place, (number, row) in enumerate(self._rows, 1):
            try:
                ids_before, ids = ids, self._filled_down(row, ids)
                levels = _levels(row, columns.factors, levels if ids == ids_before else ())
                texts = [tuple(self._text(row, key) for key in side.texts) for side in columns.sides]
                # Pairs without ids are numbered, and those that are rated several times are known by their texts.
                pair_number = (
                    first_with_texts.setdefault(tuple(texts), place) if columns.rating_keys else place
                )
                filled = dict(zip([*columns.item, *columns.factors], [*ids, *levels], strict=True))
                values = self._values({**row, **filled})
                for side, side_texts in zip(columns.sides, texts, strict=True):
                    if self._has_text(side_texts):
                        names = self._names(ids or [str(pair_number)], side, levels)
                        rating, expectations = self._rating(row, side), _expectations(row, columns.expect)
                        yield _Entry(number, *names, side_texts, rating, expectations, values)
            except Malformed as error:
                raise DprobeError(f"{self._reader.path}, {self._unit} {number}: {error}.") from None

    def _filled_down(self, row: Row, ids_above: Sequence[str]) -> list[str]:
        """A row's item. A merged cell is saved only in its first row."""
        cells = [_name(row, key) for key in self._columns.item]
        if not all(cells) and not self._columns.factors:
            raise Malformed(f'"{self._columns.item[cells.index("")]}" is empty')
        self._remark("Took the item of {} from the row above", "row", int(not all(cells)))
        return [cell or above for cell, above in zip(cells, ids_above, strict=True)]

    def _text(self, row: Row, key: str) -> str:
        text = _region_text(row, key)
        if text in MISSING_MARKS:
            self._list("Read as empty the regions that say only", [text], warn=True)
            return ""
        return text

    def _has_text(self, texts: Sequence[str]) -> bool:
        regions, target = self._columns.regions, self._columns.target
        has_text = bool((texts[regions.index(target)] if target else "".join(texts)).strip())
        self._remark("Skipped {} whose target is empty", "condition", int(not has_text), warn=True)
        return has_text

    def _names(self, ids: Sequence[str], side: Side, levels: Sequence[str]) -> tuple[str, str]:
        """The names of a row's item and condition."""
        condition = side.condition or "_".join(filter(None, levels))
        if not all(ids) or not condition:
            raise Malformed(f'"{(self._columns.factors if all(ids) else self._columns.item)[0]}" is empty')
        return "/".join(ids), condition

    def _rating(self, row: Row, side: Side) -> float | None:
        cell = attribute_text(row.get(side.rating)) if side.rating else None
        if cell is None or NO_RATING.fullmatch(cell):
            return None
        rating = self._number_style.number_of(cell)
        if rating is None:
            raise Malformed(
                f'"{side.rating}" must be a plain number such as 4.5, or empty, but is {shown(cell)}. If the column '
                f"has no ratings, rename it"
            )
        return rating

    def _values(self, row: Row) -> dict[str, str]:
        values = {}
        for key, value in row.items():
            if key not in self._others:
                continue
            if isinstance(value, list | dict):
                self._nested[key] = None
            elif text := attribute_text(value):
                values[self._others[key]] = text
        return values

    def _with_usual_spellings(self, entries: list[_Entry]) -> list[_Entry]:
        """Conditions that differ only in case or spacing are one, unless an item has both."""
        counts = Counter(entry.condition for entry in entries)
        loose = {name: without_case_or_space(name) for name in counts}
        in_items = Counter((item, loose[name]) for item, name in {entry[1:3] for entry in entries})
        distinct = {spelling for (_, spelling), count in in_items.items() if count > 1}
        commonest: dict[str, str] = {}
        renamed = {}
        for name, _ in counts.most_common():
            if loose[name] not in distinct and commonest.setdefault(loose[name], name) != name:
                renamed[name] = commonest[loose[name]]
        changes = [f"{name} as {usual}" for name, usual in renamed.items()]
        self._list("Read conditions that differ only in case or spacing as one", changes, warn=True)
        return [entry._replace(condition=renamed.get(entry.condition, entry.condition)) for entry in entries]

    def _without_repeats(self, entries: list[_Entry]) -> list[_Entry]:
        """One entry for each item and condition, with the mean of its participants' ratings."""
        groups = grouped(entries, lambda entry: (entry.item, entry.condition)).values()
        repeated = [group for group in groups if len(group) > 1]
        if not repeated:
            return entries
        for group in repeated:
            self._check_repeats(group)
        by_participant = _varying_columns(repeated)
        action = "Took the mean rating" if self._columns.rating_keys else "Kept one row"
        row_count = len({entry.number for group in repeated for entry in group})
        self._remark(f"{action} for each item and condition, out of {{}} that repeat one", "row", row_count)
        self._list("Did not use the columns that differ between such rows", by_participant)
        merged = []
        for group in groups:
            ratings = [entry.rating for entry in group if entry.rating is not None]
            values = {key: value for key, value in group[0].values.items() if key not in by_participant}
            rating = fmean(ratings) if ratings else None
            merged.append(
                group[0]._replace(rating=rating, expectations=_all_expectations(group), values=values)
            )
        return merged

    def _check_repeats(self, group: Sequence[_Entry]) -> None:
        first, differing = group[0], _varying_columns([group])
        other = next((entry for entry in group if entry.texts != first.texts), None)
        if other:
            cause = "with different texts. Correct that, or name each column that tells them apart"
        elif any(_PARTICIPANT.fullmatch(plain_name(key)) for key in differing):
            return
        elif differing:
            cause = (
                f"and differ in {', '.join(differing)}. Keep one, or name each column that tells them apart"
            )
        elif self._columns.rating_keys:
            return
        else:
            cause = "and are the same. Keep one of them"
        if other or differing:
            fields = "item or condition" if self._columns.factors else "item"
            cause += f", by giving --column {fields} several times"
        raise DprobeError(
            f"{self._reader.path}, {self._unit}s {first.number} and {(other or group[1]).number}: both have item "
            f"{first.item} in the condition {first.condition}, {cause}."
        )

    def _check_items(self, items: Collection[Sequence[_Entry]], varying: Collection[str]) -> None:
        path, doc = self._reader.path, self._doc_column
        if items and all(len(entries) == 1 for entries in items):
            raise DprobeError(
                f"{path}: no item has two conditions, so there is nothing to compare. The rows of an item share "
                f"one id, and stand in one file. --column item=NAME says which column has it."
            )
        if doc in varying and "doc" in self._reader.columns:
            raise DprobeError(
                f"{path}: {doc!r} differs between the rows of an item, so it cannot group items."
            )
        if doc in varying:
            self._list(
                "Did not group the items by a column that differs between their rows", [doc], warn=True
            )
        elif doc:
            self._list("Grouped the items by the column", [doc])
            count = sum(doc not in entries[0].values for entries in items)
            self._remark(f"Took {{}} whose {doc} is empty for groups of their own", "item", count, warn=True)

    def _remark_on_columns(self, entries: Sequence[_Entry], varying: Collection[str]) -> None:
        kept = dict.fromkeys(key for entry in entries for key in entry.values)
        self._list("Took the ratings from", self._columns.rating_keys)
        self._list(KEPT, [key for key in kept if key not in varying and key != self._doc_column])
        self._list("Kept with each condition the columns that differ within an item", varying)
        self._list(NOT_KEPT, self._nested)

    def _remark_on_texts(self, items: Collection[Sequence[_Entry]]) -> None:
        """Warn where a part of the text may be missing."""
        if "regions" not in self._reader.columns:
            rows = [row for _, row in self._rows]
            self._list(_UNREAD_TEXT, _unread_texts(self._columns, rows), warn=True)
        for index, region in enumerate(self._columns.regions if items and self._columns.factors else ()):
            has_later_text = any(entry.texts[index] for entries in items for entry in entries[1:])
            if not has_later_text and all(entries[0].texts[index] for entries in items):
                self._list(_MAYBE_MERGED, [region], warn=True)

    def _item(
        self, entries: Sequence[_Entry], varying: Collection[str], implied: tuple[str, ...]
    ) -> Contrast:
        first, columns = entries[0], self._columns
        conditions = []
        for entry in entries:
            values = tuple((key, value) for key, value in entry.values.items() if key in varying)
            rating = None if columns.rates_pairs else entry.rating
            conditions.append(ItemCondition(entry.condition, entry.texts, rating, values))
        attributes = {key: value for key, value in first.values.items() if key not in varying}
        doc = attributes.get(self._doc_column)
        if self._doc_column == "doc":  # every example has that attribute
            attributes.pop("doc", None)
        return Contrast(
            first.item,
            columns.regions,
            columns.target,
            tuple(conditions),
            _all_expectations(entries) or implied,
            doc,
            first.rating if columns.rates_pairs else None,
            attributes=attributes,
        )

    @property
    def _doc_column(self) -> str:
        return attribute_text(self._columns.doc) or ""

    def _remark(self, text: str, noun: str, count: int, warn: bool = False) -> None:
        self._reader.remarks.add(text, noun, self._reader.path, count, warn=warn)

    def _list(self, text: str, names: Collection[str], warn: bool = False) -> None:
        self._reader.remarks.add(text, place=self._reader.path, count=len(names), names=names, warn=warn)


def _name(row: Row, key: str) -> str:
    """A cell that names an item or a level. A spreadsheet may have saved 1 as 1.0 or 1,00."""
    if isinstance(row.get(key), list | dict):
        raise Malformed(f'"{key}" must be a name or a number, but is {shown(row[key])}')
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", attribute_text(row.get(key)) or "")


def _levels(row: Row, factors: Sequence[str], above: Sequence[str]) -> list[str]:
    """A row's level of each factor. An empty cell before a filled one is merged with that ``above``."""
    levels = [_name(row, key) for key in factors]
    for index, level in enumerate(above):
        if not levels[index] and any(levels[index:]):
            levels[index] = level
    return levels


def _region_text(row: Row, key: str) -> str:
    """A region without the spaces around it. A line break there is meant."""
    cell = row.get(key)
    if cell is None or isinstance(cell, int | float):
        return attribute_text(cell) or ""
    return checked_text(cell, key).strip(" \t\N{NO-BREAK SPACE}")


def _expectations(row: Row, key: str | None) -> tuple[str, ...]:
    cell = parsed_cell(row.get(key)) if key else None
    texts = map(attribute_text, cell if isinstance(cell, list) else [cell])
    return tuple(filter(None, texts))


def _all_expectations(entries: Iterable[_Entry]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for entry in entries for text in entry.expectations))


def _implied_expectations(conditions: Collection[str]) -> tuple[str, ...]:
    """What goes without saying where the two conditions are called good and bad, or the like."""
    by_name = {plain_name(name): name for name in conditions}
    for better, worse in SIDE_NAMES:
        if len(conditions) == 2 and by_name.keys() == {better, worse}:
            return (f"{by_name[better]}>{by_name[worse]}",)
    return ()


def _varying_columns(groups: Iterable[Sequence[_Entry]]) -> dict[str, None]:
    """The columns that differ within any group. An empty cell below the first may be merged with it."""
    varying: dict[str, None] = {}
    for first, *others in groups:
        for entry in others:
            varying.update(
                {key: None for key, value in entry.values.items() if value != first.values.get(key)}
            )
    return varying


def _unread_texts(columns: ContrastColumns, rows: Sequence[Row]) -> list[str]:
    """The other columns that stand between two regions or hold running text, but for excerpts and whole sentences."""
    keys = list(rows[0])
    places = [keys.index(key) for key in columns.text_keys if key in keys]
    between = keys[min(places) : max(places)] if places and len(columns.regions) > 1 else []
    unread = []
    for key in keys:
        cells = cells_of(key, rows) if key in columns.others and key != columns.doc else []
        has_words = any(re.search(r"[^\W\d]", cell) for cell in cells)
        if has_words and (key in between or _are_sentences(cells)) and not _overlaps_text(key, columns, rows):
            unread.append(key)
    return unread


def _are_sentences(cells: list[str]) -> bool:
    """Unlike the names of kinds, they seldom come again."""
    return are_texts(cells) and 6 * len(set(cells)) > len(cells) and len(set(cells)) > 1


def _overlaps_text(key: str, columns: ContrastColumns, rows: Sequence[Row]) -> bool:
    overlapping = []
    for row in rows[:20]:
        cell = plain_name(str(row.get(key) or ""))
        texts = [
            plain_name("".join(str(row.get(name) or "") for name in side.texts)) for side in columns.sides
        ]
        if cell:
            overlapping.append(any(cell in text for text in texts))
    return 2 * sum(overlapping) > len(overlapping)
