import json
import shlex
import shutil
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from discourse_probe import DprobeError, compare, probe
from discourse_probe.statistics.permutation import holm
from tests.planted_cache import pair_rows, plant
from tests.rows import write_splits

QUICK = {"epochs": 6, "lr": 0.02, "seeds": 2, "jobs": 1}


@pytest.fixture
def results(tiny, tokenizer_of, built_once):
    def build():
        plant(f"a={tiny('bert')}", tokenizer_of("wordpiece"), [0, 1, 4, 1.2])
        plant(f"b={tiny('electra')}", tokenizer_of("wordpiece"), [0, 4, 0, 0])
        probe(**QUICK)

    built_once(build)
    return probe(**QUICK)


def sides(comparisons):
    return [(c.first["name"], c.first["layer"], c.second["name"], c.second["layer"]) for c in comparisons]


def test_two_layers_agree_with_scipy_from_results_alone(results):
    shutil.rmtree("cache")
    gold = np.array([row["label"] for row in pair_rows()["test"]])
    by_layer = {layer: [r for r in results if (r.model, r.layer) == ("a", layer)] for layer in (1, 3)}
    first, second = (np.mean([gold == r.predictions() for r in some], axis=0) for some in by_layer.values())
    by_document = (first - second).reshape(-1, 3).mean(1)
    [ours] = compare(model="a", layers="1,3")
    assert ours.difference == pytest.approx(
        fmean(r.test for r in by_layer[1]) - fmean(r.test for r in by_layer[3])
    )
    theirs = stats.permutation_test([by_document], np.mean, permutation_type="samples", rng=0)
    assert ours.p == ours.p_corrected == pytest.approx(theirs.pvalue, abs=0.03)
    interval = stats.bootstrap([by_document], np.mean, method="percentile", rng=0).confidence_interval
    assert ours.interval == pytest.approx(interval, abs=0.01)
    assert (ours.examples, ours.groups) == (120, 40)


def test_the_best_layer_against_the_rest_is_what_the_table_marks(results):
    comparisons = compare(model="a")
    assert sides(comparisons) == [("a", 2, "a", layer) for layer in (0, 1, 3)]
    assert [c.p_corrected for c in comparisons] == [r.p_best for r in results[:8:2] if not r.best]


def test_models_meet_at_their_best_layers_or_layer_by_layer(results):
    [best] = compare(model=["a", "b"])
    assert (sides([best]), best.significant) == ([("a", 2, "b", 1)], False)
    comparisons = compare(model=["a", "b"], all_layers=True)
    assert sides(comparisons) == [("a", layer, "b", layer) for layer in range(4)]
    assert [c.significant * np.sign(c.difference) for c in comparisons[:3]] == [0, -1, 1]
    assert [c.p_corrected for c in comparisons] == holm([c.p for c in comparisons])


def test_layer_by_layer_says_when_no_layer_is_shared(results):
    assert not any("share no layer" in note for note in compare(model=["a", "b"], all_layers=True)[0].notes)
    for result in results:
        if (result.model == "a") == (result.layer < 2):
            Path(result.path).unlink()
    [comparison] = compare(model=["a", "b"], all_layers=True)
    assert sides([comparison]) == [("a", 2, "b", 1)]
    assert "share no layer" in comparison.notes[-1]


def test_poolings_probes_and_folders(results, dprobe):
    mlp = probe("a", **QUICK | {"lr": [0.001, 0.02]}, probe="mlp", hidden=8)
    probe("a", pooling="cls", **QUICK)
    assert sides(compare(model="a", probe="linear", pooling=["cls", "mean"])) == [("cls", 2, "mean", 2)]
    [probes] = compare(model="a", pooling="mean", probe=["linear", "mlp"])
    assert probes.second["test"] == pytest.approx(fmean(r.test for r in mlp if r.best))
    assert "For mlp, dev chose among the stored settings: layer 2 has lr 0.02." in probes.notes
    words = ("compare", Path(results[0].path).parent, Path(results[-1].path).parent)
    assert json.loads(dprobe(*words, "--json").stdout)[0]["second"]["model"] == "b"
    assert "Holm's correction for 1 comparison" in dprobe(*words).stdout


def test_more_seeds_do_not_win_a_grid_and_unequal_seeds_are_noted(results, capsys):
    before = compare(model="a")
    probe("a", **QUICK | {"seeds": 3, "lr": 1e-7})
    assert compare(model="a")[0].first == before[0].first
    Path(results[4].path).write_text("{}")
    assert "different numbers of seeds, from 1 to" in compare(model="a")[0].notes[-1]
    assert "layer-02-seed-1.json, which is damaged" in capsys.readouterr().err


def test_a_transferred_probe_meets_the_one_trained_there(results, tiny, tokenizer_of):
    plant(f"a={tiny('bert')}", tokenizer_of("wordpiece"), [0, 1, 4, 1.2], pair_rows(seed=1), "other")
    [across, *_] = probe("a", data="other", eval_data="pairs", **QUICK)
    assert sides(compare([Path(result.path).parent for result in (across, results[0])])) == [
        ("other", 2, "pairs", 2)
    ]
    assert compare(model="a", data="./pairs")[0].eval_data is None


def test_results_from_different_data_are_refused(results):
    limited = probe("b", limit=50, **QUICK, results="limited")
    with pytest.raises(DprobeError, match="different data: --limit none and 50"):
        compare([Path(results[0].path).parent, Path(limited[0].path).parent])
    rows = pair_rows()
    rows["test"][0]["label"] = "edited"
    shutil.rmtree("results/b")
    probe("b", data=write_splits(Path("pairs"), rows), **QUICK)
    with pytest.raises(DprobeError, match="different data: its texts or labels were changed"):
        compare(model=["a", "b"], superseded=True)
    with pytest.raises(DprobeError, match="no current results for --model a"):
        compare(model=["a", "b"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--layers 1,2", "Several results fit"),
        ("--model a --model c", "no such results with --model c. It has: a, b."),
        ("--model a --layers 1", "only one thing to compare"),
        ("--model a --layers 1,9", "no sound result for layer 9"),
        ("--results nowhere", "nowhere has no results"),
        ("cache results", "cache is not a folder of results"),
        ("results --model a", "not both"),
    ],
)
def test_a_mistake_gets_one_message(words, message, results, dprobe):
    done = dprobe("compare", *shlex.split(words))
    assert (done.exit_code, done.stdout) == (1, "")
    assert message in done.stderr
