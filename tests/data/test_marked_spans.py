"""Marked spans as people and annotation tools save them. Each file is written from one list of words and labels."""

import csv
import io
import json
import re
import unicodedata
from itertools import chain
from pathlib import Path

import pytest

from discourse_probe.config.reading import Reading
from discourse_probe.data.corpus import Corpus
from discourse_probe.data.paths import find_files
from discourse_probe.errors import DprobeError
from tests.data.reading import AllInTrain, read_path

TEXTS = {
    "  Orla \U0001f642 met the mayor of Harnmoor.\nShe waved, twice.": [
        ("Orla", "person"),
        ("the mayor of Harnmoor", "person"),
        ("Harnmoor", "place"),
        ("She", "person"),
    ],
    'In Velbrook \U0001f327\U0001f327 it rained.\n\n"Tamsin" stayed indoors.': [
        ("Velbrook", "place"),
        ("Tamsin", "person"),
        ("indoors", "place"),
    ],
}
MARKED = [(text, words, label) for text in TEXTS for words, label in TEXTS[text]]
RELATED = [((marks[0][0], marks[-1][0]), "about") for marks in TEXTS.values()]


def in_characters(text, words):
    return text.index(words), text.index(words) + len(words)


def in_utf_16(text, words):
    return tuple(len(text[:edge].encode("utf-16-le")) // 2 for edge in in_characters(text, words))


def with_windows_breaks(text, words):
    return in_characters(text.replace("\n", "\r\n"), words)


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(rows, **dialect):
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return table.getvalue()


def read_files(files, tasks=("span",), **columns):
    """The examples by task, in the files' order."""
    folder = Path(f"data{len(list(Path().glob('data*')))}")
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content.encode())
    reading = Reading(columns={field: names.split() for field, names in columns.items()})
    corpus = Corpus(find_files([folder]), tasks, reading, document_splits=AllInTrain(any="train"))
    examples = {task: corpus.labelled(task)["train"] for task in corpus.labelled_tasks}
    corpus.remarks.report()
    return examples


def marked(files, tasks=("span",), **columns):
    examples = read_files(files, tasks, **columns)["span"]
    return [(example.place.document.text, *example.texts, example.label) for example in examples]


def single_rows(columns_of, count=in_characters):
    return [
        {"text": text, **columns_of(*count(text, words)), "label": label} for text, words, label in MARKED
    ]


def label_studio(count, text_key="text"):
    tasks = []
    for number, (text, marks) in enumerate(TEXTS.items()):
        results = []
        for words, label in marks:
            start, end = count(text, words)
            region = {"start": start, "end": end, "text": words}
            about = {"id": words, "to_name": "text"}
            results.append(
                {**about, "from_name": "ner", "type": "labels", "value": {**region, "labels": [label]}}
            )
            case = {**region, "choices": ["upper" if words[0].isupper() else "lower"]}
            results.append({**about, "from_name": "case", "type": "choices", "value": case})
        ends = {"from_id": marks[-1][0], "to_id": marks[0][0], "direction": "left"}
        results.append({"type": "relation", **ends, "labels": ["about"]})
        work = [{"was_cancelled": True, "result": results[:1]}, {"result": results}, {"result": results[2:4]}]
        data = {text_key: text, "genre": "note"}
        tasks.append({"id": number, "annotations": work, "data": data, "predictions": [], "project": 1})
    return {"export.json": json.dumps(tasks, indent=1)}


def label_studio_rows(count, key="label"):
    rows = []
    for number, (text, marks) in enumerate(TEXTS.items()):
        spans = [
            dict(zip(("start", "end"), count(text, words), strict=True), text=words, labels=[label])
            for words, label in marks
        ]
        for annotator in (1, 2):
            row = {"text": text, "id": number, "annotation_id": 2 * number + annotator}
            rows.append({**row, key: spans[annotator - 1 :]})
    return rows


def label_studio_min(count):
    return {"export.json": json.dumps(label_studio_rows(count, "ner"))}


def label_studio_csv(count):
    return {
        "export.csv": as_csv([{**row, "label": json.dumps(row["label"])} for row in label_studio_rows(count)])
    }


