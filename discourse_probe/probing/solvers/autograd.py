"""The solver for probes that are a torch module. It trains them one at a time."""

import copy
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.errors import DprobeError, blaming
from discourse_probe.parallel.devices import seeded, send
from discourse_probe.probing.feature_table import Table
from discourse_probe.probing.inference import TensorPredictions
from discourse_probe.probing.solvers import Fitted
from discourse_probe.probing.solvers.gradient_descent import Learner, descend
from discourse_probe.probing.solvers.on_tensors import TensorSolver
from discourse_probe.tasks.items import Ints, Items
from discourse_probe.tasks.problem import Problem


class Autograd(TensorSolver):
    """The recipe is the stacked trainer's. A seed fixes the starting weights, the batches and the dropout."""

    takes_steps = True

    def __init__(self, name: str, build: Callable[[int, int], torch.nn.Module]) -> None:
        self._name, self._build = name, build

    def fit(self, table: Table, problem: Problem, settings: SharedTraining, fits: Sequence[Fit]) -> Fitted:
        [fit] = fits
        with seeded(fit.seed, table.device), blaming(f"The probe {self._name}"):
            module = self._build(table.width, problem.outputs)
            learner = _Module(module, table, fit.layer, problem, settings.dropout)
            learner.epochs = [descend(learner, problem, settings, fit)]
        learner.module.load_state_dict(learner.best)
        return learner


class _Module(Learner, Fitted):
    """One module on one layer of a table."""

    table: Table

    def __init__(
        self, module: torch.nn.Module, table: Table, layer: int | None, problem: Problem, dropout: float
    ) -> None:
        if not isinstance(module, torch.nn.Module):
            raise DprobeError(
                f"A probe's function must return a torch.nn.Module, not a {type(module).__name__}."
            )
        # A copy, since a function may hand out the same module, or parts of one, again and again.
        self.module = copy.deepcopy(module).to(table.device)
        self.table, self._layer, self._problem, self._dropout = table, layer, problem, dropout
        self._train_lines = table.item_lines(problem.splits["train"])
        self.predict(problem.splits["dev"].take(torch.arange(1).numpy()))  # which sizes any lazy layers
        self.parameters = [parameter for parameter in self.module.parameters() if parameter.requires_grad]
        self.decaying = [parameter for parameter in self.parameters if parameter.dim() > 1]
        if not self.parameters:
            raise DprobeError("A probe's module must have weights to train.")
        self.keep()

    def training_logits(self, runs: Ints, items: Ints) -> Tensor:
        features = self.table.layer_features(self._layer, self._train_lines[send(items, self.table.device)])
        self.module.train(len(features) > 1)  # a batch norm cannot learn from one item
        return self._forward(torch.nn.functional.dropout(features, self._dropout))

    def dev_score(self) -> float:
        return self.predict(self._problem.splits["dev"]).scores()[0]

    def keep(self) -> None:
        self.best = copy.deepcopy(self.module.state_dict())

    @torch.no_grad()
    def predict(self, items: Items) -> TensorPredictions:
        self.module.eval()
        blocks = [self._forward(features) for features in self.table.blocks(self._layer, items)]
        logits = torch.cat([torch.empty((0, self._problem.outputs), device=self.table.device), *blocks])
        return TensorPredictions(self._problem, items, logits.T[None])

    def _forward(self, features: Tensor) -> Tensor:
        logits, expected = self.module(features), (len(features), self._problem.outputs)
        if isinstance(logits, Tensor) and logits.dim() == 1:
            logits = logits[:, None]
        if not isinstance(logits, Tensor) or logits.shape != expected:
            actual = list(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise DprobeError(
                f"A probe's module must give logits [items, outputs], here {list(expected)}, not {actual}."
            )
        return logits
