"""Minimal pairs and designs with several conditions, as people keep them."""

import json
import re
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import discourse_probe as dp
from discourse_probe.config.reading import Reading
from discourse_probe.data.corpus import Corpus
from discourse_probe.errors import DprobeError
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.store.sources import read_data
from discourse_probe.tasks.contrast_items import Contrast, ItemCondition

LONG = """item,condition,context,target,after,bias,gender
1,match,Ann praised Bob because,he,won.,object,m
1,clash,Ann praised Bob because,she,won.,object,f
2,match,Eve amazed Tom because,she,won.,subject,f
2,clash,Eve amazed Tom because,he,won.,subject,m
"""
FACTORS = """Item,cue,verb type,intro,verb,comma,rest
1.0,comma,transitive,As he,read,",",the book fell.
,,intransitive,As he,slept,",",the book fell.
,none,transitive,As he,read,,the book fell.
,,intransitive,As he,slept,,the book fell.
2.0,comma,transitive,As she,ate,",",the soup cooled.
,none,transitive,As she,ate,,the soup cooled.
"""
BY_FACTORS = {"column": ["condition=cue", "condition=verb type"], "regions": "intro,verb,comma,rest"}


def stored(name="mine"):
    dataset = AddedDatasets(Path("cache")).load(name, "contrast")
    assert (dataset.splits["train"], dataset.splits["dev"], dataset.drawn_dev) == ([], [], False)
    return dataset.splits["test"]


def added(content, name="items.csv", **options):
    """The items of a file, after they have been through the cache."""
    Path(name).write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
    dp.add_data("mine", name, replace=True, **options)
    return stored()


def texts(item):
    return {condition.name: condition.texts for condition in item.conditions}


@pytest.mark.parametrize(
    "form", ["csv", "tsv", "xlsx", "parquet", "json", "jsonl", "frame", "dicts", "titled"]
)
def test_a_row_for_each_condition_reads_alike_in_every_format(form):
    Path("long.csv").write_text(LONG)
    frame, source = pd.read_csv("long.csv"), f"items.{form}"
    if form in ("csv", "tsv"):
        frame.to_csv(source, sep="," if form == "csv" else "\t")
    elif form == "xlsx":
        frame.set_index(["item", "condition"]).to_excel(source)
        assert openpyxl.load_workbook(source).active.merged_cells.ranges
    elif form == "parquet":
        frame.astype({"item": float}).to_parquet(source)
    elif form in ("json", "jsonl"):
        frame.to_json(source, orient="records", lines=form == "jsonl")
    elif form == "titled":
        source = "titled.csv"
        Path(source).write_text("Experiment 1;;\n\n" + LONG.replace(",", ";").replace("item;", "Item No.;"))
    else:
        source = frame if form == "frame" else frame.to_dict("records")
    [record] = dp.add_data("mine", source)
    assert [record[key] for key in ("task", "train", "dev", "test")] == ["contrast", 0, 0, 2]
    first, second = stored()
    conditions = (
        ItemCondition("match", ("Ann praised Bob because", "he", "won."), None, (("gender", "m"),)),
        ItemCondition("clash", ("Ann praised Bob because", "she", "won."), None, (("gender", "f"),)),
    )
    assert first == Contrast("1", ("context", "target", "after"), "target", conditions, ())
    assert (first.attributes, second.attributes) == ({"bias": "object"}, {"bias": "subject"})


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("good,bad\n", {}),
        ("sentence_good,sentence_bad\n", {}),
        ("Grammatical,Ungrammatical\n", {}),
        ("acceptable sentence,unacceptable sentence\n", {}),
        ("a,b\n", {"column": {"good": "a", "bad": "b"}}),
        ("a,b\n", {"column": {"good": 1, "bad": 2}}),
        ("", {"column": {"good": 1, "bad": 2}}),
    ],
)
def test_good_and_bad_sentences(header, options):
    first, second = added(f"{header}The dog barks.,The dog bark.\nWe are here.,We is here.\n", **options)
    assert texts(first) == {"good": ("The dog barks.",), "bad": ("The dog bark.",)}
    assert (second.item, second.regions, second.expectations) == ("2", ("target",), ("good>bad",))


