"""peft adapters: merging one, such as a LoRA, into the model that it adapts, and refusing those that cannot be."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor

from discourse_probe.errors import DprobeError, first_line
from discourse_probe.models.adapter_kinds import wrapper_effect
from discourse_probe.models.checkpoints import Checkpoint

_PEFT_PREFIX = "base_model.model."
# AdaLoRA's constant, which peft does not save.
_NEVER_SAVED = "ranknum"


def import_peft(adapter: Checkpoint) -> Any:
    try:
        import peft
    except ImportError as error:
        raise DprobeError(
            f"{adapter.spec.name} has an adapter, which needs peft. Install dprobe with its extra `adapters`: "
            f"pip install '.[adapters]' in a clone."
        ) from error
    return peft


def merge_adapter(body: Any, adapter: Checkpoint) -> Any:
    """``body`` is the model without a head. The adapter's weights for a head are left out, and no others."""
    with _applying(adapter) as peft:
        config = peft.PeftConfig.from_pretrained(adapter.spec.source, revision=adapter.revision)
        effect = wrapper_effect(config)
        if effect:
            raise ValueError(f"it {effect}")
        return _merged(peft, body, config, _saved_weights(peft, adapter))


def adapted_vocabulary(body: Any, adapter: Checkpoint) -> int | None:
    """The number of tokens in the embeddings that an adapter saved, as peft does once tokens have been added."""
    with _applying(adapter) as peft:
        return _saved_vocabulary(body, _saved_weights(peft, adapter))


@contextmanager
def _applying(adapter: Checkpoint) -> Iterator[Any]:
    """Yield peft, and turn whatever goes wrong with the adapter into one message."""
    peft = import_peft(adapter)
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
            yield peft
    except Exception as error:  # peft, safetensors and the Hub client each raise types of their own
        raise DprobeError(
            f"Cannot apply the adapter of {adapter.spec.name}: {first_line(error)}. If it cannot be merged into "
            f"its base model's weights, dprobe cannot probe it."
        ) from error


def _saved_weights(peft: Any, adapter: Checkpoint) -> dict[str, Tensor]:
    return dict(peft.load_peft_weights(adapter.spec.source, device="cpu", revision=adapter.revision))


def _saved_vocabulary(body: Any, weights: Mapping[str, Tensor]) -> int | None:
    try:
        embeddings = body.get_input_embeddings()
    except NotImplementedError:  # then nobody can have resized them either
        return None
    for path, module in body.named_modules():
        if module is not embeddings:
            continue
        name = path.rpartition(".")[2]
        for key, weight in weights.items():
            if re.search(rf"\.{name}(\.token_adapter)?(\.base_layer)?\.weight$", key):
                return len(weight)
    return None


def _merged(peft: Any, body: Any, config: Any, weights: Mapping[str, Tensor]) -> Any:
    vocabulary = _saved_vocabulary(body, weights)
    if vocabulary:
        body.resize_token_embeddings(vocabulary, mean_resizing=False)
    prefix = body.base_model_prefix
    had_head = not hasattr(body, prefix) and any(
        key.startswith(f"{_PEFT_PREFIX}{prefix}.") for key in weights
    )
    holder = _WithoutHead(body) if had_head else body
    parts = {name for name, _ in holder.named_children()}
    body_weights = {}
    for key, weight in weights.items():
        # Weights outside the prefix are shared by all layers, as VeRA's projections are.
        if not key.startswith(_PEFT_PREFIX) or key.removeprefix(_PEFT_PREFIX).partition(".")[0] in parts:
            body_weights[key] = weight
    if not body_weights:
        raise ValueError("none of its weights belongs to the base model's body")
    config.task_type, config.inference_mode = None, True
    adapted = peft.get_peft_model(holder, config)
    _check_loaded(adapted, peft.set_peft_model_state_dict(adapted, body_weights))
    return adapted.merge_and_unload().base_model if had_head else adapted.merge_and_unload()


def _check_loaded(adapted: Any, report: Any) -> None:
    """A weight that the layers share is reported as missing under each name but the one that it was saved by."""
    weights, missing = adapted.state_dict(keep_vars=True), set(report.missing_keys)
    loaded = {id(weight) for key, weight in weights.items() if key not in missing}
    # peft saves retrained embeddings a second time, under a name that it does not load.
    lost = [key for key in report.unexpected_keys if not key.endswith(".modules_to_save.weight")]
    for key in missing:
        if ".default" in key and _NEVER_SAVED not in key and id(weights[key]) not in loaded:
            lost.append(key)
    lost = [key for key in lost if "pooler" not in key.split(".")]
    if lost:
        raise ValueError(f"{len(lost)} of its weights do not fit the base model, such as {min(lost)}")


class _WithoutHead(transformers.PreTrainedModel):
    """Holds a body as a model with a head does, since an adapter that was trained on one names its weights so."""

    def __init__(self, body: Any) -> None:
        torch.nn.Module.__init__(self)  # transformers would check the config's attention against this class
        self.config, self.base_model_prefix = body.config, body.base_model_prefix
        self.add_module(body.base_model_prefix, body)

    def get_input_embeddings(self) -> Any:
        return getattr(self, self.base_model_prefix).get_input_embeddings()
