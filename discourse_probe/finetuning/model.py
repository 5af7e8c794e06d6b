"""A model that is cut after one layer, and gives that layer's vectors with their gradients."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from discourse_probe.extraction.batching import Batch
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.poolings import Pooling, get_pooling
from discourse_probe.extraction.rows import Row, SpanRow
from discourse_probe.extraction.span_pooling import needed_windows, vector_pieces
from discourse_probe.models.loading import quietly

_TOKENS_AT_ONCE = 2048


class TunedModel:
    def __init__(
        self, encoder: Encoder, rows: Mapping[str, Row], layer: int, pooling: Pooling, cls: int | None
    ) -> None:
        self.module: torch.nn.Module = encoder.model.requires_grad_(True)
        for module in encoder.model.modules():
            if hasattr(module, "layerdrop"):  # a skipped block would shift the numbers of the layers
                module.layerdrop = 0.0
        self._encoder, self._rows, self._layer, self._pooling, self._cls = encoder, rows, layer, pooling, cls

    def vectors(self, keys: Sequence[str]) -> dict[str, Tensor]:
        """``[vectors, width]`` for each row. A span's are pooled from the windows that answer for its tokens."""
        rows = [self._rows[key] for key in dict.fromkeys(keys)]
        spans = [row for row in rows if isinstance(row, SpanRow)]
        if not spans:
            return self._encode(rows, self._pooling)
        windows = {}
        for span in spans:
            for number in needed_windows(span.document, [span]):
                windows[span.document.rows[number].key] = span.document.rows[number]
        states = self._encode(list(windows.values()), get_pooling("tokens"))
        return {span.key: self._span_vectors(span, states) for span in spans}

    def _span_vectors(self, span: SpanRow, states: Mapping[str, Tensor]) -> Tensor:
        no_tokens, means = next(iter(states.values()))[:0], []
        for pieces in vector_pieces(span, self._pooling):
            runs = [states[span.document.rows[number].key][start:end] for number, start, end in pieces]
            tokens = torch.cat([no_tokens, *runs])
            means.append(tokens.sum(dim=0) / max(1, len(tokens)))
        return torch.stack(means)

    def _encode(self, rows: Sequence[Row], pooling: Pooling) -> dict[str, Tensor]:
        """Where the rows' activations would not fit, they are made again as needed."""
        redo = torch.is_grad_enabled() and sum(map(len, rows)) > _TOKENS_AT_ONCE
        pool = partial(checkpoint, self._pooled, use_reentrant=False) if redo else self._pooled
        by_row: dict[str, Tensor] = {}
        # Every batch makes a gradient the size of the embedding table, which costs more than some padding.
        padding = _TOKENS_AT_ONCE // 8 * self._encoder.may_pad
        for batch in replace(self._encoder.batching, budget=_TOKENS_AT_ONCE, padding=padding).batches(rows):
            parts = pool(batch, pooling).split([row.vectors(pooling) for row in batch.rows])
            by_row.update(zip((row.key for row in batch.rows), parts, strict=True))
        return by_row

    def _pooled(self, batch: Batch, pooling: Pooling) -> Tensor:
        with quietly():
            [pooled] = self._encoder.pool(batch, [self._layer], [pooling.name], self._cls).values()
        return pooled
