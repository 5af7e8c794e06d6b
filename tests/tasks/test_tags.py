"""Spans and scores of tags against brute force and scikit-learn, and words against a tokenizer's own."""

import random
from itertools import chain

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from discourse_probe.statistics.jackknife import Jackknife
from discourse_probe.statistics.permutation import permutation_test
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.metrics import whole_sample
from discourse_probe.tasks.span_tags import spans
from discourse_probe.tasks.tags import Tagged

SHAPE = get_shape("tags")
TAGS = ["O", "O", "O", "B-x", "I-x", "B-y", "I-y"]


def every_span(tags):
    """Try each stretch of words against the definition."""
    padded, marked = ["O", *tags, "O"], set()
    for first in range(1, len(tags) + 1):
        kind = padded[first][2:]
        opens = padded[first] == f"B-{kind}" or (kind and padded[first - 1][2:] != kind)
        for last in range(first, len(tags) + 1):
            within = all(tag == f"I-{kind}" for tag in padded[first + 1 : last + 1])
            if opens and within and padded[last + 1] != f"I-{kind}":
                marked.add((first - 1, last - 1, kind))
    return marked


def random_tags(rng, sentences=40):
    return [rng.choices(TAGS, k=rng.randint(1, 8)) for _ in range(sentences)]


def spoiled(rng, gold, share=0.2):
    return [[rng.choice(TAGS) if rng.random() < share else tag for tag in tags] for tags in gold]


@pytest.mark.parametrize("seed", range(5))
def test_the_scores_are_those_of_brute_force_and_scikit_learn(seed):
    rng = random.Random(seed)
    gold = random_tags(rng)
    guess = spoiled(rng, gold)
    right, guessed = (
        {(n, span) for n, tags in enumerate(side) for span in every_span(tags)} for side in (gold, guess)
    )
    scores = SHAPE.metrics.scores("span_f1", [{"gold": tags} for tags in gold], guess, whole_sample).metrics
    assert scores["span_f1"][0] == pytest.approx(2 * len(right & guessed) / (len(right) + len(guessed)))
    flat = list(chain(*gold)), list(chain(*guess))
    assert scores["accuracy"][0] == pytest.approx(accuracy_score(*flat))
    assert scores["macro_f1"][0] == pytest.approx(f1_score(*flat, average="macro"))
    for metric in ("span_f1", "accuracy"):
        assert SHAPE.metrics.example_scores(metric, gold, guess).mean() == pytest.approx(scores[metric][0])


def test_tags_that_close_a_span():
    assert spans(["B-x", "E-x", "I-x", "S-x", "U-y", "B", "I"]) == {
        *((0, 1, "x"), (2, 2, "x"), (3, 3, "x"), (4, 4, "y"), (5, 6, ""))
    }


@pytest.mark.parametrize(
    ("tags", "metric"),
    [("O B-x I-x", "span_f1"), ("B I", "span_f1"), ("NOUN VERB", "accuracy"), ("O S E", "accuracy")],
)
def test_train_alone_decides_the_metric(tags, metric):
    assert SHAPE.metrics.main_metric({"train": [tags.split()], "test": [["other"]]}) == metric


def test_the_paired_test_seldom_finds_a_difference_between_equals():
    rng, differences = random.Random(1), []
    for _ in range(400):
        gold = random_tags(rng, 30)
        first, second = (SHAPE.metrics.example_scores("span_f1", gold, spoiled(rng, gold)) for _ in range(2))
        differences.append(first - second)
    assert 0.015 <= np.mean(np.less(permutation_test(Jackknife([None] * 30), differences), 0.05)) <= 0.09


def test_chinese_words_are_read_without_spaces():
    example = Tagged(("但是", "GDP", "下降"), ("B", "O", "O"))
    assert example.texts == ("但是GDP下降",)
    address = {"offsets": [[0, 1], [1, 2], [2, 5], [5, 6], [6, 7]]}
    assert SHAPE.items.feature_lines(example, address) == [0, 2, 3]
