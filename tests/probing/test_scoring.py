"""Decoding against brute force, and the metrics against SciPy and scikit-learn."""

from itertools import permutations

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from scipy.stats import spearmanr
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score

from discourse_probe.tasks import get_shape
from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.metrics import whole_sample
from discourse_probe.tasks.order import Order
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import PAPER, STANDARD
from discourse_probe.tasks.units import Units, span_f1, token_boundaries
from tests.probing.planted import make_problem


def random_logits(problem, seed=0):
    items = problem.splits["test"]
    return items, 2 * np.random.default_rng(seed).normal(size=(len(items), problem.outputs)).astype(
        np.float32
    )


def scores_of(shape, gold, predictions):
    scores = get_shape(shape).metrics.scores("main", [{"gold": g} for g in gold], predictions, whole_sample)
    return {name: values[0] for name, values in scores.metrics.items()}


def problem_of(kind, train, test=None, addresses=None, heads=STANDARD.heads):
    examples = {"train": train, "test": test or train}
    return Problem(
        get_shape(kind),
        examples,
        {s: addresses or [{"rows": []}] * len(split) for s, split in examples.items()},
        1,
        heads,
    )


@pytest.mark.parametrize(("protocol", "gain"), [("standard", log_softmax), ("paper", softmax)])
def test_orders_are_the_best_of_all_permutations(protocol, gain):
    problem = make_problem("order", protocol, count=150)
    items, logits = random_logits(problem)
    predictions = problem.predict(items, logits)
    for start, size, predicted in zip(items.bounds, items.sizes, predictions, strict=False):
        gains = gain(logits[start : start + size, :size].astype(float), axis=1)
        assert tuple(predicted) == max(permutations(range(size)), key=lambda p: gains[range(size), p].sum())
    rhos = [spearmanr(*both).statistic for both in zip(items.gold, predictions, strict=True)]
    assert problem.score(items, predictions) == pytest.approx(np.mean(rhos))


def test_an_order_of_sixty_sentences_decodes():
    order = np.random.default_rng(0).permutation(60)
    problem = problem_of("order", [Order(("a",) * 60, tuple(order.tolist()))])
    assert problem.predict(problem.splits["test"], np.eye(60, dtype=np.float32)[order]) == [order.tolist()]


def test_the_top_candidate_wins_among_any_number():
    problem = make_problem("choice", count=100)
    items, logits = random_logits(problem)
    expected = [int(scores.argmax()) for scores in np.split(logits[:, 0], items.bounds[1:-1])]
    assert problem.predict(items, logits) == expected
    assert problem.score(items, expected) == accuracy_score(items.gold, expected)


@pytest.mark.parametrize(
    ("kind", "example", "chance"),
    [("choice", Choice(("a",), tuple("bcde"), 0), 0.25), ("order", Order(tuple("abcd"), (0, 1, 2, 3)), 0.0)],
)
def test_a_probe_that_knows_nothing_is_at_chance_even_if_the_answer_comes_first(kind, example, chance):
    problem = problem_of(kind, [example] * 2000)
    items = problem.splits["test"]
    predictions = problem.predict(items, np.ones((len(items), problem.outputs), dtype=np.float32))
    assert problem.score(items, predictions) == pytest.approx(chance, abs=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_pair_scores_agree_with_scikit_learn_with_labels_that_train_lacks(seed):
    rng = np.random.default_rng(seed)
    test = [Pair("", "", str(label)) for label in rng.choice(list("abcyz"), 30)]
    problem = problem_of("pair", [Pair("", "", label) for label in "abcd"], test)
    items, logits = random_logits(problem, seed)
    predictions = problem.predict(items, logits)
    assert predictions == ["abcd"[code] for code in logits.argmax(1)]
    assert problem.score(items, predictions) == accuracy_score(items.gold, predictions)
    expected = f1_score(items.gold, predictions, average="macro")
    assert scores_of("pair", items.gold, predictions)["macro_f1"] == pytest.approx(expected)


def test_segment_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    marks = rng.random((2, 40, 9)) < 0.35  # gold and predicted, 40 documents of 10 tokens
    gold, predicted = ([(np.flatnonzero(doc) + 1).tolist() for doc in side] for side in marks)
    scores = scores_of("units", gold, predicted)
    for name, theirs in {"f1": f1_score, "precision": precision_score, "recall": recall_score}.items():
        assert scores[f"boundary_{name}"] == pytest.approx(theirs(*marks.reshape(2, -1)))
    spans = [(start, end) for start in range(10) for end in range(start + 1, 11)]
    for both in zip(gold, predicted, strict=True):
        is_segment = [
            [[cut for cut in [0, *cuts, 10] if start <= cut <= end] == [start, end] for start, end in spans]
            for cuts in both
        ]
        assert span_f1(*both) == pytest.approx(f1_score(*is_segment))


@pytest.mark.parametrize(("heads", "targets"), [(STANDARD.heads, [0, 1]), (PAPER.heads, [0, 1, 0])])
def test_a_boundary_inside_a_token_is_missed(heads, targets):
    address = {"rows": [], "offsets": [[0, 3], [4, 7], [8, 13]]}
    problem = problem_of("units", [Units(("one two", " th", "ree"))], addresses=[address], heads=heads)
    items = problem.splits["test"]
    assert items.targets.tolist() == targets
    predictions = problem.predict(items, np.array([[-1], [1], [1]], dtype=np.float32)[: len(items)])
    assert predictions == [[2]]
    assert problem.score(items, predictions) == pytest.approx(2 * 1 / (2 + 3))
    assert scores_of("units", items.gold, predictions)["boundary_f1"] == pytest.approx(2 / 3)


def test_units_without_tokens_add_no_boundary():
    assert token_boundaries(["\u200b", "a", " \u200b", " b", " "], [[1, 2], [5, 6]]) == [1]
