"""Running a batch's sequences end to end, as one row without padding.

All of a block but attention works token by token. Attention, which transformers lets us replace, takes each
sequence apart.
"""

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


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    stretches: Sequence[Stretch],
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    """From ``[1, heads, tokens, head width]`` each, to ``[1, tokens, heads, head width]``."""
    by_token = [values.transpose(1, 2) for values in (query, key, value)]
    output = torch.empty(by_token[0].shape, dtype=query.dtype)
    for stretch in stretches:
        queries, keys, values, outputs = (stretch.of(whole).transpose(1, 2) for whole in (*by_token, output))
        is_long = stretch.length >= LONG_SEQUENCE and not module.is_causal
        if is_long and query.dtype == torch.float32 and onednn.has_avx512_kernel(query.dtype):
            _attend_head_by_head(queries * scaling, keys, values, outputs)
        else:
            is_causal = module.is_causal and stretch.visible is None
            outputs[:] = scaled_dot_product_attention(
                queries, keys, values, stretch.visible, is_causal=is_causal, scale=scaling
            )
    return output, None


def _attend_head_by_head(queries: Tensor, keys: Tensor, values: Tensor, outputs: Tensor) -> None:
    """Each is ``[sequences, heads, length, head width]``."""
    for heads in zip(queries, keys, values, outputs, strict=True):
        for query, key, value, output in zip(*heads, strict=True):
            weights = onednn.linear(key.contiguous(), None, None, query).softmax(dim=-1)
            output[:] = onednn.linear(value.contiguous().T, None, None, weights)


transformers.AttentionInterface.register(ATTENTION, _attend)
