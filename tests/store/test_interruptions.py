"""Killed commands, full disks, read-only caches, and commands that run at once."""

import errno
import fcntl
import os
import random
import resource
import shutil
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from discourse_probe import (
    DprobeError,
    add_data,
    extract,
    list_cache,
    load_features,
    probe,
    remove_cached,
    verify_cache,
)
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.models import placement
from discourse_probe.store import claims, writer
from discourse_probe.store.shards import open_shard
from tests.processes import Child, contents, read_only, without_privileges
from tests.rows import sample_rows, write_splits

QUICK = {"epochs": 2, "seeds": 2, "jobs": 1, "device": "cpu"}


@pytest.fixture
def encode(tiny, monkeypatch):
    """An extraction of 60 pairs into about eight shards."""
    monkeypatch.setattr(writer, "SHARD_BYTES", 1)
    monkeypatch.setitem(placement.TOKEN_BUDGETS, "cpu", 320)
    model, data = tiny("bert"), write_splits(Path("pairs").absolute(), sample_rows("nuclearity", 20))
    return lambda **options: extract(f"bert={model}", data=data, device="cpu", **options)[0]


def features(cache="cache"):
    return np.concatenate(
        [load_features("bert", "pair", split=s, layer=3, cache=cache) for s in ("train", "test")]
    )


def stored_rows(cache="cache"):
    return [row for path in Path(cache).rglob("*.h5") for row in open_shard(path).rows]


def stopped_at(point, how, command):
    """Signal a command just before its nth step on its files. With no such step, it returns how many it took."""

    def main():
        steps, here = [], os.getcwd()

        def count(event, arguments):
            if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir"):
                path = os.path.abspath(str(arguments[0]))
                if path.startswith((f"{here}/cache", f"{here}/results")) and (
                    event != "open" or "/." in path
                ):
                    steps.append(path)
                    if len(steps) == point:
                        os.kill(os.getpid(), how)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(count)
        command()
        return len(steps)

    return Child(main).answer()


def interruptions(command, reset):
    """Stops the command at 20 seeded points, by kill -9 and by Ctrl-C in turn, and yields after each."""
    reset()
    points = random.Random(0).sample(range(1, stopped_at(0, None, command) + 1), 20)
    stopped = 0
    for number, point in enumerate(points):
        reset()
        stopped += not isinstance(
            stopped_at(point, (signal.SIGKILL, signal.SIGINT)[number % 2], command), int
        )
        yield
    assert stopped >= 18  # a late Ctrl-C may find the work done


def emptying(folder):
    return lambda: shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.slow
def test_an_interrupted_extract(encode):
    whole = encode(cache="whole")
    for _ in interruptions(encode, emptying("cache")):
        kept = len(stored_rows())
        if kept < whole.encoded:
            statuses = [record["status"] for record in list_cache()]
            # Before any features, the cache may hold nothing, or only its copy of the examples.
            assert statuses in ([["partial"]] if kept else [[], ["examples"], ["partial"]])
            with pytest.raises(DprobeError):
                probe(**QUICK)
        assert encode().encoded == whole.encoded - kept
        assert sorted(stored_rows()) == sorted(stored_rows("whole"))
        np.testing.assert_array_equal(features(), features("whole"))
        assert contents("cache").keys() == contents("whole").keys()
        assert not verify_cache()


@pytest.mark.slow
def test_an_interrupted_probe(encode):
    encode()
    probe(results="whole", **QUICK)
    for _ in interruptions(lambda: probe(**QUICK), emptying("results")):
        kept = {path: path.stat().st_ino for path in Path("results").rglob("layer-*")}
        probe(**QUICK)
        assert contents("results") == contents("whole")
        assert kept == {path: path.stat().st_ino for path in kept}


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.slow
def test_an_interrupted_data_add(replace):
    def write(count):
        for task in ("connective", "ordering", "segmentation"):
            write_splits(Path("data", task), sample_rows(task, count))

    if replace:
        write(5)
        add_data("mine", "data", cache="before")
    write(8)
    assert len(add_data("mine", "data", cache="whole")) == 3

    def reset():
        emptying("cache")()
        if replace:
            shutil.copytree("before", "cache")

    for _ in interruptions(lambda: add_data("mine", "data", replace=replace), reset):
        if replace:  # whatever command comes next finds every task whole, old or new
            add_data("other", "data/ordering")
            shutil.rmtree("cache/datasets/other")
            for task in os.listdir("whole/datasets/mine"):
                versions = [contents(f"{cache}/datasets/mine/{task}") for cache in ("before", "whole")]
                assert contents(f"cache/datasets/mine/{task}") in versions
        add_data("mine", "data", replace=replace)
        assert contents("cache") == contents("whole")
        assert os.listdir("cache/datasets") == ["mine"]


