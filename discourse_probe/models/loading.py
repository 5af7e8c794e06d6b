"""Loading a config, a tokenizer and weights with transformers, and saying plainly why one does not load."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import transformers
from transformers.dynamic_module_utils import get_class_from_dynamic_module
from transformers.utils import logging

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.models.adapters import import_peft, merge_adapter
from discourse_probe.models.bfloat16 import use_bfloat16
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.models.completeness import IncompleteWeights, check_complete
from discourse_probe.models.corrections import corrections_for
from discourse_probe.models.in_memory import copy_of_model, copy_of_tokenizer, unwrapped
from discourse_probe.models.placement import Placement
from discourse_probe.parallel.devices import gpu_failure, is_out_of_memory

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.float32}


@contextmanager
def quietly() -> Iterator[None]:
    """Without the load reports and length warnings of transformers: we check those things ourselves."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_config(checkpoint: Checkpoint) -> Any:
    if checkpoint.spec.loaded is not None:
        return copy.deepcopy(unwrapped(checkpoint.spec.loaded).config)
    if checkpoint.base and not checkpoint.spec.random_seed:
        import_peft(checkpoint)
    return load_pretrained(transformers.AutoConfig, checkpoint.base or checkpoint, "config", "")


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    if checkpoint.spec.loaded is not None:
        return copy_of_tokenizer(checkpoint.spec.loaded)
    cure = " Name its tokenizer with --tokenizer."
    checkpoint = checkpoint.with_tokenizer
    tokenizer = load_pretrained(transformers.AutoTokenizer, checkpoint, "tokenizer", cure)
    # Given a folder without a vocabulary, transformers builds a tokenizer that knows only special tokens.
    if len(set(tokenizer.get_vocab()) - set(tokenizer.all_special_tokens)) < 5:
        raise DprobeError(f"{checkpoint.spec.name} has no tokenizer files.{cure}")
    return tokenizer


def loading_dtype(checkpoint: Checkpoint, config: Any, precision: str) -> torch.dtype:
    """For bf16 it is the checkpoint's own type, so that what stays float32 is never rounded on the way."""
    if precision != "bf16":
        return DTYPES[precision]
    if checkpoint.spec.random_seed:
        return torch.float32
    is_loaded = checkpoint.spec.loaded is not None
    saved = unwrapped(checkpoint.spec.loaded).dtype if is_loaded else saved_dtype(config)
    return saved if saved in (torch.bfloat16, torch.float16) else torch.float32


def saved_dtype(config: Any) -> Any:
    """A multimodal model may state it only for its text model."""
    text = config if config.is_encoder_decoder else config.get_text_config()
    return getattr(text, "dtype", None) or getattr(config, "dtype", None)


def loading_options(dtype: torch.dtype, precision: str, placement: Placement) -> dict[str, Any]:
    """Weights go straight to their devices, unless they are yet to be halved."""
    is_final_size = dtype.itemsize == DTYPES[precision].itemsize
    return {"dtype": dtype, **(placement.loading_options() if is_final_size else {})}


def frozen(model: Any, precision: str, placement: Placement) -> Any:
    """A model that was just loaded, in its precision and on its devices."""
    model.eval().requires_grad_(False)
    if precision == "bf16":
        use_bfloat16(model)
    return placement.place(model)


def auto_class(config: Any) -> Any:
    """AutoModel, but for a T5 that was saved without its decoder, and for code that offers only a model with a head."""
    offered = getattr(config, "auto_map", None) or {}
    if offered and "AutoModel" not in offered and type(config) not in transformers.MODEL_MAPPING:
        heads = ("AutoModelForCausalLM", "AutoModelForMaskedLM")
        return getattr(transformers, next((name for name in heads if name in offered), "AutoModel"))
    saved = (config.architectures or [""])[0]
    is_encoder_alone = "T5" in saved and saved.endswith(("EncoderModel", "ForTokenClassification"))
    return transformers.AutoModelForTextEncoding if is_encoder_alone else transformers.AutoModel


def text_model(model: Any) -> Any:
    """The part of a multimodal model that reads text. Any other model is its own."""
    config = getattr(model, "config", None)
    if config is None or config.is_encoder_decoder:
        return model
    text = config.get_text_config()
    for module in model.modules():  # the outermost that has no head
        is_text = isinstance(module, transformers.PreTrainedModel) and type(module.config) is type(text)
        if is_text and not hasattr(module, "lm_head") and module.base_model is module:
            return module
    return model


