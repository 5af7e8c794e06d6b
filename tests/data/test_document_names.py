"""A document is never spread over the splits, whether a column or a file names it."""

from pathlib import Path

import pytest

from discourse_probe import DprobeError
from tests.data.reading import read, read_path
from tests.data.test_texts_and_tags import conll, table

CASES = Path(__file__).parent / "cases"


def rows_with(column, value_of):
    return table([("text", "label", column), *((f"Text {n}", n % 2, value_of(n)) for n in range(120))])


def assert_whole(splits, count, name_of=lambda example: example.doc):
    by_split = [set(map(name_of, examples)) for examples in splits.values()]
    assert all(by_split)
    assert sum(map(len, by_split)) == len(set().union(*by_split)) == count


@pytest.mark.parametrize(
    "column",
    [
        "filename",
        "File Name",
        "article_id",
        "conversationId",
        "Dialogue_ID",
        "source_file",
        "wsj_doc_no",
        "story",
    ],
)
def test_a_column_that_names_documents_groups_the_rows_and_stays_an_attribute(column):
    Path("a.csv").write_text(rows_with(column, lambda n: f"d{n // 6}"))
    assert_whole(read_path("a.csv")["text"], 20, lambda example: example.attributes[column])


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("profile_id", 20),
        ("position_in_doc", 20),
        ("article_length", 20),
        ("article", 3),
        ("filename", 1),
        ("filename", 2),
    ],
)
def test_other_columns_do_not(column, values):
    assert {example.doc for example in read(rows_with(column, lambda n: n % values))["text"]} == {None}


def test_files_that_are_the_classes_are_no_documents():
    rows = [(f"Text {n}", n % 4, f"{n % 4}.txt") for n in range(40)]
    assert {example.doc for example in read(table([("text", "label", "file"), *rows]))["text"]} == {None}


def test_the_larger_of_two_kinds_of_document_counts():
    rows = [(f"Text {n}", n % 2, n // 3, n // 12) for n in range(120)]
    examples = read(table([("text", "label", "chapter_id", "book_id"), *rows]))["text"]
    assert [example.doc for example in examples] == [str(n // 12) for n in range(120)]


def test_a_conll_file_for_each_document():
    splits = read_path(CASES / "conll-file-per-document/books")["tags"]
    assert sum(map(len, splits.values())) == 60
    assert_whole(splits, 10)


@pytest.mark.parametrize("suffix", ["conll", "csv"])
def test_dev_is_cut_from_train_by_files(suffix):
    for split in ("train", "test"):
        Path("data", split).mkdir(parents=True)
        for number in range(10):
            sentences = [((f"{split}{number}", f"w{n}"), ("B-X", "O")) for n in range(4)]
            texts = [("text", "label"), *((" ".join(words), n % 2) for n, (words, _) in enumerate(sentences))]
            content = conll("{word} {tag}", sentences=sentences) if suffix == "conll" else table(texts)
            Path("data", split, f"{number}.{suffix}").write_text(content)
    [splits] = read_path("data").values()
    assert_whole(splits, 20)
    assert_whole(splits, 20, lambda example: example.texts[0].split()[0])


@pytest.mark.parametrize("counter", ["page_number", "chapter_id", "post_no", "story_number", "text_id"])
def test_a_count_within_each_document_does_not_name_documents(counter):
    rows = [(f"Text {n}", n % 2, n % 3, f"d{n // 6}") for n in range(120)]
    examples = read(table([("text", "label", counter, "article_id"), *rows]))["text"]
    assert [example.doc for example in examples] == [f"d{n // 6}" for n in range(120)]


def test_an_id_of_each_row_names_no_documents():
    assert {example.doc for example in read(rows_with("text_id", str))["text"]} == {None}


def test_two_columns_of_documents_that_cross_are_refused():
    rows = [(f"Text {n}", n % 2, n % 7, n // 6) for n in range(120)]
    with pytest.raises(DprobeError, match="--column doc=NAME"):
        read(table([("text", "label", "left_doc_id", "right_doc_id"), *rows]))


def test_sentences_with_one_id_in_two_files_are_two():
    rows = [(f"f{n}.txt", 0, word, tag) for n in range(4) for word, tag in ((f"We{n}", "B-X"), ("left", "O"))]
    examples = read(table([("filename", "sentence_id", "word", "tag"), *rows]))["tags"]
    assert [(example.doc, example.tokens) for example in examples] == [
        (f"f{n}.txt", (f"We{n}", "left")) for n in range(4)
    ]


@pytest.mark.parametrize("line", ["{tag}\t{word}", "a.txt\t{word}\t{tag}", "a.txt\t{place}\t{word}\t{tag}"])
def test_words_are_found_after_their_tags_or_their_file(line):
    words, tags = ("Even", "so", "we", "left"), ("B-Conn", "I-Conn", "O", "O")
    lines = [line.format(place=n, word=words[n], tag=tags[n]) for n in range(4)]
    Path("a.bio").write_text(
        "\n\n".join("\n".join([*lines, line.format(place=4, word=f"w{n}", tag="O")]) for n in range(30))
    )
    for example in read_path("a.bio")["tags"]["train"]:
        assert (example.tokens[:4], example.tags[:4]) == (words, tags)
