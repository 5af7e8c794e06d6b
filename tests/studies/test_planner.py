"""Experiments that share their training, and what is made of their stored runs."""

import shutil
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.results.sites import Site
from tests.planted_cache import pair_rows, plant
from tests.reporting.stored import results_of, store

RIDGE = {"probe": "ridge", "layers": 1, "jobs": 1}


@pytest.fixture
def planted(tiny, tokenizer_of, built_once):
    def build():
        for seed, name in enumerate("abc"):
            rows = pair_rows((45, 24, 24), seed)
            plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 1.5, 0, 0], rows, name)

    built_once(build)


def test_data_that_is_named_twice_has_the_same_test_folds(planted):
    [once] = dp.probe(data="a+b", test_folds=2, results="once", **RIDGE)
    twice = dp.probe(data=["a+b", "b+a"], test_folds=2, results="twice", **RIDGE)
    assert [result.predictions() for result in twice] == [once.predictions()] * 2


def test_each_test_set_has_its_own_table_of_comparisons(planted, dprobe):
    dp.probe(data="a", eval_data=["b", "c"], folds=0, **RIDGE | {"layers": [1, 2]})
    printed = dprobe("compare", "--layers", "1,2").stdout
    assert "pair on a, tested on b" in printed
    assert "pair on a, tested on c" in printed


def test_removing_results_keeps_a_copy_of_a_saved_probe(planted):
    [result] = dp.probe(data="a", folds=0, save_probe=True, **RIDGE)
    saved = Path(result.probe_file)
    copy = shutil.copy(saved, saved.with_name(f"best-{saved.name}"))
    dp.remove_results(data="a")
    assert list(saved.parent.iterdir()) == [copy]


def test_a_mix_keeps_its_centre_where_another_seed_failed():
    folder = store("m", "relation", {1: [0.6, None]})
    for seed, weights in ((1, [0.25, 0.75]), (2, None)):
        run = folder.load(Site((1,)), seed)
        contents = {name: run[name] for name in ("epoch", "scores", "predictions")}
        mix = {"layers": [1, 3], "weights": weights}
        folder.save(Site((1, 3)), seed, "probe", {**contents, "mix": mix})
    centres = [result.mix["centre_of_gravity"] for result in results_of(folder) if result.mix]
    assert centres == pytest.approx([2.5, float("nan")], nan_ok=True)
