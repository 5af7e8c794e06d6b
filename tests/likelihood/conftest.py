import copy
import functools

import pytest
import torch
import transformers as hf

from tests.tiny import FAMILIES, VOCABULARY, perturbed

_LLAMA = {**FAMILIES["llama"][1], "eos_token_id": 2}
LANGUAGE_MODELS = FAMILIES | {
    "gemma2": ("llama", {**_LLAMA, "head_dim": 8, "final_logit_softcapping": 1.5, "sliding_window": 12}),
    "cohere": ("llama", {**_LLAMA, "logit_scale": 3.0}),
    "opt": (
        "gpt2",
        {**_LLAMA, "ffn_dim": 32, "word_embed_proj_dim": 8, "bos_token_id": 0, "eos_token_id": 0},
    ),
    "bloom": ("gpt2", {"hidden_size": 16, "n_layer": 2, "n_head": 2, "bos_token_id": 0, "eos_token_id": 0}),
    "gpt_neox": ("gpt2", {**FAMILIES["bert"][1], "bos_token_id": 0, "eos_token_id": 0}),
    "gptj": ("gpt2", {**FAMILIES["gpt2"][1], "rotary_dim": 4}),
    "mixtral": ("llama", {**_LLAMA, "num_local_experts": 3}),
    "mamba": ("gpt2", {"hidden_size": 16, "num_hidden_layers": 2, "state_size": 4}),
}
CAUSAL = ["gpt2", "llama", "gemma2", "cohere", "opt", "bloom", "gpt_neox", "gptj", "mixtral", "mamba"]
SEQ2SEQ = ["t5", "bart"]
MASKED = [family for family in LANGUAGE_MODELS if family not in CAUSAL + SEQ2SEQ]


def make_language_model(family, auto_class=None):
    if auto_class is None:
        kind = "CausalLM" if family in CAUSAL else "Seq2SeqLM" if family in SEQ2SEQ else "MaskedLM"
        auto_class = getattr(hf, f"AutoModelFor{kind}")
    config = hf.AutoConfig.for_model(family, vocab_size=VOCABULARY + 1, **LANGUAGE_MODELS[family][1])
    torch.manual_seed(0)
    return perturbed(auto_class.from_config(config))


@pytest.fixture(scope="session")
def language_model(tmp_path_factory, tokenizer_of):
    """A function from a family to the folder of its tiny model with a head, that model and its tokenizer."""

    @functools.cache
    def build(family):
        model, tokenizer = (
            make_language_model(family),
            copy.deepcopy(tokenizer_of(LANGUAGE_MODELS[family][0])),
        )
        if family not in CAUSAL:
            tokenizer.add_special_tokens({"mask_token": "<extra_id_0>" if family == "t5" else "<mask>"})
        folder = tmp_path_factory.mktemp("language-models") / family
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder), model, tokenizer

    return build
