"""Faster float32 matrix products for a model on a CPU.

torch leaves them to MKL, which does not use AVX-512 on AMD processors. oneDNN, which torch also ships, does.
"""

from functools import cache, partial

import torch
from torch import Tensor

SMALLEST_WEIGHT = 2**16
"""oneDNN compiles a kernel for each shape, which small products do not repay."""


def use_onednn(model: torch.nn.Module) -> None:
    for module in model.modules() if _has_avx512_kernel() else ():
        if type(module) is torch.nn.Linear:
            weight = module.weight
            if weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= SMALLEST_WEIGHT:
                module.forward = partial(_linear, weight, module.bias)  # type: ignore[method-assign]


def _linear(weight: Tensor, bias: Tensor | None, values: Tensor) -> Tensor:
    if torch.is_grad_enabled() or not values.numel():  # the kernel has no gradient
        return torch.nn.functional.linear(values, weight, bias)
    return _kernel(weight, bias, values)


def _kernel(weight: Tensor, bias: Tensor | None, values: Tensor) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")
    return product


@cache
def _has_avx512_kernel() -> bool:
    """The operator is not part of torch's public interface, so it is tried first."""
    try:
        works = _kernel(torch.ones(1, 2), None, torch.ones(1, 2)).item() == 2
    except (AttributeError, RuntimeError):
        return False
    return works and torch.backends.cpu.get_cpu_capability() == "AVX512"
