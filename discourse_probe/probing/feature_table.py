"""The features of some layers, on the device where probes train."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from discourse_probe.parallel.devices import send, with_float64
from discourse_probe.probing.transforms import Transform
from discourse_probe.probing.transforms.mixing import mixed
from discourse_probe.probing.transforms.scaling import Scaling
from discourse_probe.tasks.items import Items

# Stored features are rounded to 11 bits. A spread below that is rounding, and must not be blown up.
_CONSTANT_BELOW = 2.0**-10
# The feature values that are worked on at once. On a CPU they should stay in its cache.
_CHUNK_VALUES = {"cpu": 2**21, "cuda": 2**27}
_FEWEST_ITEMS = 64


MeanAndSpread = tuple[Tensor, Tensor]
"""What to take from each layer's features and then divide them by, both ``[layers, width]``."""


class Moments:
    """Sums from which a scaling follows. A line of a table is ``sides`` vectors, one after another."""

    def __init__(self, layers: int, sides: int, width: int, device: torch.device) -> None:
        self._device = device
        self._sums = torch.zeros((2, layers, sides, width), dtype=torch.float64, device=with_float64(device))

    def add(self, layer: int, side: int, vectors: Tensor) -> None:
        values = vectors.to(self._sums.device).to(torch.float64, copy=True)
        self._sums[0, layer, side] += values.sum(dim=0)
        self._sums[1, layer, side] += values.square_().sum(dim=0)

    def scaling(self, lines: int) -> MeanAndSpread:
        mean, square = (self._sums / lines).flatten(2)
        spread = (square - mean**2).clamp_min_(0).sqrt_()
        spread = spread.where(spread > _CONSTANT_BELOW * mean.abs() + 1e-6, 1.0)
        return mean.float().to(self._device), spread.float().to(self._device)


def scale(lines: Tensor, mean: Tensor, spread: Tensor) -> None:
    """Standardise lines in place, a few at a time so that float16 needs no large copy."""
    largest = torch.finfo(lines.dtype).max
    for block in lines.split(max(1, _CHUNK_VALUES["cpu"] // lines.shape[1])):
        scaled = block.float().sub_(mean).div_(spread)
        if scaled.dtype != block.dtype:
            block.copy_(scaled.clamp_(-largest, largest))


class Table:
    """``[layers, lines, width]``, with the lines of a problem's splits one after another.

    It is fastest where a line's layers lie side by side in memory, since a step reads them together.
    """

    def __init__(
        self, values: Tensor, layers: Sequence[int], reach: int, scaling: MeanAndSpread | None = None
    ) -> None:
        """``layers`` are the model's numbers for the layers of ``values``."""
        if scaling:
            for layer, mean, spread in zip(values, *scaling, strict=True):
                scale(layer, mean, spread)
        self.scaling = scaling
        self.device = values.device
        self.layers = list(layers)
        self.width = values.shape[2] * reach
        self._flat = values.transpose(0, 1).flatten(0, 1)
        self._buffer = values.new_empty(0)

    def check(self) -> None:
        """Fail if the features have changed since the table was made."""

    def transforms(self, layer: int | None) -> list[Transform]:
        """What the table has done to one layer, or for a mix to all."""
        if not self.scaling:
            return []
        places = list(range(len(self.layers))) if layer is None else [self.layers.index(layer)]
        return [Scaling(*(tensor[places].cpu().numpy() for tensor in self.scaling))]

    def item_lines(self, items: Items) -> Tensor:
        return send(items.table_lines, self.device)

    def places_of(self, layers: Sequence[int | None]) -> Tensor:
        """Where some of the model's layers are in the table. A mix, which is None, reads them all."""
        places = [0 if layer is None else self.layers.index(layer) for layer in layers]
        return send(np.array(places), self.device)

    def layer_features(self, layer: int | None, lines: Tensor) -> Tensor:
        """``[items, width]`` from one layer and the items' lines, as a tensor of its own."""
        if not len(lines):
            return torch.empty((0, self.width), device=self.device)
        return self.features({}, self.places_of([layer]), lines[None])[0][0].clone()

    def blocks(self, layer: int | None, items: Items) -> Iterator[Tensor]:
        """The ``layer_features`` of some items, a few at a time."""
        lines = self.item_lines(items)
        step = max(_FEWEST_ITEMS, _CHUNK_VALUES["cpu"] // self.width)
        for start in range(0, len(lines), step):
            yield self.layer_features(layer, lines[start : start + step])

    def features(
        self, weights: Mapping[str, Tensor], places: Tensor, lines: Tensor, buffer: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """``[probes, items, width]`` from each probe's place and its items' lines ``[probes or 1, items, reach]``.

        The features are valid until the next call, unless they are gathered into a ``buffer`` of the caller's.
        Probes that mix the layers take no buffer, and also get what went into the mix.
        """
        if "mix" not in weights:
            by_item = torch.add(places[:, None], lines.transpose(0, 1), alpha=len(self.layers))
            return self._gather(by_item, buffer).transpose(0, 1), None
        every = torch.arange(len(self.layers), device=self.device).expand(len(places), -1)
        parts = self._gather(every[..., None, None] + len(self.layers) * lines[:, None])
        return mixed(weights["mix"], parts), parts

    def chunks(self, weights: Mapping[str, Tensor], start: int, end: int) -> Iterator[slice]:
        """Runs of items of about one length, each small enough to work on at once."""
        values = len(weights["bias"]) * self.width * (len(self.layers) if "mix" in weights else 1)
        most = max(_FEWEST_ITEMS, _CHUNK_VALUES.get(self.device.type, 2**27) // values)
        count = math.ceil((end - start) / most)
        for index in range(count):
            yield slice(start + index * (end - start) // count, start + (index + 1) * (end - start) // count)

    def _gather(self, lines: Tensor, buffer: Tensor | None = None) -> Tensor:
        index = lines.flatten()
        size = len(index) * self._flat.shape[1]
        if buffer is None and size > len(self._buffer):
            self._buffer = self._flat.new_empty(size)
        out = (self._buffer if buffer is None else buffer)[:size].view(len(index), -1)
        return self._select(index, out).view(*lines.shape[:-1], self.width).float()

    def _select(self, index: Tensor, out: Tensor) -> Tensor:
        return torch.index_select(self._flat, 0, index, out=out)
