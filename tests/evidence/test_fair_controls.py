"""Controls, codes and random erasures measure the features, and those of an earlier release are not reused."""

import json
from pathlib import Path

import numpy as np
import pytest

import discourse_probe as dp
from discourse_probe.files.digests import digest
from tests.planted_cache import LABELS, pair_rows, plant

RIDGE = {"probe": "ridge", "layers": 1, "jobs": 1}


def noisy_label(label, rng):
    return label if rng.random() < 0.7 else str(rng.choice(LABELS))


def rows_with_attributes():
    """The features hold the ``cue``. ``echo`` and ``guess`` are noisy copies of it, which they do not hold."""
    rows, rng = pair_rows((900, 150, 450)), np.random.default_rng(0)
    for row in (row for split in rows.values() for row in split):
        cue = row["label"]
        row |= {"cue": cue, "echo": noisy_label(cue, rng), "guess": noisy_label(cue, rng)}
        row["word"] = f"w{rng.integers(10) if rng.random() < 0.8 else rng.integers(10, 400)}"
        row["serial"] = f"s{rng.integers(10**9)}"
    return rows


def labelled_by(attribute):
    rows = rows_with_attributes()
    return {split: [{**row, "label": row[attribute]} for row in rows[split]] for split in rows}


@pytest.fixture
def planted(built_once, tiny, tokenizer_of):
    def build():
        for name in ("cue", "guess"):
            plant(
                f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 5, 1, 0], labelled_by(name), f"by-{name}"
            )

    built_once(build)


def sibling(result, kind):
    return Path(result.path).with_name(f"{kind}-{Path(result.path).name}")


def contents(path):
    return json.loads(Path(path).read_text())


def rewrite(path, without=(), **changes):
    stored = {
        key: value for key, value in contents(path).items() if key not in ("digest", *without)
    } | changes
    Path(path).write_text(json.dumps({**stored, "digest": digest(stored)}))


def noted(result, words):
    return sum(words in note for note in result.notes)


@pytest.mark.parametrize("folds", [{}, pytest.param({"folds": 3}, marks=pytest.mark.slow), {"test_folds": 3}])
def test_an_attribute_that_only_goes_with_the_label_costs_nothing(folds, planted):
    [result] = dp.probe(data="by-cue", erase="echo", **RIDGE, **folds)
    assert result.test < 0.6  # its erasure takes the label with it
    assert abs(result.erasure["cost"]) < 0.06


@pytest.mark.parametrize("folds", [{}, {"test_folds": 3}])
def test_an_attribute_that_is_all_the_probe_reads_costs_what_it_gave(folds, planted):
    """A plain shuffle within labels would erase it too, and show no cost."""
    [result] = dp.probe(data="by-guess", erase="cue", **RIDGE, **folds)
    assert result.test == pytest.approx(1 / 3, abs=0.07)
    assert result.erasure["random_test"] == pytest.approx(0.8, abs=0.07)
    assert not noted(result, "The label decides")


@pytest.mark.parametrize("attribute", ["label", "cue"])
def test_an_attribute_that_the_label_decides_is_shuffled_across_labels(attribute, planted):
    [result] = dp.probe(data="by-cue", erase=attribute, **RIDGE)
    assert result.erasure["cost"] > 0.5
    assert noted(result, f"The label decides {attribute}") == 1


def test_rare_values_are_erased_as_one_and_ids_are_refused(planted):
    words = [row["word"] for row in rows_with_attributes()["train"]]
    repeated = {word for word in words if words.count(word) > 1}
    assert len(repeated) < 98 < len(set(words))
    [result] = dp.probe(data="by-cue", erase="word", **RIDGE)
    assert result.erasure["rank"] == len(repeated)
    assert noted(result, f"The {len(set(words) - repeated)} rarest values of word") == 1
    with pytest.raises(dp.DprobeError, match="too much to erase"):
        dp.probe(data="by-cue", erase="serial", **RIDGE)


