"""What each release stored opens whole and is reused. The fixtures were written by those releases, and never change.

``release-2`` has its model, from ``tests/tiny.py``. Its ``expected.json`` has the calls that were made, and what they
returned. ``format-2`` is a cache of that model, with one entry that a reader of format 1 would misread.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.files import versions

FIXTURES = Path(__file__).parents[1] / "fixtures"
SECOND = json.loads((FIXTURES / "release-2/expected.json").read_text())
CORRECTED = {"erasure": "random-layer-01-seed-1.json", "code": "mdl-layer-01-seed-1.json"}
"""The evidence whose method has been corrected since, which alone is made again."""


def unpack(fixture):
    """Copy a fixture here. Returns a function that names the shards and probes that have been written since."""
    shutil.copytree(FIXTURES / fixture, ".", dirs_exist_ok=True)
    for path in Path().rglob("*"):
        os.utime(path, (1, 1))

    def written():
        paths = [*Path("cache").rglob("*.h5"), *Path("results").rglob("*-seed-*")]
        return [path.name for path in paths if path.stat().st_mtime > 1]

    return written


def stored_results():
    return [result for result in dp.load_results() if result.layer == 1]


def summary(result):
    scores = {name: getattr(result, name) for name in ("layer", "dev", "test", "signature")}
    return {**scores, "predictions": result.predictions()}


def test_the_first_releases_results_open_and_are_not_trained_again():
    written = unpack("format-1")
    expected = json.loads(Path("expected.json").read_text())["results"]
    for results in (stored_results(), dp.probe(epochs=2, seeds=1, jobs=1, layers=1)):
        assert [[r.task, r.layer, r.dev, r.test, r.predictions(), r.signature] for r in results] == expected
    assert not written()


def test_the_second_releases_cache_opens_whole_and_nothing_is_encoded_again():
    written = unpack("release-2")
    assert not dp.verify_cache()
    assert [record["status"] for record in dp.list_cache()] == ["complete"] * 4
    for _ in ("as it was stored", "after extract has examined it"):
        for keywords, features in SECOND["features"]:
            assert dp.load_features("tiny", "pair", split="dev", layer=1, **keywords).tolist() == features
        for keywords in SECOND["extractions"]:
            assert {done.encoded for done in dp.extract("tiny=./model", **keywords)} == {0}
    for call in SECOND["probes"].values():
        dp.probe(jobs=1, **call["keywords"])
    assert sorted(written()) == sorted(CORRECTED.values())


def test_the_second_releases_results_open_whole():
    written = unpack("release-2")
    results = stored_results()
    stored = list(map(summary, results))
    for call in SECOND["probes"].values():
        assert call["results"][0] in stored
    assert [result.control["selectivity"] for result in results if result.control] == [0.5]
    assert [result.mdl["bits"] for result in results if result.mdl] == [16]
    assert [result.erasure["random_test"] for result in results if result.erasure] == [1]
    assert not written()


@pytest.mark.parametrize("name", SECOND["probes"])
def test_the_second_releases_results_are_not_trained_again(name):
    written, call = unpack("release-2"), SECOND["probes"][name]
    assert list(map(summary, dp.probe(jobs=1, **call["keywords"]))) == call["results"]
    assert written() == ([CORRECTED[name]] if name in CORRECTED else [])


@pytest.mark.parametrize("name", ["saved", "saved in context"])
def test_the_second_releases_saved_probes_predict_what_they_did(name):
    unpack("release-2")
    call = SECOND["probes"][name]
    [result] = dp.probe(jobs=1, **call["keywords"])
    folder = Path("cache/datasets/mine/pair")
    texts = {row["document"]: row["text"] for row in map(json.loads, read_lines(folder / "documents.jsonl"))}
    rows = []
    for row in map(json.loads, read_lines(folder / "test.jsonl")):
        left, right = row["place"]["spans"]
        rows.append({"text": texts[row["place"]["document"]], "left_span": left, "right_span": right})
    records = dp.predict(result.probe_file, rows, model="./model")
    assert [record["prediction"] for record in records] == call["results"][0]["predictions"]


def test_format_2_opens_whole_and_an_older_dprobe_refuses_it(monkeypatch):
    written = unpack("format-2")
    expected = json.loads(Path("expected.json").read_text())
    assert not dp.verify_cache()
    assert dp.load_features("tiny", "pair", split="dev", layer=1).tolist() == expected["features"]
    assert dp.extract(f"tiny={FIXTURES}/release-2/model", **expected["keywords"])[0].encoded == 0
    assert not written()
    monkeypatch.setattr(versions, "NEWEST_FORMAT", 1)
    with pytest.raises(dp.DprobeError, match=r"format version 2.*Upgrade dprobe"):
        dp.probe()


def test_only_an_entry_that_an_older_dprobe_would_misread_has_format_2(tiny):
    def formats():
        return sorted(json.loads(read_lines(path)[0])["format"] for path in Path("cache").glob("*/*.jsonl"))

    options = {"task": "nuclearity", "limit": 2, "layers": 1}
    dp.extract(tiny("llama"), context="document", **options)
    assert formats() == [1, 1]
    dp.extract(tiny("llama"), context="document", template="{left} {right}", **options)
    dp.extract(tiny("llama"), template="{left} {right}", **options)
    assert formats() == [1, 1, 1, 2]
    dp.extract(
        tiny("llama"), pooling="edges", **options
    )  # a text may begin with a bare space, which is passed over
    assert formats() == [1, 1, 1, 2, 2]


def test_a_dataset_that_keeps_its_original_labels_has_format_2(tiny):
    rows = [{"text": f"Day {day}.", "label": "xy"[day % 2]} for day in range(20)]
    dp.add_data("plain", rows)
    dp.add_data("mapped", rows, labels={"x": "a", "y": "b"})
    dp.extract(tiny("bert"), layers=1)
    for name, version in (("plain", 1), ("mapped", 2)):
        [snapshot] = Path("cache/snapshots").glob(f"{name}-*")
        assert json.loads(read_lines(snapshot)[0])["format"] == version
        assert json.loads(Path(f"cache/datasets/{name}/text/about.json").read_text())["format"] == version


def read_lines(path):
    return path.read_text().splitlines()
