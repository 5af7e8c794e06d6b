"""The plain training loop of one model under autograd. A probe that is a module uses it, and so does fine-tuning."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.parallel.devices import send
from discourse_probe.probing.losses import item_losses
from discourse_probe.probing.randomness import draw_epoch
from discourse_probe.probing.solvers.early_stopping import EarlyStopping
from discourse_probe.tasks.items import Ints
from discourse_probe.tasks.problem import Problem

Advance = Callable[[int], None]
"""Is told of the runs that pass."""


class Learner(ABC):
    """What the loop trains."""

    parameters: list[Tensor]
    decaying: list[Tensor]
    """The parameters that weight decay applies to."""

    @abstractmethod
    def training_logits(self, runs: Ints, items: Ints) -> Tensor:
        """``[items, outputs]`` for a batch of train. The ``runs`` are what a batch size counts."""

    @abstractmethod
    def dev_score(self) -> float:
        """Higher is better. It is NaN for a model that has diverged."""

    @abstractmethod
    def keep(self) -> None:
        """Remember this epoch, which is the best so far."""


def descend(
    learner: Learner, problem: Problem, settings: SharedTraining, fit: Fit, advance: Advance | None = None
) -> int:
    """Train with AdamW. Returns the best dev epoch, or 0 on divergence."""
    decaying = set(map(id, learner.decaying))
    others = [parameter for parameter in learner.parameters if id(parameter) not in decaying]
    groups: list[dict[str, Any]] = [{"params": learner.decaying}, {"params": others, "weight_decay": 0.0}]
    optimiser = torch.optim.AdamW(groups, lr=fit.lr, weight_decay=fit.weight_decay, fused=True)
    bounds, stopper = problem.batch_bounds(), EarlyStopping(settings.patience, fit.last_epoch)
    steps = settings.epochs * math.ceil((len(bounds) - 1) / settings.batch_size)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: settings.lr_schedule(step, steps))
    targets, allowed = problem.splits["train"].targets, problem.allowed_outputs()
    weights = problem.item_weights()
    for number in range(1, settings.epochs + 1):
        epoch = draw_epoch(fit.seed, number, bounds, settings.batch_size)
        for step, (begin, end) in enumerate(pairwise(epoch.cuts.tolist())):
            runs = epoch.order[step * settings.batch_size :][: settings.batch_size]
            items = epoch.items[begin:end]
            logits = learner.training_logits(runs, items)
            if allowed is not None:
                beyond = torch.arange(problem.outputs) >= torch.from_numpy(allowed[items])[:, None]
                logits = logits.masked_fill(beyond.to(logits.device), -math.inf)
            losses = item_losses(problem.shape.items.loss, logits, send(targets[items], logits.device))
            if weights is not None:
                losses = losses * torch.from_numpy(weights[items]).float().to(logits.device)
            summed = losses.sum()
            if not summed.isfinite():
                return 0
            optimiser.zero_grad()
            (summed / len(runs)).backward()
            torch.nn.utils.clip_grad_norm_(learner.parameters, settings.clip)
            optimiser.step()
            schedule.step()
            if advance:
                advance(len(runs))
        if settings.scores_dev_after(number) and stopper.is_best(number, learner.dev_score()):
            learner.keep()
        if stopper.stopped:
            if advance:
                advance((len(bounds) - 1) * (settings.epochs - number))
            break
    return stopper.best_epoch
