"""All that dprobe knows about model families. Most of it is read off the model, so that new ones work too."""

import copy
import inspect
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.models.adapters import adapted_vocabulary
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.models.corrections import SPARSE_ATTENTION, corrections_for, rotary_limit
from discourse_probe.models.in_memory import unwrapped
from discourse_probe.models.loading import DTYPES, auto_class, from_config, quietly, saved_dtype, text_model

# Where the decoder is not aligned with the text, these read it rotated right by one. Others read it as it is.
_ROTATING_DECODERS = ("bart", "mbart", "mvp", "plbart")
_DECODER_DEPTH_NAMES = ("decoder_layers", "num_decoder_layers")
_WINDOW_NAMES = (
    *("sliding_window", "sliding_window_size", "window_size", "attention_window_size"),
    *("attention_chunk_size", "keep_window_size", "index_topk"),
)
_LONGEST_BRANCHING = 8192  # its mask takes 270 MB
_BERT_AND_GPT2 = ("bert", "roberta", "xlm-roberta", "distilbert", "albert", "electra", "gpt2")
# Their states stay far below float16's largest value. T5's do not.
_FLOAT16_FAMILIES = (*_BERT_AND_GPT2, "bart")
# Only plain attention joins their tokens. A short trial could not show a window, or a bias by distance.
_PLAIN_ATTENTION_FAMILIES = (*_BERT_AND_GPT2, "camembert")
# The others rotate queries and keys by position, and tell the attention function of any window.
_UNPADDED_FAMILIES = (
    *_PLAIN_ATTENTION_FAMILIES,
    "modernbert",
    "gpt_neox",
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
)

ACTIVATED = {
    "dense": "intermediate_act_fn",
    "c_fc": "act",
    "lin1": "activation",
    "ffn": "activation",
    "dense_h_to_4h": "act",
    "gate_proj": "act_fn",
}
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
    corrections: tuple[str, ...] = ()
    """The ways in which its states are not simply what the whole model reports."""
    heads: int = 0
    """The attention heads of a block, where its config tells."""
    rotary_limit: int | None = None
    """The length of a batch beyond which all its sequences get other rotary positions, as with LongRoPE."""

    @property
    def depth(self) -> int:
        return self.encoder_depth + self.decoder_depth

    @property
    def length_matters(self) -> bool:
        """Whether its attention depends on a batch's length, which no short trial shows."""
        return SPARSE_ATTENTION in self.corrections

    @property
    def rotates_decoder_input(self) -> bool:
        return self.model_type in _ROTATING_DECODERS

    def weight_bytes(self, precision: str) -> int:
        """What stays float32 in bf16 counts twice: the embeddings, and GPT-NeoX's attention."""
        kept = self.vocabulary * self.width
        if self.model_type == "gpt_neox":
            kept += 4 * self.width**2 * self.depth
        twice = min(kept, self.parameters) if precision == "bf16" else 0
        return (self.parameters + twice) * DTYPES[precision].itemsize


def describe(checkpoint: Checkpoint, config: Any) -> Family:
    """What a model is like, from an empty shell of it that holds no weights."""
    try:
        shell = text_model(_shell_of(checkpoint, config).base_model)
        is_adapted = checkpoint.base and not checkpoint.spec.random_seed
        vocabulary = adapted_vocabulary(shell, checkpoint) if is_adapted else None
        arguments = inspect.signature(shell.forward).parameters
        if "input_ids" not in arguments:
            raise ValueError("it takes no token ids")
        seq2seq = bool(config.is_encoder_decoder) and auto_class(config) is transformers.AutoModel
        text = encoder_of(shell).config if seq2seq and _has_two_configs(config) else _text_config(config)
        segments = getattr(text, "type_vocab_size", 2 if config.model_type == "xlnet" else 0)
        heads = getattr(text, "num_attention_heads", 0)
        causal = seq2seq or _reads_left_to_right(config, text)
        may_branch = causal and not seq2seq and "position_ids" in arguments
        return Family(
            model_type=config.model_type,
            encoder_depth=text.num_hidden_layers,
            decoder_depth=_decoder_depth(config, text) if seq2seq else 0,
            width=text.hidden_size,
            vocabulary=vocabulary or text.vocab_size,
            positions=_positions(shell, text),
            segments=segments if "token_type_ids" in arguments else 0,
            causal=causal,
            parameters=sum(weight.numel() for weight in shell.parameters()),
            branching=_branching(shell, text) if may_branch else 0,
            corrections=corrections_for(config.to_dict()),
            heads=heads if isinstance(heads, int) else 0,
            rotary_limit=rotary_limit(config.to_dict()),
        )
    except DprobeError:
        raise
    except Exception as error:
        raise not_a_text_model(checkpoint.spec.name, error) from error


