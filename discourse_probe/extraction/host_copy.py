"""Features on their way from a device to the host, in the type that stores them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Vectors = dict[tuple[int, str], NDArray[np.floating[Any]]]
"""``[vectors, width]`` for each layer and pooling, row after row. What is float16 is finite."""


class HostCopy:
    """From a CUDA GPU the copy goes into pinned memory, and nothing waits for it until ``result``."""

    def __init__(self, pooled: Mapping[tuple[int, str], Tensor]) -> None:
        self._pooled = pooled
        halves = [vectors.half() for vectors in pooled.values()]
        # A sum is finite only if all its terms are, and takes one pass.
        self._fit = _to_host(torch.stack([half.sum(dtype=torch.float32) for half in halves]).isfinite())
        self._halves = list(map(_to_host, halves))
        self._copied = (
            torch.cuda.current_stream(halves[0].device).record_event() if halves[0].is_cuda else None
        )

    def result(self) -> Vectors:
        """In float16, but for an array with a value that would not fit."""
        if self._copied:
            self._copied.synchronize()
        vectors = {}
        for key, half, fits in zip(self._pooled, self._halves, self._fit.tolist(), strict=True):
            vectors[key] = half.numpy() if fits else self._pooled[key].cpu().numpy()
        return vectors


def _to_host(tensor: Tensor) -> Tensor:
    if not tensor.is_cuda:
        return tensor.cpu()
    return torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor, non_blocking=True)
