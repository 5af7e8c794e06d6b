"""Every kind of peft adapter gives the states of peft's own forward pass, or is refused."""

import numpy as np
import peft
import pytest
import torch
import transformers as hf

from discourse_probe import DprobeError, extract, load_examples, load_features
from tests.grids import sampled_grid
from tests.tiny import VOCABULARY, perturbed

TEXTS = [{"text": f"It rained <turn> on day {day}.", "label": str(day % 2)} for day in range(20)]
SIZE = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
DECODER = {**SIZE, "vocab_size": VOCABULARY, "num_key_value_heads": 2, "head_dim": 8}
CONFIGS = {
    "llama": DECODER,
    "mixtral": {**DECODER, "num_local_experts": 4},
    "gemma3": {
        "text_config": DECODER,
        "vision_config": {**SIZE, "image_size": 16, "patch_size": 8},
        "mm_tokens_per_image": 4,
    },
}
CAUSAL = {"task_type": "CAUSAL_LM"}
ON_ATTENTION = {**CAUSAL, "target_modules": ["q_proj", "v_proj"]}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def base(tokenizer_of):
    def save_and_load(family="llama"):
        torch.manual_seed(0)
        config = hf.AutoConfig.for_model(family, **CONFIGS[family])
        perturbed(hf.AutoModelForCausalLM.from_config(config)).save_pretrained("base")
        tokenizer_of("llama").save_pretrained("base")
        return hf.AutoModelForCausalLM.from_pretrained("base"), hf.AutoTokenizer.from_pretrained("base")

    return save_and_load


@torch.no_grad()
def trained(model, config):
    adapted = peft.get_peft_model(model, config).eval()
    for weight in adapted.parameters():
        if weight.requires_grad:
            weight.add_(0.2 * torch.randn_like(weight))
    adapted.save_pretrained("adapter")
    return adapted


@torch.no_grad()
def assert_folder_gives_states_of(adapted, tokenizer):
    extract("adapter", data=TEXTS)
    ids = torch.tensor([tokenizer(load_examples("adapter", "text")[0]["text"])["input_ids"]])
    expected = adapted(input_ids=ids, output_hidden_states=True).hidden_states[2][0, -1]
    np.testing.assert_allclose(
        load_features("adapter", "text", layer=2, pooling="last")[0], expected, atol=4e-3
    )
    with adapted.disable_adapter():
        assert (
            adapted(input_ids=ids, output_hidden_states=True).hidden_states[2][0, -1] - expected
        ).norm() > 0.05


@pytest.mark.parametrize(
    ("family", "kind", "options"),
    [
        ("gemma3", "LoraConfig", ON_ATTENTION),
        pytest.param(
            "gemma3",
            "LoraConfig",
            {**CAUSAL, "target_modules": r"model\.language_model.*\.up_proj"},
            marks=pytest.mark.slow,
        ),
        pytest.param("mixtral", "LoraConfig", ON_ATTENTION, marks=pytest.mark.slow),
        ("mixtral", "LoraConfig", {**ON_ATTENTION, "target_parameters": ["experts.down_proj"]}),
        pytest.param(
            "mixtral", "LoraConfig", {**CAUSAL, "target_modules": "all-linear"}, marks=pytest.mark.slow
        ),
        ("llama", "VeraConfig", ON_ATTENTION),
        pytest.param("llama", "RandLoraConfig", ON_ATTENTION, marks=pytest.mark.slow),
        ("llama", "AdaLoraConfig", {**ON_ATTENTION, "total_step": 5}),
    ],
)
def test_an_adapter_in_a_folder_is_merged(family, kind, options, base):
    model, tokenizer = base(family)
    assert_folder_gives_states_of(trained(model, getattr(peft, kind)(**options)), tokenizer)


TOKEN_OPTIONS = [
    {},
    {"modules_to_save": ["embed_tokens", "lm_head"]},
    {"target_modules": ["embed_tokens", "q_proj"]},
    {"trainable_token_indices": [VOCABULARY]},
]


@pytest.mark.parametrize(("family", "options"), sampled_grid(["llama", "gemma3"], TOKEN_OPTIONS))
def test_an_adapter_brings_its_added_tokens(family, options, base):
    model, tokenizer = base(family)
    tokenizer.add_tokens(["<turn>"])
    model.resize_token_embeddings(VOCABULARY + 1, mean_resizing=False)
    adapted = trained(model, peft.LoraConfig(**ON_ATTENTION | options))
    adapted.save_pretrained("adapter", save_embedding_layers=True)
    tokenizer.save_pretrained("adapter")
    assert_folder_gives_states_of(adapted, tokenizer)


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("PromptTuningConfig", {**CAUSAL, "num_virtual_tokens": 2}, "adds tokens"),
        ("PrefixTuningConfig", {**CAUSAL, "num_virtual_tokens": 2}, "adds tokens"),
        ("PromptEncoderConfig", {**CAUSAL, "num_virtual_tokens": 2}, "adds tokens"),
        ("LoraConfig", {**ON_ATTENTION, "alora_invocation_tokens": [5]}, "invocation tokens"),
        ("PolyConfig", ON_ATTENTION, "wrapper"),
    ],
)
def test_an_adapter_that_acts_in_the_wrapper_is_refused(kind, options, cause, base):
    model, tokenizer = base()
    adapted = trained(model, getattr(peft, kind)(**options))
    for candidate in (adapted, torch.compile(adapted, backend="eager"), "adapter"):
        with pytest.raises(DprobeError, match=cause):
            extract(candidate, tokenizer=tokenizer, data=TEXTS)


def test_a_mixture_of_adapters_is_refused(base):
    trained(base()[0], peft.LoraConfig(**ON_ATTENTION))
    model, tokenizer = base()
    model.config.use_cache = False
    config = peft.XLoraConfig(**CAUSAL, hidden_size=16, adapters={"0": "adapter", "1": "adapter"})
    with pytest.raises(DprobeError, match="wrapper"):
        extract(peft.get_peft_model(model, config), tokenizer=tokenizer, data=TEXTS)


def test_only_the_active_adapter_counts(base):
    model, tokenizer = base()
    adapted = trained(model, peft.LoraConfig(**ON_ATTENTION))
    adapted.add_adapter("invoked", peft.LoraConfig(**ON_ATTENTION, alora_invocation_tokens=[5]))
    assert extract(adapted, tokenizer=tokenizer, data=TEXTS)[0].encoded == len(TEXTS)
    adapted.set_adapter("invoked")
    for candidate in (adapted, adapted.get_base_model()):
        with pytest.raises(DprobeError, match="invocation tokens"):
            extract(candidate, tokenizer=tokenizer, data=TEXTS)
