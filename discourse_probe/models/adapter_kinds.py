"""The kinds of peft adapter that cannot be probed, whether they are saved or loaded."""

from typing import Any

# peft's wrapper steers these at each call, or runs a network of its own beside the model.
_STEERED_TYPES = ("XLORA", "POLY", "SHADOW")


def wrapper_effect(config: Any) -> str | None:
    """What an adapter does in the ``forward`` of peft's wrapper, which dprobe does not call. None for most."""
    if config.is_prompt_learning:
        return "adds tokens to the input, and changes no weight"
    if getattr(config, "alora_invocation_tokens", None):
        return "acts only after its invocation tokens"
    if config.peft_type in _STEERED_TYPES:
        return "acts through peft's wrapper, and not within the model"
    return None
