"""Models by name: from a small stand-in for the Hub on loopback, and one real model."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from discourse_probe import extract, load_examples, load_features, probe
from discourse_probe.checkpoints import parse_model
from tests.plain import Plain
from tests.tiny import make_model

OLD, NEW = "1" * 40, "2" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves owner/tiny/resolve/REVISION/FILE from ``server.commits``."""

    def do_GET(self):
        repository, _, rest = self.path.partition("/resolve/")
        revision, _, name = rest.partition("/")
        commit = self.server.branches.get(revision, revision)
        body, headers = b"", {"X-Repo-Commit": commit}
        if repository != "/owner/tiny":
            headers = {"X-Error-Code": "RepoNotFound" if rest else "EntryNotFound"}
        elif commit not in self.server.commits:
            headers = {"X-Error-Code": "RevisionNotFound"}
        elif (path := Path(self.server.commits[commit], name)).is_file():
            body = path.read_bytes()
            headers["ETag"] = hashlib.sha256(body).hexdigest()
        else:
            headers["X-Error-Code"] = "EntryNotFound"
        self.send_response(200 if body else 404)
        for header in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tiny, tokenizer_of, tmp_path):
    make_model("bert", seed=1).save_pretrained(tmp_path / "new")
    tokenizer_of("wordpiece").save_pretrained(tmp_path / "new")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.commits, server.branches = (
            {OLD: tiny("bert"), NEW: tmp_path / "new"},
            {"main": NEW, "step1": OLD},
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def run_extract(hub, *models):
    return run(hub, "extract", "--task=cloze", "--limit=6", *(f"--model={model}" for model in models))


def run(hub, *words):
    settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": os.path.abspath("hf")}
    settings |= {"HF_HUB_CACHE": os.path.abspath("hf/hub"), "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1"}
    command = [sys.executable, "-m", "discourse_probe", *words, "--json"]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)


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


def test_when_main_moves_probe_says_which_weights_it_has(hub):
    def probed():
        done = run(hub, "probe", "--epochs=1", "--seeds=1", "--jobs=1")
        return {own["commit"] for own in json.loads(done.stdout)}, "Using the earlier 11111111" in done.stderr

    hub.branches["main"] = OLD
    run_extract(hub, "owner/tiny")
    hub.branches["main"] = NEW
    run(hub, "extract", "--model=owner/tiny", "--task=cloze", "--layers=99")  # it fails, having seen the move
    assert probed() == ({OLD}, True)
    assert [own["encoded"] for own in json.loads(run_extract(hub, "owner/tiny").stdout)] == [18]
    assert {own.commit for own in probe(epochs=1, seeds=1, jobs=1)} == {NEW}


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


def test_a_real_pretrained_model_end_to_end():
    """Downloads distilbert-base-uncased (270 MB) the first time."""
    model = "distilbert/distilbert-base-uncased"
    extract(model, task=["segmentation", "connective"], layers=[0, 4], limit=40)
    plain = Plain(model)
    row = load_examples(model, "connective")[0]
    states, places = plain.standard([row["left"], row["right"]], as_pair=True)
    expected = np.concatenate([states[4, own].mean(0) for own in places])
    np.testing.assert_allclose(load_features(model, "connective", layer=4)[0], expected, rtol=1e-3, atol=2e-4)
    results = probe(task="segmentation", layers=[0, 4])
    embeddings, middle = (fmean(r.test for r in results if r.layer == layer) for layer in (0, 4))
    assert middle > max(0.7, embeddings)
