"""peft adapters, against peft's own forward pass."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers as hf

from discourse_probe import DprobeError, extract, load_examples, load_features, predict, probe
from tests.rows import sample_rows, write_splits
from tests.stand_in_hub import serving
from tests.tiny import make_model


@pytest.fixture
def pairs():
    return write_splits(Path("pairs"), sample_rows("connective", 6))


def save_adapter(base, folder, head="AutoModel", task=None, targets="all-linear", seed=0):
    torch.manual_seed(seed)
    config = peft.LoraConfig(r=2, target_modules=targets, init_lora_weights=False, task_type=task)
    model = peft.get_peft_model(getattr(hf, head).from_pretrained(base), config).eval()
    model.save_pretrained(folder)
    return model


def assert_features_of(model, base, name):
    row, tokenizer = load_examples(name, "pair")[0], hf.AutoTokenizer.from_pretrained(base)
    if tokenizer.cls_token:
        inputs = tokenizer(row["left"], row["right"], return_tensors="pt", return_token_type_ids=True)
    else:
        inputs = {"input_ids": tokenizer(f"{row['left']} {row['right']}", return_tensors="pt")["input_ids"]}
    pooling, place = ("cls", 0) if tokenizer.cls_token else ("last", -1)
    expected = model(**inputs, output_hidden_states=True).hidden_states[2][0, place].detach()
    stored = load_features(name, "pair", layer=2, pooling=pooling)[0]
    np.testing.assert_allclose(stored, expected, rtol=2e-3, atol=1e-3)
    with model.disable_adapter():
        assert (
            abs(model(**inputs, output_hidden_states=True).hidden_states[2][0, place] - expected).max() > 0.05
        )


@pytest.mark.parametrize("beside_weights", [False, True])
@pytest.mark.parametrize(
    ("family", "head", "task", "targets"),
    [
        ("bert", "AutoModel", None, ["query", "value"]),
        ("bert", "AutoModelForSequenceClassification", "SEQ_CLS", r"bert\.encoder.*\.dense"),
        ("llama", "AutoModelForCausalLM", "CAUSAL_LM", "all-linear"),
    ],
)
def test_an_adapter_is_applied(family, head, task, targets, beside_weights, tiny, pairs):
    if beside_weights:
        shutil.copytree(tiny(family), "adapted")
    model = save_adapter(tiny(family), "adapted", head, task, targets)
    extract("adapted", data=pairs)
    assert_features_of(model, tiny(family), "adapted")


def test_the_key_covers_the_base_and_the_adapter(tiny, pairs):
    shutil.copytree(tiny("bert"), "base")
    save_adapter("base", "adapted")
    assert [done.encoded for done in extract(["base", "adapted"], data=pairs)] == [18, 18]
    assert extract("adapted", data=pairs)[0].encoded == 0
    [result] = probe("adapted", epochs=1, seeds=1, jobs=1, layers=2, save_probe=True)
    assert [
        row["prediction"] for row in predict(result.probe_file, "pairs/test.jsonl")
    ] == result.predictions()
    save_adapter("base", "adapted", seed=1)
    assert extract("adapted", data=pairs)[0].encoded == 18
    make_model("bert", seed=1).save_pretrained("base")
    assert extract("adapted", data=pairs)[0].encoded == 18


def test_an_adapter_on_the_hub_finds_its_base_there(tiny, pairs):
    model = save_adapter(tiny("bert"), "adapted")
    config = Path("adapted/adapter_config.json")
    config.write_text(json.dumps({**json.loads(config.read_text()), "base_model_name_or_path": "owner/base"}))
    with serving() as hub:
        hub.publish("owner/base", "1" * 40, tiny("bert"))
        hub.publish("owner/lora", "2" * 40, "adapted")
        assert hub.run("extract", "--model=owner/lora", "--data=pairs").returncode == 0
    assert json.loads(hub.run("extract", "--model=owner/lora", "--data=pairs").stdout)[0]["encoded"] == 0
    assert_features_of(model, tiny("bert"), "owner/lora")


def test_what_cannot_be_applied_is_refused(tiny, pairs, monkeypatch):
    shutil.copytree(tiny("bert"), "mismatched")
    save_adapter(tiny("llama"), "mismatched")
    with pytest.raises(DprobeError, match="Cannot apply the adapter of mismatched"):
        extract("mismatched", data=pairs)
    prompt = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    peft.get_peft_model(hf.AutoModelForCausalLM.from_pretrained(tiny("llama")), prompt).save_pretrained(
        "prompt"
    )
    with pytest.raises(DprobeError, match="adds tokens to the input"):
        extract("prompt", data=pairs)
    save_adapter(shutil.copytree(tiny("bert"), "gone"), "orphan")
    shutil.rmtree("gone")
    Path("gone").mkdir()
    with pytest.raises(DprobeError, match="its base model cannot be found"):
        extract("orphan", data=pairs)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(DprobeError, match="extra `adapters`"):
        extract("mismatched", data=pairs)
