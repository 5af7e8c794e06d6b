"""``fitted_estimator``."""

from typing import TYPE_CHECKING, Any

from discourse_probe.api.keywords import takes_options
from discourse_probe.config.options import Options
from discourse_probe.config.values import PathLike
from discourse_probe.errors import DprobeError
from discourse_probe.results.records import Result

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline


@takes_options(not_options=["probe"])
def fitted_estimator(result: Result, *, probe: Any = None, cache: PathLike | None = None) -> "Pipeline":
    """Return a result's probe as a fitted scikit-learn pipeline, which takes the arrays of ``load_features``.

    Its steps are the transforms that were fitted on train, such as ``scaling``, and last the ``probe``. The task must
    have one class or number for each example, and the probe must be linear, ridge, logistic or your own estimator.
    Saved weights are used where there are any. Otherwise the probe is fitted again from the cache, with the same seed
    and settings, and checked against the stored predictions.

    >>> pipeline = fitted_estimator(probe("roberta-base", task="connective", layers=8)[0])
    >>> pipeline.predict(load_features("roberta-base", "connective", split="test", layer=8))

    Args:
        result: One of the records that ``probe`` or ``load_results`` returned.
        probe: Your own estimator, if the result was trained with it in another process. It is never stored.
    """
    from discourse_probe.prediction.estimators import pipeline_of

    if not isinstance(result, Result):
        raise DprobeError(f"Give one result, such as results[0], and not a {type(result).__name__}.")
    return pipeline_of(result, probe, Options.parse({"cache": cache}).cache)
