"""Matrix products in bfloat16. The residual stream, the norms and all that lies outside the blocks stay float32.

bfloat16 keeps 8 bits of a number. Rounding the stream to those at every block would double the features' error.
"""

import weakref
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import Module, ModuleList
from transformers.pytorch_utils import Conv1D

_FLOAT32_MODULES = ("GPTNeoXAttention",)
"""Pythia's queries and keys grow so large in training that 8 bits of them no longer tell tokens apart."""


def use_bfloat16(model: Module) -> None:
    """Give a model of any float type its blocks' matrices in bfloat16, and run those blocks under autocast."""
    matrices: set[torch.nn.Parameter] = set()
    for block in _blocks(model):
        _set_autocast(block, enabled=True)
        matrices.update(_matrices(block))
    for module in model.modules():
        if type(module).__name__ in _FLOAT32_MODULES:
            _set_autocast(module, enabled=False)
            matrices.difference_update(module.parameters())
    for weight in model.parameters():
        if weight.is_floating_point():
            weight.data = weight.data.to(torch.bfloat16 if weight in matrices else torch.float32)
    for module in model.modules():
        for name, buffer in module.named_buffers(recurse=False):
            if buffer.is_floating_point():
                setattr(module, name, buffer.float())


def _blocks(parent: Module) -> Iterator[Module]:
    """The members of the outermost lists, in every stack of a model."""
    for child in parent.children():
        is_member = isinstance(parent, ModuleList) and not isinstance(child, ModuleList)
        has_weights = next(child.parameters(), None) is not None
        if is_member and has_weights and list(child.children()):
            yield child
        else:
            yield from _blocks(child)


def _matrices(block: Module) -> Iterator[torch.nn.Parameter]:
    """The weights of a block's linear maps, and those of its experts, which are stacked."""
    for module in block.modules():
        is_linear, has_experts = (
            isinstance(module, torch.nn.Linear | Conv1D),
            "Expert" in type(module).__name__,
        )
        for weight in module.parameters(recurse=False):
            if weight.dim() >= 2 and (is_linear or has_experts):
                yield weight


def _set_autocast(module: Module, enabled: bool) -> None:
    reference = weakref.ref(module)  # a cycle would keep the model in memory
    spreading_forward = vars(module).get("forward")  # accelerate sets one

    def forward(*args: Any, **kwargs: Any) -> Any:
        owner: Any = reference()
        usual_forward = spreading_forward or partial(type(owner).forward, owner)
        with torch.autocast(next(owner.parameters()).device.type, torch.bfloat16, enabled):
            return usual_forward(*args, **kwargs)

    module.forward = forward
