"""The table that ``surprisal`` gives, and its cache."""

import csv
import json
import math
from pathlib import Path

import pandas as pd
import pytest

import discourse_probe as dp
from discourse_probe.likelihood.requests import running_text
from discourse_probe.likelihood.scorer import Scorer

TEXT = 'It rained, so "nobody" left.'


@pytest.fixture
def gpt2(language_model):
    return language_model("gpt2")[0]


def column(table, name="surprisal"):
    return [row[name] for row in table]


@pytest.mark.parametrize(
    ("regions", "text"),
    [
        (["", "It rained", ", so", "we left", "."], "It rained, so we left."),
        (["Q:\n", "yes ", "and", ".5"], "Q:\nyes and .5"),
        (["今天", "下雨", "。"], "今天下雨。"),
        (["The", "word", "猫", "means", "cat", "."], "The word 猫 means cat."),
        (["我们", "在", "New", "York", "工作", "，", "很", "忙"], "我们在New York工作，很忙"),
    ],
)
def test_regions_are_joined_as_text_is_written(regions, text):
    joined, ends = running_text(regions)
    assert joined == text
    assert all(joined[:end].endswith(region.strip()) for region, end in zip(regions, ends, strict=True))


def test_the_three_kinds_of_table_agree(gpt2):
    words = TEXT.split()
    by_text = dp.surprisal(gpt2, [{"id": 7, "text": TEXT}])
    assert list(by_text[0]) == ["id", "text", "word", "surprisal", "surprisal_plain", "context_tokens"]
    assert column(by_text, "word") == words
    interleaved = [{"doc": doc, "word": word} for word in words for doc in (2, 1)]
    by_word = dp.surprisal(gpt2, interleaved)
    assert column(by_word, "doc") == column(interleaved, "doc")
    assert "surprisal" not in interleaved[0]
    by_target = dp.surprisal(
        gpt2, [{"context": " ".join(words[:at]), "target": words[at]} for at in range(5)]
    )
    for name in ("surprisal", "surprisal_plain", "context_tokens"):
        assert column(by_word[::2], name) == column(by_text, name)
        assert column(by_target, name) == pytest.approx(column(by_text, name), abs=1e-4)
    in_bits = column(dp.surprisal(gpt2, [TEXT], bits=True))
    assert in_bits == pytest.approx([nats / math.log(2) for nats in column(by_text)])


@pytest.mark.parametrize("family", ["gpt2", "llama", "roberta"])
def test_words_add_up_to_their_text_whatever_the_spaces(family, language_model):
    folder, text = language_model(family)[0], " It  rained.\n\n(Éric) left\t😀 now \n"
    if family == "llama":  # its tiny vocabulary has no bytes to fall back on
        text = " It  rained.  now "
    words, [whole] = dp.surprisal(folder, [text]), dp.surprisal(folder, [{"target": text}])
    for name in ("surprisal", "surprisal_plain"):
        assert sum(column(words, name)) == pytest.approx(whole[name])


def test_without_a_start_token_the_first_word_has_no_surprisal(gpt2, capsys):
    assert [value is None for value in column(dp.surprisal(gpt2, ["a b c"], no_bos=True))] == [
        True,
        False,
        False,
    ]
    assert "Left 1 row without a surprisal" in capsys.readouterr().err


def test_a_context_that_r_wrote_as_missing_is_empty(gpt2):
    Path("items.csv").write_text('"context","target","after"\nNA,"It rained",NA\n"","It rained",""\n')
    missing, empty = dp.surprisal(gpt2, "items.csv")
    assert missing == {**empty, "context": "NA", "after": "NA"}


