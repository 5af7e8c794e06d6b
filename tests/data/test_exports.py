"""The exports of annotation tools, benchmarks and spreadsheets give true labels, or are refused with the cause."""

import json
import re
import tracemalloc
from collections import Counter, UserList
from pathlib import Path

import pytest

from discourse_probe import DprobeError, add_data
from discourse_probe.config.conditions import parse_conditions
from discourse_probe.config.objects import rows_of
from tests.data.reading import read, read_path, read_saved, sizes
from tests.data.test_texts_and_tags import json_lines, table

CASES = Path(__file__).parent / "cases"


def test_rejected_and_ignored_rows_are_left_out(capsys):
    path = CASES / "rejected-annotations/reviews.jsonl"
    rows = list(map(json.loads, path.read_text().splitlines()))
    accepted = [(row["text"], row["label"]) for row in rows if row["answer"] == "accept"]
    as_csv = table([rows[0], *(row.values() for row in rows)])
    for examples in (read_saved(path)["text"], read(as_csv)["text"]):
        assert [(example.text, example.label) for example in examples] == accepted
    assert "Skipped 15 rows that the annotator rejected" in capsys.readouterr().err
    verdicts = read_saved(path, columns={"label": ["answer"]})["text"]
    assert Counter(example.label for example in verdicts) == {"accept": 40, "reject": 15, "ignore": 5}


def test_a_verdict_that_is_mistyped_is_read_or_refused():
    rows = [("text", "label", "answer"), *((f"Text {n}", n % 2, "accept") for n in range(4))]
    assert len(read(table([*rows, ("Last", 0, "Reject.")]))["text"]) == 4
    with pytest.raises(DprobeError, match="has 'rejct' among"):
        read(table([*rows, ("Last", 0, "rejct")]))


def test_a_first_row_without_its_label_does_not_make_the_rest_running_text():
    text = "It rained. We stayed in. Then it cleared. " * 9
    rows = [{"text": text}, *({"text": f"{text}{n}", "label": n % 2} for n in range(30))]
    with pytest.raises(DprobeError, match="with 'label' beside them"):
        read("\n".join(map(json.dumps, rows)), "a.jsonl")


def test_a_list_of_one_label_is_that_label_and_an_ignored_row_needs_none():
    rows = [("One text", ["A"], "accept"), ("Another", [], "ignore"), ("A third", ["B"], "accept")]
    names = ("text", "accept", "answer")
    for content in (json_lines(names, rows), table([names, *rows])):
        examples = read(content, columns={"label": ["accept"]})["text"]
        assert [example.label for example in examples] == ["A", "B"]


def test_json_in_a_cell_is_no_class():
    with pytest.raises(DprobeError, match='line 6: "label" holds a JSON list or object'):
        read_saved(CASES / "label-holds-json/choices.csv")


@pytest.mark.parametrize(
    ("path", "columns", "first"),
    [
        ("label-holds-json/spans.csv", {}, (("Orla Quenby",), "PER")),
        ("nested-targets-advice/edges.jsonl", {}, (("walked", "Orla Quenby"), "ARG0")),
        ("nested-targets-advice/edges.jsonl", {"label": ["targets"]}, (("walked", "Orla Quenby"), "ARG0")),
    ],
)
def test_a_list_of_labelled_spans_is_no_class_but_gives_an_example_for_each(path, columns, first):
    [(task, examples)] = read_saved(CASES / path, columns=columns).items()
    assert (task, examples[0].texts, examples[0].label) == ("span", *first)


@pytest.mark.parametrize(
    ("field", "message"), [("label", "holds a JSON list or object"), ("text", "must be text")]
)
def test_a_dict_in_memory_never_becomes_its_repr(field, message):
    rows = [{"text": f"Text {n}", "label": n % 2, field: {"value": n % 2}} for n in range(30)]
    with pytest.raises(DprobeError, match=message):
        add_data("x", rows)


def test_any_sequence_serves_as_a_list():
    assert rows_of({"tokens": UserList([UserList("ab")])}) == [{"tokens": ["a", "b"]}]
    assert parse_conditions({"genre": UserList("ab")}) == parse_conditions({"genre": ["a", "b"]})


