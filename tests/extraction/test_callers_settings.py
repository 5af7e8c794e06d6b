"""What a caller has set in torch stays out of the numbers, and is still set afterwards."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch

from discourse_probe import extract, finetune, load_features, predict, probe
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.extraction.host_copy import HostCopy
from tests.rows import sample_rows

PAIRS = {"task": "nuclearity", "limit": 12}
QUICK = {"seeds": 1, "epochs": 2, "jobs": 1, "layers": 1}


@contextmanager
def switched(getter, setter, value):
    before = getter()
    setter(value)
    try:
        yield
        assert getter() == value
    finally:
        setter(before)


@contextmanager
def other_defaults():
    with switched(torch.get_default_dtype, torch.set_default_dtype, torch.float64), torch.device("meta"):
        yield


def precision_of(backend, value):
    return switched(lambda: backend.fp32_precision, partial(setattr, backend, "fp32_precision"), value)


MATMUL_SETTINGS = {
    "overall": partial(
        switched, torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "medium"
    ),
    "one operation": partial(precision_of, torch.backends.mkldnn.matmul, "bf16"),
    "all backends": partial(precision_of, torch.backends, "tf32"),
}
SETTINGS = {
    "autocast": partial(torch.autocast, "cpu", dtype=torch.bfloat16),
    "dtype and device": other_defaults,
    "inference": torch.inference_mode,
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_every_stage_gives_its_usual_numbers(setting, tiny, built_once):
    model, rows = tiny("llama"), sample_rows("nuclearity", 4)["test"]

    def outcome(folder):
        places = {"cache": f"{folder}/cache", **PAIRS}
        extract(model, **places)
        [probed] = probe(model, save_probe=True, results=f"{folder}/results", **places, **QUICK)
        [tuned] = finetune(model, lr=0.01, results=f"{folder}/results", **places, **QUICK)
        features = load_features(model, all_layers=True, **places)
        return features.tolist(), predict(probed.probe_file, rows), tuned.predictions()

    expected = built_once(lambda: outcome("usual"))
    with SETTINGS[setting]():
        assert outcome("changed") == expected


@pytest.mark.parametrize("setting", MATMUL_SETTINGS)
def test_products_are_in_full_precision(setting, tiny, monkeypatch, built_once):
    """Only some processors round the products, so this also asks torch what it would do."""
    precisions, pool = set(), Encoder.pool

    def noting_pool(*arguments):
        precisions.update(switch.fp32_precision for switch in switches)
        return pool(*arguments)

    switches = (torch.backends.mkldnn.matmul, torch.backends.cuda.matmul)
    for switch in switches:
        switch.fp32_precision = "none"  # as in a fresh process
    built_once(lambda: extract(tiny("llama"), cache="usual", **PAIRS))
    monkeypatch.setattr(Encoder, "pool", noting_pool)
    with MATMUL_SETTINGS[setting]():
        extract(tiny("llama"), **PAIRS)
    assert precisions <= {"ieee", "none"}
    assert {switch.fp32_precision for switch in switches} <= {"ieee", "none"}
    expected = load_features(tiny("llama"), all_layers=True, cache="usual", **PAIRS)
    np.testing.assert_array_equal(load_features(tiny("llama"), all_layers=True, **PAIRS), expected)


class OnAppleGpu(torch.Tensor):
    """Is not on CUDA, and yet must be copied to the host before NumPy can read it."""

    def numpy(self):
        raise TypeError("can't convert mps:0 device type tensor to numpy")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def test_features_come_back_from_an_apple_gpu():
    values = {(0, "mean"): [[1.0, 2.0]], (1, "mean"): [[1e6, 2.0]]}
    copy = HostCopy({key: torch.tensor(rows).as_subclass(OnAppleGpu) for key, rows in values.items()})
    assert {key: array.tolist() for key, array in copy.result().items()} == values
