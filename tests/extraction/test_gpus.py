"""What happens on GPUs. Fake tensors have a device and no values, so most of this runs without one."""

import os
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
import transformers

from discourse_probe import DprobeError, extract, load_features, probe
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.host_copy import HostCopy
from discourse_probe.extraction.preparation import examine
from discourse_probe.extraction.rows import make_row
from discourse_probe.models import placement
from discourse_probe.models.checkpoints import parse_model, resolve_model
from discourse_probe.models.families import safe_precision
from discourse_probe.parallel import local
from discourse_probe.parallel import resources as choice
from discourse_probe.parallel.devices import Gpu
from discourse_probe.store.shards import open_shard
from discourse_probe.tasks.protocols import STANDARD
from tests.grids import sampled
from tests.tiny import make_model

CARDS = [torch.device("cuda", number) for number in range(2)]


def loaded(folder):
    checkpoint = resolve_model(parse_model(folder), None)
    family, tokens = examine(checkpoint, None)
    encoder = Encoder(checkpoint, family, tokens, STANDARD.states, family.depth, ["cpu"], "fp32")
    texts = [["It rained.", "We stayed in."], ["It rained.", "No."], ["So it is", "late"]]
    rows = [make_row(tokens.pair or tokens.single, tokens.ids(pair), tokens.pad) for pair in texts]
    return encoder.model, family, encoder, encoder.batching.batches(rows)


@pytest.mark.parametrize("name", sampled(["bert", "gpt2", "llama", "bart", "t5"], quick=["llama", "bart"]))
@pytest.mark.parametrize("protocol", sampled(["standard", "paper"], quick=["standard"]))
def test_a_spread_model_gives_the_same_features(name, protocol, tiny, monkeypatch):
    """The disk stands in for a second card: accelerate's hooks then bring each block's weights to its input."""
    model = transformers.AutoModel.from_pretrained(tiny(name))
    options = {"task": "cloze", "limit": 3, "protocol": protocol, "precision": "fp32", "device": "cpu"}
    [done] = extract(tiny(name), cache="whole", **options)
    rooms = {"cpu": int(0.8 * sum(weight.nbytes for weight in model.parameters()))}
    monkeypatch.setattr(placement.Placement, "choose", lambda *_: placement.Placement(rooms=rooms))
    real = placement.Placement.loading_options
    monkeypatch.setattr(
        placement.Placement, "loading_options", lambda self: real(self) | {"offload_folder": "disk"}
    )
    assert "meta" in {weight.device.type for weight in loaded(tiny(name))[0].parameters()}
    extract(tiny(name), **options, jobs=2)
    spread, whole = (
        load_features(tiny(name), "cloze", layers=done.layers, cache=c) for c in ("cache", "whole")
    )
    np.testing.assert_allclose(spread, whole, rtol=1e-3, atol=2e-4)


def test_a_model_is_spread_only_if_the_first_card_is_too_small(monkeypatch):
    monkeypatch.setattr(placement, "free_gpu_memory", {CARDS[0]: 1000, CARDS[1]: 500}.get)
    small, large = (
        placement.Placement.choose(size, ["cuda:0", "cuda:1"]).loading_options() for size in (700, 900)
    )
    assert small == {"device_map": CARDS[0]}
    assert large == {"device_map": "balanced", "max_memory": {0: 800, 1: 400}}


@pytest.mark.parametrize("name", ["bert", "gpt2", "llama", "t5"])
def test_attention_is_fused(name, tiny):
    _, _, encoder, batches = loaded(tiny(name))
    with torch.profiler.profile() as profile:
        list(encoder.encode(batches, [1], ["mean"], None))
    assert "aten::scaled_dot_product_attention" in {event.key for event in profile.key_averages()}


