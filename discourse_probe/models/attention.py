"""Reading a model's attention matrices one at a time, each as its block makes it.

transformers would keep those of every layer. A trial shows which module gives each one, and a hook there then
hands it on, and leaves an empty tensor in its place.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from discourse_probe.errors import DprobeError
from discourse_probe.models.states import HiddenStates

_SAME_AXES = (0, 1, 2, 3)
_FROM_TOKENS_FIRST = (2, 3, 0, 1)
"""XLNet's blocks give ``[tokens, tokens, rows, heads]``."""


class _Source(NamedTuple):
    """Where a matrix comes from: a module, the matrix's place in its output, and the order of its axes."""

    module: Module
    place: int
    axes: tuple[int, ...]


_Returned = dict[int, tuple[Module, int, Tensor]]
"""By a tensor's id: the innermost module that returned it, its place in that output, and the tensor."""


class AttentionReader:
    """Gives each layer's self-attention probabilities, in an encoder and in a decoder alike."""

    def __init__(self, name: str, model: Any, states: HiddenStates, trial: Tensor) -> None:
        self._states = states
        model.set_attn_implementation("eager")
        returned: _Returned = {}
        outputs: list[Any] = []
        with self._asking(), ExitStack() as hooks:
            for module in model.modules():
                hooks.enter_context(module.register_forward_hook(partial(_note_tensors, returned)))
            for stack in states.stacks:
                hooks.enter_context(stack.register_forward_hook(lambda _, __, output: outputs.append(output)))
            depth = len(states(trial, torch.ones_like(trial))) - 1
        matrices = [matrix for output in outputs for matrix in getattr(output, "attentions", None) or ()]
        sources = [_find_source(matrix, returned) if _is_square(matrix) else None for matrix in matrices]
        if len(sources) != depth or None in sources:
            raise DprobeError(
                f"{name} does not have a matrix of attention between its tokens in every layer, or does not show "
                f"them. Choose another --pooling."
            )
        self._self_attention = set(filter(None, sources))
        self._cross: set[_Source] = set()
        for output in outputs:
            crossing = getattr(output, "cross_attentions", None) or ()
            self._cross.update(filter(None, (_find_source(matrix, returned) for matrix in crossing)))

    def read(
        self, ids: Tensor, mask: Tensor, segments: Tensor | None, take: Callable[[int, Tensor], None]
    ) -> None:
        """Run a batch, and call ``take`` with each layer's number and its ``[rows, heads, tokens, tokens]``."""
        layers, length = count(1), ids.shape[1]

        def hand_on(matrix: Tensor) -> None:
            layer = next(layers)
            # A decoder has read its start token first, and BigBird pads at the end.
            tokens = slice(-length, None) if layer > self._states.encoder_depth else slice(length)
            take(layer, matrix[:, :, tokens, tokens])

        with self._asking(), ExitStack() as hooks:
            for sources, use in ((self._self_attention, hand_on), (self._cross, None)):
                for source in sources:
                    hook = partial(_take_out, source, use)
                    hooks.enter_context(source.module.register_forward_hook(hook, prepend=True))
            self._states(ids, mask, segments)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Have the stacks called with ``output_attentions``, without which some modules return no matrix."""

        def ask(_: Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            return args, {**kwargs, "output_attentions": True}

        with ExitStack() as hooks:
            for stack in self._states.stacks:
                hooks.enter_context(stack.register_forward_pre_hook(ask, with_kwargs=True))
            yield


def _note_tensors(returned: _Returned, module: Module, _: Any, output: Any) -> None:
    """Record the innermost module that returns each tensor. Keeping the tensor keeps its id its own."""
    for place, value in enumerate(output if isinstance(output, tuple) else ()):
        if isinstance(value, Tensor):
            returned.setdefault(id(value), (module, place, value))


def _find_source(matrix: Any, returned: _Returned) -> _Source | None:
    """The module that returned this very matrix, or else the one that the model has made it from."""
    if id(matrix) in returned:
        module, place, _ = returned[id(matrix)]
        return _Source(module, place, _SAME_AXES)
    for module, place, tensor in returned.values() if isinstance(matrix, Tensor) else ():
        if tensor.dim() == 4 and torch.equal(tensor.permute(_FROM_TOKENS_FIRST), matrix):
            return _Source(module, place, _FROM_TOKENS_FIRST)
    return None


def _is_square(matrix: Any) -> bool:
    return isinstance(matrix, Tensor) and matrix.dim() == 4 and matrix.shape[2] == matrix.shape[3]


def _take_out(
    source: _Source, use: Callable[[Tensor], None] | None, _: Module, __: Any, output: tuple[Any, ...]
) -> tuple[Any, ...]:
    matrix = output[source.place]
    if use:
        use(matrix.permute(source.axes))
    return *output[: source.place], matrix.new_empty(0, 0, 0, 0), *output[source.place + 1 :]
