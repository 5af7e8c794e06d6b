"""Many probes as one tensor problem. Each keeps its own weights, clipping and optimiser state."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from discourse_probe.probing.randomness import initial_weights


def forward(weights: Sequence[Tensor], features: Tensor) -> list[Tensor]:
    """The input of each linear map, and last the logits. All are ``[probes, units, items]``.

    With the items last, the matrix products are more than twice as fast for a head with few outputs.
    """
    values = [features.mT]
    for index in range(0, len(weights), 2):
        if index:
            values[-1].relu_()
        values.append(torch.baddbmm(weights[index + 1], weights[index], values[-1]))
    return values


class Stack:
    """Linear maps with ReLUs between them. The gradient is written out: autograd would take most of a step."""

    def __init__(self, seeds: Sequence[int], sizes: list[int], device: torch.device) -> None:
        drawn = {seed: initial_weights(seed, sizes) for seed in set(seeds)}
        parts = zip(*(drawn[seed] for seed in seeds), strict=True)
        self.weights = [torch.from_numpy(np.stack(part)).to(device) for part in parts]
        self._gradients, self._means, self._squares = (
            [torch.zeros_like(weight) for weight in self.weights] for _ in range(3)
        )
        self._steps = [torch.zeros((), device=device) for _ in self.weights]

    def backward(self, values: Sequence[Tensor], error: Tensor, first: bool) -> None:
        """Add the gradient of some items, given that of their logits. The ``first`` of a batch starts afresh."""
        for index in reversed(range(0, len(self.weights), 2)):
            given = values[index // 2]
            self._gradients[index].baddbmm_(error, given.mT, beta=0 if first else 1)
            if first:
                torch.sum(error, dim=2, keepdim=True, out=self._gradients[index + 1])
            else:
                self._gradients[index + 1].add_(error.sum(dim=2, keepdim=True))
            if index:
                error = torch.bmm(self.weights[index].mT, error).mul_(given > 0)

    def step(self, lr: float, clip: float) -> None:
        norms = torch.stack([torch.linalg.vector_norm(g, dim=(1, 2)) for g in self._gradients])
        scale = (clip / (torch.linalg.vector_norm(norms, dim=0) + 1e-6)).clamp_(max=1)[:, None, None]
        for gradient in self._gradients:
            gradient.mul_(scale)
        adam(
            self.weights,
            self._gradients,
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def keep(self, probes: Tensor) -> None:
        """Drop the other probes, which have stopped."""
        for tensors in (self.weights, self._gradients, self._means, self._squares):
            tensors[:] = [tensor[probes] for tensor in tensors]
