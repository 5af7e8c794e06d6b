"""The sets of columns, or of JSON keys, that dprobe knows, and what a row of each gives."""

import re
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from discourse_probe.config.objects import HiddenLabel
from discourse_probe.config.reading import LABEL_COLUMNS
from discourse_probe.data.formats.cells import parsed_cell, single_label, with_lists
from discourse_probe.data.formats.columns import Row, canonical, is_tags_name
from discourse_probe.data.formats.contents import Document
from discourse_probe.data.formats.dependencies import ATTACHMENT
from discourse_probe.data.formats.dialogues import dialogue_example
from discourse_probe.files.digests import digest
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.examples import Example, placed
from discourse_probe.tasks.fields import Malformed, checked_text, whole_number
from discourse_probe.tasks.link_examples import LinkReader
from discourse_probe.tasks.places import Place, checked_span, document_text
from discourse_probe.tasks.shape import Shape
from discourse_probe.tasks.span import SpanReader


@dataclass(frozen=True)
class Labelled:
    """An example that a row gives, with its task."""

    task: str
    example: Example
    treebank: bool = False
    split: str | None = None


@dataclass(frozen=True)
class Skipped:
    """A row that gives no example."""

    reason: str
    noun: str | None = None
    """What is skipped, if only a part of the row."""


@dataclass(frozen=True)
class Hidden:
    """A row whose answer is marked as hidden."""

    split: str | None = None


Item = Labelled | Document | Skipped | Hidden

_STORY = tuple(f"inputsentence{number}" for number in range(1, 5))
_ENDINGS = ("randomfifthsentencequiz1", "randomfifthsentencequiz2")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True)
class Layout:
    """A set of columns, and how a row that has them becomes examples or a document."""

    columns: tuple[str, ...]
    convert: Callable[[Row], Iterator[Item]]
    optional: tuple[str, ...] = ("doc",)
    has_spans: bool = False
    """Whether its rows count the characters of their text, which must then keep its white space."""

    @property
    def fields(self) -> set[str]:
        """All that is read of a row."""
        return {*self.columns, *self.optional, "split"}

    def items(self, row: Row) -> Iterator[Item]:
        named: dict[str, Any] = {}
        for key, value in row.items():
            name = canonical(key)
            if name in named and name in self.columns:
                raise Malformed(
                    f'more than one column stands for "{name}". Choose one with --column {name}={key}'
                )
            named.setdefault(name, value)
        split = str(named["split"] or "").strip() if "split" in named else None
        for name in self.columns:
            if _is_hidden(named.get(name), name):
                return iter([Hidden(split)])
            if name in ("label", *LABEL_COLUMNS) and name in named:
                named[name] = single_label(named[name], name)
        return (
            item if isinstance(item, Skipped) else replace(item, split=split) for item in self.convert(named)
        )


def _is_hidden(value: object, field: str) -> bool:
    if field == "tags" and isinstance(value, list):
        return any(isinstance(tag, HiddenLabel) for tag in value)
    return isinstance(value, HiddenLabel) or (field == "answer" and value in (-1, "-1", "-1.0"))


def shape_layout(shape: Shape) -> Layout:
    """Rows whose columns are the shape's own fields."""
    if shape.task == "link":
        return _LINKS
    return Layout(shape.reading.fields, partial(_parsed_as, [shape]))


def _parsed_as(shapes: Sequence[Shape], row: Row) -> Iterator[Item]:
    return iter([Labelled(shape.task, shape.reading.parse(with_lists(row))) for shape in shapes])


def _labelled_by_task(shape: Shape, tasks: Sequence[str], plain: bool) -> Layout:
    """Pairs with a column of labels for each task, as in the authors' RST files, and perhaps a ``plain`` one."""

    def convert(row: Row) -> Iterator[Item]:
        if plain:
            yield Labelled(shape.task, shape.reading.parse(row))
        for task in tasks:
            label = row.get(task)
            if label is not None and str(label).strip():
                yield Labelled(task, shape.reading.parse({**row, "label": label}))
            elif plain:
                yield Skipped(f"from the {task} task, as that column is empty")
            else:
                raise Malformed(f'"{task}" is empty')

    return Layout(("left", "right", "label", *tasks) if plain else ("left", "right", *tasks), convert)


