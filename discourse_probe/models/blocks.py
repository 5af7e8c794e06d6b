"""The blocks of a stack, and what goes into and comes out of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor


@dataclass
class BlockStates:
    """What the blocks read and gave, in the order of their calls."""

    inputs: list[Tensor | None] = field(default_factory=list)
    outputs: list[Tensor | None] = field(default_factory=list)


def find_blocks(stack: Any, depth: int) -> list[torch.nn.Module]:
    """The blocks of one stack, or none where we cannot tell them."""
    count = _groups(stack) or depth
    for module in stack.modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == count:
            return list(module)
    return []


def keep_blocks(stack: Any, depth: int, keep: int) -> Callable[[], None]:
    """Cut a stack of ``depth`` blocks after ``keep``, where we can see how. Returns a function that undoes it."""
    if _groups(stack) == 1:
        stack.config.num_hidden_layers = keep
        return lambda: setattr(stack.config, "num_hidden_layers", depth)
    for parent in stack.modules():
        for name, blocks in parent.named_children():
            if isinstance(blocks, torch.nn.ModuleList) and len(blocks) == depth:
                setattr(parent, name, blocks[:keep])
                return partial(setattr, parent, name, blocks)
    return lambda: None


@contextmanager
def watching(blocks: Sequence[torch.nn.Module]) -> Iterator[BlockStates]:
    seen = BlockStates()

    def note(_: torch.nn.Module, args: Sequence[Any], kwargs: dict[str, Any], output: Any) -> None:
        seen.inputs.append(_first_tensor([kwargs.get("hidden_states"), *args, *kwargs.values()]))
        seen.outputs.append(_first_tensor(output if isinstance(output, tuple | list) else [output]))

    with ExitStack() as hooks:
        for block in dict.fromkeys(blocks):
            hooks.enter_context(block.register_forward_hook(note, with_kwargs=True))
        yield seen


def misnumbered_layer(states: Sequence[Tensor], seen: BlockStates) -> int | None:
    """The first layer below the top that is neither the output of its own block nor the input of the next."""
    if len(seen.inputs) != len(states) - 1:
        return None  # these were not the blocks
    for layer, state in enumerate(states[:-1]):
        expected = [seen.inputs[layer], seen.outputs[layer - 1] if layer else None]
        if not any(tensor is not None and _holds(tensor, state) for tensor in expected):
            return layer
    return None


def _groups(stack: Any) -> int | None:
    """ALBERT has only this many blocks, and runs them again and again."""
    return getattr(getattr(stack, "config", None), "num_hidden_groups", None)


def _first_tensor(values: Sequence[Any]) -> Tensor | None:
    return next((value for value in values if isinstance(value, Tensor) and value.is_floating_point()), None)


def _holds(tensor: Tensor, state: Tensor) -> bool:
    """For a batch of one text. Within a model the tokens may come first, or be padded at either end."""
    vectors, length = tensor.reshape(-1, tensor.shape[-1]).to(state), state.shape[1]
    return any(
        part.shape == state.shape[1:] and torch.allclose(part, state[0], rtol=0, atol=0, equal_nan=True)
        for part in (vectors[:length], vectors[-length:])
    )
