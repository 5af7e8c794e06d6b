"""A real Dask scheduler and two worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from discourse_probe import DprobeError, extract, load_features, probe
from discourse_probe.parallel import cluster

# Each worker notes every model that it loads. One with DIE_IN set kills itself in its second call of that function.
PRELOAD = """
import functools, inspect, os, pathlib, signal
from discourse_probe.extraction import encoder, worker as encoding
from discourse_probe.probing import worker as running

def noting(module, name):
    real, calls = inspect.unwrap(getattr(module, name)), []  # Dask imports this more than once
    @functools.wraps(real)
    def call(*args):
        calls.append(1)
        with open(os.environ["CALLS"], "a") as file:
            print(name, os.getpid(), file=file)
        if os.environ["DIE_IN"] == name and len(calls) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*args)
    setattr(module, name, call)

noting(encoder, "load_weights")
noting(encoding, "_write")
noting(running, "_outcomes")
"""


@contextmanager
def dask(*words, **settings):
    command = [sys.executable, "-m", "dask", *words, "--host=127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address=127.0.0.1:0"]
    with subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def scheduler(request):
    patience = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": getattr(request, "param", "3")}
    with dask("scheduler", "--port=0", "--scheduler-file=scheduler.json", **patience) as process:
        wait_for(lambda: Path("scheduler.json").exists() and Path("scheduler.json").read_text().endswith("}"))
        yield json.loads(Path("scheduler.json").read_text())["address"], process


def worker(address, *words, **settings):
    return dask("worker", address, "--nthreads=1", "--no-nanny", "--memory-limit=4GB", *words, **settings)


@pytest.mark.slow
def test_a_cluster_that_loses_workers_gives_what_a_local_run_does(scheduler, tiny, monkeypatch):
    from distributed import Client

    address, model = scheduler[0], tiny("gpt2")
    monkeypatch.setattr("discourse_probe.probing.scheduling.CPU_STACK_BYTES", 1)
    Path("preload.py").write_text(PRELOAD)
    with ExitStack() as stack:
        mortal = [
            stack.enter_context(
                worker(address, "--preload=preload.py", CALLS=os.path.abspath("calls"), DIE_IN=function)
            )
            for function in ("_write", "")
        ]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        there = extract(model, task=["nsp", "ordering"], scheduler=address)
        assert mortal[0].wait(30) == -9
        loads = [line for line in Path("calls").read_text().splitlines() if line.startswith("load_weights")]
        assert sorted(loads) == sorted(f"load_weights {process.pid}" for process in mortal)

        third = stack.enter_context(
            worker(address, "--preload=preload.py", CALLS=os.path.abspath("calls"), DIE_IN="_outcomes")
        )
        client.wait_for_workers(2, timeout=120)
        scores = probe(epochs=3, scheduler=address)
        assert third.wait(30) == -9
        scores += probe(probe="logistic", folds=2, scheduler=address)

    here = extract(model, task=["nsp", "ordering"], cache="local", device="cpu")
    assert [(record.encoded, record.tokens) for record in there] == [
        (record.encoded, record.tokens) for record in here
    ]
    for task in ("nsp", "ordering"):
        np.testing.assert_array_equal(
            *(load_features(model, task, layer=3, cache=c) for c in ("cache", "local"))
        )
    local = {"cache": "local", "results": "local/results", "jobs": 1, "device": "cpu"}
    expected = probe(epochs=3, **local) + probe(probe="logistic", folds=2, **local)
    assert [(r.dev, r.test, r.predictions()) for r in scores] == [
        (r.dev, r.test, r.predictions()) for r in expected
    ]


@pytest.mark.skipif(
    not os.path.exists("/proc/self/cwd"), reason="needs a path that differs between processes"
)
@pytest.mark.slow
def test_a_worker_that_cannot_see_the_cache_and_a_scheduler_that_dies(
    scheduler, tiny, tmp_path, monkeypatch, capsys
):
    address, process = scheduler
    monkeypatch.setattr(cluster, "SIGHT_SECONDS", 0)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    extract(tiny("bert"), task="cloze", limit=8)
    (tmp_path / "elsewhere").mkdir()
    with monkeypatch.context() as patch, ExitStack() as stack:
        patch.chdir("elsewhere")
        stack.enter_context(worker(address))
        patch.undo()
        for command in (
            lambda **options: extract(tiny("bert"), task="nsp", **options),
            lambda **options: probe(task="cloze", **options),
        ):
            with pytest.raises(DprobeError, match=r"worker tcp://127.0.0.1:\d+ .* cannot see the cache"):
                command(cache="/proc/self/cwd/cache", scheduler=address)
        assert "has no worker yet" in capsys.readouterr().err

        threading.Timer(3, process.kill).start()
        with pytest.raises(DprobeError, match="Lost the scheduler"):
            probe(task="cloze", epochs=10**6, patience=10**6, scheduler=address)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["0"], indirect=True)
def test_a_task_that_kills_every_worker_ends_the_run(scheduler):
    failure = pytest.raises(DprobeError, match="killed several workers")
    with worker(scheduler[0]), cluster.Cluster(scheduler[0], "cpu", None) as workers, failure:
        list(workers.run([lambda _: os._exit(1)]))


def test_an_unreachable_scheduler(tiny, dprobe, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        for wrong in (address, "nonsense://x"):
            failed = dprobe("extract", "--model", tiny("bert"), "--task", "cloze", "--scheduler", wrong)
            assert failed.exit_code == 1
            assert f"Cannot reach a Dask scheduler at {wrong}" in failed.stderr


def test_without_dask_the_extra_is_named(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(DprobeError, match="extra `cluster`"):
        extract(tiny("bert"), task="cloze", scheduler="tcp://127.0.0.1:1")