def with_spans(layout: Layout, shape: Shape) -> Layout:
    """A layout's rows with a whole ``text``, in which a span stands for each of their texts."""
    names = shape.reading.placeholders[: len(shape.reading.span_fields)]  # a candidate has no span
    others = tuple(name for name in layout.columns if name not in names)

    def convert(row: Row) -> Iterator[Item]:
        document = document_text(checked_text(row.get("text"), "text"))
        spans = tuple(checked_span(row.get(name), name, document.text) for name in shape.reading.span_fields)
        place = Place(document, spans)
        texts = dict(zip(names, place.texts(), strict=True))
        stated = {}
        for name, value in with_lists(row).items():
            if name in names and name != "text" and value is not None:
                stated[name] = value if isinstance(value, list) and name == "context" else str(value)
        if any(_letters(stated[name]) != _letters(texts[name]) for name in stated):
            yield from layout.convert(row)
            yield Skipped(f"as places in a document, since the spans do not hold {' and '.join(names)}")
            return
        doc = document.key[:16] if row.get("doc") in (None, "") else row["doc"]
        for item in layout.convert({**row, **texts, **stated, "doc": doc}):
            yield replace(item, example=placed(item.example, place)) if isinstance(item, Labelled) else item

    columns = ("text", *shape.reading.span_fields, *others)
    return Layout(columns, convert, (*layout.optional, *names), has_spans=True)


def _letters(text: Iterable[object]) -> str:
    """A text, or a list of sentences, without white space."""
    return "".join("".join(map(str, text)).split())


def _several_tag_columns(names: Sequence[str]) -> Layout:
    """Words with several columns of tags. Reading a row of them asks the user to choose one."""

    def convert(row: Row) -> Iterator[Item]:
        listed = ", ".join(name.strip(' "') for name in names)
        raise Malformed(f"several columns hold tags ({listed}). Choose one with --column tags=NAME")

    return Layout(("tokens", *map(canonical, names)), convert)


def _story(row: Row) -> Iterator[Item]:
    if row.get("answerrightending") is None:
        raise Malformed('"AnswerRightEnding" is missing; a file of stories without answers cannot be probed')
    answer = whole_number(row["answerrightending"], "AnswerRightEnding")
    if answer not in (1, 2):
        raise Malformed(f'"AnswerRightEnding" must be 1 or 2, but is {answer}')
    story = {
        "context": [row.get(name) for name in _STORY],
        "candidates": [row.get(name) for name in _ENDINGS],
        "answer": answer - 1,
        "doc": row.get("doc"),
    }
    yield Labelled("cloze", get_shape("choice").reading.parse(story))


def _pcc_connective(row: Row) -> Iterator[Item]:
    """A row of PCC's table as the paper's authors wrote it, down to lower-casing only ASCII letters."""
    left, right, label = (str(row[name] or "").strip().translate(_ASCII_LOWER) for name in _PCC_COLUMNS[1:])
    if not label or not left:
        yield Skipped("without an external argument" if label else "without a connective")
    else:
        doc = str(row["file"]).strip().removesuffix(".xml")
        pair = {"left": left, "right": right, "label": label, "doc": doc}
        yield Labelled("connective", get_shape("pair").reading.parse(pair), treebank=True)


def _links(row: Row) -> Iterator[Item]:
    fields = {**with_lists(row), "span_attributes": parsed_cell(row.get("span_attributes"))}
    yield from _with_unread_links("link", LinkReader().parse(fields), fields["links"])


def _dialogue(row: Row) -> Iterator[Item]:
    if example := dialogue_example(row):
        yield from _with_unread_links(ATTACHMENT, example, parsed_cell(row["relations"]))
    else:
        yield Skipped("in which a unit has no text", "dialogue")


