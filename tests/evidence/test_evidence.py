"""Grids, mixes, controls, codes and statistics, through ``probe``."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix, f1_score

from discourse_probe import DprobeError, extract, load_examples, probe
from discourse_probe.studies.sweep import Sweep
from tests.grids import sampled_grid
from tests.planted_cache import LABELS, WORDS, pair_rows, plant
from tests.rows import sample_rows, write_splits

QUICK = {"epochs": 8, "lr": 0.02, "seeds": 2, "jobs": 1}


@pytest.fixture
def planted(tiny, tokenizer_of):
    return lambda *arguments, **options: plant(
        f"m={tiny('bert')}", tokenizer_of("wordpiece"), *arguments, **options
    )


def by_layer(results):
    return {
        layer: [r for r in results if r.layer == layer] for layer in dict.fromkeys(r.layer for r in results)
    }


def test_the_sweep_the_mix_and_mdl_find_the_planted_layer(planted):
    planted([0, 0, 4, 0])
    layers = by_layer(probe(mix=True, mdl=True, batch_size=16, dropout=0, **QUICK | {"epochs": 20}))
    assert [layer for layer, results in layers.items() if results[0].best] == [2]
    assert not any(layers[layer][0].like_best for layer in range(4))
    for result in layers[None]:
        assert result.mix["weights"][2] > 0.6
        assert sum(result.mix["weights"]) == pytest.approx(1)
        assert result.mix["centre_of_gravity"] == pytest.approx(np.dot(result.mix["weights"], range(4)))
    for layer, results in layers.items():
        for result in results:
            assert result.mdl["uniform_bits"] == pytest.approx(200 * math.log2(3))
            assert result.mdl["compression"] > 1.3 if layer in (2, None) else result.mdl["compression"] < 1.03
        score = fmean(result.test for result in results)
        assert score > 0.9 if layer in (2, None) else score < 0.47


@pytest.mark.slow
def test_on_noise_scores_are_at_chance_and_the_test_rejects_at_its_level(planted):
    """Each layer against the best, on 40 sets of labels that have nothing to do with the features."""
    rows, rng = pair_rows((30, 20, 150)), np.random.default_rng(0)
    planted([0, 0, 0, 0], rows)
    sweeps = []
    for _ in range(40):
        for row in (row for split_rows in rows.values() for row in split_rows):
            row["label"] = str(rng.choice(LABELS))
        sweeps.append(probe(data=write_splits(Path("pairs"), rows), **QUICK | {"epochs": 2, "seeds": 1}))
    results = [result for sweep in sweeps for result in sweep]
    assert fmean(result.test for result in results) == pytest.approx(1 / 3, abs=0.01)
    assert (
        fmean(low < 1 / 3 < high for low, high in (r.intervals["test"]["accuracy"] for r in results)) > 0.89
    )
    assert sum(any(not (r.best or r.like_best) for r in sweep) for sweep in sweeps) <= 5


def test_test_labels_choose_no_epoch_layer_or_setting(planted, brief_codes):
    rows = pair_rows()
    planted([0.5, 1, 1.1, 0.9], rows)
    options = QUICK | {"lr": "0.003,0.03", "weight_decay": [0, 1], "probe": "mlp", "hidden": [2, 8]}

    def run():
        return probe(data=write_splits(Path("pairs"), rows), mix=True, mdl=True, control=True, **options)

    def choices(result):
        chosen = (result.epoch, result.best, result.settings, result.grid, result.mix, result.mdl)
        return *chosen, result.predictions(), result.control["test"], result.baselines["bag_of_words"]["dev"]

    before = run()
    for row in rows["test"]:
        row["label"] = LABELS[LABELS.index(row["label"]) - 1]
    after = run()
    assert list(map(choices, after)) == list(map(choices, before))
    assert fmean(result.test for result in after) < fmean(result.test for result in before) - 0.1
    assert len({json.dumps(result.settings) for result in before}) > 1


def test_a_grid_gives_each_layer_the_single_run_that_is_best_on_dev(planted):
    planted([0.5, 1, 2, 0.7])
    won = by_layer(probe(**QUICK | {"lr": "0.03,0.001", "weight_decay": "0,3"}))
    singles = [
        by_layer(probe(**QUICK | {"lr": lr}, weight_decay=wd, results="apart"))
        for lr in (0.001, 0.03)
        for wd in (0, 3)
    ]
    for layer, results in won.items():
        means = [fmean(result.dev for result in single[layer]) for single in singles]
        assert [point["dev"] for point in results[0].grid] == pytest.approx(means)
        expected = singles[np.argmax(np.round(means, 9))][layer]
        assert [(r.settings, r.epoch, r.test) for r in results] == [
            (r.settings, r.epoch, r.test) for r in expected
        ]
        assert "|lr:0.001,0.03|weight_decay:0.0,3.0|" in results[0].signature


def test_an_interrupted_grid_resumes(planted, monkeypatch, capsys):
    planted([0.5, 1, 2, 0.7])
    options, store, stored = QUICK | {"lr": [0.01, 0.03]}, Sweep.store, []

    def interrupt(self, run, outcome):
        if len(stored) == 5:
            raise KeyboardInterrupt
        stored.append(store(self, run, outcome))

    with monkeypatch.context() as patch:
        patch.setattr(Sweep, "store", interrupt)
        with pytest.raises(KeyboardInterrupt):
            probe(**options)
    resumed = probe(**options)
    assert "Reused 5 stored results.\nTrained 11 probes" in capsys.readouterr().err
    whole = probe(**options, results="undisturbed")
    assert [(r.settings, r.predictions()) for r in resumed] == [(r.settings, r.predictions()) for r in whole]


def test_a_diverging_setting_is_reported_and_spoils_no_other(planted, dprobe, brief_codes):
    planted([0, 0, 4, 0])
    alone = probe(**QUICK, results="alone")
    together = probe(**QUICK | {"lr": [0.02, 1e38]})
    assert [(r.settings, r.predictions()) for r in together] == [(r.settings, r.predictions()) for r in alone]
    words = (
        "probe",
        "--epochs",
        8,
        "--jobs",
        1,
        "--lr",
        "1e300",
        "--control",
        "--mdl",
        "--mix",
        "--breakdown",
    )
    done = dprobe(*words)
    assert (done.exit_code, done.stdout.count(" failed ")) == (0, 10)
    assert "There is no score where a probe failed: layers 0-3." in done.stdout
    assert "15 probes failed" in done.stderr
    records = json.loads(dprobe(*words, "--json").stdout)
    assert {(r["failed"], r["test"], r["best"]) for r in records} == {(True, None, False)}


def test_intervals_average_seeds_first_and_resample_documents(planted):
    rows = pair_rows()
    planted([1, 1, 1, 1], rows)
    results = probe(layers=1, **QUICK | {"seeds": 3, "epochs": 2})
    right = np.mean(
        [np.array(r.predictions()) == [row["label"] for row in rows["test"]] for r in results], axis=0
    )
    theirs = stats.bootstrap([right.reshape(-1, 3).mean(1)], np.mean, method="percentile", rng=0)
    for result in results:
        assert result.intervals["test"]["accuracy"] == pytest.approx(theirs.confidence_interval, abs=0.01)
        assert set(result.intervals["dev"]) == set(result.scores["dev"]) == {"accuracy", "macro_f1"}


def test_the_majority_and_layer_0_are_shown_though_not_asked_for(planted, dprobe):
    rows = pair_rows()
    planted([2, 0, 0, 0], rows, layers=2)
    results = probe(**QUICK)
    assert {(result.layer, result.best) for result in results} == {(2, True)}
    [(commonest, _)] = Counter(row["label"] for row in rows["train"]).most_common(1)
    baselines = results[0].baselines
    assert baselines["majority"]["test"] == fmean(row["label"] == commonest for row in rows["test"])
    assert baselines["layer_0"]["test"] == pytest.approx(fmean(r.test for r in probe(layers=0, **QUICK)))
    table = dprobe("probe", "--epochs", 2, "--jobs", 1).stdout
    assert "majority" in table
    assert "layer 0" in table


def test_a_layer_that_beats_the_best_on_dev_is_marked_but_not_chosen(planted, dprobe):
    """Dev's labels are at odds with the features, so the layer that knows nothing does best there."""
    rows = pair_rows()
    for row in rows["dev"]:
        row["label"] = LABELS[LABELS.index(row["label"]) - 1]
    planted([0, 8, 0, 0], rows)
    table = dprobe(
        "probe", "--layers", "0,1", "--lr", 0.1, "--batch-size", 8, "--epochs", 1, "--jobs", 1
    ).stdout
    assert re.findall(r"^ +(\d) .*\] +([*=+]) ", table, re.M) == [("0", "*"), ("1", "+")]


