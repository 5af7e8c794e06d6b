"""Attachment from RST trees, dependency files and dialogues; and links in rows of a user's own."""

import csv
import io
import itertools
import json
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

import discourse_probe as dp
from discourse_probe import DprobeError
from discourse_probe.config.options import Options
from discourse_probe.data.paths import find_files
from discourse_probe.management.corpora import default_tasks
from discourse_probe.prediction.sources import Source, read_examples
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.tasks import get_shape
from tests.data.reading import read, read_path
from tests.data.test_trees import as_dis, as_rs3, random_tree


def dependencies(example):
    words = example.place_of_spans().texts()
    return sorted((words[item], words[head], *label) for item, head, *label in example.links)


def head_of(tree):
    return tree if isinstance(tree, str) else head_of(next(child for role, _, child in tree if role == "N"))


def expected_dependencies(tree):
    if isinstance(tree, str):
        return []
    links = [
        (head_of(child), head_of(tree), name) for _, name, child in tree if head_of(child) != head_of(tree)
    ]
    return links + [link for *_, child in tree for link in expected_dependencies(child)]


@pytest.mark.parametrize("seed", range(5))
def test_satellites_and_later_nuclei_depend_on_the_first_nucleus(seed):
    rng = random.Random(seed)
    tree = random_tree(rng, itertools.count())
    for text, name in ((as_dis(tree), "a.dis"), (as_rs3(tree, rng), "a.rs3")):
        tasks = read(text, name)
        [example] = tasks["attachment"]
        assert (example.texts, example.structure) == (tasks["segmentation"][0].texts, "tree")
        assert dependencies(example) == sorted(expected_dependencies(tree))


def test_rst_dts_relations_are_grouped_as_for_pairs():
    tree = [("N", "span", "It fell"), ("S", "reason", "as it was old")]
    assert read(as_dis(tree), "a.dis")["attachment"][0].links == ((1, 0, "Explanation"),)


UNITS = [
    (1, "As it rained ,", 2, "cause"),
    (2, "we left . <S>", 0, "ROOT"),
    (3, "Bo stayed . <S>", 2, "joint"),
]


def as_dep(units=UNITS):
    rows = [dict(zip(("id", "text", "parent", "relation"), unit, strict=True)) for unit in units]
    return "\ufeff" + json.dumps(
        {"root": [{"id": 0, "parent": -1, "text": "ROOT", "relation": "null"}, *rows]}
    )


def as_rsd(units=UNITS):
    lines = []
    for number, text, head, relation in units:
        suffix = {"cause": "_r", "joint": "_m"}.get(relation, "")
        lines.append(f"{number}\t{text.removesuffix(' <S>')}\t0\t_\t_\t_\t{head}\t{relation}{suffix}\t_\t_\n")
    return "".join(lines)


@pytest.mark.parametrize(
    ("text", "name"),
    [(as_dep(), "P1_anno2.edu.txt.dep"), (as_dep(), "P1.json"), (as_rsd(), "P1.rsd"), (as_rsd(), "P1.txt")],
)
def test_a_file_of_dependencies(text, name):
    [example] = read(text, name)["attachment"]
    assert (example.doc, example.text) == ("P1", "As it rained , we left . Bo stayed .")
    assert dependencies(example) == [
        ("As it rained ,", "we left .", "cause"),
        ("Bo stayed .", "we left .", "joint"),
    ]


@pytest.mark.parametrize(("write", "name"), [(as_dep, "a.dep"), (as_rsd, "a.rsd")])
@pytest.mark.parametrize(
    ("unit", "message"),
    [
        ((4, "So", 9, "cause"), "the head of unit 4 is 9, which does not exist"),
        ((4, "So", 4, "cause"), "form a cycle"),
        ((3, "So", 2, "cause"), "two units have the number 3"),
        ((4, " <S>", 2, "cause"), "unit 4 has no text"),
        ((4, "So", "x", "cause"), "line .*must be a whole number"),
    ],
)
def test_dependencies_that_are_no_tree_are_refused(write, name, unit, message):
    with pytest.raises(DprobeError, match=message):
        read(write([*UNITS, unit]), name)


def test_a_folder_gives_dependency_files_only_where_it_has_nothing_else(caplog):
    for name in ("train/a.dep", "test/gold/b.dep", "test/second_annotate/b.dep"):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_text(as_dep())
    assert find_files([Path("data")]) == [
        (Path("data/test/gold/b.dep"), "test"),
        (Path("data/train/a.dep"), "train"),
    ]
    Path("data/train/a.rs3").touch()
    assert [file.name for file, _ in find_files([Path("data")])] == ["a.rs3"]
    assert "Left out 2 files" in caplog.text


def test_a_dataset_gains_a_new_task_and_keeps_those_that_it_has():
    Path("trees").mkdir()
    for seed in range(4):
        Path(f"trees/{seed}.dis").write_text(as_dis(random_tree(random.Random(seed), itertools.count())))
    dp.add_data("mine", "trees", task="relation")
    stored = Path("cache/datasets/mine/relation/train.jsonl")
    edited = stored.read_text().partition("\n")[2]
    stored.write_text(edited)
    records = dp.add_data("mine", "trees", task=["relation", "attachment"])
    assert [record["task"] for record in records] == ["relation", "attachment"]
    assert dp.add_data("mine", "trees") == dp.add_data("mine", "trees")
    assert stored.read_text() == edited


def test_a_study_that_names_no_task_adds_no_links_to_a_corpus_that_is_stored():
    cache = Path("cache")
    assert "coreference" in default_tasks("gum", cache)
    for task in ("relation", "attachment"):
        (cache / "datasets/gum" / task).mkdir(parents=True)
        (cache / "datasets/gum" / task / "train.jsonl").touch()
    paper = ["nsp", "ordering", "connective", "nuclearity", "relation", "segmentation"]
    assert default_tasks("gum", cache) == [*paper, "attachment", "tree"]


