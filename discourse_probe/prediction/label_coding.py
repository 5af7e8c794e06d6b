"""A user's estimator is fitted to the classes' numbers, or to a standardised number. These give the labels back."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.metaestimators import available_if


class CodedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """``estimator_`` is the fitted estimator, which predicts places in ``classes_``."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @classmethod
    def around(cls, fitted: Any, labels: Sequence[str]) -> Self:
        classifier = cls(fitted)
        classifier.estimator_, classifier.classes_ = fitted, np.array(labels)
        return classifier

    def fit(self, features: Any, labels: Any) -> Self:
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.estimator_ = clone(self.estimator, safe=False)
        self.estimator_.fit(features, codes)
        return self

    def predict(self, features: Any) -> Any:
        return self.classes_[np.ravel(self.estimator_.predict(features)).astype(int)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, features: Any) -> Any:
        return self.estimator_.predict_proba(features)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, features: Any) -> Any:
        return self.estimator_.decision_function(features)


class StandardisedRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """``estimator_`` is the fitted estimator, which predicts in units of ``deviation_`` from ``mean_``."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @classmethod
    def around(cls, fitted: Any, mean_and_deviation: Sequence[float]) -> Self:
        regressor = cls(fitted)
        regressor.estimator_ = fitted
        regressor.mean_, regressor.deviation_ = mean_and_deviation
        return regressor

    def fit(self, features: Any, labels: Any) -> Self:
        self.mean_, self.deviation_ = float(np.mean(labels)), float(np.std(labels)) or 1.0
        self.estimator_ = clone(self.estimator, safe=False)
        self.estimator_.fit(features, (np.asarray(labels) - self.mean_) / self.deviation_)
        return self

    def predict(self, features: Any) -> Any:
        return self.mean_ + self.deviation_ * np.ravel(self.estimator_.predict(features)).astype(float)
