"""Labels that differ only in letter case, spacing or Unicode form are one class."""

import pytest

from discourse_probe import show_data
from tests.data.reading import read
from tests.data.test_texts_and_tags import conll, table


def labels_read(labels):
    rows = [(f"Text {n}", label) for n, label in enumerate(labels)]
    return [example.label for example in read(table([("text", "label"), *rows]))["text"]]


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("L0", "l0"),
        ("true", "TRUE"),
        ("not so", "not\u00a0 so"),
        ("caf\u00e9", "cafe\u0301"),
        ("A1", "\uff21\uff11"),
        ("yes", "yes\u200b"),
        ("Y", "y"),
        ("praise", "Praise."),
    ],
)
def test_the_commonest_spelling_counts(usual, other):
    assert labels_read([other, *[usual] * 5, "rest"]) == [*[usual] * 6, "rest"]


@pytest.mark.parametrize(
    "labels", [["M", "m", "dim"], ["Xx", "xx", "XX", "0"], ["Word", "word"], ["Maße", "Masse", "x"]]
)
def test_labels_whose_case_is_their_meaning_stay_apart(labels):
    assert labels_read(labels * 4) == labels * 4


def test_a_type_of_span_gets_one_spelling():
    words = ("Ann", "Lee", "left")
    sentences = [(words, ("B-PER", "I-per", "O"))] + [(words, ("B-PER", "O", "O"))] * 3
    sentences.append((words, ("b-per", "I-per", "o")))
    examples = read(conll(sentences=sentences), "a.bio")["tags"]
    assert examples[0].tags == examples[-1].tags == ("B-PER", "I-PER", "O")


def test_a_label_that_is_padded_with_nul_is_pointed_out():
    labels = ["but\0", *["but", "so"] * 20]
    [summary] = show_data([{"text": f"Text {n}", "label": label} for n, label in enumerate(labels)])
    assert r"Labels that look alike count as different classes, such as 'but' and 'but\x00'." in summary.notes
