import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest

from discourse_probe import DprobeError, extract, probe
from discourse_probe.probing import scheduling as sweep
from discourse_probe.tasks import TASKS
from tests.grids import sampled_grid
from tests.rows import sample_rows, write_splits

QUICK = {"epochs": 4, "lr": 0.02, "seeds": 2, "jobs": 1}


@pytest.fixture
def rows():
    return sample_rows("nuclearity", 40)


@pytest.fixture
def data(tiny, tmp_path, rows, built_once):
    folder = tmp_path / "pairs"
    built_once(lambda: extract(f"bert={tiny('bert')}", data=write_splits(Path("pairs"), rows)))
    extract(f"bert={tiny('bert')}", data=folder)  # which tells the cache where the files are now
    return folder


def outcomes(results):
    return [(r.layer, r.seed, r.epoch, r.dev, r.test, r.predictions()) for r in results]


@pytest.mark.parametrize(("protocol", "kind"), sampled_grid(["standard", "paper"], ["linear", "mlp"]))
def test_all_tasks_of_the_sample_run(protocol, kind, device, tiny):
    extract(tiny("bart"), protocol=protocol, limit=8, device=device)
    results = probe(probe=kind, device=device, **QUICK)
    tasks = [*list(TASKS)[:7], "tree"] if protocol == "standard" else list(TASKS)[:7]
    assert [(r.task, r.layer, r.seed) for r in results] == [
        (task, layer, seed) for task in tasks for layer in range(6) for seed in (1, 2)
    ]
    for result in results:
        assert len(result.predictions("dev")) == len(result.predictions("test")) == 8
        assert -1 <= result.test <= 1
        assert any("Demonstration" in note for note in result.notes)


def test_a_learnable_task_is_learned_from_the_right_rows(tiny, tmp_path, rows):
    for split_rows in rows.values():
        for index, row in enumerate(split_rows):
            row["label"] = row["right"] = ("the", "and", "of")[index * index % 5 % 3]
    extract(tiny("gpt2"), data=write_splits(tmp_path / "easy", rows), layers=0)
    assert min(result.test for result in probe(lr=0.02, jobs=1, seeds=2, epochs=60, patience=60)) > 0.85


def test_the_stored_predictions_give_the_stored_score(data, rows):
    for result in probe(**QUICK):
        gold = [row["label"] for row in rows["test"]]
        assert result.test == pytest.approx(fmean(map(str.__eq__, result.predictions(), gold)))
        experiment = json.loads(Path(result.path).with_name("experiment.json").read_text())
        assert [example["gold"] for example in experiment["splits"]["test"]] == gold


@pytest.mark.slow
def test_workers_and_stack_sizes_change_no_result(data, monkeypatch):
    together = outcomes(probe(**QUICK))
    assert outcomes(probe(**QUICK | {"jobs": 2}, results="two")) == together
    assert outcomes(probe(**QUICK, layers=2, results="one layer")) == together[4:6]
    monkeypatch.setattr(sweep, "CPU_STACK_BYTES", 1)
    assert outcomes(probe(**QUICK, results="small")) == together


def test_results_are_reused_and_never_overwritten(data, capsys):
    first = probe(**QUICK)
    stored = {path: path.read_bytes() for path in Path("results").rglob("*.json")}
    assert probe(**QUICK) == first
    probe(**QUICK | {"seeds": 3})
    assert "Reused 8 stored results.\nTrained 4 probes" in capsys.readouterr().err
    folders = {Path(first[0].path).parent}
    changes = {
        "lr": 0.1,
        "epochs": 3,
        "dropout": 0,
        "batch_size": 9,
        "patience": 1,
        "pooling": "cls",
        "limit": 30,
    }
    for name, value in [*changes.items(), ("probe", "mlp")]:
        folders.add(Path(probe(**QUICK | {name: value})[0].path).parent)
    assert len(folders) == 9
    assert all(path.read_bytes() == raw for path, raw in stored.items())


def test_a_damaged_result_is_trained_again(data):
    first = probe(**QUICK)
    path = Path(first[0].path)
    path.write_text(path.read_text().replace('"epoch": ', '"epoch": 9'))
    assert probe(**QUICK) == first


def test_test_labels_choose_nothing(data, rows):
    before = probe(**QUICK)
    for row in rows["test"]:
        row["label"] = "unheard of"
    after = probe(data=write_splits(data, rows), **QUICK)
    assert [(r.epoch, r.dev, r.predictions()) for r in after] == [
        (r.epoch, r.dev, r.predictions()) for r in before
    ]
    assert all(result.test == 0 for result in after)
    assert "40 test examples with a label that train lacks" in after[0].notes[0]


def test_edited_texts_are_never_scored_on_old_features(data, rows):
    rows["dev"][0]["left"] = "Something new"
    write_splits(data, rows)
    for named in (None, "pairs", data):
        with pytest.raises(
            DprobeError, match=r"(?s)1 of the examples are new.*dprobe extract --model bert=/"
        ):
            probe(data=named, **QUICK)


def test_a_copied_cache_needs_neither_model_nor_data(tiny, tmp_path, rows):
    model = shutil.copytree(tiny("bert"), tmp_path / "model")
    extract(model, data=write_splits(tmp_path / "pairs", rows))
    expected = outcomes(probe(**QUICK))
    shutil.move("cache", "elsewhere")
    shutil.rmtree("model")
    shutil.rmtree("pairs")
    assert outcomes(probe("model", data="pairs", cache="elsewhere", results="new", **QUICK)) == expected


def test_an_ambiguous_selection_lists_the_choices(data, tiny):
    extract(f"bert={tiny('bert')}", data=data, max_tokens=5)
    assert "tokens:250+250" in probe(**QUICK)[0].signature
    assert "tokens:5+5" in probe(max_tokens=5, **QUICK)[0].signature
    extract(f"bert={tiny('bert')}", data=data, precision="bf16")
    with pytest.raises(DprobeError, match="several forms") as caught:
        probe(**QUICK)
    assert "--precision bf16" in str(caught.value)
    assert "--precision fp32" in str(caught.value)


def test_a_pooling_picks_the_tasks_that_have_it(tiny):
    extract(tiny("bert"), task=["cloze", "ordering"], limit=6)
    assert {result.task for result in probe(pooling="cls", **QUICK)} == {"cloze"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"left": "a", "right": "b", "label": str(n)} for n in range(2)], "too small .* minimum is 5 train"),
        ([{"left": "a", "right": str(n), "label": "x"} for n in range(9)], "minimum is 2 classes"),
        ([{"sentences": ["a", str(n)], "order": [0, 1]} for n in range(9)], "already in order"),
        ([{"units": [f"a {n}"]} for n in range(9)], "no training document has a boundary"),
    ],
)
def test_data_that_cannot_be_learned_from_is_refused(rows, message, tiny, tmp_path):
    extract(tiny("bert"), data=write_splits(tmp_path / "data", rows))
    with pytest.raises(DprobeError, match=message):
        probe()
