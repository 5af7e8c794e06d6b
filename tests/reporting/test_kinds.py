"""Tables and reports of every shape of task, and of kinds that this dprobe does not know."""

from pathlib import Path
from statistics import fmean

import pytest

import discourse_probe as dp
from discourse_probe.cli.printing import show
from discourse_probe.exhibits.sheets import as_csv
from discourse_probe.reporting.layers import layer_tables
from tests.reporting.stored import contents, store
from tests.rows import sample_rows, write_splits


def text_row(pair):
    return {"text": pair["left"], "label": "long" if len(pair["left"]) > 50 else "short"}


def number_row(pair):
    return {"text": pair["left"], "label": len(pair["left"]) / 10}


def tags_row(pair):
    words = pair["left"].split()
    return {"tokens": words, "tags": ["B-short" if len(word) < 4 else "O" for word in words]}


@pytest.mark.parametrize(
    ("make_row", "flags", "metric", "shown"),
    [
        (text_row, [], "accuracy", ["test macro F1", "Confusion", "label  examples"]),
        (number_row, ["--regression"], "Spearman's rho", ["test Pearson's r", "no breakdown"]),
        (tags_row, [], "span F1", ["Confusion", "label  count"]),
    ],
)
def test_the_tables_give_each_shapes_metric(make_row, flags, metric, shown, dprobe, tiny):
    splits = {split: list(map(make_row, rows)) for split, rows in sample_rows("nuclearity", 20).items()}
    data = write_splits(Path("mine"), splits)
    assert (
        dprobe("extract", "--model", f"bert={tiny('bert')}", "--data", data, "--layers", 1, *flags).exit_code
        == 0
    )
    done = dprobe("probe", "--breakdown", "--seeds", 1, "--epochs", 2, "--jobs", 1, "--lr", 0.03)
    [result] = [result for result in dp.load_results() if result.best]
    assert f"{metric} of the linear probe" in done.stdout
    assert [text for text in shown if text not in done.stdout] == []
    [line] = [line for line in done.stdout.splitlines() if "*" in line and "best on dev" not in line]
    assert f" {result.test:.3f} " in line
    items = contents()
    assert items[0].panels[0].y_label == metric
    assert f",{metric},{result.dev},{result.test}," in as_csv(items[1])


@pytest.mark.parametrize(
    "change", [{"shape_name": "graph"}, {"metric": "kappa"}, {"probe": "forest"}, {"pooling": "maximum"}]
)
def test_a_result_of_an_unknown_kind_keeps_its_scores(change, capsys):
    folder = store("m", "relation", {1: [0.4, 0.6], 2: [0.9, 0.7]})
    for path in folder.path.glob("*.json"):
        stored = folder.read(path.name)
        if path.name == "experiment.json":
            stored = {**stored, **change}
        for scores in stored.get("scores", {}).values():
            scores[change.get("metric", "accuracy")] = scores.pop("accuracy")
        folder.write(path.name, stored)
    results = dp.load_results()
    assert [(result.test, result.best) for result in results] == [
        (0.4, False),
        (0.6, False),
        (0.9, True),
        (0.7, True),
    ]
    [(name, value)] = change.items()
    assert getattr(results[0], name, value) == value
    assert "0.800 ± 0.141" in repr(results)
    show(layer_tables(results, breakdown=True))
    [line] = [line for line in capsys.readouterr().out.splitlines() if "0.800 ± 0.141" in line]
    macro_f1 = fmean(result.scores["test"]["macro_f1"] for result in results if result.best)
    assert f" {macro_f1:.3f}" in line
    assert "0.800 ± 0.141" in dp.report().page.read_text(encoding="utf-8")


def test_a_baseline_that_marks_no_span_has_no_doubt(tiny):
    def rows(tags):
        return [{"tokens": ["so", "we", "left", str(number)], "tags": tags} for number in range(12)]

    held_out = rows(["B-Conn", "O", "O", "O"])
    splits = {"train": rows(["B-Conn", "O", "O", "O"]), "dev": held_out, "test": held_out}
    dp.extract(tiny("bert"), data=splits, layers=1)
    [result] = dp.probe(seeds=1, epochs=1, jobs=1)
    baseline = result.baselines["majority"]
    assert baseline["dev"] == baseline["test"] == 0
    assert baseline["intervals"] == {"dev": [0, 0], "test": [0, 0]}
