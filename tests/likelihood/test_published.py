"""Real models through the command, against the figures that their papers' authors published."""

import csv
import json
import math
from pathlib import Path

import pytest
from tokenizers.decoders import ByteLevel

GPT2 = "openai-community/gpt2"


def published(mirror, pattern, delimiter=","):
    with next(mirror.glob(pattern)).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


@pytest.fixture
def surprisal(dprobe):
    def run(model, rows, *flags):
        Path("rows.json").write_text(json.dumps(rows))
        outcome = dprobe("surprisal", "--model", model, "rows.json", "--json", *flags)
        assert outcome.exit_code == 0, outcome.stderr
        return json.loads(outcome.stdout)

    return run


@pytest.mark.parametrize(("corpus", "texts"), [("provo", 55), ("natural_stories", 2)])
def test_pimentel_and_meister(corpus, texts, mirror, surprisal):
    rows = published(mirror, f"tpimentelms/*/*/checkpoints/rt/*/suprisal-{corpus}-gpt2-small.tsv", "\t")
    # The first 780 words of a story lie within the first window.
    rows = [row for row in rows if int(row["text_id"]) < texts and int(row["word_id"]) < 780]
    for row in rows:  # the files spell words as GPT-2's vocabulary does, with a character for each byte
        row["word"] = ByteLevel().decode([row["word"]])
    table = surprisal(GPT2, rows, "--column", "doc=text_id")
    assert len(table) > 1500
    for row in table:
        tolerance = 0.001 if row["context_tokens"] else 0.003
        assert row["surprisal"] == pytest.approx(float(row["surprisal_input"]), abs=tolerance), row
        assert row["surprisal_plain"] == pytest.approx(float(row["surprisal_buggy"]), abs=0.001), row


def test_lieder(mirror, surprisal):
    rows = []
    for row in published(mirror, "xiaomeng-zhu/LIEDER/*/results/base/base_gpt2_summed.csv"):
        context, target = row["sent"].split(". ")
        rows.append({"context": f"{context}.", "target": target, "p": float(row["continuation_prob"])})
    table = surprisal(GPT2, rows, "--no-bos")
    assert len(table) == 576
    for row in table:
        assert row["surprisal_plain"] == pytest.approx(-math.log(row["p"]), abs=0.001), row


@pytest.mark.parametrize(
    ("model", "scores", "opening"),
    [("bert-base-uncased", "score_bert", ""), ("roberta-base", "score_roberta", " ")],
)
def test_davis_and_van_schijndel(model, scores, opening, mirror, surprisal):
    rows = []
    for row in published(mirror, "forrestdavis/ImplicitCausality/*/results/IC_mismatch_EN.csv")[::97]:
        before, rest = row["sent"].lower().split(" because ")
        pronoun, after = rest.split(" ", 1)
        rows.append(
            {"context": f"{opening}{before} because", "target": pronoun, "after": after, "p": row[scores]}
        )
    for row in surprisal(model, rows):
        assert math.exp(-row["surprisal"]) == pytest.approx(float(row["p"]), abs=0.0001), row


def test_lieder_comparisons(mirror, dprobe):
    dprobe("data", "fetch", "lieder")
    assert (
        "In all, 632 of 816 comparisons hold"
        in dprobe("score", "--model", GPT2, "--data=lieder", "--no-bos").stdout
    )
    ours = {
        (row["item"], row["expectation"]): row["holds"]
        for row in json.loads(dprobe("errors", "--all", "--json").stdout)
    }
    rows = published(mirror, "xiaomeng-zhu/LIEDER/*/results/base/base_gpt2_accuracy_ref.csv")
    assert ours == {(f"{row['id']}_{row['sent_type']}", row["type"]): row["correct"] == "1" for row in rows}
