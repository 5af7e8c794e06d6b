"""Files as people save them read like clean ones, and a bad row is named."""

import csv
import io
import json

import pytest

from discourse_probe import DprobeError
from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.order import Order
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.units import Units
from tests.data.reading import read

ROWS = [
    ['She said "no", twice.', "Él no oyó nada.", "but"],
    ["NA", "null", "and"],
    ["It rained; we stayed.", "We read.", "so"],
]
PAIRS = [Pair(*row) for row in ROWS]
HEADER = ["left", "right", "label"]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


CSV = table([HEADER, *ROWS])
JSONL = "".join(json.dumps(dict(zip(HEADER, row, strict=True)), ensure_ascii=False) + "\n" for row in ROWS)
BARE_TSV = "".join("\t".join(row) + "\n" for row in ROWS)


@pytest.mark.parametrize(("text", "name"), [(CSV, "a.csv"), (JSONL, "a.jsonl"), (BARE_TSV, "a.tsv")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n\n"])
def test_encodings_and_line_ends(text, name, encoding, line_end):
    assert read(text.replace("\n", line_end).encode(encoding), name) == {"pair": PAIRS}


@pytest.mark.parametrize(
    "text",
    [
        table(ROWS),
        table([HEADER, *ROWS], delimiter=";"),
        table([HEADER, *ROWS], delimiter="\t"),
        table([HEADER, *ROWS], delimiter="\t", quoting=csv.QUOTE_ALL),
        "sep=;\n" + table([HEADER, *ROWS], delimiter=";"),
        table([["My pairs", "", ""], [], [" Left", "RIGHT ", "Label"], *ROWS, ["", "", ""]]),
        table([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
        table([n, *row] for n, row in enumerate(ROWS)),
        table([["label", "sentence2", "sentence1", ""], *([*row[::-1], ""] for row in ROWS)]),
        table([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
        json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=2),
    ],
)
def test_tables_as_people_lay_them_out(text):
    assert read(text) == {"pair": PAIRS}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (
            table([["marker", "first part", "second part"], *([c, a, b] for a, b, c in ROWS)]),
            "marker,First Part,second part",
        ),
        (table([["marker", "a", "b"], *([c, a, b] for a, b, c in ROWS)]), "1,2,3"),
        (table([c, a, "note", b] for a, b, c in ROWS), "1,2,4"),
        (table([["label", "left", "right", "gold"], *(["x", *row] for row in ROWS)], delimiter=";"), "gold"),
        (JSONL.replace('"label"', '"y"').replace('"left"', '"x"'), "y,x"),
    ],
)
def test_columns_by_name_or_number(text, columns):
    named = {
        field: [name] for field, name in zip(("label", "left", "right"), columns.split(","), strict=False)
    }
    assert read(text, columns=named) == {"pair": PAIRS}


def test_a_column_that_is_not_there_is_named():
    with pytest.raises(DprobeError, match="line 1: there is no column 'gold', only left, right, label"):
        read(CSV, columns={"label": ["gold"]})


def test_lists_in_a_table():
    text = "story,a,b,c,gold\nOnce.,x,y,z,2\nTwice.,x,y,,0\n"
    columns = {"context": ["story"], "candidates": ["a", "b", "c"], "answer": ["gold"]}
    expected = [Choice(("Once.",), tuple("xyz"), 2), Choice(("Twice.",), tuple("xy"), 0)]
    assert read(text, columns=columns) == {"choice": expected}
    saved = table([["sentences", "order"], [["It's a", "b"], [1, 0]], [json.dumps(["c", "d"]), "[0,1]"]])
    assert read(saved) == {"ordering": [Order(("It's a", "b"), (1, 0)), Order(("c", "d"), (0, 1))]}


def test_a_row_of_totals_is_counted_and_left_out(capsys):
    assert read(CSV + ",,3\n") == {"pair": PAIRS}
    assert "Skipped 1 row without any text" in capsys.readouterr().err


def test_chinese_in_gb18030():
    assert read("今天下雨了。\t我们留在家里。\t所以\n".encode("gb18030")) == {
        "pair": [Pair("今天下雨了。", "我们留在家里。", "所以")]
    }


def test_an_unmatched_quote_in_a_tsv_merges_no_rows():
    rows = [
        ['"He left', "early", "x"],
        ["one", "two", "y"],
        ['at last"', "he came", "x"],
        ['"Yes."', "No", "y"],
    ]
    assert read("".join("\t".join(row) + "\n" for row in rows), "a.tsv") == {"pair": [Pair(*r) for r in rows]}


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_quoted_field_may_hold_a_line_break(delimiter):
    rows = [["one\ntwo", "three\u2028four", "x"], ["a b", "c d", "y"]]
    assert read(table([HEADER, *rows], delimiter=delimiter)) == {"pair": [Pair(*row) for row in rows]}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            {"context": ["a"], "candidates": ["b", "c"], "answer": 1.0},
            {"choice": [Choice(("a",), ("b", "c"), 1)]},
        ),
        ([{"context": ["a\n"], "answer": [[0, "b"], [1, "c"]]}], {"nsp": [Choice(("a\n",), ("b", "c"), 1)]}),
        (
            [{"sentences": ["a", "b"], "order": [1, 0], "doc": 7}],
            {"ordering": [Order(("a", "b"), (1, 0), "7")]},
        ),
        ({"left": "a", "right": "b", "label": 1.0}, {"pair": [Pair("a", "b", "1")]}),
        ({"units": ["a b,", "  c"]}, {"segmentation": [Units(("a b,", "  c"))]}),
        ({"units": ["a b,", "c"]}, {"segmentation": [Units(("a b,", " c"))]}),
        ({"d": ["a b,", "c"]}, {"segmentation": [Units(("a b,", " c"), "d")]}),
        ({"d": ["下雨了，", "OK 我们走"]}, {"segmentation": [Units(("下雨了，", "OK 我们走"), "d")]}),
    ],
)
def test_json_layouts(value, expected):
    assert read(json.dumps(value), "a.json") == expected


