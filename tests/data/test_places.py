"""Where examples stand in their documents, their trees, and the text as it was written."""

import json
from pathlib import Path

import pytest

from discourse_probe import DprobeError, add_data, extract, fetch_data
from discourse_probe.config.reading import Reading
from discourse_probe.data.formats import read_file
from discourse_probe.files.remarks import Remarks
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.tasks import get_shape
from tests.rows import sample_rows, write_splits


def read(name, text=None, **options):
    if text is not None:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    remarks = Remarks()
    return read_file(Path(name), Reading.parse(options), remarks).examples, " ".join(remarks.lines())


def rs3(*nodes):
    lines = []
    for number, (text, parent, relation) in enumerate(nodes, 1):
        link = f' parent="{parent}" relname="{relation}"' if parent else ""
        if text in ("span", "multinuc"):
            lines.append(f'<group id="{number}" type="{text}"{link}/>')
        else:
            lines.append(f'<segment id="{number}"{link}>{text}</segment>')
    header = '<header><relations><rel name="list" type="multinuc"/></relations></header>'
    return f"<rst>{header}<body>{''.join(lines)}</body></rst>"


def test_a_tree_with_a_headline_three_nuclei_and_three_satellites():
    nodes = [("Head", 0, ""), ("a", 3, "before"), ("b", 9, "span"), ("c", 3, "near"), ("d", 3, "far")]
    nodes += [("e", 8, "list"), ("f", 8, "list"), ("multinuc", 0, ""), ("span", 8, "list")]
    examples, _ = read("t.rs3", rs3(*nodes))
    assert set(examples["tree"][0].constituents) == {
        (0, 7, "NN", "unattached"),
        (1, 7, "NN", "list"),
        (5, 7, "NN", "list"),
        (1, 5, "SN", "before"),
        (2, 5, "NS", "far"),
        (2, 4, "NS", "near"),
    }
    for pair in examples["relation"]:
        assert pair.place.texts() == [pair.left, pair.right]
        assert pair.place.document.text == examples["segmentation"][0].texts[0] == "Head a b c d e f"


def test_a_span_keeps_its_gap():
    nodes = [("aa", 5, "span"), ("bb", 4, "why"), ("cc", 1, "more"), ("dd", 5, "then"), ("span", 0, "")]
    examples, remarks = read("t.rs3", rs3(*nodes))
    spans = {pair.label: pair.place.spans for pair in examples["relation"]}
    assert spans["then"] == (((0, 2), (6, 8)), ((3, 5), (9, 11)))
    assert "Left out 2 constituents with a gap" in remarks


def conllu(*tokens):
    lines = ["# newdoc id = d"]
    for token in tokens:
        number, form, *marks = token.split()
        lines.append("\t".join([number, form, *"_" * 7, "|".join(marks) or "_"]))
    return "\n".join(lines) + "\n"


TOKENS = conllu(
    *(
        '1 " SpaceAfter=No BeginSeg=Yes',
        "2 Go SpaceAfter=No",
        '3 "',
        "4-5 isn't SpaceAfter=No",
        "4 is",
        "5 n't",
    ),
    *("6 ,", "7-8 del BeginSeg=Yes", "7 de", "8 el", "9 all BeginSeg=Yes SpaceAfter=No", "10 ."),
)
RELS = "doc\tunit1_toks\tunit2_toks\tunit1_txt\tunit2_txt\tdir\torig_label\tlabel\n"
RELS += 'd\t1-6,9-10\t7-8\t" Go " is n\'t , <*> all .\tde el\t1>2\tcause\tcause\n'
WRITTEN = ('"Go" isn\'t,', " de el", " all.")


def test_a_rels_file_finds_its_places_in_the_tokens_beside_it():
    assert read("x.rels", RELS)[0]["relation"][0].place is None
    [units] = read("x.conllu", TOKENS)[0]["segmentation"]
    [pair] = read("x.rels")[0]["relation"]
    assert pair.place.document.text == units.texts[0]
    assert (pair.place.spans, pair.place.texts()) == (
        (((0, 15), (22, 27)), ((16, 21),)),
        [pair.left, pair.right],
    )
    examples, remarks = read("x.rels", RELS + "d\t1-2\t3\tother\twords\t1>2\tcause\tcause\n")
    assert examples["relation"][1].place is None
    assert "no place in the document for 1 row" in remarks


def test_spaces_are_restored_in_every_format():
    assert read("dep/d.conllu", TOKENS, restore_spaces=True)[0]["segmentation"][0].units == WRITTEN
    tree = rs3(('" Go " is n\'t ,', 0, ""), ("de el", 1, "a"), ("all .", 1, "b"))
    examples, _ = read("rst/trees/d.rs3", tree, restore_spaces=True)
    assert examples["tree"][0].units == WRITTEN
    assert examples["relation"][1].place.texts() == ['"Go" isn\'t,', "all."]
    [pair] = read("rst/x.rels", RELS, restore_spaces=True)[0]["relation"]
    assert (pair.left, pair.place.document.text) == ('"Go" isn\'t, all.', "".join(WRITTEN))
    examples, remarks = read("rst/trees/d.rs3", tree.replace("all", "other"), restore_spaces=True)
    assert examples["tree"][0].units[2] == " other ."
    assert "Kept the spacing of 1 document" in remarks


