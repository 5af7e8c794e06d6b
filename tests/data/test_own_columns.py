"""A user's column is never taken for one of dprobe's, and its numbers are read as they were written."""

import json
from itertools import chain
from pathlib import Path

import pytest

import discourse_probe as dp
from tests.planted_cache import LABELS, pair_rows, plant
from tests.rows import write_splits

RIDGE = {"probe": "ridge", "jobs": 1, "layers": 1}
ROTATED = dict(zip("xyz", "yzx", strict=True))


def rows_with(seed=0, **columns):
    rows = pair_rows((60, 30, 30), seed)
    for row in chain(*rows.values()):
        row |= {name: value_of(row) for name, value_of in columns.items()}
    return rows


@pytest.fixture
def planted(tiny, tokenizer_of):
    """Layer 1 gives the right label away."""
    return lambda name, rows: plant(f"m={tiny('bert')}", tokenizer_of("wordpiece"), [0, 40, 0, 0], rows, name)


@pytest.mark.parametrize("column", ["original_label", "fine_label", "coarse_label"])
def test_a_column_with_one_of_our_names_is_just_an_attribute(column, planted):
    rows = rows_with(1, **{column: lambda row: ROTATED[row["label"]]})
    planted("source", rows_with())
    planted("target", rows)
    [result] = dp.probe(data="source", eval_data="target", by=column, **RIDGE)
    assert (result.test, set(result.by[column]) >= set(LABELS)) == (1, True)
    mapped = {"x": "one", "y": "two", "z": "two"}
    [result] = dp.probe(data="target", labels=mapped, **RIDGE)
    assert result.predictions() == [mapped[row["label"]] for row in rows["test"]]
    [shown] = dp.show_data("target", labels={"x": "one"})
    assert set(shown.labels) == {"one", "y", "z"}


def test_a_stored_map_is_undone_to_the_label_and_the_column_is_kept(planted):
    rows = rows_with(original_label=lambda row: "mine")
    planted("files", rows)
    dp.add_data("mapped", "files", labels=ROTATED)
    assert set(dp.show_data("mapped", labels="original")[0].labels) == set(LABELS)
    assert dp.show_data("mapped")[0].attributes["original_label"] == {"mine": 120}


@pytest.mark.parametrize(
    ("mapped", "from_the_study"),
    [("source", False), ("target", True), pytest.param("source", True, marks=pytest.mark.slow)],
)
def test_a_map_that_a_dataset_was_added_with_holds_for_it_alone(
    mapped, from_the_study, planted, tiny, no_exhibits
):
    undone = {new: old for old, new in ROTATED.items()}
    for seed, name in enumerate(["source", "target"]):
        planted(
            f"{name}-files",
            rows_with(
                seed, label=lambda row, name=name: undone[row["label"]] if name == mapped else row["label"]
            ),
        )
        dp.add_data(name, f"{name}-files", labels=ROTATED if name == mapped else None)
        dp.extract(f"m={tiny('bert')}", data=name)
    [result] = dp.probe(data="source", eval_data="target", **RIDGE)
    assert result.test == 1
    if from_the_study:
        again = dp.run(dp.report().study, results="again", out="again-report", jobs=1)
        assert {result.test for result in again.results} == {1}


def test_an_earlier_release_s_stored_names_are_still_ours():
    folder = write_splits(
        Path("cache/datasets/old/relation"),
        [
            {
                "left": "a",
                "right": "b",
                "label": "causal",
                "attributes": {"original_label": "cause", "fine_label": "volitional", "scope": "within"},
            }
        ],
    )
    (folder / "about.json").write_text(json.dumps({"format": 1, "lang": "en", "labels": "unified"}))
    assert set(dp.show_data("old", labels="original")[0].labels) == {"cause"}
    assert set(dp.show_data("old", labels={"volitional": "v", "cause": "c"})[0].labels) == {"v"}
    assert set(dp.show_data("old")[0].attributes) == {"original_label", "fine_label", "scope"}


def test_predictions_keep_a_column_that_is_named_like_their_own_keys(planted):
    planted("pairs", rows_with())
    [result] = dp.probe(save_probe=True, **RIDGE)
    row = {"left": "a", "right": "b", "prediction": "mine", "attribute_prediction": "mine too"}
    [record] = dp.predict(result.probe_file, [row])
    assert record["prediction"] in LABELS
    assert (record["attribute_attribute_prediction"], record["attribute_prediction"]) == ("mine", "mine too")


def kept(scores, where):
    rows = [{"text": f"text {n}", "label": n % 2, "score": score, "n": n} for n, score in enumerate(scores)]
    [shown] = dp.show_data({"train": rows, "dev": rows, "test": rows}, where=f"score={where}")
    return [scores[int(n)] for n in shown.attributes["n"]]


@pytest.mark.parametrize(
    ("scores", "where", "expected"),
    [
        (["7.5", "1,004.0", "1,300.5", "1,100"], "1..1200", ["7.5", "1,004.0", "1,100"]),
        (["7.5", "1,004.0", "1,300.5"], "1,000..1,200", ["1,004.0"]),
        (["0,5", "1,5", "2,25", "3", "1,004"], "1..2.5", ["1,5", "2,25", "1,004"]),
        (["0,5", "1,5", "2,25", "3"], "1,5..2,5", ["1,5", "2,25"]),
        (["0,5", "1.004,5", "2 000,5", "1.300"], "1000..2000", ["1.004,5", "1.300"]),
        (["\N{MINUS SIGN}2", "-1", "4", "n/a"], "..0", ["\N{MINUS SIGN}2", "-1"]),
        (["1", "2", "5", "7"], "1..2,7", ["1", "2", "7"]),
    ],
)
def test_a_range_reads_numbers_as_their_column_writes_them(scores, where, expected):
    assert kept(scores, where) == expected


@pytest.mark.parametrize(
    ("scores", "where", "cause"),
    [
        (["5", "1,004"], "1..1200", "needs plain numbers.*1,004"),
        (["5", "12%"], "1..20", "needs plain numbers.*12%"),
        (["1", "2.5", "5"], "1,5..3,5", "ends before it starts"),
    ],
)
def test_a_range_is_refused_where_it_would_have_to_guess(scores, where, cause):
    with pytest.raises(dp.DprobeError, match=cause):
        kept(scores, where)


def test_decimal_commas_are_cut_into_ranges():
    rows = [{"text": f"text {n}", "label": n % 2, "score": f"{n},5"} for n in range(20)]
    assert list(dp.show_data(rows)[0].attributes["score"])[:3] == ["0,5..3,5", "4,5..7,5", "8,5..11,5"]
