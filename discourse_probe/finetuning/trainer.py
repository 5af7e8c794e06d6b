"""Training a model together with its linear head, on the probes' own problems."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.finetuning.model import TunedModel
from discourse_probe.parallel.devices import seeded
from discourse_probe.probing.solvers.gradient_descent import Learner, descend
from discourse_probe.probing.solvers.stack import forward, starting_weights
from discourse_probe.results.outcomes import Outcome
from discourse_probe.tasks.items import Address, Ints
from discourse_probe.tasks.problem import Problem

_RUNS_AT_ONCE = 128


class FineTuner(Learner):
    """A *run* is what a batch size counts: an example, or one candidate of a choice."""

    def __init__(
        self,
        model: TunedModel,
        problem: Problem,
        addresses: Mapping[str, Sequence[Address]],
        settings: SharedTraining,
    ) -> None:
        self._model, self._problem, self._settings = model, problem, settings
        self._runs: dict[str, list[tuple[list[str], Ints]]] = {}
        """For each split and run: its rows, and its items' first lines among those rows' vectors."""
        for split, items in problem.splits.items():
            if problem.shape.items.batches_rows:
                self._runs[split] = [([row], items.first_line[:1]) for row in items.rows]
                continue
            self._runs[split], start = [], 0
            for index, address in enumerate(addresses[split]):
                lines = items.first_line[items.bounds[index] : items.bounds[index + 1]]
                self._runs[split].append((address["rows"], lines - start))
                start += len(address["offsets"]) if "offsets" in address else len(lines)
        self._dev: list[Any] | None = None
        self._best: dict[str, list[Any] | None] = {}

    def train(self, fit: Fit, advance: Callable[[int], None]) -> Outcome:
        """``advance`` is told of each epoch's runs as they pass."""
        with torch.no_grad():
            trial = self._features(self._runs["train"][:1])
        self._head = starting_weights([fit.seed], [trial.shape[1], self._problem.outputs], trial.device)
        body = list(self._model.module.parameters())
        self.parameters = [*body, *(weight.requires_grad_() for weight in self._head.values())]
        self.decaying = [self._head["weight"], *(weight for weight in body if weight.dim() > 1)]
        with seeded(fit.seed, trial.device):
            epoch = descend(self, self._problem, self._settings, fit, advance)
        predictions = {split: answers for split, answers in self._best.items() if answers is not None}
        return Outcome(fit, epoch, predictions) if epoch and len(predictions) == 2 else Outcome(fit)

    def training_logits(self, runs: Ints, items: Ints) -> Tensor:
        self._model.module.train()
        features = self._features([self._runs["train"][run] for run in runs])
        return self._logits(functional.dropout(features, self._settings.dropout))

    def dev_score(self) -> float:
        self._dev = self._predict("dev")
        return math.nan if self._dev is None else self._problem.score(self._problem.splits["dev"], self._dev)

    def keep(self) -> None:
        """The weights are not kept, so test is predicted now. It has no say in any choice."""
        self._best = {"dev": self._dev, "test": self._predict("test")}

    def _features(self, runs: Sequence[tuple[list[str], Ints]]) -> Tensor:
        """``[items, width]``"""
        vectors, parts = self._model.vectors([row for rows, _ in runs for row in rows]), []
        for rows, first_lines in runs:
            table = torch.cat([vectors[row] for row in rows])
            table = table.reshape(-1, table.shape[1] * self._problem.vectors_per_line)
            parts.append(torch.cat([table[first_lines + step] for step in range(self._problem.reach)], dim=1))
        return torch.cat(parts)

    def _logits(self, features: Tensor) -> Tensor:
        return forward(self._head, features[None])[-1][0].T

    @torch.no_grad()
    def _predict(self, split: str) -> list[Any] | None:
        """None where the model has diverged."""
        self._model.module.eval()
        runs, blocks = self._runs[split], []
        for start in range(0, len(runs), _RUNS_AT_ONCE):
            blocks.append(self._logits(self._features(runs[start : start + _RUNS_AT_ONCE])).cpu())
        logits = torch.cat(blocks)
        return (
            self._problem.predict(self._problem.splits[split], logits.numpy())
            if logits.isfinite().all()
            else None
        )
