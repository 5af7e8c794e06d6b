"""How often an expectation holds by chance, against counting and against draws."""

import numpy as np
import pytest

from discourse_probe.tasks.contrast_chance import chance_of, with_ties_at_chance
from discourse_probe.tasks.expectations import Term, parse_expectation

NAMES = tuple("abcde")


@pytest.mark.parametrize(
    ("text", "chance"),
    [
        ("a>b", 1 / 2),
        ("a-b > c-d", 1 / 2),
        ("a>b & c>d", 1 / 4),
        ("a>b & a>c", 1 / 3),
        ("a>b>c", 1 / 6),
        ("a>b>c>d", 1 / 24),
        ("a>b | c>d", 3 / 4),
        ("a>b & b>a", 0),
        ("a>b & a>b", 1 / 2),
        ("a=b", 0),
        ("a>a", 0),
    ],
)
def test_chance_is_the_share_of_the_orders_that_bear_it_out(text, chance):
    assert chance_of(parse_expectation(text, NAMES)) == pytest.approx(chance, abs=1e-6)


@pytest.mark.parametrize("text", ["a>b & a>c & a-b > c-d", "a>b & a>c & a>d & (a>e | b>c)"])
def test_chance_is_how_often_normal_draws_bear_it_out(text):
    expectation, draws = parse_expectation(text, NAMES), np.random.default_rng(1).standard_normal((8000, 5))
    held = [expectation.margin(dict(zip(map(Term, NAMES), draw, strict=True))) > 0 for draw in draws.tolist()]
    assert chance_of(expectation) == pytest.approx(np.mean(held), abs=0.015)


@pytest.mark.parametrize(
    ("logprobs", "share"),
    [((1, 1, 1, 1), 1 / 4), ((2, 1, 1, 1), 1 / 2), ((0, 1, 1, 1), 0), ((2, 1, 2, 1), 1)],
)
def test_only_the_comparisons_that_tie_are_left_to_chance(logprobs, share):
    by_term = dict(zip(map(Term, NAMES), logprobs, strict=False))
    assert with_ties_at_chance(parse_expectation("a>b & c>d", NAMES), by_term) == share
