"""``score`` on contrasts, against plain transformers and SciPy."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

import discourse_probe as dp
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.likelihood.stretches import Stretch
from discourse_probe.store.logprobs import TokenScores
from tests.likelihood.test_score import WORDS, causal_logprobs

ITEMS = 24


def write_items():
    """Conditions a and b have other targets after one context, and c has a's target after another. Two items lack c."""
    draw, rows = random.Random(0), []
    for item in range(ITEMS):
        context, other, first, second = (" ".join(draw.sample(WORDS, size)) for size in (3, 4, 1, 2))
        texts = {"a": (context, first), "b": (context, second), "c": (other, first)}
        for condition in "abc" if item > 1 else "ab":
            fields = dict(zip(("lead", "end"), texts[condition], strict=True), rating=draw.randint(1, 7))
            rows.append(
                {"item": item, "condition": condition, **fields, "doc": item // 2, "kind": "xy"[item % 2]}
            )
    with open("items.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return {(row["item"], row["condition"]): row for row in rows}


def score(folder, **keywords):
    return dp.score(folder, data="items.csv", regions="lead,end", target="end", **keywords)


def differences(result):
    return [answer["difference"] for answer in result.predictions()]


def forbid_the_model(monkeypatch):
    monkeypatch.setattr(Scorer, "_compute", lambda *_: pytest.fail("the model ran again"))


def test_each_expectation_has_its_share_difference_correlation_and_baselines(language_model, monkeypatch):
    (folder, model, tokenizer), rows = language_model("gpt2"), write_items()

    def logprob(item, condition, how="sum", layer=None):
        row = rows[item, condition]
        tokens = causal_logprobs(model, tokenizer, row["lead"], row["end"], layer)
        alone = causal_logprobs(model, tokenizer, "", row["end"]).sum()
        return {"sum": tokens.sum(), "mean": tokens.mean(), "pmi": tokens.sum() - alone, "alone": alone}[
            how
        ].item()

    def margins(*how):
        return np.array([logprob(item, "a", *how) - logprob(item, "b", *how) for item in range(ITEMS)])

    [pair] = score(folder, expect="a>b", by="kind")
    expected = margins()
    assert differences(pair) == pytest.approx(expected, abs=1e-4)
    assert (pair.expectation, pair.test, pair.dev) == ("a>b", np.mean(expected > 0), None)
    assert pair.by["kind"]["x"]["test"] == np.mean(expected[::2] > 0)
    assert pair.baselines["no_context"]["test"] == np.mean(margins("alone") > 0)
    by_doc = expected.reshape(-1, 2).mean(axis=1)
    interval = stats.ttest_1samp(by_doc, 0).confidence_interval()
    assert pair.contrast["intervals"]["difference"] == pytest.approx(list(interval), abs=1e-4)
    rated = np.array([rows[item, "a"]["rating"] - rows[item, "b"]["rating"] for item in range(ITEMS)])
    r, docs = stats.pearsonr(expected, rated).statistic, np.arange(ITEMS) // 2
    assert pair.contrast["rating_r"] == pytest.approx(r, abs=1e-4)
    without = np.arctanh(
        [stats.pearsonr(expected[docs != doc], rated[docs != doc]).statistic for doc in range(12)]
    )
    margin = stats.t.ppf(0.975, 11) * np.sqrt(11 * np.mean((without - np.arctanh(r)) ** 2))
    assert pair.contrast["intervals"]["rating_r"] == pytest.approx(
        np.tanh(np.arctanh(r) + np.array([-margin, margin])), abs=1e-3
    )

    with monkeypatch.context() as patch:
        forbid_the_model(patch)
        for how in ("mean", "pmi"):
            [result] = score(folder, expect="a>b", normalize=how)
            assert differences(result) == pytest.approx(margins(how), abs=1e-4)
        assert set(result.baselines) == {"chance"}
        same_target, both, tie = score(folder, expect=["a>c", "a>b & a>c", "a>a"], where="kind=x")
    assert differences(same_target) == pytest.approx(
        [logprob(item, "a") - logprob(item, "c") for item in range(2, ITEMS, 2)], abs=1e-4
    )
    assert "It skips 1 item, for want of a condition or region." in same_target.notes
    assert same_target.baselines["no_context"]["test"] == 0.5
    assert differences(both) == pytest.approx(np.minimum(expected[2::2], differences(same_target)), abs=1e-4)
    assert both.baselines["chance"]["test"] == pytest.approx(1 / 3, abs=1e-5)
    assert both.baselines["no_context"]["test"] == pytest.approx(np.mean(margins("alone")[2::2] > 0) / 2)
    assert (tie.test, tie.contrast["ties"], tie.contrast["verdict"]) == (0, ITEMS // 2, "not shown")

    lens, output = score(folder, expect="a>b", layers=1)
    assert differences(lens) == pytest.approx(margins("sum", 1), abs=1e-4)
    assert (lens.best, output.best, output.id) == (False, True, pair.id)
    report = dp.report(expectation="a>b", where="none", normalize="sum")
    assert [figure["section"] for figure in report.figures] == ["Contrasts", "Contrasts by layer"]
    [axes] = dp.plot([lens, output]).axes
    assert [line.get_xdata()[0] for line in axes.lines] == [pair.test, pair.baselines["no_context"]["test"]]


@pytest.mark.parametrize(("family", "chat"), [("roberta", False), ("t5", True)])
def test_a_target_has_the_log_probability_that_surprisal_gives_it(family, chat, language_model):
    folder, shared = language_model(family)[0], {"context": "it rained so", "after": "in the house."}
    [result] = dp.score(folder, data=[{**shared, "good": "we stayed", "bad": "nobody"}], chat=chat)
    rows = [{**shared, "target": target} for target in ("we stayed", "nobody")]
    surprisals = [row["surprisal_plain"] for row in dp.surprisal(folder, rows, chat=chat, cache="other")]
    assert [-logprob for logprob in result.predictions()[0]["logprobs"].values()] == pytest.approx(surprisals)


def test_an_expectation_of_other_conditions_runs_no_causal_model(language_model, monkeypatch):
    folder = language_model("gpt2")[0]
    rows = [{"item": 1, "condition": word, "context": f"{word} and", "target": word} for word in WORDS[:3]]
    dp.score(folder, data=rows, expect="it>rained")
    forbid_the_model(monkeypatch)
    assert "no_context" in dp.score(folder, data=rows, expect="it>so")[0].baselines


def write_suite(name, conditions, formulas):
    items = []
    for number, noun in enumerate(["house", "rain", "nobody"], 1):
        listed = []
        for condition, texts in conditions.items():
            regions = [
                {"region_number": at, "content": text.format(noun)} for at, text in enumerate(texts, 1)
            ]
            listed.append({"condition_name": condition, "regions": regions})
        items.append({"item_number": number, "conditions": listed})
    names = {str(number): f"r{number}" for number in range(1, len(texts) + 1)}
    suite = {"meta": {"name": name}, "region_meta": names, "predictions": formulas, "items": items}
    Path("gym").mkdir(exist_ok=True)
    Path(f"gym/{name}.json").write_text(json.dumps(suite))


@torch.no_grad()
def plain_regions(model, tokenizer, texts, is_causal):
    """Each region's log-probability, by one plain pass or by one for each masked token."""
    text, ends = "", []
    for region in texts:
        text += f" {region}" if text and region[:1].isalpha() else region
        ends.append(len(text))
    encoded = tokenizer(text, return_offsets_mapping=True, add_special_tokens=not is_causal)
    ids, sums = encoded.input_ids, [0.0] * len(texts)
    for place, (start, end) in enumerate(encoded.offset_mapping):
        if is_causal:
            logits = model.eval()(torch.tensor([[model.config.bos_token_id, *ids]])).logits[0, place]
        elif 0 < place < len(ids) - 1:
            masked = [*ids[:place], tokenizer.mask_token_id, *ids[place + 1 :]]
            logits = model.eval()(torch.tensor([masked])).logits[0, place]
        else:
            continue
        region = next(index for index, border in enumerate(ends) if border >= max(end, start + 1))
        sums[region] += logits.log_softmax(-1)[ids[place]].item()
    return sums


@pytest.mark.parametrize("family", ["gpt2", "roberta"])
def test_numbered_regions_share_out_a_texts_tokens(family, language_model, monkeypatch):
    folder, model, tokenizer = language_model(family)
    conditions = {"a": ["the {}", "", "stayed", ".", ".."], "b": ["the {}", ",", "left", ".", "so"]}
    parts = "+".join(f"({region};%a%)" for region in range(1, 6))
    write_suite(
        "one", conditions, ["(2;%a%)+(3;%a%) < (2;%b%)+(3;%b%)", f"{parts} = (*;%a%)", "(1;%a%) < (1;%b%)"]
    )
    scored, compute = [], Scorer._compute
    monkeypatch.setattr(
        Scorer, "_compute", lambda self, lacking: scored.extend(lacking) or compute(self, lacking)
    )
    middle, total, opening = dp.score(folder, data="gym", pll=None if family == "gpt2" else "original")
    for noun, answer in zip(["house", "rain", "nobody"], middle.predictions(), strict=True):
        for name, texts in conditions.items():
            plain = plain_regions(model, tokenizer, [text.format(noun) for text in texts], family == "gpt2")
            assert [answer["logprobs"][f"({at};%{name}%)"] for at in (2, 3)] == pytest.approx(
                plain[1:3], abs=1e-4
            )
        assert answer["logprobs"]["(2;%a%)"] == 0
    assert total.test == 1
    if family == "gpt2":
        assert opening.contrast["ties"] == 3
        assert len({passage.text for passage in scored}) == len(scored)


def test_a_token_that_straddles_two_regions_counts_once():
    def tokens(ends, logprobs):
        return TokenScores(ends, logprobs, [], [])

    stop, bracket = Stretch("Go.) On", 2, 3, is_target=False), Stretch("Go.) On", 3, 4, is_target=False)
    whole, straddling = tokens([2, 4, 7], [-1, -2, -4]), tokens([4], [-2])
    assert (stop.logprobs(whole, True), bracket.logprobs(whole, True)) == ([], [-2])
    assert (stop.logprobs(straddling, False), bracket.logprobs(straddling, False)) == ([], [-2])


def test_whole_sentences_have_no_context_to_remove(language_model):
    folder, model, tokenizer = language_model("gpt2")
    rows = [{"good": f"{word} left", "bad": f"so {word}"} for word in WORDS[:2]]
    [result] = dp.score(folder, data=rows)
    expected = [
        [causal_logprobs(model, tokenizer, "", text).sum().item() for text in row.values()] for row in rows
    ]
    assert differences(result) == pytest.approx([good - bad for good, bad in expected], abs=1e-4)
    assert set(result.baselines) == {"chance"}
    assert not any("surface" in note or "favours short" in note for note in result.notes)
    assert any(
        "In 2 items the compared texts differ in their first word" in note
        for note in dp.score(folder, data=rows, no_bos=True)[0].notes
    )
    with pytest.raises(dp.DprobeError, match="pmi needs a context"):
        dp.score(folder, data=rows, normalize="pmi")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "has no expectation.*such as a, b, c"),
        ({"expect": "a>d"}, "no condition .d."),
        ({"expect": "a>c", "where": "doc=0"}, "a>c skips 2 items.*all that are left"),
        ({"expect": "a>b", "normalize": ["sum", "mean"]}, "no dev split to choose"),
    ],
)
def test_what_cannot_be_asked_has_one_message(keywords, message, language_model, monkeypatch):
    write_items()
    forbid_the_model(monkeypatch)
    with pytest.raises(dp.DprobeError, match=message):
        score(language_model("gpt2")[0], **keywords)


