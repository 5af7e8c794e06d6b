"""Single texts, numbers as labels, and tagged words, in each text format."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

from discourse_probe import DprobeError
from discourse_probe.data.formats.tagged_words import is_tagged_words
from tests.data.reading import read, read_path, read_saved, sizes

TEXTS = [(f'She said, "café {n} is closed".', "ab"[n % 2]) for n in range(12)]
SENTENCES = [
    (("Ann", "said", '"', "it's", "New", "York", "#"), ("B-PER", "O", "O", "O", "B-LOC", "I-LOC", "O")),
    (("1",), ("O",)),
    (("José", "has", "2"), ("B-PER", "O", "O")),
    (("so", "has", "Eve", ","), ("O", "O", "B-PER", "O")),
]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def json_lines(names, rows):
    return "".join(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows)


def conll(line="{word}\t{tag}", before="", sentences=SENTENCES):
    text = ""
    for words, tags in sentences:
        text += before
        for number, (word, tag) in enumerate(zip(words, tags, strict=True), 1):
            text += line.format(number=number, word=word, tag=tag) + "\n"
        text += "\n"
    return text


def conll_from_csv_writer(**dialect):
    rows = []
    for words, tags in SENTENCES:
        rows += [*zip(words, tags, strict=True), ("", "")]
    return table(rows, delimiter="\t", **dialect)


def tagged(by_task):
    return [(example.tokens, example.tags) for example in by_task["tags"]]


TEXT_FILES = {
    "own-names.jsonl": json_lines(("text", "label"), TEXTS),
    "glue.jsonl": json_lines(("sentence", "target"), TEXTS),
    "header.csv": table([("Text", "Label"), *TEXTS]),
    "bare.csv": table(TEXTS),
    "label-first.txt": "".join(f"{label}\t{text}\n" for text, label in TEXTS),
}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_texts(name):
    assert [(example.text, example.label) for example in read(TEXT_FILES[name], name)["text"]] == TEXTS


@pytest.mark.parametrize("header", [("text", "label"), ("sentence1", "sentence2", "label")])
@pytest.mark.parametrize("with_header", [True, False])
def test_numbers_as_labels(header, with_header):
    texts = ["the first text", "the second text"][: len(header) - 1]
    rows = [(*texts, number) for number in ("-0,5", "2", "1e-2", "3.25")]
    [examples] = read(
        table([header, *rows] if with_header else rows, delimiter=";"), regression=True
    ).values()
    assert [example.label for example in examples] == [-0.5, 2, 0.01, 3.25]


def test_a_total_and_row_numbers_are_no_labels():
    by_task = read("text,label\none text,1.5\nanother text,2\nTotal,3.5\n", regression=True)
    assert [example.label for example in by_task["text"]] == [1.5, 2]
    with pytest.raises(DprobeError, match="no known header"):
        read(table(enumerate(text for text, _ in TEXTS)), regression=True)
    with pytest.raises(DprobeError, match=r"line 3.*must be a number"):
        read("text,label\none text,1.5\nanother text,n/a\n", regression=True)


def tags_table(as_text):
    return table([("tokens", "tags"), *((as_text(words), as_text(tags)) for words, tags in SENTENCES)])


TAG_FILES = {
    "own-names.jsonl": json_lines(("tokens", "tags"), SENTENCES),
    "hub.jsonl": json_lines(("words", "ner_tags"), SENTENCES),
    "json.csv": tags_table(json.dumps),
    "python.csv": tags_table(list),
    "numpy.csv": tags_table(np.array),
    "tabs.txt": conll(),
    "spaces.conll": conll("{word} NN B-NP {tag}"),
    "documents.txt": "-DOCSTART- -X- O\n\n" + conll(),
    "numbered.tsv": conll("{number}\t{word}\t{tag}", before="# text = a comment\n"),
    "header.tsv": "Token\tNER\n" + conll(),
    "quoted.tsv": conll_from_csv_writer(),
    "all-quoted.tsv": conll_from_csv_writer(quoting=csv.QUOTE_ALL),
}


@pytest.mark.parametrize("name", TAG_FILES)
def test_tags(name):
    assert tagged(read(TAG_FILES[name], name)) == SENTENCES


def test_parts_of_speech_and_a_single_sentence():
    sentences = [(("dogs", "bark"), ("NOUN", "VERB"))] * 3
    assert tagged(read(conll("{word} {tag}", sentences=sentences), "pos.txt")) == sentences
    assert tagged(read(conll("{word} {tag}", sentences=SENTENCES[:1]), "one.bio")) == SENTENCES[:1]


@pytest.mark.parametrize("line", ["{word}\t{word}\t{tag}", "{word} {word} {tag}"])
def test_a_conll_file_with_lemmas_holds_neither_pairs_nor_prose(line):
    sentences = [(("dogs", "bark"), ("NOUN", "VERB"))] * 3
    assert tagged(read(conll(line, sentences=sentences), "pos.conll")) == sentences


def test_a_title_is_no_sentence():
    with pytest.raises(DprobeError, match="line 1: expected 2 fields"):
        read("Annual report\n\n" + conll(), "titled.tsv")


def test_quotes_never_become_part_of_a_tag():
    with pytest.raises(DprobeError, match='line 1: the tag "O" is in quotes'):
        read('"He"\t"O"\n' + conll(), "half-quoted.tsv")


def test_a_list_that_lacks_one_comma_is_refused():
    with pytest.raises(DprobeError, match="must be a list"):
        read(table([("tokens", "tags"), ("['a' 'b', 'c']", "['O', 'O']")]))


@pytest.mark.parametrize(
    "stanza",
    [
        "Come home\nGo home\nStay home\n",
        "It rained all day.\nWe stayed at home.\nNobody called.\n",
        "it rained\twe stayed\tO\nit cleared\twe left\tB-cause\n",
        "1\tit rained\twe stayed\tO\n2\tit cleared\twe left\tB-cause\n",
        "今天下雨了我们都没有出门\t1\n这部电影真的非常不好看\t0\n",
        "good\tpos\nbad\tneg\n",
    ],
)
def test_prose_and_tables_are_not_tagged_words(stanza):
    header = "text\tlabel\n" if stanza.startswith("good") else ""
    assert not is_tagged_words(header + "\n".join([stanza] * 6), ".txt", {})


@pytest.mark.parametrize("name", ["several.jsonl", "several.csv"])
@pytest.mark.parametrize(
    "names", [("id", "words", "pos_tags", "ner_tags"), ("text", "tokens", "upos", "xpos")]
)
def test_several_columns_of_tags_need_a_choice(name, names):
    rows = [("an id", list(words), ["X"] * len(words), list(tags)) for words, tags in SENTENCES]
    content = table([names, *rows]) if name.endswith("csv") else json_lines(names, rows)
    with pytest.raises(DprobeError, match=f"{names[2]}, {names[3]}.*--column tags=NAME"):
        read(content, name)
    assert tagged(read(content, name, columns={"tags": [names[3]]})) == SENTENCES


def test_a_folder_of_conll_files():
    for split in ("train", "dev", "test"):
        Path(f"{split}.conll").write_text(conll(), encoding="utf-8")
    assert sizes(read_path(".")) == {"tags": [4, 4, 4]}


def test_connective_marks_on_multiword_tokens():
    lines = [
        ("1-2", "Aos", "Seg=B-Conn"),
        ("1", "A", "_"),
        ("2", "os", "_"),
        ("3-4", "dos", "Seg=I-Conn"),
        ("3", "de", "_"),
        ("4", "os", "_"),
        ("5-6", "no", "_"),
        ("5", "em", "_"),
        ("6", "o", "SpaceAfter=No|Conn=B-conn"),
    ]
    text = "".join("\t".join([number, word, *"_" * 7, marks]) + "\n" for number, word, marks in lines)
    assert tagged(read("# newdoc_id = a\n" + text, "por.conllu")) == [
        (("A", "os", "de", "os", "em", "o"), ("B-Conn", "I-Conn", "I-Conn", "I-Conn", "O", "B-Conn"))
    ]


def test_disrpt_connectives_against_their_lines(mirror):
    paths = [*mirror.glob("disrpt/*/*/data/*.pdtb.tedm/*"), *mirror.glob("disrpt/*/*/data/ita.pdtb.luna/*")]
    paths = [path for path in paths if path.suffix in (".tok", ".conllu")]
    assert len(paths) == 18
    for path in paths:
        lines = path.read_text("utf-8").split("\n")
        expected = [(line.split("\t")[1], line.split("Seg=")[1][:6]) for line in lines if "-Conn" in line]
        connectives = []
        for words, tags in tagged(read_saved(path)):
            connectives += [(word, tag) for word, tag in zip(words, tags, strict=True) if tag != "O"]
        assert connectives == expected, path


def test_discoeval_sections(mirror):
    [folder] = mirror.glob("ZeweiChu/DiscoEval/*/data/SSP/abs")
    splits = read_path(folder)["text"]
    for split, name in (("train", "train"), ("dev", "valid"), ("test", "test")):
        lines = (folder / f"{name}.txt").read_text("utf-8").strip().split("\n")
        assert [f"{example.label}\t{example.text}" for example in splits[split]] == lines
