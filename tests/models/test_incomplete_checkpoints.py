"""Checkpoints that transformers loads only in part, and loaded models that are quantised."""

import shutil

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from discourse_probe import DprobeError, extract, load_features
from discourse_probe.models import loading
from tests.earlier_release import forget_in_catalog
from tests.tiny import VOCABULARY

PAIRS = {"task": "nuclearity", "limit": 4}
QUERY = "layers.0.self_attn.q_proj"


def save_with(source, tensors):
    shutil.copytree(source, "model")
    save_file(load_file("model/model.safetensors") | tensors, "model/model.safetensors", {"format": "pt"})


DROPPED = {
    "scale": {
        f"{QUERY}.weight": torch.ones(16, 16).to(torch.float8_e4m3fn),
        f"{QUERY}.weight_scale": torch.tensor(0.01),
    },
    "bias": {f"{QUERY}.bias": torch.ones(16)},
    "bias of a norm": {"norm.bias": torch.ones(16)},
    "parameter of a block": {"layers.1.self_attn.sinks": torch.ones(2)},
}


@pytest.mark.parametrize("dropped", DROPPED)
def test_a_checkpoint_that_loses_a_tensor_is_refused(dropped, tiny):
    save_with(tiny("llama"), DROPPED[dropped])
    with pytest.raises(DprobeError, match=f"no place in the model, such as {list(DROPPED[dropped])[-1]}"):
        extract("model", **PAIRS)


@pytest.mark.parametrize("dropped", ["scale", "bias"])
def test_its_earlier_features_are_refused_too(dropped, tiny, monkeypatch):
    save_with(tiny("llama"), DROPPED[dropped])
    with monkeypatch.context() as patch:
        patch.setattr(loading, "check_complete", lambda *_: None)
        extract("model", **PAIRS)
    forget_in_catalog("checks")
    with pytest.raises(DprobeError, match="do not all load"):
        extract("model", **PAIRS)
    with pytest.raises(DprobeError, match="without some of its scales or biases"):
        load_features("model", layer=1, **PAIRS)


@pytest.mark.parametrize(
    ("family", "constants"),
    [
        pytest.param("gpt2", ["h.0.attn.bias", "h.0.attn.masked_bias"], marks=pytest.mark.slow),
        ("llama", ["layers.0.self_attn.rotary_emb.inv_freq", "layers.0.self_attn.k_scale"]),
        ("bert", ["embeddings.token_type_ids", "embeddings.word_embeddings._weight", "cls.predictions.bias"]),
        pytest.param("bart", ["encoder.version", "final_logits_bias"], marks=pytest.mark.slow),
    ],
)
def test_old_constants_and_heads_are_not_counted_as_lost(family, constants, tiny):
    save_with(tiny(family), {key: torch.ones(1) for key in constants})
    extract(["model", tiny(family)], **PAIRS)
    expected = load_features(tiny(family), all_layers=True, **PAIRS)
    np.testing.assert_array_equal(load_features("model", all_layers=True, **PAIRS), expected)
    forget_in_catalog("checks")
    assert extract("model", **PAIRS)[0].encoded == 0
    weights = load_file("model/model.safetensors")
    shutil.rmtree("model")
    stray = f"{min(load_file(f'{tiny(family)}/model.safetensors')).rpartition('.')[0]}.weight_scale"
    save_with(tiny(family), weights | {stray: torch.ones(1)})
    with pytest.raises(DprobeError, match=f": 1 have no place in the model, such as {stray}"):
        extract("model", **PAIRS)


def test_an_untied_head_is_no_part_of_a_multimodal_body(tokenizer_of):
    size = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = hf.LlamaConfig(**size, vocab_size=VOCABULARY, tie_word_embeddings=False)
    vision = hf.CLIPVisionConfig(**size, image_size=16, patch_size=8)
    model = hf.LlavaForConditionalGeneration(
        hf.LlavaConfig(text_config=text, vision_config=vision, tie_word_embeddings=False)
    )
    for folder, saved in (("llava", model), ("text", model.model.language_model)):
        saved.save_pretrained(folder)
        tokenizer_of("llama").save_pretrained(folder)
    extract(["llava", "text"], **PAIRS)
    expected = load_features("text", all_layers=True, **PAIRS)
    np.testing.assert_array_equal(load_features("llava", all_layers=True, **PAIRS), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["dynamic", torch.int8, torch.uint8, torch.float8_e4m3fn])
def test_a_loaded_model_that_is_quantised_is_refused(kind, tiny, tokenizer_of):
    """bitsandbytes keeps 8 bits as int8, and 4 bits as uint8."""
    model = hf.AutoModel.from_pretrained(tiny("bert"))
    if kind == "dynamic":
        model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    else:
        dense = model.encoder.layer[0].output.dense
        dense.weight = torch.nn.Parameter(dense.weight.detach().to(kind), requires_grad=False)
    with pytest.raises(DprobeError, match="The loaded model is quantised"):
        extract(model, tokenizer=tokenizer_of("wordpiece"), **PAIRS)
