"""The shuffled attribute goes with the targets as the real one does, in every shape."""

import numpy as np
import pytest

from discourse_probe.probing.erasure import Erasure
from tests.evidence.test_attributes import InMemory
from tests.probing.planted import make_features, make_problem


@pytest.mark.parametrize("shape", ["pair", "pair_regression", "order", "units"])
def test_where_the_features_hold_only_the_targets_both_erasures_take_as_much_of_them(shape):
    problem, rng = make_problem(shape, count=1500), np.random.default_rng(0)
    train, values = problem.splits["train"], []
    for items in problem.splits.values():
        means = np.add.reduceat(items.targets, items.bounds[:-1]) / items.sizes
        noisy = means + means.std() * rng.normal(size=len(means)) / 2
        values += ["high" if is_high else "low" for is_high in noisy > np.median(noisy)]
    layer = InMemory(make_features(problem, [3.0], width=6)[0].numpy())

    def covariance(features):
        return float(
            np.linalg.norm((train.targets - train.targets.mean()) @ features.take(train.item_lines[:, 0]))
        )

    real, random = (
        Erasure.of(problem, values, is_random).applied(layer, problem) for is_random in (False, True)
    )
    whole = covariance(layer)
    assert covariance(real) < 0.7 * whole
    assert covariance(random) == pytest.approx(covariance(real), abs=0.15 * whole)
