"""Ridge and logistic against scikit-learn, on random problems with awkward features."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from discourse_probe.probing.exact import ridge
from discourse_probe.probing.exact.backends import Backend, TorchBackend
from discourse_probe.probing.exact.designs import Design
from discourse_probe.probing.exact.lines import HeldLines
from discourse_probe.probing.exact.logistic import Logistic
from discourse_probe.probing.probes import get_probe
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import STANDARD
from tests.probing.planted import make_problem, settings_of

SETTINGS = settings_of(1, 1, True)


def awkward_features(problem, width, rng):
    """Correlated, of uneven scale and off centre, with a constant feature and a duplicated one."""
    parts = []
    for items in problem.splits.values():
        part = rng.normal(size=(items.lines, width)) + rng.normal(size=(items.lines, 1))
        if problem.shape.items.loss == "squared_error":
            part[items.item_lines[:, 0], 0] += items.targets
        else:
            part[items.item_lines[:, 0], items.targets % width] += 1.5
        parts.append(part)
    features = np.concatenate(parts) * np.exp(rng.normal(size=width)) + 3 * rng.normal(size=width)
    features[:, -1], features[:, -2] = 7.0, features[:, 0]
    return features.astype(np.float32)


def matrix(features, problem, split):
    items = problem.splits[split]
    return features[items.offset + items.item_lines].reshape(len(items), -1).astype(float)


def solved(kind, features, problem, penalties, backend=None):
    backend, centre = backend or Backend(), np.median(features, axis=0)
    lines = HeldLines(backend, backend.put(features - centre), centre)
    settings = replace(SETTINGS, penalty=penalties)
    return get_probe(kind).solver().fit(lines, problem, settings, [settings.fit(0, 1)])


def theirs(estimator, features, problem):
    """The fitted estimator, and the test features as it takes them."""
    scaler = StandardScaler().fit(matrix(features, problem, "train"))
    estimator.fit(scaler.transform(matrix(features, problem, "train")), problem.splits["train"].targets)
    return estimator, scaler.transform(matrix(features, problem, "test"))


def drawn_case(shape, seed):
    rng = np.random.default_rng(seed)
    problem = make_problem(shape, count=int(rng.choice([12, 40, 100])), seed=seed)
    features = awkward_features(problem, int(rng.choice([6, 30, 200])), rng)
    return problem, features, float(10 ** rng.uniform(-2, 3))


def probabilities(logits):
    return softmax(logits if logits.shape[1] > 1 else np.hstack([0 * logits, logits]), axis=1)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("shape", ["pair", "choice", "order", "units", "links", "pair_regression"])
def test_ridge_is_scikit_learns(shape, seed):
    problem, features, penalty = drawn_case(shape, seed)
    problem.balanced = problem.shape.items.has_classes and seed % 2 == 1
    [ours] = solved("ridge", features, problem, (penalty,)).predict(problem.splits["test"]).logits
    if shape == "pair_regression":
        estimator, test = theirs(Ridge(penalty), features, problem)
        expected = estimator.predict(test)
    else:
        weights = "balanced" if problem.balanced else None
        estimator, test = theirs(RidgeClassifier(penalty, class_weight=weights), features, problem)
        expected = estimator.decision_function(test)
    np.testing.assert_allclose(ours, expected.reshape(ours.shape), atol=2e-3)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("shape", ["pair", "choice", "units", "links"])
def test_logistic_is_scikit_learns(shape, seed):
    problem, features, penalty = drawn_case(shape, seed)
    problem.balanced = problem.shape.items.has_classes and seed % 2 == 1
    [ours] = solved("logistic", features, problem, (penalty,)).predict(problem.splits["test"]).logits
    weights = "balanced" if problem.balanced else None
    estimator = LogisticRegression(C=1 / penalty, tol=1e-10, solver="newton-cg", class_weight=weights)
    estimator, test = theirs(estimator, features, problem)
    np.testing.assert_allclose(probabilities(ours), estimator.predict_proba(test), atol=5e-4)


@pytest.mark.parametrize("seed", range(8))
def test_logistic_for_trees_is_scikit_learns_with_each_gap_in_both_classes_by_its_soft_target(seed):
    problem, features, penalty = drawn_case("tree", seed)
    scaler = StandardScaler().fit(matrix(features, problem, "train"))
    train, test = (scaler.transform(matrix(features, problem, split)) for split in ("train", "test"))

    def in_both_classes(split):
        logs = np.log([end - start for tree in problem.splits[split].gold for start, end in tree])
        return np.repeat([1, 0], len(logs)), np.concatenate([logs / (1 + logs), 1 / (1 + logs)])

    estimator = LogisticRegression(C=1 / penalty, tol=1e-10, solver="newton-cg")
    estimator.fit(np.tile(train, (2, 1)), *in_both_classes("train"))
    [ours] = solved("logistic", features, problem, (penalty,)).predict(problem.splits["test"]).logits
    np.testing.assert_allclose(probabilities(ours), estimator.predict_proba(test), atol=5e-4)
    [path] = Logistic.of(HeldLines(Backend(), features), [problem], [penalty])
    classes, shares = in_both_classes("test")
    expected = log_loss(classes, np.tile(probabilities(ours), (2, 1)), normalize=False, sample_weight=shares)
    assert path.loss(problem.splits["test"], ours) == pytest.approx(expected, rel=1e-5)


def test_logistic_for_orders_has_a_softmax_over_each_examples_own_places():
    problem = make_problem("order", count=60)
    features = awkward_features(problem, 8, np.random.default_rng(0))
    scaler = StandardScaler().fit(matrix(features, problem, "train"))
    train, test = (scaler.transform(matrix(features, problem, split)) for split in ("train", "test"))
    items = problem.splits["train"]
    beyond = np.arange(5) >= np.repeat(items.sizes, items.sizes)[:, None]

    def objective(flat):
        weights = flat.reshape(9, 5)
        logits = np.where(beyond, -np.inf, train @ weights[:-1] + weights[-1])
        return (
            -log_softmax(logits, axis=1)[np.arange(len(items)), items.targets].sum()
            + np.square(weights[:-1]).sum()
        )

    weights = minimize(objective, np.zeros(45)).x.reshape(9, 5)
    [ours] = solved("logistic", features, problem, (2.0,)).predict(problem.splits["test"]).logits
    np.testing.assert_allclose(
        softmax(ours, axis=1), softmax(test @ weights[:-1] + weights[-1], axis=1), atol=5e-3
    )


def labelled(**labels):
    examples = {split: [Pair("a", "b", label) for label in text] for split, text in labels.items()}
    addresses = {split: [{"rows": ["r"]}] * len(text) for split, text in labels.items()}
    return Problem(get_shape("pair"), examples, addresses, 1, STANDARD.heads)


@pytest.mark.parametrize("trained", ["xy", "wxy"])
@pytest.mark.parametrize(
    ("kind", "estimator"),
    [("ridge", RidgeClassifier(3)), ("logistic", LogisticRegression(C=1 / 3, tol=1e-9))],
)
def test_a_class_that_train_lacks_is_never_predicted(kind, estimator, trained):
    problem = labelled(train=trained * 20, dev="xyz" * 5, test="zxy" * 20)
    features = awkward_features(problem, 10, np.random.default_rng(1))
    [ours] = solved(kind, features, problem, (3.0,)).answers(problem.splits["test"])
    estimator, test = theirs(estimator, features, problem)
    assert ours == [trained[code] for code in estimator.predict(test)]


@pytest.mark.parametrize("kind", ["ridge", "logistic"])
def test_features_that_say_nothing_give_the_majority(kind):
    problem = labelled(train="xyy" * 4, dev="xy", test="xyx")
    for width in (3, 50):
        fitted = solved(kind, np.full((17, width), 2.5, np.float32), problem, None)
        assert fitted.answers(problem.splits["test"]) == [["y"] * 3]


@pytest.mark.parametrize("kind", ["ridge", "logistic"])
def test_dev_picks_the_penalty(kind):
    problem, penalties = make_problem("pair", count=80), (0.01, 10.0, 1e5)
    features, dev = awkward_features(problem, 60, np.random.default_rng(2)), problem.splits["dev"]
    scores = {
        penalty: solved(kind, features, problem, (penalty,)).predict(dev).scores()[0] for penalty in penalties
    }
    assert len(set(scores.values())) == 3
    assert solved(kind, features, problem, penalties).penalty == max(scores, key=scores.get)


@pytest.mark.parametrize("shape", ["pair", "units", "links", "pair_regression"])
def test_folds_by_subtraction_equal_refitting(shape):
    whole = make_problem(shape, count=90)
    features, train, folds = awkward_features(whole, 12, np.random.default_rng(3)), whole.splits["train"], []
    for number in range(3):
        fold = whole.for_code(np.flatnonzero(np.arange(90) % 3 != number))
        fold.splits["dev"] = train.take(np.arange(number, 90, 3))
        folds.append(fold)
    lines, problems = HeldLines(Backend(), features), [*folds, whole]
    refitted = [solved("ridge", features, problem, (5.0,)).predict(train).logits[0] for problem in problems]
    assert ridge.can_subtract(folds, whole, 12 * whole.reach)
    for path, expected in zip(ridge.Ridge.of(lines, problems, [5.0]), refitted, strict=True):
        np.testing.assert_allclose(
            path.solve(5.0).of(Design(lines, train.table_lines)).T, expected, atol=1e-3
        )


@pytest.mark.parametrize("count", [10, 100])
@pytest.mark.parametrize("shape", ["pair", "units"])
@pytest.mark.parametrize("kind", ["ridge", "logistic"])
def test_the_path_of_a_gpu_gives_numpys_logits(kind, shape, count, device):
    problem = make_problem(shape, count=count)
    features, test = awkward_features(problem, 50, np.random.default_rng(4)), problem.splits["test"]
    with torch.inference_mode():
        on_device = solved(kind, features, problem, (4.0,), TorchBackend(device)).predict(test).logits
    np.testing.assert_allclose(
        on_device, solved(kind, features, problem, (4.0,)).predict(test).logits, atol=0.02
    )


def test_every_finite_float16_is_widened_exactly():
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = every[np.isfinite(every)][None]
    assert (Backend().centred(finite, np.zeros(1, np.float32)) == finite.astype(np.float32)).all()