def test_too_little_space_is_known_before_the_model_loads(encode, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    monkeypatch.setattr("discourse_probe.extraction.encoder.load_weights", lambda *_: pytest.fail("loaded"))
    with pytest.raises(DprobeError, match=r"need about 23 kB, and .* has 1 kB free"):
        encode()


@pytest.mark.parametrize("stage", ["extract", "probe"])
def test_a_disk_that_fills_up_loses_nothing_finished(stage, encode):
    """The system refuses every write from the third file on."""
    encode(cache="whole")
    pattern, command = (
        ("*.h5", encode) if stage == "extract" else ("layer-*", lambda: probe(cache="whole", **QUICK))
    )

    def finished():
        return [path for folder in ("cache", "results") for path in Path(folder).rglob(pattern)]

    def main():
        real = os.replace

        def replace(*paths):
            real(*paths)
            if len(finished()) == 2:
                resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        os.replace, sys.stderr = replace, open(os.devnull, "w")  # noqa: SIM115
        command()

    assert "Cannot write in" in str(Child(main).answer())
    kept = {path: path.read_bytes() for path in finished()}
    assert len(kept) == 2
    assert not list(Path().rglob("*.tmp"))
    command()
    assert all(path.read_bytes() == before for path, before in kept.items())


def test_a_read_only_cache_is_probed_and_refuses_work_at_once(encode):
    encode(limit=10)
    expected = [result.test for result in probe(results="expected", **QUICK)]

    def main():
        without_privileges()
        with pytest.raises(DprobeError, match=r"Cannot write in .*cache: Permission denied"):
            encode()
        with pytest.raises(DprobeError, match=r"Cannot write in .*cache/results: Permission denied"):
            probe(results="cache/results", **QUICK)
        return encode(limit=10).encoded, verify_cache(), [result.test for result in probe(**QUICK)]

    with read_only("cache"):
        assert Child(main).answer() == (0, [], expected)


@pytest.fixture
def gated(monkeypatch):
    """Makes a child that waits in its third batch until the file ``go`` exists, and waits for it to get there."""

    def start(command):
        def main():
            real, calls = Encoder.pool, []

            def pool(*args):
                calls.append(1)
                while len(calls) == 4 and not os.path.exists("go"):
                    Path("waiting").touch()
                    time.sleep(0.01)
                return real(*args)

            Encoder.pool = pool
            return command()

        child = Child(main)
        while not os.path.exists("waiting"):
            assert child.process.is_alive()
            time.sleep(0.01)
        return child

    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    for name in ("flock", "lockf"):
        monkeypatch.setattr(fcntl, name, no_locks)
    return start


def when_waiting(monkeypatch, act):
    monkeypatch.setattr(
        "discourse_probe.extraction.dispatch.time",
        SimpleNamespace(sleep=lambda _: act(), perf_counter=time.perf_counter),
    )


def test_two_extracts_share_the_work_where_there_is_no_flock(encode, gated, monkeypatch):
    whole = encode(cache="whole")
    first = gated(lambda: encode(limit=15))
    with pytest.raises(DprobeError, match="did not finish"):
        probe(**QUICK)
    with pytest.raises(DprobeError, match="An extraction is writing"):
        remove_cached(model="bert")
    when_waiting(monkeypatch, Path("go").touch)
    second = encode()
    assert (first.answer().encoded, second.encoded) == (45, whole.encoded - 45)
    assert sorted(stored_rows()) == sorted(stored_rows("whole"))
    np.testing.assert_allclose(features(), features("whole"), rtol=2e-3, atol=1e-3)
    assert [(record["status"], record["limit"]) for record in list_cache()] == [("complete", None)]


def test_probe_uses_what_is_finished_while_more_is_extracted(encode, gated):
    encode(limit=6)
    expected = [result.test for result in probe(results="expected", **QUICK)]
    more = gated(encode)
    assert [result.test for result in probe(**QUICK)] == expected
    Path("go").touch()
    assert more.answer().encoded == 42


@pytest.mark.parametrize(
    "how", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)], ids=["dead", "silent"]
)
def test_the_rows_of_a_run_that_stops_are_taken_over(how, encode, gated, monkeypatch):
    """A silent process is all that can be seen of a dead one on another machine."""
    monkeypatch.setattr(claims, "LEASE_SECONDS", 1.0 if how == signal.SIGSTOP else 3600.0)
    first = gated(encode)
    os.kill(first.process.pid, how)
    if how == signal.SIGKILL:
        first.process.join()
    try:
        assert 0 < encode().encoded <= 60
    finally:
        first.process.kill()
    assert len(stored_rows()) == 60
    assert not list(Path("cache").rglob(".claim*"))


@pytest.mark.slow
def test_shards_are_read_without_locks_and_by_each_worker_for_itself(encode):
    encode()
    expected = [result.test for result in probe(results="expected", **QUICK)]
    first, second, *_ = Path("cache").rglob("*.h5")
    with first.open("rb") as locked, h5py.File(second, locking=False):
        fcntl.flock(locked, fcntl.LOCK_EX)
        assert [result.test for result in probe(**QUICK | {"jobs": 2})] == expected
