"""Where dev is too small to choose, folds do, and the result is one of ``--folds``."""

import json
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.reporting.pinning import study_of
from discourse_probe.results.folders import stored_folders
from tests.data.test_shared_candidates import choices
from tests.planted_cache import pair_rows
from tests.rows import write_splits

QUICK = {"probe": "ridge", "layers": [1, 2], "jobs": 1}


def write_rows(rows, name="rows.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def unsplit(count, per_document=3):
    rows = pair_rows((count, 0, 0))["train"]
    return write_rows({**row, "doc": f"d{n // per_document}"} for n, row in enumerate(rows))


def probed(model, data, **options):
    dp.extract(model, data=data, layers=[1, 2], protocol=options.get("protocol"), limit=options.get("limit"))
    return dp.probe(model, data=data, **QUICK | options)


def scores(results):
    return [(result.layer, result.folds, result.dev, result.test, result.best) for result in results]


def test_folds_choose_by_default_and_the_own_dev_can_be_asked_for(tiny, capsys):
    model, data = tiny("bert"), unsplit(120)
    by_default = probed(model, data)
    assert "so 5 folds of train and dev choose" in capsys.readouterr().err
    assert scores(probed(model, data, folds=5, results="asked")) == scores(by_default)
    assert by_default[0].examples["dev"] == by_default[0].examples["train"] > 90
    probed(model, data, folds=5)
    assert "Trained" not in capsys.readouterr().err.rpartition("Reused")[2]

    on_dev = probed(model, data, folds=0)
    assert on_dev[0].folds is None
    assert on_dev[0].examples["dev"] < 30
    assert scores(dp.load_results(folds=0)) == scores(on_dev)
    assert scores(dp.load_results(folds=5)) == scores(by_default)


@pytest.mark.parametrize("folds", [None, 0])
def test_the_study_of_a_report_makes_the_same_choice(folds, tiny, no_exhibits):
    results = probed(tiny("bert"), unsplit(120), folds=folds)
    Path("study.toml").write_text(study_of(list(stored_folders(Path("results"))), []))
    dp.run("study.toml", results="again", jobs=1)
    assert scores(dp.load_results("again")) == scores(results)
    assert results[0].folds == (5 if folds is None else None)


def test_an_added_dataset_remembers_that_its_dev_was_drawn(tiny):
    dp.add_data("mine", unsplit(150))
    assert probed(tiny("bert"), "mine")[0].folds == 5


@pytest.mark.parametrize(("per_document", "folds"), [(3, None), (60, 5), (120, 4)])
def test_dev_needs_several_documents(per_document, folds, tiny):
    assert probed(tiny("bert"), unsplit(600, per_document))[0].folds == folds


@pytest.mark.parametrize(("dev", "folds"), [(10, None), (4, 5)])
def test_a_supplied_dev_split_chooses_unless_it_is_tiny(dev, folds, tiny):
    assert probed(tiny("bert"), write_splits(Path("pairs"), pair_rows((90, dev, 20))))[0].folds == folds


@pytest.mark.parametrize("options", [{"protocol": "paper"}, {"limit": 12}, {"test_folds": 3}])
def test_the_paper_a_small_limit_and_test_folds_keep_their_dev(options, tiny):
    assert probed(tiny("bert"), unsplit(120), **options)[0].folds is None


def test_choices_that_no_fold_can_separate_keep_their_dev_with_a_note(tiny):
    rows = [
        {"context": choice.context, "candidates": choice.candidates, "answer": choice.answer}
        for choice in choices(100, block=100)
    ]
    result = probed(tiny("bert"), write_rows(rows))[0]
    assert result.folds is None
    assert any("of the test answers occur in training only as wrong" in note for note in result.notes)


def test_folds_of_choices_from_an_earlier_release_are_marked_and_not_reused(tiny, monkeypatch):
    options = {"task": "nsp", "folds": 3}
    dp.extract(tiny("bert"), data="sample", task="nsp", layers=[1, 2], max_tokens=8)
    with monkeypatch.context() as patch:
        patch.setattr("discourse_probe.experiments.subject.Subject._folds_digest", lambda self: None)
        dp.probe(**QUICK, **options)
    earlier = dp.load_results()
    assert any("An earlier release made these folds" in note for note in earlier[0].notes)
    current = dp.probe(**QUICK, **options)
    assert len(list(Path("results").rglob("experiment.json"))) == 2
    assert not any("An earlier release" in note for note in current[0].notes)
    assert len(dp.load_results()) == len(current)
