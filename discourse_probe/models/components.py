"""Finding the attention, the MLP and the heads within a block, by the names that the families give them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.nn import Module
from torch.utils.hooks import RemovableHandle

from discourse_probe.models.points import Component

_ATTENTION_OUTPUT = re.compile(
    r"(.*\.)?(attn|self_attn|attention|self_attention|SelfAttention)"
    r"\.(c_proj|o_proj|out_proj|out_lin|dense|output\.dense|o|Wo|wo)"
)
_MLP_OUTPUT = re.compile(
    r"((layer|albert_layers)\.\d+\.)?(fc2|ffn_output|output\.dense|"
    r"(mlp|ffn|feed_forward|DenseReluDense)\.(c_proj|down_proj|dense_4h_to_h|fc_out|fc2|lin2|Wo|wo|w2))"
)
_WHOLE_MLP = re.compile("mlp|feed_forward|block_sparse_moe")
"""A mixture of experts has no one last map."""
_HEAD_WIDTHS = ("v_head_dim", "head_dim", "attention_head_size", "head_size", "key_value_proj_dim")
_HEAD_COUNTS = ("num_heads", "num_attention_heads", "n_heads")


def component_module(block: Module, component: Component) -> Module | None:
    """The module whose output is a block's attention or MLP, or whose input is its heads."""
    for pattern in (_MLP_OUTPUT, _WHOLE_MLP) if component == "mlp" else (_ATTENTION_OUTPUT,):
        modules = [module for path, module in block.named_modules() if pattern.fullmatch(path)]
        if modules:
            return modules[0] if len(modules) == 1 else None
    return None


def count_heads(block: Module, width: int) -> int:
    """How many heads lie side by side in this ``width``, or 0. In ConvBERT, half of it is a convolution's."""
    head_width = _stated(block, _HEAD_WIDTHS)
    if not head_width or width % head_width:
        return 0
    count = width // head_width
    return count if _stated(block, _HEAD_COUNTS) in (None, count) else 0


def hook_component(
    module: Module, component: Component, visit: Callable[[Tensor], Tensor]
) -> RemovableHandle:
    """Have a ``component_module`` go on with what ``visit`` makes of the component's states."""
    if component == "heads":
        return module.register_forward_pre_hook(lambda _, args: (visit(args[0]), *args[1:]))
    return module.register_forward_hook(lambda _, __, output: with_states(output, visit(states_of(output))))


def states_of(output: Any) -> Tensor:
    """The states in a module's output, which may be a tuple that begins with them."""
    states: Tensor = output if isinstance(output, Tensor) else output[0]
    return states


def with_states(output: Any, states: Tensor) -> Any:
    return states if isinstance(output, Tensor) else (states, *output[1:])


def _stated(block: Module, names: Sequence[str]) -> int | None:
    for module in block.modules():
        for name in names:
            if isinstance(number := getattr(module, name, None), int):
                return number
    return None
