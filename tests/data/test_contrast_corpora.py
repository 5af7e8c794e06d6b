"""The public contrasts, against their authors' own results. No model runs."""

import csv
import math
from collections import Counter
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.likelihood.requests import running_text
from discourse_probe.store.added_datasets import AddedDatasets


def fetched(name):
    dp.fetch_data(name)
    return AddedDatasets(Path("cache")).load(name, "contrast").splits["test"]


def published(mirror, pattern):
    with next(mirror.glob(pattern)).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def sentence(condition):
    return running_text(condition.texts)[0]


def test_lieder_gives_the_authors_verdict_on_every_comparison(mirror):
    results = published(mirror, "xiaomeng-zhu/LIEDER/*/results/base/base_gpt2_summed.csv")
    logprobs = {row["sent"]: math.log(float(row["continuation_prob"])) for row in results}
    items = fetched("lieder")
    assert (len(items), len({item.doc for item in items})) == (48, 16)
    assert Counter(sentence(row) for item in items for row in item.conditions) == Counter(list(logprobs))
    verdicts = {}
    for item in items:
        for text, expectation in item.testable_expectations().items():
            terms = {term: logprobs[sentence(item.condition(term.condition))] for term in expectation.terms}
            verdicts[item.doc, item.attributes["sent_type"], text] = expectation.margin(terms) > 0
    theirs = published(mirror, "xiaomeng-zhu/LIEDER/*/results/base/base_gpt2_accuracy_ref.csv")
    assert verdicts == {(row["id"], row["sent_type"], row["type"]): row["correct"] == "1" for row in theirs}
    assert (sum(verdicts.values()), len(verdicts)) == (632, 816)


@pytest.mark.parametrize("name", ["implicit-causality", "implicit-causality-cased"])
def test_implicit_causality_has_the_authors_sentences_referents_and_norms(name, mirror):
    theirs = {}
    for row in published(mirror, "forrestdavis/ImplicitCausality/*/results/IC_mismatch_EN.csv"):
        if row["bias"] != "0":
            theirs[row["sent"] if name.endswith("cased") else f" {row['sent'].lower()}"] = row
    items = fetched(name)
    assert (len(items), len({item.doc for item in items})) == (6832, 244)
    for item in items:
        congruent, incongruent = item.condition("congruent"), item.condition("incongruent")
        row, other = theirs.pop(sentence(congruent)), theirs.pop(sentence(incongruent))
        is_subject = row["isHigh "] == "1"
        assert is_subject == (int(row["bias"]) > 0) == (other["isHigh "] == "0")
        assert dict(congruent.columns)["referent"] == ("subject" if is_subject else "object")
        assert congruent.rating - incongruent.rating == abs(int(row["bias"]))
        assert item.condition("subject").rating - item.condition("object").rating == int(row["bias"])
        assert item.condition("subject").texts == (congruent if is_subject else incongruent).texts
        assert congruent.texts[item.regions.index(item.target)] == {"m": "he", "f": "she"}[row["gender"]]
    assert not theirs


def test_blimp_has_its_two_pinned_paradigms(mirror, capsys):
    items = fetched("blimp")
    paradigms = Counter(item.attributes["UID"] for item in items)
    assert paradigms == {f"irregular_past_participle_{kind}": 1000 for kind in ("adjectives", "verbs")}
    assert items[0].condition("bad").texts == ("The hid offspring aren't confident.",)
    assert "Warning" not in capsys.readouterr().err


def test_syntaxgyms_suites_can_be_tested_on_every_item(mirror):
    [summary] = dp.show_data(next(mirror.glob("cpllab/*/*/test_suites/json")))
    assert summary.attributes["suite"] == {
        "cleft": 40,
        "npz_ambig": 24,
        "number_prep": 19,
        "subordination": 23,
    }
    assert list(summary.expectations.values()) == [40, 24, 19, 23]
