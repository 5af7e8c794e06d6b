import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from discourse_probe import DprobeError, extract, probe
from discourse_probe.config.values import parse_memory
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.parallel.devices import host_memory
from discourse_probe.probing import scheduling
from discourse_probe.probing.memory import Allowance
from discourse_probe.probing.solvers.on_tensors import StreamedTable
from tests.rows import write_splits


def no_room(monkeypatch):
    monkeypatch.setattr(scheduling, "allowance", lambda *_: Allowance(workers=1, room=0))


MIX, MLP, CRF = {"mix": True}, {"probe": "mlp"}, {"probe": "crf", "mix": True}


@pytest.mark.parametrize(
    ("task", "options", "protocol"),
    [
        ("connective", MIX, "standard"),
        ("nsp", MLP, "paper"),
        ("segmentation", CRF, "standard"),
        pytest.param("connective", MIX, "paper", marks=pytest.mark.slow),
        pytest.param("nsp", MLP, "standard", marks=pytest.mark.slow),
        pytest.param("segmentation", CRF, "paper", marks=pytest.mark.slow),
    ],
)
def test_streamed_features_give_the_same_probes(task, options, protocol, device, tiny, monkeypatch, capsys):
    for limit in (3, 5) if task == "segmentation" else (6, 12):  # two shards
        extract(tiny("roberta"), task=task, protocol=protocol, limit=limit, layers="1-2")
    options = {**options, "epochs": 3, "lr": 0.02, "seeds": 2, "jobs": 1, "device": device}
    held = probe(**options)
    no_room(monkeypatch)
    streamed = probe(results="streamed", **options)
    assert "read from the cache at each step" in capsys.readouterr().err
    assert [(r.epoch, r.predictions()) for r in streamed] == [(r.epoch, r.predictions()) for r in held]


def test_a_stack_that_runs_out_of_memory_is_halved_and_then_streamed(tiny, monkeypatch):
    extract(tiny("bert"), task="cloze", limit=8)
    expected, sizes = probe(epochs=2, jobs=1, results="roomy"), []

    def full(source, problem):
        sizes.append(len(source.stored))
        raise torch.OutOfMemoryError

    monkeypatch.setattr("discourse_probe.probing.solvers.on_tensors.held_table", full)
    assert [r.predictions() for r in probe(epochs=2, jobs=1)] == [r.predictions() for r in expected]
    assert sizes == [4, 2, 1, 1, 2, 1, 1]


def test_a_shard_that_changes_while_it_is_streamed_gives_no_score(tiny, monkeypatch):
    extract(tiny("bert"), task="segmentation", layers=0, limit=5)
    [shard] = Path("cache").rglob("*.h5")
    real = StreamedTable._select

    def select(self, *args):
        raw = bytearray(shard.read_bytes())
        raw[len(raw) // 2] = 0x55
        shard.write_bytes(raw)
        return real(self, *args)

    no_room(monkeypatch)
    monkeypatch.setattr(StreamedTable, "_select", select)
    with pytest.raises(DprobeError, match=f"{shard.name} is damaged"):
        probe(epochs=1, seeds=1)
    assert not list(Path("results").rglob("layer-*"))


@pytest.mark.skipif(torch.version.cuda is not None, reason="a CUDA build of torch is larger than this limit")
@pytest.mark.slow
def test_a_layer_larger_than_the_limit_is_probed_within_it(tiny, monkeypatch):
    """One layer of 46,000 tokens, 4,096 wide, is 750 MB in float32."""
    noise = torch.randn(3000, 4096)

    def pool(self, batch, layers, poolings, cls):
        return {(0, poolings[0]): noise[: sum(row.vectors(get_pooling(poolings[0])) for row in batch.rows)]}

    monkeypatch.setattr(Encoder, "pool", pool)
    words = np.random.default_rng(0).choice(["the", "and", "of", "to"], (460, 10, 10))
    rows = [{"units": [" " + " ".join(unit) for unit in units]} for units in words]
    splits = {"train": rows[:400], "dev": rows[400:430], "test": rows[430:]}
    extract(tiny("bert"), data=write_splits(Path("data"), splits), layers=0)
    command = [
        sys.executable,
        "-m",
        "discourse_probe",
        "probe",
        "--epochs=1",
        "--seeds=1",
        "--max-memory=550MB",
    ]
    peak = 0
    with psutil.Popen(command) as process:
        while True:
            try:
                process.wait(0.02)
                break
            except (psutil.TimeoutExpired, subprocess.TimeoutExpired):
                peak = max(
                    peak, sum(member.memory_info().rss for member in [process, *process.children(True)])
                )
    assert len(list(Path("results").rglob("layer-*"))) == 1
    assert 100e6 < peak < 550e6


def test_a_limit_that_nothing_fits_in_is_refused_with_the_least(tiny):
    extract(tiny("bert"), task="cloze", limit=8)
    with pytest.raises(
        DprobeError, match=r"--max-memory 100 MB is too little: these probes need about 4\d\d MB"
    ):
        probe(max_memory="100MB")


def test_sizes():
    assert [parse_memory(size) for size in ("8GB", "1.5 g", "512MiB", 10**9)] == [8e9, 1.5e9, 2**29, 1e9]
    for wrong in ("lots", "0GB", "-1GB"):
        with pytest.raises(DprobeError, match="Cannot read --max-memory"):
            parse_memory(wrong)


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/slurm/job/step", "slurm/job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_batch_jobs_limit_counts_as_the_memory(line, file, tmp_path):
    for path, text in (
        ("proc/self/cgroup", line),
        (f"sys/fs/cgroup/{file}", 12345),
        ("sys/fs/cgroup/memory.max", "max"),
    ):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    assert host_memory(tmp_path) == 12345
