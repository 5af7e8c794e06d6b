"""A score is that of the model, data and column that were asked for, whatever else shares their names."""

import contextlib
import json
import multiprocessing
import os
import shutil
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.extraction import encoding
from discourse_probe.prediction.choosing import chosen_probe
from tests.planted_cache import pair_rows, plant
from tests.processes import Child
from tests.reporting.stored import contents
from tests.rows import sample_rows, write_splits
from tests.tiny import make_model

QUICK = {"epochs": 2, "seeds": 1, "jobs": 1, "layers": 1}


@pytest.fixture
def folders(tiny, monkeypatch, no_exhibits):
    """Folders a and b, each with its own ./model and ./data. They share a cache and results."""
    for seed, folder in enumerate("ab"):
        shutil.copytree(tiny("bert"), f"{folder}/model")
        make_model("bert", seed=seed).save_pretrained(f"{folder}/model")
        rows = sample_rows("connective", 12)
        for row in (row for split in rows.values() for row in split):
            row["label"] = folder + row["label"][0]
        write_splits(Path(folder, "data"), rows)
    monkeypatch.setenv("DPROBE_CACHE", os.path.abspath("cache"))
    monkeypatch.setenv("DPROBE_RESULTS", os.path.abspath("results"))


@pytest.mark.parametrize("model", ["./model", "model", "model=./model"])
def test_another_folders_model_of_the_same_name_is_not_taken(model, folders, monkeypatch):
    monkeypatch.chdir("a")
    dp.extract("./model", task="cloze", limit=6)
    dp.probe(**QUICK)
    monkeypatch.chdir("../b")
    with pytest.raises(dp.DprobeError, match=r"Its model has other weights, from .*a/model"):
        dp.probe(model, **QUICK)
    for command in (dp.report, dp.compare, dp.remove_cached):
        with pytest.raises(dp.DprobeError, match="no such"):
            command(model=model)


def test_both_folders_keep_their_features_and_a_copy_finds_them(folders):
    commits = {}
    for folder in "ab":
        with contextlib.chdir(folder):
            commits[folder] = dp.extract("./model", task="cloze", limit=6)[0].commit
    shutil.copytree("a/model", "c/model")
    for folder, weights in ("aa", "bb", "ca"):
        with contextlib.chdir(folder):
            assert [result.commit for result in dp.probe("./model", **QUICK)] == [commits[weights]]
    assert sorted(line["model"] for line in dp.list_cache()) == ["b/model", "model"]


def test_a_name_for_a_hub_id_does_not_find_other_weights(tiny):
    dp.extract(f"m={tiny('bert')}", task="cloze", limit=6)
    with pytest.raises(dp.DprobeError, match="Its m has other weights"):
        dp.probe("m=owner/other", **QUICK)


def test_another_folders_data_of_the_same_name_is_not_taken(folders, monkeypatch):
    monkeypatch.chdir("a")
    dp.extract("./model", data="data")
    dp.probe(**QUICK)
    monkeypatch.chdir("../b")
    with pytest.raises(dp.DprobeError, match="has no features for that"):
        dp.probe(data="data", **QUICK)
    with pytest.raises(dp.DprobeError, match="no such results with --data"):
        dp.report(data="./data")


@pytest.mark.parametrize(
    ("model", "data"), [("./model", "./data"), pytest.param("m=./model", "d=./data", marks=pytest.mark.slow)]
)
def test_jobs_that_run_at_once_each_get_their_own_answer(model, data, folders, monkeypatch):
    """Both choose their names before either has stored anything, and both extract before either probes."""

    def job(folder, **options):
        with contextlib.chdir(folder):
            done = dp.run(model=model, data=data, out="../report", **QUICK, **options)
        assert not done.left_out
        return [(result.commit, result.test, result.predictions()) for result in done.results]

    alone = [job(folder, cache="own-cache", results="own-results") for folder in "ab"]
    together, real = multiprocessing.Barrier(2), encoding.encode

    def in_step(*arguments):
        together.wait(60)
        done = real(*arguments)
        together.wait(60)
        return done

    monkeypatch.setattr(encoding, "encode", in_step)
    jobs = [Child(lambda folder=folder: job(folder)) for folder in "ab"]
    assert [job.answer() for job in jobs] == alone
    assert alone[0] != alone[1]
    assert len(dp.list_results()) == 2
    if (
        "=" not in model
    ):  # names that nobody chose have given way, so both are current and can be probed again
        assert len(Path("report/tables/scores.csv").read_text().splitlines()) == 1 + 2 * 2
        for folder, [(commit, *_)] in zip("ab", alone, strict=True):
            with contextlib.chdir(folder):
                [result] = dp.probe(model, data=data, **QUICK)
            assert (result.commit, result.predictions()[0][0]) == (commit, folder)


