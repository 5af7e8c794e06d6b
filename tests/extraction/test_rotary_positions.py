"""Models that choose their rotary frequencies by the length of a batch."""

import numpy as np
import pytest
import torch

from discourse_probe import DprobeError, extract, load_examples, load_features
from discourse_probe.extraction import preparation
from tests.earlier_release import forget_in_catalog
from tests.plain import Plain
from tests.tiny import make_model

TEXTS = [{"text": " ".join(["the"] * length), "label": str(length % 2)} for length in range(8, 28)]


def long_rope(limit):
    factors = {"short_factor": [1.0] * 4, "long_factor": [9.0] * 4, "factor": 4.0}
    return {"rope_type": "longrope", "original_max_position_embeddings": limit, **factors}


@pytest.fixture
def save(tokenizer_of):
    def save_with(rope, positions):
        rope = {"rope_theta": 100.0, **rope}
        make_model("llama", rope_parameters=rope, max_position_embeddings=positions).save_pretrained("model")
        tokenizer_of("llama").save_pretrained("model")

    return save_with


def test_a_text_has_the_features_that_it_has_alone(save):
    dynamic = {"rope_type": "dynamic", "factor": 4.0}
    for rope, positions in ((dynamic, 29), (long_rope(19), 76), (long_rope(24), 96)):
        save(rope, positions)
        extract("model", data=TEXTS)
        plain, expected = Plain("model"), []
        for row in load_examples("model", "text"):
            states, [places] = plain.standard([row["text"]], as_pair=False)
            expected.append(states[3, places].mean(0))
        np.testing.assert_allclose(load_features("model", "text", layer=3), torch.stack(expected), atol=3e-3)


@pytest.mark.parametrize("limit", [19, 4096])
def test_earlier_features_are_made_again_only_if_their_rows_came_near_the_limit(limit, save, monkeypatch):
    save(long_rope(limit), 4 * limit)
    with monkeypatch.context() as patch:
        patch.setattr(preparation, "rotation_corrections", lambda *_: ())
        extract("model", data=TEXTS)
    forget_in_catalog("checks")
    if limit == 19:
        with pytest.raises(DprobeError, match="rotary positions"):
            load_features("model", "text", layer=3)
    else:
        load_features("model", "text", layer=3)
    assert extract("model", data=TEXTS)[0].encoded == (len(TEXTS) if limit == 19 else 0)
