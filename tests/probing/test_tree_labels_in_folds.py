"""A fold's labelled trees owe nothing to the answers or attributes that it holds out."""

import copy

import pytest

import discourse_probe as dp
from discourse_probe.config.validation import Validation
from discourse_probe.experiments.cross_validation import divide
from discourse_probe.probing.exact.ridge import Ridge
from discourse_probe.tasks import get_shape
from tests.rows import sample_rows


def trees():
    rows = sample_rows("tree", 5)
    for split_rows in rows.values():
        for number, row in enumerate(split_rows):
            row["genre"] = ("news", "bio")[number % 2]
    return rows


@pytest.mark.parametrize(
    "options",
    [
        {"probe": "ridge", "penalty": 10, "layers": 2, "erase": "genre"},
        {"mix": True, "epochs": 1, "lr": 0.1, "seeds": 1},
    ],
    ids=["erasure", "mix"],
)
def test_changing_a_held_out_tree_leaves_its_folds_predictions_as_they_were(options, tiny, monkeypatch):
    monkeypatch.setattr(
        Ridge, "usual_penalties", staticmethod(lambda *_: [0.1])
    )  # the folds choose it together
    rows, predictions = trees(), []
    changed = copy.deepcopy(rows)
    tree = max(changed["train"], key=lambda row: len(row["units"]))
    place = changed["train"].index(tree)
    tree["genre"] = "fiction"
    tree["constituents"] = [
        [0, end, *tree["constituents"][0][2:]] for end in range(2, len(tree["units"]) + 1)
    ]
    for name, splits in {"before": rows, "after": changed}.items():
        dp.add_data(name, splits)
        dp.extract(tiny("bert"), data=name, task="tree", layers="1-2")
        predictions.append(dp.probe(data=name, folds=2, jobs=1, **options)[-1].predictions("dev"))
    before, after = predictions
    assert len(before[place][0]) == 4
    examples = {split: list(map(get_shape("tree").reading.parse, rows[split])) for split in rows}
    [outer_fold] = divide(examples, Validation(folds=2)).outer_folds
    [held_out] = [fold.dev.tolist() for fold in outer_fold.inner_folds if place in fold.dev]
    assert [before[tree] for tree in held_out] == [after[tree] for tree in held_out]
    assert before != after
