"""Linear maps in 8-bit integers on a CPU. All else stays float32.

Weights have a scale for each output, and inputs one for each token. So a text's features do not depend on the
rest of its batch, as they would with torch's own dynamic quantisation, which scales a batch as a whole.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from discourse_probe.errors import DprobeError
from discourse_probe.models.kernels import Trial, linear_maps, matrix_of


def use_int8(name: str, model: torch.nn.Module, trial: Trial) -> None:
    """The ``trial`` runs a fixed text, which shows what each map is usually given."""
    levels = input_levels()
    for linear, values in linear_maps(model, trial)[1].items():
        linear.forward = _Int8Map(matrix_of(linear), linear.bias, values.flatten(0, -2), levels)
        # Some models ask their weights for a type.
        linear.weight = torch.nn.Parameter(linear.weight.new_empty(0), requires_grad=False)
    try:
        trial()
    except (RuntimeError, IndexError) as error:
        raise DprobeError(f"{name} does not run in int8. Choose another --precision.") from error


class _Int8Map:
    """A few of a model's dimensions are always far larger than the rest, and would take all of a token's range.

    So each dimension's usual value is taken off first, and part of its spread is moved into the weights.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, usual: Tensor, levels: int) -> None:
        centre = usual.median(dim=0).values
        spread = (usual - centre).abs().mean(dim=0)
        damping = (spread / spread.mean().clamp_min(1e-12)).clamp_min(1).sqrt()
        self._factor, self._shift, self._levels = 1 / damping, -centre / damping, levels
        damped = weight * damping
        self._scales = damped.abs().amax(dim=1).clamp_min(1e-12) / 127
        rounded = damped.div_(self._scales[:, None]).round_()
        self._packed = _pack(rounded)
        self._sums = rounded.sum(dim=1) * self._scales
        """What a token's lowest value adds to each output."""
        self._constant = weight @ centre + (0 if bias is None else bias)

    def __call__(self, values: Tensor) -> Tensor:
        shape = (*values.shape[:-1], len(self._scales))
        if not values.numel():
            return values.new_empty(shape)
        flat = torch.addcmul(self._shift, values.reshape(-1, values.shape[-1]), self._factor)
        low = flat.amin(dim=1, keepdim=True)
        step = (flat.amax(dim=1, keepdim=True) - low).clamp_min_(1e-12) / self._levels
        lowest_code = low / step
        # torch goes from floats to bytes three times as fast by way of 16 bits.
        codes = flat.div_(step).add_(0.5 - lowest_code).short().byte()
        product = _product(codes, self._packed, self._scales).addcmul_(lowest_code, self._sums)
        return torch.addcmul(self._constant, product, step, out=product).view(shape)


@cache
def input_levels() -> int:
    """255; or 127 on a processor without VNNI, which adds pairs of products in 16 bits."""
    try:
        codes, weight = torch.full((64, 64), 255, dtype=torch.uint8), torch.full((64, 64), 127)
        exact = (_product(codes, _pack(weight), torch.ones(64)) == 64 * 255 * 127).all()
    except (AttributeError, RuntimeError) as error:
        raise DprobeError("This build of torch has no int8 products. Use --precision fp32.") from error
    return 255 if exact else 127


def _pack(weight: Tensor) -> Any:
    return torch.ops.onednn.qlinear_prepack(weight.to(torch.int8).contiguous(), None)


def _product(codes: Tensor, packed: Any, scales: Tensor) -> Tensor:
    zeros = torch.zeros(len(scales), dtype=torch.int64)
    product: Tensor = torch.ops.onednn.qlinear_pointwise(
        codes, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return product
