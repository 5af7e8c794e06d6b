"""The models whose features are not simply what transformers reports. It needs only their config's JSON.

dprobe once stored those features uncorrected. A correction is part of the key, so they never pass for the right ones.
"""

import math
from collections.abc import Mapping
from typing import Any

ONE_BOS = "one-bos"
BLOCK_STATES = "block-states"
SPARSE_ATTENTION = "sparse-attention"
OWN_ROTATION = "own-rotation"
FIRST_TOKEN = "first-token"
FLOAT32_STREAM = "float32-stream"
"""bf16 features without it are rounded more, and not wrong. They can be probed, until ``extract`` replaces them."""
FAULTS = {
    ONE_BOS: "a second BOS token stands between the two texts",
    BLOCK_STATES: "the layers are numbered wrongly",
    SPARSE_ATTENTION: "long texts had full attention in place of the model's sparse attention",
    OWN_ROTATION: "a text in a batch with a longer one may have had that one's rotary positions",
    FIRST_TOKEN: "some words are read at the bare space token before them",
}
"""What is wrong with features that lack each correction."""
CHECKS_VERSION = 1
"""Raise this with each new fault, so that ``extract`` examines the stored entries once more."""

# Their hidden states start with the first block's output, and end with the last block's twice.
_WITHOUT_EMBEDDINGS = ("mamba", "mamba2", "falcon_mamba", "rwkv")
# No batch has had more tokens of padding, on any device.
_MOST_PADDING = 1024


def corrections_for(config: Mapping[str, Any]) -> tuple[str, ...]:
    """The corrections that change a row's features. ``ONE_BOS`` and ``FIRST_TOKEN`` depend on the tokenizer."""
    corrections = []
    if config.get("model_type") in _WITHOUT_EMBEDDINGS:
        corrections.append(BLOCK_STATES)
    if config.get("attention_type") == "block_sparse":
        corrections.append(SPARSE_ATTENTION)
    return tuple(corrections)


def precision_corrections(precision: str) -> tuple[str, ...]:
    return (FLOAT32_STREAM,) if precision == "bf16" else ()


def rotation_corrections(limit: int | None, longest_row: int) -> tuple[str, ...]:
    """``OWN_ROTATION``, unless the rows are too short ever to have been padded past a model's ``rotary_limit``."""
    return (OWN_ROTATION,) if limit and longest_row + _MOST_PADDING > limit else ()


def rotary_limit(config: Mapping[str, Any]) -> int | None:
    """The length beyond which a model changes its rotary frequencies, which it does for a whole batch at once.

    None if it never does within the positions that it has. That holds for transformers' own ``dynamic`` scaling.
    """
    config = config.get("text_config") or config
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    limits = []
    for settings in [rope, *(by_layer for by_layer in rope.values() if isinstance(by_layer, Mapping))]:
        kind = settings.get("rope_type") or settings.get("type")
        # Phi-3's first configs have other names for LongRoPE.
        if kind in ("longrope", "su") or "long_factor" in settings or "long_mscale" in settings:
            limits += [holder.get("original_max_position_embeddings") for holder in (settings, config)]
    # The same in the code that comes with the first Qwen, and with Nomic's BERT.
    if config.get("use_dynamic_ntk"):
        limits.append(config.get("seq_length"))
    if config.get("rotary_scaling_factor"):
        limits.append(config.get("max_trained_positions"))
    limit: int | None = min(filter(None, limits), default=None)
    return limit if limit and limit < (config.get("max_position_embeddings") or math.inf) else None
