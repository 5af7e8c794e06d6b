"""Intervals cover the truth on few documents that differ in size and in difficulty.

The truth is a metric's value on a whole population of documents, and a test split is some of them drawn at random.
"""

import functools

import numpy as np
import pytest
from scipy.special import expit

from discourse_probe.statistics.jackknife import Jackknife
from discourse_probe.statistics.samples import rare_labels
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.constituents import split_at_highest
from discourse_probe.tasks.metrics import whole_sample
from tests.grids import sampled_grid


def labelled(rng, size, skill):
    prior = rng.dirichlet([12, 9, 6])
    gold = rng.choice(list("abc"), size, p=prior)
    guessed = np.where(rng.random(size) < skill, gold, rng.choice(list("abc"), size))
    return list(zip(gold.tolist(), guessed.tolist(), strict=True))


def tagged(rng, size, skill):
    tags = ["O", "B-X", "I-X"]
    gold = rng.choice(tags, (1 + size // 8, 8), p=[0.6, 0.25, 0.15])
    guessed = np.where(rng.random(gold.shape) < skill, gold, rng.choice(tags, gold.shape))
    return list(zip(gold.tolist(), guessed.tolist(), strict=True))


def segmented(rng, size, skill):
    gold = np.arange(4, 4 * size + 5, 4)
    return [(gold.tolist(), (gold + (rng.random(len(gold)) > skill)).tolist())]


def parsed(rng, size, skill):
    heights = rng.normal(size=size + 1)
    guessed = heights + (1 - skill) * rng.normal(size=size + 1)
    return [(split_at_highest(heights.tolist()), split_at_highest(guessed.tolist()))]


def ordered(rng, size, skill):
    scores = np.arange(4) + 4 * (1 - skill) * rng.normal(size=(1 + size // 4, 4))
    return [([0, 1, 2, 3], order) for order in scores.argsort().argsort().tolist()]


def rated(rng, size, skill):
    gold = rng.normal(0.5 * rng.normal(), 1, size)
    guessed = skill * gold + rng.normal(0.2 * rng.normal(), 0.6, size)
    return list(zip(gold.tolist(), guessed.tolist(), strict=True))


# The shape, its main metric, the metric that is checked, and what makes a document's answers and predictions.
CASES = {
    "accuracy": ("pair", "accuracy", "accuracy", labelled),
    "macro F1": ("pair", "accuracy", "macro_f1", labelled),
    "span F1 of tags": ("tags", "span_f1", "span_f1", tagged),
    "span F1 of units": ("units", "span_f1", "span_f1", segmented),
    "span F1 of trees": ("tree", "span_f1", "span_f1", parsed),
    "rho of orders": ("order", "spearman", "spearman", ordered),
    "rho of numbers": ("text_regression", "spearman", "spearman", rated),
}


@functools.cache
def population(case, usual_skill):
    rng, answers_of = np.random.default_rng(0), CASES[case][-1]
    sizes = np.ceil(25 * rng.lognormal(0, 0.8, 400)).astype(int).tolist()
    skills = expit(rng.normal(usual_skill, 0.7, 400)).tolist()
    return [answers_of(rng, size, skill) for size, skill in zip(sizes, skills, strict=True)]


def outlines_and_predictions(documents):
    outlines, predictions = [], []
    for number, document in enumerate(documents):
        outlines += [{"gold": gold, "doc": f"d{number}", "sentence_ends": []} for gold, _ in document]
        predictions += [prediction for _, prediction in document]
    return outlines, predictions


def coverage(case, count, usual_skill, trials):
    """The share of the intervals that cover the truth, and their mean width over the spread of the scores."""
    name, main_metric, metric, _ = CASES[case]
    shape, documents, rng = get_shape(name), population(case, usual_skill), np.random.default_rng(count)
    [truth] = shape.metrics.scores(main_metric, *outlines_and_predictions(documents), whole_sample).metrics[
        metric
    ]
    scores, intervals = [], []
    while len(intervals) < trials:
        outlines, predictions = outlines_and_predictions(
            [documents[n] for n in rng.integers(400, size=count)]
        )
        gold = [outline["gold"] for outline in outlines]
        sample = Jackknife([outline["doc"] for outline in outlines], list(map(shape.metrics.weight, gold)))
        if metric == main_metric:
            replicates = shape.metrics.main_score(metric, gold, predictions, sample.sums)
        elif rare_labels(shape.metrics, outlines):
            continue  # it is withheld
        else:
            replicates = shape.metrics.scores(main_metric, outlines, predictions, sample.sums).metrics[metric]
        scores.append(replicates[0])
        intervals.append(sample.interval(replicates, shape.metrics.lowest_score))
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high)), np.median(high - low) / (2 * 1.96 * np.std(scores))


@pytest.mark.parametrize(("case", "count"), sampled_grid(CASES, [3, 5, 10, 30]))
def test_an_interval_covers_the_truth_and_is_not_vacuous(case, count):
    covered, width = coverage(case, count, usual_skill=0.3, trials=150)
    assert covered >= 0.92
    assert width < {3: 4.5, 5: 2.2, 10: 1.5, 30: 1.3}[count]


@pytest.mark.slow
@pytest.mark.parametrize("usual_skill", [-1.5, 0.3, 2.5])
@pytest.mark.parametrize("count", [3, 5, 10, 30])
@pytest.mark.parametrize("case", CASES)
def test_it_does_so_for_low_and_high_scores(case, count, usual_skill):
    assert coverage(case, count, usual_skill, trials=600)[0] >= 0.92
