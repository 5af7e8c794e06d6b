"""Tasks from running text."""

import json
import random
import textwrap
import tracemalloc
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from discourse_probe import DprobeError, add_data, show_data
from discourse_probe.data.building.markers import MarkerFinder
from discourse_probe.data.building.sentences import SentenceSplitter
from discourse_probe.files import decoding
from tests.data.reading import read_path, sizes


def documents(count, seed=0):
    """Sentences that say which document they are in, and where."""
    rng = random.Random(seed)
    openers = ["But there", "There", "There", "Then there", "Still, there"]
    return {
        f"d{doc}": [
            f"{rng.choices(openers, [9, 9, 9, 9, 0.1])[0]} is d{doc} at {n} here."
            for n in range(rng.randint(2, 25))
        ]
        for doc in range(count)
    }


def write_jsonl(texts, name="docs.jsonl"):
    Path(name).write_text(
        "".join(json.dumps({"id": d, "text": " ".join(sentences)}) + "\n" for d, sentences in texts.items())
    )
    return name


@pytest.fixture
def texts():
    return documents(120)


def test_nsp(texts):
    splits = read_path(write_jsonl(texts), "nsp")["nsp"]
    docs = [{example.doc for example in examples} for examples in splits.values()]
    assert sum(map(len, docs)) == len(set.union(*docs))
    for examples, own_docs in zip(splits.values(), docs, strict=True):
        lengths = Counter(len(example.context) for example in examples)
        assert sorted(lengths) == [2, 4, 6, 8]
        assert len(set(lengths.values())) == 1
        for example in examples:
            sentences = texts[example.doc]
            start = sentences.index(example.context[0])
            wrong = list(example.candidates)
            assert [*example.context, wrong.pop(example.answer)] == sentences[start:][
                : len(example.context) + 1
            ]
            assert len(set(wrong)) == 3
            assert {sentence.split(" is ")[1].split()[0] for sentence in wrong} <= own_docs - {example.doc}
    places = Counter(example.answer for example in splits["train"])
    assert min(places[n] for n in range(4)) > 0.2 * len(splits["train"])


def test_ordering(texts):
    for examples in read_path(write_jsonl(texts), "ordering")["ordering"].values():
        lengths = Counter(len(example.order) for example in examples)
        assert sorted(lengths) == [3, 4, 5, 6, 7]
        assert len(set(lengths.values())) == 1
        assert sum(list(example.order) == sorted(example.order) for example in examples) < 0.15 * len(
            examples
        )
        for example in examples:
            restored = [
                sentence for _, sentence in sorted(zip(example.order, example.sentences, strict=True))
            ]
            assert " ".join(restored) in " ".join(texts[example.doc])


def test_connectives_with_rare_and_own_markers(texts):
    name = write_jsonl(texts)
    examples = [e for part in read_path(name, "connective")["connective"].values() for e in part]
    expected = {
        (document[n - 1].rstrip("."), "There" + sentence.split("there")[1].rstrip("."), sentence.split()[0])
        for document in texts.values()
        for n, sentence in enumerate(document)
        if n and not sentence.startswith("There")
    }
    labels = {"but": "But", "then": "Then", "other": "Still,"}
    assert {(e.left, e.right, labels[e.label]) for e in examples} == expected
    train = read_path(name, "connective", markers=["still"], rare=0)["connective"]["train"]
    assert {example.label for example in train} == {"still"}


def test_building_is_seeded_and_blind_to_the_container(texts, tmp_path):
    first = read_path(write_jsonl(dict(sorted(texts.items()))))
    (tmp_path / "docs").mkdir()
    for name, sentences in texts.items():
        (tmp_path / "docs" / f"{name}.txt").write_bytes("\r\n".join(sentences).encode("utf-16"))
    assert read_path("docs") == first
    assert read_path("docs", "ordering")["ordering"] == first["ordering"]
    assert read_path("docs", seed=1)["nsp"] != first["nsp"]
    few = read_path("docs", max_examples=20)
    assert set(map(tuple, sizes(few).values())) == {(20, 20, 20)}
    assert set(Counter(len(example.context) for example in few["nsp"]["dev"]).values()) == {5}


