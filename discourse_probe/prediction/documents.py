"""Whole documents to be segmented or parsed: raw, already cut into units, or with a gold tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from discourse_probe.data.formats.cells import parsed_cell, with_lists
from discourse_probe.data.formats.columns import Row, canonical
from discourse_probe.data.formats.contents import Contents, Document
from discourse_probe.data.formats.layouts import DOCUMENTS, Item, Labelled, Layout, Layouts
from discourse_probe.prediction.sources import Source, read_all
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.examples import Attributes
from discourse_probe.tasks.fields import Malformed, checked_texts
from discourse_probe.tasks.line_breaks import cut_at, ends_of
from discourse_probe.tasks.tree import DiscourseTree
from discourse_probe.tasks.units import Units


@dataclass(frozen=True)
class NewDocument:
    units: tuple[str, ...]
    """The units concatenate to the text. Raw text is one unit."""
    doc: str | None
    attributes: Attributes = field(default_factory=dict)
    is_raw: bool = False
    gold: DiscourseTree | None = None

    @property
    def text(self) -> str:
        return "".join(self.units)


@dataclass(frozen=True, kw_only=True)
class _SegmentedText(Document):
    """A row of a segmenter's output. No space has been trimmed from its units, so none is put back."""

    units: tuple[str, ...]


def read_documents(source: Source, task: str, needs_units: bool) -> list[NewDocument]:
    """``needs_units`` is false where each text will be segmented anew."""
    documents = []
    for document, attributes in read_all(source, task, _layouts(needs_units), _documents_in):
        documents.append(replace(document, attributes={**attributes, **document.attributes}))
    return documents


def _documents_in(contents: Contents) -> list[NewDocument]:
    # A treebank's file has each text as segmentation, and as a tree too unless it has no structure.
    trees = contents.examples.get("tree", [])
    fullest = {(tree.doc, tree.pieces): tree for tree in trees}
    texts = [fullest.get((text.doc, text.pieces), text) for text in contents.examples.get("segmentation", [])]
    documents = []
    for example in texts or trees:
        assert isinstance(example, Units)
        gold = example if isinstance(example, DiscourseTree) and example.constituents else None
        documents.append(
            NewDocument(_without_blanks(example.units), example.doc, example.attributes, gold=gold)
        )
    if documents or not contents.documents:
        return documents
    for text in contents.documents():
        if isinstance(text, _SegmentedText):
            documents.append(NewDocument(_without_blanks(text.units), text.name, text.attributes))
        elif text.text.strip():
            documents.append(NewDocument((text.text,), text.name, text.attributes, is_raw=True))
    return documents


def _without_blanks(units: tuple[str, ...]) -> tuple[str, ...]:
    """A unit of white space alone joins its neighbour."""
    return units if all(map(str.strip, units)) else tuple(cut_at("".join(units), ends_of(units)))


def _row_with_units(row: Row) -> Iterator[Item]:
    """A row's constituents, if it has any, are the gold tree."""
    row = with_lists({"doc": row.get("id"), **row})
    is_tree = row.get("constituents") not in (None, "", [])
    yield Labelled("segmentation", get_shape("tree" if is_tree else "units").reading.parse(row))


def _segmenters_row(row: Row) -> Iterator[Item]:
    [document] = DOCUMENTS.convert(row)
    assert isinstance(document, Document)
    units = checked_texts(parsed_cell(row.get("prediction")), "prediction", 1)
    if not "".join(units).strip():
        raise Malformed('"prediction" holds no text')
    yield _SegmentedText(document.name, document.text, units=units)


_TREES = Layout(("units", "constituents"), _row_with_units, ("doc", "id"))
_UNITS = Layout(("units",), _row_with_units, ("doc", "id", "constituents"))
_SEGMENTED = Layout(("text", "prediction"), _segmenters_row, ("doc", "id"))


def _layouts(needs_units: bool) -> Layouts:
    layouts = [_UNITS, _SEGMENTED, DOCUMENTS] if needs_units else [_TREES, DOCUMENTS, _UNITS]

    def find(columns: Sequence[str], named: Sequence[str]) -> Layout | None:
        present = set(map(canonical, columns))
        return next((layout for layout in layouts if present.issuperset(layout.columns)), None)

    expected = "This probe needs text or units. --column FIELD=NAME or FIELD=NUMBER says where"
    return Layouts(find, lambda _: None, expected)
