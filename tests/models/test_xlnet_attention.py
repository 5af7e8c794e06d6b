"""XLNet's blocks hold their attention with the tokens first."""

import numpy as np
import torch
import transformers as hf

from discourse_probe import extract, load_examples, load_features
from tests.tiny import VOCABULARY, perturbed


@torch.no_grad()
def test_its_attention_is_that_which_transformers_reports(tokenizer_of):
    torch.manual_seed(0)
    model = perturbed(
        hf.XLNetModel(hf.XLNetConfig(vocab_size=VOCABULARY, d_model=16, n_layer=2, n_head=2, d_inner=32))
    )
    tokenizer, options = tokenizer_of("wordpiece"), {"task": "connective", "limit": 4, "pooling": "attention"}
    model.save_pretrained("xlnet")
    tokenizer.save_pretrained("xlnet")
    extract("xlnet", **options)
    features = load_features("xlnet", layer=2, **options)
    for row, stored in zip(load_examples("xlnet", **options), features, strict=True):
        encoded = tokenizer(row["left"], row["right"], return_tensors="pt", return_token_type_ids=True)
        left, right = ([owner == text for owner in encoded.sequence_ids()] for text in (0, 1))
        attention = model(**encoded, output_attentions=True).attentions[1][0]
        blocks = [
            attention[:, rows][:, :, columns]
            for rows, columns in ((right, left), (left, left), (right, right))
        ]
        expected = torch.stack([block.amax(dim=(1, 2)) for block in blocks], dim=1)
        np.testing.assert_allclose(stored, expected.flatten(), atol=1e-3)
