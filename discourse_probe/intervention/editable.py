"""A loaded language model as one or two stacks of blocks that can be edited."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from discourse_probe.errors import DprobeError
from discourse_probe.intervention.sites import EditSite
from discourse_probe.likelihood.passes import Pass, Tree
from discourse_probe.likelihood.runner import Runner
from discourse_probe.models.audiences import Audiences
from discourse_probe.models.families import Family, has_plain_attention
from discourse_probe.models.reruns import try_single_tokens
from discourse_probe.models.single_tokens import SingleTokens
from discourse_probe.models.stacks import Stack

_SHORT_ROW = 32
"""A batch has no more rows than if they were this long. Its reruns multiply them, so more would only take memory."""


class EditableModel:
    """``stack`` is the one below the head. An encoder-decoder has an ``encoder`` too."""

    def __init__(self, runner: Runner, family: Family) -> None:
        self.runner, self._family = runner, family
        # Each copy of a row is edited as a whole, so a row holds only one context.
        self.packing = replace(runner.packing, joins_contexts=False)
        self.most_rows = max(1, self.packing.budget // _SHORT_ROW)
        model, first = runner.model, runner.trial
        self._trial = [Tree(first if family.decoder_depth else ()) for _ in range(2)]
        sequences = (first, (*first[-2::-1], first[-1]))
        for tree, ids in zip(self._trial, sequences, strict=True):
            tree.add(Pass(ids, []))
        self.stack = Stack(
            model.blocks, model.layers, model.states, runner.inputs(self._trial), model.tolerance
        )
        self.encoder = None
        if family.decoder_depth:
            layers = range(1, family.encoder_depth + 1)
            sources = runner.encoder_inputs(sequences)
            self.encoder = Stack(model.encoder_blocks, layers, model.encode, sources, model.tolerance)

    @property
    def is_causal(self) -> bool:
        """Whether the stack below the head reads from left to right."""
        return self._family.causal

    def in_encoder(self, layer: int) -> bool:
        return self.encoder is not None and layer <= self._family.encoder_depth

    def audiences(self, batch: Sequence[Tree]) -> Audiences:
        if self.is_causal:
            return Audiences.causal([tree.last_descendants for tree in batch])
        return Audiences.bidirectional([len(tree.ids) for tree in batch])

    def single_tokens(self, length: int) -> SingleTokens | None:
        """What runs single tokens of rows this long, where a token's index alone changes nothing, as a window would."""
        if self.is_causal:
            longest: float = self.packing.largest_branched
        else:
            longest = math.inf if has_plain_attention(self.runner.model.whole) else 0
        return self._single_tokens if length <= longest else None

    def check(self, site: EditSite) -> None:
        stack, name = self._stack_of(site.layer), self.runner.name
        if obstacle := stack.obstacle(site.point):
            raise DprobeError(f"In {name}, {obstacle}. Choose other --layers, or --component residual.")
        if site.head is not None and site.head not in range(count := stack.heads(site.layer)):
            raise DprobeError(
                f"Block {site.layer} of {name} has no head {site.head}. Its heads are 0-{count - 1}."
            )

    def by_head(self, site: EditSite) -> list[EditSite]:
        """A site for each of its heads, or else the site itself."""
        self.check(site)
        if site.component != "heads":
            return [site]
        return [replace(site, head=head) for head in range(self._stack_of(site.layer).heads(site.layer))]

    def columns(self, site: EditSite, width: int) -> slice:
        """The part that a site has of the states at its point."""
        if site.head is None:
            return slice(None)
        head_width = width // self._stack_of(site.layer).heads(site.layer)
        return slice(site.head * head_width, (site.head + 1) * head_width)

    @cached_property
    def _single_tokens(self) -> SingleTokens | None:
        return try_single_tokens(self.stack, self.audiences(self._trial))

    def _stack_of(self, layer: int) -> Stack:
        return self.encoder if self.encoder and self.in_encoder(layer) else self.stack
