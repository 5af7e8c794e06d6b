"""``errors``, ``results list`` and ``results rm``, and results that are superseded."""

import csv
import json
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest
import torch
import transformers

import discourse_probe as dp
from tests.planted_cache import pair_rows, plant
from tests.rows import write_splits

RIDGE = {"probe": "ridge", "jobs": 1}


def rows_with_genres():
    rows = pair_rows()
    for number, row in enumerate(row for split_rows in rows.values() for row in split_rows):
        row |= {"genre": ("news", "=bio")[number % 2], "gold": "an attribute of that name"}
    return rows


@pytest.fixture
def planted(built_once, tiny, tokenizer_of):
    built_once(
        lambda: plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 2, 1, 0], rows_with_genres())
    )


def test_the_wrong_examples_are_those_that_most_seeds_get_wrong(planted):
    results = dp.probe(layers=2, epochs=2, jobs=1)
    expected = []
    for row, *said in zip(
        rows_with_genres()["test"], *(result.predictions() for result in results), strict=True
    ):
        if said.count(row["label"]) < 2:
            expected.append(
                (row["left"], row["right"], row["label"], row["genre"], max(Counter(said).values()))
            )
    mistakes = dp.list_errors(layers=2)
    keys = ("left", "right", "gold", "genre", "seeds_agreeing")
    assert sorted(tuple(row[key] for key in keys) for row in mistakes) == sorted(expected)
    assert len({row[-1] for row in expected}) > 1
    assert all(row["prediction"] != row["gold"] for row in mistakes)
    assert set(mistakes.to_pandas().attribute_gold) == {"an attribute of that name"}


def test_two_layers_give_what_one_mends_and_what_it_breaks(planted, dprobe):
    by_layer = {result.layer: result.predictions() for result in dp.probe(**RIDGE)}
    gold = [row["label"] for row in rows_with_genres()["test"]]
    right = {layer: {n for n, label in enumerate(gold) if by_layer[layer][n] == label} for layer in (0, 1)}
    changes = json.loads(dprobe("errors", "--layers", "0,1", "--json").stdout)
    assert {row["index"] for row in changes if row["better"] == "layer 1"} == right[1] - right[0]
    assert {row["index"] for row in changes if row["better"] == "layer 0"} == right[0] - right[1] != set()
    assert f"{len(right[1] - right[0])} are better with layer 1" in dprobe("errors", "--layers", "0,1").stdout
    assert "one probe or two" in dprobe("errors", "--layers", "0-2").stderr


def test_where_and_a_csv_that_a_spreadsheet_does_not_run(planted, dprobe):
    [result] = dp.probe(layers=1, **RIDGE)
    dprobe("errors", "--all", "--out", "all.csv")
    rows = list(csv.DictReader(Path("all.csv").read_text("utf-8-sig").splitlines()))
    assert [row["prediction"] for row in rows] == result.predictions()
    assert {row["genre"] for row in rows} == {"news", "'=bio"}
    assert [row["genre"] for row in dp.list_errors(where="genre=news", all_examples=True)] == ["news"] * 60
    shutil.rmtree("cache")
    assert "Give the --cache that was probed" in dprobe("errors").stderr


@pytest.mark.parametrize("task", ["segmentation", "ordering", "cloze"])
def test_every_shape_has_its_examples(task, tiny, dprobe):
    dp.extract(tiny("bert"), task=task, limit=8)
    dp.probe(layers=1, **RIDGE)
    rows = dp.list_errors(all_examples=True)
    for row, example in zip(rows, dp.load_examples(tiny("bert"), task, split="test"), strict=True):
        if task == "segmentation":
            assert [unit.strip() for unit in row["gold"]] == [unit.strip() for unit in example["units"]]
        else:
            assert row["gold"] in example.values()
    assert dprobe("errors").exit_code == 0


def test_a_report_quotes_texts_only_on_request(planted):
    dp.probe(layers=2, **RIDGE)
    text = dp.list_errors()[0]["left"].encode()
    for count in (None, 3):
        dp.report(examples=count)
        assert any(text in path.read_bytes() for path in Path("report").rglob("*.*")) == bool(count)


