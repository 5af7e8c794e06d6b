"""The solver that trains many layers and seeds as one tensor problem, each to its own best dev epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.probing.feature_table import Table
from discourse_probe.probing.fields import Field
from discourse_probe.probing.inference import TensorPredictions
from discourse_probe.probing.solvers import Fitted
from discourse_probe.probing.solvers.early_stopping import EarlyStopping
from discourse_probe.probing.solvers.epochs import EpochRunner
from discourse_probe.probing.solvers.on_tensors import TensorSolver
from discourse_probe.probing.solvers.stack import Stack, forward, starting_weights
from discourse_probe.probing.transforms import Arrays, Transform
from discourse_probe.probing.transforms.mixing import Mix, shares
from discourse_probe.tasks.heads import Head
from discourse_probe.tasks.items import Items
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.shape import Shape


class Architecture(Protocol):
    """What the solver must know of a kind of probe."""

    def map_sizes(self, problem: Problem, settings: SharedTraining) -> list[int]: ...
    def field(self, shape: Shape, head: Head) -> Field | None: ...


@dataclass
class FittedStack(Fitted):
    """``stacked`` has each weight of all the probes, with the probes first."""

    table: Table
    problem: Problem
    field: Field | None
    stacked: Mapping[str, Tensor]
    layers: Sequence[int | None]
    epochs: list[int]

    def predict(self, items: Items) -> TensorPredictions:
        table, weights = self.table, self.stacked
        lines, places = table.item_lines(items), table.places_of(self.layers)
        logits = weights["bias"].new_empty((len(places), weights["bias"].shape[1], len(lines)))
        for chunk in table.chunks(weights, 0, len(lines)):
            features, _ = table.features(weights, places, lines[None, chunk])
            logits[..., chunk] = forward(weights, features)[-1]
        return TensorPredictions(self.problem, items, logits, self.field, weights)

    def weights(self, index: int) -> Arrays:
        return {name: weight[index].cpu().numpy() for name, weight in self.stacked.items() if name != "mix"}

    def transforms(self, index: int) -> list[Transform]:
        mix = [Mix(self.stacked["mix"][index].cpu().numpy())] if "mix" in self.stacked else []
        return [*self.table.transforms(self.layers[index]), *mix]

    def shares(self, index: int) -> list[float] | None:
        return shares(self.stacked["mix"])[index, 0].tolist() if "mix" in self.stacked else None


class StackedAdam(TensorSolver):
    """Each probe has a layer of the table, or all of them mix its layers. They train fastest in sorted order."""

    takes_steps = True
    thread_pools = "blas"

    def __init__(self, probe: Architecture) -> None:
        self._probe = probe

    def needs_autograd(self, problem: Problem) -> bool:
        field = self._field(problem)
        return field is not None and field.needs_autograd

    def new_stack(
        self, table: Table, problem: Problem, settings: SharedTraining, fits: Sequence[Fit]
    ) -> Stack:
        field, sizes = self._field(problem), [table.width, *self._probe.map_sizes(problem, settings)]
        others = field.field_weights(sizes[-1]) if field else {}
        if fits[0].layer is None:
            others["mix"] = (1, len(table.layers))
        weights = starting_weights([fit.seed for fit in fits], sizes, table.device)
        for name, shape in others.items():
            weights[name] = torch.zeros((len(fits), *shape), device=table.device)
        return Stack(fits, weights, scalars={*others, "bias"} if table.scaling else set(others))

    def fit(self, table: Table, problem: Problem, settings: SharedTraining, fits: Sequence[Fit]) -> Fitted:
        stack, field = self.new_stack(table, problem, settings, fits), self._field(problem)
        best = {name: weight.clone() for name, weight in stack.weights.items()}
        stoppers = [EarlyStopping(settings.patience, fit.last_epoch) for fit in fits]
        active = list(range(len(fits)))  # for each place in the stack, the probe's index among the fits
        runner = EpochRunner(table, problem, settings, field)
        for epoch in range(1, settings.epochs + 1):
            runner.run(stack, epoch)
            if not settings.scores_dev_after(epoch):
                continue
            current = FittedStack(table, problem, field, stack.weights, [fit.layer for fit in stack.fits], [])
            scores = current.predict(problem.splits["dev"]).scores()
            for place, index in enumerate(active):
                if stoppers[index].is_best(epoch, scores[place]):
                    for name, weight in stack.weights.items():
                        best[name][index] = weight[place]
            remaining = [place for place, index in enumerate(active) if not stoppers[index].stopped]
            if not remaining:
                break
            if len(remaining) < len(active):
                stack.keep(remaining)
                active = [active[place] for place in remaining]
        epochs = [stopper.best_epoch for stopper in stoppers]
        return FittedStack(table, problem, field, best, [fit.layer for fit in fits], epochs)

    def _field(self, problem: Problem) -> Field | None:
        return self._probe.field(problem.shape, problem.head)
