"""The tasks ``text``, ``tags`` and regression, from rows to reports and predictions."""

import random
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from scipy import stats

import discourse_probe as dp
from tests.planted_cache import WORDS
from tests.rows import write_splits

QUICK = {"epochs": 15, "lr": 0.05, "seeds": 1, "jobs": 1, "dropout": 0, "batch_size": 16, "layers": [0, 1]}


def splits_of(row):
    rng = random.Random(0)
    return {
        split: [row(rng) for _ in range(size)] for split, size in (("train", 120), ("dev", 30), ("test", 40))
    }


def text_row(rng):
    label = rng.randrange(2)
    return {"text": " ".join([WORDS[label]] * 4 + rng.choices(WORDS[2:], k=2)), "label": "ab"[label]}


def rated_row(rng):
    rating = rng.randrange(7)
    text = " ".join(["the"] * rating + ["and"] * (6 - rating))
    return {"text": text, "label": 1000 + 50 * rating + rng.random()}


def rated_pair_row(rng):
    row = rated_row(rng)
    return {"left": row["text"], "right": " ".join(rng.choices(WORDS, k=3)), "label": row["label"]}


def tagged_row(rng):
    phrases = rng.choices(["but", "the", "he", "it", "for that"], k=rng.randint(2, 5))
    tags = {"but": "B-Conn", "for": "B-Conn", "that": "I-Conn"}
    tokens = " ".join(phrases).split()
    return {"tokens": tokens, "tags": [tags.get(token, "O") for token in tokens]}


@pytest.mark.parametrize(
    ("row", "regression", "metric", "baseline"),
    [
        (text_row, False, "accuracy", "majority"),
        (rated_row, True, "spearman", "chance"),
        (rated_pair_row, True, "spearman", "chance"),
        (tagged_row, False, "span_f1", "majority"),
    ],
)
def test_a_task_is_learned_and_has_all_its_evidence(row, regression, metric, baseline, tiny):
    splits = splits_of(row)
    dp.extract(tiny("bert"), data=splits, regression=regression, layers=[0, 1])
    results = dp.probe(control=True, mdl=True, save_probe=True, **QUICK)
    [best] = [result for result in results if result.best]
    low, high = best.intervals["test"][metric]
    assert (best.metric, best.test > 0.9, low <= best.test <= high) == (metric, True, True)
    assert best.baselines[baseline]["test"] < 0.7
    assert {"bag_of_words", "layer_0"} < set(best.baselines)
    assert best.control["selectivity"] == pytest.approx(best.test - best.control["test"])
    assert best.mdl is None if regression else best.mdl["compression"] > 1.5
    [comparison] = dp.compare(layers=[0, 1])
    assert comparison.difference == pytest.approx(results[0].test - results[1].test)

    answer = "tags" if "tags" in splits["test"][0] else "label"
    unlabelled = [{key: value for key, value in row.items() if key != answer} for row in splits["test"]]
    predicted = [record["prediction"] for record in dp.predict(best.probe_file, unlabelled)]
    assert predicted == (pytest.approx(best.predictions(), abs=0.5) if regression else best.predictions())
    if regression:
        gold = [row["label"] for row in splits["test"]]
        assert best.test == pytest.approx(stats.spearmanr(gold, best.predictions()).statistic)
        assert np.abs(np.subtract(predicted, gold)).mean() < np.std(gold) / 2


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "t5"])
def test_a_word_is_read_at_its_first_token(family, tiny):
    words = ["Nevertheless", ",", "it", "rained", "unbelievably"]
    dp.extract(
        tiny(family), data=write_splits(Path("t"), [{"tokens": words, "tags": list("BOOBI")}]), layers=1
    )
    tokenizer, model = (
        hf.AutoTokenizer.from_pretrained(tiny(family)),
        hf.AutoModel.from_pretrained(tiny(family)),
    )
    text = " ".join(words)
    encoded = tokenizer(text, return_tensors="pt")
    with torch.no_grad():
        body = model.encoder if family == "t5" else model
        states = body(encoded["input_ids"], output_hidden_states=True).hidden_states[1][0]
    firsts = [encoded.char_to_token(text.index(word)) for word in words]
    assert firsts[-1] - firsts[0] > len(words) - 1  # some words have several tokens
    np.testing.assert_allclose(
        dp.load_features(tiny(family), "tags", layer=1), states[firsts], atol=5e-3, rtol=2e-3
    )


def test_words_that_the_tokenizer_drops_are_still_scored(tiny):
    splits = splits_of(tagged_row)
    for rows in splits.values():
        rows[:2] = [
            {"tokens": ["\u200b"], "tags": ["B-Conn"]},
            {"tokens": ["but", "\u200b"], "tags": ["O", "O"]},
        ]
    dp.extract(tiny("bert"), data=splits, layers=[0, 1])
    predictions = dp.probe(control=True, mdl=True, **QUICK | {"epochs": 1})[0].predictions()
    assert list(map(len, predictions)) == [len(row["tags"]) for row in splits["test"]]
    assert predictions[0] == ["O"]


@pytest.mark.parametrize(("row", "regression"), [(rated_row, True), (tagged_row, False)])
def test_they_can_be_fine_tuned(row, regression, tiny):
    options = {"layers": 1, "seeds": 1, "epochs": 3, "lr": 0.02, "batch_size": 8, "dropout": 0}
    [result] = dp.finetune(tiny("bert"), data=splits_of(row), regression=regression, **options)
    assert result.test > 0.8
