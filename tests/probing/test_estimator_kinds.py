"""Estimators that use torch, that wrap others, or that are of the wrong kind."""

import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import discourse_probe as dp
from tests.planted_cache import pair_rows, plant

ONE = {"layers": 1, "seeds": 1, "jobs": 1}


@pytest.fixture
def planted(tiny, tokenizer_of, built_once):
    """Few examples have the label z."""
    rows = {}
    for split, split_rows in pair_rows((400, 80, 200)).items():
        rows[split] = [row for number, row in enumerate(split_rows) if row["label"] != "z" or number % 5 == 0]
    built_once(lambda: plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 1, 4, 0], rows))


class TorchClassifier(ClassifierMixin, BaseEstimator):
    def fit(self, features, targets):
        self.classes_, self.linear_ = np.unique(targets), torch.nn.Linear(features.shape[1], 3)
        optimiser = torch.optim.SGD(self.linear_.parameters(), lr=0.3)
        for _ in range(10):
            optimiser.zero_grad()
            logits = self.linear_(torch.from_numpy(features))
            torch.nn.functional.cross_entropy(logits, torch.from_numpy(targets)).backward()
            optimiser.step()
        return self

    def predict(self, features):
        return self.linear_(torch.from_numpy(features)).argmax(dim=1).numpy()


def test_an_estimator_can_train_with_torch_and_follows_the_seed(planted):
    options = {"probe": TorchClassifier(), "layers": [1, 2], "seeds": 2, "jobs": 1}
    state = torch.get_rng_state()
    first = dp.probe(results="a", **options)
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(1)
    with torch.inference_mode():
        again = dp.probe(results="b", **options)
    assert max(result.test for result in first) > 0.85
    assert [result.predictions() for result in first] == [result.predictions() for result in again]
    assert len({tuple(result.predictions()) for result in first if result.layer == 1}) == 2


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


WRAPPERS = {
    "grid": lambda inner: GridSearchCV(inner, {"C": [0.1]}, cv=2),
    "grid of a pipeline": lambda inner: GridSearchCV(scaled(inner), {"logisticregression__C": [0.1]}, cv=2),
    "pipeline of a search": lambda inner: scaled(RandomizedSearchCV(inner, {"C": [0.1]}, n_iter=1, cv=2)),
    "elimination": lambda inner: RFE(inner, step=0.5),
    "vote": lambda inner: VotingClassifier([("a", inner), ("b", scaled(inner))]),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_class_weights_reach_a_wrapped_estimator(wrapper, planted):
    def predictions(class_weight):
        estimator = scaled(WRAPPERS[wrapper](LogisticRegression(class_weight=class_weight)))
        train, test = (dp.load_features("m", "pair", split=split, layer=1) for split in ("train", "test"))
        labels = [example["label"] for example in dp.load_examples("m", "pair")]
        return estimator.fit(train, labels).predict(test).tolist()

    [result] = dp.probe(probe=WRAPPERS[wrapper](LogisticRegression()), class_weight="balanced", **ONE)
    assert result.predictions() == predictions("balanced") != predictions(None)


class NeedsWeights(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        assert sample_weight.max() > 3 * sample_weight.min()
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(OneVsRestClassifier(NeedsWeights()), {"estimator__C": [1]}, scoring="f1_macro", cv=2),
        CalibratedClassifierCV(scaled(NeedsWeights()), cv=2),
        StackingClassifier([("a", NeedsWeights())], NeedsWeights(), cv=2),
    ],
)
def test_every_fit_within_a_wrapper_is_weighted(estimator, planted):
    [result] = dp.probe(probe=estimator, class_weight="balanced", **ONE)
    assert result.test > 0.45


def test_class_weights_are_refused_where_a_part_would_not_get_them(planted):
    neighbours = KNeighborsClassifier()
    for estimator in (
        GridSearchCV(neighbours, {"n_neighbors": [3]}),
        VotingClassifier([("a", LogisticRegression()), ("b", neighbours)]),
        CalibratedClassifierCV(neighbours),
    ):
        with pytest.raises(dp.DprobeError, match="cannot weigh its items"):
            dp.probe(probe=estimator, class_weight="balanced", **ONE)


@pytest.mark.parametrize(
    "estimator",
    [
        KMeans(3),
        scaled(KMeans(3)),
        GridSearchCV(KMeans(), {"n_clusters": [3]}),
        GaussianMixture(3),
        IsolationForest(),
    ],
)
def test_an_estimator_that_ignores_labels_is_refused(estimator, planted):
    with pytest.raises(dp.DprobeError, match="is no classifier"):
        dp.probe(probe=estimator, **ONE)


class UndeclaredRegressor:
    def fit(self, features, targets):
        self.mean = targets.mean()

    def predict(self, features):
        return np.full(len(features), self.mean)


def test_predictions_that_are_no_classes_are_refused(planted):
    with pytest.raises(dp.DprobeError, match="none of the classes"):
        dp.probe(probe=UndeclaredRegressor(), **ONE)
