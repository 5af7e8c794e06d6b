"""Faster arithmetic for a frozen model, to the same values but for rounding."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from discourse_probe.models import onednn
from discourse_probe.models.families import ACTIVATED
from discourse_probe.models.states import agree, tolerance_of

SMALLEST_WEIGHT = 2**16
"""oneDNN compiles a kernel for each shape, which small products do not repay."""

_FUSED_ACTIVATIONS = {
    "GELUActivation": "gelu",
    "NewGELUActivation": "gelu_tanh",
    "GELUTanh": "gelu_tanh",
    "SiLUActivation": "silu",
}

Trial = Callable[[], list[Tensor]]


def linear_maps(model: torch.nn.Module, trial: Trial) -> tuple[list[Tensor], dict[Any, Tensor]]:
    """A trial's states, and the linear maps that it calls, each with its input."""
    inputs: dict[Any, Tensor] = {}

    def note(linear: torch.nn.Module, args: tuple[Tensor]) -> None:
        inputs.setdefault(linear, args[0])  # the first, since ALBERT's last depends on where it is cut

    with ExitStack() as hooks:
        for module in model.modules():
            if type(module) in (torch.nn.Linear, Conv1D):
                hooks.enter_context(module.register_forward_pre_hook(note))
        return trial(), inputs


def matrix_of(linear: Any) -> Tensor:
    """``[outputs, inputs]``"""
    weight: Tensor = linear.weight.data
    return weight.T if isinstance(linear, Conv1D) else weight


def use_faster_gelus(model: torch.nn.Module) -> None:
    """GPT-2's and ALBERT's GELU is written out as eight operations."""
    for module in model.modules():
        if type(module).__name__ == "NewGELUActivation":
            module.forward = _tanh_gelu


def _tanh_gelu(values: Tensor) -> Tensor:
    """On a CPU torch's tanh is so slow that it pays to write 1 + tanh(z) as 2 sigmoid(2 z)."""
    if not values.is_cpu or values.dtype != torch.float32:
        return torch.nn.functional.gelu(values, approximate="tanh")
    slope = math.sqrt(8 / math.pi)
    gate = torch.addcmul(torch.tensor(slope), values, values, value=0.044715 * slope)
    return gate.mul_(values).sigmoid_().mul_(values)


def use_onednn(model: torch.nn.Module, trial: Trial) -> None:
    """Send the linear maps through oneDNN, unless that is switched off or a trial then gives other states.

    Each map gives up its plain weights, so no more memory is taken.
    """
    if not onednn.is_switched_on():
        return
    before, called = linear_maps(model, trial)
    undo = []
    for parent in model.modules():
        for name, linear in parent.named_children():
            weight = matrix_of(linear) if linear in called and "forward" not in vars(linear) else None
            if weight is None or not weight.is_cpu or weight.numel() < SMALLEST_WEIGHT:
                continue
            if onednn.has_avx512_kernel(weight.dtype):
                activation = getattr(parent, ACTIVATED.get(name, "absent"), None)
                undo.append(
                    _replace(linear, activation if type(activation).__name__ in _FUSED_ACTIVATIONS else None)
                )
    try:
        same = not undo or agree(before, trial(), tolerance_of(model))
    except (RuntimeError, IndexError):  # it reads some weights without calling their map
        same = False
    if not same:
        for step in undo:
            step()


def _replace(linear: Any, activation: Any) -> Callable[[], None]:
    packed = onednn.reordered(matrix_of(linear))
    linear.weight = torch.nn.Parameter(packed, requires_grad=False)
    linear.forward = partial(
        onednn.linear, packed, linear.bias, activation and _FUSED_ACTIVATIONS[type(activation).__name__]
    )
    if activation:
        activation.forward = lambda values: values

    def undo() -> None:
        plain = packed.to_dense()
        plain = plain.T.contiguous() if isinstance(linear, Conv1D) else plain
        linear.weight = torch.nn.Parameter(plain, requires_grad=False)
        for module in filter(None, (linear, activation)):
            del module.forward

    return undo
