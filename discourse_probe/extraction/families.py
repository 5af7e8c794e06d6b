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

from discourse_probe.checkpoints import Checkpoint
from discourse_probe.errors import DprobeError, first_line
from discourse_probe.extraction.loading import auto_class, from_config, quietly

# Where the decoder is not aligned with the text, these read it rotated right by one. Others read it as it is.
_ROTATING_DECODERS = ("bart", "mbart", "mvp", "plbart")
_DECODER_DEPTH_NAMES = ("decoder_layers", "num_decoder_layers")
_WINDOW_NAMES = ("sliding_window", "sliding_window_size", "window_size", "attention_chunk_size")
_LONGEST_BRANCHING = 1024  # beyond this, attention between branches costs more than sharing saves
# Their states stay far below float16's largest value. T5's do not.
_FLOAT16_FAMILIES = ("bert", "roberta", "xlm-roberta", "distilbert", "albert", "electra", "gpt2", "bart")

ACTIVATED = {"dense": "intermediate_act_fn", "c_fc": "act", "lin1": "activation", "ffn": "activation"}
"""The names of a linear map and of an activation beside it that nothing else goes through."""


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
    parameters: int
    branching: int
    """The longest sequence in which several continuations of one text might be run side by side, or 0."""

    @property
    def depth(self) -> int:
        return self.encoder_depth + self.decoder_depth

    @property
    def rotates_decoder_input(self) -> bool:
        return self.model_type in _ROTATING_DECODERS


def describe(checkpoint: Checkpoint, config: Any) -> Family:
    """What a model is like, from an empty shell of it that holds no weights."""
    try:
        with quietly(), torch.device("meta"):
            shell = from_config(checkpoint, copy.deepcopy(config)).base_model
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
        left_to_right |= "AutoModelForCausalLM" in (getattr(config, "auto_map", None) or ())
        segments = getattr(text, "type_vocab_size", 2 if config.model_type == "xlnet" else 0)
        causal = seq2seq or left_to_right or bool(getattr(text, "is_decoder", False))
        return Family(
            model_type=config.model_type,
            encoder_depth=encoder_depth,
            decoder_depth=next(filter(None, depths), encoder_depth) if seq2seq else 0,
            width=text.hidden_size,
            vocabulary=text.vocab_size,
            positions=_positions(shell, text),
            segments=segments if "token_type_ids" in arguments else 0,
            causal=causal,
            parameters=sum(weight.numel() for weight in shell.parameters()),
            branching=_branching(shell, text)
            if causal and not seq2seq and "position_ids" in arguments
            else 0,
        )
    except DprobeError:
        raise
    except Exception as error:
        raise not_a_text_model(checkpoint.spec.name, error) from error


def not_a_text_model(name: str, error: Exception) -> DprobeError:
    return DprobeError(f"{name} does not work as a text model with AutoModel: {first_line(error)}.")


def _positions(model: Any, config: Any) -> int | None:
    for name, module in model.named_modules():
        # RoBERTa and its kin number their positions on from the padding id.
        if name.endswith("position_embeddings") and getattr(module, "padding_idx", None) is not None:
            return int(module.weight.shape[0] - module.padding_idx - 1)
    limit = getattr(config, "max_position_embeddings", None)
    return limit if isinstance(limit, int) and limit > 0 else None


def _branching(model: Any, config: Any) -> int:
    """A short trial cannot show what a model does by a token's index: a window, a bias or a stretched rotation."""
    if getattr(config, "alibi", False):
        return 0
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [_positions(model, config), rope.get("original_max_position_embeddings"), _LONGEST_BRANCHING]
    limits += [getattr(config, name, None) for name in _WINDOW_NAMES]
    return min(limit for limit in limits if isinstance(limit, int) and limit > 0)


def safe_precision(config: Any, bf16: bool) -> str:
    """The fastest precision on a GPU that is known not to harm the model. ``bf16`` is whether the GPU has it."""
    if config.model_type in _FLOAT16_FAMILIES:
        return "fp16"
    return "bf16" if bf16 and getattr(config, "dtype", None) == torch.bfloat16 else "fp32"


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


def blocks_of(model: Any, family: Family) -> list[torch.nn.Module]:
    depths = (family.encoder_depth, family.decoder_depth)
    stacks = (own for own in model.modules() if isinstance(own, torch.nn.ModuleList) and len(own) in depths)
    blocks: list[torch.nn.Module] = []
    for stack in stacks:
        if not any(stack is inner for block in blocks for inner in block.modules()):
            blocks += stack
    return blocks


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