def prodigy(count):
    rows = [{"text": "Nothing is marked here.", "answer": "accept"}]
    for text, marks in TEXTS.items():
        spans = [
            dict(zip(("start", "end"), count(text, words), strict=True), label=label)
            for words, label in marks
        ]
        tokens = [
            {"text": match[0], "start": match.start(), "end": match.end()}
            for match in re.finditer(r"\S+", text)
        ]
        relation = {"head": 0, "child": 9, "head_span": spans[0], "child_span": spans[-1], "label": "about"}
        row = {
            "text": text,
            "tokens": tokens,
            "spans": spans,
            "relations": [relation],
            "meta": {"genre": "note"},
        }
        rows += [{**row, "answer": "accept"}, {**row, "answer": "reject"}]
    return {"export.jsonl": as_lines(rows)}


def doccano(count):
    rows = []
    for text, marks in TEXTS.items():
        entities = [
            dict(zip(("start_offset", "end_offset"), count(text, words), strict=True), id=number, label=label)
            for number, (words, label) in enumerate(marks)
        ]
        relations = [{"id": 0, "from_id": 0, "to_id": len(marks) - 1, "type": "about"}]
        rows.append(
            {"id": len(rows), "text": text, "entities": entities, "relations": relations, "Comments": []}
        )
    return {"admin.jsonl": as_lines(rows)}


def doccano_lists(count):
    rows = [
        {"text": text, "label": [[*count(text, words), label] for words, label in TEXTS[text]]}
        for text in TEXTS
    ]
    return {"admin.jsonl": as_lines([{"text": "Not yet annotated.", "label": []}, *rows])}


def brat(count, line_break="\n"):
    files = {}
    for number, (text, marks) in enumerate(TEXTS.items()):
        lines = [
            f"R1\tabout Arg1:T0 Arg2:T{len(marks) - 1}\t",
            "A1\tSalient T0",
            "#1\tAnnotatorNotes T0\tsure",
        ]
        for index, (words, label) in enumerate(marks):
            lines.append(f"T{index}\t{label} {' '.join(map(str, count(text, words)))}\t{words}")
        files[f"story{number}.ann"] = line_break.join(lines)
        files[f"story{number}.txt"] = text.replace("\n", line_break)
    return files


@pytest.mark.parametrize(
    "columns_of",
    [
        lambda start, end: {"spans": [[start, end]]},
        lambda start, end: {"spans": [(start, end)]},
        lambda start, end: {"spans": [start, end]},
        lambda start, end: {"spans": f"{start}-{end}"},
        lambda start, end: {"spans": f"[array([{start}, {end}], dtype=int32)]"},
        lambda start, end: {"spans": [{"start": start, "end": end}]},
        lambda start, end: {"span": [start, end]},
        lambda start, end: {"start": start, "end": float(end)},
        lambda start, end: {"token_start": 0, "token_end": 1, "Start Char": start, "End Char": end},
    ],
)
def test_a_row_for_each_span(columns_of):
    rows = single_rows(columns_of)
    assert marked({"rows.jsonl": as_lines(rows)}) == MARKED
    assert marked({"rows.csv": as_csv(rows, delimiter=";")}) == MARKED


def test_columns_of_other_names_or_none():
    rows = [
        [label, *in_characters(text, words), *in_characters(text, "."), text] for text, words, label in MARKED
    ]
    table = io.StringIO()
    csv.writer(table).writerows(rows)
    expected = [(text, words, ".", label) for text, words, label in MARKED]
    assert marked({"rows.csv": table.getvalue()}, label="1", spans="2 3 4 5", text="6") == expected
    named = "kind,a,b,c,d,story\n" + table.getvalue()
    assert marked({"rows.csv": named}, (), label="kind", spans="a b c d", text="story") == expected
    assert marked({"rows.csv": "label,start1,end1,start2,end2,text\n" + table.getvalue()}) == expected


@pytest.mark.parametrize("count", [in_characters, in_utf_16, with_windows_breaks])
@pytest.mark.parametrize(
    "export", [label_studio, label_studio_min, label_studio_csv, prodigy, doccano, doccano_lists, brat]
)
def test_each_export_gives_the_same_examples_however_it_counts(export, count, caplog):
    assert marked(export(count), tasks=()) == MARKED
    assert ("Took the offsets" in caplog.text) == (count is not in_characters)


@pytest.mark.parametrize("count", [in_characters, with_windows_breaks])
def test_brat_saved_on_windows(count):
    assert marked(brat(count, "\r\n")) == MARKED
    with_mark = brat(lambda text, words: [edge + 1 for edge in count(text, words)], "\r\n")
    assert marked({name: "\ufeff" + content for name, content in with_mark.items()}) == MARKED