def test_labels_are_broken_down_as_scikit_learn_does(planted):
    rows = pair_rows()
    rows["test"][0]["label"] = "new/label"
    planted([1, 1, 1, 1], rows)
    gold, labels = [row["label"] for row in rows["test"]], ["new/label", *LABELS]
    for result in probe(layers=1, **QUICK):
        by_label, both = result.breakdown["by_label"], (gold, result.predictions())
        assert result.breakdown["confusion"] == {"labels": labels, "counts": confusion_matrix(*both).tolist()}
        assert [by_label[label]["score"] for label in labels] == pytest.approx(f1_score(*both, average=None))
        assert {label: row["examples"] for label, row in by_label.items()} == Counter(gold)


@pytest.mark.parametrize("task", ["ordering", "nsp"])
def test_orders_and_choices_are_broken_down_by_length(task, tiny):
    extract(tiny("bert"), task=task, layers=1)
    rows = load_examples(tiny("bert"), task, split="test")
    [result] = probe(**QUICK | {"seeds": 1})
    expected = {}
    for row, said in zip(rows, result.predictions(), strict=True):
        score = said == row["answer"] if task == "nsp" else stats.spearmanr(said, row["order"]).statistic
        expected.setdefault(str(len(row["context" if task == "nsp" else "order"])), []).append(score)
    [parts] = result.breakdown.values()
    assert len(parts) > 1
    assert {size: (row["examples"], row["score"]) for size, row in parts.items()} == {
        size: (len(scores), pytest.approx(fmean(scores))) for size, scores in expected.items()
    }
    assert result.baselines["chance"]["test"] == (0.25 if task == "nsp" else 0)


