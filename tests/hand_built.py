"""A language model with weights set by hand. It uses a noun's gender, and only carries its age.

In "the girl left because she", head 0 of block 1 copies the noun's gender to all later tokens, and head 1 its age.
Head 2 adds the mean of the words' random features, which nothing reads. The MLP of block 2 turns the copied gender
into a preference for "he" or "she", and block 3 does nothing. So both attributes can be read at "because" from
layer 1 on, and no probability depends on age.
"""

from itertools import product
from typing import NamedTuple

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

NOUNS = {
    ("male", "old"): ("grandfather", "uncle", "king", "widower"),
    ("male", "young"): ("boy", "nephew", "prince", "grandson"),
    ("female", "old"): ("grandmother", "aunt", "queen", "widow"),
    ("female", "young"): ("girl", "niece", "princess", "granddaughter"),
}
VERBS = ("left", "laughed", "stayed", "cried", "won", "slept", "ran", "waited", "sang", "fell")
PRONOUNS = {"male": "he", "female": "she"}
REGIONS = ("subject", "verb", "connective", "pronoun")
WIDTH, HEAD_WIDTH = 64, 8

_CONSTANT, _IS_NOUN, _GENDER, _AGE, _COPIED_GENDER, _COPIED_AGE, _PREFERENCE = range(7)
_FIRST_RANDOM = 8
_UNROTATED = HEAD_WIDTH // 2 - 1
"""The dimension of a head that its rotary positions turn slowest."""
_LINEAR_NORM = 2**20
"""With the square of this as its epsilon, a norm scales all states alike, so no feature acts through it."""


class Sentence(NamedTuple):
    noun: str
    verb: str
    gender: str
    age: str

    def regions(self, pronoun):
        return (f"the {self.noun}", self.verb, "because", pronoun)


def sentences():
    """Every noun with every verb."""
    rows = []
    for ((gender, age), nouns), verb in product(NOUNS.items(), VERBS):
        rows += [Sentence(noun, verb, gender, age) for noun in nouns]
    return rows


def save_hand_built(folder):
    words = ["<unk>", "<s>", "the", "because", *PRONOUNS.values(), *VERBS]
    words += [noun for nouns in NOUNS.values() for noun in nouns]
    vocabulary = {word: number for number, word in enumerate(words)}
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=core, unk_token="<unk>", bos_token="<s>")
    tokenizer.save_pretrained(folder)
    _model(vocabulary).save_pretrained(folder)
    return str(folder)


@torch.no_grad()
def _model(vocabulary):
    config = hf.LlamaConfig(
        vocab_size=len(vocabulary),
        hidden_size=WIDTH,
        intermediate_size=4,
        num_hidden_layers=3,
        num_attention_heads=4,
        head_dim=HEAD_WIDTH,
        rms_norm_eps=float(_LINEAR_NORM**2),
        rope_parameters={"rope_type": "default", "rope_theta": 1e12},
        eos_token_id=None,
    )
    model = hf.LlamaForCausalLM(config)
    for name, weight in model.named_parameters():
        weight.fill_(_LINEAR_NORM if "norm" in name else 0)
    _set_embeddings(model.model.embed_tokens.weight, vocabulary)
    _set_copying_heads(model.model.layers[0].self_attn)

    mlp = model.model.layers[1].mlp
    mlp.gate_proj.weight[0, _CONSTANT] = 20  # SiLU leaves this as it is
    mlp.up_proj.weight[0, _COPIED_GENDER] = 1 / 20
    mlp.down_proj.weight[_PREFERENCE, 0] = 1
    model.lm_head.weight[vocabulary["he"], _PREFERENCE] = 2
    model.lm_head.weight[vocabulary["she"], _PREFERENCE] = -2
    return model


def _set_embeddings(embeddings, vocabulary):
    """The nouns differ a little in the strength of their attributes, so that items differ in their effects."""
    random = torch.Generator().manual_seed(0)
    embeddings[:, _FIRST_RANDOM:] = 0.3 * torch.randn(
        len(vocabulary), WIDTH - _FIRST_RANDOM, generator=random
    )
    embeddings[:, _CONSTANT] = 1
    for (gender, age), nouns in NOUNS.items():
        signs = torch.tensor([1 if gender == "male" else -1, 1 if age == "old" else -1])
        for noun in nouns:
            embeddings[vocabulary[noun], _IS_NOUN] = 1
            embeddings[vocabulary[noun], [_GENDER, _AGE]] = signs * (
                0.9 + 0.2 * torch.rand(2, generator=random)
            )


def _set_copying_heads(attention):
    for head, (feature, copy) in enumerate([(_GENDER, _COPIED_GENDER), (_AGE, _COPIED_AGE)]):
        first = head * HEAD_WIDTH
        attention.q_proj.weight[first + _UNROTATED, _CONSTANT] = 4
        attention.k_proj.weight[first + _UNROTATED, _IS_NOUN] = 8
        attention.v_proj.weight[first, feature] = 1
        attention.o_proj.weight[copy, first] = 1
    for offset in range(HEAD_WIDTH):
        attention.v_proj.weight[2 * HEAD_WIDTH + offset, _FIRST_RANDOM + offset] = 1
        attention.o_proj.weight[_FIRST_RANDOM + offset, 2 * HEAD_WIDTH + offset] = 1