@pytest.mark.parametrize("export", [label_studio, prodigy, doccano, brat])
def test_relations_are_examples_of_two_spans_where_they_are_asked_for(export, caplog):
    examples = read_files(export(in_utf_16), label="relations")["span"]
    assert [(example.texts, example.label) for example in examples] == RELATED
    assert [example.attributes["first_label"] for example in examples] == ["person", "place"]
    assert "Did not use 2 relations" not in caplog.text
    read_files(export(in_utf_16))
    assert "Did not use 2 relations. --column label=relations" in caplog.text


def test_further_labels_of_a_span_are_attributes_and_can_be_the_label():
    files = label_studio(in_characters, text_key="content")
    first, second, *_ = read_files(files, ())["span"]
    assert (first.attributes["case"], second.attributes["case"], first.attributes["genre"]) == (
        "upper",
        "lower",
        "note",
    )
    _, second, *_ = read_files(files, label="case")["span"]
    assert (second.label, second.attributes["ner"]) == ("lower", "person")
    with pytest.raises(DprobeError, match="no labels called 'kase', only ner, case"):
        read_files(files, label="kase")
    salient = read_files(brat(in_characters), label="salient")["span"]
    assert [example.label for example in salient] == ["true", *["unset"] * 3, "true", *["unset"] * 2]


def test_accents_that_were_decomposed_after_the_offsets_were_counted():
    text = "Zoë left Köln for Málaga today"
    rows = [
        {"text": text, "label": [[*in_characters(text, name), "name"] for name in ("Zoë", "Köln", "Málaga")]}
    ]
    saved = unicodedata.normalize("NFD", json.dumps(rows, ensure_ascii=False))
    names = [unicodedata.normalize("NFC", words) for _, words, _ in marked({"admin.json": saved})]
    assert names == ["Zoë", "Köln", "Málaga"]


def test_a_slip_in_one_rows_spans_does_not_make_the_file_plain_texts():
    rows = single_rows(lambda start, end: {"spans": [[start, end]]})
    rows[0]["spans"] = [[None, 4]]
    with pytest.raises(DprobeError, match='line 1: "spans" must be a whole number'):
        read_files({"rows.jsonl": as_lines(rows)}, ())


def test_a_second_annotators_rows_are_left_out_however_the_header_is_spelled():
    header, rows = label_studio_csv(in_characters)["export.csv"].split("\r\n", 1)
    assert marked({"export.csv": header.title().replace("_", " ") + "\n" + rows}, ()) == MARKED


def test_a_span_with_a_gap():
    files = {"a.txt": "North and South America", "a.ann": "T1\tplace 0 5;16 23\tNorth America\n"}
    [example] = read_files(files)["span"]
    assert (example.texts, example.place.spans, example.doc) == (
        ("North America",),
        (((0, 5), (16, 23)),),
        "a",
    )
    row = {"text": files["a.txt"], "spans": [[[0, 5], [16, 23]]], "label": "place"}
    assert marked({"a.jsonl": as_lines([row])}) == marked(files)


def test_edge_probing_counts_words():
    targets = [
        {"span1": [0, 2], "label": "person"},
        {"span1": [4, 5], "label": ["place"], "info": {"role": "goal"}},
    ]
    row = {"text": "Orla  Quenby \U0001f642 to Harnmoor .", "targets": targets, "info": {"document_id": "d1"}}
    first, second = read_files({"edges.json": as_lines([{"text": "No .", "targets": []}, row])}, ())["span"]
    assert (first.texts, second.texts, second.label) == (("Orla  Quenby",), ("Harnmoor",), "place")
    assert (second.doc, second.attributes["role"]) == ("d1", "goal")


def test_a_few_wrong_quotes_are_skipped_and_many_are_refused(caplog):
    files = brat(in_characters)
    files["story0.ann"] = files["story0.ann"].replace("\tShe", "\tHe")
    assert marked(files) == [example for example in MARKED if example[1] != "She"]
    assert "Skipped 1 span whose offsets do not hold the words" in caplog.text
    rows = single_rows(lambda start, end: {"start": start, "end": end - 1})
    for row, (_, words, _) in zip(rows, MARKED, strict=True):
        row["mention"] = words
    with pytest.raises(DprobeError, match=r"line 1: the span \[2, 5\] holds 'Orl', and not 'Orla'"):
        marked({"rows.jsonl": as_lines(rows)})


def test_an_export_that_does_not_show_how_it_counts_is_remarked_on(caplog):
    marked({"admin.jsonl": as_lines([{"text": "\U0001f642我们在北京见面", "label": [[4, 6, "place"]]}])})
    assert "Cannot tell if an emoji counts as one character or two" in caplog.text