@pytest.fixture
def relabelled(tiny):
    """A result from before a label was mended, and one from after."""
    rows, results = pair_rows((30, 15, 15)), []
    for label in ("x", "y"):
        rows["test"][0]["label"] = label
        dp.extract(tiny("bert"), data=write_splits(Path("pairs"), rows))
        results.append(dp.probe(save_probe=True, **RIDGE)[0])
    return results


def test_results_of_replaced_labels_are_left_out_and_stay_reachable(relabelled, dprobe):
    old, new = relabelled
    assert {record["id"]: record["superseded"] for record in dp.list_results()} == {
        old.id: True,
        new.id: False,
    }
    assert {result.id for result in dp.load_results()} == {new.id}
    assert {result.id for result in dp.load_results(id=old.id)} == {old.id}
    compared = dprobe("compare", "--layers", "1,2")
    assert compared.exit_code == 0
    assert "Left out 1 superseded result" in compared.stderr
    assert "Left out 1 superseded result" in dp.report().page.read_text()
    Path("new.jsonl").write_text('{"left": "a", "right": "b"}')
    assert "Using the current probes" in dprobe("predict", "results", "new.jsonl").stderr
    assert "This probe is superseded" in dprobe("predict", old.probe_file, "new.jsonl").stderr


def test_the_options_that_a_message_suggests_work_as_printed(relabelled, dprobe):
    asked = ["compare", "--layers", "1,2", "--superseded"]
    choices = dprobe(*asked).stderr.splitlines()[1:]
    assert len(choices) == 2
    for line in choices:
        assert dprobe(*asked, *shlex.split(line.partition("(")[0])).exit_code == 0


def test_new_weights_under_an_old_name_supersede(tiny):
    for family in ("bert", "roberta"):
        shutil.rmtree("model", ignore_errors=True)
        shutil.copytree(tiny(family), "model")
        dp.extract("./model", task="cloze", limit=6)
        [result] = dp.probe(layers=1, **RIDGE)
    assert [record["commit"] for record in dp.list_results() if not record["superseded"]] == [result.commit]
    assert len(dp.list_results(superseded=True)) == 1


def test_rm_takes_just_what_is_named(relabelled, dprobe):
    old, new = relabelled
    [mlp] = dp.probe(probe="mlp", hidden=4, layers=1, seeds=1, epochs=1, jobs=1)
    Path(old.path).with_name("notes.txt").write_text("mine")
    assert "Say what to remove" in dprobe("results", "rm", "--yes").stderr
    with pytest.raises(dp.DprobeError, match="Nothing was removed"):
        dp.remove_results(superseded=True, confirm=lambda _: False)
    assert [record["id"] for record in dp.remove_results(hidden=4)] == [mlp.id]
    assert dprobe("results", "rm", "--superseded", "--yes").exit_code == 0
    assert [record["id"] for record in dp.list_results()] == [new.id]
    assert [path.name for path in Path(old.path).parent.iterdir()] == ["notes.txt"]


def test_a_result_records_what_made_it(tiny):
    rows = pair_rows((30, 15, 15))
    for row in rows["dev"][:4]:
        row["right"] = "the " * 60
    dp.extract(f"short={tiny('bert')}", data=write_splits(Path("pairs"), rows), max_tokens=20)
    [result] = dp.probe(layers=1, **RIDGE)
    assert result.cut == {"train": 0, "dev": 4, "test": 0}
    assert result.source == tiny("bert")
    assert result.versions["dprobe"] == dp.__version__
    assert result.versions["transformers"] == transformers.__version__
    assert torch.__version__.startswith(result.extracted_with["torch"])


def test_where_means_a_trained_result_only_among_those_that_are_named(planted):
    dp.probe(layers=1, **RIDGE)
    dp.probe(layers=1, probe="logistic", where="genre=news", jobs=1)
    assert (
        "60 test examples of pair on pairs with genre=news"
        in dp.list_errors(probe="ridge", where="genre=news").heading
    )
    assert "trained and tested where genre=news" in dp.list_errors(where="genre=news").heading
    assert {result.probe for result in dp.load_results(where="none", eval_data="none")} == {"ridge"}


def test_a_study_leaves_out_what_is_superseded(relabelled, no_exhibits):
    assert (
        "# Left out, since the texts or labels of pairs have been replaced"
        in dp.report(superseded=True).study.read_text()
    )
