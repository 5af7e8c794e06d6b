"""Saved probes with an erasure, with test folds, and with a mix on trees."""

import json
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import discourse_probe as dp
from discourse_probe.probing.exact.ridge import Ridge as OurRidge
from discourse_probe.store.catalog import Catalog
from discourse_probe.store.saved_probes import load_probe, save_probe
from discourse_probe.tasks import get_shape
from tests.planted_cache import pair_rows
from tests.probing.pairings import best_pairings
from tests.rows import SPLITS, sample_rows, write_splits

SAVING = {"save_probe": True, "jobs": 1}
STEPS = {"epochs": 2, "lr": 0.02, "seeds": 1}


def dataset(task):
    if task in ("classes", "numbers"):
        rows, rng = pair_rows((45, 15, 15)), random.Random(0)
        if task == "classes":
            rows["train"][0]["label"] = "once"  # which one fold's train lacks
        for row in (row for split in SPLITS for row in rows[split] if task == "numbers"):
            row["label"] = rng.gauss(50, 10) + 20 * (row["label"] == "x")
    else:
        rows = sample_rows(task, 8)
    for split in SPLITS:
        for number, row in enumerate(rows[split]):
            row["genre"] = ("news", "bio")[number % 2]
    return rows


@pytest.fixture
def model(tiny, built_once):
    def build():
        for task in ("classes", "numbers", "tree", "ordering", "segmentation"):
            dp.add_data(task, write_splits(Path(task), dataset(task)), regression=task == "numbers")
            dp.extract(tiny("bert"), data=task, task="tree" if task == "tree" else None, layers="1-2")

    built_once(build)
    return tiny("bert")


def predictions(path, task, count=None):
    return [record["prediction"] for record in dp.predict(path, dataset(task)["test"][:count], jobs=1)]


def format_of(path):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["dprobe"])["format"]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("classes", {"probe": "ridge", "layers": 2, "folds": 2}),
        ("classes", {"probe": "mlp", "mix": True, **STEPS}),
        ("numbers", {"probe": "ridge", "layers": 2}),
        ("tree", {"task": "tree", "mix": True, **STEPS}),
        ("tree", {"task": "tree", "probe": "logistic", "layers": 2, "folds": 2, "penalty": [10, 100]}),
    ],
)
def test_a_saved_erasure_gives_the_stored_predictions(task, options, model):
    for result in dp.probe(data=task, erase="genre", **options, **SAVING)[-2:]:
        expected = result.predictions()
        records = dp.predict(result.probe_file, dataset(task)["test"])
        assert [record["prediction"] for record in records] == (
            pytest.approx(expected, abs=0.1) if task == "numbers" else expected
        )
        saved = load_probe(Path(result.probe_file))
        weights = {name: array for name, array in saved.weights.items() if "eraser" not in name}
        save_probe(Path("unerased"), replace(saved, weights=weights))
        assert dp.predict("unerased", dataset(task)["test"]) != records
        assert format_of(result.probe_file) == 2


def test_a_plain_probe_keeps_the_first_format_and_a_later_format_is_refused(model, monkeypatch):
    *_, result = dp.probe(data="classes", mix=True, **STEPS, **SAVING)
    assert format_of(result.probe_file) == 1
    saved = load_probe(Path(result.probe_file))
    with monkeypatch.context() as patch:
        patch.setattr("discourse_probe.store.saved_probes.PROBE_FORMAT", 99)
        save_probe(Path("later"), replace(saved, weights={**saved.weights, "unknown": np.ones(1)}))
    with pytest.raises(dp.DprobeError, match="Upgrade dprobe"):
        dp.predict("later", dataset("classes")["test"])


def fold_models(model, task, result, estimator):
    """scikit-learn's model of each test fold, on the examples that are neither its test nor its dev."""
    options = {"data": task, "layer": 2}
    features = np.concatenate([dp.load_features(model, "pair", split=split, **options) for split in SPLITS])
    labels = np.array([row["label"] for split in SPLITS for row in dataset(task)[split]])
    stored = json.loads(Path(result.path).with_name("experiment.json").read_text())
    for fold in range(result.test_folds):
        train = np.ones(len(labels), dtype=bool)
        for split in ("dev", "test"):
            train[np.array(stored["used"][split])[np.equal(stored["fold_of"][split], fold)]] = False
        yield make_pipeline(StandardScaler(), estimator).fit(features[train], labels[train]), features[-15:]


def test_test_folds_average_their_probabilities_though_their_labels_differ(model, dprobe):
    words = ["--data", "classes", "--probe", "logistic", "--penalty", 10, "--layers", 2, "--jobs", 1]
    assert dprobe("probe", *words, "--test-folds", 3, "--save-probe").exit_code == 0
    [result] = dp.load_results()
    labels, expected, label_counts = ["once", "x", "y", "z"], np.zeros((15, 4)), set()
    for fitted, test in fold_models(model, "classes", result, LogisticRegression(C=0.1, tol=1e-8)):
        expected[:, np.isin(labels, fitted.classes_)] += fitted.predict_proba(test) / 3
        label_counts.add(len(fitted.classes_))
    assert label_counts == {3, 4}
    records = dp.predict("results", dataset("classes")["test"])
    ours = [[record["probabilities"][label] for label in labels] for record in records]
    np.testing.assert_allclose(ours, expected, atol=2e-3)
    assert [record["prediction"] for record in records] == [labels[best] for best in np.argmax(ours, axis=1)]
    assert format_of(result.probe_file) == 2


