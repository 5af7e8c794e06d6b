"""A user's table comes back with its cells as they were."""

import csv
import io
from pathlib import Path

import pytest

from discourse_probe.likelihood.tables import as_delimited, read_rows


def read(text):
    Path("rows.csv").write_text(text, encoding="utf-8")
    return read_rows(Path("rows.csv"), None)


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize(
    "words",
    [
        ["'Come", "here.'", "'No'", "'Why", "not?'", "'Never'"],
        [" the", "NA", "null", "007", "1.50", "", '"It', "a\nb", "-0.5", "-", "--", "=", "+animate", "@ann"],
    ],
)
def test_cells_survive_a_round_trip(words, delimiter):
    rows = [{"doc": "1", "word": word} for word in words]
    written = as_delimited(rows, delimiter).decode()
    assert list(csv.DictReader(io.StringIO(written), delimiter=delimiter)) == rows
    assert read(written) == rows


@pytest.mark.parametrize(
    "text",
    [
        "doc,word,a,b,c,,\n1,It,2,3,4,,\n",
        "sep=;\ndoc;word;a;b;c\n1;It;2;3;4\n",
        'doc, word, a, b, c\n1, "It", 2, 3, 4\n',
        "'doc','word','a','b','c'\n1,'It',2,3,4\n",
        '"doc"\t"word"\t"a"\t"b"\t"c"\n' + '1\t"It"\t2\t3\t4\n' * 9,
    ],
)
def test_the_header_tells_the_dialect(text):
    assert read(text)[0] == {"doc": "1", "word": "It", "a": "2", "b": "3", "c": "4"}


@pytest.mark.parametrize("formula", ["=1+1", " =A1", "@SUM(A1)", "-2+cmd|'x'!A0", '+HYPERLINK("a")'])
def test_a_formula_is_written_as_text(formula):
    written = as_delimited([{formula: formula, "tags": ["a"]}], ",").decode()
    assert list(csv.reader(io.StringIO(written))) == [[f"'{formula}", "tags"], [f"'{formula}", '["a"]']]
