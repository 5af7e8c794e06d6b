"""A report's study runs whatever its files are called, and a file that is no study gets one message."""

import shutil
from pathlib import Path

import pytest

import discourse_probe as dp
from tests.files.test_own_files import write_table
from tests.planted_cache import pair_rows


@pytest.mark.parametrize(
    ("model", "files"),
    [
        pytest.param("lr=0.1", ["my pairs.csv"], marks=pytest.mark.slow),
        ("runs/lr=0.1,seed=2/final", ["lr=0.1/k=v (copy).csv"]),
        pytest.param("my model", ["a+b.csv"], marks=pytest.mark.slow),
        ("m@2", ["lr=0.1/my pairs.csv", "más (1).csv"]),
    ],
)
def test_a_reports_study_runs_from_elsewhere(model, files, tiny, monkeypatch, no_exhibits):
    shutil.copytree(tiny("bert"), model)
    for seed, name in enumerate(files):
        write_table(name, pair_rows((90, 0, 0), seed)["train"])
    first = dp.run(model=model, data="+".join(files), probe="ridge", layers=1, jobs=1)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    second = dp.run(first.report.study, jobs=1)
    assert not second.left_out
    [before], [after] = first.results, second.results
    assert (after.model, after.data, after.predictions()) == (model, before.data, before.predictions())


DEEP = 100_000


@pytest.mark.parametrize(
    "text",
    [
        "layers = " + "[" * DEEP + "]" * DEEP,
        "labels = " + "{a=" * DEEP + "1" + "}" * DEEP,
        "a." * DEEP + "b = 1",
    ],
    ids=["lists", "tables", "keys"],
)
def test_a_deeply_nested_study_is_refused(text):
    Path("study.toml").write_text(text)
    with pytest.raises(dp.DprobeError, match="nested too deeply"):
        dp.run("study.toml")


@pytest.mark.parametrize("depth", [2, 900, DEEP])
def test_a_deeply_nested_map_is_refused(depth):
    Path("map.json").write_text('{"a":' * depth + '"b"' + "}" * depth)
    with pytest.raises(dp.DprobeError, match=r"map\.json"):
        dp.show_data("sample", labels="map.json")
