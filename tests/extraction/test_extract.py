"""What is encoded, and what is not encoded again."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from discourse_probe import DprobeError, add_data, extract, load_examples, load_features, probe
from discourse_probe.extraction import dispatch, encoder
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.store import writer
from tests.processes import Child
from tests.rows import sample_rows, write_splits
from tests.tiny import make_model


@pytest.fixture
def rows():
    return sample_rows("connective", 20)


@pytest.fixture
def data(tmp_path, rows):
    return write_splits(tmp_path / "pairs", rows)


def encoded(*args, **options):
    return [record.encoded for record in extract(*args, **options)]


def forbid_weights(monkeypatch):
    monkeypatch.setattr(encoder, "load_weights", lambda *_: pytest.fail("the weights were loaded"))


def test_a_second_run_encodes_nothing_and_loads_no_weights(tiny, data, monkeypatch):
    [first] = extract(tiny("bert"), data=data)
    assert first.encoded == 60
    assert first.bytes == sum(path.stat().st_size for path in Path("cache").rglob("*.h5"))
    forbid_weights(monkeypatch)
    [again] = extract(tiny("bert"), data=data, device="cpu")
    assert (again.encoded, again.tokens, again.bytes) == (0, 0, 0)


def test_other_names_paths_and_labels_share_the_features(tiny, data, rows, tmp_path, monkeypatch):
    extract(tiny("bert"), data=data)
    forbid_weights(monkeypatch)
    relabelled = {split: [{**row, "label": row["label"][0]} for row in rows[split]] for split in rows}
    copy = shutil.copytree(tiny("bert"), tmp_path / "copy")
    assert encoded(f"other={copy}", data=write_splits(tmp_path / "moved", relabelled)) == [0]


def test_nuclearity_and_relation_share_their_features(tiny):
    assert encoded(tiny("bert"), task=["nuclearity", "relation"], limit=10) == [30, 0]


def test_only_new_examples_are_encoded(tiny, data, rows):
    assert encoded(tiny("bert"), data=data, limit=5) == [15]
    few = load_examples(tiny("bert"), "pair")
    assert encoded(tiny("bert"), data=data, limit=12) == [21]
    assert all(example in load_examples(tiny("bert"), "pair") for example in few)
    assert encoded(tiny("bert"), data=data) == [24]
    assert load_examples(tiny("bert"), "pair", limit=5) == few
    rows["train"][3]["left"] = "An edited text"
    assert encoded(tiny("bert"), data=write_splits(data, rows)) == [1]


def test_more_layers_add_shards_and_change_none(tiny, data):
    extract(tiny("bert"), data=data, layers="1")
    before = {path: path.read_bytes() for path in Path("cache").rglob("*.h5")}
    with pytest.raises(
        DprobeError, match=r"only layers 1 were extracted. Run:\n  dprobe extract .* --layers 2"
    ):
        load_features(tiny("bert"), "pair", layer=2)
    extract(tiny("bert"), data=data, layers="1-2")
    assert len(list(Path("cache").rglob("*.h5"))) == 2
    assert all(path.read_bytes() == raw for path, raw in before.items())
    assert {result.layer for result in probe(seeds=1, epochs=1, jobs=1)} == {1, 2}


def test_other_weights_in_the_same_folder_are_a_miss(tiny, data, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    extract("model", data=data)
    before = load_features("model", "pair", layer=1)
    make_model("bert", seed=1).save_pretrained(folder)
    with pytest.raises(DprobeError, match="model has changed since they were extracted"):
        load_features("model", "pair", layer=1)
    [new] = extract("./model/", data=data)
    assert (new.model, new.encoded) == ("model", 60)
    assert abs(load_features("model", "pair", layer=1) - before).max() > 0.1


def test_the_cached_precision_is_the_default(tiny, data):
    extract(tiny("bert"), data=data, precision="bf16")
    [again] = extract(tiny("bert"), data=data)
    assert (again.precision, again.encoded) == ("bf16", 0)


def test_ctrl_c_keeps_what_was_encoded(tiny, monkeypatch):
    real, seen = Encoder.pool, []

    def interrupted(self, batch, *args):
        if len(seen) == 4:
            raise KeyboardInterrupt
        seen.append(batch.tokens)
        return real(self, batch, *args)

    [whole] = extract(tiny("gpt2"), task="cloze", cache="whole", device="cpu")
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "pool", interrupted)
        with pytest.raises(KeyboardInterrupt):
            extract(tiny("gpt2"), task="cloze", device="cpu")
    with pytest.raises(DprobeError, match="did not finish"):
        probe()
    [rest] = extract(tiny("gpt2"), task="cloze")
    assert rest.tokens == whole.tokens - sum(seen[1:])  # the first batch was the timing trial


def test_a_killed_run_resumes(tiny):
    def killed_in_the_third_shard():
        real = os.fsync

        def fsync(file):
            if len(list(Path("cache").rglob("*.h5"))) == 2:
                os.kill(os.getpid(), signal.SIGKILL)
            real(file)

        writer.SHARD_BYTES, os.fsync = 1, fsync
        extract(model, task="cloze", device="cpu")

    model = tiny("gpt2")
    killed = Child(killed_in_the_third_shard)
    assert (killed.answer(), killed.process.exitcode) == (None, -signal.SIGKILL)
    [whole] = extract(tiny("gpt2"), task="cloze", cache="whole")
    [rest] = extract(tiny("gpt2"), task="cloze")
    assert whole.tokens - 2 * 2048 <= rest.tokens < whole.tokens - 512
    resumed, undisturbed = (
        load_features(tiny("gpt2"), "cloze", layer=3, cache=c) for c in ("cache", "whole")
    )
    np.testing.assert_allclose(resumed, undisturbed, rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"x")])
def test_a_lost_shard_is_named_and_made_again(damage, tiny, data):
    extract(tiny("bert"), data=data)
    before = load_features(tiny("bert"), "pair", layer=1)
    shard = next(Path("cache").rglob("*.h5"))
    damage(shard)
    with pytest.raises(DprobeError, match=shard.name):
        probe()
    assert encoded(tiny("bert"), data=data) == [60]
    np.testing.assert_array_equal(load_features(tiny("bert"), "pair", layer=1), before)


def test_a_large_job_asks_first(tiny, data, monkeypatch, capsys):
    monkeypatch.setattr(dispatch, "LARGE_BYTES", 1)
    with pytest.raises(DprobeError, match="Stopped before encoding"):
        extract(tiny("bert"), data=data, confirm=lambda _: False)
    assert "about 23 kB on disk" in capsys.readouterr().err  # 60 rows, 4 layers, 3 vectors of 16 float16
    assert encoded(tiny("bert"), data=data, confirm=lambda _: True) == [60]


def test_two_folders_of_one_name_stay_apart(tiny, rows, tmp_path):
    first = write_splits(tmp_path / "a" / "data", rows)
    second = write_splits(tmp_path / "b" / "data", sample_rows("relation", 7))
    assert [record.data for record in extract(tiny("bert"), data=[first, second])] == ["data", "b-data"]
    assert [len(load_features(tiny("bert"), "pair", data=path, layer=0)) for path in (first, second)] == [
        20,
        7,
    ]
    with pytest.raises(DprobeError, match=r"(?s)Choose one.*data='b-data'.*data='data'"):
        load_features(tiny("bert"), "pair", layer=0)


def test_without_data_the_added_datasets_of_the_language_are_used(tiny, data):
    add_data("english", data)
    add_data("german", data, lang="de")
    used = [{r.data for r in extract(tiny("bert"), lang=lang, limit=1)} for lang in (None, "de", "es")]
    assert used == [{"english"}, {"german"}, {"sample"}]
    extract(tiny("bert"), data=["english", "german"], jobs=1)
    assert {result.data for result in probe(lang="de", seeds=1, epochs=1, jobs=1)} == {"german"}


def test_names_cannot_leave_the_cache(tiny, data, tmp_path):
    extract(f"../../up={tiny('bert')}", data=data, cache="deep/in/cache")
    probe(cache="deep/in/cache", results="deep/in/results", seeds=1, epochs=1, jobs=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["deep", "pairs"]
    assert sorted(path.name for path in tmp_path.glob("deep/**/up*") if path.is_dir()) == ["up"]
    assert Path("deep/in/results/up").is_dir()
