"""Whether a checkpoint's body has loaded whole. transformers only logs the weights that it drops or leaves random."""

import re
from collections.abc import Mapping
from typing import Any

import torch

from discourse_probe.errors import DprobeError

# No hidden state passes through these, and RoBERTa's own checkpoint has no pooler.
_HEADS = {"pooler", "lm_head"}
# Older checkpoints hold constants and private copies that a model now makes for itself. The scales are for a cache.
_NOT_LEARNED = re.compile(
    r"_.*|.*_cached|position_ids|token_type_ids|inv_freq|masked_bias|causal_mask|mask|version|(k|v|kv)_scale"
)


class IncompleteWeights(DprobeError):
    """The model that loads is not the one that was saved."""


def check_complete(name: str, model: Any, report: Mapping[str, Any]) -> None:
    """``report`` is the loading information that ``from_pretrained`` gave with the model."""
    unused = [key for key in report["unexpected_keys"] if _is_lost(model, key)]
    problems = {
        "are missing": [key for key in report["missing_keys"] if _HEADS.isdisjoint(key.split("."))],
        "have another shape than the config gives": [key for key, *_ in report["mismatched_keys"]],
        "have no place in the model": unused,
    }
    cure = "Check that its config.json belongs to them, and save the whole model again"
    if any("weight_scale" in key for key in unused):
        cure = "It is quantised in a way that transformers does not read. Give the unquantised checkpoint"
    for problem, keys in problems.items():
        if keys:
            raise IncompleteWeights(
                f"The weights of {name} do not all load: {len(keys)} {problem}, such as {min(keys)}. {cure}."
            )


def _is_lost(model: Any, key: str) -> bool:
    """Whether an unused tensor lies within the model's body, as a dropped block, a bias or a weight's scale does.

    The weights of a task's head lie outside it, and are rightly left out.
    """
    *path, name = key.removeprefix(f"{model.base_model_prefix}.").split(".")
    if not path or not isinstance(getattr(model, path[0], None), torch.nn.Module):
        return False
    if not _HEADS.isdisjoint(path) or _NOT_LEARNED.fullmatch(name):
        return False
    try:
        owner = model.get_submodule(".".join(path))
    except AttributeError:
        return True
    # GPT-2 and its kin saved their causal mask as the `bias` of an attention module.
    is_mask = name == "bias" and next(owner.children(), None) is not None
    return not (is_mask or isinstance(getattr(owner, name, None), torch.Tensor))
