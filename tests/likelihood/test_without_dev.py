"""Results on data that has no train split or no dev split, in which the test split must choose nothing."""

import json
from pathlib import Path

import pytest

import discourse_probe as dp
from tests.likelihood.test_score import LABELS, add_data, causal_logprobs, make_splits


def write_rows(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_the_output_layer_is_reported_though_another_is_better_on_test(language_model, dprobe):
    folder, model, tokenizer = language_model("gpt2")
    depth, rows = model.config.num_hidden_layers, make_splits("connective")["train"]

    def answer(row, layer):
        logprobs = [
            causal_logprobs(model, tokenizer, row["left"], f"{label} {row['right']}", layer)
            for label in LABELS
        ]
        return LABELS[max(range(len(LABELS)), key=lambda index: logprobs[index].sum())]

    for row in rows:
        row["label"] = answer(row, 1)
    write_rows("rows.jsonl", rows)
    dp.add_data("mine", task="connective", test="rows.jsonl")
    lens, output = dp.score(folder, data="mine", layers=1, by="genre")
    labels = [row["label"] for row in rows]
    assert set(labels) == set(LABELS)
    assert output.predictions() == [answer(row, None) for row in rows]
    assert (lens.test, lens.best, output.layer, output.best) == (1, False, depth, True)
    assert output.test < 1
    commonest = max(map(labels.count, LABELS)) / len(rows)
    assert {name: scores["test"] for name, scores in output.baselines.items()} == {
        "own_majority": pytest.approx(commonest)
    }
    assert output.gain["difference"] == pytest.approx(output.test - commonest)
    assert (output.dev, set(output.scores), set(output.by["genre"])) == (None, {"test"}, {"a", "b"})
    notes = " ".join(output.notes)
    assert "no surface baseline" in notes
    assert "train lacks" not in notes

    printed = dprobe(
        "score", "--model", folder, "--data=mine", "--layers=1", "--by=genre", "--breakdown"
    ).stdout
    assert "* the last layer" in printed
    assert not any(words in printed for words in ("failed", "nan", "best on dev"))
    assert "failed" not in repr(dp.load_results())
    assert dp.load_results().to_pandas()["dev"].isna().all()
    [comparison] = dp.compare()
    assert (comparison.first["layer"], comparison.second["layer"]) == (depth, 1)
    assert len(dp.list_errors()) == round(len(rows) * (1 - output.test))

    report = dp.report(by="genre", examples=2)
    page, methods = report.page.read_text(), " ".join(report.methods.read_text().split())
    assert f"test accuracy is {output.test:.3f}" in page
    assert not any(words in page for words in ("failed", "best on dev", "best layer on dev", "mean dev"))
    assert "no layer is chosen" in methods
    assert "training split" not in methods


@pytest.mark.parametrize("task", ["nsp", "ordering"])
def test_a_file_of_test_examples_is_scored_and_pinned(task, language_model, dprobe, no_exhibits):
    folder, splits = language_model("gpt2")[0], make_splits(task)
    [divided] = dp.score(
        folder, data=splits, task=task, normalize="sum" if task == "nsp" else None, results="divided"
    )
    write_rows("rows.jsonl", [{**row, "split": "test"} for row in splits["test"]])
    done = dprobe("run", "--method=score", "--model", folder, "--data=rows.jsonl", "--task", task)
    assert (done.exit_code, "failed" in done.stdout) == (0, False)
    [result] = dp.run("report/study.toml", results="again", out="report-again").results
    assert (result.id, result.examples) == (dp.list_results()[0]["id"], {"train": 0, "dev": 0, "test": 12})
    assert result.predictions() == divided.predictions()
    assert json.loads(json.dumps(result.to_json(), allow_nan=False))["dev"] is None


def test_a_condition_that_empties_dev_leaves_nothing_to_choose(language_model):
    folder = language_model("gpt2")[0]
    add_data("nsp")
    where = "doc!=" + ",".join(f"doc{index}" for index in range(24, 36))
    [result] = dp.score(folder, data="mine", where=where)
    assert (result.dev, result.choices, result.examples["train"]) == (None, {"normalize": "sum"}, 24)
    assert all(words in " ".join(result.notes) for words in ("the data has no dev split", "favours short"))
    with pytest.raises(dp.DprobeError, match="no dev split to choose among several --normalize"):
        dp.score(folder, data="mine", where=where, normalize=["sum", "mean"])


def test_a_note_says_that_only_a_part_of_a_lone_file_is_tested(language_model):
    folder, rows = language_model("gpt2")[0], make_splits("nsp")["train"]
    write_rows("rows.jsonl", rows)
    [result] = dp.score(folder, data="rows.jsonl", normalize="sum")
    assert f"Only {result.examples['test']} of the {len(rows)} examples are tested" in " ".join(result.notes)
    dp.add_data("mine", test="rows.jsonl")
    [result] = dp.score(folder, data="mine")
    assert result.examples["test"] == len(rows)
    assert "are tested" not in " ".join(result.notes)
