"""From one layer's attention to the features of a batch's pairs."""

from itertools import product

import torch
from torch import Tensor

from discourse_probe.extraction.batching import Batch
from discourse_probe.tasks.places import Runs


def attention_maxima(batch: Batch, attention: Tensor) -> Tensor:
    """``[rows, heads * 3]`` from ``[packs, heads, tokens, tokens]``, where a token of the third axis attends."""
    features = []
    for pack, matrices in zip(batch.packs, attention, strict=True):
        for row in pack.rows:
            left, right = row.runs or [(span,) for span in row.spans]
            earlier, later = sorted([left, right])
            blocks = ((later, earlier), (left, left), (right, right))
            features.append(torch.stack([_highest(matrices, *block) for block in blocks], dim=1))
    return torch.stack(features).flatten(1).float()


def _highest(attention: Tensor, attending: Runs, attended: Runs) -> Tensor:
    """Each head's highest attention, or 0 where a text has no tokens."""
    highest = attention.new_zeros(len(attention))
    for (top, bottom), (start, end) in product(attending, attended):
        if top < bottom and start < end:
            highest = highest.maximum(attention[:, top:bottom, start:end].amax(dim=(1, 2)))
    return highest