def test_what_is_left_out_is_counted(texts, capsys):
    texts |= {"copy": texts["d1"], "empty": [" "], "blank": ["___ __"]}
    read_path(write_jsonl(texts), "nsp")
    said = capsys.readouterr().err
    short = sum(len(texts[f"d{n}"]) < 3 for n in range(120))
    for line in ("1 document with the same text", "1 document without text", "1 document blanked"):
        assert f"Skipped {line}" in said
    assert f"Left {short} documents out of nsp" in said


def test_too_little_text_or_a_bad_line_adds_nothing(texts, tmp_path):
    with pytest.raises(DprobeError, match="too little running text"):
        add_data("raw", write_jsonl({"d": ["One sentence."]}))
    with Path(write_jsonl(texts)).open("a") as file:
        file.write('{"text": 3}\n')
    with pytest.raises(DprobeError, match='line 121: "text" must be text'):
        add_data("raw", "docs.jsonl", lang="en")
    assert not list(tmp_path.glob("cache/datasets/*"))


@pytest.mark.slow
def test_memory_does_not_follow_the_size_of_the_text(monkeypatch):
    monkeypatch.setattr(decoding, "_SAMPLE_BYTES", 2**14)
    monkeypatch.setattr("discourse_probe.management.datasets._LARGEST_CHECKED", 0)
    monkeypatch.setattr(SentenceSplitter, "__init__", lambda *_: None)
    monkeypatch.setattr(SentenceSplitter, "__call__", lambda _, text: text.split("|"))
    peaks, sizes = [], []
    for documents in (30, 300, 900):  # the first takes the imports
        write_jsonl({d: [f"{d} {n} {'word ' * 200}|" for n in range(12)] for d in range(documents)})
        tracemalloc.start()
        add_data("raw", "docs.jsonl", lang="en", task="ordering", replace=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        sizes.append(Path("docs.jsonl").stat().st_size)
    assert peaks[2] - peaks[1] < (sizes[2] - sizes[1]) / 5


@pytest.mark.parametrize(
    ("lang", "sentences"),
    [
        ("en", ["Dr. Lee paid $3.50.", "“Why?” she asked.", "(Nobody knew.)", '"Go!"', "It ended."]),
        ("en", ["He left .", '" Why ? " she asked .', '" No idea . "', "It ended ."]),
        ("de", ["Das war 2003.", "Am 3. Mai kam er z.B. spät.", "„Gut.“", "»Wer?«", "Ende."]),
        ("es", ["Llegó tarde.", "¿Por qué?", "¡No sé!", "«Vete», dijo.", "Fin."]),
        ("zh", ["增长了3.5个点。", "“真的吗？”", "（是的。）", "好！"]),
    ],
)
def test_sentences_keep_their_opening_marks(lang, sentences):
    assert SentenceSplitter(lang)(("" if lang == "zh" else " ").join(sentences)) == sentences


def test_a_line_break_ends_a_sentence_unless_the_text_is_wrapped():
    split = SentenceSplitter("de")
    assert split("Ein Titel\nEr kam.\nSie ging.") == ["Ein Titel", "Er kam.", "Sie ging."]
    wrapped = "Ein Titel\n\nEr sah die\nKatze und den\nHund. Sie ging\nfort."
    assert split(wrapped) == ["Ein Titel", "Er sah die Katze und den Hund.", "Sie ging fort."]


@pytest.mark.parametrize("width", [50, 1000])
def test_a_heading_is_no_part_of_the_next_sentence(width):
    sentences = []
    for day in ("Monday", "Tuesday", "Friday"):
        voyage = f"On {day} the Blue Boat left Port Anne for North Cape with Captain Holm and all of his crew on board."
        sentences += [f"The news of {day}", voyage]
    text = "\n".join(textwrap.fill(sentence, width) for sentence in sentences)
    assert SentenceSplitter("en")(text) == sentences


@pytest.mark.parametrize("width", [60, 120])
def test_wrapping_at_any_width_and_with_one_long_line(width):
    sentences = [f"On day {n} the Blue Boat left Port Anne for North Cape." for n in range(40)]
    text = textwrap.fill(" ".join(sentences), width) + "\nSee " + "x" * 300 + ".\nEnd."
    assert SentenceSplitter("en")(text)[:40] == sentences


def test_a_text_of_over_a_million_characters():
    assert len(SentenceSplitter("en")(("A " + "long" * 250 + " word. ") * 1100)) == 1100


def test_a_spacy_model_that_the_user_names(tmp_path):
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer", config={"punct_chars": [";"]})
    nlp.to_disk(tmp_path / "model")
    assert SentenceSplitter("en", "model")("One. Two; Three") == ["One. Two;", "Three"]
    with pytest.raises(DprobeError, match="python -m spacy download xx_absent"):
        SentenceSplitter("en", "xx_absent")


@pytest.mark.parametrize(
    ("lang", "sentence", "expected"),
    [
        ("en", "But we went out anyway.", ("It was very cold", "We went out anyway", "but")),
        (
            "en",
            "If it costs 1,000 euros, we stay at home.",
            ("We stay at home", "It costs 1,000 euros", "if"),
        ),
        (
            "en",
            "We stayed at home because it was raining.",
            ("We stayed at home", "It was raining", "because"),
        ),
        ("en", "We stayed at home because of the heavy rain.", None),
        ("en", "We bought some salt and pepper for the soup.", None),
        ("en", "Butter is made from cream.", None),
        (
            "de",
            "Wir blieben zu Hause, weil es stark regnete.",
            ("Wir blieben zu Hause", "Es stark regnete", "weil"),
        ),
        ("es", "Sin embargo, salimos de la casa.", ("It was very cold", "Salimos de la casa", "sin embargo")),
        ("zh", "今天下雨了，但是我们还要出门。", ("今天下雨了", "我们还要出门", "但是")),
    ],
)
def test_markers(lang, sentence, expected):
    assert MarkerFinder(lang, None).find("It was very cold.", sentence) == expected


@pytest.mark.parametrize(
    ("lang", "name"), [("en", "src.eng"), ("de", "ref.deu"), ("es", "ref.spa"), ("zh", "ref.zho-CN")]
)
def test_real_news_in_four_languages(lang, name, mirror):
    [folder] = mirror.glob("MicrosoftTranslator/NTREX/*")
    lines = (folder / f"NTREX-128/newstest2019-{name}.txt").read_text(encoding="utf-8").splitlines()
    texts = defaultdict(list)
    for doc, line in zip((folder / "DOCUMENT_IDS.tsv").read_text().split(), lines, strict=True):
        texts[doc].append(" ".join(line.split()))
    split, joint = SentenceSplitter(lang), "" if lang == "zh" else " "
    split_sentences = {
        sentence for document in texts.values() for sentence in split(joint.join(document[1:]))
    }
    bodies = {sentence for document in texts.values() for sentence in document[1:]}
    assert len(split_sentences & bodies) > 0.8 * len(bodies)
    added = add_data("news", write_jsonl(texts))
    assert [(record["task"], record["lang"]) for record in added] == [
        (t, lang) for t in ("nsp", "ordering", "connective")
    ]
    assert all(record["train"] > 200 for record in added)
    assert not any(shared["documents"] for summary in show_data("news") for shared in summary.shared)


def test_real_german_documents_in_a_table_and_wrapped_in_files(mirror):
    lines = next(mirror.glob("tblock/10kGNAD/*/test.csv")).read_bytes().splitlines(keepends=True)
    Path("news.csv").write_bytes(b"".join(lines[:60]))
    assert add_data("news", "news.csv", column="text=2", task="nsp")[0]["train"] > 300
    examples = read_path(next(mirror.glob("PeterBourgonje/*/*/primary-data")), "ordering")["ordering"]
    sentences = {sentence for part in examples.values() for example in part for sentence in example.sentences}
    assert any(
        s.startswith("Auf Grund der dramatischen Kassenlage") and s.endswith("entscheiden.")
        for s in sentences
    )
