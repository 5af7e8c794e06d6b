import json
import shutil
from itertools import chain
from pathlib import Path

import pytest

from discourse_probe import (
    DprobeError,
    add_data,
    extract,
    list_data,
    load_examples,
    probe,
    register_task,
    remove_data,
    show_data,
)
from discourse_probe.data.sample import load_sample
from discourse_probe.data.suites import SUITES
from discourse_probe.tasks import TASKS
from tests.rows import write_splits

QUICK = {"seeds": 1, "epochs": 1, "jobs": 1, "layers": 1}


def pairs(*labels, text="t"):
    return [
        {"left": f"{text} {n}", "right": f"{text} then {n}", "label": label} for n, label in enumerate(labels)
    ]


@pytest.fixture
def added(tmp_path):
    splits = {"train": pairs(*"aaabbc"), "dev": pairs(*"abbb", text="d"), "test": pairs("a", "d")}
    return add_data("mine", write_splits(tmp_path / "data", splits), licence="CC0", lang="de")


def test_list(added, dprobe):
    records = json.loads(dprobe("data", "list", "--json").stdout)
    assert [record["data"] for record in records] == ["sample"] * 8 + [*SUITES, "mine"]
    assert records[-1:] == added
    assert dprobe("data", "list").stdout.splitlines()[-2].split() == ["mine", "de", "pair", "6", "4", "2"]


def test_show(added, dprobe):
    [summary] = show_data("mine")
    assert summary.labels["b"] == {"train": 2, "dev": 3, "test": 0}
    assert summary.baseline == {"name": "the majority, a", "dev": 0.25, "test": 0.5}
    assert [(s["splits"], s["examples"], s["texts"]) for s in summary.shared] == [(["train", "test"], 2, 4)]
    shown = dprobe("data", "show", "mine").stdout
    for part in (
        "dev 0.250, test 0.500",
        "Shared by train and test: 2 examples",
        '"left": "t ',
        "Licence: CC0",
    ):
        assert part in shown
    assert "1 test example with a label that train lacks ('d')" in shown
    assert "Demonstration" in dprobe("data", "show", "sample").stdout
    assert "The datasets are: mine, sample" in dprobe("data", "show", "mien").stderr


def test_a_replaced_dataset_is_probed_with_its_new_labels(added, tiny, tmp_path):
    extract(tiny("bert"), data="mine")
    splits = {"train": pairs(*"xyxyxy"), "dev": pairs(*"xxyy", text="d"), "test": pairs("x", "y")}
    add_data("mine", write_splits(tmp_path / "data", splits), replace=True)
    assert set(probe(**QUICK)[0].predictions()) <= {"x", "y"}


def test_named_columns_are_remembered_for_a_path(tiny):
    rows = "".join(f"{'xy'[n % 2]},one {n},two {n}\n" for n in range(80))
    Path("own.csv").write_text("marker,a,b\n" + rows)
    extract(tiny("bert"), data="own.csv", column={"left": "a", "right": "b", "label": "marker"})
    Path("own.csv").write_text("marker,a,b\n" + rows.replace("x,", "z,"))
    assert set(probe(data="own.csv", **QUICK)[0].predictions()) <= {"y", "z"}
    assert extract(tiny("bert"), data="own.csv")[0].encoded == 0


def test_raw_text_behind_data_and_a_moved_folder(tiny, tmp_path):
    (tmp_path / "texts").mkdir()
    for example in chain.from_iterable(load_sample("segmentation").splits.values()):
        (tmp_path / "texts" / f"{example.doc}.txt").write_text(example.texts[0])
    extract(tiny("bert"), data="texts", task="ordering", limit=8)
    first = probe(data="texts", **QUICK)
    (tmp_path / "elsewhere").mkdir()
    shutil.move("texts", "elsewhere")
    assert probe(data="elsewhere/texts", **QUICK) == first
    (tmp_path / "elsewhere/texts/new.txt").write_text("One more.")
    with pytest.raises(DprobeError, match="has changed since its ordering examples were built"):
        probe(data="elsewhere/texts", **QUICK)


