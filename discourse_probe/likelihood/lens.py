"""The logit lens: a layer's states go through the model's final norm and head, in place of the last layer's."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from discourse_probe.models.blocks import find_blocks


class _Bypass:
    """Stands in for the ``forward`` of every block. Those above a layer give back what they are given."""

    def __init__(self, layer: int) -> None:
        self._layer = layer
        self.calls = 0
        self._output: Any = None

    def __call__(self, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        states = kwargs["hidden_states"] if "hidden_states" in kwargs else args[0]
        if self.calls and not torch.equal(states, _states_in(self._output).to(states)):
            raise ValueError("it changes its states between blocks, so the logit lens cannot read them")
        self.calls += 1
        # The first block runs even for layer 0, to show whether a block returns its states alone or in a tuple.
        if self.calls <= max(self._layer, 1):
            self._output = forward(*args, **kwargs) if self._layer else forward(*_copies(args), **kwargs)
        if self.calls > self._layer:
            self._output = states if isinstance(self._output, Tensor) else (states, *self._output[1:])
        return self._output


@contextmanager
def reading_layer(model: Any, depth: int, layer: int | None) -> Iterator[None]:
    """For one run of a model, skip the blocks above a layer. All that follows its last block stays its own."""
    if layer is None:
        yield
        return
    bypass = _Bypass(layer)
    with ExitStack() as restoring:
        for block in dict.fromkeys(find_blocks(model.base_model, depth)):
            attributes = vars(block)
            if "forward" in attributes:  # accelerate sets one
                restoring.callback(attributes.update, forward=attributes["forward"])
            else:
                restoring.callback(attributes.pop, "forward")
            attributes["forward"] = partial(bypass, block.forward)
        yield
    if bypass.calls != depth:
        raise ValueError("its blocks cannot be told apart, which the logit lens needs")


def _states_in(output: Any) -> Tensor:
    states: Tensor = output if isinstance(output, Tensor) else output[0]
    return states


def _copies(args: tuple[Any, ...]) -> list[Any]:
    """A block may add to its input in place."""
    return [args[0].clone(), *args[1:]] if args else []
