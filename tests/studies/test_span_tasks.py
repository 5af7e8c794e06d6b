"""Tasks of marked spans through the public functions, on states in which we choose what each layer knows."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import discourse_probe as dp
from discourse_probe.extraction.encoder import Encoder
from discourse_probe.tasks import TASKS
from discourse_probe.tasks.places import document_text
from discourse_probe.tasks.span_examples import REPEATS, marked_spans
from discourse_probe.tasks.span_excerpts import excerpt
from tests.planted_cache import WORDS
from tests.rows import write_splits

QUICK = {"probe": "ridge", "jobs": 1}
SIGNALS = [0, 0, 5, 0]
LENGTH = 12


def hidden_bits(ids):
    """A bit for each token of a text, which its words do not give away."""
    return np.random.default_rng(list(ids)).integers(2, size=len(ids))


def rows_for(tokenizer, label_of, span_count=1):
    """A row for each word of some random texts. ``label_of`` gets the words, their bits and the place of one."""
    rng, by_split = random.Random(0), {}
    for split, size in (("train", 24), ("dev", 8), ("test", 10)):
        by_split[split] = []
        for _ in range(size):
            words = rng.choices(WORDS, k=LENGTH)
            text, bits = " ".join(words), hidden_bits(tokenizer.convert_tokens_to_ids(words))
            starts = [len(" ".join([*words[:place], ""])) for place in range(LENGTH)]
            spans = [[start, start + len(word)] for start, word in zip(starts, words, strict=True)]
            for place in range(LENGTH):
                row = {"text": text, "spans": [spans[place], spans[0]][:span_count], "kind": "ab"[place % 2]}
                by_split[split].append({**row, "label": label_of(words, bits, place)})
    return by_split


def planted_pool(self, batch, layers, poolings, cls):
    [pooling], pooled = poolings, {}
    for layer in layers:
        states = []
        for row in batch.rows:
            ids = row.ids[1:-1].tolist()
            states.append(np.random.default_rng([layer, *ids]).normal(size=(len(ids), 16)))
            states[-1][:, 0] += SIGNALS[layer] * hidden_bits(ids)
        pooled[layer, pooling] = torch.from_numpy(np.concatenate(states)).float()
    return pooled


def hidden_label(words, bits, place):
    return "xy"[bits[place]]


@pytest.fixture
def model(tiny, tokenizer_of, built_once, monkeypatch):
    monkeypatch.setattr(Encoder, "pool", planted_pool)
    monkeypatch.setattr(Encoder, "tokens_per_second", lambda *_: 1e6)
    tokenizer = tokenizer_of("wordpiece")

    def build():
        repeated = rows_for(
            tokenizer, lambda words, _, place: "given" if words[place] in words[:place] else "new"
        )
        dp.add_data("repeated", **repeated, task="infstat")
        dp.add_data("planted", **rows_for(tokenizer, hidden_label))
        dp.add_data("pairs", **rows_for(tokenizer, hidden_label, span_count=2))
        dp.add_data(
            "numbers", **rows_for(tokenizer, lambda _, bits, place: bits[place] + place / 50), regression=True
        )
        dp.extract(tiny("bert"), data=["repeated", "planted", "numbers"])
        dp.extract(tiny("bert"), data="pairs", pooling="last")

    built_once(build)
    return tiny("bert")


def test_a_planted_signal_is_found_and_noise_is_not(model):
    results = dp.probe(data="planted", by=["kind", "length", "repeats"], **QUICK)
    [best] = [result for result in results if result.best]
    assert (best.layer, best.gain["significant"]) == (2, True)
    assert best.test > 0.95
    assert best.baselines["surface"]["test"] < 0.65
    assert set(best.by["repeats"]) == {"phrase", "nothing"}
    *_, noise = dp.probe(data="planted", layers=3, **QUICK)
    assert not noise.gain["significant"]


def test_words_that_have_occurred_before_are_a_rival(model):
    *_, result = dp.probe(data="repeated", layers=2, **QUICK)
    assert result.baselines["repetition"]["test"] == result.baselines["surface"]["test"] == 1
    assert (result.gain["against"], result.gain["significant"]) == ("repetition", False)


def test_the_rule_is_fitted_on_train_alone(model, tokenizer_of):
    rows = rows_for(tokenizer_of("wordpiece"), lambda words, _, place: "ab"[words[place] in words[:place]])
    rows["test"] = [{**row, "label": "ab"[row["label"] == "a"]} for row in rows["test"]]
    data = write_splits(Path("flipped"), rows)
    dp.extract(model, data=data, layers=2)
    *_, result = dp.probe(data=data, layers=2, **QUICK)
    assert (result.baselines["repetition"]["dev"], result.baselines["repetition"]["test"]) == (1, 0)


def test_two_spans_by_their_distance_and_a_saved_probe(model, tokenizer_of):
    *_, result = dp.probe(data="pairs", layers=2, by=["distance", "one_window"], save_probe=True, **QUICK)
    sizes = {group: scores["examples"] for group, scores in result.by["distance"].items()}
    assert sizes == {"0": 20, **{str(distance): 10 for distance in range(1, LENGTH - 1)}}
    assert list(result.by["one_window"]) == ["yes"]
    rows = rows_for(tokenizer_of("wordpiece"), hidden_label, span_count=2)["test"]
    answers = dp.predict(result.probe_file, [{"text": row["text"], "spans": row["spans"]} for row in rows])
    assert [answer["spans"] for answer in answers] == [row["spans"] for row in rows]
    right = [answer["prediction"] == row["label"] for answer, row in zip(answers, rows, strict=True)]
    assert np.mean(right) == pytest.approx(result.test)
    Path("brat").mkdir()
    Path("brat/a.txt").write_text("he was in")
    Path("brat/a.ann").write_text("T1\tx 0 2\the\nT2\tx 7 9\tin\nR1\ty Arg1:T2 Arg2:T1")
    [answer] = dp.predict(result.probe_file, "brat", column="label=relations")
    assert answer["excerpt"] == "⟦he⟧₂ was ⟦in⟧₁"
    with pytest.raises(dp.DprobeError, match="has 1 span, and this probe was trained on 2"):
        dp.predict(result.probe_file, [{"text": "the and", "spans": [[0, 3]]}])


def test_a_saved_probe_labels_all_the_spans_of_a_text(model):
    *_, result = dp.probe(data="planted", layers=2, save_probe=True, **QUICK)
    answers = dp.predict(result.probe_file, [{"text": "he was in", "spans": [{"start": 0, "end": 2}] * 3}])
    assert [answer["excerpt"] for answer in answers] == ["⟦he⟧ was in"] * 3


def test_numbers_as_labels(model):
    results = dp.probe(data="numbers", layers="2-3", **QUICK)[-2:]
    assert [result.metric for result in results] == ["spearman"] * 2
    assert results[0].test > 0.7 > 0.3 > results[1].test


def test_errors_and_the_summary_show_the_span_in_its_text(model):
    dp.probe(data="planted", layers=3, **QUICK)
    texts = {row["doc"]: row["text"] for row in dp.load_examples(model, "span", data="planted", split="test")}
    wrong = dp.list_errors(data="planted", layers=3)
    assert len(wrong) > 30
    for row in wrong:
        [(start, end)] = row["spans"]
        text = texts[row["doc"]]
        assert f"{text[:start][-20:]}⟦{text[start:end]}⟧{text[end:][:20]}" in row["excerpt"]
    [summary] = dp.show_data("planted")
    assert not summary.shared
    assert "⟦" in summary.examples[0]["excerpt"]


@pytest.mark.slow
@pytest.mark.usefixtures("brief_codes")
def test_the_evidence_that_other_shapes_have(model):
    options = {"data": "planted", "layers": 2, **QUICK}
    *_, result = dp.probe(control=True, mdl=True, **options)
    assert result.evidence["control"]["selectivity"] > 0.3
    assert result.evidence["mdl"]["compression"] > 2
    for further in (
        {"folds": 3},
        {"test_folds": 3},
        {"train_size": 100},
        {"erase": "kind"},
        {"probe": "logistic"},
    ):
        assert dp.probe(**{**options, **further})[-1].test > 0.9
    assert dp.probe(**{**options, "erase": "label"})[-1].test < 0.7
    mixed = dp.probe(data="planted", mix=True, probe="linear", seeds=1, lr=0.05, epochs=10, jobs=1)
    assert max(result.test for result in mixed) > 0.9
    dp.report(data="planted", out="report")
    methods = " ".join(Path("report/methods.tex").read_text().split())
    assert "to label a given span of a text" in methods
    assert "A span is represented by the mean" in methods


@pytest.mark.slow
def test_a_registered_task_is_fine_tuned_and_tested_on_other_data(tiny, tokenizer_of, monkeypatch):
    monkeypatch.setitem(TASKS, "shortness", "span")
    dp.register_task("shortness", "span")
    rows = rows_for(
        tokenizer_of("wordpiece"), lambda words, _, place: "ab"[len(words[place]) < 3], span_count=2
    )
    dp.add_data("first", **rows, task="shortness")
    dp.add_data("second", test=rows["test"][:60], task="shortness")
    results = dp.finetune(
        tiny("bert"), data="first", eval_data="second", layers=1, lr=0.01, epochs=6, seeds=1
    )
    assert [result.task for result in results] == ["shortness"] * len(results)
    assert results[-1].test > 0.9


def test_a_test_span_in_a_text_of_train_is_noted(capsys, tokenizer_of):
    rows = rows_for(tokenizer_of("wordpiece"), hidden_label)
    rows["test"].append(rows["train"].pop())
    [added] = dp.add_data("leaky", **rows)
    assert "Train has spans in the same text as 1 test example" in json.dumps(added) + capsys.readouterr().err


def test_what_a_span_repeats_equals_a_search_of_the_earlier_words():
    rng, counts = random.Random(0), Counter()
    words = rng.choices(["The", "the", "dog", "a", "of", "cat", "ran"], k=60)
    document, lowered = document_text(" ".join(words)), [word.lower() for word in words]
    for first in range(57):
        for end in range(first + 1, first + 4):
            start, earlier = len(" ".join([*words[:first], ""])), f" {' '.join(lowered[:first])} "
            expected = "last_word" if lowered[end - 1] in lowered[:first] else "nothing"
            expected = "phrase" if f" {' '.join(lowered[first:end])} " in earlier else expected
            example = marked_spans(document, [((start, len(" ".join(words[:end]))),)], "a")
            assert example.attributes[REPEATS] == expected
            counts[expected] += 1
    assert min(counts.values()) > 5


def test_an_excerpt_is_short_and_shows_both_spans():
    text = "word " * 500 + "Ann saw\nBo. " + "word " * 500 + "She left. " + "word " * 500
    start, later = text.index("Ann"), text.index("She")
    shown = excerpt(
        marked_spans(document_text(text), [((later, later + 3),), ((start, start + 3),)], "a").place
    )
    assert len(shown) < 160
    assert "word ⟦Ann⟧₂ saw Bo. " in shown
    assert "word ⟦She⟧₁ left." in shown
    nested = marked_spans(document_text("Ann's dog"), [((0, 3),), ((0, 9),)], "a")
    assert excerpt(nested.place) == "⟦⟦Ann⟧₁'s dog⟧₂"
