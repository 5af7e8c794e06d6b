"""The hidden states of a model, numbered by layer."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from discourse_probe.models import unpadded
from discourse_probe.models.blocks import find_blocks, keep_blocks, misnumbered_layer, watching
from discourse_probe.models.corrections import BLOCK_STATES
from discourse_probe.models.families import Family, decoder_start, encoder_of, norms_outside_blocks
from discourse_probe.models.restoring import left_as_found
from discourse_probe.tasks.protocols import StateSettings

# cuDNN's attention builds a plan for each new shape, and nearly every batch has a shape of its own.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


FLOAT32_TOLERANCE = 1e-3
"""Two runs of one shape round alike, so they can be held to this in any precision."""


def tolerance_of(model: torch.nn.Module) -> float:
    """How far apart rounding may take two runs of a model, relative to the size of their states."""
    is_rounded = any(weight.dtype in (torch.bfloat16, torch.float16) for weight in model.parameters())
    return 0.1 if is_rounded else FLOAT32_TOLERANCE


def agree(first: Sequence[Tensor], second: Sequence[Tensor], tolerance: float) -> bool:
    """Whether two lists of states differ by no more than rounding."""
    if [state.shape for state in first] != [state.shape for state in second]:
        return False
    for expected, actual in zip(first, second, strict=True):
        distance = (expected.float() - actual.float()).norm()
        if not distance <= tolerance * expected.float().norm():  # also for NaN
            return False
    return True


@dataclass
class _SkipNorm:
    """A hook for the final norm. It holds no module, since a cycle would keep the model in memory."""

    active: bool = False

    def __call__(self, _: torch.nn.Module, args: tuple[Tensor], output: Tensor) -> Tensor:
        """transformers puts the last state through the final norm, but in a stack cut short it is not the last."""
        return args[0] if self.active else output


class _Stack:
    """One run of blocks: a whole model, or the encoder or decoder of one."""

    def __init__(
        self, module: Any, depth: int, settings: StateSettings, from_blocks: bool, trial: dict[str, Any]
    ) -> None:
        """With ``from_blocks`` the states are taken at the blocks, and not from the model's own list."""
        self.module = module
        self._depth = depth
        self._blocks = find_blocks(module, depth)
        self._from_blocks = from_blocks
        self._norm_every_layer = settings.norm_every_layer
        self._trial = trial
        self._skip_norm = _SkipNorm()
        self._norm = self._examine()
        if self._norm:
            self._norm.register_forward_hook(self._skip_norm)

    def __call__(self, **inputs: Any) -> tuple[list[Tensor], Tensor]:
        """The states from the embeddings up, and the stack's output."""
        states, output = self._run(inputs)
        if self._norm and self._norm_every_layer:
            states[: self._depth] = map(self._norm.forward, states[: self._depth])
        device = inputs["input_ids"].device  # the blocks of a large model are on several
        return [state.to(device) for state in states], output

    def stop_after(self, layer: int) -> None:
        """Leave out the blocks after a layer, if a trial shows that this changes no state before it."""
        keep = max(layer, 1)
        if keep >= self._depth:
            return
        before = self(**self._trial)[0][: keep + 1]
        undo = keep_blocks(self.module, self._depth, keep)
        self._skip_norm.active = True
        try:
            same = agree(before, self(**self._trial)[0], tolerance_of(self.module))
        except (IndexError, ValueError, RuntimeError):
            same = False
        if not same:
            undo()
            self._skip_norm.active = False

    def _run(self, inputs: dict[str, Any]) -> tuple[list[Tensor], Tensor]:
        with ExitStack() as guards, watching(self._blocks if self._from_blocks else ()) as seen:
            # Several threads run an unpadded model at once. It needs neither guard, and they are not thread-safe.
            if "stretches" not in inputs:
                guards.enter_context(left_as_found(self.module))
                guards.enter_context(sdpa_kernel(ATTENTION_KERNELS))
            output = self.module(**inputs, output_hidden_states=True, return_dict=True)
        last = output.last_hidden_state
        states: Any = [*seen.inputs, last] if self._from_blocks else output.hidden_states
        return list(states), last

    def _examine(self) -> torch.nn.Module | None:
        """Check the numbering of the layers. Returns the final norm, if there is one."""
        outputs: dict[torch.nn.Module, Tensor] = {}
        with watching(self._blocks) as seen, ExitStack() as hooks:
            for norm in norms_outside_blocks(self.module):
                hook = norm.register_forward_hook(lambda module, _, output: outputs.update({module: output}))
                hooks.enter_context(hook)
            states, _ = self._run(self._trial)
        shape = self._trial["input_ids"].shape
        if len(states) != self._depth + 1 or any(state.shape[:-1] != shape for state in states):
            raise ValueError("its hidden states are not one for each token and layer")
        layer = misnumbered_layer(states, seen)
        if layer is not None:
            expected = f"the output of block {layer}" if layer else "the input of block 1"
            raise ValueError(f"its hidden state {layer} is not {expected}, so its layers cannot be numbered")
        for norm, output in outputs.items():
            if isinstance(output, Tensor) and torch.equal(output, states[-1]):
                return norm
        return None


