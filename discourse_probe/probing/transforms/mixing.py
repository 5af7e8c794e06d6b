"""A learned scalar mix: the features are a weighted mean of the layers, with a softmax for the weights."""

from dataclasses import dataclass

import torch
from torch import Tensor

from discourse_probe.probing.transforms import Transform
from discourse_probe.store.shards import Floats


@dataclass(frozen=True, eq=False)
class Mix(Transform):
    """The mix that one probe has learned along with its weights."""

    name = "mix"
    stage = 30

    mix: Floats
    """``[1, layers]``"""

    def apply(self, values: Floats) -> Floats:
        return mixed(torch.tensor(self.mix)[None], torch.from_numpy(values).float()[None]).numpy()


TRANSFORM = Mix


def shares(mix: Tensor) -> Tensor:
    """``[probes, 1, layers]``, as the weights ``mix`` are."""
    return mix.softmax(dim=2)


def mixed(mix: Tensor, layers: Tensor) -> Tensor:
    """``[probes, items, width]`` from ``[probes, layers, items, width]``."""
    return torch.bmm(shares(mix), layers.flatten(2)).view(len(layers), *layers.shape[2:])


def mix_gradient(mix: Tensor, layers: Tensor, error: Tensor) -> Tensor:
    """The gradient by ``mix``, given that by the mixed features."""
    weights = shares(mix)
    by_share = torch.bmm(error.flatten(1)[:, None], layers.flatten(2).mT)
    return weights * (by_share - (weights * by_share).sum(dim=2, keepdim=True))
