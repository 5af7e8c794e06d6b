"""A user's scikit-learn estimator as a probe."""

from typing import Any

from discourse_probe.config.training import SharedTraining, Training
from discourse_probe.errors import DprobeError
from discourse_probe.probing.probes.base import Probe
from discourse_probe.probing.probes.definitions import Definition, name_for
from discourse_probe.probing.solvers import Solver
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.shape import Shape

_BYTES_OF_A_VALUE = 16
"""Our float32 matrix, and the copies that an estimator is likely to make."""
DEFINITIONS: dict[str, Any] = {}
"""The unfitted estimators that this process has been given, by digest, so that a result can be fitted again."""


class EstimatorProbe(Probe):
    """Anything with ``fit`` and ``predict``. Its own parameters take the place of the training options."""

    options = ()
    definition: Definition

    def __init__(self, estimator: Any) -> None:
        from sklearn.base import clone

        from discourse_probe.probing.estimator_weights import takes_weights

        if isinstance(estimator, type):
            raise DprobeError(f"Give an estimator, as {estimator.__name__}(), and not its class.")
        self.definition = Definition(clone(estimator, safe=False))  # without what an earlier fit left in it
        DEFINITIONS[self.definition.digest] = self.definition.value
        self.name = name_for(type(estimator).__name__)
        self.takes_class_weights = takes_weights(self.definition.value)

    def solver(self) -> Solver[Any]:
        from discourse_probe.probing.solvers.scikit_learn import ScikitLearn

        return ScikitLearn(self.name, self.definition.value)

    def obstacle_in_shape(self, shape: Shape) -> str | None:
        kind = _kind_of(self.definition.value)
        needed = "regressor" if shape.items.loss == "squared_error" else "classifier"
        if kind in (None, needed) or shape.items.has_links:
            return super().obstacle_in_shape(shape)
        if kind == "classifier":
            return f"{self.name} is a classifier, and numbers need a regressor"
        if kind == "regressor":
            return f"{self.name} is a regressor, which applies only to data that was read with --regression"
        return f"{self.name} is no {needed}: scikit-learn's type for it is {kind}, which learns nothing from labels"

    def stored_settings(self, training: Training) -> dict[str, Any]:
        return {"probe": self.name, "standardise": training.standardise, "definition": self.definition.digest}

    def weight_bytes(self, width: int, problem: Problem, settings: SharedTraining) -> int:
        return 0

    def working_bytes(self, width: int, problem: Problem, folds: int) -> int:
        return _BYTES_OF_A_VALUE * width * len(problem.splits["train"])


def _kind_of(estimator: Any) -> str | None:
    """What an estimator declares itself to be, such as ``classifier`` or ``clusterer``. A wrapper has its content's."""
    from sklearn import utils
    from sklearn.base import BaseEstimator

    if isinstance(estimator, BaseEstimator) and hasattr(utils, "get_tags"):  # from scikit-learn 1.6
        kind: str | None = utils.get_tags(estimator).estimator_type
        if kind:
            return kind
    return getattr(estimator, "_estimator_type", None)
