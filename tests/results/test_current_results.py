"""A result is current while every name that it depends on means what it did."""

import csv
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.files.digests import digest
from tests.grids import sampled_grid
from tests.planted_cache import pair_rows
from tests.rows import write_splits
from tests.tiny import make_model

RIDGE = {"probe": "ridge", "jobs": 1, "layers": 1}


def rows_with(genres=("news", "bio"), seed=0):
    rows = pair_rows((36, 18, 18), seed)
    for split_rows in rows.values():
        for number, row in enumerate(split_rows):
            row |= {"genre": genres[number % len(genres)], "side": "ab"[number < len(split_rows) / 2]}
    return rows


def current_ids():
    return {record["id"] for record in dp.list_results() if not record["superseded"]}


def forget_dependencies():
    """Make the stored results as those of the release that recorded none."""
    for path in Path("results").rglob("provenance.json"):
        stored = json.loads(path.read_text())
        for key in ("digest", "dependencies", "rows"):
            stored.pop(key, None)
        for dataset in stored["datasets"]:
            dataset.pop("attributes", None)
        path.write_text(json.dumps({**stored, "digest": digest(stored)}))


@pytest.fixture
def two_models(tiny, built_once):
    def extract():
        dp.extract(
            [f"m={tiny('bert')}", f"n={tiny('roberta')}"], data=write_splits(Path("pairs"), rows_with())
        )

    built_once(extract)
    extract()  # which tells the cache where the files are now


@pytest.mark.parametrize(
    ("option", "is_recorded"), sampled_grid([{"where": "genre=news"}, {"erase": "genre"}], [False, True])
)
def test_an_edited_column_supersedes_just_the_results_that_were_trained_with_it(
    option, is_recorded, two_models
):
    others = {result.id for result in [*dp.probe(**RIDGE), *dp.probe(where="side=a", **RIDGE)]}
    old = {result.id for result in dp.probe(**option, **RIDGE)}
    if not is_recorded:
        forget_dependencies()
    write_splits(Path("pairs"), rows_with(("news", "news", "bio")))
    [new] = dp.probe("m", data="pairs", **option, **RIDGE)
    assert current_ids() == {*others, new.id}
    write_splits(Path("pairs"), rows_with())
    dp.probe("m", data="pairs", **option, **RIDGE)
    assert current_ids() == others | old


@pytest.mark.parametrize("is_recorded", [True, False])
def test_no_table_mixes_the_groups_from_before_and_after_an_edit(is_recorded, two_models):
    dp.probe(**RIDGE)
    dp.probe("n", where="side=a", **RIDGE)
    dp.probe("n", limit=12, **RIDGE)
    if not is_recorded:
        forget_dependencies()
    rows = rows_with(("press", "life", "life"))
    write_splits(Path("pairs"), rows)
    dp.probe("m", data="pairs", **RIDGE)
    results = dp.load_results(by="genre")
    assert len(results) == 4
    for result in results:
        tested = [row for row in rows["test"] if row["side"] == "a" or not result.where]
        if result.limit:
            tested = dp.load_examples("n", "pair", split="test", limit=12)
        right = Counter(
            row["genre"]
            for row, said in zip(tested, result.predictions(), strict=True)
            if said == row["label"]
        )
        expected = {
            genre: right[genre] / count for genre, count in Counter(r["genre"] for r in tested).items()
        }
        assert {genre: group["test"] for genre, group in result.by["genre"].items()} == pytest.approx(
            expected
        )


def test_an_edited_map_supersedes_its_own_results_only(two_models):
    Path("map.csv").write_text("x,first\ny,first\nz,second\n")
    Path("other.csv").write_text("x,first\ny,second\nz,first\n")
    dp.probe(labels="map.csv", **RIDGE)
    kept = {result.id for result in [*dp.probe(labels="other.csv", **RIDGE), *dp.probe(**RIDGE)]}
    Path("map.csv").write_text("x,first\ny,second\nz,second\n")
    [new] = dp.probe("m", labels="map.csv", **RIDGE)
    assert current_ids() == {*kept, new.id}


def test_adding_a_dataset_again_with_another_map_supersedes(tiny):
    for merged in "xz":
        labels = {"x": "x", "y": merged, "z": "z"}
        dp.add_data("mine", write_splits(Path("pairs"), rows_with()), labels=labels, replace=True)
        dp.extract(tiny("bert"), data="mine")
        [result] = dp.probe(**RIDGE)
    assert (len(dp.list_results()), current_ids()) == (2, {result.id})


@pytest.mark.parametrize("name", ["pairs", "qq"], ids=["in the path", "not in the path"])
def test_a_name_that_is_given_again_supersedes_whatever_its_spelling(name, tiny):
    for seed, folder in enumerate(["first", "second"]):
        shutil.copytree(tiny("bert"), f"{folder}/pairs-model")
        make_model("bert", seed=seed).save_pretrained(f"{folder}/pairs-model")
        write_splits(Path(folder, "pairs"), rows_with(seed=seed))
    for model, data in [("first", "first"), ("first", "second"), ("second", "second")]:
        dp.extract(f"{name}={model}/pairs-model", data=f"{name}={data}/pairs")
        [result] = dp.probe(name, data=name, **RIDGE)
        assert current_ids() == {result.id}


def test_an_edited_chat_template_is_not_probed_and_then_supersedes(tiny):
    shutil.copytree(tiny("llama"), "chatty")
    options = {
        "data": write_splits(Path("pairs"), rows_with()),
        "template": "{left} and {right}",
        "chat": True,
    }
    Path("chatty/chat_template.jinja").write_text("the {{ messages[0].content }} it")
    dp.extract("./chatty", **options)
    dp.probe(**RIDGE)
    Path("chatty/chat_template.jinja").write_text("she was {{ messages[0].content }} it")
    with pytest.raises(dp.DprobeError, match="chatty has changed"):
        dp.probe(**RIDGE)
    dp.extract("./chatty", **options)
    [result] = dp.probe(**RIDGE)
    assert (len(dp.list_results()), current_ids()) == (2, {result.id})


@pytest.mark.parametrize("command", ["probe", "extract"])
def test_a_name_gives_the_labels_that_its_file_has_now(command, tiny):
    def write(shift):
        rows = [[f"the {'and ' * n}", "xy"[(n + shift) % 2]] for n in range(60)]
        with Path("kept/t.csv").open("w") as file:
            csv.writer(file).writerows([["text", "label"], *rows])
        return dict(rows)

    Path("kept").mkdir()
    write(0)
    dp.extract(tiny("bert"), data="kept/t.csv")
    labels = write(1)
    if command == "extract":
        dp.extract(tiny("bert"), data="t")
        shutil.rmtree("kept")
    [result] = dp.probe(data="t", **RIDGE)
    gold = [row["gold"] for row in dp.list_errors(all_examples=True, id=result.id)]
    texts = [example["text"] for example in dp.load_examples(tiny("bert"), "text", split="test")]
    assert gold == [{text.strip(): label for text, label in labels.items()}[text.strip()] for text in texts]


def test_a_changed_model_is_refused_by_name_and_left_out_among_others(tiny, dprobe):
    shutil.copytree(tiny("bert"), "tuned")
    dp.extract(["./tuned", f"other={tiny('roberta')}"], data=write_splits(Path("pairs"), rows_with()))
    make_model("bert", seed=5).save_pretrained("tuned")
    with pytest.raises(dp.DprobeError, match=r"(?s)tuned has changed.*dprobe extract --model"):
        dp.probe("tuned", **RIDGE)
    assert [result.model for result in dp.probe(**RIDGE)] == ["other"]
