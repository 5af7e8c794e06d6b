"""How the weights of training items reach a scikit-learn estimator, through whatever wraps it."""

from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

WEIGHT = "sample_weight"


def takes_weights(estimator: Any) -> bool:
    """Whether ``fit_weighted`` would get the weights to everything in the estimator that predicts."""
    if _weight_keyword(estimator):
        return True
    if not isinstance(estimator, BaseEstimator):
        return False
    with config_context(enable_metadata_routing=True):
        try:
            estimator = clone(estimator)
            _request_weights(estimator)
            is_routed = estimator.get_metadata_routing().consumes("fit", [WEIGHT])
        except (NotImplementedError, TypeError, RuntimeError):  # a part that knows no routing, or no cloning
            return False
    predictors = [part for part in _parts(estimator) if hasattr(part, "predict") and len(_parts(part)) == 1]
    return bool(is_routed) and all(has_fit_parameter(part, WEIGHT) for part in predictors)


def fit_weighted(estimator: Any, features: Any, targets: Any, weights: Any) -> None:
    """Fit with a weight for each item. Steps that only transform the features get none."""
    keyword = _weight_keyword(estimator)
    with config_context(enable_metadata_routing=not keyword):
        if not keyword:
            _request_weights(estimator)
        estimator.fit(features, targets, **{keyword or WEIGHT: weights})


def _weight_keyword(estimator: Any) -> str | None:
    """The keyword of ``fit`` that takes the weights. None where only metadata routing could pass them on."""
    if isinstance(estimator, Pipeline):
        name, last_step = estimator.steps[-1]
        keyword = _weight_keyword(last_step)
        return keyword and f"{name}__{keyword}"
    if _is_search(estimator) or type(estimator) is RFE:
        return _weight_keyword(estimator.estimator)
    if isinstance(estimator, CalibratedClassifierCV | StackingClassifier | VotingClassifier):
        # Their own keyword reaches only the members that have it too, and some pass over the others.
        members = [part for part in _parts(estimator) if hasattr(part, "predict")]
        return WEIGHT if all(has_fit_parameter(member, WEIGHT) for member in members) else None
    return WEIGHT if has_fit_parameter(estimator, WEIGHT) else None


def _is_search(estimator: Any) -> bool:
    """A search over parameters hands the keywords of its ``fit`` to the estimator in it."""
    has_space = hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")
    return has_space and hasattr(estimator, "estimator")


def _request_weights(estimator: Any) -> None:
    """Ask scikit-learn's metadata routing for the weights in every part that predicts or scores."""
    for part in _parts(estimator):
        if has_fit_parameter(part, WEIGHT) and hasattr(part, "set_fit_request"):
            part.set_fit_request(sample_weight=hasattr(part, "predict"))
        if hasattr(part, "set_score_request"):
            part.set_score_request(sample_weight=True)
        if getattr(part, "scoring", None) is not None:
            scorer = get_scorer(part.scoring)
            if hasattr(scorer, "set_score_request"):
                part.scoring = scorer.set_score_request(sample_weight=True)


def _parts(estimator: Any) -> list[Any]:
    """An estimator and all the estimators within it."""
    parameters = estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ()
    return [estimator, *(value for value in parameters if hasattr(value, "fit"))]
