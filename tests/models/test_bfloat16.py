"""bf16, which keeps the residual stream and the norms in float32."""

import copy
import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch

from discourse_probe import DprobeError, extract, load_features, probe, surprisal
from discourse_probe.extraction import outdated, preparation
from discourse_probe.likelihood import scorer
from discourse_probe.models import kernels
from discourse_probe.models.bfloat16 import use_bfloat16
from tests.likelihood.conftest import LANGUAGE_MODELS, language_model, make_language_model  # noqa: F401
from tests.plain import Plain
from tests.rows import sample_rows, write_splits
from tests.tiny import make_model

IDS = torch.arange(5, 45).view(2, 20)


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("family", LANGUAGE_MODELS)
@torch.no_grad()
def test_the_stream_stays_float32_and_rounds_less_than_a_model_cast_whole(family):
    model = make_language_model(family)
    if family == "mixtral":  # or rounding could send a token to another expert
        for block in model.model.layers:
            block.mlp.gate.top_k = model.config.num_local_experts
    inputs = {"input_ids": IDS, "output_hidden_states": True, "use_cache": False}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = IDS
    exact, coarse = model(**inputs).logits, copy.deepcopy(model).bfloat16()(**inputs).logits.float()
    use_bfloat16(model)
    output = model(**inputs)
    states = output.get("hidden_states") or output.encoder_hidden_states + output.decoder_hidden_states
    assert {state.dtype for state in states} == {torch.float32}
    assert 1e-5 < distance(output.logits, exact) < distance(coarse, exact)
    assert not torch.is_autocast_enabled("cpu")


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama", "t5"])
def test_features_are_near_float32_and_the_embeddings_are_exact(family, tiny, monkeypatch):
    monkeypatch.setattr(kernels, "SMALLEST_WEIGHT", 1)
    rows = sample_rows("connective", 6)["train"]
    extract(tiny(family), data=write_splits(Path("pairs"), rows), precision="bf16", device="cpu")
    plain, expected = Plain(tiny(family)), []
    for row in rows:
        states, places = plain.standard([row["left"], row["right"]], True)
        expected.append(torch.cat([states[:, tokens].mean(1) for tokens in places], dim=1).half().float())
    by_layer = torch.stack(expected, dim=1).numpy()
    assert distance(load_features(tiny(family), "pair", layer=0), by_layer[0]) < 5e-5
    assert 1e-4 < distance(load_features(tiny(family), "pair", layer=3), by_layer[3]) < 1e-2


@torch.no_grad()
def test_the_large_keys_of_pythia_are_not_rounded():
    model = make_language_model("gpt_neox")
    for block in model.gpt_neox.layers:
        by_head = block.attention.query_key_value.bias.view(model.config.num_attention_heads, 3, -1)
        by_head[:, 1, -1] += 1000  # the same for every key, and so of no effect
    exact = model(IDS).logits
    use_bfloat16(model)
    assert distance(model(IDS).logits, exact) < 0.01


def test_a_loaded_model_keeps_its_own_weights(tokenizer_of):
    model = make_model("bert")
    extract(model, tokenizer=tokenizer_of("wordpiece"), task="cloze", limit=2, precision="bf16")
    assert {weight.dtype for weight in model.parameters()} == {torch.float32}


def test_a_model_is_freed_without_the_collector():
    model = make_model("bert")
    use_bfloat16(model)
    block = weakref.ref(model.encoder.layer[0])
    gc.disable()
    try:
        del model
        assert block() is None
    finally:
        gc.enable()


def test_features_of_an_earlier_release_open_and_are_never_mixed_with_new_ones(tiny, monkeypatch, capsys):
    pairs = sample_rows("connective", 12)["train"]
    model, rows = tiny("bert"), [{**row, "label": "ab"[number % 2]} for number, row in enumerate(pairs)]
    old, new = write_splits(Path("old"), rows), write_splits(Path("new"), rows)
    quick = {"layers": 1, "probe": "ridge", "jobs": 1}
    with monkeypatch.context() as earlier_release:
        for module in (preparation, outdated):
            earlier_release.setattr(module, "precision_corrections", lambda _: ())
        extract(model, data=old, precision="bf16")
    assert len(load_features(model, "pair", layer=1)) == 12
    assert any("with more rounding" in note for note in probe(model, **quick)[0].notes)
    [second] = extract(model, data=new, precision="bf16")
    assert second.encoded == second.examples
    with pytest.raises(DprobeError, match="Run dprobe extract on both"):
        probe(model, data="old", eval_data="new", **quick)

    capsys.readouterr()
    extract(model, data=old)
    assert "New ones will replace them" in capsys.readouterr().err
    assert probe(model, data="old", eval_data="new", **quick)


def test_log_probabilities_are_near_float32_and_apart_from_an_earlier_releases(language_model, monkeypatch):  # noqa: F811
    folder, rows = language_model("llama")[0], [{"text": "The rain stopped, so we walked home."}]
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(scorer, "precision_corrections", lambda _: ())
        surprisal(folder, rows, precision="bf16")
    rounded = [row["surprisal"] for row in surprisal(folder, rows, precision="bf16")]
    assert len(list(Path("cache/logprobs").iterdir())) == 2
    exact = [row["surprisal"] for row in surprisal(folder, rows)]
    assert rounded != exact
    assert rounded == pytest.approx(exact, abs=0.05)
