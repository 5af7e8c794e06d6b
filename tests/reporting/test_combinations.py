"""What is said of a result stays true when options are combined."""

from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression

import discourse_probe as dp
from tests.planted_cache import pair_rows, plant
from tests.rows import write_splits

pytestmark = pytest.mark.usefixtures("no_exhibits")


@pytest.fixture
def planted(built_once, tiny, tokenizer_of):
    """Layers 1 and 2 know equally much, so folds differ in their choice."""
    rows = pair_rows((60, 30, 30))
    for split_rows in rows.values():
        for number, row in enumerate(split_rows):
            row["genre"] = "ab"[number % 2]
    built_once(lambda: plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 2, 2, 2], rows))


@pytest.fixture
def mapped_and_plain(tiny):
    for seed, (name, labels) in enumerate([("mapped", {"x": "y"}), ("plain", None)]):
        dp.add_data(name, write_splits(Path(f"{name}-files"), pair_rows((30, 15, 15), seed)), labels=labels)
    return {"model": tiny("bert"), "probe": "ridge", "layers": 1, "jobs": 1}


def methods():
    return " ".join(dp.report().methods.read_text().split())


@pytest.mark.parametrize(
    "options",
    [
        {"data": "mapped", "labels": "original"},
        {"data": "mapped+plain", "labels": "original"},
        {"data": "mapped+plain"},
        {"data": "plain", "eval_data": "mapped", "labels": "original"},
        {"data": "plain", "eval_data": "mapped"},
    ],
)
def test_the_study_undoes_a_stored_map_just_where_the_results_did(mapped_and_plain, options):
    dp.run(**mapped_and_plain, **options)
    dp.run(dp.report().study, cache="new-cache", results="again", out="new-report", jobs=1)
    first, again = (
        {result.signature: result.test for result in dp.load_results(root)} for root in ("results", "again")
    )
    assert again == first


def test_the_report_counts_the_parts_of_joined_data_and_names_the_one_with_a_map(mapped_and_plain):
    dp.run(**mapped_and_plain, data="mapped+plain")
    assert r"The labels of \mbox{mapped} are merged or renamed by a map." in methods()
    assert "1 model, 1 task and 2 datasets." in dp.report().page.read_text()


def test_the_methods_give_an_estimator_no_epoch_or_tuned_penalty(planted):
    dp.probe(probe=LogisticRegression(), layers=1, seeds=1, control=True, mdl=True, test_folds=2, jobs=1)
    text = methods()
    assert "epoch" not in text
    assert "regularisation" not in text
    assert "On the original splits, we measure the online code length" in text


def test_the_methods_do_not_refit_a_subset_on_all_documents(planted):
    [result] = dp.probe(probe="ridge", layers=1, folds=2, train_size=20, jobs=1)
    assert result.examples["train"] == 20
    assert "on a subset of which the probe is then refitted" in methods()


def test_the_methods_name_the_metric_that_chose_within_a_single_layer(planted):
    dp.probe(probe="ridge", layers=1, select="macro_f1", jobs=1)
    assert "Any choice on development data is made by macro F1." in methods()


def test_compare_gives_each_test_folds_own_layer_and_setting(planted):
    common = {"layers": "1-3", "test_folds": 3, "jobs": 1}
    results = dp.probe(lr=[0.03, 0.1], epochs=5, seeds=1, **common)
    dp.probe(probe="ridge", **common)
    by_layer, chosen = {result.layer: result for result in results}, results[0].nested["layers"]
    assert len(set(chosen)) > 1
    notes = " ".join(dp.compare(probe=["linear", "ridge"])[0].notes)
    for fold, layer in enumerate(chosen):
        lr = by_layer[layer].by_fold[fold]["settings"]["lr"]
        assert f"layer {layer} has lr {lr:g} in test fold {fold + 1}" in notes


def test_groups_say_when_their_marks_are_not_for_the_layer_shown(planted, dprobe):
    words = ["probe", "--probe", "ridge", "--test-folds", 3, "--by", "genre", "--jobs", 1, "--layers"]
    several, one = dprobe(*words, "1-3").stdout, dprobe(*words, "1").stdout
    assert "The test folds chose the layers" in several
    assert "each fold at its own layer" in several
    assert "each fold at its own layer" not in one
