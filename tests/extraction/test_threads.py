"""Threads that share a process, and so its one copy of a model."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
import transformers as hf

from discourse_probe import DprobeError, extract, load_features
from discourse_probe.parallel.cluster import Cluster
from discourse_probe.parallel.devices import seeded
from tests.tiny import VOCABULARY, perturbed

PAIRS = {"task": "nuclearity", "limit": 24}


@pytest.fixture(autouse=True)
def _frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.fixture
def mamba(tokenizer_of):
    """A model whose states are taken by hooks on its blocks."""
    torch.manual_seed(0)
    config = hf.MambaConfig(vocab_size=VOCABULARY, hidden_size=16, num_hidden_layers=2, state_size=4)
    model = perturbed(hf.MambaModel(config))
    model.save_pretrained("mamba")
    tokenizer_of("gpt2").save_pretrained("mamba")
    return model


@pytest.fixture
def threaded_worker():
    """The address of a scheduler with one worker of four threads."""
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=1, threads_per_worker=4, processes=False, memory_limit=0, **local) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("pooling", ["mean", "attention"])
def test_a_worker_with_several_threads_gives_what_a_local_run_does(pooling, mamba, tiny, threaded_worker):
    model, options = "mamba" if pooling == "mean" else tiny("bert"), {**PAIRS, "pooling": pooling}
    extract(model, cache="local", **options)
    extract(model, scheduler=threaded_worker, **options)
    expected = load_features(model, cache="local", all_layers=True, **options)
    np.testing.assert_array_equal(load_features(model, all_layers=True, **options), expected)


def test_threads_may_extract_with_one_loaded_model(mamba, tokenizer_of):
    def features(task, cache):
        [done] = extract(mamba, tokenizer=tokenizer_of("gpt2"), task=task, limit=24, cache=cache)
        return load_features(done.model, task, all_layers=True, cache=cache)

    tasks = ["nuclearity", "connective", "relation"]
    with ThreadPoolExecutor(len(tasks)) as pool:
        together = list(pool.map(features, tasks, tasks))
    for task, array in zip(tasks, together, strict=True):
        np.testing.assert_array_equal(array, features(task, "alone"))


def test_each_thread_draws_from_its_own_seed():
    def draws(seed):
        with seeded(seed, torch.device("cpu")):
            return [torch.rand(1).item() for _ in range(2000)]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(draws, range(3))) == list(map(draws, range(3)))


def test_a_tasks_own_file_error_is_not_taken_for_a_lost_scheduler(threaded_worker, tmp_path):
    def read(path, place):
        return path.read_text()

    with Cluster(threaded_worker, "cpu", 1) as workers, pytest.raises(DprobeError) as raised:
        list(workers.run([partial(read, tmp_path / "absent.h5")]))
    assert "absent.h5" in str(raised.value)
    assert "scheduler" not in str(raised.value)
