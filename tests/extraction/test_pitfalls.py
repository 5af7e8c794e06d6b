"""Inputs and checkpoints that have broken other tools."""

import json
import shutil

import h5py
import numpy as np
import pytest
import torch
import transformers as hf

from discourse_probe import DprobeError, extract, load_examples, load_features
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.tasks.units import token_boundaries
from tests.grids import sampled_grid
from tests.plain import Plain
from tests.rows import sample_rows, write_splits
from tests.tiny import CHINESE, make_model


@pytest.fixture
def pairs(tmp_path):
    return write_splits(tmp_path / "pairs", sample_rows("connective", 6))


@pytest.fixture
def saved(tmp_path, tiny):
    """Save a model beside the tokenizer of its family."""

    def save(model):
        folder = shutil.copytree(tiny(model.config.model_type), tmp_path / "model")
        model.save_pretrained(folder)
        return folder

    return save


def test_states_too_large_for_float16_are_kept(saved, pairs, tmp_path):
    model = make_model("t5")
    model.shared.weight.data *= 1e5
    folder = saved(model)
    extract(folder, data=pairs)
    row = load_examples(folder, "pair")[0]
    states, _ = Plain(folder).standard([row["left"], row["right"]], as_pair=True)
    assert states[1, -1].abs().max() > 65504
    np.testing.assert_allclose(
        load_features(folder, "pair", layer=1, pooling="last")[0], states[1, -1], rtol=1e-4
    )
    with h5py.File(next(tmp_path.glob("cache/features/*/*.h5"))) as shard:
        assert (shard["layers/1/last"].dtype, shard["layers/2/last"].dtype) == (np.float32, np.float16)


def test_a_bfloat16_checkpoint_runs_in_the_precision_asked_for(saved, pairs):
    folder = saved(make_model("llama").to(torch.bfloat16))
    extract(folder, data=pairs)
    extract(folder, data=pairs, precision="bf16")
    row = load_examples(folder, "pair", precision="fp32")[0]
    expected = Plain(folder).standard([row["left"], row["right"]], as_pair=True)[0][3, -1].numpy()
    full, half = (
        load_features(folder, "pair", layer=3, pooling="last", precision=p)[0] for p in ("fp32", "bf16")
    )
    assert abs(full - expected).max() < 2e-3 < abs(half - expected).max() < 0.3


@pytest.mark.parametrize(("total", "cut"), [(512, False), (513, True), (514, True)])
def test_roberta_takes_512_tokens_without_being_told(total, cut, tiny, tmp_path, capsys):
    plain = Plain(tiny("roberta"))
    assert plain.tokenizer.model_max_length > 10**9
    row = {"left": "a" + " a" * (total - 6), "right": "a", "label": "x"}
    assert len(plain.tokenizer(row["left"], row["right"])["input_ids"]) == total
    [done] = extract(tiny("roberta"), data=write_splits(tmp_path / "data", [row]), max_tokens=600)
    assert done.tokens == 512
    assert ("cut 3 of 3 examples" in capsys.readouterr().err) == cut


def test_a_left_text_loses_its_beginning_and_a_right_one_its_end(tiny, tmp_path):
    rows = [
        {"left": "it was in the", "right": "and the of it", "label": "x"},
        {"left": "in the", "right": "and the", "label": "x"},
    ]
    [done] = extract(tiny("bert"), data=write_splits(tmp_path / "data", rows), max_tokens=2)
    assert done.tokens == 7  # they became the same row


def test_texts_without_tokens_give_zeros(tiny, tmp_path, capsys):
    rows = [
        {"left": "\u200b", "right": "the end", "label": "x"},
        {"left": "", "right": "\u200b", "label": "y"},
    ]
    data = write_splits(tmp_path / "data", rows)
    for family in ("bert", "gpt2"):
        extract(tiny(family), data=data)
        features = load_features(tiny(family), "pair", layer=2)
        assert features[0, 16:].any()
        assert not features[1, :16].any()
        assert features[1, 16:].any() == (family == "gpt2")  # BERT drops U+200B
    assert "has no tokens" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("family", "opening"),
    sampled_grid(["bert", "roberta", "gpt2", "t5"], [" ", "  ", "\n", " \u200b", " \u00ad", " \u0301"]),
)
def test_boundaries_stay_on_their_tokens(family, opening, tiny, tmp_path):
    units = ["It  rained,", f"{opening}so we stayed", " at home."]
    extract(tiny(family), data=write_splits(tmp_path / "data", [{"units": units}]), layers=1)
    [example] = load_examples(tiny(family), "segmentation")
    plain = Plain(tiny(family))
    expected = [len(plain.ids("".join(units[:count]))) for count in (1, 2)]
    assert token_boundaries(units, example["offsets"]) == expected
    features = load_features(tiny(family), "segmentation", layer=1)
    assert len(features) == len(example["offsets"])
    assert np.isfinite(features).all()


@pytest.mark.parametrize("text", ["It rained, so we stayed at home and read.", CHINESE])
def test_only_the_paper_protocol_shows_the_model_where_the_boundaries_are(text, tiny, tmp_path):
    encoded = {}
    for protocol in ("standard", "paper"):
        for cut in (10, 13, 3):
            data = write_splits(tmp_path / f"cut{cut}", [{"units": [text[:cut], text[cut:]]}])
            [done] = extract(tiny("roberta"), data=data, protocol=protocol, layers=1)
            encoded.setdefault(protocol, []).append(done.tokens > 0)
        assert any("leak" in note for note in done.notes) == (protocol == "paper")
    # A row's address is a digest of its token ids, so "nothing new to encode" means "the same ids".
    assert encoded == {"standard": [True, False, False], "paper": [True, True, True]}


