"""A name that was given away, a file that became data, and data that an earlier release took in."""

import json
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.files.outputs import write_outputs
from tests.rows import sample_rows, write_splits

QUICK = {"probe": "ridge", "jobs": 1, "layers": 1}


def test_a_name_that_was_given_to_another_model_does_not_find_the_old_one(tiny):
    old, new = f"m={tiny('bert')}", f"m={tiny('gpt2')}"
    [old_features] = dp.extract(old, task="cloze", limit=6)
    dp.extract(new, task="connective", limit=6)
    with pytest.raises(dp.DprobeError, match=r"(?s)the name now stands for .*extract --model m=") as caught:
        dp.probe("m", task="cloze", **QUICK)
    assert new in str(caught.value)
    assert [result.task for result in dp.probe(**QUICK)] == ["connective"]
    assert [result.commit for result in dp.probe(old, task="cloze", **QUICK)] == [old_features.commit]


def test_an_output_that_became_data_is_not_overwritten():
    table = "text,label\n" + "".join(f"Text {n},{n % 2}\n" for n in range(40))
    write_outputs({Path("silver.csv"): b"first", Path("other.csv"): b"first"})
    write_outputs({Path("silver.csv"): table.encode()})
    dp.add_data("silver", "silver.csv")
    with pytest.raises(dp.DprobeError, match="read as data"):
        write_outputs({Path("silver.csv"): b"second"})
    write_outputs({Path("other.csv"): b"second"})
    assert Path("silver.csv").read_text() == table


def test_a_stored_test_split_of_hidden_labels_is_not_scored(tiny):
    write_splits(Path("data"), sample_rows("connective", 12))
    dp.add_data("old", "data")
    [stored] = Path("cache/datasets/old").glob("*/test.jsonl")
    rows = [json.loads(line) | {"label": "-1"} for line in stored.read_text().splitlines()]
    stored.write_text("\n".join(map(json.dumps, rows)))
    dp.extract(tiny("bert"), data="old")
    with pytest.raises(dp.DprobeError, match="All test labels of old are -1"):
        dp.probe(**QUICK)


def test_labels_that_nest_without_end_are_refused_in_a_line():
    nested = {}
    for _ in range(5000):
        nested = {"a": nested}
    with pytest.raises(dp.DprobeError):
        dp.probe(labels=nested)
