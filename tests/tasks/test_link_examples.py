"""Rows of links become examples, whatever order they come in, or are refused with the cause."""

import pytest

from discourse_probe.tasks import get_shape
from discourse_probe.tasks.examples import to_json
from discourse_probe.tasks.fields import Malformed

SHAPE = get_shape("link")
TEXT = "Ann saw her dog . She waved ."
SPANS = [[0, 3], [8, 15], [8, 11], [18, 21]]


def parsed(links, spans=SPANS, **others):
    return SHAPE.reading.parse({"text": TEXT, "spans": spans, "links": links, **others})


def test_spans_are_sorted_and_the_rest_of_the_row_follows_them():
    kinds = {"kind": ["pronoun", "pronoun", "name", None]}
    example = parsed(
        [[0, 2, "a"], [1, 3, "b"], [0, 2, "c"]], [[18, 21], [8, 11], [0, 3], [8, 15]], span_attributes=kinds
    )
    assert to_json(example) == {
        "text": TEXT,
        "spans": SPANS,
        "links": [[2, 1, "b"], [3, 0, "a"]],
        "span_attributes": {"kind": ["name", None, "pronoun", "pronoun"]},
    }
    assert SHAPE.reading.parse(to_json(example)) == example


@pytest.mark.parametrize(
    "links", [[[2, 0], [3, 0]], [[0, 3], [2, 3]], [[3, 2, "same"], [0, 2, "same"], [3, 0, "same"]]]
)
def test_any_links_that_join_an_entity_give_the_same_chain(links):
    assert parsed(links, structure="chains").links == ((2, 0), (3, 2))


@pytest.mark.parametrize(
    ("task", "links", "structure"),
    [
        ("coreference", [[3, 0]], "chains"),
        ("bridging", [[3, 0]], "anchors"),
        ("attachment", [[1, 0], [2, 1], [3, 0]], "tree"),
        ("attachment", [[1, 0], [3, 0]], "graph"),
        ("link", [[1, 0], [0, 1], [3, 2]], "graph"),
    ],
)
def test_rows_without_a_structure_take_that_of_the_task_or_of_their_links(task, links, structure):
    assert SHAPE.reading.for_task(task, {"train": [parsed(links)]})["train"][0].structure == structure


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"links": [[4, 0]]}, "two of the spans 0 to 3"),
        ({"links": [[1, -1]]}, "A span without a head has no link"),
        ({"links": [[1, 1]]}, "to itself"),
        ({"links": [[1, 0, "a"], [2, 0]]}, "only some of the links"),
        ({"links": [1, 0]}, r"must be \[item, head\]"),
        ({"links": [], "spans": [[3, 4]]}, "holds no text"),
        ({"links": [], "spans": [[0, 99]]}, "length of the text"),
        ({"links": [[1, 0], [0, 1]], "structure": "tree"}, "form a cycle"),
        ({"links": [[2, 0], [2, 1]], "structure": "tree"}, "has 2 heads"),
        ({"links": [[2, 0, "a"], [3, 0, "b"]], "structure": "chains"}, "several labels"),
        ({"links": [], "structure": "forest"}, "must be one of"),
        ({"links": [], "span_attributes": {"kind": ["name"]}}, "one for each of the 4 spans"),
    ],
)
def test_a_bad_row_is_refused_with_the_cause(row, cause):
    with pytest.raises(Malformed, match=cause):
        parsed(**row)


def test_an_items_attributes_are_those_of_its_nearest_right_head():
    about = {"entity": ["ann", "dog", "ann", "wave"], "speaker": ["a", "a", "b", "b"]}
    example = parsed([[3, 0], [1, 0]], structure="anchors", span_attributes=about)
    views = [[0, 1, 0, 5], [2, 4, 0, 5], [2, 3, 0, 5], [5, 6, 3, 8]]
    attributes = SHAPE.by_item.attributes(example, {"rows": [], "views": views})
    assert attributes["distance"] == [None, "1", None, "1"]
    assert attributes["speaker_change"] == [None, "no", None, "no"]
    assert attributes["one_window"] == [None, "yes", None, "no"]