class HiddenStates:
    """Runs a model as far as the ``deepest`` layer. ``trial`` is a short batch to examine the model with."""

    def __init__(
        self, model: Any, family: Family, settings: StateSettings, deepest: int, trial: Tensor
    ) -> None:
        self._model = model
        self._family = family
        self.encoder_depth = family.encoder_depth
        self.tolerance = tolerance_of(model)
        self._dtype = model.dtype
        self._aligned = settings.aligned_decoder
        self._start = decoder_start(model.config)
        for module in model.modules():
            if getattr(getattr(module, "config", None), "use_cache", False):
                module.config.use_cache = False
        inputs = {"input_ids": trial, "attention_mask": torch.ones_like(trial)}
        first = encoder_of(model) if family.decoder_depth else model
        from_blocks = BLOCK_STATES in family.corrections
        self._encoder = _Stack(first, family.encoder_depth, settings, from_blocks, inputs)
        self._decoder = None
        if deepest > family.encoder_depth:
            inputs = {**inputs, "encoder_hidden_states": self._encoder(**inputs)[1]}
            self._decoder = _Stack(model.get_decoder(), family.decoder_depth, settings, from_blocks, inputs)
            self._decoder.stop_after(deepest - family.encoder_depth)
        else:
            self._encoder.stop_after(deepest)

    @property
    def stacks(self) -> list[torch.nn.Module]:
        """The modules that it calls: the model or its encoder, and then perhaps its decoder."""
        return [stack.module for stack in (self._encoder, self._decoder) if stack]

    def __call__(self, ids: Tensor, mask: Tensor, segments: Tensor | None = None) -> list[Tensor]:
        """``[rows, tokens, width]`` for each layer from 0, given ``[rows, tokens]`` padded on the right."""
        extra = {} if segments is None else {"token_type_ids": segments}
        states, encoded = self._encoder(input_ids=ids, attention_mask=mask, **extra)
        states = [state[:, : ids.shape[1]] for state in states]  # BigBird leaves its own padding in them
        if self._decoder is None:
            return states
        read, read_mask = ids, mask
        if self._aligned:
            read = torch.nn.functional.pad(ids, (1, 0), value=self._start)
            read_mask = torch.nn.functional.pad(mask, (1, 0), value=1)
        elif self._family.rotates_decoder_input:
            last = ids.gather(1, mask.sum(1, keepdim=True) - 1)
            read = torch.cat([last, ids[:, :-1]], dim=1)
        from_encoder = {"encoder_hidden_states": encoded, "encoder_attention_mask": mask}
        decoded, _ = self._decoder(input_ids=read, attention_mask=read_mask, **from_encoder)
        return states + [state[:, -ids.shape[1] :] for state in decoded[1:]]

    def branched(self, ids: Tensor, positions: Tensor, branches: Tensor) -> list[Tensor]:
        """The states of a causal model, where a token sees only branch 0 and its own."""
        visible = unpadded.visible_tokens(branches)
        lowest = torch.finfo(self._dtype).min
        mask = torch.zeros_like(visible, dtype=self._dtype).masked_fill_(~visible, lowest)
        return self._encoder(input_ids=ids, attention_mask=mask, position_ids=positions)[0]

    def end_to_end(
        self,
        ids: Tensor,
        positions: Tensor,
        lengths: Sequence[int],
        segments: Tensor | None = None,
        branches: Tensor | None = None,
    ) -> list[Tensor]:
        """The states of one row of sequences with these ``lengths``. The model must have the unpadded attention."""
        stretches = list(unpadded.stretches_of(lengths, branches))
        positions = unpadded.position_ids(self._model, ids, positions, stretches)
        extra = {} if segments is None else {"token_type_ids": segments}
        return self._encoder(input_ids=ids, position_ids=positions, stretches=stretches, **extra)[0]