def test_test_folds_average_their_numbers(model):
    [result] = dp.probe(data="numbers", probe="ridge", penalty=10, layers=2, test_folds=3, **SAVING)
    by_fold = [fitted.predict(test) for fitted, test in fold_models(model, "numbers", result, Ridge(10))]
    np.testing.assert_allclose(predictions(result.probe_file, "numbers"), np.mean(by_fold, axis=0), atol=0.05)


def predictions_by_fold(result, task, count=None):
    saved = load_probe(Path(result.probe_file))
    for labels, arrays in saved.folds():
        save_probe(Path("fold"), replace(saved, labels=labels, weights=arrays, fold_labels=None))
        yield predictions("fold", task, count)


def test_the_crfs_of_test_folds_vote_on_each_boundary(model):
    options = {"probe": "crf", "layers": 2, "test_folds": 3, "epochs": 4, "lr": 0.05, "seeds": 1}
    [result] = dp.probe(data="segmentation", **options, **SAVING)

    def boundaries(documents):
        return [
            (number, end)
            for number, units in enumerate(documents)
            for end in np.cumsum(list(map(len, units))).tolist()
        ]

    votes = Counter()
    for documents in predictions_by_fold(result, "segmentation"):
        votes.update(boundaries(documents))
    assert set(votes.values()) == {1, 2, 3}
    majority = sorted(boundary for boundary, count in votes.items() if count > 1)
    assert boundaries(predictions(result.probe_file, "segmentation")) == majority


@pytest.mark.parametrize(("task", "kind"), [("tree", "linear"), ("ordering", "linear"), ("ordering", "crf")])
def test_each_fold_repeats_its_stored_answers_and_folds_that_agree_give_theirs(task, kind, model):
    *_, result = dp.probe(data=task, task=task, probe=kind, mix=True, test_folds=2, **STEPS, **SAVING)
    by_fold = list(predictions_by_fold(result, task, 6))  # one fold has too few places for the seventh order
    fold_of = json.loads(Path(result.path).with_name("experiment.json").read_text())["fold_of"]["test"][-8:-2]
    assert [by_fold[fold][place] for place, fold in enumerate(fold_of)] == result.predictions()[-8:-2]
    assert list(map(len, predictions(result.probe_file, task))) == list(map(len, result.predictions()[-8:]))
    saved = load_probe(Path(result.probe_file))
    twice = {name: saved.weights["1" + name[1:]] for name in saved.weights}
    save_probe(Path("twice"), replace(saved, weights=twice, fold_labels=[saved.fold_labels[1]] * 2))
    assert predictions("twice", task, 6) == by_fold[1]


def mixed_trees(model, split, weights):
    """Each tree of a split, with the mixed features and the lengths of its units."""
    catalog = Catalog(Path("cache"))
    [entry] = [entry for entry in catalog.entries() if entry.task == "tree"]
    layers = dp.load_features(model, "tree", split=split, layers=[1, 2])
    scaled = ((layers - weights["mean"][:, None]) / weights["scale"][:, None]).astype(np.float16)
    lines = iter(np.tensordot(softmax(weights["mix"][0]), scaled, 1))
    for row in dataset("tree")[split]:
        lengths = catalog.index(entry)[entry.example_key(get_shape("tree").reading.parse(row))]["lengths"]
        yield row["constituents"], np.array([next(lines) for _ in lengths]), np.array(lengths)


def children(units, lengths, tree):
    means, firsts, _ = np.hsplit(units, 3)
    for gap, (start, end, *_) in enumerate(tree):
        sides = (slice(start, gap + 1), slice(gap + 1, end))
        pooled = [np.average(means[side], axis=0, weights=lengths[side]) for side in sides]
        yield np.concatenate([*pooled, firsts[start], firsts[gap + 1]])


def test_a_mix_labels_its_trees_as_scikit_learn_does_on_the_mixed_features(model, monkeypatch):
    monkeypatch.setattr(OurRidge, "usual_penalties", staticmethod(lambda *_: [30.0]))
    results = dp.probe(data="tree", task="tree", mix=True, **STEPS | {"seeds": 2}, **SAVING)
    for result in results[-2:]:
        weights, nodes, labels = load_file(result.probe_file), [], []
        for tree, units, lengths in mixed_trees(model, "train", weights):
            nodes += children(units, lengths, tree)
            labels += [node[2:] for node in tree]
        labellers = [
            make_pipeline(StandardScaler(), RidgeClassifier(30)).fit(nodes, column)
            for column in np.transpose(labels)
        ]
        for (_, units, lengths), tree in zip(
            mixed_trees(model, "test", weights), result.predictions(), strict=True
        ):
            expected = best_pairings(labellers, labels, list(children(units, lengths, tree)))
            assert [node[2:] for node in tree] == expected
        assert (result.layer, "full_f1" in result.scores["test"]) == (None, True)
        assert predictions(result.probe_file, "tree") == result.predictions()
        assert format_of(result.probe_file) == 2
