"""A scikit-learn estimator on a problem's items, with logits that are decoded as any probe's are."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from discourse_probe.probing.estimator_weights import fit_weighted
from discourse_probe.tasks.items import Doubles, Logits
from discourse_probe.tasks.problem import Problem

_IMPOSSIBLE = -30.0
_MARGIN = 1e-3


def fit_estimator(estimator: Any, features: Any, problem: Problem) -> Any:
    """Fit it to train's targets: the classes' numbers, or a standardised number. Returns the fitted estimator."""
    targets = problem.splits["train"].targets
    if problem.shape.items.loss != "squared_error" and len(np.unique(targets)) == 1:
        estimator = DummyClassifier()  # most refuse a single class
    weights = problem.item_weights()
    if weights is None:
        estimator.fit(features, targets)
    else:
        fit_weighted(estimator, features, targets, weights)
    return estimator


def logits_of(estimator: Any, features: Any, problem: Problem) -> Logits:
    """``[items, outputs]``. The highest of each item's is the estimator's own prediction."""
    if not features.shape[0]:
        return np.empty((0, problem.outputs), dtype=np.float32)
    predicted = np.asarray(estimator.predict(features)).reshape(features.shape[0])
    if problem.shape.items.loss == "squared_error":
        return predicted[:, None].astype(np.float32)
    classes = np.asarray(getattr(estimator, "classes_", np.unique(problem.splits["train"].targets)))
    strays = np.setdiff1d(predicted, problem.splits["train"].targets)
    if len(strays):
        raise TypeError(f"it predicts {strays[0]}, which is none of the classes that it was fitted to")
    scores = _class_scores(estimator, features, predicted, classes)
    logits = np.repeat(scores.min(axis=1, keepdims=True) + _IMPOSSIBLE, max(problem.outputs, 2), axis=1)
    logits[:, classes] = scores
    # An SVM's votes, for one, can differ from its scores.
    overruled = np.flatnonzero(logits.argmax(axis=1) != predicted)
    logits[overruled, predicted[overruled].astype(int)] = logits[overruled].max(axis=1) + _MARGIN
    if problem.shape.items.loss == "sigmoid":
        logits = logits[:, 1:] - logits[:, :1]
    return logits.astype(np.float32)


def _class_scores(estimator: Any, features: Any, predicted: Any, classes: Any) -> Doubles:
    """``[items, classes]``, as near to log-probabilities as the estimator gives."""
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(features), dtype=float)
        if scores.ndim == 1:
            return np.stack([np.zeros_like(scores), scores], axis=1)
        if scores.shape[1] == len(classes):
            return scores
    if hasattr(estimator, "predict_proba"):
        probabilities = np.asarray(estimator.predict_proba(features), dtype=float)
        return np.asarray(np.log(np.maximum(probabilities, np.exp(_IMPOSSIBLE))))
    return np.asarray(predicted[:, None] == classes, dtype=float)
