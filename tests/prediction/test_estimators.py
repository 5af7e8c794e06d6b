"""A result's probe as a fitted scikit-learn estimator."""

import pickle
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import discourse_probe as dp
from discourse_probe.probing.probes.estimator import DEFINITIONS
from tests.planted_cache import pair_rows, plant
from tests.rows import SPLITS

STEPS = {"epochs": 4, "lr": 0.05, "seeds": 2}
FOREST = RandomForestClassifier(n_estimators=3)


@pytest.fixture(autouse=True)
def _planted(tiny, tokenizer_of, built_once, _own_folder):
    def build():
        for seed, name in enumerate(("pairs", "more", "numbers")):
            rows, rng = pair_rows((90, 90, 60), seed), random.Random(0)
            for row in (row for split in SPLITS for row in rows[split]):
                row["genre"] = rng.choice(["news", "bio"])
                if name == "numbers":
                    row["label"] = rng.gauss(50, 5) + 20 * (row["label"] == "x")
            options = {"layers": "1-2", "regression": name == "numbers"}
            plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 1.5, 1, 0], rows, name, **options)

    built_once(build)


def result_of(**options):
    return dp.probe(**{"data": "pairs", "layers": 1, "jobs": 1, "folds": 0} | options)[-1]


def features(split="test", data="pairs", **options):
    return dp.load_features("m", "pair", data=data, split=split, layer=1, **options)


@pytest.mark.parametrize(
    "options",
    [
        {**STEPS, "lr": [0.001, 0.05], "erase": "genre"},
        {**STEPS, "folds": 2, "class_weight": "balanced"},
        {"probe": "ridge", "folds": 2, "erase": "genre"},
        {"probe": "logistic", "train_size": 40, "where": "genre=news"},
        {"probe": "ridge", "labels": {"x": "a", "y": "b", "z": "b"}},
        {"probe": "ridge", "eval_data": "more"},
        {"probe": FOREST, "seeds": 2, "folds": 2, "erase": "genre"},
        {"probe": {"forest": FOREST}, "seeds": 1, "data": "pairs+more"},
        {**STEPS, "data": "numbers"},
        {"probe": RandomForestRegressor(n_estimators=3), "seeds": 1, "data": "numbers"},
    ],
)
def test_it_gives_the_stored_predictions(options):
    result = result_of(**options)
    pipeline = pickle.loads(pickle.dumps(dp.fitted_estimator(result)))
    parts = (result.eval_data or result.data).split("+")
    test = np.concatenate([features(data=part, where=result.where) for part in parts])
    expected = pytest.approx(result.predictions()) if result.data == "numbers" else result.predictions()
    assert pipeline.predict(test).tolist() == expected
    assert list(pipeline.named_steps) == [*(["erasure"] if result.erase else []), "scaling", "probe"]


@pytest.mark.parametrize("probe", ["logistic", LogisticRegression(C=0.1, tol=1e-8)])
@pytest.mark.parametrize("labels", [None, {"x": "a", "y": "b", "z": "b"}])
def test_its_probabilities_are_those_of_scikit_learns_own_fit(probe, labels):
    options = {"penalty": 10} if probe == "logistic" else {"seeds": 1}
    pipeline = dp.fitted_estimator(result_of(probe=probe, labels=labels, **options))
    answers = [example["label"] for example in dp.load_examples("m", "pair", data="pairs", labels=labels)]
    theirs = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, tol=1e-8))
    expected = theirs.fit(features("train"), answers).predict_proba(features())
    assert pipeline.classes_.tolist() == theirs.classes_.tolist()
    np.testing.assert_allclose(pipeline.predict_proba(features()), expected, atol=1e-3)
    if probe != "logistic":
        again = clone(pipeline).fit(features("train"), answers)
        np.testing.assert_allclose(again.predict_proba(features()), expected, atol=1e-3)


def test_saved_weights_need_no_cache():
    result, test = result_of(save_probe=True, erase="genre", **STEPS), features()
    shutil.rmtree("cache")
    assert dp.fitted_estimator(result).predict(test).tolist() == result.predictions()


def test_another_process_must_give_the_same_estimator():
    result_of(probe=FOREST, seeds=1)
    DEFINITIONS.clear()
    [result] = dp.load_results()
    with pytest.raises(dp.DprobeError, match="give the estimator RandomForestClassifier as probe="):
        dp.fitted_estimator(result)
    with pytest.raises(dp.DprobeError, match=r"changes \d+ of its 90 stored dev predictions"):
        dp.fitted_estimator(result, probe=RandomForestClassifier(n_estimators=1))
    assert dp.fitted_estimator(result, probe=FOREST).predict(features()).tolist() == result.predictions()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probe": "mlp", "epochs": 1, "seeds": 1}, "its probe is mlp"),
        ({"mix": True, "layers": "1-2", "epochs": 1, "seeds": 1}, "reads several layers"),
        ({"probe": "ridge", "test_folds": 2}, "a probe for each test fold"),
    ],
)
def test_what_is_no_single_estimator_is_refused(options, message):
    with pytest.raises(dp.DprobeError, match=message):
        dp.fitted_estimator(result_of(**options))


def test_other_tasks_and_mistakes_are_refused(tiny):
    dp.extract(f"m={tiny('bert')}", task="nsp", limit=8, layers=1)
    results = dp.probe(task="nsp", probe="ridge", jobs=1)
    for mistake, message in [
        (results, "Give one result"),
        (results[0], "not one class or number"),
        (replace(results[0], failed=True), "diverged"),
    ]:
        with pytest.raises(dp.DprobeError, match=message):
            dp.fitted_estimator(mistake)
    with pytest.raises(dp.DprobeError, match="Leave out probe="):
        dp.fitted_estimator(result_of(probe="ridge"), probe=FOREST)


def test_a_part_of_joined_data_keeps_the_map_that_it_was_added_with(tiny):
    dp.add_data("mapped", **pair_rows((30, 15, 15), seed=3), labels={"x": "y"})
    dp.add_data("plain", **pair_rows((30, 15, 15), seed=4))
    dp.extract(f"m={tiny('bert')}", data=["mapped", "plain"], layers=1, jobs=1)
    result = result_of(data="mapped+plain", probe="ridge")
    features = [
        dp.load_features("m", "pair", data=name, split="test", layer=1) for name in ("mapped", "plain")
    ]
    assert list(dp.fitted_estimator(result).predict(np.concatenate(features))) == result.predictions()


def test_a_probe_is_not_refitted_on_examples_that_have_changed(tiny):
    rows = pair_rows((90, 15, 15), seed=3)
    dp.add_data("edited", **rows)
    dp.extract(f"m={tiny('bert')}", data="edited", layers=1, jobs=1)
    result = result_of(data="edited", probe="ridge")
    rows["test"].pop()
    dp.add_data("edited", **rows, replace=True)
    with pytest.raises(dp.DprobeError, match="have changed since this result"):
        dp.fitted_estimator(result)
