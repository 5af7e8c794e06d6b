"""Models and tokenizers that the caller has loaded. dprobe works on copies, and leaves the originals as they were."""

import copy
import hashlib
import json
from typing import Any
from weakref import WeakKeyDictionary

import torch
import transformers

from discourse_probe.config.objects import Loaded
from discourse_probe.errors import DprobeError
from discourse_probe.files.digests import digest
from discourse_probe.log import log
from discourse_probe.models.adapter_kinds import wrapper_effect

_NOT_THE_MODEL = (
    "_name_or_path",
    "transformers_version",
    "use_cache",
    "output_hidden_states",
    "output_attentions",
)
_ADAPTER_STATE = ("active_adapters", "disable_adapters", "scaling")
_LIBRARIES = ("transformers", "accelerate", "torch", "peft")
UNPATCHED = (
    "The loaded model has forward hooks or replaced forward methods. Its features are those of its weights, "
    "without them."
)

_digests: WeakKeyDictionary[Loaded, str] = WeakKeyDictionary()
"""Each call wraps its objects anew, so a model that was trained between two calls is read again."""


def digest_of(loaded: Loaded) -> str:
    """Identifies a model by its config and weights, and a tokenizer by its rules and vocabulary."""
    if loaded not in _digests:
        is_tokenizer = isinstance(loaded.value, transformers.PreTrainedTokenizerBase)
        _digests[loaded] = (_tokenizer_digest if is_tokenizer else _model_digest)(loaded.value)
    return _digests[loaded]


def name_of(loaded: Loaded) -> str:
    """Unless the caller names it, a model's name has its digest, so that it never replaces another's features."""
    origin = str(getattr(loaded.value, "name_or_path", "")).rstrip("/").rpartition("/")[2]
    return loaded.name or f"{origin or 'model'}-{digest_of(loaded)[:8]}"


def unwrapped(model: Any) -> Any:
    """The transformers model within a compiled or a peft one. An adapter's layers are part of it."""
    model = getattr(model, "_orig_mod", model)
    inner = model.get_base_model() if hasattr(model, "get_base_model") else model
    if not isinstance(inner, transformers.PreTrainedModel):
        raise DprobeError(
            f"A {type(inner).__name__} is no transformers model. Give one, or a Hub id or a folder."
        )
    _check_adapters(model)
    _check_unquantised(inner)
    return inner


def _check_adapters(model: torch.nn.Module) -> None:
    """Refuse an adapter that would have no effect without peft's wrapper, unless it is switched off."""
    adapted: Any = next((module for module in model.modules() if hasattr(module, "peft_config")), None)
    if adapted is None or not getattr(adapted, "has_active_enabled_adapter", True):
        return
    active = getattr(adapted, "active_adapters", None)
    for name, config in adapted.peft_config.items():
        # X-LoRA lists its experts as active, and not itself.
        is_inactive = isinstance(active, list) and name not in active and config.peft_type != "XLORA"
        effect = None if is_inactive else wrapper_effect(config)
        if effect:
            raise DprobeError(
                f"The loaded model's adapter {name!r} {effect}, so dprobe cannot probe it. For the states "
                f"without it, load the base model alone."
            )


def _check_unquantised(model: Any) -> None:
    """A quantised layer keeps its weights in a form of its own, which can be neither copied nor cast."""
    is_quantised = getattr(model, "is_quantized", False)
    for values in model.base_model.state_dict().values():
        is_quantised |= type(values) is not torch.Tensor or values.is_quantized
    for weight in model.base_model.parameters():
        is_quantised |= weight.dtype != torch.bool and weight.dtype.itemsize == 1
    if is_quantised:
        raise DprobeError(
            "The loaded model is quantised, and dprobe cannot copy such weights. Give it unquantised, with "
            "precision='bf16' or 'int8' to save memory."
        )


def copy_of_tokenizer(tokenizer: Any) -> Any:
    """Using a fast tokenizer resets its padding and truncation."""
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise DprobeError("A loaded model needs its tokenizer too. Give that as tokenizer=.")
    return copy.deepcopy(tokenizer)


def copy_of_model(model: Any, dtype: torch.dtype, copy_weights: bool, with_head: bool = False) -> Any:
    """A copy of a model's body that computes in ``dtype``, without the caller's hooks and replaced methods.

    It shares the weights' memory where it can, unless it is to change them and so must ``copy_weights``.
    """
    body = unwrapped(model) if with_head else unwrapped(model).base_model
    # deepcopy takes these in place of the objects with those ids.
    substitutes: dict[int, Any] = {}
    for weight in body.parameters():
        values = weight.detach().to(dtype if weight.is_floating_point() else weight.dtype, copy=copy_weights)
        substitutes[id(weight)] = torch.nn.Parameter(values, requires_grad=False)
    for module in body.modules():
        for hooks in (module._forward_pre_hooks, module._forward_hooks):
            kept = {key: hook for key, hook in hooks.items() if _is_library_hook(hook)}
            substitutes[id(hooks)] = type(hooks)(kept)
    duplicate = copy.deepcopy(body, substitutes)
    for module in duplicate.modules():
        if _has_callers_forward(module):
            del module.forward
    if not with_head:  # a scorer warns itself, since its cache may answer without a copy
        for caveat in patch_caveats(model):
            log.warning(caveat)
    return duplicate.float() if dtype == torch.float32 else duplicate


def patch_caveats(model: Any) -> list[str]:
    """What must be said beside the scores of a model whose body has the caller's hooks or replaced methods."""
    return [UNPATCHED] if is_patched(unwrapped(model).base_model) else []


def is_patched(model: torch.nn.Module) -> bool:
    for module in model.modules():
        hooks = [*module._forward_pre_hooks.values(), *module._forward_hooks.values()]
        if _has_callers_forward(module) or not all(map(_is_library_hook, hooks)):
            return True
    return False


def _has_callers_forward(module: torch.nn.Module) -> bool:
    """accelerate replaces ``forward`` too, to move a spread model's inputs between its devices."""
    if "forward" not in vars(module) or hasattr(module, "_hf_hook"):
        return False
    return getattr(module.forward, "__func__", None) is not type(module).forward


def _is_library_hook(hook: object) -> bool:
    return str(getattr(hook, "__module__", "")).partition(".")[0] in _LIBRARIES


def _model_digest(model: Any) -> str:
    model, sha = unwrapped(model), hashlib.sha256()
    for name, tensor in model.base_model.state_dict().items():
        if tensor.is_meta:
            raise DprobeError(
                "Some weights of the loaded model are not in memory. Give its Hub id or folder."
            )
        sha.update(f"{name} {tensor.dtype} {list(tensor.shape)}\n".encode())
        sha.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    config = {name: value for name, value in model.config.to_dict().items() if name not in _NOT_THE_MODEL}
    adapted = [module for module in model.modules() if hasattr(module, "base_layer")]
    adapters = [repr(getattr(module, name, None)) for module in adapted for name in _ADAPTER_STATE]
    return digest([json.dumps(config, default=str), adapters, sha.hexdigest()])


def _tokenizer_digest(tokenizer: Any) -> str:
    if tokenizer.is_fast:
        rules = json.loads(tokenizer.backend_tokenizer.to_str()) | {"padding": None, "truncation": None}
    else:
        rules = [type(tokenizer).__name__, tokenizer.get_vocab(), repr(tokenizer.init_kwargs)]
    return digest([rules, tokenizer.model_max_length, tokenizer.cls_token_id])
