"""Choosing by cross-validation, and testing every document once."""

import functools
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import discourse_probe as dp
from discourse_probe.config.validation import Validation
from discourse_probe.experiments.cross_validation import divide
from discourse_probe.results.folders import TRAINED_BASELINES
from discourse_probe.statistics.jackknife import Jackknife
from discourse_probe.statistics.permutation import permutation_test
from discourse_probe.tasks.pair import Pair
from tests.grids import sampled_grid
from tests.planted_cache import LABELS, pair_rows, plant
from tests.rows import SPLITS, write_splits

ROWS = pair_rows()
ALL_ROWS = [row for split in SPLITS for row in ROWS[split]]
PROBES = {
    "ridge": {"probe": "ridge"},
    "logistic": {"probe": "logistic"},
    "linear": {"probe": "linear", "seeds": 1, "epochs": 3, "lr": [0.003, 0.1]},
    "estimator": {"probe": LogisticRegression(), "seeds": 1},
}


@pytest.fixture
def planted(tiny, tokenizer_of, built_once):
    """Layers 1 and 2 are about as good, so that folds disagree."""
    built_once(lambda: plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 1.5, 1.5, 0]))


def examples_of(rows):
    return {split: [Pair(**row) for row in rows[split]] for split in SPLITS}


@functools.cache
def planted_features(layer):
    return np.concatenate([dp.load_features("m", "pair", split=split, layer=layer) for split in SPLITS])


def scikit_learn_answers(layer, penalty, train, scored):
    features = planted_features(layer)
    labels = np.array([row["label"] for row in ALL_ROWS])
    estimator = make_pipeline(StandardScaler(), RidgeClassifier(penalty))
    return estimator.fit(features[train], labels[train]).predict(features[scored]).tolist()


def with_other_labels(examples):
    """A copy of the dataset in which the examples at these places have labels at random."""
    rng, rows, place = random.Random(1), {}, 0
    for split in SPLITS:
        rows[split] = []
        for row in ROWS[split]:
            rows[split].append(row | {"label": rng.choice(LABELS)} if place in examples else row)
            place += 1
    return write_splits(Path("pairs"), rows)


@pytest.mark.parametrize(("folds", "test_folds"), [(4, None), (None, 5), (3, 4)])
def test_no_document_is_on_two_sides_of_a_cut(folds, test_folds):
    cross_validation = divide(examples_of(ROWS), Validation(folds=folds, test_folds=test_folds))
    tested = []
    for outer_fold in cross_validation.outer_folds:
        tested += outer_fold.final.test.tolist()
        test = {ALL_ROWS[example]["doc"] for example in outer_fold.final.test}
        assert not test & {ALL_ROWS[example]["doc"] for example in outer_fold.final.train}
        for cut in outer_fold.choosing:
            train, dev = ({ALL_ROWS[example]["doc"] for example in side} for side in (cut.train, cut.dev))
            assert len(train) > len(dev) > 0
            assert (train & dev) | (train & test) | (dev & test) == set()
        if folds:
            assert outer_fold.dev.tolist() == outer_fold.final.train.tolist()
    assert sorted(tested) == list(range(0 if test_folds else 280, 400))


def test_folds_predict_what_scikit_learn_would_fold_by_fold_and_then_on_all(planted):
    [result] = dp.probe(probe="ridge", folds=4, layers=2, jobs=1)
    [outer_fold] = divide(examples_of(ROWS), Validation(folds=4)).outer_folds
    expected = np.empty(280, dtype=object)
    for cut in outer_fold.inner_folds:
        expected[cut.dev] = scikit_learn_answers(2, result.penalty, cut.train, cut.dev)
    assert result.predictions("dev") == expected.tolist()
    assert result.dev == pytest.approx(np.mean(expected == [row["label"] for row in ALL_ROWS[:280]]))
    assert result.predictions() == scikit_learn_answers(2, result.penalty, range(280), range(280, 400))
    assert result.examples == {"train": 280, "dev": 280, "test": 120}


def test_test_folds_pool_what_scikit_learn_would_predict_with_each_folds_choices(planted):
    results = dp.probe(probe="ridge", test_folds=5, jobs=1)
    by_layer = {result.layer: result for result in results}
    [best] = [result for result in results if result.best]
    labels, nested = np.array([row["label"] for row in ALL_ROWS]), np.empty(400, dtype=object)
    for fold, outer_fold in enumerate(divide(examples_of(ROWS), Validation(test_folds=5)).outer_folds):
        train, dev, test = outer_fold.final
        dev_scores = {}
        for layer, result in by_layer.items():
            penalty = result.by_fold[fold]["penalty"]
            assert np.array(result.predictions())[test].tolist() == scikit_learn_answers(
                layer, penalty, train, test
            )
            dev_scores[layer] = np.mean(labels[dev] == scikit_learn_answers(layer, penalty, train, dev))
        chosen = best.nested["layers"][fold]
        assert dev_scores[chosen] == max(dev_scores.values())
        nested[test] = np.array(by_layer[chosen].predictions())[test]
    assert set(best.nested["layers"]) == {1, 2}
    assert best.nested["test"] == pytest.approx(np.mean(nested == labels))
    assert any("The test folds chose the layers" in note for note in best.notes)


