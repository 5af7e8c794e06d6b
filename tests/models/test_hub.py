"""Models by name: from a small stand-in for the Hub on loopback, and one real model."""

import json
import os
from statistics import fmean

import numpy as np
import pytest

from discourse_probe import extract, load_examples, load_features, probe
from discourse_probe.models.checkpoints import parse_model
from tests.plain import Plain
from tests.stand_in_hub import serving
from tests.tiny import make_model

OLD, NEW = "1" * 40, "2" * 40


@pytest.fixture
def hub(tiny, tokenizer_of, tmp_path):
    make_model("bert", seed=1).save_pretrained(tmp_path / "new")
    tokenizer_of("wordpiece").save_pretrained(tmp_path / "new")
    with serving() as server:
        server.publish("owner/tiny", OLD, tiny("bert"), "step1")
        server.publish("owner/tiny", NEW, tmp_path / "new")
        yield server


def run_extract(hub, *models):
    return hub.run("extract", "--task=cloze", "--limit=6", *(f"--model={model}" for model in models))


def test_revisions_are_pinned_and_work_without_the_hub_afterwards(hub, tiny):
    done = run_extract(hub, "owner/tiny", "owner/tiny@step1")
    assert [(r["commit"], r["encoded"]) for r in json.loads(done.stdout)] == [(NEW, 18), (OLD, 18)]
    extract([tiny("bert"), "new"], task="cloze", limit=6)
    for name, folder in (("owner/tiny@step1", tiny("bert")), ("owner/tiny", "new")):
        np.testing.assert_allclose(*(load_features(m, "cloze", layer=3) for m in (name, folder)), atol=2e-3)
    hub.shutdown()
    hub.server_close()
    assert [(r["commit"], r["encoded"]) for r in json.loads(run_extract(hub, "owner/tiny").stdout)] == [
        (NEW, 0)
    ]


def test_when_main_moves_probe_asks_which_weights_to_take(hub):
    hub.branches["owner/tiny", "main"] = OLD
    run_extract(hub, "owner/tiny")
    hub.branches["owner/tiny", "main"] = NEW
    hub.run("extract", "--model=owner/tiny", "--task=cloze", "--layers=99")  # it fails, having seen the move
    pinned = f"owner/tiny=owner/tiny@{OLD}"
    assert f"--model {pinned}" in hub.run("probe").stderr
    assert [record["encoded"] for record in json.loads(run_extract(hub, pinned).stdout)] == [0]
    assert {result.commit for result in probe(epochs=1, seeds=1, jobs=1)} == {OLD}
    assert [done["encoded"] for done in json.loads(run_extract(hub, "owner/tiny").stdout)] == [18]
    assert {result.commit for result in probe(epochs=1, seeds=1, jobs=1)} == {NEW}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("owner/absent", "Unknown model 'owner/absent'"),
        ("owner/tiny@v9", "owner/tiny has no revision 'v9'"),
        ("owner/tiny", "Cannot reach the Hub for 'owner/tiny'"),
    ],
)
def test_what_the_hub_cannot_give_gets_one_message(hub, model, message):
    if "reach" in message:
        hub.shutdown()
        hub.server_close()
    done = run_extract(hub, model)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"Error: {message}")
    assert len(done.stderr.splitlines()) == 2  # after the notice that the sample is used
    assert not os.path.exists("cache")


def test_the_papers_spellings_and_languages():
    spec = parse_model("bert-base-german-dbmdz-uncased")
    assert (spec.source, spec.language) == ("dbmdz/bert-base-german-uncased", "de")
    spec = parse_model("b=bart-base@v1")
    assert (spec.name, spec.source, spec.revision, spec.language) == ("b", "facebook/bart-base", "v1", "en")


@pytest.mark.slow
def test_a_real_pretrained_model_end_to_end():
    """Downloads distilbert-base-uncased (270 MB) the first time."""
    model = "distilbert/distilbert-base-uncased"
    extract(model, task=["segmentation", "connective"], layers=[0, 4], limit=40)
    plain = Plain(model)
    row = load_examples(model, "connective")[0]
    states, places = plain.standard([row["left"], row["right"]], as_pair=True)
    expected = np.concatenate([states[4, tokens].mean(0) for tokens in places])
    np.testing.assert_allclose(load_features(model, "connective", layer=4)[0], expected, rtol=1e-3, atol=2e-4)
    results = probe(task="segmentation", layers=[0, 4])
    embeddings, middle = (fmean(r.test for r in results if r.layer == layer) for layer in (0, 4))
    assert middle > max(0.7, embeddings)
