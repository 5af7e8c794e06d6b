"""Ridge and logistic through the public functions, and the options for small or skewed data."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import discourse_probe as dp
from discourse_probe.probing import scheduling
from discourse_probe.probing.exact.lines import StreamedLines
from tests.planted_cache import pair_rows, plant
from tests.rows import SPLITS, sample_rows, write_splits

EXACT = ("ridge", "logistic")


@pytest.fixture
def planted(tiny, tokenizer_of, built_once):
    built_once(lambda: plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 0, 3, 0]))


@pytest.fixture
def skewed(tiny, tokenizer_of, built_once):
    """One label has about eight in ten of the examples, and the signal is weak."""

    def build():
        rows = pair_rows((700, 400, 400))
        for split in SPLITS:
            rows[split] = [row for n, row in enumerate(rows[split]) if row["label"] == "x" or n % 8 == 0]
        plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 1, 0.8, 0.6], rows, layers=[1, 2, 3])

    built_once(build)


def features_and_labels(split, layer):
    labels = [example["label"] for example in dp.load_examples("m", "pair", split=split)]
    return dp.load_features("m", "pair", split=split, layer=layer), labels


def answers_of(estimator, layer, split="test"):
    fitted = make_pipeline(StandardScaler(), estimator).fit(*features_and_labels("train", layer))
    return fitted.predict(features_and_labels(split, layer)[0]).tolist()


def one_map(width, outputs):
    return torch.nn.Linear(width, outputs)


@pytest.mark.parametrize("kind", [pytest.param("ridge", marks=pytest.mark.slow), "logistic"])
def test_an_exact_probe_finds_the_layer_with_all_its_evidence(kind, planted):
    results = dp.probe(probe=kind, control=True, mdl=True, jobs=1)
    assert [(result.layer, result.best) for result in results] == [(n, n == 2) for n in range(4)]
    noise, signal = results[1:3]
    theirs = RidgeClassifier(signal.penalty) if kind == "ridge" else LogisticRegression(C=1 / signal.penalty)
    assert signal.predictions() == answers_of(theirs, 2)
    assert signal.control["selectivity"] > 0.3
    assert noise.mdl["compression"] < 1.05
    assert signal.mdl["compression"] > 1.5
    [comparison] = dp.compare(layers=[1, 2])
    assert comparison.significant
    assert abs(comparison.difference) == pytest.approx(signal.test - noise.test)
    dp.report()
    assert kind in Path("report/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("task", ["nsp", "ordering", "relation", "segmentation"])
def test_a_saved_probe_predicts_the_stored_answers(task, tiny):
    rows = sample_rows(task, {"segmentation": 5, "nsp": 10}.get(task, 20))
    dp.extract(tiny("bert"), data=write_splits(Path("rows"), rows), task=task, layers=2)
    if task == "segmentation":
        rows["test"] = [{"text": "".join(row["units"])} for row in rows["test"]]
    for result in dp.probe(probe=list(EXACT), penalty=30, save_probe=True, jobs=1):
        predicted = [row["prediction"] for row in dp.predict(result.probe_file, rows["test"])]
        if task == "segmentation":
            assert [len(units) - 1 for units in predicted] == list(map(len, result.predictions()))
        else:
            assert predicted == result.predictions()


@pytest.mark.parametrize("task", ["relation", "segmentation"])
def test_a_streamed_layer_gives_the_same_answers(task, tiny, monkeypatch):
    dp.extract(tiny("bert"), task=task, limit=40 if task == "relation" else 5, layers=2)
    made, make = [], StreamedLines.__init__
    monkeypatch.setattr(StreamedLines, "__init__", lambda *arguments: made.append(make(*arguments)))
    for folds in (0, 2):
        options = {"probe": list(EXACT), "penalty": [10, 1000], "folds": folds, "jobs": 1}
        held = [(result.penalty, result.predictions()) for result in dp.probe(**options)]
        with monkeypatch.context() as patch:
            patch.setattr(scheduling, "feature_bytes", lambda job, layer: 10**15)
            streamed = dp.probe(results="streamed", **options)
        assert [(result.penalty, result.predictions()) for result in streamed] == held
        assert len(made) >= len(EXACT)
        made.clear()


@pytest.mark.slow
def test_on_a_cpu_they_do_not_import_torch(planted):
    program = (
        "import sys, discourse_probe as dp\n"
        "for kind in ('ridge', 'logistic'):\n"
        "    dp.probe(probe=kind, device='cpu', jobs=1, folds=2, mdl=True, save_probe=True, layers=2)\n"
        "print('torch' in sys.modules)"
    )
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert finished.stdout == "False\n"


@pytest.mark.slow
def test_workers_give_what_one_process_does(planted):
    alone, shared = (dp.probe(probe="logistic", jobs=jobs, results=f"by{jobs}") for jobs in (1, 2))
    assert [result.predictions() for result in alone] == [result.predictions() for result in shared]


def test_train_sizes_give_a_learning_curve(planted):
    results = dp.probe(probe="ridge", train_size=[10, 40, 5000], layers=2, jobs=1)
    assert [(result.train_size, result.examples["train"]) for result in results] == [
        (10, 10),
        (40, 40),
        (200, 200),
    ]
    assert results[0].test < results[1].test < results[2].test
    [whole] = dp.probe(probe="ridge", layers=2, jobs=1, results="whole")
    assert results[2].predictions() == whole.predictions()
    curves = [line for axes in dp.plot(results).axes for line in axes.lines]
    points = [(result.train_size, result.test) for result in results]
    assert points in [list(zip(*line.get_data(), strict=True)) for line in curves]
    dp.report()
    assert list(Path("report").rglob("*learning*.pdf"))


def test_select_makes_dev_maximise_another_metric(skewed):
    penalties, dev = [1, 30, 300, 10_000], features_and_labels("dev", 1)[1]
    options = {"probe": "logistic", "penalty": penalties, "jobs": 1}
    usual, selected = dp.probe(**options), dp.probe(select="macro_f1", **options)
    for by_accuracy, by_f1 in zip(usual, selected, strict=True):
        estimators = [LogisticRegression(C=1 / penalty, tol=1e-8) for penalty in penalties]
        answers = [answers_of(estimator, by_f1.layer, "dev") for estimator in estimators]
        assert by_accuracy.dev == pytest.approx(max(accuracy_score(dev, tried) for tried in answers))
        best_f1 = max(f1_score(dev, tried, average="macro") for tried in answers)
        assert by_f1.scores["dev"]["macro_f1"] == pytest.approx(best_f1)
    assert [result.penalty for result in usual] != [result.penalty for result in selected]
    assert "macro_f1" in selected[0].signature


@pytest.mark.parametrize(
    "options",
    [
        {"probe": "logistic", "penalty": 1},
        {"probe": LogisticRegression(), "seeds": 1},
        {"probe": "linear", "seeds": 1, "epochs": 12, "lr": 0.05, "dropout": 0, "select": "macro_f1"},
        {"probe": one_map, "seeds": 1, "epochs": 12, "lr": 0.05, "dropout": 0, "select": "macro_f1"},
    ],
    ids=["logistic", "estimator", "linear", "module"],
)
def test_balanced_class_weights_predict_as_scikit_learns_do(options, skewed):
    [result] = dp.probe(class_weight="balanced", layers=1, jobs=1, **options)
    ours = np.array(result.predictions())
    balanced = np.mean(ours == answers_of(LogisticRegression(class_weight="balanced"), 1))
    unweighted = np.mean(ours == answers_of(LogisticRegression(), 1))
    assert balanced > unweighted + 0.1
