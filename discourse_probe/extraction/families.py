"""All that dprobe knows about model families. Most of it is read off the model, so that new ones work too."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.extraction.loading import auto_class, quietly

# Where the decoder is not aligned with the text, these read it rotated right by one. Others read it as it is.
_ROTATING_DECODERS = ("bart", "mbart", "mvp", "plbart")
_DECODER_DEPTH_NAMES = ("decoder_layers", "num_decoder_layers")


@dataclass(frozen=True)
class Family:
    model_type: str
    encoder_depth: int
    """The number of blocks; in an encoder-decoder, those of the encoder."""
    decoder_depth: int
    width: int
    vocabulary: int
    positions: int | None
    """The longest sequence that the model takes."""
    segments: int
    """The number of segment ids that the model has."""
    causal: bool
    """Whether the model, or its decoder, reads from left to right."""

    @property
    def depth(self) -> int:
        return self.encoder_depth + self.decoder_depth

    @property
    def rotates_decoder_input(self) -> bool:
        return self.model_type in _ROTATING_DECODERS


def describe(name: str, config: Any) -> Family:
    """What a model is like, from an empty shell of it that holds no weights."""
    try:
        with quietly(), torch.device("meta"):
            shell = auto_class(config).from_config(copy.deepcopy(config), trust_remote_code=False)
        arguments = inspect.signature(shell.forward).parameters
        if "input_ids" not in arguments:
            raise ValueError("it takes no token ids")
        seq2seq = bool(config.is_encoder_decoder) and auto_class(config) is transformers.AutoModel
        text = config if config.is_encoder_decoder else config.get_text_config()
        encoder_depth = text.num_hidden_layers
        depths = [getattr(config, field, None) for field in _DECODER_DEPTH_NAMES]
        left_to_right = config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and (
            config.model_type not in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        )
        segments = getattr(text, "type_vocab_size", 2 if config.model_type == "xlnet" else 0)
        return Family(
            model_type=config.model_type,
            encoder_depth=encoder_depth,
            decoder_depth=next(filter(None, depths), encoder_depth) if seq2seq else 0,
            width=text.hidden_size,
            vocabulary=text.vocab_size,
            positions=_positions(shell, text),
            segments=segments if "token_type_ids" in arguments else 0,
            causal=seq2seq or left_to_right or bool(getattr(text, "is_decoder", False)),
        )
    except Exception as error:
        raise not_a_text_model(name, error) from error


def not_a_text_model(name: str, error: Exception) -> DprobeError:
    return DprobeError(f"{name} does not work as a text model with AutoModel: {first_line(error)}.")


def _positions(model: Any, config: Any) -> int | None:
    for name, module in model.named_modules():
        # RoBERTa and its kin number their positions on from the padding id.
        if name.endswith("position_embeddings") and getattr(module, "padding_idx", None) is not None:
            return int(module.weight.shape[0] - module.padding_idx - 1)
    limit = getattr(config, "max_position_embeddings", None)
    return limit if isinstance(limit, int) and limit > 0 else None


def decoder_start(config: Any) -> int:
    for name in ("decoder_start_token_id", "bos_token_id", "pad_token_id"):
        if isinstance(token := getattr(config, name, None), int):
            return token
    return 0


def norms_outside_blocks(stack: Any) -> list[torch.nn.Module]:
    """The candidates for a final norm."""
    return [
        module
        for name, module in stack.named_modules()
        if "Norm" in type(module).__name__ and not any(part.isdigit() for part in name.split("."))
    ]


def keep_blocks(stack: Any, depth: int, keep: int) -> Callable[[], None]:
    """Cut a stack of ``depth`` blocks after ``keep``, where we can see how. Returns a function that undoes it."""
    if getattr(stack.config, "num_hidden_groups", None) == 1:  # ALBERT runs its one block again and again
        stack.config.num_hidden_layers = keep
        return lambda: setattr(stack.config, "num_hidden_layers", depth)
    for parent in stack.modules():
        for name, blocks in parent.named_children():
            if isinstance(blocks, torch.nn.ModuleList) and len(blocks) == depth:
                setattr(parent, name, blocks[:keep])
                return partial(setattr, parent, name, blocks)
    return lambda: None
