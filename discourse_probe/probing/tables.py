"""The features of some layers, on the device where probes train."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from discourse_probe.probing.mixing import mixed
from discourse_probe.probing.problems import Items, Problem
from discourse_probe.store.features import FeatureSet

# Stored features are rounded to 11 bits. A spread below that is rounding, and must not be blown up.
_CONSTANT_BELOW = 2.0**-10
# The feature values that are worked on at once. On a CPU they should stay in its cache.
_CHUNK_VALUES = {"cpu": 2**21, "cuda": 2**27}
_FEWEST_ITEMS = 64


def scaling_of(values: Tensor, problem: Problem) -> tuple[Tensor, Tensor]:
    """What to take from each layer's features and then divide them by, both ``[layers, width]``."""
    train = problem.splits["train"].lines
    both = [torch.std_mean(layer[:train].float(), dim=0, correction=0) for layer in values]
    spread, mean = (torch.stack(own) for own in zip(*both, strict=True))
    return mean, spread.where(spread > _CONSTANT_BELOW * mean.abs() + 1e-6, 1.0)


class Table:
    """``[layers, lines, width]``, with the lines of a problem's splits one after another."""

    def __init__(self, values: Tensor, reach: int, scaling: tuple[Tensor, Tensor] | None = None) -> None:
        for layer, mean, spread in zip(values, *scaling, strict=True) if scaling else ():
            if (scaled := layer.float().sub_(mean).div_(spread)).dtype != layer.dtype:
                layer.copy_(scaled.clamp_(-torch.finfo(layer.dtype).max, torch.finfo(layer.dtype).max))
        self.scaling = scaling
        self.device = values.device
        self.layers, self._lines = values.shape[:2]
        self.width = values.shape[2] * reach
        self._flat = values.flatten(0, 1)
        self._reach = torch.arange(reach, device=self.device)
        self._buffer = values.new_empty(0)

    def first_lines(self, items: Items) -> Tensor:
        return torch.from_numpy(items.first_line + items.offset).to(self.device)

    def features(
        self, weights: Mapping[str, Tensor], layers: Tensor, lines: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """``[probes, items, width]`` from each probe's layer and its items' first lines. Valid until the next.

        For probes that mix the layers, it also gives what went into the mix.
        """
        if "mix" not in weights:
            return self._gather(layers[:, None] * self._lines + lines), None
        every = torch.arange(self.layers, device=self.device).expand(len(layers), -1)
        parts = self._gather(every[..., None] * self._lines + lines.unsqueeze(-2))
        return mixed(weights["mix"], parts), parts

    def chunks(self, weights: Mapping[str, Tensor], start: int, end: int) -> Iterator[slice]:
        """Runs of items of about one length, each small enough to work on at once."""
        values = len(weights["bias"]) * self.width * (self.layers if "mix" in weights else 1)
        count = math.ceil(
            (end - start) / max(_FEWEST_ITEMS, _CHUNK_VALUES.get(self.device.type, 2**27) // values)
        )
        for index in range(count):
            yield slice(start + index * (end - start) // count, start + (index + 1) * (end - start) // count)

    def _gather(self, lines: Tensor) -> Tensor:
        index = (lines[..., None] + self._reach).flatten()
        size = len(index) * self._flat.shape[1]
        if size > len(self._buffer):
            self._buffer = self._flat.new_empty(size)
        out = self._buffer[:size].view(len(index), -1)
        return torch.index_select(self._flat, 0, index, out=out).view(*lines.shape, self.width).float()


def read_layers(
    features: FeatureSet, problem: Problem, layers: Sequence[int], pooling: str, device: str, compact: bool
) -> Tensor:
    """In float32; or if ``compact``, in float16 unless the cache itself needed more."""
    rows = [row for items in problem.splits.values() for row in items.rows]
    lines = sum(items.lines for items in problem.splits.values())
    width = features.width(rows[0], layers[0], pooling) * problem.vectors_per_line
    # NumPy asks the system for huge pages, which makes both filling the table and gathering from it faster.
    values = torch.from_numpy(np.empty((len(layers), lines, width), np.float16 if compact else np.float32))
    values = values if device == "cpu" else torch.empty_like(values, device=device)
    for index, layer in enumerate(layers):
        stored = torch.from_numpy(features.read(rows, layer, pooling)).view(lines, width)
        values = values.to(torch.promote_types(values.dtype, stored.dtype))
        values[index] = stored
    return values
