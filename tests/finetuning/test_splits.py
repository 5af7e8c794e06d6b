"""Folds, joined datasets and other test sets give what plain fine-tuning gives on the same examples."""

from pathlib import Path
from statistics import median_low

import pytest
import torch

import discourse_probe as dp
from discourse_probe.data.sample import load_sample
from discourse_probe.finetuning.model import TunedModel
from discourse_probe.finetuning.trainer import FineTuner
from tests.planted_cache import pair_rows
from tests.rows import SPLITS, write_splits


@pytest.fixture
def finetune(tiny):
    def run(data, **options):
        usual = {"layers": 1, "seeds": 1, "lr": 0.03, "epochs": 3, "batch_size": 8, "device": "cpu"}
        return dp.finetune(tiny("bert"), data=data, **usual | options)

    return run


@pytest.fixture
def trainings(monkeypatch):
    """For each model that is trained: its examples, its outcome, and the rows that gave it a gradient."""
    records, train, vectors = [], FineTuner.train, TunedModel.vectors

    def recording_train(tuner, *arguments):
        records.append({"split": tuner._split, "runs": tuner._runs, "rows": set()})
        records[-1]["outcome"] = train(tuner, *arguments)
        return records[-1]["outcome"]

    def recording_vectors(model, keys):
        records[-1]["rows"].update(keys if torch.is_grad_enabled() else ())
        return vectors(model, keys)

    monkeypatch.setattr(FineTuner, "train", recording_train)
    monkeypatch.setattr(TunedModel, "vectors", recording_vectors)
    return records


def rows_of(split, rows):
    return {name: [rows[place] for place in getattr(split, name)] for name in SPLITS}


def test_each_test_fold_is_a_plain_fine_tuning_on_other_documents(finetune, trainings):
    splits = pair_rows((30, 9, 9))
    rows, expected = [row for split in SPLITS for row in splits[split]], {}
    [result] = finetune(splits, test_folds=2)
    for split in [training["split"] for training in trainings]:
        fold = rows_of(split, rows)
        documents = [{row["doc"] for row in fold[name]} for name in SPLITS]
        assert sum(map(len, documents)) == len(set.union(*documents))
        expected.update(zip(split.test.tolist(), finetune(fold)[0].predictions(), strict=True))
    assert result.predictions() == [expected[place] for place in range(48)]
    assert len(set(result.predictions())) > 1


def test_folds_choose_the_epoch_and_the_model_is_trained_afresh_on_them_all(finetune, trainings):
    splits = pair_rows((21, 9, 9))
    rows, expected, epochs = [*splits["train"], *splits["dev"]], {}, []
    [result] = finetune(splits, folds=3)
    *folds, final = trainings
    for split in (fold["split"] for fold in folds):
        [plain] = finetune({**rows_of(split, rows), "test": splits["test"]})
        expected.update(zip(split.dev.tolist(), plain.predictions("dev"), strict=True))
        epochs.append(plain.epoch)
    assert result.predictions("dev") == [expected[place] for place in range(30)]
    assert result.epoch == final["outcome"].fit.last_epoch == median_low(epochs)
    assert final["split"].train.tolist() == list(range(30))


@pytest.mark.parametrize(
    ("task", "context"), [("relation", "document"), ("nsp", None), ("segmentation", None)]
)
def test_no_fold_takes_a_gradient_from_the_documents_that_it_holds_out(task, context, finetune, trainings):
    options = {"task": task, "context": context, "limit": 14, "max_tokens": 64, "epochs": 1, "batch_size": 64}
    finetune("sample", test_folds=2, **options)
    documents = [example.doc for split in load_sample(task).limited(14).values() for example in split]
    assert len(trainings) == 2
    for training in trainings:
        trained_on = set()
        for document, runs in zip(documents, training["runs"], strict=True):
            if any(row in training["rows"] for rows, _ in runs for row in rows):
                trained_on.add(document)
        split = training["split"]
        assert trained_on == {documents[place] for place in split.train}
        assert trained_on.isdisjoint(documents[place] for place in [*split.dev, *split.test])


def test_joined_datasets_train_as_one_and_one_model_is_tested_on_several(finetune, trainings):
    a, b, c = (pair_rows((15, 6, 12), seed) for seed in range(3))
    for name, rows in {"a": a, "b": b, "c": c}.items():
        write_splits(Path(name), rows)
    on_a, on_c = finetune("b+a", eval_data=["./a/", "c"])
    assert (len(trainings), on_a.data, on_a.eval_data, on_c.eval_data) == (1, "a+b", "a", "c")
    together = {split: a[split] + b[split] for split in SPLITS}
    assert finetune("a+b")[0].predictions() == finetune(together)[0].predictions()
    for result, target in ((on_a, a), (on_c, c)):
        assert result.predictions() == finetune({**together, "test": target["test"]})[0].predictions()


def test_a_training_size_and_another_metric(finetune, trainings, monkeypatch):
    scores, dev_score = [], FineTuner.dev_score
    monkeypatch.setattr(FineTuner, "dev_score", lambda tuner: scores.append(dev_score(tuner)) or scores[-1])
    results = finetune(pair_rows((21, 9, 9)), train_size=[10, 99], select="macro_f1", epochs=1)
    assert [len(training["rows"]) for training in trainings] == [10, 21]
    assert scores == [result.scores["dev"]["macro_f1"] for result in results]
    assert scores != [result.scores["dev"]["accuracy"] for result in results]


def test_a_fold_that_diverges_fails_the_result(finetune, trainings):
    [result] = finetune(pair_rows((21, 9, 9)), folds=3, lr=1e30)
    assert (result.failed, len(trainings)) == (True, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_folds": 2, "eval_data": "sample"}, "--test-folds tests on the data that it trains on"),
        ({"task": "tree"}, "whole trees, whose labels come from a second probe"),
        ({"pooling": "attention"}, "trains on hidden states"),
        ({"task": "nsp", "class_weight": "balanced"}, "--class-weight has no effect on nsp"),
        ({"task": "relation", "folds": 99}, "--folds needs at least 99"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(options, message, finetune):
    with pytest.raises(dp.DprobeError, match=message):
        finetune("sample", limit=8, **options)
