"""A label that is hidden behind -1 is never scored, and a class that is called -1 stays."""

import json
from collections import Counter
from pathlib import Path

import pytest

from discourse_probe import DprobeError, add_data
from discourse_probe.store.added_datasets import AddedDatasets
from tests.data.reading import read_path

CASES = Path(__file__).parent / "cases"


def label_counts(splits):
    return {split: Counter(example.label for example in examples) for split, examples in splits.items()}


def read_labels(train, test, **options):
    Path("data").mkdir()
    for split, labels in {"train": train, "dev": train, "test": test}.items():
        rows = [{"text": f"Text {n} of {split}", "label": label} for n, label in enumerate(labels)]
        Path(f"data/{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return label_counts(read_path("data", **options)["text"])


def test_a_hidden_test_split_is_refused_with_a_command_that_works(dprobe):
    failed = dprobe("data", "add", "x", CASES / "regression-hidden-test/data", "--regression")
    assert failed.exit_code
    assert "all 10 test labels are -1" in failed.output
    command = failed.output.strip().splitlines()[-1].split()[1:]
    assert dprobe(*command, "--regression").exit_code == 0
    test = AddedDatasets(Path("cache")).load("NAME", "pair").splits["test"]
    assert [example.label for example in test[:2]] == [2.8, 2.0]


@pytest.mark.parametrize(
    ("train", "test", "regression"),
    [
        ([0, 1] * 10, [-1] * 3, False),
        (["yes", "no"] * 10, ["?"] * 3, False),
        ([-1, 1] * 10, [-1] * 12, False),
        ([-0.5, 0.5, 1] * 10, [-1.0] * 3, True),
        ([0.0, 2.5, 5.0] * 10, [0.0] * 12, True),
    ],
)
def test_a_test_split_with_one_stand_in_throughout(train, test, regression):
    with pytest.raises(DprobeError, match=r"hidden label\. Test on validation"):
        read_labels(train, test, regression=regression)


@pytest.mark.parametrize(
    ("real", "hidden_in_train", "regression"),
    [([0, 1], 0, False), (["yes", "no"], 9, False), ([0, 1, 2], 1, False), ([0.0, 0.5, 2.5, 5.0], 9, True)],
)
def test_some_hidden_labels_are_left_out(real, hidden_in_train, regression):
    counts = read_labels(real * 20 + [-1] * hidden_in_train, [*real, -1], regression=regression)
    assert [counts[split].total() for split in ("train", "test")] == [20 * len(real), len(real)]


@pytest.mark.parametrize(
    ("labels", "regression"),
    [([-1, 1], False), ([-1, 0, 1], False), ([-1, 0, 1, 2], False), ([-1, -0.5, 0, 0.3, 0.7, 1], True)],
)
def test_a_real_minus_one_stays(labels, regression):
    counts = read_labels(labels * 10, [-1, -1], regression=regression)
    assert [counts[split].total() for split in ("train", "test")] == [10 * len(labels), 2]


def test_a_class_label_of_minus_one_in_arrow_and_parquet():
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    about = {"info": {"features": {"label": {"names": ["0", "1"], "_type": "ClassLabel"}}}}

    def table(labels):
        columns = {"text": [f"Text {n} of {len(labels)}" for n in range(len(labels))], "label": labels}
        return pyarrow.table(columns, metadata={"huggingface": json.dumps(about)})

    parquet.write_table(table([0, 1, -1] * 20), "all.parquet")
    for source in ("all.parquet", table([0, 1, -1] * 20)):
        add_data("x", source, replace=True)
        counts = label_counts(AddedDatasets(Path("cache")).load("x", "text").splits)
        assert sum(counts.values(), Counter()) == {"0": 20, "1": 20}
    with pytest.raises(DprobeError, match="all 3 test labels are -1"):
        add_data("y", {"train": table([0, 1, -1] * 20), "test": table([-1] * 3)})


@pytest.mark.slow
def test_the_columns_of_a_dataset_serve_as_lists():
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["neg", "pos"])
    )
    rows = [{"text": f"Text {n}", "label": n % 3 - 1} for n in range(60)]
    dataset = datasets.Dataset.from_list(rows, features)
    for source in (dataset, {"text": dataset["text"], "label": dataset["label"]}):
        add_data("x", source, replace=True)
        counts = label_counts(AddedDatasets(Path("cache")).load("x", "text").splits)
        assert sum(counts.values(), Counter()) == {"neg": 20, "pos": 20}


Z_SCORES = [-1.7, -0.4, 0.1, 0.6, 2.2]


@pytest.mark.parametrize(
    ("real", "stand_in", "in_train", "regression"),
    [
        (Z_SCORES, -1, 0, True),
        (Z_SCORES, -999, 9, True),
        ([0, 1, 2, 3, 4, 5], -1, 30, True),
        ([1, 2, 3], -9, 30, False),
        (["yes", "no"], "-1.00", 9, False),
        (["entailment", "neutral", "contradiction"], "-", 1, False),
        (["yes", "no"], "?", 0, False),
        (["yes", "no"], "#N/A", 30, False),
    ],
)
def test_other_stand_ins_are_left_out(real, stand_in, in_train, regression):
    counts = read_labels(real * 100 + [stand_in] * in_train, real + [stand_in] * 12, regression=regression)
    assert [counts[split].total() for split in ("train", "test")] == [100 * len(real), len(real)]


def test_a_rare_mark_among_marks_is_a_class():
    assert read_labels([",", "."] * 50 + ["?"], [",", "?"])["test"] == {",": 1, "?": 1}


def test_tags_of_subwords_are_refused():
    rows = [{"tokens": [f"un{n}", "##do", "it"], "tags": [1, -100, 0]} for n in range(30)]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(DprobeError, match="some tags are -100"):
        read_path("a.jsonl")
