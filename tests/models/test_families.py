"""Models that transformers reports in ways of their own."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

from discourse_probe import DprobeError, extract, load_examples, load_features, predict, probe
from discourse_probe.extraction import preparation as inputs
from discourse_probe.models import families
from tests.earlier_release import forget_in_catalog
from tests.plain import Plain
from tests.rows import sample_rows, write_splits
from tests.tiny import VOCABULARY, perturbed

SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "vocab_size": VOCABULARY, "intermediate_size": 32}
DECODER = {**SIZES, "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8}
VISION = {"hidden_size": 8, "num_hidden_layers": 5, "num_attention_heads": 2, "intermediate_size": 8}
QUICK = {"epochs": 1, "seeds": 1, "jobs": 1, "layers": 1}


@pytest.fixture
def saved(tokenizer_of):
    def save(family, tokenizer="llama", **config):
        torch.manual_seed(0)
        perturbed(hf.AutoModel.from_config(hf.AutoConfig.for_model(family, **config))).save_pretrained(
            "model"
        )
        tokenizer_of(tokenizer).save_pretrained("model")
        return hf.AutoModel.from_pretrained("model", dtype=torch.float32).eval()

    return save


@pytest.fixture
def pairs():
    return write_splits(Path("pairs"), sample_rows("connective", 6))


def first_pair(tokenizer):
    row = load_examples("model", "pair")[0]
    return torch.tensor([tokenizer(f"{row['left']} {row['right']}")["input_ids"]])


def assert_last_states(expected, **options):
    for layer, state in enumerate(expected):
        stored = load_features("model", "pair", layer=layer, pooling="last", **options)[0]
        np.testing.assert_allclose(stored, state[0, -1].detach(), rtol=2e-3, atol=1e-3)


def extract_as_the_first_release(model, monkeypatch, **options):
    """Without any correction, and with catalog entries that do not know of them. Returns a result of those."""
    real = inputs.Tokenizer
    with monkeypatch.context() as patch:
        patch.setattr(
            inputs, "Tokenizer", lambda name, tokenizer, family, _: real(name, tokenizer, family, False)
        )
        patch.setattr(families, "corrections_for", lambda _: ())
        patch.setattr("discourse_probe.models.states.misnumbered_layer", lambda *_: None)
        extract(model, **options)
    [result] = probe(**QUICK, save_probe=True)
    forget_in_catalog("corrections", "checks")
    return result


def test_a_decoder_reads_running_text_after_one_bos(saved, pairs, tokenizer_of):
    model, tokenizer = saved("llama", **DECODER), tokenizer_of("llama")
    assert tokenizer("a", "b")["input_ids"].count(tokenizer.bos_token_id) == 2
    extract("model", data=pairs)
    assert_last_states(model(first_pair(tokenizer), output_hidden_states=True).hidden_states)


@pytest.mark.parametrize(("family", "fault"), [("llama", "a second BOS"), ("gpt2", None), ("bert", None)])
def test_only_features_with_a_second_bos_are_refused_and_made_again(family, fault, tiny, pairs, monkeypatch):
    old = extract_as_the_first_release(tiny(family), monkeypatch, data=pairs)
    with pytest.raises(DprobeError, match=fault) if fault else nullcontext():
        probe(**QUICK)
    assert extract(tiny(family), data=pairs)[0].encoded == 18 * bool(fault)
    [new] = probe(**QUICK)
    assert not any("earlier dprobe" in note for note in new.notes)
    assert (new.signature != old.signature) == (new.path != old.path) == bool(fault)
    assert [row["prediction"] for row in predict(old.probe_file, "pairs/test.jsonl")] == old.predictions()


@pytest.mark.parametrize(
    ("family", "config", "blocks"),
    [
        ("mamba", {"state_size": 4}, "layers"),
        ("falcon_mamba", {"state_size": 4}, "layers"),
        (
            "mamba2",
            {"state_size": 4, "num_heads": 4, "head_dim": 8, "n_groups": 1, "chunk_size": 16},
            "layers",
        ),
        ("rwkv", {"attention_hidden_size": 16}, "blocks"),
    ],
)
def test_layer_0_is_the_embeddings_where_transformers_leaves_them_out(
    family, config, blocks, saved, pairs, tokenizer_of
):
    model, outputs = saved(family, **SIZES, **config), []
    for block in getattr(model, blocks):
        block.register_forward_hook(
            lambda _, __, out: outputs.append(out[0] if isinstance(out, tuple) else out)
        )
    extract("model", data=pairs)
    ids = first_pair(tokenizer_of("llama"))
    last = model(ids).last_hidden_state
    assert_last_states([model.get_input_embeddings()(ids), *outputs[:2], last])
    extract("model", data=pairs, layers=1, cache="cut")
    assert_last_states([model.get_input_embeddings()(ids), outputs[0]], cache="cut")


def test_misnumbered_features_never_pass_for_the_right_ones(saved, pairs, monkeypatch):
    saved("mamba", "gpt2", **SIZES, state_size=4)
    old = extract_as_the_first_release("model", monkeypatch, data=pairs)
    with pytest.raises(DprobeError, match="numbered wrongly"):
        probe(**QUICK)
    with pytest.raises(DprobeError, match="numbered wrongly"):
        predict(old.probe_file, "pairs/test.jsonl")
    assert extract("model", data=pairs)[0].encoded == 18


def test_an_unknown_model_with_misnumbered_states_is_refused(saved, pairs, monkeypatch):
    saved("mamba", **SIZES, state_size=4)
    monkeypatch.setattr(families, "corrections_for", lambda _: ())
    with pytest.raises(DprobeError, match="hidden state 0 is not the input of block 1"):
        extract("model", data=pairs)


def test_bigbird_keeps_its_sparse_attention_through_trials_and_short_texts(saved):
    sparse = {"attention_type": "block_sparse", "block_size": 4, "num_random_blocks": 1}
    saved("big_bird", "wordpiece", **SIZES, num_attention_heads=2, **sparse)
    units = [row["units"] for row in sample_rows("segmentation", 3)["train"]]
    short = write_splits(Path("short"), [{"units": ["It rained,", " so we left."]}])
    long = write_splits(Path("long"), [{"units": document} for document in units])
    extract("model", data=[short, long])
    expected = []
    for document in units:
        states, [places] = Plain("model").standard(
            ["".join(document)], as_pair=False
        )  # a fresh model for each
        expected.append(states[2, places])
    stored = load_features("model", "segmentation", data="long", layer=2)
    np.testing.assert_allclose(stored, torch.cat(expected), rtol=2e-3, atol=1e-3)


def test_t5gemma_has_its_encoders_layers_and_then_its_decoders(saved, pairs, tokenizer_of):
    stack = {**DECODER, "bos_token_id": 1}
    model = saved("t5gemma", encoder={**stack, "num_hidden_layers": 2}, decoder=stack, vocab_size=VOCABULARY)
    assert extract("model", data=pairs)[0].layers == list(range(6))
    ids = first_pair(tokenizer_of("llama"))
    read = torch.cat([torch.tensor([[1]]), ids], dim=1)
    output = model(input_ids=ids, decoder_input_ids=read, output_hidden_states=True)
    assert_last_states([*output.encoder_hidden_states, *output.decoder_hidden_states[1:]])


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("llava", {"model_type": "llama"}),
        ("gemma3", {}),
        ("llama4", {"intermediate_size_mlp": 32, "num_local_experts": 2, "pad_token_id": 0}),
    ],
)
def test_a_multimodal_model_is_read_through_its_text_model(family, text, saved, pairs, tokenizer_of):
    vision = {**VISION, "vision_output_dim": 8, "projector_input_dim": 8, "projector_output_dim": 8}
    model = saved(
        family, text_config={**DECODER, **text}, vision_config=vision if family == "llama4" else VISION
    )
    [done] = extract("model", data=pairs)
    assert (done.layers, done.poolings) == ([0, 1, 2, 3], ["mean", "last"])
    assert_last_states(
        model(input_ids=first_pair(tokenizer_of("llama")), output_hidden_states=True).hidden_states
    )
    config = json.loads(Path("model/config.json").read_text())
    config["dtype"], config["text_config"]["dtype"] = None, "bfloat16"
    assert families.safe_precision(hf.AutoConfig.for_model(**config), bf16=True) == "bf16"
