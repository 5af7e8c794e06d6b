"""A model and a tokenizer that the caller has in memory."""

import json

import numpy as np
import pytest
import torch
import transformers as hf

import discourse_probe as dp
from discourse_probe.models import kernels
from tests.rows import sample_rows
from tests.tiny import perturbed

PAIRS = {"task": "nuclearity", "limit": 12}
QUICK = {"seeds": 1, "epochs": 2, "jobs": 1}


@pytest.fixture
def loaded(tiny):
    def load(family="bert", auto_class=hf.AutoModel):
        return auto_class.from_pretrained(tiny(family)), hf.AutoTokenizer.from_pretrained(tiny(family))

    return load


def features(model, **options):
    [done] = dp.extract(model, **PAIRS, **options)
    layers = {"layers": options["layers"]} if "layers" in options else {"all_layers": True}
    return dp.load_features(done.model, **PAIRS, **layers)


def state_of(model, tokenizer):
    """All that a caller could find changed."""
    modules = {
        name: (dict(vars(module)), dict(module._forward_hooks), dict(module._forward_pre_hooks))
        for name, module in model.named_modules()
    }
    weights = {
        name: (id(weight), weight.dtype, weight.requires_grad, weight.grad is None, weight.tolist())
        for name, weight in model.named_parameters()
    }
    rules = json.loads(tokenizer.backend_tokenizer.to_str())
    return modules, weights, model.config.to_dict(), rules, tokenizer.padding_side


@pytest.mark.parametrize(
    ("family", "auto_class"),
    [("bert", hf.AutoModelForMaskedLM), ("gpt2", hf.AutoModelForCausalLM), ("t5", hf.AutoModelForSeq2SeqLM)],
)
def test_the_features_are_those_of_its_folder(family, auto_class, loaded, tiny):
    model, tokenizer = loaded(family, auto_class)
    model.train().enable_input_require_grads()
    tokenizer.backend_tokenizer.enable_truncation(3)
    np.testing.assert_array_equal(features(model, tokenizer=tokenizer), features(tiny(family)))


@pytest.mark.parametrize(
    ("family", "dtype", "precision"),
    [("albert", torch.float32, "fp32"), ("gpt2", torch.float32, "int8"), ("bert", torch.bfloat16, "fp32")],
)
def test_extracting_leaves_the_objects_as_they_were(family, dtype, precision, loaded, monkeypatch):
    monkeypatch.setattr(kernels, "SMALLEST_WEIGHT", 0)
    model, tokenizer = loaded(family)
    model.to(dtype).train().get_input_embeddings().requires_grad_(False)
    tokenizer.backend_tokenizer.enable_truncation(3)
    tokenizer.backend_tokenizer.enable_padding(direction="left", length=9)
    before = state_of(model, tokenizer)
    [done] = dp.extract(model, tokenizer=tokenizer, layers=1, precision=precision, **PAIRS)
    assert done.encoded == done.examples
    assert state_of(model, tokenizer) == before


def test_fine_tuning_trains_a_copy_as_it_trains_the_folder(loaded, tiny):
    model, tokenizer = loaded()
    before = state_of(model, tokenizer)
    options = {**PAIRS, **QUICK, "layers": 1, "lr": 0.01}
    [tuned], [expected] = (
        dp.finetune(model, tokenizer=tokenizer, **options),
        dp.finetune(tiny("bert"), **options),
    )
    assert state_of(model, tokenizer) == before
    assert (tuned.predictions(), tuned.scores) == (expected.predictions(), expected.scores)


@pytest.mark.parametrize("patch", ["hook", "forward"])
def test_the_callers_patches_stay_out_of_the_features(patch, loaded, tiny, capsys):
    model, tokenizer = loaded()
    dense = model.encoder.layer[0].output.dense
    if patch == "hook":
        dense.register_forward_hook(lambda module, args, output: 0 * output)
    else:
        dense.forward = lambda values: 0 * torch.nn.Linear.forward(dense, values)
    before = state_of(model, tokenizer)
    np.testing.assert_array_equal(features(model, tokenizer=tokenizer), features(tiny("bert")))
    assert "Its features are those of its weights" in capsys.readouterr().err
    assert state_of(model, tokenizer) == before