@pytest.mark.parametrize(
    ("name", "saved", "bf16", "expected"),
    [
        ("bert", torch.float32, True, "fp16"),
        ("t5", torch.float32, True, "fp32"),
        ("t5", torch.float16, True, "fp32"),
        ("t5", torch.bfloat16, True, "bf16"),
        ("llama", torch.bfloat16, True, "bf16"),
        ("llama", torch.bfloat16, False, "fp32"),
    ],
)
def test_the_default_precision_on_a_gpu(name, saved, bf16, expected):
    config = make_model(name).config
    config.dtype = saved
    assert safe_precision(config, bf16) == expected


def test_the_default_applies_only_where_nothing_is_cached(tiny, monkeypatch):
    extract(tiny("bert"), task="cloze", limit=2, device="cpu")
    monkeypatch.setattr(choice.Resources, "gpu", lambda _: Gpu(2**30, bf16=True))
    precisions = [
        extract(tiny("bert"), task=task, limit=2, device="cpu")[0].precision for task in ("cloze", "nsp")
    ]
    assert precisions == ["fp32", "fp16"]


def test_a_batch_takes_at_most_half_the_free_memory(tiny, monkeypatch):
    family = loaded(tiny("bert"))[1]
    states = 4 * family.width * (family.depth + 1)
    for free in (10**6, 10**7):
        monkeypatch.setattr(placement, "free_gpu_memory", {CARDS[0]: 10**12, CARDS[1]: free}.get)
        assert (
            free / 50
            < placement.Placement(CARDS).token_budget(family.width, family.depth) * states
            < free / 2
        )


@pytest.mark.parametrize(("weights", "workers"), [(700, 2), (900, 1)])
def test_only_a_model_too_large_for_a_card_gets_them_all(weights, workers, monkeypatch):
    monkeypatch.setattr("discourse_probe.parallel.devices._gpus", lambda: 2)
    for module in (choice, local):
        monkeypatch.setattr(module, "weakest_gpu", lambda _: Gpu(1000, bf16=True))
    with choice.Resources("cuda:0,cuda:1", None, None).for_model(weights) as executor:
        assert executor.count == workers
        if workers == 1:
            assert list(executor.run([lambda place: place.devices])) == [("cuda:0", "cuda:1")]


@pytest.mark.parametrize("name", [pytest.param("bert", marks=pytest.mark.slow), "gpt2"])
def test_batches_shrink_after_running_out_of_memory(name, tiny, monkeypatch):
    options, real, failures = {"task": "cloze", "limit": 30, "device": "cpu"}, Encoder.pool, []

    def pool(self, batch, *args):
        if batch.tokens > room:
            failures.append(batch.tokens)
            raise torch.OutOfMemoryError
        return real(self, batch, *args)

    extract(tiny(name), cache="whole", **options)
    monkeypatch.setattr(Encoder, "pool", pool)
    room = 250
    extract(tiny(name), **options)
    assert 0 < len(failures) <= 4  # the smaller size is remembered
    small, whole = (load_features(tiny(name), "cloze", layer=3, cache=cache) for cache in ("cache", "whole"))
    np.testing.assert_allclose(small, whole, rtol=2e-3, atol=1e-3)
    room = 5
    with pytest.raises(DprobeError, match="ran out of memory on cpu"):
        extract(tiny(name), cache="none", **options)


def test_only_what_fits_comes_back_as_float16(device):
    values = {(0, "mean"): [[1.5, -2.0]], (1, "mean"): [[1.5, 1e6]]}
    copied = HostCopy({key: torch.tensor(rows, device=device) for key, rows in values.items()}).result()
    assert {key: array.tolist() for key, array in copied.items()} == values
    assert [array.dtype for array in copied.values()] == [np.float16, np.float32]


