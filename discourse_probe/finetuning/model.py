"""A model that is cut after one layer, and gives that layer's vectors with their gradients."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from discourse_probe.extraction.batching import Batch
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.extraction.rows import Row
from discourse_probe.models.loading import quietly

_TOKENS_AT_ONCE = 2048


class TunedModel:
    def __init__(
        self, encoder: Encoder, rows: Mapping[str, Row], layer: int, pooling: str, cls: int | None
    ) -> None:
        self.module: torch.nn.Module = encoder.model.requires_grad_(True)
        for module in encoder.model.modules():
            if hasattr(module, "layerdrop"):  # a skipped block would shift the numbers of the layers
                module.layerdrop = 0.0
        self._encoder, self._rows, self._layer, self._pooling, self._cls = encoder, rows, layer, pooling, cls

    def vectors(self, keys: Sequence[str]) -> dict[str, Tensor]:
        """``[vectors, width]`` for each row. Where their activations would not fit, they are made again as needed."""
        rows = [self._rows[key] for key in dict.fromkeys(keys)]
        redo = torch.is_grad_enabled() and sum(map(len, rows)) > _TOKENS_AT_ONCE
        by_row: dict[str, Tensor] = {}
        # Every batch makes a gradient the size of the embedding table, which costs more than some padding.
        padding = _TOKENS_AT_ONCE // 8 * self._encoder.may_pad
        for batch in replace(self._encoder.batching, budget=_TOKENS_AT_ONCE, padding=padding).batches(rows):
            pooled = checkpoint(self._pooled, batch, use_reentrant=False) if redo else self._pooled(batch)
            parts = pooled.split([row.vectors(get_pooling(self._pooling)) for row in batch.rows])
            by_row.update(zip((row.key for row in batch.rows), parts, strict=True))
        return by_row

    def _pooled(self, batch: Batch) -> Tensor:
        with quietly():
            [pooled] = self._encoder.pool(batch, [self._layer], [self._pooling], self._cls).values()
        return pooled
