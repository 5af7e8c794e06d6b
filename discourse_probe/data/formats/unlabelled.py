"""Layouts for rows without answers. Each example gets a stand-in for one, and any that a row has is ignored."""

from collections.abc import Callable, Iterator, Sequence

from discourse_probe.data.formats.cells import with_lists
from discourse_probe.data.formats.columns import Row, canonical
from discourse_probe.data.formats.layouts import (
    DOCUMENTS,
    STORIES,
    Item,
    Layout,
    Layouts,
    shape_layout,
    with_spans,
)
from discourse_probe.tasks.fields import Malformed
from discourse_probe.tasks.shape import Shape


def unlabelled_layouts(shape: Shape) -> Layouts:
    """The layouts of new examples for a probe of this shape."""
    if len(shape.reading.fields) == 1:  # the answer is how a text is cut up
        layouts = [DOCUMENTS, shape_layout(shape)]
    else:
        layouts = [_without(shape_layout(shape), shape.reading.fields[-1], shape.reading.stand_in_answer)]
    expected_layout = layouts[0]
    if shape.reading.span_fields:
        layouts.insert(0, with_spans(layouts[0], shape))
    if "candidates" in shape.reading.fields:
        layouts.append(_without(STORIES, "answerrightending", lambda _: 1))

    def find(columns: Sequence[str], named: Sequence[str]) -> Layout | None:
        present = set(map(canonical, columns))
        return next((layout for layout in layouts if present.issuperset(layout.columns)), None)

    def nearest(columns: Sequence[str]) -> Layout | None:
        return expected_layout if set(map(canonical, columns)) & set(expected_layout.columns) else None

    needed = ", ".join(expected_layout.columns)
    expected = f"This probe needs {needed}. --column FIELD=NAME or FIELD=NUMBER says where"
    return Layouts(find, nearest, expected)


def _without(layout: Layout, answer: str, stand_in: Callable[[Row], object]) -> Layout:
    columns = tuple(name for name in layout.columns if name != answer)

    def convert(row: Row) -> Iterator[Item]:
        for name in columns:
            if row.get(name) is None:
                raise Malformed(f'"{name}" is missing. A row needs {", ".join(columns)}')
        return layout.convert({"doc": row.get("id"), **row, answer: stand_in(with_lists(row))})

    return Layout(columns, convert, optional=("doc", "id"))
