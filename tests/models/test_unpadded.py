"""Batches without padding, side by side on several cores, against a plain pass."""

from itertools import product

import numpy as np
import pytest
import torch
import transformers as hf

from discourse_probe import extract, load_features
from discourse_probe.extraction.batching import Batching
from discourse_probe.extraction.rows import Row
from discourse_probe.models import families, placement, unpadded
from tests.grids import sampled_grid
from tests.plain import Plain
from tests.rows import sample_rows, write_splits
from tests.tiny import FAMILIES, VOCABULARY, perturbed

_LLAMA = {**FAMILIES["llama"][1], "num_attention_heads": 4, "num_key_value_heads": 2}
_WINDOWED = {**_LLAMA, "sliding_window": 7, "use_sliding_window": True, "max_window_layers": 1}
_MODERN_IDS = {"pad_token_id": 0, "bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3}
CONFIGS = {
    **FAMILIES,
    "modernbert": ("wordpiece", {**FAMILIES["bert"][1], **_MODERN_IDS, "local_attention": 8}),
    "gpt_neox": ("gpt2", FAMILIES["bert"][1]),
    "llama": ("llama", _LLAMA),
    "mistral": ("llama", _WINDOWED),
    "qwen2": ("gpt2", _WINDOWED),
    "qwen3": ("gpt2", {**_WINDOWED, "head_dim": 8}),
}
_GRID = sampled_grid(families._PLAIN_ATTENTION_FAMILIES, [1, 1000])
_GRID += product(["modernbert", "gpt_neox", "llama", "mistral", "qwen2", "qwen3"], [1, 1000])


@pytest.fixture
def unpadded_batches(monkeypatch):
    """The lengths and branches of each batch that runs without padding."""
    batches, stretches_of = [], unpadded.stretches_of

    def noting(lengths, branches):
        batches.append((lengths, branches))
        return stretches_of(lengths, branches)

    monkeypatch.setattr(unpadded, "stretches_of", noting)
    monkeypatch.setattr(unpadded, "QUERIES_AT_ONCE", 5)
    monkeypatch.setitem(placement.TOKEN_BUDGETS, "cpu", 600)
    return batches


def save_model(family, tokenizer_of, **changes):
    tokenizer, config = CONFIGS.get(family, CONFIGS["roberta"])
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(family, vocab_size=VOCABULARY, **{**config, **changes})
    perturbed(hf.AutoModel.from_config(config)).save_pretrained("model")
    tokenizer_of(tokenizer).save_pretrained("model")


def assert_equal_to_a_plain_pass(rows, folder):
    extract("model", data=write_splits(folder, rows), jobs=2, device="cpu")
    plain, expected = Plain("model"), []
    for row in rows:
        states, places = plain.standard([row["left"], row["right"]], True)
        expected.append(torch.cat([states[3, tokens].mean(0) for tokens in places]))
    np.testing.assert_allclose(load_features("model", "pair", layer=3), expected, rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize(("family", "long_sequence"), _GRID)
def test_unpadded_batches_on_two_cores_equal_a_plain_pass(
    family, long_sequence, unpadded_batches, tokenizer_of, tmp_path, monkeypatch
):
    save_model(family, tokenizer_of)
    monkeypatch.setattr(unpadded, "LONG_SEQUENCE", long_sequence)
    assert_equal_to_a_plain_pass(sample_rows("connective", 20)["train"], tmp_path / "data")
    assert sum(len(lengths) > 2 for lengths, _ in unpadded_batches) > 2


@pytest.mark.parametrize(
    ("family", "changes"), [("gpt_neox", {}), ("llama", {}), ("mistral", {"sliding_window": 48})]
)
def test_shared_contexts_keep_their_rotary_positions(
    family, changes, unpadded_batches, tokenizer_of, tmp_path
):
    save_model(family, tokenizer_of, **changes)
    rows = sample_rows("connective", 20)["train"]
    rows = [{**row, "left": rows[number // 4]["left"]} for number, row in enumerate(rows)]
    assert_equal_to_a_plain_pass(rows, tmp_path / "data")
    assert any(branches is not None for _, branches in unpadded_batches)


def test_the_last_batches_are_smaller():
    rows = [
        Row(str(number), np.zeros(10, np.int32), np.zeros(10, np.int8), ((0, 10),)) for number in range(80)
    ]
    batches = Batching(200, 0, 0, end_to_end=True, tapers=True).batches(rows)
    assert [batch.tokens for batch in batches] == [200, 200, 190, 100, 50, 50, 10]
