"""``score`` against plain transformers, and its results beside a probe's."""

import functools
import json
import random
from collections import Counter
from pathlib import Path

import pytest
import torch

import discourse_probe as dp
from discourse_probe.likelihood.questions import candidates_of
from discourse_probe.likelihood.requests import Request, Scoring
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.models.checkpoints import parse_model, resolve_model
from discourse_probe.tasks.order_choice import candidate_orders
from discourse_probe.tasks.pair import Pair

WORDS = ["it", "rained", "so", "we", "stayed", "in", "the", "house", "and", "nobody", "left"]
LABELS = ["and", "but", "so"]


def make_splits(task):
    draw = random.Random(0)

    def sentence():
        return " ".join(draw.choices(WORDS, k=draw.randint(2, 4)))

    def row(index):
        size = 2 + index % 3
        fields = {
            "nsp": {
                "context": [sentence()],
                "candidates": [sentence() for _ in range(3)],
                "answer": index % 3,
            },
            "connective": {"left": sentence(), "right": sentence(), "label": LABELS[index % 3]},
            "ordering": {
                "sentences": [sentence() for _ in range(size)],
                "order": draw.sample(range(size), size),
            },
        }
        return {**fields[task], "doc": f"doc{index}", "genre": "ab"[index % 2]}

    rows = list(map(row, range(48)))
    return {"train": rows[:24], "dev": rows[24:36], "test": rows[36:]}


def add_data(task):
    splits = make_splits(task)
    dp.add_data("mine", task=task, **splits)
    return splits


@functools.cache
@torch.no_grad()
def causal_logprobs(model, tokenizer, context, target, layer=None):
    """With a layer, by a hand-made lens for GPT-2."""
    start = [tokenizer.bos_token_id if tokenizer.bos_token_id is not None else model.config.bos_token_id]
    ids = start + tokenizer(f"{context} {target}".strip(), add_special_tokens=False).input_ids
    first = 1 + len(tokenizer(context, add_special_tokens=False).input_ids)
    output = model.eval()(torch.tensor([ids]), output_hidden_states=True)
    logits = (
        output.logits if layer is None else model.lm_head(model.transformer.ln_f(output.hidden_states[layer]))
    )
    return logits[0].log_softmax(-1)[range(first - 1, len(ids) - 1), ids[first:]]


@functools.cache
@torch.no_grad()
def masked_logprobs(model, tokenizer, left, label, right, layer=-1):
    ids = tokenizer(f"{left} {label} {right}").input_ids
    start, stop = (len(tokenizer(text).input_ids) - 1 for text in (left, f"{left} {label}"))
    logprobs = []
    for place in range(start, stop):
        masked = [*ids[:place], *[tokenizer.mask_token_id] * (stop - place), *ids[stop:]]
        states = model.eval()(torch.tensor([masked]), output_hidden_states=True).hidden_states[layer]
        logprobs.append(model.lm_head(states)[0, place].log_softmax(-1)[ids[place]].item())
    return logprobs


def test_choices_are_the_likeliest_and_dev_picks_the_normalisation(language_model, monkeypatch):
    folder, model, tokenizer = language_model("gpt2")
    splits = add_data("nsp")

    def answer(row, normalize):
        scores = []
        for text in row["candidates"]:
            tokens = causal_logprobs(model, tokenizer, row["context"][0], text)
            alone = causal_logprobs(model, tokenizer, "", text).sum() if normalize == "pmi" else 0
            scores.append(tokens.mean() if normalize == "mean" else tokens.sum() - alone)
        return scores.index(max(scores))

    [chosen] = dp.score(folder, data="mine", by="genre")
    assert (chosen.method, chosen.layer, set(chosen.by["genre"])) == ("likelihood", chosen.depth, {"a", "b"})
    monkeypatch.setattr(Scorer, "_compute", lambda *_: pytest.fail("the model ran again"))
    on_dev = {}
    for normalize in ("sum", "mean", "pmi"):
        [result] = dp.score(folder, data="mine", normalize=normalize)
        for split in ("dev", "test"):
            assert result.predictions(split) == [answer(row, normalize) for row in splits[split]]
        on_dev[normalize] = result.dev
    assert chosen.choices["normalize"] == max(on_dev, key=on_dev.get)
    assert chosen.dev == max(on_dev.values())
    assert json.loads(Path(chosen.path).with_name("experiment.json").read_text())["format"] == 2
    monkeypatch.setattr(Scorer, "score", lambda *_: pytest.fail("the result was not reused"))
    assert dp.score(folder, data="mine")[0].test == chosen.test


@pytest.mark.parametrize("family", ["gpt2", "roberta"])
def test_connectives_and_the_lens_at_every_layer(family, language_model):
    folder, model, tokenizer = language_model(family)
    rows = add_data("connective")["test"]

    def logprobs(row, label, layer):
        if family == "roberta":
            return masked_logprobs(model, tokenizer, row["left"], label, row["right"], layer)
        layer = None if layer == model.config.num_hidden_layers else layer
        return causal_logprobs(model, tokenizer, row["left"], f"{label} {row['right']}", layer).tolist()

    results = dp.score(folder, data="mine", all_layers=True)
    assert [result.layer for result in results] == list(range(model.config.num_hidden_layers + 1))
    [best] = [result for result in results if result.best]
    own_answers = f"own answers are those of layer {best.depth}, with {results[-1].test:.3f} on test"
    assert (own_answers in " ".join(best.notes)) == (best.layer < best.depth)
    scorer, row = (
        Scorer(resolve_model(parse_model(folder), None, False), None, Scoring(), Path("cache")),
        rows[0],
    )
    request = Request(row["left"], f"so {row['right']}")
    if family == "roberta":
        request = Request(row["left"], "so", row["right"])
    for result in results:
        expected = [max(LABELS, key=lambda label: sum(logprobs(row, label, result.layer))) for row in rows]
        assert result.predictions() == expected
        [scores] = scorer.score([request], result.layer)
        assert scores.logprobs == pytest.approx(logprobs(row, "so", result.layer), abs=1e-4)


