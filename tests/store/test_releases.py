"""What each release stored opens whole and is reused. The fixtures were written by those releases, and never change.

``release-2`` has its model, from ``tests/tiny.py``. Its ``expected.json`` has the calls that were made, and what they
returned.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

import discourse_probe as dp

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


def read_lines(path):
    return path.read_text().splitlines()
