"""The batched matrix products of a stack, each by the library that is fastest for it on one core with AVX-512."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from discourse_probe.models import onednn

_LARGE_SIDE = 128
"""Where every side of a product is this long, as for a hidden layer on tokens, arithmetic is all its cost."""


def product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """``[probes, rows, inner]`` times ``[probes, inner, columns]``."""
    if left.requires_grad or not (left.is_cpu and _has_avx512() and torch.get_num_threads() == 1):
        return torch.bmm(left, right, out=out)
    out = left.new_empty((*left.shape[:2], right.shape[2])) if out is None else out
    is_large = min(*left.shape[1:], right.shape[2]) >= _LARGE_SIDE
    suits_onednn = is_large and right[0].T.is_contiguous()
    if suits_onednn and onednn.is_switched_on() and onednn.has_avx512_kernel(torch.float32):
        for probe in range(len(left)):
            out[probe] = onednn.linear(right[probe].T, None, None, left[probe])
    elif is_large and _is_intel():  # MKL, behind torch, uses AVX-512 only there
        torch.bmm(left, right, out=out)
    else:  # with few rows, NumPy's BLAS takes up to 40% less time than torch's
        with np.errstate(all="ignore"):  # a probe that diverges is found by its scores
            np.matmul(left.numpy(), right.numpy(), out=out.numpy())
    return out


@cache
def _has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


@cache
def _is_intel() -> bool:
    return "Intel" in str(torch.cpu.get_capabilities().get("cpu_name"))