@pytest.mark.parametrize(
    ("row", "options", "good", "bad"),
    [
        ({"context": "Dogs", "good": "bark", "bad": "barks"}, {}, ("Dogs", "bark"), ("Dogs", "barks")),
        (
            {"good_prefix": "Dogs", "bad_prefix": "A dog", "target": "bark"},
            {},
            ("Dogs", "bark"),
            ("A dog", "bark"),
        ),
        (
            {"a": "Dogs", "b": "A dog", "c": "bark"},
            {"column": ["good=a", "bad=b"], "target": "c"},
            ("Dogs", "bark"),
            ("A dog", "bark"),
        ),
        ({"prefix": "Dogs", "good": "Dogs bark", "bad": "Dogs barks"}, {}, ("Dogs bark",), ("Dogs barks",)),
    ],
)
def test_a_pair_may_differ_in_its_target_or_in_its_context(row, options, good, bad):
    [item] = added([row], "pairs.jsonl", **options)
    assert texts(item) == {"good": good, "bad": bad}


def test_a_spreadsheet_with_factors_regions_and_merged_cells(capsys):
    expect = ["comma_transitive>none_transitive", "comma_intransitive>none_intransitive"]
    first, second = added(FACTORS, **BY_FACTORS, target="rest", expect=expect)
    assert (first.item, first.regions, first.target) == ("1", ("intro", "verb", "comma", "rest"), "rest")
    assert texts(first)["none_intransitive"] == ("As he", "slept", "", "the book fell.")
    assert first.conditions[1].columns == (("cue", "comma"), ("verb type", "intransitive"))
    assert list(first.testable_expectations()) == expect
    assert list(second.testable_expectations()) == expect[:1]
    assert "comma_intransitive>none_intransitive skips 1 item" in capsys.readouterr().err
    # The lacking conditions stay known when no item that has them is left.
    [summary] = dp.show_data("mine", where="item=2")
    assert (summary.sizes["test"], summary.expectations) == (1, {expect[0]: 1})


def test_a_lacking_condition_is_not_taken_for_a_difference_of_two_others():
    rows = [(1, "a"), (1, "b"), (1, "a-b"), (2, "a"), (2, "b")]
    table = "".join(f"{item},{name},Text {item} {name}.\n" for item, name in rows)
    first, second = added("item,condition,sentence\n" + table, expect="a-b>a")
    assert (len(first.testable_expectations()), second.testable_expectations()) == (1, {})


def test_expectations_come_from_a_column_or_from_the_names_of_the_conditions():
    table = "item,cond,sentence,{}\n1,{},We are.,{}\n1,{},We is.,{}\n"
    [item] = added(table.format("expectation", "a", "a>b", "b", "a-b>1"))
    assert item.expectations == ("a>b", "a-b>1")
    [item] = added(table.format("expectation", "Grammatical", "high", "Ungrammatical", "low"))
    assert item.expectations == ("Grammatical>Ungrammatical",)
    assert item.conditions[0].columns == (("expectation", "high"),)


def test_participants_ratings_are_averaged(capsys):
    [item] = added(
        "participant;age;item;condition;sentence;Naturalness;template\n"
        "p1;20;1;a;We are.;6,5;be\np2;30;1;a;We are.;5;be\np3;40;1;a ;We are.;NA;be\np4;50;1;b;We is.;2;be\n"
    )
    assert [(condition.rating, condition.columns) for condition in item.conditions] == [(5.75, ()), (2, ())]
    assert (item.doc, item.rating) == ("be", None)
    assert "Took the mean rating for each item and condition, out of 3 rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "options", "pair", "sides"),
    [
        ("rating,x", {}, 6, [None, None]),
        ("good_rating,bad_rating", {}, None, [6, 2]),
        ("x,y", {"column": ["rating=y"]}, 2, [None, None]),
        ("x,y", {"column": ["rating=y", "rating=x"]}, None, [2, 6]),
    ],
)
def test_a_rating_of_a_pair_or_of_each_side(names, options, pair, sides):
    [item] = added(f"good,bad,{names}\nWe are.,We is.,6,2\n", **options)
    assert (item.rating, [condition.rating for condition in item.conditions]) == (pair, sides)


def test_a_factor_with_the_name_of_a_rating_stays_a_column():
    [item] = added("item,condition,sentence,plausibility\n1,a,Dogs bark.,high\n1,b,Cats bark.,low\n")
    assert item.conditions[1] == ItemCondition("b", ("Cats bark.",), None, (("plausibility", "low"),))


