"""A score that could mislead has its warning in the table and in the report."""

import random
from pathlib import Path

import pytest

from discourse_probe import compare, extract, probe
from discourse_probe.exhibits.tables import mark_of
from tests.planted_cache import pair_rows
from tests.reporting.stored import contents, curves_in, examples, results_of, store
from tests.rows import write_splits

QUICK = {"epochs": 1, "seeds": 1, "jobs": 1}


def in_report():
    return next(item for item in contents() if item.name == ["best-layers"]).notes


def said(part, results):
    """Whether the table and the report both have a note with these words. Neither may have it alone."""
    [is_said] = {any(part in note for note in notes) for notes in (results[0].notes, in_report())}
    return is_said


def test_sound_results_have_no_note():
    folder = store("m", "relation", {1: 0.9})
    folder.write("surface.json", {"predictions": {split: ["x"] * 100 for split in ("dev", "test")}})
    assert results_of(folder)[0].notes == in_report() == []


def test_test_examples_that_train_has(tiny):
    rows = pair_rows((30, 20, 30))
    rows["test"][:5] = rows["train"][:5]
    rows["test"][5] = {**rows["train"][9], "left": rows["train"][9]["left"].upper()}
    extract(tiny("bert"), data=write_splits(Path("data"), rows), layers=1)
    results = probe(**QUICK)
    assert said("5 of the 30 test examples also in train", results)
    assert said("Train has 1 test example in another order, letter case or spacing", results)


@pytest.mark.parametrize(("text", "share"), [("ανεμος βροχη and", "67%"), ("the wind", None)])
def test_text_that_the_tokenizer_does_not_know(text, share, tiny):
    rows = [{"left": text, "right": text, "label": label} for label in "ababab"]
    extract(tiny("bert"), data=write_splits(Path("data"), rows), layers=1)
    assert said(f"{share or ''} of the tokens are unknown", probe(**QUICK)) == bool(share)


@pytest.mark.parametrize(
    ("task", "score", "words"),
    [
        ("relation", 0.45, "does not beat the strongest baseline on test."),
        ("relation", 0.56, "does not beat the strongest baseline on test by more than noise"),
        ("nsp", 0.25, "does not beat the strongest baseline"),
        ("ordering", 0.5, "does not beat the strongest baseline"),
    ],
)
def test_a_best_layer_that_does_not_beat_the_baseline(task, score, words):
    results = results_of(store("m", task, {1: score, 2: 0.99}, dev={1: 0.9, 2: 0.1}))
    assert any(words in note for note in results[0].notes)
    [curve] = curves_in()
    assert mark_of(curve) == ""


def test_a_control_task_with_one_class(tiny):
    rng = random.Random(0)
    rows = [{"left": f"a {n}", "right": f"the {n}", "label": rng.choice("xy")} for n in range(30)]
    extract(tiny("bert"), data=write_splits(Path("data"), rows), layers=1)
    assert said("The control task has only one class", probe(control=True, **QUICK))


@pytest.mark.parametrize("label", ["nan", "#N/A", "-1", "NULL", "#VALUE!"])
def test_a_label_that_stands_for_none(label):
    folder = store("m", "relation", {1: 0.9}, labels=["x", "y", label])
    assert said(f"usually means a missing one counts as a class: {label!r}", results_of(folder))


def test_a_grid_that_only_some_layers_had():
    store("m", "nsp", {1: 0.6, 2: 0.6, 3: 0.6})
    store("m", "nsp", {2: 0.7}, settings={"lr": 3e-3})
    for notes in (in_report(), compare()[0].notes):
        assert any("The grid is uneven: layer 1,3 had only some" in note for note in notes)


def test_macro_f1_has_no_interval_where_a_label_is_rare():
    splits = examples("pair", "xyz", "corpus")
    splits["test"][0]["gold"] = "rare"
    [result] = results = results_of(store("m", "relation", {1: 0.9}, splits=splits))
    assert said("Macro F1 has no interval on test: some labels have fewer than 15", results)
    assert [bool(result.intervals[split]["macro_f1"]) for split in ("dev", "test")] == [True, False]
    assert [bool(result.breakdown["by_label"][label]["interval"]) for label in ("x", "rare")] == [True, False]


def test_a_perfect_score_has_an_interval_everywhere():
    [result, _] = results_of(store("m", "nsp", {1: 1.0, 2: 0.5}))
    [sheet] = [item for item in contents() if item.name == ["best-layers"]]
    in_sheet = sheet.rows[0][sheet.columns.index("test")].interval
    for interval in (result.intervals["test"]["accuracy"], in_sheet, compare()[0].first["interval"]):
        assert interval == pytest.approx([0.025 ** (1 / 100), 1], abs=0.001)