def test_restoring_without_conllu_is_refused():
    with pytest.raises(DprobeError, match="--restore-spaces has no effect"):
        add_data("x", write_splits(Path("x"), sample_rows("segmentation")), restore_spaces=True)


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        (
            "a.jsonl",
            '{"text": " One two three", "left_span": [1, 4], "right_span": [[5, 8]], "label": "x"}',
            None,
        ),
        ("a.csv", 'text,left_span,right_span,label\n" One two three","(1, 4)",5-8,x\n', None),
        ("a.tsv", "Text\tLeft Span\tRight Span\tlabel\n One two three\t[1 4]\t5:8\tx\n", None),
        (
            "a.tsv",
            "body\ta\tb\tc\td\tlabel\n One two three\t1\t4.0\t5\t8\tx\n",
            {"text": "body", "left_span": ["a", "b"], "right_span": ["c", "d"]},
        ),
    ],
)
def test_a_users_file_gives_spans_of_a_text(name, text, columns):
    examples, remarks = read(name, text, column=columns)
    [pair] = examples["pair"]
    assert (pair.left, pair.right, pair.place.spans, remarks) == ("One", "two", (((1, 4),), ((5, 8),)), "")


def test_spans_that_are_doubtful_or_wrong():
    def line(**changes):
        return json.dumps(
            {"text": "One two three", "left_span": [0, 3], "right_span": [4, 7], "label": "x"} | changes
        )

    assert "cuts through a word" in read("a.jsonl", line(left_span=[0, 2]))[1]
    examples, remarks = read("a.jsonl", line(left="One", right="three"))
    assert (examples["pair"][0].place, "do not hold left and right" in remarks) == (None, True)
    for span in ([4, 14], [7, 4], [-1, 3], [4], "all", None):
        with pytest.raises(DprobeError, match='line 1: "right_span" must'):
            read("a.jsonl", line(right_span=span))
    [text] = read("a.jsonl", '{"text": "One two", "span": [4, 7], "label": "x"}')[0]["text"]
    assert (text.text, text.place.document.text) == ("two", "One two")


def test_a_document_is_stored_once_and_a_dataset_without_places_says_how_to_get_them(tiny):
    rows = []
    for number in range(30):
        text = f"Document {number // 3} has a telltale ending"
        rows.append({"text": text, "left_span": [0, 8], "right_span": [11, 14], "label": "xyz"[number % 3]})
    add_data("mine", rows)
    folder = Path("cache/datasets/mine/pair")
    assert sum(path.read_text().count("telltale") for path in folder.iterdir()) == 10
    assert extract(tiny("bert"), data="mine", context="document", layers=1)[0].encoded == 30
    assert next(Path("cache/snapshots").glob("mine*")).read_text().count("telltale") == 10

    (folder / "documents.jsonl").unlink()
    assert extract(tiny("bert"), data="mine", layers=1)[0].examples == 30
    with pytest.raises(DprobeError, match="dprobe data add with --replace"):
        extract(tiny("bert"), data="mine", context="document")


def test_gum(mirror):
    fetch_data("gum", task=["relation", "tree"], restore_spaces=True)
    added = AddedDatasets(Path("cache"))
    trees, pairs = (added.load("gum", task).splits for task in ("tree", "relation"))
    assert (len(trees["test"]), len(pairs["test"])) == (30, 3232)
    assert all(node[3] != "unattached" for tree in trees["test"] for node in tree.constituents)
    assert get_shape("tree").metrics.trivial_score([], trees["test"])[1] == pytest.approx(0.08, abs=0.002)
    for tree in trees["dev"]:
        lines = next(mirror.glob(f"amir-zeldes/gum/*/dep/{tree.doc}.conllu")).read_text("utf-8").splitlines()
        sentences = [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
        assert tree.texts[0] == " ".join(sentences)
    for pair in pairs["test"]:
        left, right = pair.place.texts()
        assert left.endswith(pair.left)
        assert right.startswith(pair.right)


def test_nearly_every_pair_of_disrpt_has_a_place(mirror):
    for path in mirror.glob("disrpt/sharedtask2023/*/data/*/*_dev.rels"):
        pairs = read(str(path))[0].get("relation", [])
        if pairs and (path.with_suffix(".conllu").exists() or path.with_suffix(".tok").exists()):
            # Some of LUNA's rows have a token's number, or its lemma, in place of its text.
            allowed = 0.1 if "luna" in path.name else 0.01
            assert sum(pair.place is None for pair in pairs) <= allowed * len(pairs), path.name