def test_changed_weights_never_reuse_features(loaded):
    model, tokenizer = loaded()
    first = features(model, tokenizer=tokenizer)
    assert dp.extract(loaded()[0], tokenizer=tokenizer, **PAIRS)[0].encoded == 0
    model.encoder.layer[1].output.dense.weight.data[0] += 1
    with pytest.raises(dp.DprobeError):
        dp.probe(model, **QUICK)
    second = features(model, tokenizer=tokenizer)
    np.testing.assert_array_equal(first[:2], second[:2])
    assert np.abs(first[2] - second[2]).max() > 0.01


def test_a_name_does_not_lead_to_the_features_of_earlier_weights(loaded):
    model, tokenizer = loaded()
    dp.extract({"mine": model}, tokenizer=tokenizer, layers=1, **PAIRS)
    first = dp.load_features("mine", layer=1, **PAIRS)
    perturbed(model)
    with pytest.raises(dp.DprobeError):
        dp.probe({"mine": model}, **QUICK)
    [done] = dp.extract({"mine": model}, tokenizer=tokenizer, layers=1, **PAIRS)
    assert (done.model, done.encoded) == ("mine", done.examples)
    assert np.abs(first - dp.load_features("mine", layer=1, **PAIRS)).max() > 0.01


def test_a_live_adapter_counts_as_if_it_were_merged(loaded):
    peft = pytest.importorskip("peft")
    model, tokenizer = loaded()
    plain = features(model, tokenizer=tokenizer)
    torch.manual_seed(0)
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules=["value"], init_lora_weights=False))
    live = features(adapted, tokenizer=tokenizer)
    with adapted.disable_adapter():
        np.testing.assert_array_equal(features(adapted, tokenizer=tokenizer), plain)
    np.testing.assert_allclose(live, features(adapted.merge_and_unload(), tokenizer=tokenizer), atol=5e-3)
    assert np.abs(live - plain).max() > 0.05


def test_probe_and_predict_take_the_model(loaded):
    model, tokenizer = loaded()
    dp.extract(model, tokenizer=tokenizer, task="nuclearity", layers=2)
    [result] = dp.probe(model, layers=2, save_probe=True, **QUICK)
    rows = sample_rows("nuclearity", result.examples["test"])["test"]
    predicted = dp.predict(result.probe_file, rows, model=model, tokenizer=tokenizer)
    assert [row["prediction"] for row in predicted] == result.predictions()
    with pytest.raises(dp.DprobeError, match="Give the object again"):
        dp.predict(result.probe_file, rows)
    with pytest.raises(dp.DprobeError, match="is not the model that this probe was trained on"):
        dp.predict(result.probe_file, rows, model=perturbed(model), tokenizer=tokenizer)


def test_run_scores_it_as_it_scores_the_folder(loaded, tiny, no_exhibits):
    model, tokenizer = loaded()
    done = dp.run(model=[model, tiny("bert")], tokenizer=tokenizer, layers=2, **PAIRS, **QUICK)
    first, second = done.results
    assert not done.left_out
    assert first.model != second.model
    assert (first.scores, first.predictions()) == (second.scores, second.predictions())


def test_mistakes_get_a_message(loaded):
    model, tokenizer = loaded()
    for candidate, options, message in (
        (model, {}, "needs its tokenizer"),
        (torch.nn.Linear(1, 1), {"tokenizer": tokenizer}, "A Linear is no transformers model"),
        (model, {"tokenizer": tokenizer, "device": "cpu,cpu"}, "runs in this process"),
        (tokenizer, {"tokenizer": tokenizer}, "is no transformers model"),
        (model, {"tokenizer": model}, "tokenizer"),
    ):
        with pytest.raises(dp.DprobeError, match=message):
            dp.extract(candidate, **PAIRS, **options)