def test_conditions_are_spelled_one_way_unless_an_item_has_both_spellings():
    assert added(LONG.replace("2,match", "2,Match"))[1].condition_names == ("match", "clash")
    assert added(LONG.replace("clash", "MATCH"))[1].condition_names == ("match", "MATCH")


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        (
            "item,condition,context,verb,target\n1,a,Dogs,chase,cats\n1,b,Dogs,chases,cats\n",
            "not read these.*'verb'",
        ),
        ("stem,good,bad\nThe old dogs,bark,barks\nThe young cat,purrs,purr\n", "not read these.*'stem'"),
        ("item,condition,context,target\n1,a,The dogs,bark\n,b,,barks\n", "cells were merged.*'context'"),
        (LONG + "3,match,Kim left because,,won.,none,f\n", "Skipped 1 condition whose target is empty"),
        ("good,bad\nWe are.,We are.\n", "very same text in 1 item"),
        ("good,bad\nWe are.,We\u00a0is.\n", "no-break space .* such as item 1"),
        ("context,good,bad\n,We are.,We is.\n", "empty in every row: 'context'"),
    ],
)
def test_a_text_that_may_be_incomplete_gets_a_warning(table, warning, capsys):
    added(table)
    assert re.search(f"Warning: .*{warning}", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            LONG + "1,match,Ann left because,he,won.,object,m\n",
            {},
            "lines 2 and 6: both have item 1.*different",
        ),
        (LONG + LONG.splitlines()[1], {}, "lines 2 and 6: .* are the same"),
        (LONG + LONG.splitlines()[1] + "x", {}, "lines 2 and 6: .* differ in gender"),
        (LONG.replace("2,clash", "2,"), {}, 'line 5: "condition" is empty'),
        (LONG, {"expect": "match>crash"}, "no condition 'crash', only match, clash"),
        (LONG, {"expect": "(4;%match%)<(4;%clash%)"}, "on no item: item 1 has no region 4"),
        (LONG, {"column": "doc=gender"}, "'gender' differs between the rows of an item"),
        (LONG, {"column": "rating=bias"}, 'line 2: "bias" must be a plain number'),
        (LONG, {"regions": "context,after", "target": "target"}, "not among the --regions"),
        (LONG, {"regions": "context,verb"}, "no column 'verb', only item, condition"),
        (LONG, {"task": "text", "target": "target"}, "are for a contrast, and have no effect on text"),
        (LONG, {"task": "contrast", "column": "label=bias"}, "--column label has no effect on a contrast"),
        (LONG, {"task": "contrast", "regression": True}, "--regression does not apply to contrast"),
        (LONG.replace("item,", "set,"), {"task": "contrast"}, "add --column item=NAME"),
        (LONG.replace("context", "sentence"), {"task": "contrast"}, "add --column context=sentence"),
        ("item,condition,sentence\n1,a,We are.\n2,b,We is.\n", {}, "no item has two conditions"),
        ("good,bad\nWe are.,We is.\n", {"column": "good=good"}, "needs both"),
        ("good,bad\n,We is.\n", {}, "the column 'good' is empty"),
        (
            FACTORS,
            {**BY_FACTORS, "expect": "comma_transitive>none_transitive"},
            "Read the data with --target",
        ),
    ],
)
def test_what_is_unclear_is_refused(table, options, message):
    with pytest.raises(DprobeError, match=message):
        added(table, **options)


PASSAGE = "It rained. We stayed in. The next day was fine. So we left. "


@pytest.mark.parametrize(
    ("content", "task"),
    [
        (
            "item,condition,sentence,label\n"
            + "".join(f"{n // 2},c{n % 2},Text {n}.,l{n % 3}\n" for n in range(20)),
            "text",
        ),
        (
            "item,condition,text,target\n"
            + "".join(f"{n // 2},c{n % 2},Text {n}.,l{n % 3}\n" for n in range(20)),
            "text",
        ),
        ("good,bad,antonym\n" + "".join(f"up {'a' * n},down,antonym\n" for n in range(1, 20)), "pair"),
        ("left,right,label\ngood,bad,odd\n" + "".join(f"a{n},b{n},antonym\n" for n in range(20)), "pair"),
        ("item,condition,text\n" + "".join(f"{n // 2},c{n % 2},{PASSAGE}{n}\n" for n in range(20)), "nsp"),
        ('{"good": ["One,", " two."], "bad": ["Three,", " four."], "c": ["Five,", " six."]}', "segmentation"),
    ],
)
def test_a_file_that_has_another_reading_keeps_it(content, task):
    path = Path("rows.json" if content.startswith("{") else "rows.csv")
    path.write_text(content)
    assert Corpus([(path, None)]).tasks[0] == task
    if "condition" in content:
        options = {"column": {"text": "text"}} if "target" in content else {}
        assert len(added(content, task="contrast", **options)) == 10


