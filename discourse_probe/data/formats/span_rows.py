"""Tables and JSON of marked spans, with an example in each row or with all of a text's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from discourse_probe.data.formats.cells import parsed_cell
from discourse_probe.data.formats.columns import (
    NumberedRows,
    Row,
    canonical,
    is_annotation_name,
    with_columns,
)
from discourse_probe.data.formats.contents import Contents
from discourse_probe.data.formats.layouts import DOCUMENTS, Layout
from discourse_probe.data.formats.rows import RowReader, accepted_rows, gather
from discourse_probe.data.formats.span_columns import SpanColumns, joined_columns, span_columns
from discourse_probe.data.formats.span_exports import (
    FURTHER_ANNOTATORS,
    annotations_of,
    flattened,
    holds_annotations,
    listed,
    quotes_in,
)
from discourse_probe.data.formats.standoff import (
    RELATIONS,
    AnnotatedText,
    Annotation,
    chosen_layer,
    standoff_items,
)
from discourse_probe.errors import DprobeError
from discourse_probe.tasks.fields import Malformed, checked_label, checked_text
from discourse_probe.tasks.places import document_text
from discourse_probe.tasks.span import parsed_spans

_ROWS_TO_TELL_BY = 1000
_NEARLY_ALL = 0.9
_CHOOSING_A_LAYER = ("label", "spans")


def holds_spans(reader: RowReader, rows: NumberedRows) -> bool:
    """Whether rows are read as marked spans. Unless spans were asked for, rows that suit another task keep that."""
    if reader.layouts.spans == "never" or not rows or "links" in map(canonical, rows[0][1]):
        return False
    if reader.layouts.spans == "asked" or "spans" in reader.columns:
        try:
            return bool(_export_keys(reader, rows) or _columns_of(reader, rows[0][1]))
        except Malformed:  # reading the row will say what is wrong
            return True
    rows = rows[:_ROWS_TO_TELL_BY]
    try:
        return _is_plainly_an_export(reader, rows) or _has_plain_spans(reader, rows)
    except Malformed:
        return False


def read_spans(reader: RowReader, unit: str, rows: NumberedRows) -> Contents:
    """``unit`` is what the rows' numbers count: rows or lines."""
    keys = _export_keys(reader, rows)
    if not keys:
        texts = list(_single_examples(reader, unit, accepted_rows(reader, rows)))
        return gather(reader, standoff_items(reader, texts, "label", is_export=False))
    named = [name for field in _CHOOSING_A_LAYER for name in reader.columns.get(field, ())]
    reader = _without_layer(reader)
    texts = list(_exported_texts(reader, unit, accepted_rows(reader, rows), keys))
    layer = chosen_layer(reader, texts, named[0] if named else None)
    return gather(reader, standoff_items(reader, texts, layer, is_export=True), "example")


def _without_layer(reader: RowReader) -> RowReader:
    """In an export, the label's name chooses among kinds of annotation, and need be no column."""
    columns = {field: names for field, names in reader.columns.items() if field not in _CHOOSING_A_LAYER}
    return replace(reader, columns=columns)


def _export_keys(reader: RowReader, rows: NumberedRows) -> list[str]:
    """The keys that have lists of labelled spans in any row."""
    keys: dict[str, None] = {}
    needs_labels = reader.layouts.spans_to_predict != 1
    for _, row in rows:
        for key, cell in row.items():
            if key not in keys and holds_annotations(key, cell, needs_labels):
                keys[key] = None
    is_one_example = list(keys) == ["spans"] and _has_one_label(reader, rows[0][1])
    return [] if is_one_example else list(keys)


def _has_one_label(reader: RowReader, row: Row) -> bool:
    [name] = reader.columns.get("label", ["label"])
    return isinstance(parsed_cell(row.get(name)), str | int | float)


def _is_plainly_an_export(reader: RowReader, rows: NumberedRows) -> bool:
    keys = _export_keys(reader, rows)
    if not keys:
        return False
    row = next(flattened(row) for _, row in rows if any(listed(row.get(key)) for key in keys))
    entries = [entry for key in keys for entry in listed(row.get(key)) if isinstance(entry, Mapping)]
    is_label_studio = any("labels" in entry or "result" in entry for entry in entries)
    others = {key: cell for key, cell in row.items() if key not in keys}
    with suppress(Malformed):  # a column that was named for the label may be a kind of annotation
        layout = reader.layout(with_columns(others, reader.columns))
        if layout not in (None, DOCUMENTS):
            return False
    return is_label_studio or ("text" in _fields(reader, row, keys) and any(map(is_annotation_name, keys)))


def _has_plain_spans(reader: RowReader, rows: NumberedRows) -> bool:
    """Whether labelled texts have one span or two in ``spans``, and not any number of highlights."""
    fields = with_columns(rows[0][1], reader.columns)
    layout = reader.layout(fields)
    if "spans" not in map(canonical, fields) or not layout or layout.columns != ("text", "label"):
        return False
    counts = []  # a row with a slip has none, and reading it will say so
    for _, row in rows:
        spans = parsed_cell(_fields(reader, row).get("spans"))
        with suppress(Malformed):
            counts.append(len(parsed_spans(spans)) if spans and not quotes_in(spans) else 0)
    fitting = counts.count(1) + counts.count(2)
    return fitting >= max(len(rows) / 2, _NEARLY_ALL * len(counts))


