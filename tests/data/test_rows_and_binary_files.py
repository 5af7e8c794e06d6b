"""Rows in memory, and Parquet, Arrow, Excel and gzip files."""

import gzip
import json
from pathlib import Path

import pytest

from discourse_probe import DprobeError, add_data
from discourse_probe.store.added_datasets import AddedDatasets
from tests.data.reading import read_saved

NAMES = ["neg", "pos"]
ROWS = [{"text": f"Café number {n}, at last", "label": NAMES[n % 2]} for n in range(30)]
SPLITS = {"train": ROWS[:20], "dev": ROWS[20:24], "test": ROWS[24:]}


def added(*path, **options):
    """The rows of each split, as the cache has them after ``add_data``."""
    [record] = add_data("mine", *path, cache="cache", replace=True, **options)
    splits = AddedDatasets(Path("cache")).load("mine", record["task"]).splits
    return {split: as_rows(examples) for split, examples in splits.items()}


def as_rows(examples):
    return [{"text": example.text, "label": example.label} for example in examples]


def dataset_dict():
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=NAMES))
    parts = {}
    for split, rows in SPLITS.items():
        numbered = [{**row, "label": NAMES.index(row["label"])} for row in rows]
        parts[split.replace("dev", "validation")] = datasets.Dataset.from_list(numbered, features)
    return datasets.DatasetDict(parts)


def save_workbook(path, sheets):
    workbook = pytest.importorskip("openpyxl").Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.append([None, "text", "label"])
        for row in rows:
            sheet.append([None, *row.values()])
    workbook.save(path)


def save(path):
    if path.suffix == ".xlsx":
        save_workbook(path, {"data": ROWS})
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress("\n".join(map(json.dumps, ROWS)).encode()))
    else:
        table = pytest.importorskip("pyarrow").Table.from_pylist(ROWS)
        if path.suffix == ".parquet":
            pytest.importorskip("pyarrow.parquet").write_table(table, path)
        else:
            pytest.importorskip("pyarrow.feather").write_feather(table, path)


def test_lists_of_dicts():
    assert added(SPLITS) == added(**SPLITS) == SPLITS
    assert added(ROWS[:20], dev=SPLITS["dev"], test=SPLITS["test"]) == SPLITS
    assert len(added({**SPLITS, "dev": []})["dev"]) == 2
    with pytest.raises(DprobeError, match="given as train has splits of its own"):
        added(train=SPLITS, test=SPLITS["test"])


def test_data_frames():
    pandas = pytest.importorskip("pandas")
    frame = pandas.concat(pandas.DataFrame(rows).assign(split=split) for split, rows in SPLITS.items())
    assert added(frame.astype({"label": "category"})) == SPLITS
    assert added(frame.rename(columns={"text": "tweet"}), column={"text": "tweet"}) == SPLITS
    with pytest.raises(DprobeError, match="'label' appears twice"):
        added(frame.rename(columns={"split": "label"}))
    with pytest.raises(DprobeError, match='row 2: "label" is missing'):
        added(pandas.DataFrame({"text": ["a", "b"], "label": [1, None]}))


@pytest.mark.slow
def test_datasets_give_the_names_of_their_classes():
    whole = dataset_dict()
    whole.save_to_disk("saved")
    for split, part in whole.items():
        part.to_parquet(f"hub/{split}-00000-of-00001.parquet")
    assert added(whole) == added("saved") == added("hub") == SPLITS
    assert added(whole["train"].with_format("numpy")) == added("saved/train") == added(SPLITS["train"])


@pytest.mark.slow
def test_datasets_give_the_names_of_their_tags():
    datasets = pytest.importorskip("datasets")
    words = datasets.Dataset.from_list(
        [{"words": ["Ann", f"left{n}"], "ner_tags": [1, 0]} for n in range(20)]
    )
    words = words.cast_column("ner_tags", datasets.Sequence(datasets.ClassLabel(names=["O", "B-PER"])))
    words.save_to_disk("saved")
    words.to_parquet("words.parquet")
    for source in (words, "saved", "words.parquet"):
        add_data("mine", source, cache="cache", replace=True)
        train = AddedDatasets(Path("cache")).load("mine", "tags").splits["train"]
        assert {example.tags for example in train} == {("B-PER", "O")}


@pytest.mark.parametrize("name", ["data.parquet", "data.arrow", "data.xlsx", "data.jsonl.gz"])
def test_a_file_whole_and_cut_short(name):
    path = Path(name)
    save(path)
    assert as_rows(read_saved(path)["text"]) == ROWS
    whole = path.read_bytes()
    for length in (12, len(whole) // 2, len(whole) - 3):
        path.write_bytes(whole[:length])
        with pytest.raises(DprobeError, match=f"{name}.*cut short"):
            read_saved(path)


def test_a_damaged_gzip_file():
    path = Path("data.jsonl.gz")
    save(path)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    path.write_bytes(damaged)
    with pytest.raises(DprobeError, match="Cannot unpack"):
        read_saved(path)


def test_parquet_with_texts_as_bytes_and_hashes_in_its_names():
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    Path("hub").mkdir()
    parts = {
        "train-00000-of-00002-0123456789abcdef": ROWS[:10],
        "train-00001-of-00002-fedcba9876543210": ROWS[10:20],
        "dev": SPLITS["dev"],
        "test": SPLITS["test"],
    }
    for name, rows in parts.items():
        encoded = [{**row, "text": row["text"].encode()} for row in rows]
        parquet.write_table(pyarrow.Table.from_pylist(encoded), f"hub/{name}.parquet")
    assert added("hub") == SPLITS


def test_a_workbook_with_a_sheet_for_each_split(capsys):
    save_workbook("book.xlsx", {"notes": ROWS[:1], **SPLITS})
    assert added("book.xlsx") == SPLITS
    assert "Did not read the sheets: 'notes'" in capsys.readouterr().err


def test_the_messages_about_rows_name_no_files(capsys):
    for _ in range(2):
        add_data("mine", ROWS)
    add_data("beside", {**SPLITS, "dev": [{"text": "Running text has no label."}]})
    notices = capsys.readouterr().err
    assert "The rows have no splits" in notices
    assert "already made from these very rows" in notices
    assert "file" not in notices
    for rows, tasks, message in (
        ({"train": ROWS[:20], "dev": ROWS[20:]}, None, 'no test examples.*"test": '),
        (ROWS, ["text", "pair"], "The rows have no examples of pair"),
        ([{"text": "One document is too few."}], "nsp", "a row of its own"),
    ):
        with pytest.raises(DprobeError, match=message) as caught:
            add_data("other", rows, task=tasks)
        assert "file" not in str(caught.value).lower()
