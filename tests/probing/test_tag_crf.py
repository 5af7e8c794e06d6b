"""The CRF on tags, through the public functions."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import discourse_probe as dp
from discourse_probe.store.saved_probes import load_probe, save_probe
from tests.planted_cache import WORDS

QUICK = {"epochs": 3, "lr": 0.05, "seeds": 1, "jobs": 1}


def tagged_rows(count, seed):
    """After the word "the" two tags take turns, which no word shows by itself."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        before, after = (rng.choices(WORDS[1:], k=rng.randint(2, 6)) for _ in range(2))
        tags = ["before"] * len(before) + ["the"] + [("odd", "even")[n % 2] for n in range(len(after))]
        rows.append({"tokens": [*before, "the", *after], "tags": tags})
    return rows


ROWS = {"train": tagged_rows(64, 0), "dev": tagged_rows(16, 1), "test": tagged_rows(16, 2)}
ROWS["train"][0]["tags"][0] = "once"
ROWS["dev"][0]["tags"][0] = "unseen"


@pytest.fixture(autouse=True)
def _extracted(tiny, built_once, _own_folder):
    built_once(lambda: dp.extract(tiny("bert"), data=ROWS, task="tags", layers="0-1"))


def test_it_learns_what_only_the_order_of_the_tags_tells_with_a_code_a_control_and_folds(monkeypatch):
    monkeypatch.setattr("discourse_probe.probing.mdl._LEAST_STEPS", 1)  # for speed
    monkeypatch.setattr("discourse_probe.probing.mdl._PERCENTAGES", (10, 50, 100))
    linear, crf = dp.probe(probe=["linear", "crf"], layers=0, control=True, mdl=True, folds=2, **QUICK)
    assert linear.test < 0.8 < 0.9 < crf.test
    assert crf.mdl["uniform_bits"] == linear.mdl["uniform_bits"]
    assert crf.mdl["compression"] > linear.mdl["compression"] > 1
    assert crf.control["selectivity"] > 0


def probabilities(records):
    return np.array(
        [
            [word.get(tag, 0) for tag in ("before", "the", "odd", "even", "once")]
            for record in records
            for word in record["probabilities"]
        ]
    )


def test_a_saved_mix_repeats_its_tags_and_gives_their_marginals():
    *_, result = dp.probe(probe="crf", mix=True, save_probe=True, **QUICK)
    records = dp.predict(result.probe_file, ROWS["test"])
    assert [record["prediction"] for record in records] == result.predictions()
    likeliest = [max(word, key=word.get) for record in records for word in record["probabilities"]]
    assert np.mean(np.equal(likeliest, np.concatenate(result.predictions()))) > 0.9


def test_test_folds_average_their_marginals():
    [result] = dp.probe(probe="crf", layers=0, test_folds=2, save_probe=True, **QUICK)
    saved, by_fold = load_probe(Path(result.probe_file)), []
    for labels, arrays in saved.folds():
        save_probe(Path("fold"), replace(saved, labels=labels, weights=arrays, fold_labels=None))
        by_fold.append(probabilities(dp.predict("fold", ROWS["test"])))
    assert saved.fold_labels[0] != saved.fold_labels[1]
    records = dp.predict(result.probe_file, ROWS["test"])
    np.testing.assert_allclose(probabilities(records), np.mean(by_fold, axis=0), atol=1e-5)
    for record in records:
        assert record["prediction"] == [max(word, key=word.get) for word in record["probabilities"]]