def test_a_file_or_folder_that_is_called_contrast_is_no_task():
    for name in ("train", "test", "test_contrast"):
        Path(f"{name}.csv").write_text("left,right,label\na,b,c\n")
    with pytest.raises(DprobeError, match="could be the test split"):
        dp.add_data("mine", ".")


def blimp_rows(uid):
    pair = {
        "sentence_good": f"The {uid} wore it.",
        "sentence_bad": f"The {uid} worn it.",
        "field": "morphology",
    }
    return [{**pair, "one_prefix_prefix": f"The {uid}", "UID": uid, "pairID": str(n)} for n in range(2)]


def test_a_folder_of_blimp_is_one_dataset_whose_files_are_no_documents():
    Path("data").mkdir()
    for number in range(12):
        Path(f"data/p{number}.jsonl").write_text("\n".join(map(json.dumps, blimp_rows(f"p{number}"))))
    dp.add_data("mine", "data")
    items = stored()
    assert len({item.item for item in items}) == 24
    assert {item.doc for item in items} == {None}
    assert (items[1].item, items[1].attributes["UID"], items[1].regions) == ("p0/1", "p0", ("target",))
    assert dp.show_data("data", where="UID=p3")[0].sizes == {"train": 0, "dev": 0, "test": 2}
    assert len(added(blimp_rows("a") + blimp_rows("b"), "joined.jsonl")) == 4


def test_files_that_number_their_items_alike_keep_them_apart(capsys):
    Path("train.csv").write_text(LONG)
    Path("test.csv").write_text(LONG.replace("won", "lost"))
    dp.add_data("mine", ["train.csv", "test.csv"])
    assert [item.item for item in stored()] == ["train/1", "train/2", "test/1", "test/2"]
    assert "all its items are tested" in capsys.readouterr().err


def suite(name, **changes):
    conditions = []
    for condition, verb in (("match", " is"), ("mis-match", "are")):
        regions = [{"region_number": 2, "content": verb}, {"region_number": 1, "content": "The dog"}]
        conditions.append({"condition_name": condition, "regions": regions})
    return {
        "meta": {"name": name, "metric": "sum"},
        "region_meta": {"1": "np", "2": "verb", "3": "np"},
        "predictions": [{"type": "formula", "formula": "(2;%match%) < (2;%mis-match%)"}],
        "items": [{"item_number": 1, "conditions": conditions}],
        **changes,
    }


def test_a_folder_of_syntaxgym_suites():
    Path("suites").mkdir()
    for name in ("number", "gender"):
        Path(f"suites/{name}.json").write_text(json.dumps(suite(name), indent=2))
    dp.add_data("mine", "suites")
    first, second = stored()
    assert (first.item, second.attributes["suite"], first.target) == ("gender/1", "number", None)
    assert (first.regions, texts(first)["match"]) == (("np 1", "verb", "np 3"), ("The dog", "is", ""))
    assert list(first.testable_expectations()) == ["(2;%match%)<(2;%mis-match%)"]
    [item] = added([suite("a")], "a.json", target="2", expect="match>mis-match")
    assert (item.target, item.expectations) == ("verb", ("match>mis-match",))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"meta": {"metric": "mean"}}, "metric is 'mean', and dprobe only sums"),
        ({"predictions": [{"region_number": 2, "relation": "lessthan"}]}, "has no formula. Write it as"),
        ({"predictions": ["__import__('os').getcwd() > 0"]}, "cannot be read"),
        ({"region_meta": {"1": "np"}}, "in item 1, region 2 is not in region_meta"),
        ({"items": [3]}, '"items" must be a list of objects'),
    ],
)
def test_a_suite_that_cannot_be_scored_as_it_says_is_refused(changes, message):
    with pytest.raises(DprobeError, match=message):
        added([suite("a", **changes)], "a.json")