def test_results_are_compared_listed_reported_and_pinned(language_model, dprobe):
    rows, models = write_items(), [f"{name}={language_model(name)[0]}" for name in ("gpt2", "llama")]
    results = score(models, expect=["a>b", "a>c"])
    by_name = {(result.model, result.expectation): result for result in results}
    holding = sum(result.contrast["holds"] for result in results[:2])
    flags = ["--data=items.csv", "--expect=a>b", "--expect=a>c", "--model", models[0]]
    assert f"In all, {holding} of 46 comparisons hold" in dprobe("score", *flags).stdout
    assert [record["expectation"] for record in json.loads(dprobe("score", *flags, "--json").stdout)] == [
        "a>b",
        "a>c",
    ]
    assert {result.gain["p"] for result in dp.load_results()} == {result.gain["p"] for result in results}
    assert results.to_pandas()["difference_low"][0] == results[0].contrast["intervals"]["difference"][0]

    for comparison in dp.compare(model=["gpt2", "llama"]):
        first, second = (by_name[model, comparison.expectation].test for model in ("gpt2", "llama"))
        assert comparison.difference == pytest.approx(first - second)
    assert "a>b" not in dprobe("compare", "--model=gpt2", "--model=llama", "--expect=a>c").stdout

    assert len(dp.list_errors(model="gpt2")) == 46 - holding
    listed = dp.list_errors(model="gpt2", expectation="a>c", all_examples=True)
    assert [row["difference"] for row in listed] == differences(by_name["gpt2", "a>c"])
    assert listed[0]["text_2"] == "{lead} {end}".format(**rows[2, "c"])
    assert listed[0]["difference"] == pytest.approx(listed[0]["logprob_1"] - listed[0]["logprob_2"])
    differing = dp.list_errors(model=["gpt2", "llama"])
    assert differing
    assert all(row["first_holds"] != row["second_holds"] for row in differing)
    assert differing[0]["text_1"] in dprobe("errors", "--model=gpt2", "--model=llama").stdout

    report = dp.report(by="kind", examples=1)
    assert f"In all, {holding} of 46 comparisons hold" in report.page.read_text()
    assert [figure["section"] for figure in report.figures] == ["Contrasts", "By kind"]
    with open(report.tables[0]["files"][0]) as file:
        for row in csv.DictReader(file):
            result = by_name[row["model"], row["expectation"]]
            assert (float(row["share"]), float(row["p_corrected"])) == pytest.approx(
                (result.test, result.gain["p"])
            )
    assert "(24 items in 12 groups, 2 expectations)" in " ".join(report.methods.read_text().split())
    again = dp.run(report.study, out="again")
    assert {result.path for result in again.results} == {str(Path(result.path)) for result in results}

    assert [record["status"] for record in dp.remove_cached(data="items.csv")] == ["examples"]
    assert not list(Path("cache/snapshots").glob("*.jsonl"))


