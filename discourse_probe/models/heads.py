"""A language model in its parts: its blocks, its body's last states, and a head that runs only where it is read."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

import torch
import transformers
from torch import Tensor

from discourse_probe.models.blocks import find_blocks
from discourse_probe.models.families import Family, encoder_of
from discourse_probe.models.loading import text_model
from discourse_probe.models.states import agree, tolerance_of
from discourse_probe.models.stepping import Step, replaced_forward, stepping

Inputs = Mapping[str, Tensor]
"""The model's own keywords. An encoder-decoder takes ``encoder_outputs``, from ``SplitModel.encode``."""


class _BodyFinished(Exception):
    """Ends a model's ``forward`` before its head."""


class SplitModel:
    """Each part goes through the model's own ``forward``, so the final norm and any scaling of logits are its own.

    ``layers`` are the numbers of the blocks below the head: in an encoder-decoder, those of the decoder.
    """

    def __init__(self, model: Any, family: Family, trial: Tensor) -> None:
        """``trial`` is ``[1, tokens]`` of ids, to examine the model with."""
        self.whole, self._has_encoder = model, bool(family.decoder_depth)
        self.layers = range(family.encoder_depth + 1 if self._has_encoder else 1, family.depth + 1)
        stack = model.get_decoder() if self._has_encoder else text_model(model.base_model)
        self.blocks = find_blocks(stack, len(self.layers))
        self.encoder_blocks = (
            find_blocks(encoder_of(model), family.encoder_depth) if self._has_encoder else []
        )
        self.tolerance = tolerance_of(model)
        inputs = self._whole_inputs(trial)
        self._one_token = {name: values[:1, :1] for name, values in inputs.items()}
        finished: list[tuple[Any, Any]] = []
        with ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, transformers.PreTrainedModel) and module is not model:
                    hook = module.register_forward_hook(
                        lambda body, _, output: finished.append((body, output))
                    )
                    hooks.enter_context(hook)
            expected = self._forward(inputs).logits[0]
        self._body, self._body_output = finished[-1]
        self.vocabulary: int = expected.shape[-1]
        backwards = self.logits(self.states(inputs)[0].flip(0))
        if not agree([expected.log_softmax(-1)], [backwards.flip(0).log_softmax(-1)], self.tolerance):
            raise ValueError("its head does not read each token's last state alone")

    def encode(self, inputs: Inputs) -> Tensor:
        """``[sequences, length, width]``: the output of an encoder-decoder's encoder."""
        encoded: Tensor = encoder_of(self.whole)(**inputs)[0]
        return encoded

    def states(self, inputs: Inputs, step: Step | None = None) -> Tensor:
        """``[sequences, length, width]``: what the head would read. A ``step`` takes the place of each block."""
        states = []

        def stop(_body: Any, _args: Any, output: Any) -> None:
            states.append(output[0])
            raise _BodyFinished

        with ExitStack() as changes:
            changes.enter_context(self._body.register_forward_hook(stop))
            if step:
                changes.enter_context(stepping(self.blocks, self.layers, step))
            with suppress(_BodyFinished):
                self._forward(inputs)
        last: Tensor = states[0]
        return last

    def logits(self, states: Tensor) -> Tensor:
        """From ``[tokens, width]`` to ``[tokens, vocabulary]``."""
        fields = dict(self._body_output)
        fields[next(iter(fields))] = states[None]
        with replaced_forward(self._body, lambda *_, **__: type(self._body_output)(**fields)):
            logits: Tensor = self._forward(self._one_token).logits[0]
        return logits

    def plain_logits(self, ids: Tensor) -> Tensor:
        """The logits of one whole run, in which an encoder-decoder reads the ids on both sides."""
        logits: Tensor = self._forward(self._whole_inputs(ids)).logits
        return logits

    def _whole_inputs(self, ids: Tensor) -> Inputs:
        mask = torch.ones_like(ids)
        if self._has_encoder:
            return {
                "encoder_outputs": self.encode({"input_ids": ids, "attention_mask": mask}),
                "attention_mask": mask,
                "decoder_input_ids": ids,
            }
        return {"input_ids": ids, "attention_mask": mask}

    def _forward(self, inputs: Inputs) -> Any:
        keywords: dict[str, Any] = {**inputs, "return_dict": True}
        if hasattr(self.whole.config.get_text_config(), "use_cache"):
            keywords["use_cache"] = False
        if self._has_encoder:
            keywords["encoder_outputs"] = (inputs["encoder_outputs"],)
        return self.whole(**keywords)
