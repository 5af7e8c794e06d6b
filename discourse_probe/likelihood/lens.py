"""The logit lens: a layer's states go through the model's final norm and head, in place of the last layer's."""

from collections.abc import Sequence

import torch
from torch import Tensor

from discourse_probe.config.values import format_layers
from discourse_probe.errors import DprobeError
from discourse_probe.extraction.requests import check_layers
from discourse_probe.log import log
from discourse_probe.models.families import Family
from discourse_probe.models.heads import Inputs, SplitModel
from discourse_probe.models.stepping import Block


def lens_layers(
    model: str, family: Family, layers: Sequence[int] | None, all_layers: bool
) -> tuple[int, ...]:
    """The layers that ``--layers`` and ``--all-layers`` mean. Without either, that is the output layer."""
    readable = range(family.encoder_depth + 1 if family.decoder_depth else 0, family.depth + 1)
    limit = f"The logit lens reads only the decoder of {model}, which is layers {format_layers(readable)}."
    if all_layers:
        if family.decoder_depth:
            log.info(limit)
        return tuple(readable)
    layers = layers or [family.depth]
    check_layers(model, layers, family.depth)
    if min(layers) < readable.start:
        raise DprobeError(f"{limit} Its head never sees the encoder's states. Choose among those layers.")
    return tuple(layers)


def states_for_head(model: SplitModel, inputs: Inputs, layers: Sequence[int]) -> list[Tensor]:
    """For each layer, ``[sequences, length, width]`` after the final norm. The model runs once, to the deepest."""
    top, deepest = model.layers[-1], max(layers)
    if list(layers) == [top]:
        return [model.states(inputs)]
    kept: dict[int, Tensor] = {}

    def keep_layers(layer: int, states: Tensor, block: Block) -> Tensor:
        if layer == 1 and 0 in layers:
            kept[0] = states.clone()
        if layer <= deepest:
            states = block(states)
        if layer in layers:
            kept[layer] = states.clone()
        if layer < top:
            return states
        # To the final norm, the layers are only more sequences.
        return torch.cat([kept.pop(number).to(states.device) for number in layers])

    normed, sequences = model.states(inputs, keep_layers), len(inputs["attention_mask"])
    if len(normed) != len(layers) * sequences:
        raise ValueError(
            "its blocks do not take a batch as sequences of tokens, so its layers cannot be read"
        )
    return list(torch.split(normed, sequences))
