"""A file is never taken for another kind of data than it is, and what goes unused is named."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from discourse_probe import DprobeError, add_data, list_data
from discourse_probe.data.splits import split_by_hash, split_groups
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.pair import Pair
from tests.data.reading import read, read_path, read_saved, sizes
from tests.data.test_building import documents, write_jsonl
from tests.data.test_disrpt import labels, rels, token
from tests.data.test_trees import chain, rs3

CASES = Path(__file__).parent / "cases"


def added(path, task, /, **options):
    add_data("x", CASES / path, **options)
    return [
        example for split in AddedDatasets(Path("cache")).load("x", task).splits.values() for example in split
    ]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("folder-hint-wrong/data", {}, r"holds no data files\. Expected \.json"),
        ("tokens-and-tags/tags.jsonl", {"task": "segmentation"}, "no examples of segmentation, only of tags"),
        (
            "txt-two-column-table/data",
            {"task": "nsp"},
            "a table with no known header, and the rows have 2 fields",
        ),
        ("text-and-label/genres.csv", {"task": "pair"}, "has no examples of pair, only of text"),
        (
            "table-label-column-missing/toy.tsv",
            {},
            r"\(item, genre, gold_sense, arg1, arg2\) lacks only the label",
        ),
    ],
)
def test_another_kind_of_data_is_refused(path, options, message):
    with pytest.raises(DprobeError, match=message):
        add_data("x", CASES / path, **options)


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("a.jsonl", '{{"text": "Text {n}.", "sentiment": {label}}}', "single texts with 'sentiment'"),
        ("a.jsonl", '{{"a": ["w{n}", "x"], "b": ["O", "O"]}}', "line 2: the keys .* fit no layout"),
        ("a.txt", "{label} it was day {n} at sea", "a table with no known header"),
        ("a.txt", "__label__{label} it was day {n} at sea", "a table with no known header"),
        ("a.tsv", "id{n}\tIt was day {n} at sea.\tmood{label}", "first column holds numbers or ids"),
    ],
)
def test_other_files_of_those_kinds_are_refused(name, line, message):
    with pytest.raises(DprobeError, match=message):
        read("".join(line.format(n=n, label=n % 2) + "\n" for n in range(12)), name)


def test_labelled_texts_are_running_text_only_when_that_is_asked_for(capsys):
    assert [summary["task"] for summary in add_data("y", CASES / "text-and-label/genres.csv")] == ["text"]
    assert len(added("text-and-label/genres.csv", "connective", task="connective")) == 60
    assert "Kept as attributes the other columns or keys: 'label'" in capsys.readouterr().err


def test_measurements_are_not_classes(capsys):
    add_data("x", CASES / "real-valued-labels/ratings.csv")
    assert "It cannot be probed: its labels look like measurements" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "options", "unused"),
    [
        ("id,left,right,label,genre\n1,a,b,c,d\n", {}, "'id', 'genre'"),
        ("left,right,label,gold\na,b,c,d\n", {"columns": {"label": ["gold"]}}, "'label'"),
        (
            '{"left": "a", "right": "b", "label": "c"}\n{"left": "a", "right": "b", "label": "c", "w": 2}',
            {},
            "'w'",
        ),
    ],
)
def test_unused_columns_and_keys_are_named(text, options, unused, capsys):
    read(text, **options)
    assert f"Kept as attributes the other columns or keys: {unused} (data.csv)" in capsys.readouterr().err


@pytest.mark.parametrize(
    "header",
    [
        "text,text_pair,labels",
        "question1,question2,label",
        "sentence_A,sentence_B,label",
        "premise,hypothesis,gold_label",
    ],
)
def test_the_names_of_hugging_faces_datasets(header):
    assert read(f"{header}\na,b,c\n") == {"pair": [Pair("a", "b", "c")]}
    assert read(json.dumps(dict(zip(header.split(","), "abc", strict=True)))) == {
        "pair": [Pair("a", "b", "c")]
    }


def test_a_fields_own_name_wins_over_a_customary_one():
    assert read("text1,text2,label_text,label\na,b,c,d\n") == {"pair": [Pair("a", "b", "d")]}
    row = {"ctx": "a", "endings": ["b", "c"], "label": "1"}
    assert read(json.dumps(row)) == {"choice": [Choice(("a",), ("b", "c"), 1)]}


def test_each_document_gets_its_spaces_back():
    for example in added("half-trimmed-units/units.jsonl", "segmentation"):
        assert all(unit.startswith(" ") for unit in example.units[1:])


def test_trees_as_other_editors_write_them(capsys):
    by_task = read_saved(CASES / "rs3-multinuc-typed-span/toy.rs3")
    assert (labels(by_task["nuclearity"]), labels(by_task["relation"])) == (["NN", "NS"], ["joint", "cause"])
    by_task = read_saved(CASES / "rs3-paragraph-marks/toy.rs3")
    assert by_task["segmentation"][0].units == ("The wind rose.", " The sea turned grey.")


def test_an_empty_tree_does_not_stop_its_folder(capsys):
    Path("trees").mkdir()
    for name, text in {"a.dis": chain("dis", 2), "b.rs3": rs3(""), "c.dis": "( Root )"}.items():
        Path("trees", name).write_text(text)
    assert sum(sizes(read_path("trees", "relation"))["relation"]) == 2
    assert "Skipped 2 documents without text" in capsys.readouterr().err


def test_token_files_as_they_are_published(capsys):
    [document] = read_saved(CASES / "conllu-boundary-on-multiword-token/toy.conllu")["segmentation"]
    assert document.units == ("Choveu muito .", " Em a vila todos dormiam .")
    examples = added("conllu-last-token-nine-fields/data", "segmentation")
    assert [len(document.units) for document in examples] == [2, 2]
    assert [sum(line[split] for split in ("train", "dev", "test")) for line in list_data()[12:]] == [2, 2, 2]
    Path("a.tok").write_text(token(1, "si", "BeginSeg=Yes"))
    assert read("1si" + "\t_" * 8, "a.conllu")["segmentation"][0].units == ("si",)
    assert "Read a.tok in place of a.conllu, line 1" in capsys.readouterr().err


def test_relations_without_nuclei():
    for path, count in (
        ("rels-no-direction/tha.pdtb.toy.rels", 8),
        ("rels-pdtb-unmarked-name/story_one.rels", 4),
    ):
        assert {task: len(pairs) for task, pairs in read_saved(CASES / path).items()} == {"relation": count}


def test_a_known_corpus_names_its_multinuclear_relations_and_any_other_warns(capsys):
    basque = read_saved(CASES / "rels-basque-multinuclear/eus.rst.toy.rels")
    assert Counter(labels(basque["nuclearity"])) == {"NN": 5, "NS": 1, "SN": 1}
    said = capsys.readouterr().err
    assert "for multinuclear: 'disjuntzioa', 'konjuntzioa', 'kontrastea', 'lista', 'sekuentzia'" in said
    assert "Warning" not in said
    read(rels(("1<2", "joint"), ("1<2", "opsomming"), ("1>2", "oorzaak")), "nld.rst.x.rels")
    assert "whether these relations are multinuclear: 'joint', 'opsomming'" in capsys.readouterr().err


def test_rst_dt_in_lower_case(capsys):
    names = ["problem-solution", "problem-solution-s", "textualorganization", "comparison", "attribution-e"]
    by_task = read(rels(*(("1<2", name) for name in names)), "eng.rst.rstdt_dev.rels")
    assert labels(by_task["nuclearity"]) == ["NN", "NS", "NN", "NS", "NS"]
    assert "whether these relations are multinuclear: 'comparison' (" in capsys.readouterr().err


def test_real_nuclearity(mirror, capsys):
    [data] = mirror.glob("disrpt/sharedtask2023/*/data")
    counts = {}
    for corpus in ("eus.rst.ert", "deu.rst.pcc", "spa.rst.rststb", "zho.rst.gcdt", "fas.rst.prstc"):
        splits = read_path(data / corpus, "nuclearity")["nuclearity"]
        counts[corpus] = sum(labels(pairs).count("NN") for pairs in splits.values())
        assert ("Nuclearity may be wrong" in capsys.readouterr().err) == (corpus == "fas.rst.prstc")
    assert counts["eus.rst.ert"] == 320 + 429


def test_column_applies_to_rels_and_says_where_it_cannot(capsys):
    by_task = read(rels(("1<2", "lista")), "a.rels", columns={"label": ["label"]})
    assert (labels(by_task["relation"]), labels(by_task["nuclearity"])) == (["coarse"], ["NN"])
    with pytest.raises(DprobeError, match="there is no column 'sense'"):
        read(rels(("1<2", "lista")), "a.rels", columns={"label": ["sense"]})
    read(chain("dis", 2), "a.dis", columns={"label": ["sense"]})
    assert "--column has no effect on 1 file of trees" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("big5", "今天下雨了，所以我們留在家裡看書，沒有出門。"),
        ("euc_jp", "今日は雨が降っていますから、家で本を読みます。"),
        ("euc_kr", "오늘은 비가 와서 우리는 집에서 책을 읽었습니다."),
        ("cp1251", "Сегодня шёл дождь и поэтому мы остались дома читать книги."),
        ("koi8_r", "Сегодня шёл дождь и поэтому мы остались дома читать книги."),
        ("cp1250", "Dziś padał deszcz więc zostaliśmy w domu i czytaliśmy książki."),
        ("cp1253", "Σήμερα έβρεχε και έτσι μείναμε στο σπίτι να διαβάσουμε βιβλία."),
        ("cp1254", "Bugün yağmur yağdığı için evde kaldık ve kitap okuduk değil mi."),
    ],
)
def test_a_legacy_encoding_is_read_and_shown(encoding, text, capsys):
    table = "left\tright\tlabel\n" + f"{text}\t{text}\tx\n" * 10
    assert read(table.encode(encoding), "a.tsv")["pair"][0] == Pair(text, text, "x")
    warning = capsys.readouterr().err
    assert warning.startswith("Warning: Read 1 file as")
    assert text[:10] in warning


def test_shift_jis_and_an_encoding_that_is_given():
    assert read_saved(CASES / "legacy-encoding/pairs.csv")["pair"][0].left == "今日は雨が降っています。0"
    assert read("left,right,label\né,b,c".encode("cp850"), encoding="cp850")["pair"][0].left == "é"


def test_no_split_is_empty_and_a_good_division_stays():
    refilled = 0
    for count in (10, 11, 15, 40):
        for trial in range(100):
            names = [f"{trial}-{n}" for n in range(count)]
            drawn, by_hash = split_groups(names), {name: split_by_hash(name) for name in names}
            assert set(drawn.values()) == {"train", "dev", "test"}
            assert drawn == by_hash or len(set(by_hash.values())) < 3
            refilled += drawn != by_hash
    assert refilled > 100


def test_ten_documents_give_every_task_three_splits():
    long = {name: sentences for name, sentences in documents(80).items() if len(sentences) > 19}
    for start in range(3):
        split_sizes = sizes(read_path(write_jsonl(dict(list(long.items())[start : start + 10]))))
        assert len(split_sizes) == 3
        assert min(min(counts) for counts in split_sizes.values()) > 0


def test_one_document_is_refused_before_it_is_split(monkeypatch):
    monkeypatch.setattr("discourse_probe.data.building.builders.SentenceSplitter", None)
    Path("book.txt").write_text("It rained and it rained. " * 100)
    with pytest.raises(DprobeError, match="1 document cannot be split into train, dev and test"):
        add_data("x", "book.txt")
    with pytest.raises(DprobeError, match="1 document cannot be split into train and dev"):
        add_data("x", train="book.txt", test=shutil.copy("book.txt", "other.txt"))


@pytest.mark.parametrize(
    ("sentence", "lang"),
    [
        ("Het was al laat, also is {} niet voor ons, of het is van een ander.", None),
        ("Ele disse que não, o que é {} para os que ficam por uma hora em casa do pai.", None),
        ("Pioveva molto, so che {} era in casa.", "it"),
    ],
)
def test_other_languages_get_no_connectives_from_borrowed_markers(sentence, lang, capsys):
    name = write_jsonl({doc: [sentence.format(f"{doc}x{n}") for n in range(12)] for doc in range(30)})
    assert list(read_path(name, lang=lang)) == ["nsp", "ordering"]
    assert "Built no examples of connective" in capsys.readouterr().err
    with pytest.raises(DprobeError, match="--markers"):
        read_path(name, "connective", lang=lang)


def test_adding_the_same_files_again_says_if_they_now_read_otherwise(capsys):
    path = CASES / "rels-basque-multinuclear/eus.rst.toy.rels"
    add_data("x", path)
    stored = Path("cache/datasets/x/nuclearity/train.jsonl")
    stored.write_text(stored.read_text().replace("NN", "NS"))
    add_data("x", path)
    assert "The files give other examples of nuclearity than x has" in capsys.readouterr().err