def test_numbered_candidates_are_not_passed_over():
    path = CASES / "numbered-endings-read-as-pair/scenes.csv"
    with pytest.raises(DprobeError, match="choose among ending0, ending1, ending2, ending3") as raised:
        read_saved(path)
    candidates = re.findall(r"candidates=(\w+)", str(raised.value))
    columns = {"context": ["startphrase"], "candidates": candidates, "answer": ["label"]}
    choices = read_saved(path, columns=columns)["choice"]
    assert [choice.candidates[choice.answer] for choice in choices] == ["puts the tools away."] * 40
    assert len(read_saved(path, columns={"left": ["sent1"]})["pair"]) == 40
    with pytest.raises(DprobeError, match="choose among option_a, option_b"):
        read("sentence,option_a,option_b,label\nIt was _ .,wet,dry,B\n")
    with pytest.raises(DprobeError, match="--column candidates=choice1 --column candidates=choice2"):
        read("premise,choice1,choice2,label\nIt rained.,We got wet.,We got dry.,0\n")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_short_texts_without_labels_give_no_other_task_unasked(name):
    rows = [(n, f"It rained on day {n}, but we went out all the same.") for n in range(60)]
    Path(name).write_text(
        table([("id", "text"), *rows]) if "csv" in name else json_lines(("id", "text"), rows)
    )
    with pytest.raises(DprobeError, match=r"no column of labels.*--column label=NAME.*--task"):
        read_path(name)
    assert sum(sizes(read_path(name, "connective"))["connective"]) == 60


def test_sentevals_splits():
    path = CASES / "split-tr-va-te/tense.txt"
    for columns in ({}, {"split": ["1"], "label": ["2"], "text": ["3"]}):
        splits = read_path(path, columns=columns)["text"]
        assert list(map(len, splits.values())) == [40, 10, 10]
        assert (splits["train"][0].text, splits["train"][0].label) == ("The baker mended the gate .", "PAST")


def test_a_label_beside_the_splits_is_not_the_first_text_of_a_pair():
    rows = [(("tr", "va", "te")[n % 3], "AB"[n % 2], f"Text number {n}", "x") for n in range(12)]
    with pytest.raises(DprobeError, match="no two texts before a label"):
        read(table(rows))


def workbook(rows):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [("text", "label"), *rows]:
        book.active.append(row)
    return book


def texts_and_labels(book):
    book.save("a.xlsx")
    return [(example.text, example.label) for example in read_saved(Path("a.xlsx"))["text"]]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_not_read(state):
    book = workbook([("Old text", "a")])
    shown = book.create_sheet("new")
    for row in (("text", "label"), ("New text", "b")):
        shown.append(row)
    book.worksheets[0].sheet_state, book.active = state, 1
    assert texts_and_labels(book) == [("New text", "b")]


def test_excels_escapes():
    stored = ["One._x000D_\nTwo.", "a_x0009_b", "col_x005F_x0041_", "_xD83D__xDE00_ ok"]
    book = workbook([(text, "praise_x000D_") for text in stored])
    assert texts_and_labels(book) == [
        (text, "praise") for text in ("One.\nTwo.", "a\tb", "col_x0041_", "😀 ok")
    ]


@pytest.mark.parametrize("cell", ["XFD1", "XFD5", pytest.param("XFD1048576", marks=pytest.mark.slow)])
def test_a_stray_cell_far_from_the_table(cell):
    rows = [(f"Text {n}", "ab"[n % 2]) for n in range(200)]
    book = workbook(rows)
    book.active[cell] = "x"
    if cell != "XFD1048576":
        tracemalloc.start()
    try:
        assert texts_and_labels(book) == rows
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("depth", [101, 950, 100_000])
@pytest.mark.parametrize("line", ["{}", '{{"text": {}, "label": "a"}}', '{{"text": "a", "attributes": {}}}'])
def test_deeply_nested_json_is_refused(depth, line):
    with pytest.raises(DprobeError, match="nested too deeply"):
        read(line.format("[" * (depth + 1) + "]" * (depth + 1)), "a.jsonl")


def test_rows_in_memory_that_hold_themselves():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(DprobeError, match="nested more than 100 deep"):
        add_data("x", [{"text": "a", "label": "b", "other": cycle}])


def test_a_tuple_in_a_cell_is_no_class_and_an_interval_is_one():
    with pytest.raises(DprobeError, match="not one label"):
        read(table([("text", "label"), ("One text", ("A", "B")), ("Another", ("A",))]))
    examples = read(table([("text", "label"), ("One text", "(0, 1]"), ("Another", "(a)")]))["text"]
    assert [example.label for example in examples] == ["(0, 1]", "(a)"]


def test_lettered_candidates_are_not_left_unread():
    rows = [(f"Question {n}", "red", "green", "blue", "ABC"[n % 3]) for n in range(9)]
    with pytest.raises(DprobeError, match="choose among A, B, C"):
        read(table([("text", "A", "B", "C", "label"), *rows]))
