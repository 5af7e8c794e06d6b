import math
import random

import pytest

from discourse_probe.tasks.expectations import TARGET, WHOLE, Term, parse_expectation, usual_spelling
from discourse_probe.tasks.fields import Malformed

NAMES = ("a", "b", "a-b", "no sub", "1", "-wh")


@pytest.mark.parametrize(
    ("text", "in_python"),
    [
        ("a>b", "a > b"),
        (" b < no sub ", "b < no_sub"),
        ("a-b>a - b", "a_b > a - b"),
        ("a>b>1", "a > b > one"),
        ("a>b & 1>b | -wh>a", "a > b and one > b or wh > a"),
        ("a>b & [1>b | -wh>a]", "a > b and (one > b or wh > a)"),
        ("(a - b) - (1 - no sub) > 0.5", "(a - b) - (one - no_sub) > 0.5"),
        ("-a > 2", "-a > 2"),
    ],
)
def test_an_expectation_holds_where_python_says_so(text, in_python):
    expectation, draw, outcomes = parse_expectation(text, NAMES), random.Random(0), set()
    for _ in range(100):
        values = [-4 * draw.random() for _ in NAMES]
        holds = eval(in_python, dict(zip(["a", "b", "a_b", "no_sub", "one", "wh"], values, strict=True)))
        assert (expectation.margin(dict(zip(map(Term, NAMES), values, strict=True))) > 0) == holds
        outcomes.add(holds)
    assert outcomes == {True, False}


def test_numbered_regions_are_surprisals_in_bits():
    expectation = parse_expectation("[(6;%a%) - (*;%a-b%)] > 1", NAMES)
    assert expectation.terms == [Term("a", 6), Term("a-b", WHOLE)]
    logprobs = {Term("a", 6): math.log(1 / 16), Term("a-b", WHOLE): math.log(1 / 2)}
    assert expectation.margin(logprobs) == pytest.approx((4 - 1 - 1) * math.log(2))


@pytest.mark.parametrize(("gap", "holds"), [(0, True), (0.0005, True), (-0.01, False)])
def test_equality_allows_for_rounding(gap, holds):
    logprobs = {Term("a", TARGET): -1.0, Term("b", TARGET): -1.0 + gap}
    assert (parse_expectation("a=b", NAMES).margin(logprobs) > 0) == holds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a", "compares nothing"),
        ("a>c", "no condition 'c', only a, b"),
        ("a>", "a condition is missing"),
        ("a>=b", "a condition is missing"),
        ("(a>b", r"a \) is missing"),
        ("a & b", "between comparisons"),
        ("(a>b)+1>0", "computes with a comparison"),
        ("2>3", "names no condition"),
        ("(0;%a%)>(1;%b%)", "count from 1"),
        ("(1;%a%)>b", "write b as"),
        ("__import__('os').getcwd()>a", "no condition '__import__'"),
        ("(" * 500 + "a>b" + ")" * 500, "too deeply"),
        ("a+" * 5000 + "a>b", "may have 2000 characters"),
    ],
)
def test_a_bad_expectation_is_refused_with_its_cause(text, cause):
    with pytest.raises(Malformed, match=cause):
        parse_expectation(text, NAMES)


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        (" b <  no sub ", "b<no sub"),
        ("a > b&[ 1>b|b - a > 0.5 ]", "a>b & [1>b | b-a>0.5]"),
        ("(1;%a%) < (1;%b%)", "(1;%a%)<(1;%b%)"),
        ("a - b > 1", "a - b > 1"),
    ],
)
def test_spaces_are_dropped_unless_that_would_spell_another_condition(text, spelling):
    assert usual_spelling(text, NAMES) == spelling