@pytest.mark.parametrize(
    "options", [{"probe": "ridge"}, pytest.param({"folds": 3}, marks=pytest.mark.slow), {"test_folds": 3}]
)
def test_a_control_has_the_penalty_of_the_real_probe(options, planted):
    options = {"probe": "logistic", "layers": [1, 2], "jobs": 1} | options
    for result in dp.probe(data="by-cue", control=True, **options):
        control = contents(sibling(result, "control"))
        assert control["penalty"] == result.penalty
        assert [fold["penalty"] for fold in control.get("folds", [])] == [
            fold["penalty"] for fold in result.by_fold
        ]


def test_each_test_fold_has_a_control_in_the_setting_that_it_chose(planted):
    grid = {"epochs": 2, "seeds": 1, "lr": [0.03, 0.031, 0.032, 0.033]}
    [result] = dp.probe(data="by-guess", layers=2, control=True, test_folds=3, jobs=1, **grid)
    paths = {Path(fold["path"]) for fold in result.by_fold}
    assert len(paths) > 1
    assert all(path.with_name(f"control-{path.name}").exists() for path in paths)


def test_the_default_probe_compresses_as_well_as_a_solved_one(planted):
    stepped = dp.probe(data="by-cue", layers=1, seeds=2, epochs=1, mdl=True, jobs=1)
    [solved] = dp.probe(data="by-cue", mdl=True, **RIDGE | {"probe": "logistic"})
    assert solved.mdl["compression"] > 8
    assert [result.mdl["bits"] for result in stepped] == pytest.approx([solved.mdl["bits"]] * 2)


def test_what_an_earlier_release_made_otherwise_is_noted_and_made_again(planted):
    options = {"data": "by-cue", "erase": "word", "control": True, "mdl": True, **RIDGE}
    [result] = dp.probe(**options)
    assert not noted(result, "earlier dprobe")
    made = {kind: sibling(result, kind).read_bytes() for kind in ("control", "mdl", "random")}
    rewrite(sibling(result, "control"), penalty=7.0)
    for kind in ("mdl", "random"):
        rewrite(sibling(result, kind), without=["method"])
    rewrite(result.path, without=["penalty_edge"])
    probe_file = Path(result.path).read_bytes()
    [stored] = dp.load_results()
    assert stored.mdl == result.mdl
    assert noted(stored, "earlier dprobe") == 3
    [without_extras] = dp.probe(**options | {"control": False, "mdl": False})
    assert not noted(without_extras, "earlier dprobe")
    dp.probe(**options)
    assert {kind: sibling(result, kind).read_bytes() for kind in made} == made
    assert Path(result.path).read_bytes() == probe_file


@pytest.mark.parametrize(
    ("penalty", "edge"), [([1e7, 1e8], "lowest"), ([1e8], None), ([100, 1e8, 1e9], "lowest"), (None, None)]
)
def test_a_penalty_at_the_edge_is_noted(penalty, edge, planted):
    options = {"data": "by-guess", "penalty": penalty, **RIDGE, "probe": "logistic"}
    [fresh] = dp.probe(**options)
    rewrite(fresh.path, without=["penalty_edge"])
    [from_an_earlier_release] = dp.load_results()
    for result in (fresh, from_an_earlier_release):
        assert noted(result, "penalty that was tried") == noted(result, f"the {edge} penalty") == bool(edge)


@pytest.mark.parametrize(("penalty", "is_least"), [(1.0, True), (3.0, False)])
def test_the_least_usual_penalty_of_a_stored_ridge_probe_is_recognised(penalty, is_least, planted):
    [result] = dp.probe(data="by-guess", **RIDGE)  # a thousandth of its 900 examples is 0.9
    rewrite(result.path, without=["penalty_edge"], penalty=penalty)
    assert noted(dp.load_results()[0], "the lowest penalty") == is_least
