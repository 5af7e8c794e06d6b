"""What is stored of a tree probe decides how it reads new text, and whether it is trained again."""

import pytest

import discourse_probe as dp
from discourse_probe.probing import constituent_labels
from tests.rows import sample_rows

QUICK = {"probe": "ridge", "penalty": 1, "jobs": 1, "save_probe": True}


def test_a_probe_that_was_trained_with_line_breaks_reads_them(tiny):
    splits = sample_rows("tree", 5)
    for row in (row for rows in splits.values() for row in rows):
        row["units"] = [unit.replace(" ", "\n", 1) for unit in row["units"]]
    dp.extract(tiny("roberta"), data=splits, task="tree", layers=1)
    [result] = dp.probe(**QUICK)
    assert [
        row["prediction"] for row in dp.predict(result.probe_file, splits["test"])
    ] == result.predictions()


@pytest.mark.parametrize("options", [{}, {"test_folds": 2}])
def test_stored_trees_with_a_pairing_that_train_lacks_are_labelled_again(options, tiny, monkeypatch, capsys):
    def mispaired(*args, label=constituent_labels.labelled_trees):
        return [[[*node[:2], "NN", "attribution"] for node in tree] for tree in label(*args)]

    def pairings():
        [result] = dp.probe(**QUICK, **options)
        return {tuple(node[2:]) for tree in result.predictions() for node in tree}

    splits = sample_rows("tree", 6)
    dp.extract(tiny("bert"), data=splits, task="tree", layers=1)
    with monkeypatch.context() as patch:
        patch.setattr(constituent_labels, "labelled_trees", mispaired)
        assert pairings() == {("NN", "attribution")}
    rows = [row for split in splits if options or split == "train" for row in splits[split]]
    assert pairings() <= {tuple(node[2:]) for row in rows for node in row["constituents"]}
    capsys.readouterr()
    pairings()
    assert "Trained" not in capsys.readouterr().err