def test_a_suites_own_formulas_are_counted_by_item_and_not_pinned(language_model, dprobe, no_exhibits):
    conditions, formulas = (
        {"a": ["the {}", "left"], "b": ["a {}", "left"]},
        ["(2;%a%) < (2;%b%)", "(1;%a%) < (1;%b%)"],
    )
    write_suite("one", conditions, formulas)
    write_suite("two", {"a": ["no {}", "stayed"], "b": ["in {}", "stayed"]}, formulas[:1])
    folder = language_model("gpt2")[0]
    shared, further = dp.score(folder, data="gym")
    holds = np.array([answer["holds"] for answer in shared.predictions()])
    holds[:3] *= [answer["holds"] for answer in further.predictions()]
    printed = dprobe("score", "--model", folder, "--data=gym").stdout
    assert f"All their predictions hold on {holds.sum()} of 6 items" in printed
    assert ["two", f"{holds[3:].sum()}/3"] in [line.split()[:2] for line in printed.splitlines()]
    assert "expect" not in dp.report().study.read_text()


def test_an_expectation_is_one_however_it_is_spaced(language_model):
    folder, _ = language_model("gpt2")[0], write_items()
    [result] = score(folder, expect=["a > b", "a>b"])
    assert (result.expectation, result.contrast["family"]) == ("a>b", 1)
    assert [stored.id for stored in dp.load_results(expectation="a >b")] == [result.id]