def test_the_command_keeps_the_users_cells(gpt2, dprobe):
    Path("words.tsv").write_text('item\tword\tz\tsurprisal\n01\t"It\t-0.5\t1\n01\t-\t+2\t\n01\tNA\t\t3\n')
    command = ["surprisal", "--model", gpt2, "words.tsv", "--column", "doc=item"]
    printed = json.loads(dprobe(*command, "--out", "out.csv", "--json").stdout)
    written = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert list(written[0])[:5] == ["item", "word", "z", "surprisal_input", "surprisal"]
    cells = [list(row.values())[:4] for row in written]
    assert cells == [["01", '"It', "-0.5", "1"], ["01", "-", "+2", ""], ["01", "NA", "", "3"]]
    assert list(map(float, column(written))) == column(printed)
    assert dprobe(*command).stdout == Path("out.csv").read_text()
    assert "is the input" in dprobe(*command, "--out", "words.tsv").stderr


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], {}, "no rows"),
        ([{"sentence": "a"}], {}, "They have: sentence"),
        ([{"sentence": "a"}], {"column": "text=sentense"}, "Did you mean 'sentence'"),
        ([{"doc": 1, "word": "a"}, {"doc": 1, "word": None}], {}, "Row 2 has no word"),
        (["a"], {"chat": True}, "--chat needs rows with a context"),
        (["a"], {"pll": "word"}, "--pll is for masked models"),
        (["a"], {"precision": "int8"}, "too coarse"),
        (["a"], {"max_tokens": 5000}, "from 8 to 1024"),
    ],
)
def test_mistakes_are_explained(rows, options, message, gpt2):
    with pytest.raises(dp.DprobeError, match=message):
        dp.surprisal(gpt2, rows, **options)


def test_only_what_the_cache_lacks_is_computed(gpt2, monkeypatch):
    computed, compute = [], Scorer._compute
    monkeypatch.setattr(
        Scorer,
        "_compute",
        lambda self, texts, *rest: computed.append(len(texts)) or compute(self, texts, *rest),
    )
    first = dp.surprisal(gpt2, ["a b", "c d", "a b"])
    assert dp.surprisal(gpt2, ["a b", "c d", "a b"], jobs=1) == first
    dp.surprisal(gpt2, ["c d", "e f"])
    assert computed == [2, 1]
    for options in ({"no_bos": True}, {"max_tokens": 8}, {"precision": "bf16"}):
        dp.surprisal(gpt2, ["a b"], **options)
    assert computed == [2, 1, 1, 1, 1]


def test_the_cache_commands_know_log_probabilities(gpt2, dprobe):
    table = dp.surprisal(f"mine={gpt2}", [TEXT])
    [record] = dp.list_cache()
    assert (record["model"], record["status"]) == ("mine", "log-probabilities")
    assert "log-probabilities" in dprobe("cache", "list").stdout
    assert dp.verify_cache() == dp.list_cache(model="other") == dp.remove_cached(unused=True) == []
    [path] = Path(record["folder"]).iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    assert column(dp.verify_cache(model="mine"), "path") == [str(path)]
    assert dp.surprisal(f"mine={gpt2}", [TEXT]) == table
    assert dp.verify_cache() == []
    assert dprobe("cache", "rm", "--model", "mine", "--yes").exit_code == 0
    assert not path.parent.exists()


@pytest.mark.parametrize("family", ["bert", "t5"])
def test_a_word_with_the_unknown_token_has_no_surprisal(family, language_model, capsys):
    folder, _, tokenizer = language_model(family)
    assert tokenizer.unk_token_id in tokenizer("😀")["input_ids"]
    for _ in ("computed", "cached"):
        table = dp.surprisal(folder, ["it 😀 was"])
        assert [value is None for value in column(table, "surprisal_plain")] == [False, True, False]
        assert "Left 1 row without a surprisal" in capsys.readouterr().err


def test_a_text_that_spells_a_special_token_is_pointed_out(language_model, capsys):
    folder, _, tokenizer = language_model("gpt2")
    for _ in ("computed", "cached"):
        assert None not in column(dp.surprisal(folder, [f"it {tokenizer.eos_token} was"]))
        assert f"spell {tokenizer.eos_token}" in capsys.readouterr().err
    dp.surprisal(folder, ["it was"])
    assert "spell" not in capsys.readouterr().err


def test_of_two_columns_that_differ_in_case_the_exact_one_is_read(gpt2):
    assert column(dp.surprisal(gpt2, [{"text": "a b", "Text": "first"}]), "word") == ["a", "b"]


def test_spaces_around_its_name_do_not_part_a_document(gpt2):
    table = dp.surprisal(gpt2, [{"doc": " 1 ", "word": "a"}, {"doc": "1", "word": "b"}])
    assert column(table, "context_tokens") == [0, 1]


def test_a_data_frames_named_index_is_kept(gpt2):
    frame = pd.DataFrame({"item": [5], "text": ["It rained."]}).set_index("item")
    assert {row["item"] for row in dp.surprisal(gpt2, frame)} == {5}
