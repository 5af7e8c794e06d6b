"""Code lengths against probabilities that are listed in full."""

import math
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest

from discourse_probe.config.training import training_for
from discourse_probe.probing import mdl
from discourse_probe.tasks.protocols import Recipe
from tests.probing.planted import make_features, make_problem, make_table, settings_of, solver_for

SETTINGS = settings_of(epochs=6, batch_size=16, standardise=True)


def answers(shape, size):
    """The targets of every answer that an example of ``size`` items allows."""
    if shape == "pair":
        return [[label] for label in range(3)]
    if shape == "choice":
        return np.eye(size, dtype=int)
    return list(permutations(range(size)) if shape == "order" else product((0, 1), repeat=size))


@pytest.mark.parametrize("shape", ["pair", "choice", "order", "units"])
def test_a_code_is_complete_and_costs_its_uniform_length_when_it_knows_nothing(shape):
    problem, rng = make_problem(shape, count=20), np.random.default_rng(0)
    for example in range(5):
        items = problem.splits["train"].take(np.array([example]))
        logits, possible = 2 * rng.normal(size=(len(items), problem.outputs)), answers(shape, len(items))
        nats = [problem.nats(replace(items, targets=np.array(targets)), logits) for targets in possible]
        assert np.exp(-np.array(nats)).sum() == pytest.approx(1)
        assert problem.uniform_bits(items) == pytest.approx(math.log2(len(possible)))


@pytest.mark.parametrize(
    ("shape", "kind"), [("pair", "linear"), ("choice", "linear"), ("order", "linear"), ("order", "crf")]
)
def test_a_signal_compresses_and_noise_does_not(shape, kind, monkeypatch):
    monkeypatch.setattr(mdl, "_LEAST_STEPS", 1)  # for speed
    problem, settings = make_problem(shape, count=200), replace(SETTINGS, epochs=4, batch_size=32, lr=0.06)
    table = make_table(make_features(problem, [0.0, 8.0]), problem)
    noise, signal = mdl.online_code(
        solver_for(kind, settings), table, problem, settings, [settings.fit(0, 1), settings.fit(1, 1)]
    )
    assert 0.9 < noise["uniform_bits"] / noise["bits"] < 1.01
    assert signal["uniform_bits"] / signal["bits"] > 2
    assert signal["block_ends"] == [1, 2, 3, 6, 12, 25, 50, 100, 200]
    assert signal["bits"] == pytest.approx(sum(signal["block_bits"]))


def test_no_block_is_sent_with_a_probe_that_has_seen_it():
    """Features that name their own line let a probe memorise any labels, which saves nothing on new ones."""
    problem = make_problem("pair", count=60)
    values = make_features(problem, [0.0], width=60) * 0
    values[0, range(180), [*range(60)] * 3] = 9
    problem.splits["dev"] = problem.splits["train"]
    [code] = mdl.online_code(
        solver_for("linear", SETTINGS),
        make_table(values, problem, False),
        problem,
        SETTINGS,
        [SETTINGS.fit(0, 1)],
    )
    assert code["bits"] > 0.95 * code["uniform_bits"]


def test_the_small_blocks_of_a_stepped_probe_are_trained_long_enough():
    """After 25 examples, three classes that lie far apart should cost almost nothing."""
    problem, settings = (
        make_problem("pair", count=200),
        training_for(Recipe(64, 20, 5, standardise=True), 200, {}),
    )
    table = make_table(make_features(problem, [8.0], width=6), problem)
    [code] = mdl.online_code(solver_for("linear", settings), table, problem, settings, [settings.fit(0, 1)])
    assert sum(code["block_bits"][-3:]) < 0.1 * 175 * math.log2(3)
