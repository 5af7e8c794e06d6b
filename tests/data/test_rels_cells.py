"""Quoting, several senses and ``rel_type`` in .rels files, and pairs that have two labels."""

import csv
import io
from collections import Counter
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.data.checks import doubts
from discourse_probe.data.fetching.corpora import get_corpus
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.text import Text
from tests.data.reading import read, read_saved

CASES = Path(__file__).parent / "cases"
HEADER = ["doc", "unit1_txt", "unit2_txt", "dir", "orig_label", "label"]
QUOTATIONS = [
    '" Go , "',
    'he said " no " twice',
    '" Open',
    '"',
    '"Untokenised."',
    '" a " " b "',
    "plain , too",
]


def rows_of(texts):
    return [HEADER, *(["d", text, "then", "1<2", "narration", "temporal"] for text in texts)]


def tab_separated(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def lefts(text):
    return [example.left for example in read(text, "fra.sdrt.x.rels")["relation"]]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_csv_writers_quoting_is_removed_and_quotation_marks_stay(quoting):
    for texts in [QUOTATIONS, *([text] for text in QUOTATIONS)]:
        written = io.StringIO()
        csv.writer(written, delimiter="\t", quoting=quoting).writerows(rows_of(texts))
        assert lefts(written.getvalue()) == texts
        assert lefts(tab_separated(rows_of(texts))) == texts


def test_a_spreadsheets_quotes_around_commas_are_removed():
    assert lefts(tab_separated(rows_of(['"well , yes"', "no"]))) == ["well , yes", "no"]
    spoken = ['"Well, yes."', "no, never"]
    assert lefts(tab_separated(rows_of(spoken))) == spoken


def test_quoting_in_some_columns_or_rows_only():
    examples = read_saved(CASES / "rels-csv-quoted/fra.sdrt.toy.rels")["relation"]
    assert examples[0].left == 'Le boulanger a crié " au feu " ,'
    assert examples[2].left == '" Je reviens demain "'
    assert lefts(tab_separated(rows_of(['"a "" b"', '" c "', '" d']))) == ['a " b', '" c "', '" d']


def test_only_explicit_and_implicit_say_whether_there_is_a_marker():
    kinds = ["Explicit", "implicit", "none", "altlex", "hypophora", "entrel", "_", "unknown"]
    rows = [[*row, kind] for row, kind in zip(rows_of("abcdefgh"), ["rel_type", *kinds], strict=True)]
    examples = read(tab_separated(rows), "eng.pdtb.x.rels")["relation"]
    assert [example.attributes.get("marker") for example in examples] == ["yes", "no", *[None] * 6]
    examples = read_saved(CASES / "rels-type-none/eng.sdrt.toy.rels")["relation"]
    assert [example.attributes.get("marker") for example in examples] == [None] * 30


def test_of_two_senses_the_one_that_label_names_counts():
    path = CASES / "rels-two-senses/por.pdtb.cell.rels"
    dp.add_data("x", path, labels="unified")
    [summary] = dp.show_data("x")
    counts = {label: sum(by_split.values()) for label, by_split in summary.labels.items()}
    assert counts == {"explanation": 10, "causal": 15, "contrast": 10, "conjunction": 5}
    examples = read_saved(path, columns={"label": ["orig_label"]})["relation"]
    assert Counter(example.label for example in examples) == {
        "Contingency.Cause+Belief.Reason+Belief": 10,
        "Contingency.Cause.Reason": 10,
        "Contingency.Cause.Result": 5,
        "Comparison.Contrast": 10,
        "Expansion.Conjunction": 5,
    }


@pytest.mark.parametrize(
    ("original", "label", "expected"),
    [
        ("A.B+C.D; A.B.E", "a.b", "A.B.E"),
        ("A.B|A", "A", "A"),
        ("A.B.C;A.B.D", "A.B", "A.B.C"),
        ("A;B", "other", "A;B"),
    ],
)
def test_senses_are_matched_by_whole_levels(original, label, expected, capsys):
    text = tab_separated([HEADER, ["d", "a", "b", "1<2", original, label]])
    [example] = read(text, "eng.pdtb.x.rels", columns={"label": ["orig_label"]})["relation"]
    assert example.label == expected
    assert ("several senses count as one class" in capsys.readouterr().err) == (expected == original)


def test_a_pair_on_two_rows_is_reported_by_add_show_and_run(dprobe, tiny, no_exhibits):
    path = CASES / "rels-two-senses/por.pdtb.rows.rels"
    run = ("run", "--model", tiny("bert"), "--data", "x", "--probe", "ridge", "--layers", 1, "--jobs", 1)
    for command in (("data", "add", "x", path), ("data", "show", "x"), run):
        said = " ".join(dprobe(*command).output.split())
        assert "10 pairs stand on two or more rows with different labels" in said
        assert "accuracy cannot pass 0.75." in said


def test_the_ceiling_is_that_of_the_best_answer_for_each_test_text():
    def notes(shape, train, test):
        splits = {"train": train, "dev": [], "test": test}
        return [note for note in doubts(get_shape(shape), splits) if "different labels" in note]

    texts = [Text(text, label) for text, label in ["ax", "ax", "ay", "bx", "bx", "cy"]]
    assert notes("text", texts[3:], texts) == [
        "1 text stands on two or more rows with different labels, so test accuracy cannot pass 0.834."
    ]
    assert notes("text", texts, texts[3:]) == ["1 text stands on two or more rows with different labels."]
    turned = [Pair("a", "b", "x"), Pair("b", "a", "y")]
    assert not notes("pair", turned, turned)


def test_the_licence_of_crpc():
    assert get_corpus("por.pdtb.crpc").licence == "CC BY-NC-ND 4.0"
