import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers as hf

from discourse_probe import DprobeError, extract, load_examples, load_features, probe
from discourse_probe.models import checkpoints


def test_the_features_are_those_of_a_seeded_fresh_model_and_need_no_weights(tiny):
    shutil.copytree(tiny("bert"), "model", ignore=shutil.ignore_patterns("*.safetensors"))
    state = torch.get_rng_state()
    extract("model", task="relation", limit=5, random_init=True, init_seed=7)
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(7)
    model = hf.AutoModel.from_config(hf.AutoConfig.from_pretrained("model")).eval()
    [row, *_] = load_examples("model+random7", "relation")
    inputs = hf.AutoTokenizer.from_pretrained("model")(
        row["left"].strip(), row["right"].strip(), return_tensors="pt", return_token_type_ids=True
    )
    ours = load_features("model+random7", "relation", layer=3, pooling="cls")[0]
    np.testing.assert_allclose(ours, model(**inputs).last_hidden_state[0, 0].detach(), atol=2e-3)


def test_each_seed_is_a_model_of_its_own(tiny, capsys):
    model, options = f"m={tiny('llama')}", {"task": "relation", "limit": 9}
    [first] = extract(model, random_init=True, **options)
    with pytest.raises(DprobeError, match="has no features for that"):
        probe(tiny("llama"))
    others = [*extract(model, **options), *extract(model, random_init=True, init_seed=2, **options)]
    assert [done.model for done in (first, *others)] == ["m+random1", "m", "m+random2"]
    assert len({load_features(done.model, "relation", layer=2).tobytes() for done in (first, *others)}) == 3
    assert extract(model, random_init=True, **options)[0].encoded == 0
    assert len({result.commit for result in probe(epochs=1, jobs=1)}) == 3
    assert "Warning" not in capsys.readouterr().err
    extract(model, random_init=True, precision="bf16", cache="low", **options)
    low, full = (load_features("m+random1", "relation", layer=2, cache=cache) for cache in ("low", "cache"))
    np.testing.assert_allclose(low, full, atol=2e-3)


def test_the_cure_for_missing_features_keeps_the_weights_untrained(tiny, dprobe):
    dprobe("extract", "--model", f"m={tiny('bert')}", "--random-init", "--task", "cloze", "--limit", 6)
    words = ("probe", "--task", "relation", "--limit", 6, "--epochs", 1, "--jobs", 1)
    dprobe(*shlex.split(dprobe(*words).stderr.splitlines()[-1])[1:])
    assert "m+random1" in dprobe(*words).stdout
    assert len(list(Path("cache/features").iterdir())) == 1


def test_the_libraries_versions_are_looked_up_once_however_full_the_cache(tiny, monkeypatch):
    options, looked_up, real = {"limit": 1, "random_init": True}, [], checkpoints.metadata.version
    extract(tiny("bert"), **options)
    monkeypatch.setattr(
        checkpoints, "metadata", SimpleNamespace(version=lambda n: looked_up.append(n) or real(n))
    )
    assert not any(done.encoded for done in extract(tiny("bert"), **options))
    assert looked_up == ["torch", "transformers"]