def word_rows(shape, count, rng):
    """Each deciding text is one word, so layer 0 shows its type. The real answers are at random."""
    rows = []
    for _ in range(count):
        words = rng.choice(WORDS[:8], 3, replace=False).tolist()
        rows.append(
            {
                "pair": {"left": words[0], "right": words[1], "label": str(rng.choice(LABELS))},
                "choice": {"context": ["not"], "candidates": words, "answer": int(rng.integers(3))},
                "order": {"sentences": words, "order": rng.permutation(3).tolist()},
                "units": {
                    "units": [" " + " ".join(rng.choice(WORDS[:8], rng.integers(1, 5))) for _ in range(3)]
                },
            }[shape]
        )
    return rows


@pytest.mark.parametrize("shape", ["pair", "choice", "order", "units"])
def test_a_control_can_be_memorised_from_word_types(shape, tiny):
    rng = np.random.default_rng(0)
    splits = {split: word_rows(shape, 150, rng) for split in ("train", "dev", "test")}
    extract(tiny("llama"), data=write_splits(Path("words"), splits), layers=0)
    options = {"probe": "mlp", "hidden": 32, "batch_size": 32, "dropout": 0, "epochs": 15, "patience": 15}
    for result in probe(control=True, **QUICK | options):
        assert result.control["test"] > 0.85
        assert result.test < 0.5
        assert result.baselines["bag_of_words"]["test"] < 0.5
        assert result.control["selectivity"] == pytest.approx(result.test - result.control["test"])
        assert result.control["intervals"]["selectivity"][1] < 0
    answers = json.loads(Path(result.path).with_name("control.json").read_text())["test"]
    assert len(set(map(str, answers))) > 2
    if shape == "pair":
        assert len({(row["right"], label) for row, label in zip(splits["test"], answers, strict=True)}) == 8


@pytest.mark.parametrize("shape", ["pair", "choice", "order", "units"])
def test_the_bag_of_words_learns_what_words_give_away(shape, tiny):
    rng = np.random.default_rng(0)
    splits = {split: word_rows(shape, 60, rng) for split in ("train", "dev", "test")}
    for row in (row for split_rows in splits.values() for row in split_rows):
        if shape == "pair":
            row["label"] = str(row["left"] < "m")
        elif shape == "choice":
            row["context"] = [row["candidates"][row["answer"]]]
        elif shape == "order":
            row["sentences"] = [f"{text} {WORDS[10 + n]}" for text, n in zip(*row.values(), strict=True)]
        else:
            row["units"] = [unit + "." for unit in row["units"]]
    extract(tiny("bert"), data=write_splits(Path("words"), splits), layers=0)
    assert probe(control=True, **QUICK | {"epochs": 1})[0].baselines["bag_of_words"]["test"] > 0.97