def _with_unread_links(task: str, example: Any, stated_links: Any) -> Iterator[Item]:
    yield Labelled(task, example)
    for _ in range(len(stated_links) - len(example.links)):
        yield Skipped("between spans that are linked already, or from a unit to itself", "link")


def _document(row: Row) -> Iterator[Item]:
    if row.get("text") is None:
        raise Malformed('"text" is missing')
    text = re.sub(r"\r\n?", "\n", checked_text(row["text"], "text"))
    names = (row.get(key) for key in ("doc", "id"))
    name = next((str(name).strip() for name in names if name not in (None, "")), digest(text)[:16])
    yield Document(name, text)


_PCC_COLUMNS = ("file", "externalargument", "internalargument", "connective")
DOCUMENTS = Layout(("text",), _document, optional=("doc", "id"))
_TREES = Layout(("units", "constituents"), partial(_parsed_as, [get_shape("tree"), get_shape("units")]))
STORIES = Layout((*_STORY, *_ENDINGS), _story, optional=("doc", "answerrightending"))
_LINKS = Layout(LinkReader.fields, _links, ("doc", *LinkReader.optional_fields), has_spans=True)
_DIALOGUES = Layout(("edus", "relations"), _dialogue, optional=("doc", "id"))
_PCC_CONNECTIVES = Layout(_PCC_COLUMNS, _pcc_connective, optional=())


@dataclass(frozen=True)
class Layouts:
    """The layouts that a file may have."""

    find: Callable[[Sequence[str], Sequence[str]], Layout | None]
    """Finds the layout that has some columns. One with the fields that the user named comes first."""
    nearest: Callable[[Sequence[str]], Layout | None]
    """Finds a layout that has some of the columns, so that a message can name the one that is missing."""
    expected: str
    """What to tell a user whose file has none of them."""
    bare_pairs: Layout | None = None
    """The layout of three columns without a header, if they may be taken for left, right and label."""
    bare_texts: Layout | None = None
    """The layout of two columns without a header: a text and its label."""
    regression: bool = False
    needs_answers: bool = False
    """False where rows are read for their texts alone: as running text, or to be predicted."""
    contrasts: Literal["never", "recognised", "only"] = "never"
    """Whether rows may be a contrast, which is no layout: its examples take several rows."""
    spans: Literal["never", "recognised", "asked"] = "never"
    """Whether rows may be marked spans, which are no layout: all of a file tells how it counts their offsets."""
    spans_to_predict: int | None = None
    """For a probe's new examples, how many marked spans each has."""


