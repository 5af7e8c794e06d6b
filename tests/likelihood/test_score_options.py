"""The options of ``score`` that give results of their own, and where it finds the texts of its errors."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch

import discourse_probe as dp
from discourse_probe.parallel.resources import Resources
from tests.likelihood.test_score import LABELS, add_data, causal_logprobs, make_splits


@torch.no_grad()
def logprob_after(model, before, target):
    ids = torch.tensor([*before, *target])
    logprobs = model.eval()(ids[None]).logits[0].log_softmax(-1)
    return logprobs[range(len(before) - 1, len(ids) - 1), target].sum()


def likeliest(rows, logprob):
    answers = []
    for row in rows:
        scores = [logprob(row["context"][0], text) for text in row["candidates"]]
        answers.append(scores.index(max(scores)))
    return answers


@pytest.fixture
def chat_model(language_model):
    folder, model, tokenizer = language_model("gpt2")
    shutil.copytree(folder, "chat")
    Path("chat/chat_template.jinja").write_text("the house {{ messages[0].content }} nobody left ")
    return "./chat", model, lambda text: tokenizer(text, add_special_tokens=False).input_ids


def test_each_option_gives_a_result_of_its_own(chat_model, no_exhibits):
    folder, model, ids = chat_model
    rows = add_data("nsp")["test"]
    options = {"plain": {}, "sum": {"normalize": "sum"}, "no_bos": {"normalize": "sum", "no_bos": True}}
    options["chat"] = {"normalize": "sum", "chat": True}
    results = {name: dp.score(folder, data="mine", **keywords)[0] for name, keywords in options.items()}

    def in_chat(context, text):
        turn = ids(f"the house {context} nobody left")
        return logprob_after(model, turn, ids(f" {text}"))

    assert results["no_bos"].predictions() == likeliest(
        rows, lambda context, text: logprob_after(model, ids(context), ids(f" {text}"))
    )
    assert results["chat"].predictions() == likeliest(rows, in_chat)
    assert len({result.signature for result in results.values()}) == 4
    listed = {record["id"]: record["settings"] for record in dp.list_results()}
    assert [listed[result.id] for result in results.values()] == [
        [],
        ["by sum"],
        ["by sum", "no start token"],
        ["as a chat", "by sum"],
    ]
    for name in ("no_bos", "chat"):
        assert [result.id for result in dp.load_results(**{name: True})] == [results[name].id]
    assert len(dp.load_results(method="score", normalize="sum")) == 3
    assert len(dp.list_errors()) == round(12 * (1 - results["plain"].test))

    [by_mean] = dp.score(folder, data="mine", normalize="mean")
    [comparison] = dp.compare(normalize=["sum", "mean"])
    assert (comparison.first["name"], comparison.second["name"]) == ("by sum", "by mean")
    assert comparison.difference == pytest.approx(results["sum"].test - by_mean.test)

    report = dp.report()
    methods = " ".join(report.methods.read_text().split())
    assert all(words in methods for words in ("with no start token", "in its chat template"))
    with open("report/tables/scores.csv") as file:
        scores = {row["id"]: row for row in csv.DictReader(file)}
    assert (scores[by_mean.id]["normalize"], scores[by_mean.id]["seeds"]) == ("mean", "")
    again = dp.run(report.study, results="again", out="report-again")
    assert not again.left_out
    assert {result.id for result in again.results} == set(scores)


def test_a_probe_and_a_likelihood_in_a_chat_do_not_supersede_each_other(chat_model):
    add_data("nsp")
    dp.extract(chat_model[0], data="mine", layers=1, chat=True)
    dp.probe(data="mine", probe="ridge", chat=True, folds=0, jobs=1)
    dp.score(chat_model[0], data="mine", chat=True, normalize="sum")
    assert [record["superseded"] for record in dp.list_results()] == [False, False]


def test_the_workers_are_those_of_the_scheduler_and_devices(language_model, monkeypatch):
    def refusing(resources, *_, **__):
        raise dp.DprobeError(f"{resources.scheduler} {resources.device}")

    monkeypatch.setattr(Resources, "for_model", refusing)
    folder, compute = language_model("gpt2")[0], {"scheduler": "unused", "device": "cuda:0,cuda:1"}
    with pytest.raises(dp.DprobeError, match="unused cuda:0,cuda:1"):
        dp.score(folder, data=make_splits("nsp"), **compute)
    with pytest.raises(dp.DprobeError, match="unused cuda:0,cuda:1"):
        dp.surprisal(folder, ["it rained"], **compute)


def test_the_label_other_is_never_put_between_two_texts(language_model):
    folder, model, tokenizer = language_model("gpt2")
    splits = make_splits("connective")
    for row in [*splits["train"][:3], *splits["test"][:2]]:
        row["label"] = "other"
    [result] = dp.score(folder, data=splits, task="connective")

    def answer(row):
        return max(
            LABELS,
            key=lambda label: causal_logprobs(model, tokenizer, row["left"], f"{label} {row['right']}").sum(),
        )

    assert result.predictions() == list(map(answer, splits["test"]))
    assert any("wrong on 2 test examples. --where label!=other" in note for note in result.notes)
    [narrowed] = dp.score(folder, data=splits, task="connective", where="label!=other")
    assert narrowed.predictions() == result.predictions()[2:]


@pytest.mark.parametrize("family", ["t5", "bart"])
def test_errors_quote_the_files_that_an_encoder_decoder_was_scored_on(family, language_model):
    splits = make_splits("nsp")
    Path("stories").mkdir()
    for split, rows in splits.items():
        Path(f"stories/{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    [result] = dp.score(language_model(family)[0], data="./stories", normalize="sum")
    shutil.rmtree("stories")
    listed = dp.list_errors(all_examples=True)
    assert [row["candidates"] for row in listed] == [row["candidates"] for row in splits["test"]]
    assert sum(row["correct"] for row in listed) == round(12 * result.test)
    assert "seeds" not in listed[0]
