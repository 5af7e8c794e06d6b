import h5py
import numpy as np
import pytest

from discourse_probe import DprobeError
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.files.versions import NEWEST_FORMAT
from discourse_probe.store.features import FeatureSet, set_folder
from discourse_probe.store.writer import ShardWriter

SETTINGS = {"commit": "abc"}


def vectors(row, layer):
    """Row n has n % 4 vectors, so some have none."""
    return np.random.default_rng([row, layer]).normal(size=(row % 4, 6)).astype(np.float16)


def add(features, rows, layers):
    with ShardWriter(features.folder) as writer:
        for row in rows:
            writer.add([f"{row:032}"], [row % 4], {(n, "tokens"): vectors(row, n) for n in layers})
    features.refresh(writer.shards)


@pytest.fixture
def shard(tmp_path):
    add(FeatureSet(set_folder(tmp_path, SETTINGS)), range(8), [0, 1])
    return next(tmp_path.glob("features/*/*.h5"))


def read_all(cache):
    features = FeatureSet(set_folder(cache, SETTINGS))
    return [
        features.layer([f"{row:032}" for row in range(8)], layer, get_pooling("tokens")).whole()
        for layer in (0, 1)
    ]


def test_rows_come_back_in_any_order_from_any_shards(tmp_path):
    features = FeatureSet(set_folder(tmp_path, SETTINGS))
    add(features, range(0, 20), [0, 1])
    add(features, range(15, 30), [1])
    add(features, range(20, 30), [0])
    rows = np.random.default_rng(0).integers(30, size=50).tolist()
    for layer in (0, 1):
        read = (
            FeatureSet(set_folder(tmp_path, SETTINGS))
            .layer([f"{row:032}" for row in rows], layer, get_pooling("tokens"))
            .whole()
        )
        np.testing.assert_array_equal(read, np.concatenate([vectors(row, layer) for row in rows]))
    assert features.missing_layers(f"{25:032}", [0, 1, 2]) == (2,)


def test_float16_and_float32_shards_read_together(tmp_path):
    features = FeatureSet(set_folder(tmp_path, SETTINGS))
    for row, value in (("a", 1.5), ("b", 1e6), ("c", 2.5)):
        with ShardWriter(features.folder) as writer:
            writer.add(
                [row], [1], {(0, "mean"): np.full((1, 1), value, dtype="f4" if value > 65504 else "f2")}
            )
    features.refresh()
    assert features.layer("abc", 0, get_pooling("mean")).whole().ravel().tolist() == [1.5, 1e6, 2.5]


def test_a_layer_is_one_contiguous_float16_array(shard):
    with h5py.File(shard) as file:
        layer = file["layers/1/tokens"]
        assert (layer.chunks, layer.dtype, layer.shape) == (None, np.float16, (12, 6))


@pytest.mark.parametrize("damage", ["flip", "truncate", "empty"])
def test_a_damaged_shard_is_refused_by_name(damage, shard, tmp_path):
    raw = bytearray(shard.read_bytes())
    raw[raw.index(vectors(3, 1).tobytes())] ^= 1
    shard.write_bytes({"flip": raw, "truncate": raw[: len(raw) // 2], "empty": b""}[damage])
    with pytest.raises(DprobeError, match=f"{shard.name} is damaged"):
        read_all(tmp_path)


def test_a_shard_of_another_model_is_refused(shard, tmp_path):
    other = FeatureSet(set_folder(tmp_path, {"commit": "other"}))
    other.folder.mkdir()
    shard.rename(other.folder / shard.name)
    with pytest.raises(DprobeError, match="do not match its name"):
        FeatureSet(set_folder(tmp_path, {"commit": "other"})).layer(
            [f"{1:032}"], 0, get_pooling("tokens")
        ).whole()


def test_a_newer_format_asks_for_an_upgrade(shard, tmp_path):
    with h5py.File(shard, "r+") as file:
        file.attrs["format"] = NEWEST_FORMAT + 1
    shard.write_bytes(shard.read_bytes().partition(b"\ndprobe-sha256")[0])
    with pytest.raises(DprobeError, match="Upgrade dprobe"):
        read_all(tmp_path)
