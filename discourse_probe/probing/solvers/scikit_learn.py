"""The solver for scikit-learn estimators: each is fitted once, on all of train."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import clone

from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.errors import blaming
from discourse_probe.probing.estimator_logits import fit_estimator, logits_of
from discourse_probe.probing.feature_table import Table
from discourse_probe.probing.predictions import Predictions
from discourse_probe.probing.solvers import Fitted
from discourse_probe.probing.solvers.on_tensors import TensorSolver
from discourse_probe.probing.transforms import Transform
from discourse_probe.tasks.items import Items
from discourse_probe.tasks.problem import Problem


class ScikitLearn(TensorSolver):
    """A seed becomes each ``random_state`` that the user has left at None."""

    def __init__(self, name: str, estimator: Any) -> None:
        self._name, self._estimator = name, estimator

    def fit(self, table: Table, problem: Problem, settings: SharedTraining, fits: Sequence[Fit]) -> Fitted:
        [fit] = fits
        features = _matrix(table, fit.layer, problem.splits["train"])
        with blaming(f"The probe {self._name}"), _global_seed(fit.seed):
            try:
                estimator = fit_estimator(self._seeded(fit.seed), features, problem)
                logits_of(estimator, features[:1], problem)
            except ValueError:
                if not problem.is_for_code:
                    raise
                # A code's first blocks may be too small for it, and are then sent uniformly.
                estimator = None
        return FittedEstimator(self._name, table, problem, fit, estimator, epochs=[1])

    def _seeded(self, seed: int) -> Any:
        estimator = clone(self._estimator, safe=False)
        parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
        for name, value in parameters.items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{name: seed})
        return estimator


@dataclass
class FittedEstimator(Fitted):
    name: str
    table: Table
    problem: Problem
    fit: Fit
    estimator: Any
    epochs: list[int]

    def transforms(self, index: int) -> list[Transform]:
        return self.table.transforms(self.fit.layer)

    def predict(self, items: Items) -> Predictions:
        logits = np.zeros((1, len(items), self.problem.outputs), dtype=np.float32)
        if self.estimator is not None:
            with blaming(f"The probe {self.name}"), _global_seed(self.fit.seed):
                features = _matrix(self.table, self.fit.layer, items)
                logits[0] = logits_of(self.estimator, features, self.problem)
        return Predictions(self.problem, items, logits)


def _matrix(table: Table, layer: int | None, items: Items) -> NDArray[np.float32]:
    """``[items, width]``"""
    matrix, start = np.empty((len(items), table.width), dtype=np.float32), 0
    for block in table.blocks(layer, items):
        matrix[start : start + len(block)] = block.cpu().numpy()
        start += len(block)
    return matrix


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """For an estimator that draws from NumPy's or torch's global generator, which is then left as it was."""
    state = np.random.get_state()
    np.random.seed(seed)
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus):
            torch.manual_seed(seed)
            yield
    finally:
        np.random.set_state(state)