def from_config(checkpoint: Checkpoint, config: Any, **options: Any) -> Any:
    """The model with fresh weights."""
    checkpoint = checkpoint.base or checkpoint
    custom_class = (getattr(config, "auto_map", None) or {}).get(auto_class(config).__name__)
    if checkpoint.code and custom_class:
        # The auto class would take the code of the main branch, whatever the weights' revision.
        loaded: Any = get_class_from_dynamic_module(
            custom_class, checkpoint.spec.source, revision=checkpoint.revision
        )
        return loaded._from_config(config, **options)
    try:
        return auto_class(config).from_config(config, trust_remote_code=checkpoint.trusted, **options)
    except ValueError as error:
        _refuse_own_code(checkpoint, error)
        raise


def load_weights(checkpoint: Checkpoint, precision: str, placement: Placement, to_train: bool = False) -> Any:
    """A model's frozen body on its devices. With ``to_train`` its weights are its own to change."""
    config = load_config(checkpoint)
    dtype = loading_dtype(checkpoint, config, precision)
    if checkpoint.spec.random_seed:
        body = _untrained(checkpoint, config, dtype).base_model
    elif checkpoint.spec.loaded is not None:
        # RWKV, one of the models that need a correction, rescales its weights in place.
        changes_weights = to_train or bool(corrections_for(config.to_dict()))
        body = copy_of_model(checkpoint.spec.loaded, dtype, changes_weights)
    else:
        body = _trained(checkpoint, config, **loading_options(dtype, precision, placement))
        body = merge_adapter(body, checkpoint) if checkpoint.base else body
    return text_model(frozen(body, precision, placement))


def check_weights(checkpoint: Checkpoint) -> None:
    """Fail if a checkpoint that is on this machine does not load whole. Its weights take no memory."""
    if checkpoint.spec.random_seed or checkpoint.spec.loaded is not None:
        return
    try:
        _trained(checkpoint, load_config(checkpoint), device_map="meta", local_files_only=True)
    except IncompleteWeights:
        raise
    except DprobeError:  # a cache is often used where the weights are not
        return


def _trained(checkpoint: Checkpoint, config: Any, **options: Any) -> Any:
    """The body as it was saved, or for an adapter that of its base."""
    options |= {"output_loading_info": True, "ignore_mismatched_sizes": True}
    options["use_kernels"] = False  # on a GPU, transformers would download native code and run it
    if checkpoint.base:
        checkpoint = checkpoint.base
        # transformers would load an adapter beside the weights too, and miss those of one that had a head.
        options["adapter_kwargs"] = {"subfolder": "no-adapter"}
    model, report = load_pretrained(auto_class(config), checkpoint, "weights", "", **options)
    saved = getattr(transformers, (config.architectures or ["absent"])[0], None)
    if saved and len(report["missing_keys"]) == len(model.state_dict()):
        # Some task classes keep their body under a name that only they know.
        model, report = load_pretrained(saved, checkpoint, "weights", "", **options)
        model = model.base_model
    check_complete(checkpoint.spec.name, model, report)
    return model.base_model


def _untrained(checkpoint: Checkpoint, config: Any, dtype: torch.dtype) -> Any:
    """As transformers initialises the architecture. A seed gives the same weights in every precision."""
    build = partial(from_config, checkpoint, config)
    with quietly(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(checkpoint.spec.random_seed or 0)
        model = build(dtype=torch.float32)
        if dtype != torch.float32:
            weights, model = model.state_dict(), build(dtype=dtype)
            model.load_state_dict(weights)
    return model


def load_pretrained(loader: Any, checkpoint: Checkpoint, part: str, cure: str, **options: Any) -> Any:
    spec = checkpoint.spec
    try:
        with quietly():
            return loader.from_pretrained(
                spec.source, revision=checkpoint.revision, trust_remote_code=checkpoint.trusted, **options
            )
    except Exception as error:  # safetensors, tokenizers and the Hub client each raise types of their own
        if is_out_of_memory(error) or gpu_failure(error, "a GPU"):
            raise
        _refuse_own_code(checkpoint, error)
        raise DprobeError(f"Cannot load the {part} of {spec.name}: {first_line(error)}.{cure}") from error


def _refuse_own_code(checkpoint: Checkpoint, error: Exception) -> None:
    if "trust_remote_code" in str(error) and not checkpoint.trusted:
        raise DprobeError(
            f"{checkpoint.spec.name} needs code of its own to load. If you have read that code and trust it, add "
            f"--trust-remote-code."
        ) from error
