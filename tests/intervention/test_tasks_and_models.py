"""``dprobe intervene`` on each kind of task and model."""

import copy
import json
import shutil
import subprocess
from itertools import permutations, product
from pathlib import Path

import pytest

import discourse_probe as dp

pytestmark = pytest.mark.slow

QUICK = {"layers": [1], "random_edits": 1, "device": "cpu"}
SIDES = {"a_&%": ("the man", "he"), "b#$^": ("a woman", "she")}
VERBS = ("was", "is", "and", "to", "in", "of", "not", "are")


@pytest.fixture(autouse=True)
def _little_ordinary_text(monkeypatch):
    monkeypatch.setattr("discourse_probe.intervention.measuring.ORDINARY_TEXTS", 3)


def written(rows):
    Path("own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "own.jsonl"


def contrast():
    """Its names are all special to LaTeX."""
    rows = []
    for verb, (kind, other) in product(VERBS, permutations(SIDES)):
        item = {"item": verb + kind, "doc": verb, "kind_&": kind, "verb_%": verb}
        for condition, context, target in (("x_1", kind, kind), ("x_2", kind, other), ("y_1", other, other)):
            rows.append(
                {**item, "condition": condition, "subject": SIDES[context][0], "target": SIDES[target][1]}
            )
    return {
        "data": written(rows),
        "regions": ["subject", "verb_%", "target"],
        "target": "target",
        "expect": "x_1>x_2",
    }


@pytest.mark.parametrize(
    ("family", "task", "options"),
    [
        ("bert", "connective", {"limit": 40}),
        ("t5", "connective", {"limit": 40, "edit": "steer", "along": "label=but", "strength": [1, 2]}),
        ("gpt2", "nsp", {"limit": 12, "erase": "topic", "by": "topic"}),
        ("gpt2", "ordering", {"limit": 12, "erase": "topic", "where": "topic!=c"}),
    ],
)
def test_an_edit_is_measured_on_the_answers_that_score_gets(language_model, family, task, options):
    shared = {
        "data": "sample",
        "task": task,
        **{name: options[name] for name in options.keys() & {"limit", "where"}},
    }
    if task != "connective":
        rows = []
        for number in range(60):
            words = [f"{VERBS[number % 8]} {VERBS[number // 8]} {end}" for end in ("it", "we", "he")]
            row = (
                {"sentences": words, "order": [[0, 1, 2], [2, 0, 1]][number % 2]}
                if task == "ordering"
                else {"context": words[:1], "candidates": words[1:], "answer": number % 2}
            )
            rows.append({**row, "topic": "abc"[number % 3]})
        shared["data"] = written(rows)
    model = language_model(family)[0]
    [site] = dp.intervene(model, **(shared | QUICK | options))
    [scored] = dp.score(model, **shared, device="cpu")
    assert site.untouched["test"] == scored.test
    assert site.shift != 0
    assert site.size == pytest.approx(site.control["size"], rel=1e-3)
    assert list(site.by) == ["topic"] * ("by" in options)


@pytest.mark.parametrize(("family", "chat"), [("gpt2", True), ("bert", False), ("t5", False)])
def test_a_swap_of_the_embeddings_that_differ_closes_the_gap(language_model, family, chat):
    _, model, tokenizer = language_model(family)
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.chat_template = "the man: {{ messages[0].content }} was"
    model.save_pretrained("model")
    tokenizer.save_pretrained("model")
    rows = []
    for verb in VERBS:
        for condition, noun in (("a", "it"), ("b", "in")):
            rows.append(
                {"item": verb, "condition": condition, "answer": f"the {noun}", "verb": verb, "target": "the"}
            )
    reading = {
        "data": written(rows),
        "regions": ["answer", "verb", "target"],
        "target": "target",
        "expect": "a>b",
    }
    sites = dp.intervene("./model", **reading, **(QUICK | {"layers": [0]}), edit="swap", chat=chat)
    assert [site.region for site in sites] == ["answer-region", "verb", "answer"]
    gap = sites[0].untouched["gap"]["mean"]
    assert abs(gap) > 1e-4
    assert [site.shift for site in sites] == pytest.approx([gap, 0, 0], abs=1e-5)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_methods_compile_whatever_the_names(language_model):
    model, reading = language_model("gpt2")[0], contrast()
    dp.intervene(model, **reading, **QUICK, edit="swap", at="verb_%")
    dp.intervene(model, **reading, **QUICK, erase="kind_&", by="kind_&")
    dp.intervene(model, **reading, **QUICK, edit="steer", along="kind_&=b#$^", strength=[1])
    report = dp.report()
    assert "kind_&amp;" in report.page.read_text()
    opening = r"\documentclass{article}\usepackage{natbib,url}\begin{document}"
    Path("paper.tex").write_text(f"{opening}\n{report.methods.read_text()}\n\\end{{document}}")
    subprocess.run(
        ["pdflatex", "-draftmode", "paper"], check=True, stdin=subprocess.DEVNULL, capture_output=True
    )


def test_a_swap_within_one_context_is_refused_with_what_works(language_model):
    data = written({"context": f"the man {verb}", "good": "he", "bad": "she"} for verb in VERBS)
    for conditions in ({}, {"source": "bad", "base": "good"}):
        with pytest.raises(dp.DprobeError, match=r"--data suite-causality .* --edit erase"):
            dp.intervene(language_model("gpt2")[0], data=data, edit="swap", **conditions)
