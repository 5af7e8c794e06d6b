"""Running a batch's sequences end to end, as one row without padding.

All of a block but attention works token by token. Attention, which transformers lets us replace, takes each
sequence apart.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from discourse_probe.models import onednn

ATTENTION = "dprobe_unpadded"
"""The name that transformers knows this attention by."""
LONG_SEQUENCE = 224
"""From this many tokens, oneDNN's products repay being compiled for the length and called head by head."""
QUERIES_AT_ONCE = 256
"""A long sequence's queries go in tiles of about this many, each with only the keys that it can see."""


@dataclass(frozen=True)
class Stretch:
    """Neighbouring sequences of one length, which attention takes together."""

    tokens: slice
    length: int
    visible: Tensor | None
    """``[sequences, 1, length, length]``: which tokens each token sees, where the sequences have branches."""

    def of(self, values: Tensor) -> Tensor:
        """From ``[1, tokens, ...]`` to ``[sequences, length, ...]``."""
        return torch.unflatten(values[0, self.tokens], 0, (-1, self.length))


def visible_tokens(branches: Tensor) -> Tensor:
    """``[sequences, 1, length, length]``: a token sees those before it in branch 0 and in its own branch."""
    same_branch = branches[:, None] == branches[:, :, None]
    return ((branches[:, None] == 0) | same_branch).tril()[:, None]


def stretches_of(lengths: Sequence[int], branches: Tensor | None) -> Iterator[Stretch]:
    start = 0
    for length, equals in groupby(lengths):
        tokens = slice(start, start + length * len(list(equals)))
        visible = None if branches is None else visible_tokens(branches[0, tokens].view(-1, length))
        yield Stretch(tokens, length, visible)
        start = tokens.stop


def position_ids(model: Any, ids: Tensor, positions: Tensor, stretches: Sequence[Stretch]) -> Tensor:
    """RoBERTa and its kin number their positions on from the padding id. Others take them as they are."""
    embeddings: Any = getattr(model, "embeddings", None)
    if not hasattr(embeddings, "create_position_ids_from_input_ids"):
        return positions
    number = embeddings.create_position_ids_from_input_ids
    numbered = [number(stretch.of(ids), embeddings.padding_idx).flatten() for stretch in stretches]
    return torch.cat(numbered)[None]


@dataclass(frozen=True)
class _Sight:
    """Which tokens of its sequence a token attends to in one block."""

    is_causal: bool
    window: int | None
    """It sees only tokens that are fewer than this many away."""

    def keys_of(self, queries: range, length: int) -> range:
        """The tokens that any of these ``queries`` sees."""
        reach = (self.window or length) - 1
        stop = queries.stop if self.is_causal else min(length, queries.stop + reach)
        return range(max(0, queries.start - reach), stop)

    def bias(self, queries: range, keys: range) -> Tensor:
        """``[queries, keys]``, to add to the scores: minus infinity where a key is out of sight."""
        hidden, own_key = torch.full((len(queries), len(keys)), -math.inf), queries.start - keys.start
        reach = (self.window or len(keys)) - 1
        return hidden.tril(own_key - reach - 1) + hidden.triu(own_key + (0 if self.is_causal else reach) + 1)


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    stretches: Sequence[Stretch],
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """From ``[1, heads, tokens, head width]`` each, to ``[1, tokens, heads, head width]``.

    Several heads may share their keys and values. A sequence with branches is never longer than the window.
    """
    output = torch.empty(query.transpose(1, 2).shape, dtype=value.dtype)
    # Without AMX, torch's attention is slower in bfloat16 than in float32.
    dtype = torch.float32 if value.dtype == torch.bfloat16 and not onednn.has_amx() else value.dtype
    by_token = [values.transpose(1, 2).to(dtype) for values in (query, key, value)]
    has_fast_products = dtype == torch.float32 and onednn.has_avx512_kernel(dtype)
    for stretch in stretches:
        queries, keys, values, outputs = (stretch.of(row).transpose(1, 2) for row in (*by_token, output))
        window = sliding_window if sliding_window and sliding_window < stretch.length else None
        sight = _Sight(module.is_causal, window)
        if stretch.length >= LONG_SEQUENCE and stretch.visible is None and has_fast_products:
            for sequence in zip(queries, keys, values, outputs, strict=True):
                _attend_head_by_head(*sequence, sight, scaling)
            continue
        whole = range(stretch.length)
        mask = sight.bias(whole, whole).to(dtype) if window else stretch.visible
        is_causal = sight.is_causal and mask is None
        with torch.autocast("cpu", enabled=False):
            outputs[:] = scaled_dot_product_attention(
                queries, keys, values, mask, is_causal=is_causal, scale=scaling, enable_gqa=True
            )
    return output, None


def _attend_head_by_head(
    queries: Tensor, keys: Tensor, values: Tensor, outputs: Tensor, sight: _Sight, scaling: float
) -> None:
    """One sequence. Each tensor is ``[heads, length, head width]``."""
    length, heads_per_key = queries.shape[1], len(queries) // len(keys)
    queries, keys, values = queries.contiguous() * scaling, keys.contiguous(), values.contiguous()
    is_masked = sight.is_causal or sight.window
    step = math.ceil(length / max(1, length // (QUERIES_AT_ONCE * (1 if is_masked else 2))))
    for start in range(0, length, step):
        tile = range(start, min(length, start + step))
        seen = sight.keys_of(tile, length)
        bias = sight.bias(tile, seen) if is_masked else None
        seen_keys = keys[:, seen.start : seen.stop].unbind()
        seen_values = values[:, seen.start : seen.stop].mT.unbind()
        for head, query in enumerate(queries[:, start : tile.stop]):
            scores = onednn.linear(seen_keys[head // heads_per_key], None, None, query)
            weights = (scores if bias is None else scores.add_(bias)).softmax(dim=-1)
            mixed = onednn.linear(seen_values[head // heads_per_key], None, None, weights)
            outputs[head, start : tile.stop] = mixed


transformers.AttentionInterface.register(ATTENTION, _attend)