def test_story_cloze_counts_its_endings_from_one():
    header = "InputStoryid,InputSentence1,InputSentence2,InputSentence3,InputSentence4,"
    header += "RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2,AnswerRightEnding\n"
    assert read(header + "s,a,b,c,d,e,f,2.0\n") == {"cloze": [Choice(tuple("abcd"), ("e", "f"), 1, "s")]}
    with pytest.raises(DprobeError, match=r"line 2: .* must be 1 or 2, but is 0"):
        read(header + "s,a,b,c,d,e,f,0\n")


def test_blanked_text_is_counted_and_never_read(capsys):
    assert read(BARE_TSV + "___ 's __\t____ n't _\tso\n", "a.tsv") == {"pair": PAIRS}
    assert "Skipped 1 row blanked with underscores" in capsys.readouterr().err
    with pytest.raises(DprobeError, match=r"holds no examples\. Skipped 1 row blanked"):
        read("___ __\t____ _\tso\n", "a.tsv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", JSONL + '{"left": "a", "right": \n' + JSONL, "line 4: this is not valid JSON"),
        (
            "a.jsonl",
            JSONL + '{"left": 3, "right": "a", "label": "x"}',
            'line 4: "left" must be text, but is 3',
        ),
        ("a.jsonl", JSONL + '{"left": "\\ud83d", "right": "a", "label": "x"}', "line 4: .* surrogate"),
        ("a.jsonl", JSONL + '{"left": "a", "right": "a", "label": NaN}', 'line 4: "label" must be text'),
        ("a.jsonl", JSONL + "[1]", "line 4: expected an object"),
        (
            "a.jsonl",
            '{"context": ["a"], "candidates": ["b", "c"], "answer": 2}',
            "line 1: .* below 2, but is 2",
        ),
        ("a.jsonl", '{"sentences": ["a", "b"], "order": [1, 2]}', "line 1: .* each of 0 to 1 once"),
        ("a.jsonl", '{"sentences": ["a"], "order": [0]}', "line 1: .* at least 2, but holds 1"),
        ("a.jsonl", '{"body": "a"}', r"line 1: the keys \(body\) fit no layout"),
        ("a.json", '[\n{"context": ["a"], "answer": [[1, "b"], [1, "c"]]}]', "line 2: .* mark one candidate"),
        ("a.json", '[{"units": ["a"]},\n', "line 2: the list is never closed"),
        ("a.csv", CSV + "a,b\n", "line 5: expected 3 fields, but found 2"),
        ("a.csv", CSV + "a,b,c,d\n", "line 5: expected 3 fields, but found 4"),
        ("a.csv", CSV + "a,b, \n", 'line 5: "label" is empty'),
        ("a.csv", CSV + '"a,b,c\nd,e,f\n', "line 5: a quoted field is not closed"),
        (
            "a.csv",
            table([["first", "second", "marker"], *ROWS]),
            r"line 1: the header \(first, second, marker\)",
        ),
        ("a.tsv", BARE_TSV + "a\tb\n", "line 4: expected 3 fields"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(name, content, message):
    with pytest.raises(DprobeError, match=f"^{name}, {message}"):
        read(content, name)


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "holds no examples"), (b"PK\x03\x04", "is a zip archive")]
)
def test_a_file_that_is_no_table(content, message):
    with pytest.raises(DprobeError, match=message):
        read(content)