def _fields(reader: RowReader, row: Row, without: Sequence[str] = ()) -> dict[str, Any]:
    """A row under canonical names. An export's keys are left out, and with them the choice among them."""
    columns = _without_layer(reader).columns if without else reader.columns
    fields: dict[str, Any] = {}
    for key, cell in with_columns({key: row[key] for key in row if key not in without}, columns).items():
        name = canonical(key)
        if name in fields and name in ("text", "spans", "label"):
            raise Malformed(
                f'more than one column stands for "{name}". Choose one with --column {name}={key}'
            )
        fields.setdefault(name, cell)
    if len(columns.get("spans", ())) > 1:
        fields["spans"] = joined_columns(fields["spans"])
    return fields


def _columns_of(reader: RowReader, row: Row) -> SpanColumns | None:
    return span_columns(_fields(reader, row), "spans" in reader.columns)


def _single_examples(reader: RowReader, unit: str, rows: NumberedRows) -> Iterator[AnnotatedText]:
    columns = None
    for number, row in rows:
        with _at(f"{reader.path}, {unit} {number}") as place:
            columns = columns or _columns_of(reader, row) or SpanColumns(())
            fields = _fields(reader, row)
            if fields.get("label") is None and reader.layouts.needs_answers:
                raise Malformed('"label" is missing. --column label=NAME names its column')
            quote = str(fields.get(columns.quote) or "") if columns.quote else None
            annotation = Annotation("label", columns.spans(fields), fields.get("label"), quote)
            used = ["label", *columns.fields, *filter(None, [columns.quote])]
            yield replace(_text_of(reader, place, row, fields, used), annotations=[annotation])


def _exported_texts(
    reader: RowReader, unit: str, rows: NumberedRows, keys: Sequence[str]
) -> Iterator[AnnotatedText]:
    rows = [(number, flattened(row)) for number, row in rows]
    with _at(str(reader.path)):
        reader = _with_text_column(reader, [row for _, row in rows], keys)
    tasks_seen = set()
    for number, row in rows:
        with _at(f"{reader.path}, {unit} {number}") as place:
            others = {key: row[key] for key in row if key not in (*keys, RELATIONS)}
            fields = _fields(reader, others)
            text = _text_of(reader, place, others, fields, ())
            task = str(fields.get("id")), text.document
            if "annotationid" in fields and task in tasks_seen:  # Label Studio has a row for each annotator
                reader.remarks.add(FURTHER_ANNOTATORS, "annotation", warn=True)
                continue
            tasks_seen.add(task)
            annotations = annotations_of(row, keys, text.document.text, reader.remarks)
            reader.remarks.add("Skipped {} without a marked span", "text", reader.path, int(not annotations))
            yield replace(text, annotations=annotations)


def _with_text_column(reader: RowReader, rows: Sequence[Row], keys: Sequence[str]) -> RowReader:
    """Label Studio calls the text as a project's setup does, and doccano once called it data."""
    row = next((row for row in rows if any(listed(row.get(key)) for key in keys)), None)
    if row is None or "text" in _fields(reader, row, keys):
        return reader
    quotes = [quote.partition("\\n")[0] for key in keys for quote in quotes_in(row.get(key))]
    names = [name for name, cell in row.items() if isinstance(cell, str) and name not in keys]
    if quotes:
        names = [name for name in names if all(quote in row[name] for quote in quotes)]
    if len(names) != 1:
        raise Malformed(
            "it is not clear which key has the text of the spans. Name it with --column text=NAME"
        )
    return replace(reader, columns={**reader.columns, "text": names})


def _text_of(reader: RowReader, place: str, row: Row, fields: Row, used: Sequence[str]) -> AnnotatedText:
    """A row's text, with its document, split and attributes. The ``used`` fields are no attributes."""
    if fields.get("text") is None:
        raise Malformed('"text" is missing. --column text=NAME names its column')
    doc_fields = ("doc",) if reader.layouts.needs_answers else ("doc", "id")
    doc = next((fields[name] for name in doc_fields if fields.get(name) not in (None, "")), None)
    layout = Layout(("text",), DOCUMENTS.convert, optional=(*doc_fields, *used))
    return AnnotatedText(
        place,
        document_text(checked_text(fields["text"], "text")),
        annotations=(),
        doc=None if doc is None else checked_label(doc, "doc"),
        split=str(fields["split"] or "").strip() if "split" in fields else None,
        attributes=reader.attributes(row, layout),
    )


@contextmanager
def _at(place: str) -> Iterator[str]:
    try:
        yield place
    except Malformed as error:
        raise DprobeError(f"{place}: {error}.") from None