DIALOGUE = {
    "id": "game_1",
    "edus": [
        {"speaker": "Ann", "text": " any clay? "},
        {"speaker": "Bo", "text": "no"},
        {"speaker": "Cy", "text": "no"},
        {"speaker": "Ann", "text": "oh well"},
        {"speaker": "Ann", "text": "brb"},
    ],
    "relations": [
        {"type": label, "x": head, "y": item}
        for head, item, label in [
            (0, 1, "QAP"),
            (0, 2, "QAP"),
            (1, 3, "Ack"),
            (2, 3, "Ack"),
            (2, 3, "Comment"),
        ]
    ],
}
ROW = {
    "text": " Ann saw Bo. She waved.",
    "spans": [[13, 16], [1, 4], [9, 11]],
    "links": [[0, 1]],
    "span_attributes": {"kind": ["pronoun", "name", None]},
    "genre": "story",
}


def as_table(row):
    table = io.StringIO()
    cells = [value if isinstance(value, str) else json.dumps(value) for value in row.values()]
    csv.writer(table, quoting=csv.QUOTE_ALL).writerows([list(row), cells])
    return table.getvalue()


SAVED = [(json.dumps, "a.json"), (lambda row: json.dumps([row], indent=4), "a.json"), (as_table, "a.csv")]


@pytest.mark.parametrize(("write", "name"), SAVED)
def test_a_dialogue_is_a_graph_with_speakers(write, name, caplog):
    [example] = read(write(DIALOGUE), name)["attachment"]
    assert example.text == "Ann: any clay?\nBo: no\nCy: no\nAnn: oh well\nAnn: brb"
    assert example.place_of_spans().texts() == ["any clay?", "no", "no", "oh well", "brb"]
    assert example.links == ((1, 0, "QAP"), (2, 0, "QAP"), (3, 1, "Ack"), (3, 2, "Ack"))
    assert (example.structure, example.span_values("speaker")) == ("graph", ["Ann", "Bo", "Cy", "Ann", "Ann"])
    assert "Skipped 1 link" in caplog.text


def test_a_dialogue_with_an_empty_unit_is_left_out(caplog):
    other = {**DIALOGUE, "edus": [*DIALOGUE["edus"], {"speaker": "Bo", "text": " "}]}
    assert len(read(json.dumps([DIALOGUE, other]), "a.json")["attachment"]) == 1
    assert "Skipped 1 dialogue in which a unit has no text" in caplog.text


def test_dialogues_that_only_share_an_id_are_different_documents():
    other = {**DIALOGUE, "edus": DIALOGUE["edus"][:4]}
    first, second = read(json.dumps([DIALOGUE, other]), "a.json")["attachment"]
    assert first.doc != second.doc
    with pytest.raises(DprobeError, match="line 1: x and y must be two of the units 0 to 2, but are 1 and 3"):
        read(json.dumps({**DIALOGUE, "edus": DIALOGUE["edus"][:3]}), "a.json")


@pytest.mark.parametrize(("write", "name"), SAVED)
def test_a_row_of_links(write, name):
    [example] = read(write(ROW), name)["link"]
    assert (dependencies(example), example.structure) == ([("She", "Ann")], "graph")
    assert (example.span_values("kind"), example.attributes) == (
        ["name", None, "pronoun"],
        {"genre": "story"},
    )


def test_links_whose_spans_cut_words_get_a_warning(caplog):
    read(json.dumps(ROW), "a.json")
    assert "cuts through a word" not in caplog.text
    read(json.dumps({**ROW, "text": ROW["text"].strip()}), "a.json")
    assert "cuts through a word" in caplog.text


def test_a_damaged_file_of_dependencies_is_not_taken_for_running_text():
    with pytest.raises(DprobeError, match="not valid JSON"):
        read("// a comment\n" + as_dep(), "a.dep")


def test_rows_of_links_take_the_structure_of_their_task():
    rows = [{**ROW, "text": ROW["text"] + "!" * number} for number in range(10)]
    dp.add_data("mine", rows, task="coreference")
    splits = AddedDatasets(Path("cache")).load("mine", "coreference").splits
    assert [example.structure for split in splits.values() for example in split] == ["chains"] * 10
    rows[0]["structure"], rows[1]["structure"] = "tree", "graph"
    Path("mixed.json").write_text(json.dumps(rows))
    with pytest.raises(DprobeError, match='one "structure", but its rows have graph and tree'):
        read_path("mixed.json")


@pytest.mark.parametrize(
    ("text", "name", "spans"),
    [
        (as_dis([("N", "span", "It fell"), ("S", "why", "as it was old")]), "a.dis", 2),
        (json.dumps({"edus": DIALOGUE["edus"]}), "a.json", 5),
        (as_table({"text": ROW["text"], "spans": ROW["spans"]}), "a.csv", 3),
    ],
)
def test_a_saved_probe_gets_the_spans_of_a_tree_or_of_rows_without_links(text, name, spans):
    Path(name).write_text(text)
    saved = SimpleNamespace(shape=get_shape("link"), entry=SimpleNamespace(task="attachment"))
    [example] = read_examples(Source(name, None, Options.parse({})), saved)
    assert len(example.spans) == spans
    assert example.place_of_spans().texts()[0] in ("It fell", "any clay?", "Ann")


def test_a_labelled_text_with_links_beside_it_is_still_a_text():
    assert list(read(json.dumps({**ROW, "label": "spam"}), "a.json")) == ["text"]
