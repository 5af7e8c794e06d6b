"""Damaged and stale features never give a score, and ``dprobe cache`` finds and removes what it should."""

import errno
import json
import os
import random
import shutil
import sys
import tracemalloc
from pathlib import Path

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
from discourse_probe.store import writer
from discourse_probe.store.claims import Claims
from discourse_probe.store.features import FeatureSet
from discourse_probe.store.shards import open_shard
from tests.processes import Child, contents
from tests.rows import sample_rows, write_splits
from tests.tiny import make_model

QUICK = {"epochs": 2, "seeds": 1, "jobs": 1}


@pytest.fixture
def encode(tiny, built_once):
    """Three shards."""

    def encode(**options):
        return extract(f"bert={tiny('bert')}", data="pairs", device="cpu", **options)[0]

    def build():
        write_splits(Path("pairs"), sample_rows("nuclearity", 15))
        for limit in (5, 10, None):
            encode(limit=limit)

    built_once(build)
    assert encode().encoded == 0  # which tells the cache where the files are now
    return encode


def shards():
    return sorted(Path("cache").rglob("*.h5"))


def flip(path, at):
    with path.open("r+b") as file:
        file.seek(at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 0x10]))


def features():
    return load_features("bert", "pair", layer=2)


@pytest.mark.parametrize("damage", ["truncated", "a byte short", "missing", "swapped", "flipped"])
def test_a_damaged_shard_is_named_everywhere_and_repaired_alone(damage, encode, dprobe):
    probe(**QUICK)
    before, (victim, other, sound) = features(), shards()
    lost = [victim, other] if damage == "swapped" else [victim]
    rows, untouched, raw = sum(len(open_shard(path).rows) for path in lost), sound.stat(), victim.read_bytes()
    if damage == "swapped":
        other.rename(victim)
        other.write_bytes(raw)
    elif damage == "flipped":
        flip(victim, len(raw) // 2)
    elif damage == "missing":
        victim.unlink()
    else:
        victim.write_bytes(raw[: len(raw) // 2 if damage == "truncated" else -1])
    for command in (features, lambda: probe(**QUICK)):
        with pytest.raises(DprobeError, match=victim.name):
            command()
    failed = dprobe("cache", "verify")
    assert failed.exit_code == 1
    assert [line.partition(":")[0] for line in failed.stdout.splitlines()] == list(map(str, lost))
    assert encode().encoded == rows
    assert (sound.stat().st_ino, sound.stat().st_mtime_ns) == (untouched.st_ino, untouched.st_mtime_ns)
    assert dprobe("cache", "verify").exit_code == 0
    np.testing.assert_allclose(features(), before, rtol=2e-3, atol=1e-3)


def test_a_flip_of_any_byte_is_found(encode):
    victim = shards()[0]
    size = victim.stat().st_size
    for at in (0, size - 1, size - 70, *random.Random(0).sample(range(size), 40)):
        flip(victim, at)
        assert [record["path"] for record in verify_cache()] == [str(victim)]
        with pytest.raises(DprobeError, match=victim.name):
            features()
        flip(victim, at)


def test_a_disk_that_changes_bytes_and_no_times(encode, monkeypatch):
    monkeypatch.setattr("discourse_probe.store.features.stamp", lambda path: [1])
    features()
    victim = shards()[0]
    flip(victim, open_shard(victim).array(2, "mean").offset)
    assert encode().encoded == 0  # a cache hit does not read the features
    with pytest.raises(DprobeError, match=f"{victim.name} is damaged: layer 2 does not match its digest"):
        probe(**QUICK)
    assert encode().encoded == 15


@pytest.mark.parametrize("pattern", ["catalog/*", "snapshots/*", "features/*/manifest.json"])
def test_a_damaged_record_is_named_and_costs_no_encoding(pattern, encode):
    [victim] = Path("cache").glob(pattern)
    flip(victim, victim.stat().st_size - 9)
    assert [record["path"] for record in verify_cache()] == [str(victim)]
    assert encode().encoded == 0
    assert not verify_cache()


@pytest.mark.parametrize("error", [OSError(errno.EIO, ""), OSError(errno.ETIMEDOUT, ""), MemoryError()])
def test_a_shard_that_cannot_be_read_just_now_is_not_replaced(error, encode, monkeypatch):
    def failing(*_):
        raise error

    before = shards()
    monkeypatch.setattr("discourse_probe.store.shards._hdf5", failing)
    with pytest.raises(DprobeError, match="Cannot read"):
        encode()
    assert shards() == before


def test_a_shard_that_another_run_has_repaired_stays(encode):
    victim = shards()[0]
    flip(victim, 100)
    slow = FeatureSet(victim.parent)
    flip(victim, 100)
    slow.prepare("bert", {})
    assert victim.exists()


def test_repairing_some_layers_does_not_make_an_entry_complete(encode):
    flip(shards()[0], 100)
    encode(layers=1)
    assert [record["status"] for record in list_cache()] == ["partial"]
    encode()
    assert [record["status"] for record in list_cache()] == ["complete"]


def test_verify_does_not_pass_on_nothing(encode):
    for options in ({"model": "typo"}, {"cache": "."}):
        with pytest.raises(DprobeError, match=r"no such features|no cache"):
            verify_cache(**options)


def test_an_old_claim_of_another_machine_does_not_stop_rm(encode):
    with Claims(shards()[0].parent).take(["row"]) as claim:  # alive, as far as its process number shows
        os.utime(claim.with_suffix(".lease"), (0, 0))
        assert len(remove_cached(model="bert")) == 1


def test_list(encode, tiny, dprobe):
    extract(f"gpt={tiny('gpt2')}", task="cloze", layers="1-2", limit=6)
    bert, gpt = json.loads(dprobe("cache", "list", "--json").stdout)
    assert bert["bytes"] + gpt["bytes"] == sum(path.stat().st_size for path in shards())
    assert (bert["model"], bert["data"], bert["task"], bert["layers"]) == (
        "bert",
        "pairs",
        "pair",
        [0, 1, 2, 3],
    )
    line = dprobe("cache", "list", "--task", "cloze").stdout.splitlines()[-1].split()
    assert line[:9] == [
        "gpt",
        gpt["commit"][:8],
        "sample",
        "cloze",
        "standard",
        "fp32",
        "1-2",
        "6",
        "complete",
    ]
    next(Path(bert["folder"]).glob("*.h5")).unlink()
    assert [record["status"] for record in list_cache()] == ["partial", "complete"]


def test_rm_asks_and_deletes_only_its_own_unshared_files(tiny, dprobe):
    add_data("mine", write_splits(Path("rows"), sample_rows("connective", 6)))
    extract(
        f"bert={tiny('bert')}", data=["sample", "mine"], task=["nuclearity", "relation", "pair"], limit=100
    )
    [folder] = Path("cache/features").iterdir()
    theirs = [folder / "notes.txt", folder / "mine.h5", Path("cache/catalog/notes.txt")]
    for path in theirs:
        path.write_text("mine")
    before = contents("cache")
    for words in ((), ("--model", "other", "--yes"), ("--task", "relation")):
        assert dprobe("cache", "rm", *words).exit_code == 1
        assert contents("cache") == before

    assert dprobe("cache", "rm", "--task", "relation", "--yes").exit_code == 0
    assert len(shards()) == sum(name.endswith(".h5") for name in before)
    before = contents("cache")
    done = dprobe("cache", "rm", "--data", "sample", "--yes")
    freed = sum(len(before[name]) for name in before.keys() - contents("cache").keys())
    assert f"This frees {freed / 1000:.0f} kB" in done.stderr
    assert not verify_cache()
    assert {result.data for result in probe(**QUICK)} == {"mine"}

    remove_cached(model="bert")
    left = {
        Path("cache", name) for name in contents("cache") if not name.startswith(("datasets", "checkpoints"))
    }
    assert left == set(theirs)
    assert extract(tiny("bert"), data="mine")[0].encoded == 18


def test_replaced_weights_are_named_listed_and_removed(tiny):
    shutil.copytree(tiny("bert"), "model")
    [old] = extract("model", task="cloze", limit=6)
    probe(**QUICK)
    make_model("bert", seed=1).save_pretrained("model")
    with pytest.raises(DprobeError, match="model has changed since they were extracted"):
        probe(**QUICK)
    [new] = extract("model", task="cloze", limit=6)
    assert new.encoded == 18
    assert {(r.commit, new.commit[:8] in r.signature) for r in probe(**QUICK)} == {(new.commit, True)}
    assert [(record["commit"], record["status"]) for record in list_cache()] == [
        (new.commit, "complete"),
        (old.commit, "unused"),
    ]
    assert [record["commit"] for record in remove_cached(unused=True)] == [old.commit]
    assert len(os.listdir("cache/features")) == 1
    assert not verify_cache()


@pytest.mark.parametrize(("protocol", "encoded"), [("standard", 0), ("paper-no-leak", 0), ("paper", 1)])
def test_new_boundaries_are_encoded_only_where_the_tokens_show_them(protocol, encoded, tiny):
    rows = sample_rows("segmentation", 6)
    options = {"data": write_splits(Path("data"), rows), "protocol": protocol}
    [first] = extract(tiny("roberta"), **options)
    assert bool(first.notes) == encoded
    before = probe(**QUICK)
    units = rows["test"][0]["units"]
    units[:2] = ["".join(units[:2])]
    write_splits(Path("data"), rows)
    assert extract(tiny("roberta"), **options)[0].encoded == encoded
    assert not {result.path for result in before} & {result.path for result in probe(**QUICK)}


def test_nothing_is_unpickled(encode):
    def main():
        lookups = []
        sys.addaudithook(lambda event, args: lookups.append(args) if event == "pickle.find_class" else None)
        probe(save_probe=True, **QUICK), features(), verify_cache(), list_cache(), encode()
        before = list(lookups)
        __import__("pickle").loads(b"cos\ngetcwd\n.")
        return before, lookups

    probe(save_probe=True, **QUICK)
    assert Child(main).answer() == ([], [("os", "getcwd")])


@pytest.mark.slow
def test_extraction_holds_no_more_features_for_more_data(tiny, tokenizer_of, monkeypatch):
    monkeypatch.setattr(writer, "SHARD_BYTES", 2**20)
    make_model("bert", hidden_size=256).save_pretrained("wide")
    tokenizer_of("wordpiece").save_pretrained("wide")
    extract("wide", task="cloze", limit=1, device="cpu")
    rows = [{"units": ["so", " the" * n + " and" + " of" * (200 - n)]} for n in range(200)]
    data = write_splits(Path("data"), {"train": rows[2:], "dev": rows[:1], "test": rows[1:2]})
    tracemalloc.start()
    [done] = extract("wide", data=data, device="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < done.bytes / 2
