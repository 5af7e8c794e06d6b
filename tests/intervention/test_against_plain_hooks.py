"""The numbers of ``intervene`` on tiny random models, against plain hooks and scikit-learn."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.covariance import oas
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

import discourse_probe as dp
from discourse_probe.intervention.ridge import fit_ridge
from discourse_probe.intervention.sites import EditSite
from discourse_probe.intervention.texts import Case, Text
from tests.intervention.plain_hooks import PlainModel
from tests.rows import sample_rows

WORDS = ("the", "man", "was", "a", "woman", "is", "not", "in", "it", "to", "go", "we", "are")
LABELS = ("and", "unfit")
SITE = EditSite(1)


def connectives(count, seed):
    draw = random.Random(seed)
    texts = [" ".join(draw.choices(WORDS, k=4)) for _ in range(2 * count)]
    return [
        {"left": texts[2 * n], "right": texts[2 * n + 1], "label": LABELS[n % 3 == 0]} for n in range(count)
    ]


def text_of(row, label, is_causal=False):
    regions = (
        (row["left"], f"{label} {row['right']}", "") if is_causal else (row["left"], label, row["right"])
    )
    return Text(("context", "target", "after"), regions, ("target",))


def leace(states, is_member):
    """The change that erases a concept of two classes, with the covariance shrunk as scikit-learn does."""
    scaler = StandardScaler().fit(states)
    standardised = scaler.transform(states)
    cross = standardised.T @ (is_member - is_member.mean())
    solved = np.linalg.solve(oas(standardised)[0], cross)
    return lambda old, _: -np.outer(scaler.transform(old) @ solved / (cross @ solved), cross * scaler.scale_)


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_an_erasure_is_fitted_on_train_without_a_sight_of_the_label(language_model, family):
    folder, model, tokenizer = language_model(family)
    plain, train, test = PlainModel(family, model, tokenizer), connectives(40, 0), connectives(6, 1)
    assert len(tokenizer.tokenize(" and")) == 1 < len(tokenizer.tokenize(" unfit"))
    dp.add_data("joined", task="connective", train=train, dev=connectives(6, 2), test=test)
    [site] = dp.intervene(folder, data="joined", layers=[1], random_edits=1, device="cpu")

    def states(rows):
        cases = [Case(text_of(row, "and")) for row in rows]
        return np.array([plain.effect(case, SITE, lambda old, _: 0 * old, SITE)[2][0] for case in cases])

    labels, trained = np.array([row["label"] for row in train]), states(train)
    change, shifts, answers = leace(trained, (labels == "and") * 1.0), [], []
    for row in test:
        texts = {label: text_of(row, label, family == "gpt2") for label in LABELS}
        edited = {label: plain.effect(Case(text), SITE, change)[0] for label, text in texts.items()}
        moved = [edited[label] - plain.logprob(texts[label]) for label in LABELS]
        shifts.append((moved[0] - moved[1]) * (1 if row["label"] == "and" else -1))
        answers.append(max(edited, key=edited.get))
    stored = json.loads(Path(site.path).read_text())
    assert np.abs(shifts).max() > 0.01
    assert stored["edit"]["shift"] == pytest.approx(shifts, abs=1e-4)
    assert site.predictions() == answers

    scaler = StandardScaler().fit(trained)
    probe = RidgeClassifier(fit_ridge(trained, labels).penalty).fit(scaler.transform(trained), labels)
    right = probe.predict(scaler.transform(states(test))) == [row["label"] for row in test]
    assert stored["probed"]["before"] == right.tolist()
    assert site.untouched["test"] == dp.score(folder, data="joined", device="cpu")[0].test


@pytest.mark.parametrize("normalize", ["sum", "mean"])
def test_a_swap_of_one_target_measures_its_log_probability(language_model, normalize):
    folder, model, tokenizer = language_model("bert")
    plain, rows, shifts, gaps = PlainModel("bert", model, tokenizer), [], [], []
    for number, row in enumerate(connectives(4, 0)):
        contexts = {"match": row["left"], "mismatch": row["right"]}
        rows += [
            {"item": number, "condition": name, "context": contexts[name], "target": "unfit"}
            for name in contexts
        ]
        base, source = (
            Text(("context", "target"), (contexts[name], "unfit"), ("target",)) for name in contexts
        )
        shifts.append(
            plain.effect(Case(base, source), SITE, lambda old, new: new - old)[0] - plain.logprob(base)
        )
        gaps.append(plain.logprob(source) - plain.logprob(base))
    options = {"normalize": normalize, "layers": [1], "random_edits": 1, "device": "cpu"}
    sites = dp.intervene(folder, data=rows, expect="match>mismatch", edit="swap", **options)
    tokens = len(tokenizer.tokenize("unfit")) if normalize == "mean" else 1
    assert [site.region for site in sites] == ["context", "answer"]
    assert sites[1].shift == pytest.approx(np.mean(shifts) / tokens, abs=1e-4)
    assert sites[1].untouched["gap"]["mean"] == pytest.approx(np.mean(gaps) / tokens, abs=1e-4)
    assert (sites[1].effect, sites[1].verdict) == (None, "no claim")


@pytest.mark.slow
@pytest.mark.parametrize(("family", "task"), [("gpt2", "ordering"), ("gpt2", "cloze"), ("t5", "connective")])
def test_an_attribute_is_erased_from_any_task(language_model, family, task):
    options = {"task": task, "layers": [1, 2 + 2 * (family == "t5")], "random_edits": 1, "device": "cpu"}
    splits = sample_rows(task, 8)
    for rows in splits.values():
        for number, row in enumerate(rows):
            row["genre"] = "ab"[number % 2]
    dp.add_data("genres", task=task, **splits)
    folder = language_model(family)[0]
    sites = dp.intervene(folder, data="genres", erase="genre", **options)
    assert sites[0].region == ("(text)" if task == "ordering" else "answer")
    assert sites[0].size > 0
    if task != "connective":
        with pytest.raises(dp.DprobeError, match="no label that a state could hold"):
            dp.intervene(folder, data="genres", **options)


@pytest.mark.parametrize(("count", "width"), [(60, 8), (20, 50)])
def test_the_probe_is_ridge_with_the_penalty_of_least_cross_validated_error(count, width):
    draw = np.random.default_rng(0)
    labels = np.array(list("abc"))[np.arange(count) % 3]
    states = (draw.normal(size=(count, width)) + np.eye(width)[np.arange(count) % 3] * 3) * draw.uniform(
        1, 9, width
    )
    probe, features = fit_ridge(states, labels.tolist()), StandardScaler().fit_transform(states)
    theirs = RidgeClassifier(probe.penalty).fit(features, labels)
    assert states @ probe.weights + probe.intercept == pytest.approx(theirs.decision_function(features))

    def error(penalty):
        hat = 1 / count + features @ np.linalg.solve(
            features.T @ features + penalty * np.eye(width), features.T
        )
        targets = np.where(labels[:, None] == np.array(list("abc")), 1, -1)
        return ((targets - hat @ targets) ** 2).sum() / (count - np.trace(hat)) ** 2

    assert probe.penalty == min([0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000], key=error)
