"""Batches without padding, side by side on several cores, against a plain pass."""

import numpy as np
import pytest
import torch
import transformers as hf

from discourse_probe import extract, load_features
from discourse_probe.models import families, placement, unpadded
from tests.grids import sampled_grid
from tests.plain import Plain
from tests.rows import sample_rows, write_splits
from tests.tiny import FAMILIES, VOCABULARY, perturbed


@pytest.mark.parametrize(("family", "long_sequence"), sampled_grid(families._UNPADDED_FAMILIES, [1, 1000]))
def test_unpadded_batches_on_two_cores_equal_a_plain_pass(
    family, long_sequence, tokenizer_of, tmp_path, monkeypatch
):
    tokenizer, config = FAMILIES.get(family, FAMILIES["roberta"])
    torch.manual_seed(0)
    model = hf.AutoModel.from_config(hf.AutoConfig.for_model(family, vocab_size=VOCABULARY, **config))
    perturbed(model).save_pretrained("model")
    tokenizer_of(tokenizer).save_pretrained("model")
    batch_sizes, stretches_of = [], unpadded.stretches_of

    def noting(lengths, branches):
        batch_sizes.append(len(lengths))
        return stretches_of(lengths, branches)

    monkeypatch.setattr(unpadded, "stretches_of", noting)
    monkeypatch.setattr(unpadded, "LONG_SEQUENCE", long_sequence)
    monkeypatch.setitem(placement.TOKEN_BUDGETS, "cpu", 600)
    rows = sample_rows("connective", 20)["train"]
    extract("model", data=write_splits(tmp_path / "data", rows), jobs=2, device="cpu")

    assert sum(size > 2 for size in batch_sizes) > 2
    plain, expected = Plain("model"), []
    for row in rows:
        states, places = plain.standard([row["left"], row["right"]], True)
        expected.append(torch.cat([states[3, tokens].mean(0) for tokens in places]))
    np.testing.assert_allclose(load_features("model", "pair", layer=3), expected, rtol=1e-3, atol=2e-4)
