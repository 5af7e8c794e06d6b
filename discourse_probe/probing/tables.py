"""The features of some layers, on the device where probes train."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from discourse_probe.probing.problems import Problem
from discourse_probe.store.features import FeatureSet
from discourse_probe.tasks import SPLITS

# Stored features are rounded to 11 bits. A spread below that is rounding, and must not be blown up.
_CONSTANT_BELOW = 2.0**-10


class Table:
    """``[layers, lines, width]``, with the lines of train, dev and test one after another."""

    def __init__(self, values: Tensor, problem: Problem, standardise: bool) -> None:
        lines = [problem.splits[split].lines for split in SPLITS]
        if standardise:
            for layer in values:
                spread, mean = torch.std_mean(layer[: lines[0]], dim=0, correction=0)
                layer.sub_(mean).div_(spread.where(spread > _CONSTANT_BELOW * mean.abs() + 1e-6, 1.0))
        self.device = values.device
        self.width = values.shape[2] * problem.reach
        self.first_lines = {
            split: torch.from_numpy(problem.splits[split].first_line + sum(lines[:index])).to(self.device)
            for index, split in enumerate(SPLITS)
        }
        self._lines = values.shape[1]
        self._flat = values.flatten(0, 1)
        self._reach = torch.arange(problem.reach, device=self.device)
        self._buffer = values.new_empty(0)

    def gather(self, layers: Tensor, lines: Tensor) -> Tensor:
        """``[probes, items, width]`` from each probe's layer and its items' first lines. Valid until the next."""
        index = ((layers[:, None] * self._lines + lines)[..., None] + self._reach).flatten()
        size = len(index) * self._flat.shape[1]
        if size > len(self._buffer):
            self._buffer = self._flat.new_empty(size)
        out = self._buffer[:size].view(len(index), -1)
        return torch.index_select(self._flat, 0, index, out=out).view(len(layers), -1, self.width)


def read_layers(
    features: FeatureSet, problem: Problem, layers: Sequence[int], pooling: str, device: str
) -> Tensor:
    rows = [row for split in SPLITS for row in problem.splits[split].rows]
    lines = sum(items.lines for items in problem.splits.values())
    width = features.width(rows[0], layers[0], pooling) * problem.vectors_per_line
    shape = (len(layers), lines, width)
    # NumPy asks the system for huge pages, which makes both filling the table and gathering from it faster.
    on_cpu = device == "cpu"
    values = torch.from_numpy(np.empty(shape, np.float32)) if on_cpu else torch.empty(shape, device=device)
    for index, layer in enumerate(layers):
        values[index] = torch.from_numpy(features.read(rows, layer, pooling)).view(lines, width)
    return values