@pytest.mark.parametrize(("protocol", "kind"), sampled_grid(["standard", "paper"], ["linear", "crf"]))
def test_every_analysis_runs_on_every_shape_and_is_reused(protocol, kind, device, tiny, dprobe, brief_codes):
    tasks = [word for task in ("nsp", "ordering", "relation", "segmentation") for word in ("--task", task)]
    dprobe("extract", "--model", tiny("t5"), *tasks, "--limit", 6, "--layers", "2-3", "--protocol", protocol)
    words = ("probe", "--probe", kind, "--epochs", 2, "--jobs", 1, "--seeds", 2, "--device", device)
    first, again = (dprobe(*words, "--mix", "--control", "--mdl", "--breakdown") for _ in range(2))
    for text in ("Centre of gravity", "selectivity", "compression", "on test, as a mean over seeds"):
        assert first.stdout.count(text) == {"linear": 4, "crf": 2}[kind]
    assert "failed" not in first.stdout
    assert (again.stdout, "Trained" in again.stderr) == (first.stdout, False)


@pytest.mark.parametrize(
    ("kind", "protocol"),
    [("linear", "standard"), pytest.param("linear", "paper", marks=pytest.mark.slow), ("crf", "standard")],
)
def test_longer_test_orders_change_no_training(kind, protocol, tiny):
    rng = np.random.default_rng(0)
    rows = {split: word_rows("order", 20, rng) for split in ("train", "dev", "test")}
    extract(tiny("bert"), data=write_splits(Path("short"), rows), protocol=protocol)
    rows["test"][0] = {"sentences": WORDS[:6], "order": [5, 4, 3, 2, 1, 0]}
    extract(tiny("bert"), data=write_splits(Path("long"), rows), protocol=protocol)
    short, long = (probe(data=name, probe=kind, **QUICK) for name in ("short", "long"))
    assert [(r.epoch, r.predictions("dev")) for r in long] == [(r.epoch, r.predictions("dev")) for r in short]
    assert sorted(long[0].predictions()[0]) == list(range(6))
    assert "more than train's 3 sentences" in long[0].notes[0]


def test_a_crf_states_its_limit(tiny):
    rows = sample_rows("ordering")
    rows["test"][0] = {"sentences": WORDS[:13], "order": list(range(13))}
    extract(tiny("bert"), data=write_splits(Path("long"), rows), layers=1)
    with pytest.raises(DprobeError, match="at most 12 sentences, and an example has 13"):
        probe(probe="crf")


def test_eval_data_changes_only_the_test_split(planted):
    source, target = pair_rows(), pair_rows(seed=1)
    planted([0, 1, 2, 0], source)
    planted([0, 1, 2, 0], target, "other")
    planted([0, 1, 2, 0], {**source, "test": target["test"]}, "joined")
    across, joined = probe(data="pairs", eval_data="other", **QUICK), probe(data="joined", **QUICK)
    assert {(result.data, result.eval_data) for result in across} == {("pairs", "other")}
    assert [(r.dev, r.test, r.predictions()) for r in across] == [
        (r.dev, r.test, r.predictions()) for r in joined
    ]
    by_data = {result.data: result for result in probe(eval_data="other", **QUICK)}
    assert set(by_data) == {"pairs", "joined"}


def test_eval_data_checks_labels_and_weights(planted, tiny):
    planted([0, 0, 0, 0])
    target = pair_rows(seed=1)
    target["test"][0] |= {"label": "w", "doc": "train3"}
    planted([0, 0, 0, 0], target, "other")
    notes = probe(data="pairs", eval_data="other", **QUICK)[0].notes
    assert "1 test example with a label that train lacks ('w') counted as wrong." in notes
    assert "other has 1 test document named like one in pairs's train or dev split." in notes
    for row in target["test"]:
        row["label"] = row["label"].replace("x", "X")
    with pytest.raises(DprobeError, match=r"labels do not agree: \d+ of the 120 .*'X', 'w'"):
        probe(data="pairs", eval_data=write_splits(Path("other"), target), **QUICK)
    with pytest.raises(DprobeError, match=r"dprobe extract --model m=.* --data absent"):
        probe(data="pairs", eval_data="absent", **QUICK)
    assert {result.eval_data for result in probe(data="pairs", eval_data="pairs", **QUICK)} == {None}
    extract(f"m={tiny('electra')}", data="other")
    with pytest.raises(DprobeError, match=r"the name now stands for .*electra"):
        probe(data="pairs", eval_data="other", **QUICK)
