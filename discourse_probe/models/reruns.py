"""Running a batch once, and then again with some states changed, without repeating what the change leaves alone."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import torch
from torch import Tensor

from discourse_probe.models.audiences import Audiences
from discourse_probe.models.heads import Inputs
from discourse_probe.models.points import Point
from discourse_probe.models.single_tokens import Selection, SingleTokens
from discourse_probe.models.stacks import Resumption, Stack, attempt, keeping, rows_of, take
from discourse_probe.models.states import agree


@dataclass(frozen=True)
class Change:
    """Copies of some rows of a batch, in each of which some tokens have other states at one point."""

    point: Point
    rows: Tensor
    """``[copies]``"""
    edited: Tensor
    """``[copies, length]`` of booleans."""
    states: Tensor
    """``[edited tokens, width]``"""

    @classmethod
    def joined(cls, changes: Sequence[Self]) -> Self:
        parts = [(change.rows, change.edited, change.states) for change in changes]
        return cls(changes[0].point, *map(torch.cat, zip(*parts, strict=True)))

    def apply(self, values: Tensor) -> None:
        values[self.edited.to(values.device)] = self.states.to(values)


class Rerun(NamedTuple):
    """Each tensor is ``[wanted tokens, width]``."""

    output: Tensor
    """After any final norm."""
    layers: dict[Point, Tensor]
    """The residual stream from the change on, if it was asked for."""


class Recording:
    """An untouched run of a stack. It keeps the states at some points, and all that a rerun from them needs.

    With ``single_tokens``, a rerun takes only the tokens that matter. Otherwise it takes whole rows.
    """

    def __init__(
        self,
        stack: Stack,
        inputs: Inputs,
        audiences: Audiences,
        points: Collection[Point],
        single_tokens: SingleTokens | None,
    ) -> None:
        self._stack, self._inputs, self._audiences, self._single_tokens = (
            stack,
            inputs,
            audiences,
            single_tokens,
        )
        self.states: dict[Point, Tensor] = {}
        """``[rows, length, width]``"""
        blocks_below = [Point(point.layer - 1) for point in points if point.component != "residual"]
        kept = {*points, *blocks_below, *(Point(point.layer) for point in points)}
        with ExitStack() as recording:
            self._calls = recording.enter_context(single_tokens.recording()) if single_tokens else {}
            self.output = stack.run(inputs, keeping(self.states, kept))

    def reach(self, change: Change) -> Tensor:
        """``[copies, length]``: the tokens whose output a change can alter."""
        if change.point.layer == self._stack.layers[-1]:
            return change.edited
        return self._audiences.of_rows(change.rows).seeing(change.edited)

    def rerun(self, change: Change, wanted: Tensor, keeps_layers: bool) -> Rerun:
        """``wanted`` is ``[copies, length]``. With single tokens, it must lie within the change's ``reach``."""
        if self._single_tokens:
            return self._rerun_tokens(self._single_tokens, change, wanted, keeps_layers)
        layer, component = change.point
        below = layer if component == "residual" else layer - 1
        resumption = None
        if below in self._stack.layers:
            resumption = Resumption(below, take(self.states[Point(below)], change.rows))
        layers = range(layer, self._stack.layers.stop) if keeps_layers else ()
        return self._run_rows(rows_of(self._inputs, change.rows), wanted, layers, change, resumption)

    def rerun_decoder(self, rows: Tensor, encoded: Tensor, wanted: Tensor, keeps_layers: bool) -> Rerun:
        """Run copies of a decoder's rows on other outputs of its encoder."""
        inputs = {**rows_of(self._inputs, rows), "encoder_outputs": encoded}
        return self._run_rows(inputs, wanted, self._stack.layers if keeps_layers else (), None, None)

    def _run_rows(
        self,
        inputs: Inputs,
        wanted: Tensor,
        layers: Sequence[int],
        change: Change | None,
        resumption: Resumption | None,
    ) -> Rerun:
        kept: dict[Point, Tensor] = {}

        def visit(point: Point, values: Tensor) -> None:
            if change and point == change.point:
                change.apply(values)
            if point.component == "residual" and point.layer in layers:
                kept[point] = values[wanted]

        points = {*map(Point, layers), *([change.point] if change else [])}
        output = self._stack.run(inputs, {point: partial(visit, point) for point in points}, resumption)
        return Rerun(output[wanted], kept)

    def _rerun_tokens(
        self, blocks: SingleTokens, change: Change, wanted: Tensor, keeps_layers: bool
    ) -> Rerun:
        """A block runs on the tokens that see an edited one and that a wanted one sees, and the last on the wanted."""
        first, top, audiences = (
            change.point.layer,
            self._stack.layers[-1],
            self._audiences.of_rows(change.rows),
        )
        select = partial(Selection, change.rows, audiences=audiences)
        needed = wanted if first == top else audiences.seen_by(wanted)
        between, last = select(audiences.seeing(change.edited) & needed), select(wanted)
        keys_only = select((change.edited if first == top - 1 else between.marked) & needed & ~wanted)

        states = take(self.states[Point(first)], change.rows).flatten(0, 1)  # [copies x length, width]
        edited = select(change.edited & needed)
        _put(states, edited, self._edited_output(blocks, change, edited))
        kept = {Point(first): take(states, last.tokens)} if keeps_layers else {}
        for layer in range(first + 1, top + 1):
            running, others = (last, keys_only) if layer == top else (between, None)
            _put(states, running, blocks.run(layer, self._calls[layer], states, running, others, {}))
            if keeps_layers:
                kept[Point(layer)] = take(states, last.tokens)
        # To the final norm, the tokens are only so many sequences.
        one_token = {"input_ids": self._inputs["input_ids"][:1, :1]}
        output = self._stack.run(one_token, {}, Resumption(top, take(states, last.tokens)[:, None]))
        return Rerun(output[:, 0], kept)

    def _edited_output(self, blocks: SingleTokens, change: Change, edited: Selection) -> Tensor:
        """The output of the changed block at some of the edited tokens. No other token's has changed."""
        layer, component = change.point
        new_states = change.states[edited.marked[change.edited]]
        if component == "residual":
            return new_states
        below = take(self.states[Point(layer - 1)], change.rows).flatten(0, 1)
        taps = {change.point: partial(Tensor.copy_, other=new_states[None])}
        return blocks.run(layer, self._calls[layer], below, edited, None, taps)


def try_single_tokens(stack: Stack, audiences: Audiences) -> SingleTokens | None:
    """What runs single tokens of a stack, if on its trial they get the states that whole rows do."""

    def tried() -> SingleTokens | None:
        single_tokens, point = SingleTokens(stack), Point(0)
        recording = Recording(stack, stack.trial, audiences, [point], single_tokens)
        rows, order = torch.tensor([1, 0]), torch.arange(audiences.last.shape[1])
        edited = order == torch.tensor([[1], [len(order) // 2]])
        change = Change(point, rows, edited, recording.states[point][:, 0])
        wanted = (order >= len(order) - 2).expand_as(edited)
        expected = Recording(stack, stack.trial, audiences, [point], None).rerun(change, wanted, False).output
        actual = recording.rerun(change, wanted, False).output
        return single_tokens if agree([expected], [actual], stack.tolerance) else None

    single_tokens: SingleTokens | None = None if stack.always_run else attempt(tried)
    return single_tokens


def _put(states: Tensor, selection: Selection, new_states: Tensor) -> None:
    states.index_copy_(0, selection.tokens.to(states.device), new_states.to(states))
