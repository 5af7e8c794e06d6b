"""CoNLL's columns as corpora and tools write them, and tables with a word in each row."""

from collections import Counter
from pathlib import Path

import pytest

from discourse_probe import DprobeError
from tests.data.reading import read, read_path, read_saved
from tests.data.test_texts_and_tags import SENTENCES, conll, json_lines, table, tagged

CASES = Path(__file__).parent / "cases"


def test_a_blank_word_is_left_out_and_counted(capsys):
    posts = tagged(read_saved(CASES / "conll-blank-word/posts.conll"))
    assert Counter(len(words) for words, _ in posts) == {6: 40}
    assert "Left out 2 lines with a tag but no word" in capsys.readouterr().err
    characters = tagged(read_saved(CASES / "conll-blank-word/characters.tsv"))
    assert [(tags.count("B-PS"), tags.count("B-LC")) for _, tags in characters] == [(1, 1)] * 30


@pytest.mark.parametrize("line", ["{word}\t{tag}", "{word} {tag}", "{number}\t{word}\t{tag}"])
@pytest.mark.parametrize("blank", ["", " ", "\u00a0", "\u3000"])
def test_a_span_that_opens_at_a_blank_word_stays_apart(line, blank):
    with_blank = (("Ann", blank, "Eve"), ("B-PER", "B-PER", "I-PER"))
    sentences = tagged(read(conll(line, sentences=[*SENTENCES, with_blank]), "a.conll"))
    assert sentences == [*SENTENCES, (("Ann", "Eve"), ("B-PER", "B-PER"))]


@pytest.mark.parametrize("line", ["{word}\t{tag}", "{word} _ _ {tag}", "{word} {tag}"])
@pytest.mark.parametrize(
    "comment", ["# id 5a\tdomain=en", "# 17", "#id=3", "## klue-v1\tSome text", "#\ta\tb\tc\td"]
)
def test_comments_are_no_words_but_hashtags_are(line, comment):
    sentences = [*SENTENCES, (("#", "one"), ("O", "O")), (("#Paris", "now"), ("B-CITY", "O"))]
    assert tagged(read(conll(line, comment + "\n", sentences), "a.conll")) == sentences


def test_multiconer_comments():
    sentences = tagged(read_saved(CASES / "conll-id-comment/toy.conll"))
    assert [len(words) for words, _ in sentences] == [6] * 40


def test_one_docstart_makes_no_document():
    path = CASES / "conll-one-docstart/export.conll"
    Path("without.conll").write_text(path.read_text().partition("\n")[2])
    assert read_path(path) == read_path("without.conll")
    assert all(read_path(path)["tags"].values())


def test_the_only_column_of_span_tags_is_taken_wherever_it_stands():
    examples = read_saved(CASES / "conll-tag-not-last/toy.iob2")["tags"]
    assert (len(examples), len({example.doc for example in examples})) == (40, 10)
    assert examples[0].tags == ("B-PER", "I-PER", "O", "O", "B-LOC", "O")
    assert (
        tagged(read("tag_id\ttoken\tner\tpos\n" + conll("x{number}\t{word}\t{tag}\tNN"), "a.tsv"))
        == SENTENCES
    )


@pytest.mark.parametrize("name", ["nested.tsv", "nested-bare.tsv"])
def test_two_columns_of_span_tags_need_a_choice(name):
    path = CASES / "conll-tag-not-last" / name
    with pytest.raises(DprobeError, match=r"--column tags=3 \(B-PER.* tags=4 \(B-LOC"):
        read_saved(path)
    outer = tagged(read_saved(path, columns={"tags": ["3"]}))
    assert (len(outer), outer[0][1]) == (40, ("B-PER", "I-PER", "O", "O", "B-ORG", "I-ORG", "O"))


def test_any_column_can_be_chosen_by_number_or_name():
    text = conll("{word} NN B-NP {tag}")
    for content, column in ((text, "2"), ("word pos chunk ner\n" + text, "POS")):
        examples = read(content, "a.txt", columns={"tags": [column]})["tags"]
        assert [example.tags for example in examples] == [("NN",) * len(words) for words, _ in SENTENCES]
    with pytest.raises(DprobeError, match="there is no column '5'"):
        read(text, "a.txt", columns={"tags": ["5"]})


def word_rows():
    rows = []
    for number, (words, tags) in enumerate(SENTENCES):
        rows += [(number, word, tag) for word, tag in zip(words, tags, strict=True)]
    return rows


WORD_TABLES = {
    "ids.csv": table([("sentence_id", "words", "labels"), *word_rows()]),
    "ids.tsv": table([("Sent", "Token", "NER"), *word_rows()], delimiter="\t"),
    "ids.jsonl": json_lines(("sentence_id", "words", "labels"), word_rows()),
    "empty-rows.csv": "word,tag\n" + ",\n".join(table(zip(*sentence, strict=True)) for sentence in SENTENCES),
}


@pytest.mark.parametrize("name", WORD_TABLES)
def test_a_word_in_each_row(name):
    assert tagged(read(WORD_TABLES[name], name)) == SENTENCES


def test_words_without_sentences_are_refused():
    with pytest.raises(DprobeError, match="nothing tells where a sentence ends"):
        read("word,tag\n" + "a,O\nb,B-X\n" * 9, columns={"tokens": ["word"], "tags": ["tag"]})


def test_sentence_numbers_beside_the_first_word_only():
    path = CASES / "word-per-row-table/words.csv"
    sentences = tagged(read_saved(path))
    assert [len(words) for words, _ in sentences] == [6] * 40
    assert sentences[0][1] == ("B-per", "I-per", "O", "O", "B-geo", "O")
    assert tagged(read_saved(path, columns={"tokens": ["Word"], "tags": ["POS"]}))[0][1][0] == "NNP"


def test_sentences_of_words_keep_their_documents_and_a_target_word_is_no_sentence():
    rows = [(f"d{row[0]}", 1, *row[1:], "news") for row in word_rows()]
    examples = read(table([("doc_id", "sent_id", "word", "tag", "genre"), *rows]))["tags"]
    assert [(example.doc, example.attributes) for example in examples] == [
        (f"d{number}", {"genre": "news"}) for number in range(4)
    ]
    targets = [(f"The bank {n // 3} was shut.", "bank", n % 2) for n in range(12)]
    assert len(read(table([("sentence", "word", "label"), *targets]))["text"]) == 12