@pytest.mark.parametrize("devices", ["cpu,cpu", "cuda:0,cuda:1"])
@pytest.mark.slow
def test_a_worker_on_each_device_gives_what_one_does(devices, tiny):
    if "cuda" in devices and torch.cuda.device_count() < 2:
        pytest.skip("fewer than two GPUs")
    outcomes = []
    for cache, device in (("one", devices.split(",")[0]), ("two", devices)):
        [done] = extract(tiny("gpt2"), task="cloze", precision="fp32", device=device, cache=cache)
        results = probe(epochs=2, seeds=1, jobs=1, device=device, cache=cache, results=f"{cache}/results")
        features = load_features(tiny("gpt2"), "cloze", layer=3, cache=cache)
        outcomes.append((done.tokens, features.tolist(), [result.test for result in results]))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(
    ("devices", "message"),
    [("cpu,cuda:0", "mixes the CPU"), ("cuda:0,", "Unknown device ''"), ("gpu", "Unknown")],
)
def test_bad_lists_of_devices(devices, message):
    with pytest.raises(DprobeError, match=message):
        probe(device=devices)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (torch.AcceleratorError("CUDA error: no kernel image is available"), "has no kernels for that card"),
        (
            RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"),
            "ran out of memory",
        ),
        (torch.AcceleratorError("CUDA error: out of memory"), "ran out of memory"),
        (RuntimeError("CUDA error: unspecified launch failure"), "Check the driver"),
    ],
)
def test_a_failing_card_is_not_taken_for_a_failing_model(error, message, tiny, monkeypatch, built_once):
    def fail(*_):
        raise error

    built_once(lambda: extract(tiny("bert"), task="cloze", limit=6))
    monkeypatch.setattr("discourse_probe.extraction.encoder.load_weights", fail)
    for table in ("held_table", "StreamedTable"):
        monkeypatch.setattr(f"discourse_probe.probing.solvers.on_tensors.{table}", fail)
    for command in (lambda: extract(tiny("bert"), task="nsp", limit=1), lambda: probe(jobs=1)):
        with pytest.raises(DprobeError, match=message):
            command()


def test_cudnn_attention_is_off_while_the_model_runs(tiny, monkeypatch):
    monkeypatch.setenv("DPROBE_ONEDNN", "0")  # for padded batches, as on a GPU
    model, _, encoder, batches = loaded(tiny("llama"))
    seen = []
    model.register_forward_pre_hook(lambda *_: seen.append(torch.backends.cuda.cudnn_sdp_enabled()))
    list(encoder.encode(batches, [1], ["mean"], None))
    assert (set(seen), torch.backends.cuda.cudnn_sdp_enabled()) == ({False}, True)


def test_models_are_loaded_without_hub_kernels(tiny, monkeypatch):
    asked = []
    monkeypatch.setattr(
        transformers.PreTrainedModel, "set_use_kernels", lambda _, use, *rest: asked.append(use)
    )
    loaded(tiny("llama"))
    assert asked == [False]


def test_a_large_batch_is_cut_to_the_size_of_a_shard(tiny, monkeypatch):
    monkeypatch.setitem(placement.TOKEN_BUDGETS, "cpu", 2**16)
    monkeypatch.setattr("discourse_probe.extraction.batching.OUTPUT_BYTES", 100_000)
    monkeypatch.setattr("discourse_probe.store.writer.SHARD_BYTES", 100_000)
    extract(tiny("bert"), task="segmentation", device="cpu")
    features = [2 * 16 * 4 * sum(open_shard(path).counts) for path in Path("cache").rglob("*.h5")]
    assert max(features) <= 100_000 < sum(features) / 5


def test_workers_give_their_gpu_memory_back(tiny, monkeypatch):
    extract(tiny("bert"), task="cloze", limit=6)
    released = []
    monkeypatch.setattr("discourse_probe.probing.worker.release_gpu_memory", released.append)
    probe(epochs=1, jobs=1, device="cpu")
    assert released == ["cpu"]
    monkeypatch.setattr(local, "weakest_gpu", lambda _: Gpu(1000, bf16=True))
    monkeypatch.setattr(local, "_in_worker", lambda task, place: os.getpid())  # which spares them torch
    with local.Processes(("cuda",), 2, 2) as workers:
        processes = set(workers.run([print] * 4))
    assert not any(map(psutil.pid_exists, processes))
