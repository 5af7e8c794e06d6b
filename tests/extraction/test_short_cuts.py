"""Shared contexts and int8, against the plain way."""

import os
import subprocess
import sys

import numpy as np
import pytest
import transformers as hf

from discourse_probe import DprobeError, extract, load_features
from discourse_probe.models import placement
from tests.grids import sampled
from tests.plain import Plain
from tests.rows import sample_rows, write_splits
from tests.tiny import VOCABULARY, make_model

SMALL = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "vocab_size": VOCABULARY}
GROUPED = {**SMALL, "intermediate_size": 32, "num_key_value_heads": 1}
CAUSAL = {
    "gpt2": (True, {"n_embd": 16, "n_layer": 3, "n_head": 2, "vocab_size": VOCABULARY}),
    "llama": (True, GROUPED),
    "opt": (True, {**SMALL, "ffn_dim": 32, "word_embed_proj_dim": 16}),
    "gpt_neox": (True, {**SMALL, "intermediate_size": 32}),
    "mistral": (False, {**GROUPED, "sliding_window": 30}),
    "bloom": (False, SMALL),
    "falcon": (False, {**SMALL, "alibi": True}),
    "lfm2": (False, {**GROUPED, "layer_types": ["conv", "full_attention", "conv"]}),
}


@pytest.mark.parametrize("family", sampled(CAUSAL, quick=["gpt2", "llama", "mistral", "bloom"]))
def test_a_context_is_encoded_once_where_that_changes_no_feature(family, device, tokenizer_of, tmp_path):
    shares, config = CAUSAL[family]
    hf.set_seed(0)
    model = hf.AutoModel.from_config(hf.AutoConfig.for_model(family, **config))
    for weight in model.parameters():
        weight.data += 0.15 * weight.new_empty(weight.shape).normal_()
    model.save_pretrained("model")
    tokenizer_of("llama").save_pretrained("model")
    rows = sample_rows("nsp", 4)["train"]
    options = {"data": write_splits(tmp_path / "data", rows), "precision": "fp32"}
    [done] = extract("model", device=device, max_tokens=500, **options)

    plain = Plain("model")
    passes = [[plain.standard([" ".join(r["context"]), c], True) for c in r["candidates"]] for r in rows]
    whole = sum(states.shape[1] for example in passes for states, _ in example)
    repeated = sum((len(example) - 1) * (example[0][1][0][-1] + 1) for example in passes)
    assert done.tokens == whole - repeated * shares
    flat = [candidate for example in passes for candidate in example]
    expected = {
        "mean": [np.concatenate([states[2, tokens].mean(0) for tokens in places]) for states, places in flat],
        "last": [states[2, -1] for states, _ in flat],
    }
    for pooling, vectors in expected.items():
        stored = load_features("model", "choice", layer=2, pooling=pooling, **options)
        np.testing.assert_allclose(stored, vectors, rtol=2e-3, atol=1e-3)


def test_candidates_that_do_not_fit_beside_each_other_are_still_right(tokenizer_of, tmp_path):
    make_model("gpt2", n_positions=64).save_pretrained("model")
    tokenizer_of("gpt2").save_pretrained("model")
    rows = [
        {
            "context": ["It was late."],
            "candidates": [f"{n} of them went home." for n in range(20)],
            "answer": 0,
        }
    ]
    extract("model", data=write_splits(tmp_path / "data", rows))
    plain = Plain("model")
    passes = [plain.standard(["It was late.", text], True) for text in rows[0]["candidates"]]
    stored = load_features("model", "choice", layer=3, pooling="last")
    np.testing.assert_allclose(stored, [states[3, -1] for states, _ in passes], rtol=2e-3, atol=1e-3)


def int8_error(model, cache="cache"):
    exact, rough = (
        load_features(model, "connective", layer=3, precision=precision, cache=folder)
        for precision, folder in (("fp32", "cache"), ("int8", cache))
    )
    return np.linalg.norm(rough - exact) / np.linalg.norm(exact - exact.mean(axis=0))


@pytest.mark.parametrize(
    "family", sampled(["bert", "albert", "gpt2", "llama", "bart", "t5"], quick=["bert", "gpt2"])
)
def test_int8_is_close_and_kept_apart(family, tiny):
    for precision in ("fp32", "int8"):
        [done] = extract(tiny(family), task="connective", limit=20, precision=precision)
        assert done.encoded == 60
    assert 1e-3 < int8_error(tiny(family)) < 0.1


def test_int8_features_do_not_depend_on_the_batch(tiny, monkeypatch):
    options = {"task": "connective", "limit": 20, "precision": "int8"}
    extract(tiny("bert"), **options)
    monkeypatch.setitem(placement.TOKEN_BUDGETS, "cpu", 1)
    extract(tiny("bert"), cache="alone", **options)
    together, alone = (
        load_features(tiny("bert"), "connective", layer=1, cache=c) for c in ("cache", "alone")
    )
    # A value that rounds to the next integer moves a few features. A scale for the batch would move them all.
    assert np.mean(together == alone) > 0.9


@pytest.mark.slow
def test_int8_on_a_processor_without_vnni(tiny):
    extract(tiny("bert"), task="connective", limit=20, precision="fp32")
    command = [sys.executable, "-m", "discourse_probe", "extract", f"--model={tiny('bert')}", "--limit=20"]
    command += ["--task=connective", "--precision=int8", "--cache=old"]
    subprocess.run(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, check=True)
    assert int8_error(tiny("bert"), "old") < 0.1


def test_int8_never_spreads_to_a_task_that_did_not_ask_for_it(tiny):
    extract(tiny("bert"), task="cloze", limit=2, precision="int8")
    done = extract(tiny("bert"), task=["cloze", "ordering"], limit=2, device="cpu")
    assert [(record.precision, record.encoded) for record in done] == [("int8", 0), ("fp32", 6)]


def test_int8_is_refused_on_a_gpu(tiny, monkeypatch):
    monkeypatch.setattr("discourse_probe.parallel.devices._gpus", lambda: 1)
    monkeypatch.setattr("discourse_probe.parallel.resources.weakest_gpu", lambda _: None)
    monkeypatch.setattr("discourse_probe.parallel.local.weakest_gpu", lambda _: None)
    with pytest.raises(DprobeError, match="int8 runs on a CPU"):
        extract(tiny("bert"), task="cloze", precision="int8", device="cuda")