def test_a_column_named_for_a_task_is_that_tasks_label():
    by_task = read("arg1,arg2,connective,label\na,b,but,Comparison\nc,d,,Expansion\n")
    assert by_task == {
        "connective": [Pair("a", "b", "but")],
        "pair": [Pair("a", "b", "Comparison"), Pair("c", "d", "Expansion")],
    }


def test_a_gap_among_the_candidates_does_not_move_the_answer():
    with pytest.raises(DprobeError, match='line 2: "candidates" has an empty column'):
        read("context,A,B,C,D,answer\nOnce.,a,,right,d,2\n", columns={"candidates": list("ABCD")})


@pytest.mark.parametrize("header", ["Sentence one,Sentence two,Discourse marker", "0,1,2"])
def test_a_header_of_ones_own_is_never_an_example(header):
    rows = [*ROWS, ["He came.", "She left.", "so"]]
    with pytest.raises(DprobeError, match="line 1: the header"):
        read(f"{header}\n{table(rows)}")
    columns = {"left": ["1"], "right": ["2"], "label": ["3"]}
    assert read(f"{header}\n{table(rows)}", columns=columns)["pair"][:3] == PAIRS


def test_a_file_decides_as_a_whole_whether_its_units_are_trimmed():
    def texts(*documents):
        lines = "".join(json.dumps({"units": units}) + "\n" for units in documents)
        return [example.texts[0] for example in read(lines, "a.jsonl")["segmentation"]]

    assert texts(["a b", "c", "d "], ["e f", "g"]) == ["a b c d", "e f g"]
    assert texts(["a b", " c", " d"], ["e f-", "g"]) == ["a b c d", "e f-g"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_chinese_utf_16_without_a_mark(encoding):
    row = ["今天下雨了" * 30, "我们留在家里" * 30, "所以"]
    assert read(table([row] * 3, delimiter="\t").encode(encoding), "a.tsv", encoding=encoding) == {
        "pair": [Pair(*row)] * 3
    }
    with pytest.raises(DprobeError, match="Give the right --encoding"):
        read(table([row] * 3, delimiter="\t").encode(encoding), "a.tsv")
    mixed = ["2019 年 3 月下雨了", "我们 (Li, Wang) 留在家里", "所以"]
    assert read(table([mixed] * 3, delimiter="\t").encode(encoding), "a.tsv") == {"pair": [Pair(*mixed)] * 3}


@pytest.mark.parametrize("text", ["Él no oyó.", "Сегодня шёл дождь.", "今天下雨了。", "It’s late."])
@pytest.mark.parametrize("stray", [b"\xff", b"\xa0", b"\x92\x93", b"\xc3"])
@pytest.mark.parametrize("line", [1, 7])
def test_a_stray_byte_in_utf_8_is_refused_and_garbles_nothing(text, stray, line):
    lines = [f"{text}\tthen {n}\tx\n".encode() for n in range(9)]
    lines[line - 1] = b"a" + stray + b" " + lines[line - 1]
    with pytest.raises(DprobeError, match=f"^a.tsv, line {line}: byte 0x{stray[0]:02x} is not valid UTF-8"):
        read(b"".join(lines), "a.tsv")


def test_apostrophes_as_quotes():
    rows = [['He said "no"; twice.', "It's late.", "but"], *ROWS]
    assert read(table([HEADER, *rows], delimiter=";", quotechar="'")) == {
        "pair": [Pair(*row) for row in rows]
    }