def test_each_task_of_a_path_keeps_its_own_columns(tiny):
    Path("two.csv").write_text(
        "left,right,marker,sense\n" + "".join(f"a {n},b,m{n % 2},s{n % 2}\n" for n in range(60))
    )
    extract(tiny("bert"), data="two.csv", column="label=marker", task="connective")
    extract(tiny("bert"), data="two.csv", column="label=sense", task="relation")
    extract(tiny("gpt2"), data="two.csv", task="relation")
    extract(tiny("gpt2"), data="two.csv")
    for task, labels in (("connective", {"m0", "m1"}), ("relation", {"s0", "s1"})):
        assert {example["label"] for example in load_examples(tiny("bert"), task)} == labels


def test_probe_reads_a_file_that_came_later(tiny, tmp_path):
    folder = write_splits(tmp_path / "data", pairs(*"ab" * 10))
    (folder / "dev.jsonl").rename("aside")
    extract(tiny("bert"), data=folder)
    Path("aside").rename(folder / "dev.jsonl")
    assert probe(**QUICK)[0].examples["dev"] == 20


def test_regression_is_remembered_for_a_path(tiny):
    Path("rated.csv").write_text("text,label\n" + "".join(f"text {n},{n % 7 / 2}\n" for n in range(80)))
    extract(tiny("bert"), data="rated.csv", regression=True)
    assert extract(tiny("bert"), data="rated.csv")[0].encoded == 0
    assert {example["label"] for example in load_examples(tiny("bert"), "text")} == {n / 2 for n in range(7)}
    assert probe(data="rated.csv", **QUICK)[0].metric == "spearman"


@pytest.fixture
def stance():
    """A dataset of a registered task, as a program that never registered it finds it."""
    register_task("stance", "text")
    try:
        add_data("tweets", [{"text": f"tweet {n}", "label": "ab"[n % 2]} for n in range(60)], task="stance")
    finally:
        del TASKS["stance"]


def test_a_registered_task_needs_no_registering_again(stance, tiny, dprobe):
    assert "stance" in dprobe("data", "show", "tweets", "--task", "stance").stdout
    extract(tiny("bert"), data="tweets", task="stance")
    [result] = probe(task="stance", **QUICK)
    assert result.task == "stance"
    assert set(result.predictions()) <= {"a", "b"}
    assert dprobe("data", "rm", "tweets", "--task", "stance", "--yes").exit_code == 0
    assert {record["data"] for record in list_data()} == {"sample", *SUITES}


def test_remove(added):
    add_data("mine", [{"text": f"text {n}", "label": n % 2} for n in range(30)])
    for name, options, message in [
        ("sample", {}, "built in"),
        (["mine", "../mine"], {}, "is no added dataset"),
        ("mine", {"task": ["pair", "nsp"]}, "has no nsp"),
        ("mine", {"confirm": lambda records: False}, "Nothing was removed"),
    ]:
        with pytest.raises(DprobeError, match=message):
            remove_data(name, **options)
    assert remove_data("mine", task="pair") == added
    assert [record["task"] for record in remove_data("mine")] == ["text"]
    assert not list(Path().glob("*/datasets/*"))


def test_a_damaged_dataset_stops_no_other_and_can_be_removed(added, stance):
    [about] = Path().glob("*/datasets/tweets/stance/about.json")
    about.write_text("{")
    assert show_data("mine")[0].sizes["train"] == 6
    assert [record["task"] for record in remove_data("tweets")] == ["stance"]
    assert not about.parent.exists()


def test_rows_that_are_given_only_as_test_are_not_divided():
    rows = [{"left": f"a {number}", "right": "b", "label": "xy"[number % 2]} for number in range(20)]
    [record] = add_data("held", test=rows)
    assert (record["train"], record["dev"], record["test"]) == (0, 0, 20)
