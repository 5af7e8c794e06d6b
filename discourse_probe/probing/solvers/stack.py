"""Many probes as one tensor problem. Each keeps its own weights, clipping and optimiser state."""

import copy
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from discourse_probe.config.training import Fit
from discourse_probe.probing.randomness import initial_weights
from discourse_probe.probing.solvers.products import product

SCALAR_LR_FACTOR = 10.0
"""Transitions, mixing weights and the output bias of centred features learn this many times as fast.

Adam moves a weight by about the learning rate in a step. That is plenty for hundreds that add up in one logit,
and too little for one that stands alone.
"""

Key = TypeVar("Key", bound=Hashable)

_MAPS = (("hidden_weight", "hidden_bias"), ("weight", "bias"))
_adam = partial(
    adam, fused=True, amsgrad=False, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, maximize=False
)


def _maps(weights: Mapping[str, Tensor]) -> list[tuple[str, str]]:
    return [names for names in _MAPS if names[0] in weights]


def forward(weights: Mapping[str, Tensor], features: Tensor) -> list[Tensor]:
    """The input of each linear map, and last the logits. All are ``[probes, units, items]``.

    With the items last, the matrix products are more than twice as fast for a head with few outputs.
    """
    values = [features.mT]
    for index, (weight, bias) in enumerate(_maps(weights)):
        if index:
            values[-1].relu_()
        values.append(product(weights[weight], values[-1]).add_(weights[bias]))
    return values


def starting_weights(seeds: Sequence[int], sizes: list[int], device: torch.device) -> dict[str, Tensor]:
    """The weights of one linear map, or of two with a hidden layer between them."""
    drawn = {seed: initial_weights(seed, sizes) for seed in set(seeds)}
    names = [name for map_names in _MAPS[3 - len(sizes) :] for name in map_names]
    parts = zip(names, zip(*(drawn[seed] for seed in seeds), strict=True), strict=True)
    return {name: torch.from_numpy(np.stack(part)).to(device) for name, part in parts}


def runs(fits: Sequence[Fit], key: Callable[[Fit], Key]) -> Iterator[tuple[Key, slice]]:
    """The stretches of neighbouring probes that share something."""
    start = 0
    for value, run in itertools.groupby(fits, key):
        end = start + len(list(run))
        yield value, slice(start, end)
        start = end


class Stack:
    """Linear maps with ReLUs between them. The gradient is written out: autograd would take most of a step."""

    def __init__(self, fits: Sequence[Fit], weights: dict[str, Tensor], scalars: set[str]) -> None:
        """The caller adds the gradient of any weights beside the maps'. The ``scalars`` learn faster."""
        self.fits, self.weights, self._scalars = list(fits), weights, scalars
        self._gradients, self._means, self._squares = (
            {name: torch.zeros_like(weight) for name, weight in self.weights.items()} for _ in range(3)
        )
        self._decays = any(fit.weight_decay for fit in fits)
        self._taken = 0
        self._group()

    def backward(self, values: Sequence[Tensor], error: Tensor, first: bool) -> Tensor:
        """Add the gradient of some items, given that of their logits. The ``first`` of a batch starts afresh.

        Returns the gradient by the outputs of the first map.
        """
        for index, (weight, bias) in reversed(list(enumerate(_maps(self.weights)))):
            if first:
                product(error, values[index].mT, self._gradients[weight])
            else:
                self._gradients[weight].add_(product(error, values[index].mT))
            self.add_gradient(bias, error.sum(dim=2, keepdim=True), first)
            if index:
                error = product(self.weights[weight].mT, error).mul_(values[index] > 0)
        return error

    def feature_gradient(self, error: Tensor) -> Tensor:
        """``[probes, items, width]``, from what ``backward`` returned."""
        return product(error.mT, self.weights[_maps(self.weights)[0][0]])

    def add_gradient(self, name: str, gradient: Tensor, first: bool) -> None:
        (self._gradients[name].copy_ if first else self._gradients[name].add_)(gradient)

    def step(self, lr_share: float, clip: float) -> None:
        """AdamW, at ``lr_share`` times each probe's learning rate. Only the maps' matrices decay."""
        norms = torch.stack([torch.linalg.vector_norm(g, dim=(1, 2)) for g in self._gradients.values()])
        scale = (clip / (torch.linalg.vector_norm(norms, dim=0) + 1e-6)).clamp_(max=1)[:, None, None]
        for gradient in self._gradients.values():
            gradient.mul_(scale)
        if self._decays:
            for decay, probes in runs(self.fits, lambda fit: fit.lr * fit.weight_decay):
                for weight, _ in _maps(self.weights):
                    self.weights[weight][probes].mul_(1 - lr_share * decay)
        for lr, (weights, gradients, means, squares, steps) in self._groups:
            _adam(weights, gradients, means, squares, [], steps, lr=lr_share * lr)
        self._taken += 1

    def part(self, probes: slice) -> Self:
        """A view of some probes, to find their gradients through."""
        part = copy.copy(self)
        part.fits = self.fits[probes]
        part.weights = {name: weight[probes] for name, weight in self.weights.items()}
        part._gradients = {name: gradient[probes] for name, gradient in self._gradients.items()}
        return part

    def keep(self, places: Sequence[int]) -> None:
        """Drop the other probes, which have stopped."""
        self.fits = [self.fits[place] for place in places]
        for tensors in (self.weights, self._gradients, self._means, self._squares):
            tensors.update({name: tensor[list(places)] for name, tensor in tensors.items()})
        self._group()

    def _group(self) -> None:
        """The fused optimiser takes one learning rate, so each run of one rate gets views of its own."""
        self._groups = []
        for (lr, probes), scalar in itertools.product(runs(self.fits, lambda fit: fit.lr), (False, True)):
            names = [name for name in self.weights if (name in self._scalars) == scalar]
            if names:
                state = [
                    [tensors[name][probes] for name in names]
                    for tensors in (self.weights, self._gradients, self._means, self._squares)
                ]
                steps = [weight.new_full((), self._taken) for weight in state[0]]
                self._groups.append((lr * (SCALAR_LR_FACTOR if scalar else 1), [*state, steps]))
