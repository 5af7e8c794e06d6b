"""A split that dprobe draws keeps copies together, and its limits are said beside the score."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

import discourse_probe as dp
from tests.planted_cache import pair_rows

RIDGE = {"probe": "ridge", "jobs": 1, "layers": 1}
ROWS = pair_rows((240, 0, 0))["train"]


def splits_by(key, name="mine"):
    """The splits in which an added dataset has each value of a key."""
    splits = defaultdict(set)
    for path in Path("cache/datasets", name).glob("*/*.jsonl"):
        for row in map(json.loads, path.read_text().splitlines()):
            splits[key(row)].add(path.stem)
    return splits


def texts(row):
    return frozenset("".join(row[side].lower().split()) for side in ("left", "right"))


COPIES = {
    "whole documents": [row | {"doc": f"copy of {row['doc']}"} for row in ROWS],
    "a few": [row | {"doc": f"other{n}"} for n, row in enumerate(ROWS[::4])],
    "in capitals": [row | {"doc": f"other{n}", "left": row["left"].upper()} for n, row in enumerate(ROWS)],
    "turned round": [
        {**row, "left": row["right"], "right": row["left"], "doc": f"o{row['doc']}"} for row in ROWS
    ],
}


@pytest.mark.parametrize("copies", COPIES.values(), ids=COPIES)
def test_copies_under_another_document_go_to_the_same_split(copies):
    [added] = dp.add_data("mine", ROWS + copies)
    assert added["train"] + added["dev"] + added["test"] == len(ROWS + copies)
    assert min(added["dev"], added["test"]) > 10
    for key in (texts, lambda row: row["doc"]):
        assert {len(splits) for splits in splits_by(key).values()} == {1}


def test_copies_are_kept_out_of_a_dev_that_is_cut_from_train():
    dp.add_data("mine", train=ROWS + COPIES["whole documents"], test=pair_rows((0, 0, 30), seed=1)["test"])
    assert {len(splits) for splits in splits_by(texts).values()} == {1}


def test_a_stock_phrase_does_not_chain_all_documents_into_one_split(caplog):
    thanks = [{"left": "Thanks.", "right": "Bye.", "label": "x", "doc": row["doc"]} for row in ROWS[::3]]
    [added] = dp.add_data("mine", ROWS + thanks)
    assert min(added["dev"], added["test"]) > 5
    assert len(splits_by(texts)) == len(ROWS) + 1
    for key in (texts, lambda row: row["doc"]):
        assert {len(splits) for splits in splits_by(key).values()} == {1}


def test_copies_go_to_the_same_fold(tiny):
    rows = ROWS[:60] + COPIES["whole documents"][:60]
    dp.extract(tiny("bert"), data={"train": rows[:100], "dev": rows[100:110], "test": rows[110:]})
    [result] = dp.probe(test_folds=3, **RIDGE)
    folds = json.loads(Path(result.path).with_name("experiment.json").read_text())["fold_of"]["test"]
    assert (folds[:60] == folds[60:], set(folds)) == (True, {0, 1, 2})


@pytest.mark.parametrize(("has_documents", "has_splits"), [(False, False), (True, False), (False, True)])
def test_the_score_says_when_rows_were_split_one_by_one(has_documents, has_splits, tiny):
    rows = [{key: row[key] for key in row if has_documents or key != "doc"} for row in ROWS[:90]]
    dp.add_data("mine", {"train": rows[:60], "test": rows[60:]} if has_splits else rows)
    dp.extract(tiny("bert"), data="mine")
    dp.probe(**RIDGE)
    [result] = dp.load_results()
    assert any("split one by one" in note for note in result.notes) == (not has_documents and not has_splits)


def test_the_score_and_the_page_say_that_every_example_was_cut(tiny, dprobe):
    dp.extract(tiny("bert"), data=ROWS[:90], max_tokens=2)
    said = "All 90 examples were cut to the token limits"
    assert said in dprobe("probe", "--probe", "ridge", "--layers", 1, "--jobs", 1).stdout
    assert said in dp.report().page.read_text()
    dp.extract(tiny("bert"), data=ROWS[:90])
    assert not any("were cut" in note for note in dp.probe(**RIDGE)[0].notes)
