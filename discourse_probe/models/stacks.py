"""Running a stack of blocks with taps, which read or change the states at some points, and resuming it at a layer."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from discourse_probe.models.components import (
    component_module,
    count_heads,
    hook_component,
    states_of,
    with_states,
)
from discourse_probe.models.heads import Inputs
from discourse_probe.models.points import Component, Point
from discourse_probe.models.states import FLOAT32_TOLERANCE, agree
from discourse_probe.models.stepping import replaced_forward
from discourse_probe.parallel.devices import is_out_of_memory

Tap = Callable[[Tensor], object]
"""Is given ``[sequences, length, width]``, and may change it in place. It must copy what it keeps."""
Taps = Mapping[Point, Tap]

_NAMES = {"attention": "attention", "mlp": "MLP", "heads": "attention heads"}


class Resumption(NamedTuple):
    """The output of a block, to go on from."""

    layer: int
    states: Tensor


class _Finished(Exception):
    """Ends a run above the last point that is wanted."""


class Stack:
    """A whole model's blocks, or its encoder's or decoder's. Trials show which components they have.

    ``forward`` gives the states after any final norm. ``trial`` holds two sequences of one length, which have
    only their last token in common.
    """

    def __init__(
        self,
        blocks: Sequence[Module],
        layers: range,
        forward: Callable[[Inputs], Tensor],
        trial: Inputs,
        tolerance: float,
    ) -> None:
        if not blocks:
            raise ValueError("its blocks cannot be told apart, so its layers cannot be edited")
        self.layers, self.trial, self._forward = layers, trial, forward
        self.tolerance = tolerance
        # ALBERT runs its blocks again and again.
        self.blocks = {
            layer: blocks[index * len(blocks) // len(layers)] for index, layer in enumerate(layers)
        }
        self._widths: dict[Component, dict[int, int]] = {}
        self._stand_in: Any = None
        self.always_run = len(layers)
        """How many blocks must run even in a resumed run. T5's first gives all the others their bias."""
        self._check_blocks()
        self._try_resuming()

    def run(self, inputs: Inputs, taps: Taps, resumption: Resumption | None = None) -> Tensor:
        """``[sequences, length, width]`` after any final norm. No tap may lie in a block that is resumed from."""
        shape, layers = _shape_of(inputs), iter(self.layers)
        last_output = self._stand_in

        def run_block(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            nonlocal last_output
            layer, is_named = next(layers), "hidden_states" in kwargs
            states = kwargs["hidden_states"] if is_named else args[0]
            if layer == self.layers.start:
                states = _tapped(taps.get(Point(layer - 1)), shape, states)
            if not resumption or layer > resumption.layer or layer < self.layers.start + self.always_run:
                with self.tapping(layer, taps, shape):
                    if is_named:
                        last_output = forward(*args, **{**kwargs, "hidden_states": states})
                    else:
                        last_output = forward(states, *args[1:], **kwargs)
                states = states_of(last_output)
            if resumption and layer == resumption.layer:
                states = resumption.states
            return with_states(last_output, _tapped(taps.get(Point(layer)), shape, states))

        with self.wrapping(run_block):
            return self._forward(inputs)

    def states_at(self, inputs: Inputs, points: Collection[Point]) -> dict[Point, Tensor]:
        """``[sequences, length, width]`` at each of some points. No block above them is run."""
        states: dict[Point, Tensor] = {}
        taps, deepest = keeping(states, points), Point(max(point.layer for point in points))

        def finish(values: Tensor) -> None:
            if deepest in taps:
                taps[deepest](values)
            raise _Finished

        with suppress(_Finished):
            self.run(inputs, {**taps, deepest: finish})
        return states

    @contextmanager
    def wrapping(self, wrapper: Callable[..., Any]) -> Iterator[None]:
        """Have each block call ``wrapper``, with its own ``forward`` before its arguments."""
        with ExitStack() as restoring:
            for block in dict.fromkeys(self.blocks.values()):
                restoring.enter_context(replaced_forward(block, partial(wrapper, block.forward)))
            yield

    @contextmanager
    def tapping(self, layer: int, taps: Taps, shape: Sequence[int]) -> Iterator[None]:
        """Apply the taps that lie within a layer's block, as it runs on ``[sequences, length]`` tokens."""
        with ExitStack() as hooks:
            for point, tap in taps.items():
                if point.layer == layer and point.component != "residual":
                    module = component_module(self.blocks[layer], point.component)
                    assert module is not None
                    hooks.enter_context(hook_component(module, point.component, partial(_tapped, tap, shape)))
            yield

    def obstacle(self, point: Point) -> str | None:
        """Why the states at a point cannot be edited, if they cannot."""
        if point.component == "residual":
            return None
        if point.layer not in self.layers:
            return f"layer {point.layer} is the embeddings, which have no {_NAMES[point.component]}"
        is_there = point.layer in self._component_widths(point.component)
        if is_there and (point.component != "heads" or self.heads(point.layer)):
            return None
        return (
            f"block {point.layer} has no {_NAMES[point.component]} that dprobe can tell from the rest of it"
        )

    def heads(self, layer: int) -> int:
        return count_heads(self.blocks[layer], self._component_widths("heads")[layer])

    def _component_widths(self, component: Component) -> dict[int, int]:
        """The width of a component in each layer that has it, or in none if it fails its trial."""
        if component not in self._widths:
            layers = [layer for layer, block in self.blocks.items() if component_module(block, component)]
            states = attempt(partial(self._tried_component, component, layers)) or {}
            self._widths[component] = {point.layer: values.shape[-1] for point, values in states.items()}
        return self._widths[component]

    def _tried_component(self, component: Component, layers: Sequence[int]) -> dict[Point, Tensor]:
        """The trial's states. Attention must be the only way by which a token learns of the others."""
        states = self._token_states([Point(layer, component) for layer in layers])
        if component != "mlp":
            lacking = [Point(layer) for layer in self.layers if layer not in layers]
            output = self.run(self.trial, dict.fromkeys([*states, *lacking], _copy_first_sequence))
            if not agree([output[0, -1]], [output[1, -1]], self.tolerance):
                return {}
        return states

    def _token_states(self, points: Sequence[Point]) -> dict[Point, Tensor]:
        """The trial's states at points that a run must pass once each, with a vector for each token of a batch."""
        visits: Counter[Point] = Counter()
        self.run(self.trial, {point: partial(_count, visits, point) for point in points})
        together = self.states_at(self.trial, points) if visits == Counter(points) else {}
        alone = self.states_at(rows_of(self.trial, torch.tensor([1])), points)
        if not together or not all(
            agree([alone[point]], [together[point][1:]], self.tolerance) for point in points
        ):
            raise ValueError(
                "its blocks do not take a batch as sequences of tokens, so they cannot be edited"
            )
        return together

    def _check_blocks(self) -> None:
        """XLM keeps its attentions in one list and its MLPs in another, and so only seems to have blocks."""
        outputs: list[Tensor] = []
        handed_on = [len(self.layers) == 1]

        def note(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            states = kwargs["hidden_states"] if "hidden_states" in kwargs else args[0]
            if outputs:
                handed_on.append(agree(outputs[-1:], [states.to(outputs[-1].device)], self.tolerance))
            output = forward(*args, **kwargs)
            outputs.append(states_of(output).clone())
            self._stand_in = torch.empty(0) if isinstance(output, Tensor) else (None,) * len(output)
            return output

        with self.wrapping(note):
            self._forward(self.trial)
        if len(outputs) != len(self.layers) or not any(handed_on):
            raise ValueError("its blocks cannot be told apart, so its layers cannot be edited")

    def _try_resuming(self) -> None:
        """Each of a few layers is given the other sequence's states, in a whole run and in a resumed one."""
        layers = sorted({self.layers[index] for index in (0, len(self.layers) // 2, -2 % len(self.layers))})
        states = self._token_states([Point(layer) for layer in (self.layers.start - 1, *self.layers)])
        swapped = {layer: states[Point(layer)].flip(0) for layer in layers}

        def outputs() -> list[Tensor]:
            return [self.run(self.trial, {}, Resumption(layer, swapped[layer].clone())) for layer in layers]

        expected = outputs()
        for always_run in (0, 1):
            self.always_run = always_run
            if attempt(lambda: agree(expected, outputs(), FLOAT32_TOLERANCE)):
                return
        self.always_run = len(self.layers)


def keeping(states: dict[Point, Tensor], points: Collection[Point]) -> dict[Point, Tap]:
    """Taps that put copies of the states at these points into a dictionary."""

    def keep(point: Point, values: Tensor) -> None:
        states[point] = values.clone(memory_format=torch.contiguous_format)

    return {point: partial(keep, point) for point in points}


def rows_of(inputs: Inputs, rows: Tensor) -> dict[str, Tensor]:
    return {name: take(values, rows) for name, values in inputs.items()}


def take(values: Tensor, indices: Tensor) -> Tensor:
    """Some rows of a tensor. Indices are kept on the CPU, since a model may be spread over several devices."""
    return values.index_select(0, indices.to(values.device))


def attempt(trial: Callable[[], Any]) -> Any:
    """What a trial gives, or None if it fails. A model that does not allow a short cut may fail in any way."""
    try:
        return trial()
    except Exception as error:
        if is_out_of_memory(error):
            raise
        return None


def _shape_of(inputs: Inputs) -> Sequence[int]:
    return inputs["decoder_input_ids" if "decoder_input_ids" in inputs else "input_ids"].shape


def _tapped(tap: Tap | None, shape: Sequence[int], values: Tensor) -> Tensor:
    """Within a block the tokens of all sequences may form one row, as in OPT, or be padded, as in Longformer."""
    if tap:
        values = values.contiguous()
        with torch.autocast(values.device.type, enabled=False):  # an edit's own products stay float32
            tap(values.view(shape[0], -1, values.shape[-1])[:, : shape[1]])
    return values


def _count(visits: Counter[Point], point: Point, _: Tensor) -> None:
    visits[point] += 1


def _copy_first_sequence(values: Tensor) -> None:
    values[1] = values[0]