def test_the_caches_own_files_read_back_as_they_are():
    items = added(FACTORS, **BY_FACTORS, target="rest", expect="comma_intransitive>none_transitive")
    dp.add_data("copy", "cache/datasets/mine/contrast")
    assert stored("copy") == items
    assert [record["data"] for record in dp.remove_data("copy")] == ["copy"]


def test_expect_is_stored_by_data_add_and_otherwise_leaves_the_version_alone():
    added(LONG, expect="match>clash")
    for spec in ("mine", "items.csv"):
        [plain], [other] = (
            read_data(spec, (), Path("cache"), Reading(expect=e)) for e in (None, ["clash>match"])
        )
        assert (plain.version, plain.reading) == (other.version, other.reading)
    assert dp.show_data("mine")[0].expectations == {"match>clash": 2}
    assert dp.show_data("mine", expect="clash>match")[0].expectations == {"clash>match": 2}
    with pytest.raises(DprobeError, match="--expect is for a contrast"):
        dp.show_data("sample", task="nsp", expect="a>b")


def test_a_first_line_of_json_may_lack_a_side():
    first, second = added([{"bad": "We is."}, {"good": "I am.", "bad": "I is."}], "pairs.jsonl")
    assert (first.lacking, list(second.testable_expectations())) == (("good",), ["good>bad"])


def test_a_limit_keeps_whole_items():
    items = added(LONG)
    [item] = AddedDatasets(Path("cache")).load("mine", "contrast").limited(1)["test"]
    assert item in items


def test_the_command_takes_an_expectation_with_a_comma(dprobe):
    Path("items.csv").write_text(LONG.replace("clash", '"no, clash"'))
    assert dprobe("data", "add", "mine", "items.csv", "--expect", "match>no, clash").exit_code == 0
    shown = dprobe("data", "show", "mine").stdout
    assert "Expects match>no, clash in 2 items" in shown
    assert "train split" not in shown


@pytest.mark.parametrize("command", ["extract", "probe", "finetune"])
@pytest.mark.parametrize(
    "words", [["--data", "mine"], ["--data", "items.csv"], ["--data", "mine", "--task", "contrast"]]
)
def test_the_methods_that_train_name_the_command_for_a_contrast(command, words, dprobe, tiny):
    added(LONG)
    outcome = dprobe(command, "--model", tiny("bert"), *words)
    assert outcome.exit_code == 1
    assert outcome.stderr.count("dprobe score is the command") == 1
    assert "dprobe extract" not in outcome.stderr


@pytest.mark.parametrize("data", [None, ["mine", "pairs"]])
def test_they_skip_a_contrast_among_other_data(data, tiny):
    added(LONG)
    dp.add_data("pairs", [{"left": f"a {n}", "right": "b", "label": "xy"[n % 2]} for n in range(20)])
    assert [record.data for record in dp.extract(tiny("bert"), data=data, layers=1)] == ["pairs"]
    assert {result.data for result in dp.probe(data=data, lang="en", probe="ridge", jobs=1)} == {"pairs"}


def test_a_region_that_r_saved_as_missing_is_empty(dprobe):
    Path("r.csv").write_text(
        'item,condition,intro,comma,rest\n1,a,As he read,",",Nan fell.\n1,b,As he read,NA,nan\n'
    )
    done = dprobe("data", "add", "mine", "r.csv", "--regions=intro,comma,rest", "--target=rest")
    assert texts(stored()[0]) == {"a": ("As he read", ",", "Nan fell."), "b": ("As he read", "", "nan")}
    assert "Read as empty the regions that say only: 'NA'" in done.stderr


@pytest.mark.parametrize("header", ["", "a\tb\n"])
def test_two_columns_of_sentences_get_the_options_that_read_them_as_pairs(header):
    content = f"{header}The dogs bark.\tThe dogs barks.\nShe is here.\tShe are here.\nThey run.\tThey runs.\n"
    with pytest.raises(DprobeError, match="--column good=COLUMN --column bad=COLUMN"):
        added(content, "pairs.tsv")
    columns = ["good=a", "bad=b"] if header else ["good=1", "bad=2"]
    items = added(content, "pairs.tsv", column=columns)
    assert [texts(item)["bad"] for item in items] == [
        ("The dogs barks.",),
        ("She are here.",),
        ("They runs.",),
    ]
