import functools
import os
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from discourse_probe.cli import main
from tests import tiny as tiny_models

# Tiny models gain nothing from threads, and the tests already run in a process for each core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Every test runs in an empty folder, with the default cache and results in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DPROBE_CACHE", raising=False)
    monkeypatch.delenv("DPROBE_RESULTS", raising=False)


@pytest.fixture(scope="session")
def tokenizer_of():
    return functools.cache(tiny_models.make_tokenizer)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, tokenizer_of):
    """A function from a family to the folder of its tiny model."""

    @functools.cache
    def folder(family):
        path = tmp_path_factory.mktemp("models") / family
        tiny_models.make_model(family).save_pretrained(path)
        tokenizer_of(tiny_models.FAMILIES[family][0]).save_pretrained(path)
        return str(path)

    return folder


@pytest.fixture(scope="session")
def mirror():
    if not os.path.isdir(os.environ.get("DPROBE_MIRROR", "")):
        pytest.skip("DPROBE_MIRROR does not name a folder of corpora")
    return Path(os.environ["DPROBE_MIRROR"])


@pytest.fixture(scope="session")
def authors(mirror):
    return mirror / "fajri91/discourse_probing/c751e1e48d116e6c96e2e6de0cc8ff224ef58c2c"


@pytest.fixture
def dprobe():
    """Run the command in this process. Any exception that would be a traceback fails the test."""
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param
