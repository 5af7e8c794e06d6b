"""Loading a model with its language-model head. transformers would give a missing head random weights."""

import re
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from discourse_probe.errors import DprobeError, NoHead, first_line
from discourse_probe.log import log
from discourse_probe.models.adapters import import_peft, merge_adapter
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.models.completeness import check_complete
from discourse_probe.models.families import Family
from discourse_probe.models.in_memory import copy_of_model, unwrapped
from discourse_probe.models.loading import frozen, load_pretrained, loading_dtype, loading_options
from discourse_probe.models.placement import Placement

_AUTO_CLASSES = {
    "causal": "AutoModelForCausalLM",
    "masked": "AutoModelForMaskedLM",
    "seq2seq": "AutoModelForSeq2SeqLM",
}
_OTHER_TASKS = re.compile(
    "Classification|QuestionAnswering|MultipleChoice|NextSentence|Reward|EncoderModel|ElectraForPreTraining"
)
_BODY_ALONE = re.compile(r"(?<!Head)(?<!Heads)Model$")
_LANGUAGE_ADAPTERS = (None, "CAUSAL_LM", "SEQ_2_SEQ_LM")


def head_kind(family: Family) -> str:
    if family.decoder_depth:
        return "seq2seq"
    return "causal" if family.causal else "masked"


def check_made_for_language(checkpoint: Checkpoint, config: Any) -> None:
    """Refuse, without its weights, a model that was trained for another task. Its tied head would load whole."""
    saved_as = _saved_as(config)
    if checkpoint.spec.random_seed:
        raise _no_head(checkpoint, "its weights are random")
    if _OTHER_TASKS.search(saved_as):
        raise _no_head(checkpoint, f"it was saved as a {saved_as}")
    if checkpoint.spec.loaded is None and checkpoint.has("modules.json"):
        raise _no_head(checkpoint, "it is a sentence-transformers model")


def warn_if_saved_without_head(checkpoint: Checkpoint, config: Any, family: Family) -> None:
    """BART was released without its head, which is its embeddings. A head that is not tied is refused as it loads."""
    is_tied = getattr(config.get_text_config(), "tie_word_embeddings", True)
    if head_kind(family) == "causal" and is_tied and _BODY_ALONE.search(_saved_as(config)):
        log.warning(
            f"{checkpoint.spec.name} was saved without a head, so its embeddings serve as one. That is right "
            f"only if it was last trained as a language model."
        )


def load_with_head(
    checkpoint: Checkpoint, config: Any, family: Family, precision: str, devices: Sequence[str]
) -> tuple[Any, Placement]:
    """The whole model, frozen, on its devices."""
    kind = head_kind(family)
    placement = Placement.choose(family.weight_bytes(precision), devices)
    dtype = loading_dtype(checkpoint, config, precision)
    if checkpoint.spec.loaded is None:
        model = _saved_model(checkpoint, kind, **loading_options(dtype, precision, placement))
    else:
        _check_loaded_head(checkpoint, kind)
        model = copy_of_model(checkpoint.spec.loaded, dtype, bool(family.corrections), with_head=True)
    return frozen(model, precision, placement), placement


def _saved_model(checkpoint: Checkpoint, kind: str, **options: Any) -> Any:
    options |= {"output_loading_info": True, "ignore_mismatched_sizes": True, "use_kernels": False}
    if checkpoint.base:
        options["adapter_kwargs"] = {"subfolder": "no-adapter"}  # or transformers would load it unchecked
    auto_class = getattr(transformers, _AUTO_CLASSES[kind])
    model, report = load_pretrained(auto_class, checkpoint.base or checkpoint, "weights", "", **options)
    head_weights = _head_weights(model)
    missing = [key for key in report["missing_keys"] if key in head_weights]
    if missing:
        raise _no_head(checkpoint, f"it lacks {min(missing)}")
    # The weights of a pooler or of a second head are rightly unused. Only the body can tell which those are.
    check_complete(checkpoint.spec.name, model.base_model, report)
    return _with_adapter(model, checkpoint) if checkpoint.base else model


def _with_adapter(model: Any, adapter: Checkpoint) -> Any:
    peft = import_peft(adapter)
    try:
        config = peft.PeftConfig.from_pretrained(adapter.spec.source, revision=adapter.revision)
    except Exception as error:  # peft and the Hub client each raise types of their own
        raise DprobeError(f"Cannot read the adapter of {adapter.spec.name}: {first_line(error)}.") from error
    if config.task_type not in _LANGUAGE_ADAPTERS:
        raise _no_head(adapter, f"its adapter was trained for the task {config.task_type}")
    inputs, outputs = model.get_input_embeddings(), model.get_output_embeddings()
    if outputs.weight is inputs.weight and _adapts_embeddings(peft, config, model):
        # Merging into a tied weight would change the embeddings and the head, where the adapter changes one.
        outputs.weight = torch.nn.Parameter(outputs.weight.detach().clone())
        if not getattr(config, "ensure_weight_tying", False):
            model.config.tie_word_embeddings = False
    return merge_adapter(model, adapter)


def _adapts_embeddings(peft: Any, config: Any, model: Any) -> bool:
    if not getattr(config, "target_modules", None):
        return False
    embeddings = (model.get_input_embeddings(), model.get_output_embeddings())
    paths = [path for path, module in model.named_modules() if module in embeddings]
    return any(peft.tuners.tuners_utils.check_target_module_exists(config, path) for path in paths)


def _check_loaded_head(checkpoint: Checkpoint, kind: str) -> None:
    model = unwrapped(checkpoint.spec.loaded)
    outputs = model.get_output_embeddings()
    if outputs is None:
        raise NoHead(
            f"The loaded model is a {type(model).__name__}, which has no language-model head. Load it with "
            f"{_AUTO_CLASSES[kind]}."
        )
    is_tied = outputs.weight is model.get_input_embeddings().weight
    if _BODY_ALONE.search(_saved_as(model.config)) and (kind == "masked" or not is_tied):
        raise _no_head(checkpoint, "it was loaded from a checkpoint without one")
    if kind == "masked" and outputs.bias is not None and not outputs.bias.any():
        raise _no_head(checkpoint, "the biases of its head are all zero, as transformers initialises them")


def _head_weights(model: Any) -> set[str]:
    """The names of the weights outside a model's body. T5 is its own body."""
    prefix = f"{model.base_model_prefix}."
    if model.base_model is model:
        return {name for name in model.state_dict() if name.startswith("lm_head.")}
    return {name for name in model.state_dict() if not name.startswith(prefix)}


def _saved_as(config: Any) -> str:
    return str((config.architectures or [""])[0])


def _no_head(checkpoint: Checkpoint, cause: str) -> NoHead:
    return NoHead(
        f"{checkpoint.spec.name} has no trained language-model head: {cause}. Its probabilities would mean "
        f"nothing. Give the language model that it was made from, or probe it."
    )