@pytest.mark.parametrize("family", ["llama", "bloom", "opt", "albert", "bert"])
def test_the_lens_is_the_model_cut_after_that_layer(family, language_model, tmp_path):
    folder, model, tokenizer = language_model(family)
    type(model).from_pretrained(folder, num_hidden_layers=1).save_pretrained(tmp_path / "cut")
    tokenizer.save_pretrained(tmp_path / "cut")

    def logprobs(path, layer):
        scorer = Scorer(resolve_model(parse_model(str(path)), None, False), None, Scoring(), Path("cache"))
        scores = scorer.score(
            [Request("it rained", "so we stayed"), Request("it rained", "and nobody left")], layer
        )
        return scores[0].logprobs + scores[1].logprobs

    assert logprobs(folder, 1) == pytest.approx(logprobs(tmp_path / "cut", None), abs=1e-4)


@pytest.mark.parametrize(
    ("left", "label", "right", "text"),
    [
        ("It rained .", "so", "We left .", "It rained so we left ."),
        ("It rained...", "so", "I left.", "It rained... so I left."),
        ("It rained.", "Still,", "NASA flew.", "It rained. Still, NASA flew."),
    ],
)
def test_a_lower_case_connective_joins_two_sentences(left, label, right, text):
    [(_, request)] = candidates_of(Pair(left, right, label), [label], is_causal=True)
    assert f"{request.context} {request.target}" == text


def test_shuffles_are_distinct_and_leave_the_true_order_in_no_special_place():
    draw, places = random.Random(0), Counter()
    for _ in range(600):
        order = draw.sample(range(6), 6)
        candidates = candidate_orders(order)
        assert len(set(map(tuple, candidates))) == 6
        places[candidates.index(order)] += 1
    assert all(70 < places[place] < 130 for place in range(6))


def test_ordering_has_a_metric_and_a_chance_of_its_own(language_model):
    folder, model, tokenizer = language_model("gpt2")
    rows = add_data("ordering")["test"]
    dp.extract(folder, data="mine", layers=[1])
    dp.probe(folder, data="mine", probe="ridge", layers=[1], folds=0)
    [result] = dp.score(folder, data="mine")

    def logprob(row, order):
        text = " ".join(row["sentences"][order.index(place)] for place in range(len(order)))
        return causal_logprobs(model, tokenizer, "", text).sum()

    expected = [max(candidate_orders(row["order"]), key=lambda order: logprob(row, order)) for row in rows]
    assert result.predictions() == expected
    right = sum(order == row["order"] for order, row in zip(expected, rows, strict=True))
    assert (result.metric, result.test) == ("shuffle_accuracy", pytest.approx(right / 12))
    assert result.baselines["chance"]["test"] == pytest.approx((1 / 2 + 1 / 6 + 1 / 6) / 3)
    assert {stored.metric for stored in dp.load_results()} == {"spearman", "shuffle_accuracy"}
    with pytest.raises(dp.DprobeError, match="answer different questions"):
        dp.compare(probe=["ridge", "likelihood"])


def test_results_stand_beside_a_probes(language_model):
    folder = language_model("gpt2")[0]
    add_data("nsp")
    [result] = dp.score(folder, data="mine")
    assert len(dp.list_errors(probe="likelihood")) == round(12 * (1 - result.test))
    dp.report()
    methods = " ".join(next(Path("report").rglob("methods.tex")).read_text().split())
    assert "model is not trained" in methods
    assert not any(words in methods for words in ("We probe", "the probe", "pooling", "seeds", "frozen"))
    assert "trainer" not in result.signature
    assert [listed["seeds"] for listed in dp.list_results()] == [[]]
    dp.extract(folder, data="mine", layers=[1])
    [probed] = dp.probe(folder, data="mine", probe="ridge", layers=[1], folds=0)
    [comparison] = dp.compare(probe=["likelihood", "ridge"])
    assert comparison.difference == pytest.approx(result.test - probed.test)
    dp.report()
    assert "Probes against the model" in Path("report/report.html").read_text()
    [other] = dp.score(language_model("llama")[0], data="mine", normalize="sum")
    assert dp.compare(model=[result.model, other.model], probe="likelihood")[0].second["test"] == other.test
    assert len(dp.remove_results(probe="likelihood")) == 2


@pytest.mark.parametrize(
    ("family", "keywords", "message"),
    [
        ("gpt2", {"task": "relation"}, "and not relation"),
        ("gpt2", {"task": "ordering", "normalize": "pmi"}, "--normalize is for choices"),
        ("gpt2", {"task": "nsp", "pll": "word"}, "--pll is for masked models"),
        ("t5", {"task": "nsp", "layers": [1]}, "reads only the decoder"),
        ("gpt2", {"task": "nsp", "no_bos": True, "normalize": "pmi"}, "PMI takes"),
        ("gpt2", {"task": "ordering", "chat": True}, "--chat apply to texts, pairs and choices"),
        ("gpt2", {"task": "nsp", "chat": True}, "has no chat template"),
    ],
)
def test_what_cannot_be_scored_has_one_message(family, keywords, message, language_model):
    with pytest.raises(dp.DprobeError, match=message):
        dp.score(language_model(family)[0], data="sample", **keywords)
