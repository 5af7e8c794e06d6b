"""From raw text through a segmenter and a tree probe, with and without a gold tree."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import discourse_probe as dp
from discourse_probe.config.reading import Reading
from discourse_probe.data.formats import read_file
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.files.remarks import Remarks
from discourse_probe.prediction.rs3 import as_rs3
from discourse_probe.tasks.constituents import binarised
from tests.rows import sample_rows

QUICK = {"probe": "ridge", "penalty": 1, "jobs": 1, "save_probe": True}
TREE, SEGMENTATION = "results/tiny/mine/tree", "results/tiny/mine/segmentation"
ESSAY = (
    "The mill\n\nThe river rose in the night, so the miller moved the\ngrain upstairs. His daughter said that the "
    "bridge would\nhold, but nobody believed her.\n\nIt held\n\nwhen morning came, the village crossed it.\n"
)


@pytest.fixture
def results(tiny, built_once):
    """The segmenter reads layer 1 and the tree probe layer 2, in windows that the essay does not fit."""

    def build():
        dp.add_data("mine", sample_rows("tree", 6))
        dp.extract(f"tiny={tiny('roberta')}", task=["segmentation", "tree"], layers="1-2", max_tokens=32)
        dp.probe(task="segmentation", layers=1, max_tokens=32, class_weight="balanced", **QUICK)
        dp.probe(task="tree", layers=2, max_tokens=32, **QUICK)
        Path("essay.txt").write_text(ESSAY)

    built_once(build)


def trees_of(records):
    return [(record["units"], record["prediction"]) for record in records]


def letters(units):
    return ["".join(unit.split()) for unit in units]


def test_one_command_gives_a_well_formed_tree_in_three_forms(results, dprobe):
    outs = ["--out", "t.json", "--out", "t.rs3", "--out", "t.html"]
    assert dprobe("predict", "results", "essay.txt", *outs).exit_code == 0
    [record] = json.loads(Path("t.json").read_text())
    units, tree = record["units"], list(map(tuple, record["prediction"]))
    assert "".join(units) == ESSAY
    assert len(units) > 4  # more than its paragraphs
    assert all(unit.strip() and "\n\n" not in unit.strip() for unit in units)
    assert list(binarised(len(units), tree)) == tree
    [read] = read_file(Path("t.rs3"), Reading(), Remarks()).examples["tree"]
    assert (letters(read.units), list(read.constituents)) == (letters(units), tree)
    assert Path("t.html").read_text().count('<div class="text"') == len(units)
    assert dp.write_html(dp.predict(TREE, "essay.txt"), "p.html").read_text() == Path("t.html").read_text()


def test_the_segmenters_output_gives_the_same_tree_but_takes_a_second_pass(results, dprobe, monkeypatch):
    tokens, pool = [], Encoder.pool
    monkeypatch.setattr(Encoder, "pool", lambda *args: tokens.append(args[1].tokens) or pool(*args))
    dprobe("predict", SEGMENTATION, "essay.txt", "--out", "units.jsonl", "--out", "units.csv")
    one_pass = sum(tokens)
    together = dp.predict(TREE, "essay.txt")
    assert sum(tokens) == 2 * one_pass > 2 * 32
    for segmented in ("units.jsonl", "units.csv", dp.predict(SEGMENTATION, "essay.txt")):
        assert dp.predict(TREE, segmented) == together


def test_a_folder_reads_alike_however_its_files_are_wrapped_and_saved(results, dprobe):
    unwrapped = re.sub(r"(?<=\S)\n(?=\S)", " ", ESSAY)
    Path("texts").mkdir()
    Path("texts/test_1.txt").write_text(ESSAY, encoding="utf-16", newline="\r\n")
    Path("texts/test_2.txt").write_text(unwrapped)
    Path("texts/word.txt").write_text("a\n")
    Path("texts/cut.jsonl").write_text(json.dumps({"units": ["It rained,", " so we left."], "genre": "note"}))
    cut, first, second, word = dp.predict(TREE, "texts")
    assert (cut["units"], cut["genre"], cut["file"]) == (["It rained,", " so we left."], "note", "cut.jsonl")
    assert (letters(first["units"]), first["prediction"]) == (letters(second["units"]), second["prediction"])
    assert (word["doc"], word["units"], word["prediction"]) == ("word", ["a\n"], [])
    assert "among the texts" in dprobe("predict", TREE, "texts", "--out", "texts/t.rs3").stderr


def test_the_probes_may_have_different_models(results, tiny):
    dp.extract(f"other={tiny('bert')}", task="segmentation", layers=1)
    [other] = dp.probe(model="other", **QUICK)
    in_turn = dp.predict(TREE, dp.predict(other.probe_file, "essay.txt"))
    assert dp.predict(TREE, "essay.txt", segmenter="results/other", model=tiny("roberta")) == in_turn
    assert dp.predict("results", "essay.txt") == dp.predict(TREE, "essay.txt") != in_turn


def test_a_datasets_split_gets_the_scores_that_probe_gave(results, dprobe):
    [result] = [result for result in dp.load_results(task="tree") if result.layer == 2]
    printed = dprobe("predict", TREE, "mine", "--split", "test", "--json", "--out", "t.html")
    records = json.loads(printed.stdout)
    assert [record["prediction"] for record in records] == result.predictions()
    sizes = [len(record["prediction"]) for record in records]
    for metric, score in result.scores["test"].items():
        assert np.average([record["parseval"][metric] for record in records], weights=sizes) == pytest.approx(
            score
        )
        assert f"F1 {score:.3f}" in printed.stderr
        assert f"<td>{score:.3f}</td>" in Path("t.html").read_text()
    assert "not held out" not in printed.stderr
    assert "not held out" in dprobe("predict", TREE, "mine", "--split", "train").stderr


def test_a_gold_tree_keeps_its_units_unless_a_segmenter_is_named(results, capsys):
    row = sample_rows("tree", 1)["test"][0]
    gold = [[*node[:3], "unheard-of"] for node in row["constituents"]]
    Path("gold.rs3").write_bytes(as_rs3(row["units"], gold))
    [kept] = dp.predict(TREE, "gold.rs3")
    assert (kept["units"], kept["gold"]) == (row["units"], {"units": row["units"], "constituents": gold})
    assert "never trained on it. One such is unheard-of" in capsys.readouterr().err
    [cut_anew] = dp.predict(TREE, "gold.rs3", segmenter=SEGMENTATION)
    assert trees_of([cut_anew]) == trees_of(dp.predict(TREE, [{"text": "".join(row["units"])}]))
    assert cut_anew["gold"] == kept["gold"]
    assert set(cut_anew["parseval"]) - set(kept["parseval"]) == {"boundary_f1"}
    assert "gold" not in dp.predict(TREE, [{"units": row["units"], "constituents": []}])[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([TREE, "essay.txt", "--segmenter", TREE], "has no saved segmentation probe"),
        ([SEGMENTATION, "essay.txt", "--segmenter", SEGMENTATION], "this probe is for segmentation"),
        ([SEGMENTATION, "essay.txt", "--out", "t.html"], "can be written as .html"),
        ([TREE, "mine"], "Say which part of it with --split"),
        ([TREE, "mine", "--split", "valid"], "Unknown split"),
        ([TREE, "essay.txt", "--cache", "cache"], "Give its --split too"),
    ],
)
def test_mistakes_get_a_message(words, message, results, dprobe):
    assert message in dprobe("predict", *words).stderr


def test_raw_text_without_a_segmenter_gets_a_message(results):
    shutil.rmtree(SEGMENTATION)
    with pytest.raises(dp.DprobeError, match="is not cut into units, and no segmentation probe"):
        dp.predict(TREE, "essay.txt")
