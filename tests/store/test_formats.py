"""Format 1, on the files that the first release wrote. Those never change."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import discourse_probe as dp
from discourse_probe.prediction.choosing import chosen_probe
from tests.processes import contents

ROOT = Path(__file__).parents[2]
AS_STORED = {"epochs": 2, "seeds": 1, "jobs": 1, "layers": 1}


@pytest.fixture
def expected():
    shutil.copytree(ROOT / "tests/fixtures/format-1", ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


def test_an_old_cache_opens_whole(expected):
    assert not dp.verify_cache()
    assert [record["status"] for record in dp.list_cache()] == ["complete"] * 4
    assert [
        (record["train"], record["licence"]) for record in dp.list_data() if record["data"] == "mine"
    ] == [(6, "MIT")] * 4
    for task, features in expected["features"].items():
        assert dp.load_features("tiny", task, split="dev", layer=1).tolist() == features


@pytest.mark.parametrize("results", ["results", "trained again"])
def test_old_results_are_reused_and_come_out_the_same(results, expected):
    before = contents("results")
    probed = dp.probe(results=results, **AS_STORED)
    assert [[r.task, r.layer, r.dev, r.test, r.predictions(), r.signature] for r in probed] == expected[
        "results"
    ]
    assert {
        path: raw for path, raw in contents("results").items() if "surface.json" not in str(path)
    } == before
    assert chosen_probe(Path("results/tiny/mine/connective")).weights["weight"].shape[1] == 8


def test_damage_to_a_shard_without_a_seal_is_found(expected):
    shard = next(Path("cache").rglob("*.h5"))
    raw = bytearray(shard.read_bytes())
    with h5py.File(shard) as file:
        raw[next(iter(file["layers/1"].values())).id.get_offset()] ^= 1
    shard.write_bytes(raw)
    assert dp.verify_cache() == [{"path": str(shard), "problem": "layer 1 does not match its digest"}]


@pytest.mark.parametrize(
    "pattern",
    [
        "cache/datasets/*/*/about.json",
        "cache/catalog/*",
        "cache/snapshots/*",
        "cache/features/*/manifest.json",
        "results/*/*/*/*/experiment.json",
        "results/*/*/*/*/layer-01-seed-1.json",
    ],
)
def test_a_newer_version_is_refused_and_left_alone(pattern, expected):
    newer = {
        path: path.read_bytes().replace(b'"format": 1', b'"format": 99') for path in Path().glob(pattern)
    }
    for path, text in newer.items():
        path.write_bytes(text)
    with pytest.raises(dp.DprobeError, match=r"format version 99.*Upgrade dprobe"):
        dp.verify_cache() if "snapshots" in pattern else dp.probe(**AS_STORED)
    assert all(path.read_bytes() == text for path, text in newer.items())


def test_a_new_shard_is_sealed_as_specified(tiny):
    dp.extract(tiny("bert"), task="cloze", limit=2)
    body, _, seal = next(Path("cache").rglob("*.h5")).read_bytes().rpartition(b"\ndprobe-sha256 ")
    assert seal.decode() == hashlib.sha256(body).hexdigest()


def test_the_specifications_example_reads_old_and_new(expected, tiny):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/specification.md").read_text(), re.DOTALL)
    exec(code, names := {})
    old, _ = names["read_pairs"]("cache", "tiny", "mine", "connective", "dev", 1)
    assert old.tolist() == expected["features"]["connective"]
    dp.extract(f"bert={tiny('bert')}", data="mine", task="connective")
    new, labels = names["read_pairs"]("cache", "bert", "mine", "connective", "train", 2)
    np.testing.assert_array_equal(new, dp.load_features("bert", "connective", layer=2))
    assert labels == [example["label"] for example in dp.load_examples("bert", "connective")]