def test_windows_cover_a_long_document(tiny, tmp_path):
    plain = Plain(tiny("bert"))
    [row] = sample_rows("segmentation", 1)["train"]
    extract(tiny("bert"), data=write_splits(tmp_path / "data", [row]), max_tokens=42)
    features = load_features(tiny("bert"), "segmentation", layer=3)
    ids = plain.ids("".join(row["units"]))
    cls, sep = plain.tokenizer.cls_token_id, plain.tokenizer.sep_token_id
    assert len(features) == len(ids) > 120
    windows = [plain.states([cls, *ids[at : at + 40], sep])[3, 1:-1].numpy() for at in range(len(ids) - 39)]
    for token, vector in enumerate(features):
        starts = range(max(0, token - 39), min(token + 1, len(windows)))
        [start] = [at for at in starts if np.allclose(windows[at][token - at], vector, rtol=1e-3, atol=2e-4)]
        assert token - start >= min(5, token)
        assert start + 39 - token >= min(5, len(ids) - 1 - token)


def test_a_tokenizer_without_offsets_works_or_says_why_not(tmp_path, pairs):
    make_model("bert").save_pretrained(tmp_path / "slow")
    (tmp_path / "vocab.txt").write_text(
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefgh"])
    )
    hf.BertJapaneseTokenizer(str(tmp_path / "vocab.txt")).save_pretrained(tmp_path / "slow")
    done = extract("slow", task=["connective", "ordering"], limit=2)
    assert all(record.encoded == 6 for record in done)
    with pytest.raises(DprobeError, match="no character offsets"):
        extract("slow", task="segmentation")


def test_a_fine_tuned_checkpoint_without_a_tokenizer(tiny, pairs, tmp_path):
    tuned = hf.AutoModelForSequenceClassification.from_pretrained(tiny("roberta"))
    tuned.save_pretrained(tmp_path / "tuned")
    with pytest.raises(DprobeError, match="--tokenizer"):
        extract("tuned", data=pairs)
    extract("mine=tuned", data=pairs, tokenizer=tiny("roberta"))
    extract(tiny("roberta"), data=pairs)
    np.testing.assert_array_equal(*(load_features(m, "pair", layer=3) for m in ("mine", tiny("roberta"))))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_hidden_layers": 4}, "are missing, such as encoder.layer.3"),
        ({"num_hidden_layers": 2}, "no place in the model, such as encoder.layer.2"),
        ({"intermediate_size": 48}, "another shape"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "needs code of its own"),
    ],
)
def test_weights_that_do_not_all_load_are_refused(change, message, tiny, pairs, tmp_path):
    config = shutil.copytree(tiny("bert"), tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(DprobeError, match=message):
        extract("model", data=pairs)
    assert not list(tmp_path.glob("cache/[cf][ae]*/*"))  # neither catalog nor features


def test_a_truncated_weights_file_is_refused(tiny, pairs, tmp_path):
    weights = shutil.copytree(tiny("bert"), tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(DprobeError, match="Cannot load the weights of model"):
        extract("model", data=pairs)


def test_nan_is_never_stored(saved, pairs, tmp_path):
    model = make_model("bert")
    model.encoder.layer[1].output.dense.bias.data[0] = float("nan")
    with pytest.raises(DprobeError, match="NaN or infinity in layer 2 for the pair example that begins"):
        extract(saved(model), data=pairs)
    assert not list(tmp_path.glob("cache/features/*/*.h5"))


@pytest.mark.parametrize(
    ("family", "text", "leaks"),
    [("t5", CHINESE, True), ("t5", "so we left", False), ("bert", CHINESE, False)],
)
def test_the_leak_is_told_from_the_data(family, text, leaks, tiny, tmp_path):
    data = write_splits(tmp_path / "data", [{"units": [text[:5], text[5:]]}])
    assert bool(extract(tiny(family), data=data, protocol="paper", layers=1)[0].notes) == leaks


@pytest.mark.parametrize(
    ("family", "pads"),
    [
        ("bert", True),
        pytest.param("llama", True, marks=pytest.mark.slow),
        pytest.param("t5", True, marks=pytest.mark.slow),
        ("convbert", False),
    ],
)
def test_only_models_that_ignore_padding_get_it_in_any_precision(family, pads, tiny, pairs, monkeypatch):
    real, uneven = Encoder.pool, []

    def pool(self, batch, *args):
        uneven.append(len(set(map(len, batch.packs))) > 1)
        return real(self, batch, *args)

    monkeypatch.setattr(Encoder, "pool", pool)
    extract(tiny(family), data=pairs, precision="bf16")
    assert any(uneven) == pads


@pytest.mark.parametrize(
    ("family", "head", "layer"), [("t5", "T5EncoderModel", 2), ("llama", "LlamaForQuestionAnswering", 3)]
)
def test_checkpoints_that_auto_model_alone_cannot_load(family, head, layer, tiny, saved, pairs):
    whole = make_model(family)
    model = getattr(hf, head)(whole.config)
    body = model if family == "t5" else model.base_model
    body.load_state_dict(whole.state_dict(), strict=False)
    folder = saved(model)
    assert extract([folder, tiny(family)], data=pairs)[0].layers[-1] == layer
    np.testing.assert_array_equal(
        *(load_features(model, "pair", layer=layer) for model in (folder, tiny(family)))
    )
