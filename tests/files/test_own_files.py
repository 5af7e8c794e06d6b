"""dprobe overwrites or deletes only what it wrote and nobody has changed since."""

import csv
import json
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.data.suites import SUITES
from tests.planted_cache import pair_rows

RIDGE = {"probe": "ridge", "jobs": 1, "layers": 1}
ROWS = pair_rows((90, 0, 0))["train"]


def write_table(path, rows=ROWS):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def probed(built_once, tiny):
    def build():
        write_table("pairs.csv")
        write_table(
            "new.csv", [{"left": "a, b", "right": "c", "note": ""}, {"left": "d", "right": "e", "note": "n"}]
        )
        dp.extract(tiny("bert"), data="pairs.csv")
        dp.probe(save_probe=True, **RIDGE)

    built_once(build)


@pytest.mark.parametrize(
    "command", [["errors"], ["predict", "results", "new.csv"]], ids=["errors", "predict"]
)
def test_out_replaces_only_its_own_unchanged_file(command, probed, dprobe):
    Path("link.csv").symlink_to("pairs.csv")
    dataset = Path("pairs.csv").read_bytes()
    for name in ("pairs.csv", "link.csv"):
        done = dprobe(*command, "--out", name)
        assert (done.exit_code, "would overwrite" in done.stderr) == (1, True)
    assert Path("pairs.csv").read_bytes() == dataset
    assert dprobe("errors", "--all", "--out", "out.csv").exit_code == 0
    before = Path("out.csv").read_text()
    assert dprobe(*command, "--out", "out.csv").exit_code == 0
    assert Path("out.csv").read_text() != before
    Path("out.csv").write_text("my corrections")
    assert dprobe(*command, "--out", "out.csv").exit_code == 1
    assert Path("out.csv").read_text() == "my corrections"


def test_predictions_are_written_in_the_format_that_their_name_says(probed, dprobe):
    records = dp.predict("results", "new.csv")
    for name in ("out.csv", "out.tsv", "out.json", "out.jsonl"):
        assert dprobe("predict", "results", "new.csv", "--out", name).exit_code == 0
    assert json.loads(Path("out.json").read_text()) == records
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == records
    for name, delimiter in (("out.csv", ","), ("out.tsv", "\t")):
        rows = list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines(), delimiter=delimiter))
        assert [(row["left"], row["note"]) for row in rows] == [("a, b", ""), ("d", "n")]
        assert [row["prediction"] for row in rows] == [record["prediction"] for record in records]
        assert json.loads(rows[0]["probabilities"]) == records[0]["probabilities"]
    for name in ("out.xlsx", "out.rs3"):
        assert (dprobe("predict", "results", "new.csv", "--out", name).exit_code, Path(name).exists()) == (
            1,
            False,
        )


def test_a_report_keeps_every_file_that_was_edited(probed):
    edited = {}
    for turn in range(2):
        report = dp.report()
        written = [report.page, report.methods, report.study, report.preview]
        written += [Path(name) for record in (*report.tables, *report.figures) for name in record["files"]]
        assert not edited.keys() & set(written)
        for name in report.preview.read_text().split("\\input{")[1:]:
            assert report.page.parent / name.partition("}")[0] in written
        for path in written:
            edited[path] = f"edit {turn}"
            path.write_text(edited[path])
    assert dp.report().methods.name == "dprobe-2-methods.tex"
    assert {path: path.read_text() for path in edited} == edited


@pytest.mark.parametrize("action", ["remove", "replace"])
def test_a_datasets_folder_keeps_the_users_files_and_edits(action):
    dp.add_data("mine", ROWS)
    folder = Path("cache/datasets/mine/pair")
    (folder / "drafts").mkdir()
    edited = (folder / "dev.jsonl").read_text().replace('"x"', '"y"')
    for name, text in {"notes.txt": "mine", "drafts/a.txt": "mine too", "dev.jsonl": edited}.items():
        (folder / name).write_text(text)
    if action == "remove":
        dp.remove_data("mine")
        assert {record["data"] for record in dp.list_data()} == {"sample", *SUITES}
        assert {path.name for path in folder.iterdir()} == {"notes.txt", "drafts", "edited-dev.jsonl"}
    else:
        dp.add_data("mine", ROWS[:60], replace=True)
        assert sum(dp.show_data("mine")[0].sizes.values()) == 60
    kept = [(folder / name).read_text() for name in ("notes.txt", "drafts/a.txt", "edited-dev.jsonl")]
    assert kept == ["mine", "mine too", edited]


def test_removing_results_keeps_a_users_file_that_has_one_of_our_names(probed):
    [mine] = [path.with_name("words.json") for path in Path("results").rglob("experiment.json")]
    mine.write_text('["my", "words"]')
    dp.remove_results(task="pair")
    assert list(mine.parent.iterdir()) == [mine]


@pytest.mark.parametrize(
    "words",
    [
        *(["results", "rm", "--commit", value] for value in ("", " ", "#")),
        ["results", "rm", "--task", "pair", "--results", ""],
        *(
            ["results", "rm", "--task", "pair", option, ""]
            for option in ("--model", "--data", "--id", "--labels")
        ),
        *(["cache", "rm", "--task", "pair", option, ""] for option in ("--model", "--data", "--cache")),
    ],
)
def test_an_empty_value_removes_nothing(words, probed, dprobe):
    before = sorted(Path().rglob("*"))
    assert dprobe(*words, "--yes").exit_code == 1
    assert sorted(Path().rglob("*")) == before


def test_an_empty_list_removes_nothing(probed):
    dp.add_data("mine", ROWS)
    for remove in (dp.remove_results, dp.remove_cached):
        with pytest.raises(dp.DprobeError, match="model is empty"):
            remove(model=[], task="pair")
    with pytest.raises(dp.DprobeError, match="task is empty"):
        dp.remove_data("mine", task=[])
