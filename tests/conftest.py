import contextlib
import functools
import gc
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from discourse_probe.cli import main

# Tiny models gain nothing from threads, and the tests already run in a process for each core.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run real models, real corpora and long loops")


def pytest_configure():
    gc.disable()  # the tests' imports make millions of objects, and little garbage


def pytest_collection_modifyitems(config, items):
    import torch  # not at the top, or the process that only hands out the tests would wait for it too

    torch.set_num_threads(1)
    # The tutorial takes half as long as all the rest, which other workers can do meanwhile.
    items.sort(key=lambda item: item.name != "test_the_tutorial")
    for item in items:
        if "mirror" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("slow") and not config.getoption("slow"):
            item.add_marker(pytest.mark.skip(reason="slow: add --slow"))
    gc.freeze()  # or every full collection walks all that torch and transformers have imported
    gc.set_threshold(50_000)
    gc.enable()


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """Copies into the test's folder what ``build`` wrote the first time, and returns what it returned then."""
    built = {}

    def copy(build):
        if build.__code__ not in built:
            folder = tmp_path_factory.mktemp("built")
            with contextlib.chdir(folder):
                value = build()
            # The paths that it has recorded must lead nowhere, as those of a cache from another machine do.
            built[build.__code__] = folder.rename(f"{folder}-moved"), value
        folder, value = built[build.__code__]
        shutil.copytree(folder, ".", dirs_exist_ok=True)
        return value

    return copy


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Every test runs in an empty folder, with the default cache and results in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DPROBE_DEBUG", raising=False)
    monkeypatch.delenv("DPROBE_CACHE", raising=False)
    monkeypatch.delenv("DPROBE_RESULTS", raising=False)


@pytest.fixture(autouse=True)
def _one_thread():
    """Whatever an earlier test has left. With more threads, a model runs its batches side by side."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture
def rendered_figures():
    """Reports have real PNG and PDF files, even without ``--slow``."""


@pytest.fixture(autouse=True)
def _short_cuts(request, monkeypatch):
    """Without ``--slow`` no write waits for the disk, and a report's figures are drawn but not rendered as files."""
    if request.config.getoption("slow"):
        return
    from discourse_probe.reporting import page

    def draw_unrendered(*arguments, draw=page.draw):
        figure = draw(*arguments)
        figure.as_bytes = lambda kind: b"Not rendered: ask for the rendered_figures fixture."
        return figure

    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    if "rendered_figures" not in request.fixturenames:
        monkeypatch.setattr(page, "draw", draw_unrendered)


@pytest.fixture
def no_exhibits(monkeypatch):
    """Reports have no figures, and no table but that of all scores. Making them takes most of a small run."""
    monkeypatch.setattr("discourse_probe.reporting.pipeline.contents_of", lambda *_: [])


@pytest.fixture
def brief_codes(monkeypatch):
    """The probes of an online code take few steps. For tests to which the code's length does not matter."""
    monkeypatch.setattr("discourse_probe.probing.mdl._LEAST_STEPS", 3)


@pytest.fixture(scope="session")
def tokenizer_of():
    from tests.tiny import make_tokenizer

    return functools.cache(make_tokenizer)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, tokenizer_of):
    """A function from a family to the folder of its tiny model."""
    from tests.tiny import FAMILIES, make_model

    @functools.cache
    def folder(family):
        path = tmp_path_factory.mktemp("models") / family
        make_model(family).save_pretrained(path)
        tokenizer_of(FAMILIES[family][0]).save_pretrained(path)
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
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param