def _shell_of(checkpoint: Checkpoint, config: Any) -> Any:
    if checkpoint.spec.loaded is not None:
        return unwrapped(checkpoint.spec.loaded)
    with quietly(), torch.device("meta"):
        return from_config(checkpoint, copy.deepcopy(config))


def may_run_unpadded(model: Any, family: Family) -> bool:
    """Beyond a ``rotary_limit``, a sequence would change the positions of the others in its row."""
    return _is_one_of(model, _UNPADDED_FAMILIES) and not family.rotary_limit


def has_plain_attention(model: Any) -> bool:
    return _is_one_of(model, _PLAIN_ATTENTION_FAMILIES)


def _is_one_of(model: Any, model_types: tuple[str, ...]) -> bool:
    """A model with code of its own may have the type of one of these families, and another attention."""
    is_built_in = type(model).__module__.startswith("transformers.")
    return is_built_in and model.config.model_type in model_types


def encoder_of(model: Any) -> Any:
    return text_model(model.get_encoder())


def _has_two_configs(config: Any) -> bool:
    """T5Gemma has one config for its encoder, and one for its decoder."""
    return {"encoder", "decoder"} <= set(config.sub_configs)


def _text_config(config: Any) -> Any:
    return config if config.is_encoder_decoder else config.get_text_config()


def _decoder_depth(config: Any, encoder: Any) -> int:
    if _has_two_configs(config):
        return int(config.decoder.num_hidden_layers)
    depths = [getattr(config, field, None) for field in _DECODER_DEPTH_NAMES]
    return int(next(filter(None, depths), encoder.num_hidden_layers))


def _reads_left_to_right(config: Any, text: Any) -> bool:
    """``text`` is the config of the text model, which in a multimodal model is not the whole's."""
    types = {config.model_type, text.model_type}
    generates = types & set(modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
    if text is not config:
        generates |= types & set(modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES)
    if generates and types.isdisjoint(modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES):
        return True
    offered = getattr(config, "auto_map", None) or ()
    return "AutoModelForCausalLM" in offered or bool(getattr(text, "is_decoder", False))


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
    limits.append(rotary_limit(config.to_dict()))
    limits += [getattr(config, name, None) for name in _WINDOW_NAMES]
    return min(limit for limit in limits if isinstance(limit, int) and limit > 0)


def safe_precision(config: Any, bf16: bool) -> str:
    """The fastest precision on a GPU that is known not to harm the model. ``bf16`` is whether the GPU has it."""
    if config.model_type in _FLOAT16_FAMILIES:
        return "fp16"
    return "bf16" if bf16 and saved_dtype(config) == torch.bfloat16 else "fp32"


def decoder_start(config: Any) -> int:
    for name in ("decoder_start_token_id", "bos_token_id", "pad_token_id"):
        for holder in (config, getattr(config, "decoder", None)):
            token = getattr(holder, name, None)
            if isinstance(token, int):
                return token
    return 0


def norms_outside_blocks(stack: Any) -> list[torch.nn.Module]:
    """The candidates for a final norm."""
    norms = []
    for name, module in stack.named_modules():
        is_in_block = any(part.isdigit() for part in name.split("."))
        if is_in_block or "Norm" not in type(module).__name__:
            continue
        if not any(isinstance(inner, torch.nn.Linear | torch.nn.Embedding) for inner in module.modules()):
            norms.append(module)
    return norms
