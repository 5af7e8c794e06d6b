import json
from pathlib import Path

import pytest

from discourse_probe import DprobeError, add_data
from discourse_probe.data.splits import group_of, limited, split_by_hash
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.tasks.pair import Pair
from tests.data.reading import read_path as read
from tests.data.reading import sizes
from tests.rows import sample_rows, write_splits


@pytest.fixture
def folder(tmp_path):
    return write_splits(tmp_path / "data", sample_rows("connective", 45))


def test_files_without_splits_are_divided_by_document():
    rows = [{"left": str(n), "right": "b", "label": "c", "doc": n // 3} for n in range(6000)]
    Path("all.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    splits = read("all.jsonl")["pair"]
    assert [len(part) / 6000 for part in splits.values()] == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
    assert sum(len({example.doc for example in part}) for part in splits.values()) == 2000
    Path("all.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows[:900]))
    assert all(set(fewer) <= set(splits[split]) for split, fewer in read("all.jsonl")["pair"].items())


def test_a_pair_and_its_reverse_share_a_split():
    for n in range(50):
        assert split_by_hash(group_of(Pair(str(n), "b", "x"))) == split_by_hash(
            group_of(Pair("b", str(n), "y"))
        )


@pytest.mark.parametrize(
    ("val", "test", "delimiter"),
    [
        (
            "cloze_test_val__spring2016 - cloze_test_ALL_val.csv",
            "cloze_test_test__spring2016 - cloze_test_ALL_test.csv",
            ",",
        ),
        ("spring2016.val.es.tsv.split_20_80_train.tsv", "spring2016.val.es.tsv.split_20_80_eval.tsv", "\t"),
    ],
)
def test_story_cloze_files_are_split_as_in_the_paper(val, test, delimiter, tmp_path):
    header = ["InputStoryid", *(f"InputSentence{n}" for n in "1234")]
    header += ["RandomFifthSentenceQuiz1", "RandomFifthSentenceQuiz2", "AnswerRightEnding"]
    (tmp_path / "stories").mkdir()
    for name in (val, test):
        rows = [header, *([f"{name[-8:]}{n}", *"abcdef", "1"] for n in range(1871))]
        (tmp_path / "stories" / name).write_text("".join(delimiter.join(row) + "\n" for row in rows))
    assert sizes(read("stories")) == {"cloze": [1683, 188, 1871]}


def test_a_limit_is_a_nested_sample_in_the_datas_order():
    examples = [Pair(str(n), "b", "early" if n < 500 else "late") for n in range(1000)]
    few, more = limited(examples, 100), limited(examples, 300)
    assert (len(few), len(more)) == (100, 300)
    assert few == [example for example in examples if example in set(few) & set(more)]
    assert 35 < sum(example.label == "late" for example in few) < 65


def test_other_names_for_the_splits(folder):
    expected = read(folder)
    (folder / "dev.jsonl").rename(folder / "pairs_VALID.jsonl")
    (folder / "README.txt").write_text("About the data")
    assert read(folder) == expected


def test_a_missing_dev_split_is_cut_from_train(folder):
    whole = read(folder)["pair"]
    (folder / "dev.jsonl").unlink()
    cut = read(folder)["pair"]
    assert cut["test"] == whole["test"]
    assert set(cut["train"]) | set(cut["dev"]) == set(whole["train"])
    assert not {example.doc for example in cut["train"]} & {example.doc for example in cut["dev"]}


def test_a_folder_without_train_shows_the_way(folder):
    (folder / "train.jsonl").unlink()
    with pytest.raises(DprobeError, match=r"dprobe data add NAME --train \S+dev.jsonl --test \S+test.jsonl"):
        read(folder)


def test_the_same_data_twice_is_refused(folder):
    with pytest.raises(DprobeError, match="both train and test"):
        add_data("x", train=folder / "dev.jsonl", test=folder / "dev.jsonl")
    (folder / "train.tsv").write_text("a b\tc d\te\n")
    with pytest.raises(DprobeError, match="two formats"):
        read(folder)


def test_plain_pairs_take_the_task_that_is_asked_for(folder):
    assert list(read(folder)) == ["pair"]
    assert list(read(folder, "relation", "ordering")) == ["relation"]
    with pytest.raises(DprobeError, match="no examples of ordering, only of pair"):
        read(folder, "ordering")


def test_an_added_dataset_reads_back_and_is_not_harmed_by_a_failed_add(folder):
    add_data("mine", folder, task="connective", lang="de", licence="CC0")
    added = AddedDatasets(Path("cache"))
    assert added.load("mine", "connective").splits == read(folder)["pair"]
    assert read("cache/datasets/mine") == read(folder, "connective")
    assert json.loads(Path("cache/datasets/mine/connective/about.json").read_text())["licence"] == "CC0"
    before = {path: path.is_file() and path.read_bytes() for path in Path("cache").rglob("*")}
    with pytest.raises(DprobeError, match="Add --replace"):
        add_data("mine", folder, task="connective")
    (folder / "test.jsonl").write_text("{")
    with pytest.raises(DprobeError, match="line 1"):
        add_data("mine", folder, task="connective", replace=True)
    with pytest.raises(DprobeError, match="cannot name a dataset"):
        add_data("../mine", folder)
    assert {path: path.is_file() and path.read_bytes() for path in Path("cache").rglob("*")} == before


def test_a_split_column_is_followed():
    rows = [f"a {n},b,c,{split}\n" for n, split in enumerate(["train"] * 5 + ["Valid"] * 3 + ["test"] * 4)]
    Path("all.csv").write_text("left,right,label,split\n" + "".join(rows))
    assert sizes(read("all.csv")) == {"pair": [5, 3, 4]}
    Path("all.csv").write_text("left,right,label,split\n" + "".join(rows) + "a,b,c,fold 1\n")
    with pytest.raises(DprobeError, match="split column has 'fold 1'"):
        read("all.csv")


def test_several_files_of_a_split_are_its_parts_or_its_tasks_or_an_error(folder):
    text = (folder / "test.jsonl").read_text()
    (folder / "test-2.jsonl").write_text(text)
    for split in ("train", "dev", "test"):
        (folder / f"relation_{split}.jsonl").write_text(text)
    assert sizes(read(folder)) == {"relation": [45, 45, 45], "pair": [45, 45, 90]}
    (folder / "test_ood.jsonl").write_text(text)
    with pytest.raises(DprobeError, match="could be the test split"):
        read(folder)


def test_all_that_lies_under_a_splits_folder_is_read(folder, tmp_path):
    for place in ("train/a", "train/blogs/2020/b", "dev/news/a", "test/a"):
        (path := tmp_path / "nested" / f"{place}.jsonl").parent.mkdir(parents=True, exist_ok=True)
        path.write_text((folder / "train.jsonl").read_text())
    assert sizes(read("nested")) == {"pair": [90, 45, 45]}


def test_splits_as_suffixes(folder):
    named = {
        split: (folder / f"{split}.jsonl").rename(f"corpus.{split}") for split in ("train", "dev", "test")
    }
    [added] = add_data("x", **named)
    assert [added[split] for split in named] == [45, 45, 45]


def test_the_authors_connective_files(authors):
    assert sizes(read(authors / "dissent/data/data_en")) == {"connective": [10000, 1000, 1000]}
    german = read(authors / "dissent/data/data_de")
    assert sizes(german) == {"connective": [900, 148, 159]}
    lines = (authors / "dissent/data/data_de/train.tsv").read_text(encoding="utf-8").splitlines()
    assert [f"{e.left}\t{e.right}\t{e.label}" for e in german["connective"]["train"]] == lines


@pytest.mark.parametrize("lang", ["en", "de", "es", "zh"])
def test_the_authors_other_files(authors, lang):
    for task, name in (("nsp", "nsp_choice"), ("ordering", "ordering")):
        folder = authors / name / "data" / f"data_{lang}"
        [added] = add_data("koto", train=folder / "dev.json", test=folder / "test.json")
        assert (added["task"], added["lang"]) == (task, lang)
        assert (added["train"] + added["dev"], added["test"]) == (1000, 1000)
    rst = read(authors / f"rst/data/data_{lang}")
    assert list(rst) == ["nuclearity", "relation"]
    assert {example.label for rows in rst["nuclearity"].values() for example in rows} <= {"NS", "SN", "NN"}
    assert lang != "es" or rst["relation"]["train"][0].label == "preparación"
    units = read(authors / f"segment/data/data_{lang}")["segmentation"]["train"][0].units
    assert all(unit.startswith(" ") == (lang != "zh") for unit in units[1:])
    assert sizes(read(authors / "cloze/data")) == {"cloze": [2, 2, 2]}