@pytest.mark.parametrize(("kind", "folds"), sampled_grid(PROBES, [3, None]))
def test_other_test_labels_change_no_choice(kind, folds, planted):
    def choices(results):
        return [(r.best, r.dev, r.penalty, r.epoch, r.settings, r.predictions()) for r in results]

    options = {"folds": folds, "layers": [1, 2], "jobs": 1, **PROBES[kind]}
    before = dp.probe(**options)
    after = dp.probe(data=with_other_labels(range(280, 400)), results="other", **options)
    assert choices(after) == choices(before)
    assert after[0].test < before[0].test - 0.1


@pytest.mark.parametrize(
    ("kind", "folds"),
    [("ridge", 2), pytest.param("logistic", None, marks=pytest.mark.slow), ("linear", None)],
)
def test_a_test_folds_labels_change_none_of_its_choices(kind, folds, planted):
    test = divide(examples_of(ROWS), Validation(folds=folds, test_folds=3)).outer_folds[0].final.test

    def choices(results):
        chosen = [next(result for result in results if result.best).nested["layers"][0]]
        for result in results:
            fold = result.by_fold[0]
            answers = np.array(result.predictions())[test].tolist()
            chosen.append((fold["dev"], fold["penalty"], fold["epoch"], fold["settings"], answers))
        return chosen

    options = {"folds": folds, "test_folds": 3, "layers": [1, 2], "jobs": 1, **PROBES[kind]}
    before = dp.probe(**options)
    after = dp.probe(data=with_other_labels(set(test.tolist())), results="other", **options)
    assert choices(after) == choices(before)
    assert after[0].test < before[0].test


@pytest.mark.slow
def test_on_noise_pooled_folds_score_chance_and_their_intervals_cover_it(tiny, tokenizer_of):
    rows = pair_rows((90, 30, 30))
    plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 0, 0, 0], rows)
    rng, scores, covered = random.Random(0), [], []
    for _ in range(25):
        relabelled = {split: [row | {"label": rng.choice(LABELS)} for row in rows[split]] for split in SPLITS}
        data = write_splits(Path("pairs"), relabelled)
        results = dp.probe(data=data, probe="ridge", test_folds=5, jobs=1)
        [best] = [result for result in results if result.best]
        estimates = [(result.test, result.intervals["test"]["accuracy"]) for result in results]
        for score, (low, high) in [*estimates, (best.nested["test"], best.nested["interval"])]:
            scores.append(score)
            covered.append(low <= 1 / 3 <= high)
    assert np.mean(scores) == pytest.approx(1 / 3, abs=0.02)
    assert np.mean(covered) >= 0.93


def test_pooled_predictions_get_wider_intervals_and_larger_p_values():
    scores = np.random.default_rng(0).normal(0.1, 1, 400)
    plain, pooled = Jackknife([None] * 400), Jackknife([None] * 400, is_pooled=True)
    widths = [np.ptp(sample.interval(sample.means(scores), -1e6, 1e6)) for sample in (plain, pooled)]
    assert widths[1] == pytest.approx(2**0.5 * widths[0], rel=1e-4)
    z = abs(scores.sum()) / np.sqrt(2 * np.square(scores).sum())
    assert permutation_test(pooled, [scores])[0] == pytest.approx(2 * norm.sf(z), abs=0.02)


def test_folds_go_through_evidence_compare_and_the_report(planted):
    options = {"test_folds": 3, "layers": [0, 2], "jobs": 1}
    noise, signal = dp.probe(probe="logistic", control=True, mdl=True, **options)
    assert signal.control["selectivity"] > 0.15
    assert noise.mdl["compression"] < 1.05 < signal.mdl["compression"]
    dp.probe(probe="ridge", **options)
    dp.probe(probe="ridge", layers=[0, 2], jobs=1)
    [comparison] = dp.compare(probe=["logistic", "ridge"], test_folds=3)
    assert (comparison.examples, comparison.first["test"]) == (400, signal.test)
    [plain] = dp.compare(probe="ridge")
    assert plain.examples == 120
    dp.report()
    scores = pd.read_csv(next(Path("report").rglob("scores.csv")))
    assert set(scores["test_folds"].fillna(0)) == {0, 3}


def test_a_small_dev_is_said_to_be_too_small(planted, monkeypatch):
    monkeypatch.delitem(
        TRAINED_BASELINES, "surface"
    )  # which reads the planted label, so that no layer would matter
    notes = " ".join(dp.probe(probe="ridge", jobs=1)[0].notes)
    assert "Dev is too small to choose among layers 1-2. --folds 5" in notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 100}, "--folds needs at least 100 documents here, and train and dev have 94"),
        ({"folds": 1}, "--folds"),
        ({"test_folds": 3, "eval_data": "pairs"}, "--eval-data"),
        ({"mix": True}, "--mix"),
        ({"train_size": 1}, "with --train-size 1"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(options, message, planted):
    with pytest.raises(dp.DprobeError, match=message):
        dp.probe(probe="ridge", jobs=1, **options)
