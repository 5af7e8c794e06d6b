"""How much each attention head tells alone, for the report's map of them."""

import warnings

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from discourse_probe.extraction.poolings.attention import VALUES_PER_HEAD
from discourse_probe.probing.estimator_logits import logits_of
from discourse_probe.store.layers import Layer
from discourse_probe.tasks.problem import Problem


def head_scores(layer: Layer, problem: Problem) -> list[float]:
    """Each head's dev score, from a linear discriminant on its three values. That has no setting to choose."""
    train, dev = problem.splits["train"], problem.splits["dev"]
    values = layer.whole().reshape(layer.shape[0], -1, VALUES_PER_HEAD)
    is_regression, scores = problem.shape.items.loss == "squared_error", []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # of classes with one example
        for head in range(values.shape[1]):
            on_train, on_dev = (
                np.hstack(values[items.table_lines.T, head], dtype=float) for items in (train, dev)
            )
            model = LinearRegression() if is_regression else LinearDiscriminantAnalysis(solver="lsqr")
            # Each item goes in twice, since a discriminant wants more items than classes.
            model.fit(np.tile(on_train, (2, 1)), np.tile(train.targets, 2))
            scores.append(problem.score(dev, problem.predict(dev, logits_of(model, on_dev, problem))))
    return scores