@pytest.mark.parametrize(
    ("extra", "task"),
    [
        ({"spans": [[0, 4]], "label": "a"}, "span"),
        ({"start": 0, "end": 4, "label": "a"}, "text"),
        ({"span": [0, 4], "label": "a"}, "text"),
        ({"spans": [{"start": 0, "end": 4, "text": "Orla", "label": "hint"}], "label": "a"}, "text"),
        ({"tokens": ["Orla", "ran"], "tags": ["B-a", "O"], "entities": [[0, 4, "a"]]}, "tags"),
    ],
)
def test_what_gives_another_task_keeps_it_unless_spans_are_asked_for(extra, task):
    files = {"rows.jsonl": as_lines([{"text": "Orla ran", **extra}])}
    assert list(read_files(files, ())) == [task]
    assert marked(files) == [("Orla ran", "Orla", "a")]


def test_highlights_beside_a_texts_label_and_brat_beside_tags():
    rows = [{"text": "Orla ran off", "spans": spans, "label": "a"} for spans in ([], [[0, 4]], [[0, 4]] * 3)]
    assert list(read_files({"rows.jsonl": as_lines(rows)}, ())) == ["text"]
    assert list(read_files({"rows.jsonl": as_lines(rows[1:2])}, ["text"])) == ["text"]
    files = {**brat(in_characters), "story0.conll": "Orla B-PER\nran O\n\nShe O\nran O\n"}
    assert list(read_files(files, ())) == ["tags"]
    assert marked(files) == MARKED


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.jsonl": '{"text": "Orla", "spans": [[0, 5]], "label": "a"}'},
            "line 1: a span must ascend .* at most 4",
        ),
        ({"a.jsonl": '{"text": "Orla", "spans": [[3, 1]], "label": "a"}'}, "line 1: a span must ascend"),
        ({"a.jsonl": '{"text": "Orla", "spans": [0, 1, 2, 3], "label": "a"}'}, "in a list of their own"),
        ({"a.jsonl": '{"text": "Orla", "spans": [[0, 1], [1, 2], [2, 3]], "label": "a"}'}, "one span or two"),
        ({"a.csv": "text,start,end,kind\nOrla,0,4,a"}, 'line 2: "label" is missing. --column label=NAME'),
        ({"a.csv": "text,start,end,label\nOrla,0,,a"}, 'line 2: "end" is missing'),
        ({"a.jsonl": '{"text": "a b", "targets": [{"span1": [1, 3], "label": "a"}]}'}, "within 0 to 2"),
        (
            {"a.jsonl": '{"text": "a b", "targets": [{"span1": [0, 1], "label": ["a", "b"]}]}'},
            "not one label",
        ),
        ({"a.ann": "T1\ta 0 4\tOrla"}, "a.txt is not beside it"),
        ({"a.txt": "Orla", "a.ann": "T1\ta 0\tOrla"}, "line 1: expected a type, a start and an end"),
        (
            {"a.txt": "Orla", "a.ann": "T1\ta 0 4\tOrla\nR1\tb Arg1:T1 Arg2:T2"},
            "line 2: there is no span 'T2'",
        ),
    ],
)
def test_bad_input(files, message):
    with pytest.raises(DprobeError, match=message):
        read_files(files)


def test_one_span_and_two_are_not_one_task():
    rows = [
        {"text": "Orla ran", "spans": spans, "label": "a"} for spans in ([[0, 4]], [[5, 8]], [[0, 4], [5, 8]])
    ]
    Path("rows.jsonl").write_text(as_lines(rows))
    with pytest.raises(DprobeError, match=r"2 examples with one span and 1 with two .*⟦Orla⟧₁ ⟦ran⟧₂"):
        Corpus(find_files([Path("rows.jsonl")])).dataset_fields("span")


def test_a_text_is_held_once_and_in_one_split_whatever_its_rows_call_their_document():
    rows = []
    for start in (0, 5, 9):
        for number in range(40):
            text = f"Orla ran off {number} times."
            spelled = text.upper() if start == 9 else text
            rows.append(
                {"text": spelled, "spans": [[start, start + 3]], "label": "ab"[number % 2], "doc": len(rows)}
            )
    Path("rows.jsonl").write_text(as_lines(rows))
    splits = read_path("rows.jsonl")["span"]
    texts = [{example.place.document.text.lower() for example in split} for split in splits.values()]
    assert all(texts)
    assert sum(map(len, texts)) == 40
    examples = list(chain(*splits.values()))
    assert (len(examples), len({id(example.place.document) for example in examples})) == (120, 80)
