"""Training a model together with its linear head, on the probes' own problems."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.experiments.cross_validation import TrainDevSplit
from discourse_probe.finetuning.model import TunedModel
from discourse_probe.parallel.devices import seeded
from discourse_probe.probing.solvers.gradient_descent import Advance, Learner, descend
from discourse_probe.probing.solvers.stack import forward, starting_weights
from discourse_probe.results.outcomes import Outcome
from discourse_probe.tasks.items import Addresses, Ints, Items
from discourse_probe.tasks.problem import Problem

_RUNS_AT_ONCE = 128

Run = tuple[list[str], Ints]
"""What a batch size counts, an example or one candidate of a choice: its rows, and its items' lines in them."""


def runs_by_example(problem: Problem, addresses: Addresses) -> list[list[Run]]:
    """The runs of each example of train, dev and test, one split after another."""
    runs = []
    for split, items in problem.splits.items():
        start = 0
        for index, address in enumerate(addresses[split]):
            lines = items.item_lines[items.bounds[index] : items.bounds[index + 1]] - start
            if problem.shape.items.batches_rows:
                runs.append([([row], lines[:1]) for row in address["rows"]])
            else:
                runs.append([(address["rows"], lines)])
            start += len(address["offsets"]) if "offsets" in address else len(lines)
    return runs


class FineTuner(Learner):
    def __init__(
        self,
        model: TunedModel,
        problem: Problem,
        runs: Sequence[list[Run]],
        split: TrainDevSplit,
        test_sizes: Sequence[int],
    ) -> None:
        """The ``split`` says which of the ``runs_by_example`` the problem has."""
        self._model, self._problem, self._runs, self._split = model, problem, runs, split
        self._train_runs, self._test_sizes = self._runs_of(split.train), test_sizes
        self._dev: list[Any] | None = None
        self._best: dict[str, list[Any] | None] = {}

    def train(self, settings: SharedTraining, fit: Fit, advance: Advance) -> Outcome:
        self._dropout = settings.dropout
        with torch.no_grad():
            trial = self._features(self._train_runs[:1])
        self._head = starting_weights([fit.seed], [trial.shape[1], self._problem.outputs], trial.device)
        body = list(self._model.module.parameters())
        self.parameters = [*body, *(weight.requires_grad_() for weight in self._head.values())]
        self.decaying = [self._head["weight"], *(weight for weight in body if weight.dim() > 1)]
        with seeded(fit.seed, trial.device):
            epoch = descend(self, self._problem, settings, fit, advance)
        predictions = {split: answers for split, answers in self._best.items() if answers is not None}
        return Outcome(fit, epoch, predictions) if epoch and len(predictions) == 2 else Outcome(fit)

    def training_logits(self, runs: Ints, items: Ints) -> Tensor:
        self._model.module.train()
        features = self._features([self._train_runs[run] for run in runs])
        return self._logits(functional.dropout(features, self._dropout))

    def dev_score(self) -> float:
        self._dev = self._predict(self._problem.splits["dev"], self._split.dev)
        return math.nan if self._dev is None else self._problem.score(self._problem.splits["dev"], self._dev)

    def keep(self) -> None:
        """The weights are not kept, so test is predicted now. It has no say in any choice.

        Each dataset is predicted by itself, so that its answers are those that it would have without the others.
        """
        items, test = self._problem.splits["test"], self._split.test
        by_dataset = np.split(np.arange(len(test)), np.cumsum(self._test_sizes)[:-1])
        answers: list[Any] = [
            self._predict(items.take(places), test[places]) for places in by_dataset if len(places)
        ]
        self._best = {"dev": self._dev, "test": None if None in answers else list(chain(*answers))}

    def _runs_of(self, examples: Ints) -> list[Run]:
        return [run for example in examples for run in self._runs[example]]

    def _features(self, runs: Sequence[Run]) -> Tensor:
        """``[items, width]``"""
        vectors, parts = self._model.vectors([row for rows, _ in runs for row in rows]), []
        for rows, lines in runs:
            table = torch.cat([vectors[row] for row in rows])
            table = table.reshape(-1, table.shape[1] * self._problem.vectors_per_line)
            parts.append(table[lines].flatten(1))
        return torch.cat(parts)

    def _logits(self, features: Tensor) -> Tensor:
        return forward(self._head, features[None])[-1][0].T

    @torch.no_grad()
    def _predict(self, items: Items, examples: Ints) -> list[Any] | None:
        """None where the model has diverged."""
        self._model.module.eval()
        runs, blocks = self._runs_of(examples), []
        for start in range(0, len(runs), _RUNS_AT_ONCE):
            blocks.append(self._logits(self._features(runs[start : start + _RUNS_AT_ONCE])).cpu())
        logits = torch.cat(blocks)
        return self._problem.predict(items, logits.numpy()) if logits.isfinite().all() else None
