"""Which line breaks end a unit, however a text was saved."""

import re
import textwrap
from itertools import pairwise

import pytest

from discourse_probe.tasks.line_breaks import (
    cut_at,
    cut_into_units,
    ends_of,
    paragraph_ends,
    without_line_breaks,
)

ENGLISH = [
    "The harbour in winter",
    "When the ice came in November, Dr. Lind and Mrs. Berg stayed on in Bergen, although the Harbour Board had told "
    "them to leave, because the boats of the Northern Fleet had to be guarded until the spring came back.",
    "What came of it",
    "In April the Board sent Captain Holm to thank them, but he found the house empty, and nobody in the town of "
    "Bergen could tell him where Lind and Berg had gone or whether they meant to return.",
]
CHINESE = ["冬天的港口", "十一月结冰的时候他们留在了城里，因为船必须有人看守，一直到春天回来为止。" * 3]


def wrapped(paragraphs, width):
    return [textwrap.fill(paragraph, width) for paragraph in paragraphs]


def letters(pieces):
    return ["".join(piece.split()) for piece in pieces]


@pytest.mark.parametrize(
    ("between", "line_end"), [("\n", "\n"), ("\n\n", "\r\n"), ("\n \t\n\n", "\r"), ("\n    ", "\r\n")]
)
@pytest.mark.parametrize(
    ("paragraphs", "width"), [(ENGLISH, 1000), (ENGLISH, 72), (ENGLISH, 50), (CHINESE, 1000), (CHINESE, 20)]
)
def test_headings_and_paragraphs_end_units_and_wrapped_lines_do_not(paragraphs, width, between, line_end):
    saved = wrapped(paragraphs, width)
    text = ("\n" + between.join(saved) + "\n").replace("\n", line_end)
    pieces = cut_at(text, paragraph_ends(text))
    assert "".join(pieces) == text
    if width == 1000 or between.count("\n") > 1:
        assert letters(pieces) == letters(paragraphs)
    else:  # a paragraph's last line may be full, and then it is left to the segmenter
        assert letters(pieces)[0] == letters(paragraphs)[0]
        assert len(pieces) <= len(paragraphs)
    joint = " " if paragraphs is ENGLISH else ""
    assert "".join(without_line_breaks(pieces)) == joint.join(paragraphs)
    assert letters(without_line_breaks(pieces)) == letters(pieces)


def test_a_blank_line_ends_a_unit_even_within_a_sentence():
    text = "we stayed in\n\nbecause it rained"
    assert cut_at(text, paragraph_ends(text)) == ["we stayed in", "\n\nbecause it rained"]


def test_a_boundary_beside_a_paragraphs_end_leaves_no_lone_quote():
    predicted = ['"We stay,"', ' he said, "for now.', '"\n\n* * *\n\n"', 'Why?"']
    units = cut_into_units("".join(predicted), ends_of(predicted))
    assert units == ['"We stay,"', ' he said, "for now."', "\n\n* * *", '\n\n"Why?"']


def test_two_wrapped_lines_run_on_before_a_capital():
    assert paragraph_ends("Die Stadt hat gestern beschlossen, dass die neue\nSchule gebaut wird.") == set()


def test_a_byline_and_a_headline_of_one_width_do_not_make_a_text_wrapped():
    text = f"By Anna Lind\nA long winter\n\n{ENGLISH[1]}"
    assert cut_at(text, paragraph_ends(text)) == ["By Anna Lind", "\nA long winter", f"\n\n{ENGLISH[1]}"]


def test_text_on_one_line_is_read_as_it_is():
    assert without_line_breaks(["Two  spaces ", "\tand a tab "]) == ["Two  spaces ", "\tand a tab "]


def test_the_potsdam_commentaries_are_cut_only_after_a_byline_a_headline_or_a_sentence(mirror):
    files = sorted(mirror.glob("PeterBourgonje/pcc2.2/*/primary-data/*.txt"))
    assert len(files) == 176
    for file in files:
        text = file.read_text()
        for piece, following in pairwise(cut_at(text, paragraph_ends(text))):
            assert not re.search(r"\n\s*\n", piece.strip()), file
            assert re.match(r"\s*\n\s*\n", following) or piece.isupper() or piece.endswith("."), file
