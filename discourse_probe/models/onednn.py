"""oneDNN's matrix product, through operators that are not part of torch's public interface.

torch leaves a CPU's matrix products to MKL, which does not use AVX-512 on AMD processors. oneDNN, which torch
also ships, does. It is faster still with weights in its own layout, and applies an activation as it goes.
"""

import os
from functools import cache

import torch
from torch import Tensor

_POST_OPERATIONS = {
    None: ("none", ""),
    "gelu": ("gelu", "none"),
    "gelu_tanh": ("gelu", "tanh"),
    "silu": ("swish", ""),
}


def is_switched_on() -> bool:
    return os.environ.get("DPROBE_ONEDNN") != "0" and bool(torch.backends.mkldnn.enabled)


def reordered(weight: Tensor) -> Tensor:
    """``[outputs, inputs]`` in oneDNN's layout."""
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 1024)
    return packed


def linear(weight: Tensor, bias: Tensor | None, activation: str | None, values: Tensor) -> Tensor:
    """A linear map, and then any ``activation``: "gelu", "gelu_tanh" or "silu"."""
    if not values.numel():  # an expert that no token was sent to
        return values.new_empty((*values.shape[:-1], len(weight)))
    values = values.to(weight.dtype)  # autocast does not know this operator
    operation, algorithm = _POST_OPERATIONS[activation]
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(
        values, weight, bias, operation, [], algorithm
    )
    return product


@cache
def has_avx512_kernel(dtype: torch.dtype) -> bool:
    """Tries the operators, since any version of torch may lack them."""
    ones = torch.ones(1, 2, dtype=dtype)
    try:
        works = linear(reordered(ones), None, None, ones).item() == 2
    except (AttributeError, RuntimeError):
        return False
    return works and torch.backends.cpu.get_cpu_capability() == "AVX512"


def has_bfloat16_instructions() -> bool:
    """Other processors emulate them, more slowly than they compute in float32."""
    return any(map(_has, ("avx512_bf16", "amx_bf16", "bf16")))


def has_amx() -> bool:
    return _has("amx_bf16")


@cache
def _has(instructions: str) -> bool:
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get(instructions))
