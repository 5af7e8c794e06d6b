"""Training on one dataset or several, and testing on others."""

import csv
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import discourse_probe as dp
from tests.planted_cache import pair_rows, plant

NAMES = ["de", "en", "es"]
RIDGE = {"probe": "ridge", "penalty": 10, "jobs": 1}


@pytest.fixture
def model(tiny, tokenizer_of, built_once):
    spec = f"m={tiny('bert')}"

    def build():
        for seed, name in enumerate(NAMES):
            plant(spec, tokenizer_of("wordpiece"), [0, 2, 1, 0], pair_rows((90, 45, 60), seed), name)

    built_once(build)
    return spec


def plain_score(sources, target, layer):
    def split_of(names, split):
        features = [dp.load_features("m", "pair", data=name, split=split, layer=layer) for name in names]
        labels = [
            row["label"] for name in names for row in dp.load_examples("m", "pair", data=name, split=split)
        ]
        return np.concatenate(features).astype(float), labels

    fitted = make_pipeline(StandardScaler(), RidgeClassifier(alpha=10)).fit(*split_of(sources, "train"))
    return fitted.score(*split_of([target], "test"))


def test_one_run_gives_the_matrix_that_scikit_learn_does(model):
    done = dp.run(model=model, data=NAMES, eval_data=NAMES, **RIDGE)
    assert not done.left_out
    expected = {(source, target): plain_score([source], target, 1) for source in NAMES for target in NAMES}
    scores = {
        (result.data, result.eval_data or result.data): result.test
        for result in done.results
        if result.layer == 1
    }
    assert scores == pytest.approx(expected)

    tables = {
        Path(table["files"][0]).name.partition("-m-")[0]: table["files"][0] for table in done.report.tables
    }
    matrix = list(csv.DictReader(Path(tables["transfer"]).read_text().splitlines()))
    assert {(row["trained on"], name): float(row[name]) for row in matrix for name in NAMES} == pytest.approx(
        expected
    )
    by_layer = list(csv.DictReader(Path(tables["transfer-by-layer"]).read_text().splitlines()))
    across = np.mean([score for (source, target), score in expected.items() if source != target])
    assert float(by_layer[1]["other datasets"]) == pytest.approx(across)
    assert float(by_layer[1]["other datasets_low"]) < across < float(by_layer[1]["other datasets_high"])
    assert sum("transfer" in Path(figure["files"][0]).name for figure in done.report.figures) == 3


def test_a_probe_that_is_trained_once_scores_as_one_for_each_target(model):
    options = {"data": "de", "layers": 1, "seeds": 1, "epochs": 3, "jobs": 1}
    together = dp.probe(eval_data=["en", "es"], **options)
    for name in ("en", "es"):
        [alone] = dp.probe(eval_data=name, results=f"alone-{name}", **options)
        assert [result.predictions() for result in together if result.eval_data == name] == [
            alone.predictions()
        ]


def test_several_datasets_train_together(model):
    [result] = dp.probe(data="en+de", eval_data="es", layers=1, **RIDGE)
    assert (result.data, result.examples["train"]) == ("de+en", 180)
    assert result.test == pytest.approx(plain_score(["de", "en"], "es", 1))
    assert len(dp.list_errors(all_examples=True)) == 60


def test_labels_that_do_not_agree_cost_only_their_cell(model, tokenizer_of):
    rows = pair_rows((30, 15, 15), 9)
    for row in (row for split_rows in rows.values() for row in split_rows):
        row["label"] = f"other-{row['label']}"
    plant(model, tokenizer_of("wordpiece"), [0, 2, 1, 0], rows, "odd")
    done = dp.run(model=model, data="de", eval_data=["odd", "en"], layers=1, **RIDGE)
    assert {result.eval_data for result in done.results} == {None, "en"}
    [omission] = done.left_out
    assert omission["what"].endswith("tested on odd")
    assert "--labels" in omission["why"]


def test_a_note_on_one_cell_names_the_dataset_that_it_was_trained_on(model, tokenizer_of):
    rows = pair_rows((90, 45, 60), 9)
    for split_rows in rows.values():
        for row in split_rows[:5]:
            row["label"] = "extra"
    plant(model, tokenizer_of("wordpiece"), [0, 2, 1, 0], rows, "wide")
    done = dp.run(model=model, data=["de", "wide"], eval_data="en", layers=1, **RIDGE)
    [matrix] = [
        table for table in done.report.tables if Path(table["files"][0]).name.startswith("transfer-m-")
    ]
    [note] = [note for note in matrix["notes"] if "No test example of en has the label" in note]
    assert note.startswith("wide; tested on en: ")