def test_the_signature_of_several_expectations_follows_the_data(language_model, dprobe):
    write_items()
    flags = ["--model", language_model("gpt2")[0], "--regions=lead,end", "--expect=a>b", "--expect=a>c"]
    signatures = set()
    for target in ("lead", "end"):
        printed = dprobe("score", *flags, "--data=items.csv", "--target", target).stdout
        signatures.add(printed.split()[-1])
    assert len(signatures) == 2


def test_two_targets_of_one_file_are_kept_under_two_names(language_model):
    write_items()
    for target in ("lead", "end"):
        dp.score(
            language_model("gpt2")[0],
            data=f"{target}=items.csv",
            regions="lead,end",
            target=target,
            expect="a>c",
        )
    assert sorted(result.data for result in dp.load_results()) == ["end", "lead"]


def test_the_methods_say_which_results_have_which_pseudo_likelihood(language_model, no_exhibits):
    for pll in ("word", "original"):
        dp.score(language_model("roberta")[0], data=[{"good": "it rained", "bad": "so nobody"}], pll=pll)
    sentences = " ".join(dp.report().methods.read_text().split()).split(". ")
    [by_word] = [
        text for text in sentences if text.startswith("Except in the results marked ``original PLL''")
    ]
    [original] = [text for text in sentences if text.startswith("In the results marked ``original PLL''")]
    assert ("kauf2023" in by_word, "kauf2023" in original) == (True, False)
