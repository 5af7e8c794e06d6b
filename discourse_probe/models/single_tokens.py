"""Running a block again on only some tokens of a batch. The others' keys and values come from an earlier run.

All of a block but attention works token by token, so the tokens run as one row. Attention, which transformers
lets us replace, puts each among the keys and values of its own sequence.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import torch
import transformers
from torch import Tensor

from discourse_probe.models.audiences import Audiences
from discourse_probe.models.components import states_of
from discourse_probe.models.stacks import Stack, Taps, take

_ATTENTION = "dprobe_single_tokens"
"""The name that transformers knows this attention by."""
_current_attention: ContextVar[Callable[..., Any]] = ContextVar("current_attention")


class _KeysNoted(Exception):
    """Ends a block that has run only for its keys and values."""


@dataclass
class BlockCall:
    """A block's arguments in a run of the whole batch, less its states, and what its attention was given."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    keys_and_values: list[Tensor] = field(default_factory=list)
    """Each is ``[rows, length, heads, head width]``."""


@dataclass(frozen=True)
class Selection:
    """Some tokens in copies of a batch's rows."""

    rows: Tensor
    """``[copies]``: the row that each is a copy of."""
    marked: Tensor
    """``[copies, length]``"""
    audiences: Audiences
    """The copies' audiences."""

    @cached_property
    def tokens(self) -> Tensor:
        """The tokens' places when the copies are laid end to end."""
        return self.marked.flatten().nonzero()[:, 0]

    @cached_property
    def copies(self) -> Tensor:
        return self.tokens // self.marked.shape[1]

    @cached_property
    def positions(self) -> Tensor:
        return self.tokens % self.marked.shape[1]

    @cached_property
    def queries(self) -> Tensor:
        """``[copies, most tokens]``: each copy's tokens by their numbers. Any other token fills the gaps."""
        queries = torch.zeros(len(self.rows), int(self.marked.sum(1).max()), dtype=torch.long)
        queries[self.copies, self._ranks] = torch.arange(len(self.tokens))
        return queries

    @cached_property
    def query_places(self) -> Tensor:
        """Each token's place in the flattened ``queries``."""
        return self.copies * self.queries.shape[1] + self._ranks

    @cached_property
    def _ranks(self) -> Tensor:
        return self.marked.cumsum(1).flatten()[self.tokens] - 1


class SingleTokens:
    """Records the calls of a stack's blocks, and repeats them for some tokens."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        modules = [module for block in stack.blocks.values() for module in block.modules()]
        configs: list[Any] = [module.config for module in modules if hasattr(module, "config")]
        self._configs = list({id(config): config for config in configs}.values())
        [self._usual] = {config._attn_implementation for config in configs}
        if self._usual not in ("sdpa", "eager"):
            raise ValueError(f"{self._usual} attention takes no mask of our own")

    @contextmanager
    def recording(self) -> Iterator[dict[int, BlockCall]]:
        """Yields the calls of the stack's next run, by layer."""
        calls: dict[int, BlockCall] = {}

        def record(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            other_kwargs = {name: value for name, value in kwargs.items() if name != "hidden_states"}
            call = BlockCall(args if "hidden_states" in kwargs else args[1:], other_kwargs)
            calls[self._stack.layers[len(calls)]] = call
            with self._attending(partial(self._note_and_attend, call)):
                return forward(*args, **kwargs)

        with self._stack.wrapping(record):
            yield calls

    def run(
        self,
        layer: int,
        call: BlockCall,
        states: Tensor,
        running: Selection,
        others: Selection | None,
        taps: Taps,
    ) -> Tensor:
        """``[running tokens, width]``: a block's output, from ``[copies x length, width]`` below it.

        The ``others`` are tokens whose states have changed too, and of which only keys and values are needed.
        """
        keys, values = (take(recorded, running.rows) for recorded in call.keys_and_values)

        def put(selection: Selection, key: Tensor, value: Tensor) -> None:
            for table, new in ((keys, key), (values, value)):
                table.flatten(0, 1).index_copy_(0, selection.tokens.to(new.device), new[0].transpose(0, 1))

        def note(_: Any, __: Tensor, key: Tensor, value: Tensor, *___: Any, **____: Any) -> None:
            assert others is not None
            put(others, key, value)
            raise _KeysNoted

        def attend(module: Any, query: Tensor, key: Tensor, value: Tensor, _: Any, **options: Any) -> Any:
            put(running, key, value)
            return self._attend_among(module, query, keys, values, running, options), None

        if others is not None and len(others.tokens):
            with suppress(_KeysNoted), self._attending(note):
                self._call(layer, call, states, others)
        with self._attending(attend), self._stack.tapping(layer, taps, (1, len(running.tokens))):
            return self._call(layer, call, states, running)

    def _call(self, layer: int, call: BlockCall, states: Tensor, selection: Selection) -> Tensor:
        select = partial(_selected, selection, len(call.keys_and_values[0]))
        kwargs = {name: select(value) for name, value in call.kwargs.items()}
        row = take(states, selection.tokens)[None]
        return states_of(self._stack.blocks[layer](row, *map(select, call.args), **kwargs))[0]

    def _attend_among(
        self, module: Any, query: Tensor, keys: Tensor, values: Tensor, running: Selection, options: Any
    ) -> Tensor:
        """From ``[1, heads, tokens, head width]`` to ``[1, tokens, heads, head width]``."""
        queries = take(query[0].transpose(0, 1), running.queries.flatten()).unflatten(
            0, running.queries.shape
        )
        visible = running.audiences.visible(running.positions[running.queries].to(query.device))
        mask = torch.zeros_like(visible, dtype=query.dtype).masked_fill_(
            ~visible, torch.finfo(query.dtype).min
        )
        by_head = [tensor.transpose(1, 2) for tensor in (queries, keys, values)]
        output, _ = self._usual_attention(module)(module, *by_head, mask[:, None], **options)
        return take(output.flatten(0, 1), running.query_places)[None]

    def _note_and_attend(
        self,
        call: BlockCall,
        module: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        *args: Any,
        **options: Any,
    ) -> Any:
        # Copies, since a view would keep the queries in memory too.
        call.keys_and_values += [tensor.transpose(1, 2).contiguous() for tensor in (key, value)]
        return self._usual_attention(module)(module, query, key, value, *args, **options)

    def _usual_attention(self, module: Any) -> Any:
        if self._usual == "eager":
            return sys.modules[type(module).__module__].eager_attention_forward
        return transformers.AttentionInterface()[self._usual]

    @contextmanager
    def _attending(self, attention: Callable[..., Any]) -> Iterator[None]:
        """Only while a block runs, since a model makes no mask for an attention that it does not know."""
        outer = _current_attention.set(attention)
        try:
            for config in self._configs:
                config._attn_implementation = _ATTENTION
            yield
        finally:
            for config in self._configs:
                config._attn_implementation = self._usual
            _current_attention.reset(outer)


def _selected(selection: Selection, row_count: int, argument: Any) -> Any:
    """A block's argument for some tokens, if it has a value for each token, as rotary embeddings do."""
    if isinstance(argument, tuple):
        return tuple(_selected(selection, row_count, part) for part in argument)
    length = selection.marked.shape[1]
    if not isinstance(argument, Tensor) or argument.dim() not in (2, 3) or argument.shape[1] != length:
        return argument
    by_row = argument.expand(row_count, *argument.shape[1:])
    return by_row[selection.rows[selection.copies], selection.positions][None]


def _attend(*args: Any, **options: Any) -> Any:
    return _current_attention.get()(*args, **options)


transformers.AttentionInterface.register(_ATTENTION, _attend)