def labelled_layouts(regression: bool = False, as_running_text: bool = False) -> Layouts:
    """The layouts of data with answers. With ``as_running_text`` single texts are documents, even with labels."""
    pair_shape = get_shape("pair_regression" if regression else "pair")
    pairs = shape_layout(pair_shape)
    text_shape = get_shape("text_regression" if regression else "text")
    texts = shape_layout(text_shape)
    usual = [pairs, *(shape_layout(get_shape(name)) for name in ("choice", "order", "units", "tags"))]
    single = [] if as_running_text else [texts]
    links = [] if as_running_text else [_LINKS]
    placed_choices = with_spans(shape_layout(get_shape("choice")), get_shape("choice"))

    def find(columns: Sequence[str], named: Sequence[str]) -> Layout | None:
        present = set(map(canonical, columns))
        wanted = set(named) - {"doc", "split"}
        layouts = [_TREES, placed_choices, *usual, STORIES, _PCC_CONNECTIVES]
        pair_layouts = [pairs]
        named_tasks = [task for task in LABEL_COLUMNS if task in wanted]
        tasks = named_tasks or [task for task in LABEL_COLUMNS if task in present]
        if tasks and "label" not in wanted:
            plain = "label" in present and not named_tasks
            pair_layouts.insert(0, _labelled_by_task(pair_shape, tasks, plain))
        in_documents = [with_spans(layout, pair_shape) for layout in pair_layouts]
        layouts = [*in_documents, *pair_layouts, *layouts]
        tag_columns = list(filter(is_tags_name, columns))
        if len(tag_columns) > 1 and not as_running_text:
            layouts.append(_several_tag_columns(tag_columns))
        # Text beside half of another layout is more likely a mistake than a single text.
        halves = {"left", "right", "context", "candidates", "order"}
        has_two_spans = not as_running_text and not present.isdisjoint(pair_shape.reading.span_fields)
        if ("text" in wanted or not present & halves) and not has_two_spans:
            layouts += [*(with_spans(layout, text_shape) for layout in single), *single, *links, DOCUMENTS]
        for layout in (*layouts, _DIALOGUES):
            may_be_named = layout.fields if layout.has_spans else set(layout.columns)
            if present >= set(layout.columns) and wanted <= may_be_named:
                return layout
        return None

    def nearest(columns: Sequence[str]) -> Layout | None:
        present = set(map(canonical, columns))
        has_spans = not present.isdisjoint(pair_shape.reading.span_fields)
        if has_spans and present.isdisjoint(pair_shape.reading.placeholders):
            return with_spans(pairs, pair_shape)
        closest = max(usual, key=lambda layout: len(present.intersection(layout.columns)))
        return closest if present.intersection(closest.columns) - {"label"} else None

    listed = "; ".join(", ".join(layout.columns) for layout in (*usual, *single, *links))
    expected = f"Expected {listed}; or text. --column FIELD=NAME names others"
    bare_texts = None if as_running_text else texts
    known = Layouts(find, nearest, expected, pairs, bare_texts, regression, needs_answers=not as_running_text)
    if not as_running_text:
        known = replace(known, spans="recognised")
    if regression or as_running_text:
        return known
    return replace(
        known, contrasts="recognised", expected=f"{expected}, and minimal pairs take --task contrast"
    )


def unlabelled_layouts(shape: Shape) -> Layouts:
    """The layouts of a probe's new examples. Each gets a stand-in answer, and any that a row has is ignored."""
    if len(shape.reading.fields) == 1:  # the answer is how a text is cut up
        layouts = [DOCUMENTS, shape_layout(shape)]
    else:
        layouts = [_without(shape_layout(shape), shape.reading.fields[-1], shape.reading.stand_in_answer)]
    expected_layout = layouts[0]
    if shape.reading.span_fields:
        layouts.insert(0, with_spans(layouts[0], shape))
    if shape.task == "link":
        layouts.append(_without(_DIALOGUES, "relations", lambda _: []))
    if "candidates" in shape.reading.fields:
        layouts.append(_without(STORIES, "answerrightending", lambda _: 1))

    def find(columns: Sequence[str], named: Sequence[str]) -> Layout | None:
        present = set(map(canonical, columns))
        return next((layout for layout in layouts if present.issuperset(layout.columns)), None)

    def nearest(columns: Sequence[str]) -> Layout | None:
        return expected_layout if set(map(canonical, columns)) & set(expected_layout.columns) else None

    needed = ", ".join(expected_layout.columns)
    expected = f"This probe needs {needed}. --column FIELD=NAME or FIELD=NUMBER says where"
    if isinstance(shape.reading, SpanReader):
        return Layouts(find, nearest, expected, spans="asked", spans_to_predict=shape.reading.span_count)
    return Layouts(find, nearest, expected)


def _without(layout: Layout, answer: str, stand_in: Callable[[Row], object]) -> Layout:
    columns = tuple(name for name in layout.columns if name != answer)

    def convert(row: Row) -> Iterator[Item]:
        for name in columns:
            if row.get(name) is None:
                raise Malformed(f'"{name}" is missing. A row needs {", ".join(columns)}')
        return layout.convert({"doc": row.get("id"), **row, answer: stand_in(with_lists(row))})

    return Layout(columns, convert, (*layout.optional, "id"), layout.has_spans)
