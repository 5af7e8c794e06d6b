from collections import Counter

import pytest

from discourse_probe import DprobeError
from discourse_probe.tasks.spacing import from_words
from tests.data.reading import read, read_path, read_saved, sizes

HEADER = "doc\tunit1_txt\tunit2_txt\tdir\torig_label\tlabel\n"


def rels(*rows):
    return HEADER + "".join(f'd\t" a <*> b\tc\t{direction}\t{name}\tcoarse\n' for direction, name in rows)


def labels(examples):
    return [example.label for example in examples]


def test_nuclearity_comes_from_the_direction_and_the_relation():
    by_task = read(rels(("1>2", "causa"), ("1<2", "causa"), ("1<2", "lista")), "spa.rst.x.rels")
    assert labels(by_task["nuclearity"]) == ["SN", "NS", "NN"]
    assert labels(by_task["relation"]) == ["causa", "causa", "lista"]
    assert by_task["relation"][0].left == '" a b'
    named = read(rels(("1<2", "zerrenda"), ("1<2", "lista")), "eus.rst.x.rels", multinuclear=["zerrenda"])
    assert labels(named["nuclearity"]) == ["NN", "NS"]


def test_rst_dt_capitalises_its_multinuclear_relations():
    by_task = read(rels(("1<2", "Comparison"), ("1<2", "comparison-e")), "eng.rst.rstdt.rels")
    assert (labels(by_task["nuclearity"]), labels(by_task["relation"])) == (["NN", "NS"], ["Comparison"] * 2)


def test_other_frameworks_have_no_nuclearity():
    by_task = read(rels(("1<2", "Expansion.Conjunction")), "eng.pdtb.x.rels")
    assert {task: labels(examples) for task, examples in by_task.items()} == {"relation": ["coarse"]}


def token(number, form, mark="_"):
    return f"{number}\t{form}" + "\t_" * 7 + f"\t{mark}\n"


def test_units_and_documents_of_token_files(capsys):
    text = "# newdoc id = a\n" + token("1-2", "del") + token(1, "de", "Seg=B-seg") + token(2, "el", "Seg=O")
    text += token("2.1", "x") + "\n# text = #\n" + token(1, "#", "SpaceAfter=No|BeginSeg=Yes")
    text += "\n# newdoc_id = b\n" + token(1, "___", "BeginSeg=Yes")
    [document] = read(text, "a.conllu")["segmentation"]
    assert (document.doc, document.units) == ("a", ("de el", " #"))
    assert "Skipped 1 document blanked" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.rels", rels(("1=2", "x")), "line 2: dir must be"),
        ("a.rels", rels(("1<2", "x")) + "d\ta\n", "line 3: expected 6 fields"),
        ("a.rels", "doc\tunit1_txt\n", "line 1: .* lacks unit2_txt"),
        ("a.tok", token(1, "a") + "2 b\n", "line 2: expected a token"),
    ],
)
def test_a_bad_row_is_named(name, text, message):
    with pytest.raises(DprobeError, match=f"^{name}, {message}"):
        read(text, name)


def test_the_real_files(mirror):
    [old], [new] = (mirror.glob(f"disrpt/sharedtask{year}/*/data") for year in (2023, 2025))
    spanish = old / "spa.rst.rststb"
    by_task = read_path(spanish, "relation", "segmentation")
    assert sizes(by_task) == {"relation": [2240, 383, 426], "segmentation": [203, 32, 32]}
    assert read_saved(spanish / "spa.rst.rststb_dev.tok")["segmentation"] == by_task["segmentation"]["dev"]

    path = new / "eng.erst.gum/eng.erst.gum_dev.rels"
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[1:]]
    kept = [row for row in rows if row[3].strip("_ <*>") and row[4].strip("_ <*>")]
    by_task = read_saved(path)
    assert labels(by_task["relation"]) == [row[13] for row in kept]
    assert Counter(labels(by_task["nuclearity"]))["SN"] == sum(row[11] == "1>2" for row in kept)
    assert len(read_saved(path.with_suffix(".tok"))["segmentation"]) == 30
    for suffix in ("rels", "tok"):
        with pytest.raises(DprobeError, match=r"holds no examples\. Skipped .* blanked with underscores"):
            read_saved(old / f"eng.rst.rstdt/eng.rst.rstdt_dev.{suffix}")


def test_thai_loses_the_spaces_that_a_treebank_put_between_its_words():
    assert from_words(["ฉัน กิน ข้าว", "เพราะ ฉัน หิว"]) == ["ฉันกินข้าว", "เพราะฉันหิว"]
