"""Taking over one run of a model block by block, to read, skip or change what each block gives."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

Block = Callable[[Tensor], Tensor]
"""One block as a function of the states alone. It may change the tensor that it is given."""
Step = Callable[[int, Tensor, Block], Tensor]
"""From a layer's number, the states below it and its block, to the states that the model goes on with.

States are ``[sequences, length, width]``, before any final norm. A block that is not called is skipped.
"""


@contextmanager
def stepping(blocks: Sequence[torch.nn.Module], layers: range, step: Step) -> Iterator[None]:
    """For one run of a model, call ``step`` in place of the block of each of these ``layers``.

    The embeddings, the masks and all that follows the last block stay the model's own.
    """
    stepper = _Stepper(layers.start, step)
    with ExitStack() as restoring:
        for block in dict.fromkeys(blocks):
            restoring.enter_context(replaced_forward(block, partial(stepper, block.forward)))
        yield
    if stepper.next_layer != layers.stop:
        raise ValueError("its blocks cannot be told apart, so its layers cannot be read")


@contextmanager
def replaced_forward(module: torch.nn.Module, forward: Callable[..., Any]) -> Iterator[None]:
    usual_forward = vars(module).get("forward")  # accelerate sets one
    module.forward = forward
    try:
        yield
    finally:
        del module.forward
        if usual_forward:
            module.forward = usual_forward


class _Stepper:
    """Stands in for the ``forward`` of every block."""

    def __init__(self, first_layer: int, step: Step) -> None:
        self.next_layer, self._step = first_layer, step
        self._states: Tensor | None = None
        self._last_output: Any = None

    def __call__(self, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        is_named = "hidden_states" in kwargs
        states = kwargs["hidden_states"] if is_named else args[0]
        if self._states is not None and not _are_same(states, self._states):
            raise ValueError("it changes its states between blocks, so its layers cannot be read")

        def block(below: Tensor) -> Tensor:
            if is_named:
                self._last_output = forward(*args, **{**kwargs, "hidden_states": below})
            else:
                self._last_output = forward(below, *args[1:], **kwargs)
            above: Tensor = (
                self._last_output if isinstance(self._last_output, Tensor) else self._last_output[0]
            )
            return above

        self._states = self._step(self.next_layer, states, block)
        self.next_layer += 1
        # The first block always runs, for what it returns beside its states. T5's gives all the others their bias.
        if self._last_output is None:
            block(states.clone())
        return (
            self._states if isinstance(self._last_output, Tensor) else (self._states, *self._last_output[1:])
        )


def _are_same(first: Tensor, second: Tensor) -> bool:
    return first is second or torch.equal(first, second.to(first))