def test_regression_is_announced_only_for_a_path(tiny, dprobe):
    Path("t.csv").write_text("text,label\n" + "".join(f"text {n},{n / 2}\n" for n in range(60)))
    extract = ("extract", "--model", tiny("bert"), "--layers", 1)
    probe = ("probe", "--epochs", 1, "--seeds", 1, "--jobs", 1)
    dprobe(*extract, "--data", "t.csv", "--regression")
    for words in (probe, (*probe, "--data", "t"), (*extract, "--data", "t")):
        done = dprobe(*words)
        assert (done.exit_code, "--regression" in done.stderr) == (0, False)
    for words in (probe, extract):
        assert "with --regression" in dprobe(*words, "--data", "t.csv").stderr


def test_a_remembered_option_is_named_whenever_it_is_used(tiny, dprobe):
    rows = "".join(f"é {n},b {n},{'xy'[n % 2]},{'pq'[n // 2 % 2]}\n" for n in range(60))
    Path("t.csv").write_text("left,right,label,other\n" + rows, encoding="cp1252")
    extract = ("extract", "--model", tiny("bert"), "--data", "t.csv", "--layers", 1)
    assert "as before" not in dprobe(*extract, "--column", "label=other", "--encoding", "cp1252").stderr
    probe = ("probe", "--epochs", 1, "--seeds", 1, "--jobs", 1)
    for words in (extract, probe, (*probe, "--data", "t.csv"), ("data", "show", "t.csv")):
        assert "with --column label=other --encoding cp1252" in dprobe(*words).stderr
    dprobe(*extract, "--column", "label=label")
    assert {example["label"] for example in dp.load_examples(tiny("bert"), "pair")} == {"x", "y"}
    assert "--column has no effect on sample" in dprobe(*extract[:3], "--limit=1", "--column=label=a").stderr


@pytest.mark.parametrize("layer_0", [0, 8], ids=["a tie", "better"])
def test_every_command_takes_the_same_best_layer(layer_0, tiny, tokenizer_of):
    plant(
        f"m={tiny('bert')}", tokenizer_of("wordpiece"), [layer_0 or 30, 0, 30 * (not layer_0), 0], pair_rows()
    )
    options = {"epochs": 40, "lr": 0.05, "seeds": 1, "jobs": 1, "dropout": 0, "save_probe": True}

    def choices(layers):
        [in_table] = [result for result in dp.probe(layers=layers, **options) if result.best]
        [sheet] = [item for item in contents() if item.name == ["best-layers"]]
        in_report = sheet.rows[0][sheet.columns.index("layer")]
        return {
            in_table.layer,
            in_report,
            dp.compare()[0].first["layer"],
            *chosen_probe(Path("results")).layers,
        }

    assert choices(2) == {2}
    dev = [
        json.loads(path.read_text())["scores"]["dev"]
        for path in sorted(Path("results").rglob("layer-*.json"))
    ]
    assert (dev[0] == dev[1]) == (not layer_0)
    assert choices("0,2") == ({0} if layer_0 else {2})


def test_a_file_name_that_is_not_utf_8_is_shown_by_its_codes(tiny, dprobe):
    name = os.fsdecode(b"caf\xe9")
    rows = sample_rows("connective", 200)["train"]
    Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    done = dprobe(
        "run", "--model", tiny("bert"), "--data", f"{name}.jsonl", "--layers=1", "--epochs=1", "--jobs=1"
    )
    assert done.exit_code == 0
    assert "caf%e9" in Path("report/report.html").read_text()
    Path("trees").mkdir()
    Path(f"trees/{name}.dis").write_text("( Root (text _!a_!) )")
    assert dp.add_data("trees", "trees", task="segmentation")
    assert '"doc": "caf%e9"' in "".join(path.read_text() for path in Path("cache/datasets").rglob("*.jsonl"))
