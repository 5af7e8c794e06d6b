"""Attributes, maps of labels and erasure, on features that are planted."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser

import discourse_probe as dp
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.probing.erasure import ErasedLayer, concept_matrix, fit_eraser
from discourse_probe.store.layers import Layer
from tests.planted_cache import pair_rows, plant

RIDGE = {"probe": "ridge", "layers": 1, "jobs": 1}


class InMemory(Layer):
    def __init__(self, vectors):
        self.vectors, self.shape, self.dtype = vectors, vectors.shape, vectors.dtype

    def blocks(self):
        yield np.arange(len(self.vectors)), self.vectors

    def take(self, places):
        return self.vectors[places]


def attributed_rows():
    """``cue`` says what the planted signal says, and the others are unrelated to it."""
    rows = pair_rows((300, 90, 240))
    for split_rows in rows.values():
        for number, row in enumerate(split_rows):
            row |= {
                "cue": row["left"].split()[0],
                "genre": ("news", "bio")[number // 3 % 2],
                "rank": number % 5,
            }
    return rows


@pytest.fixture
def planted(built_once, tiny, tokenizer_of, monkeypatch):
    built_once(lambda: plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 3, 1, 0], attributed_rows()))
    monkeypatch.setattr(Encoder, "pool", None)  # nothing here may encode


def test_each_group_has_the_score_of_its_own_predictions_and_its_own_majority(planted):
    [result] = dp.probe(by="genre", **RIDGE | {"layers": 2})
    rows = attributed_rows()
    for genre, group in result.by["genre"].items():
        pairs = [
            (row["label"], said)
            for row, said in zip(rows["test"], result.predictions(), strict=True)
            if row["genre"] == genre
        ]
        [(majority, _)] = Counter(row["label"] for row in rows["train"] if row["genre"] == genre).most_common(
            1
        )
        assert group["examples"] == len(pairs) == 120
        assert group["test"] == pytest.approx(np.mean([gold == said for gold, said in pairs]))
        assert group["baseline"] == pytest.approx(np.mean([gold == majority for gold, _ in pairs]))
        assert group["interval"][0] < group["test"] < group["interval"][1]
    assert set(result.by["genre"]) == {"news", "bio"}


def test_groups_come_from_stored_predictions(planted, dprobe):
    [result] = dp.probe(**RIDGE)
    written = Path(result.path).stat().st_mtime_ns
    done = dprobe("probe", "--probe", "ridge", "--layers", 1, "--by", "genre")
    assert "Test accuracy by genre, at layer 1" in done.stdout
    assert Path(result.path).stat().st_mtime_ns == written
    assert sorted(dp.load_results(by="rank").to_pandas(by="rank").group) == list("01234")
    with pytest.raises(dp.DprobeError, match="no attribute 'topic'"):
        dp.load_results(by="topic")


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ("genre=news", lambda row: row["genre"] == "news"),
        ("rank!=0", lambda row: row["rank"] != 0),
        (["rank=1..3", "genre=bio"], lambda row: 1 <= row["rank"] <= 3 and row["genre"] == "bio"),
    ],
)
def test_where_selects_in_every_split(where, wanted, planted):
    [result] = dp.probe(where=where, **RIDGE)
    assert result.examples == {split: sum(map(wanted, rows)) for split, rows in attributed_rows().items()}


@pytest.mark.parametrize("text", ["x\tone\ny\tone\nz\ttwo\n", "\ufeffold,new\r\nX,one\r\ny,one\r\nz,two"])
def test_a_map_of_labels_merges_them(text, planted):
    Path("map.txt").write_bytes(text.encode())
    [result] = dp.probe(labels="map.txt", **RIDGE)
    gold = ["two" if row["label"] == "z" else "one" for row in attributed_rows()["test"]]
    assert result.test == pytest.approx(np.mean(np.array(gold) == result.predictions()))
    assert result.test > 0.9


def test_a_label_that_a_map_lacks_is_reported_and_one_may_be_left_out(planted):
    [result] = dp.probe(labels={"x": "one", "y": None}, **RIDGE)
    assert set(result.predictions()) == {"one", "z"}
    assert any("leaves out" in note for note in result.notes)
    assert any("has no label for" in note and "'z'" in note for note in result.notes)


def test_erasing_what_carries_the_signal_leaves_chance_and_erasing_another_does_not(planted):
    [whole] = dp.probe(**RIDGE)
    [without_cue], [without_genre] = (dp.probe(erase=name, **RIDGE) for name in ("cue", "genre"))
    assert whole.test > 0.9
    assert without_cue.test < 0.45
    assert without_cue.erasure["rank"] == 2
    assert without_cue.erasure["random_test"] > 0.8
    assert without_genre.test > 0.88
    [comparison] = dp.compare(erase=["none", "cue"])
    assert comparison.difference == pytest.approx(whole.test - without_cue.test)
    [table] = [table for table in dp.report().tables if table["section"] == "Erasure"]
    assert f"{without_cue.test}" in Path(table["files"][0]).read_text()


def test_the_eraser_is_that_of_the_concept_erasure_package():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=400)
    features = (
        rng.normal(size=(400, 12)) @ rng.normal(size=(12, 12)) + rng.normal(size=(3, 12))[classes]
    ).astype(np.float32)
    layer, train = InMemory(features), np.arange(300)
    eraser = fit_eraser(
        layer, 1, train, concept_matrix([f"c{number}" for number in classes[train]]), shrinkage=0
    )
    reference = LeaceEraser.fit(
        torch.tensor(features[train]).double(),
        torch.eye(3).double()[classes[train]],
        shrinkage=False,
        constrain_cov_trace=False,
        svd_tol=1e-7,
    )
    erased = ErasedLayer(layer, 1, eraser).take(np.arange(400))
    np.testing.assert_allclose(erased, reference(torch.tensor(features).double()), atol=5e-3)


def test_results_without_attributes_are_reused_and_gain_them(planted):
    [result] = dp.probe(**RIDGE)
    for name in ("attributes.json", "provenance.json"):
        Path(result.path).with_name(name).unlink()
    stored = Path(result.path).read_bytes()
    assert dp.load_results()[0].test == result.test
    [again] = dp.probe(by="genre", **RIDGE)
    assert Path(again.path).read_bytes() == stored
    assert json.loads(stored)["predictions"]["test"] == again.predictions()
    assert set(again.by["genre"]) == {"news", "bio"}
