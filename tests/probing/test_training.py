from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

from discourse_probe.config.training import training_for
from discourse_probe.probing import feature_table as tables
from discourse_probe.probing.probes import get_probe
from discourse_probe.probing.randomness import draw_epoch, dropout_tape
from discourse_probe.probing.solvers import epochs, products
from discourse_probe.probing.solvers.epochs import EpochRunner
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.protocols import PAPER, STANDARD
from tests.probing.plain_probe import autograd_probe
from tests.probing.planted import make_features, make_problem, make_table, settings_of, solver_for

SHAPES = ("pair", "choice", "order", "units", "links", "pair_regression")
KINDS = [*((shape, "linear") for shape in SHAPES), ("order", "crf"), ("units", "crf"), ("links", "crf")]
SETTINGS = settings_of(epochs=8, batch_size=7, standardise=False)
PROBES = [SETTINGS.fit(layer, seed) for seed in (1, 2) for layer in range(3)]


def train(table, problem, settings, probes, kind="linear"):
    return solver_for(kind, settings).fit(table, problem, settings, probes)


def assert_follows_autograd(shape, protocol, settings, probes, device, count=18, kind="linear"):
    problem = make_problem(shape, protocol, count)
    values = make_features(problem, [0.0, 1.0, 3.0])
    table = make_table(values.to(device, copy=True), problem, settings.standardise)
    trained = train(table, problem, settings, probes, kind)
    for place, probe in enumerate(probes):
        epoch, weights = autograd_probe(
            problem, values, settings, probe, (shape, protocol) == ("order", "standard"), kind == "crf"
        )
        assert trained.epochs[place] == epoch
        ours = {name: weight[place].cpu() for name, weight in trained.stacked.items()}
        if (shape, kind) == ("order", "crf"):
            # Every order takes each place once, so a place's bias has no effect and drifts with rounding.
            ours["bias"][: problem.outputs] = weights["bias"][: problem.outputs]
        torch.testing.assert_close(ours, weights, atol=5e-4, rtol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("protocol", "hidden"),
    [
        ("standard", None),
        ("paper", 5),
        pytest.param("standard", 5, marks=pytest.mark.slow),
        pytest.param("paper", None, marks=pytest.mark.slow),
    ],
)
def test_a_stack_follows_plain_autograd(shape, protocol, hidden, device):
    settings = replace(SETTINGS, hidden=hidden, standardise=protocol == "standard")
    assert_follows_autograd(shape, protocol, settings, PROBES, device)


def test_a_stack_of_rates_and_decays_follows_adamw(device):
    settings = replace(SETTINGS, hidden=5, standardise=True)
    probes = [
        p._replace(lr=lr, weight_decay=wd) for lr in (0.01, 0.03) for wd in (0, 0.5) for p in PROBES[2:4]
    ]
    assert_follows_autograd("pair", "standard", settings, probes, device)


@pytest.mark.parametrize(("shape", "hidden"), [("pair", None), ("pair", 5), ("units", None), ("links", None)])
def test_a_mix_follows_plain_autograd(shape, hidden, device):
    settings = replace(SETTINGS, hidden=hidden, standardise=True)
    assert_follows_autograd(
        shape, "standard", settings, [settings.fit(None, 1), settings.fit(None, 2)], device
    )


@pytest.mark.parametrize("shape", ["order", "units", "links"])
@pytest.mark.parametrize("layer", [2, None])
def test_a_stack_of_crfs_follows_autograd_over_every_path(shape, layer, device, monkeypatch):
    monkeypatch.setattr(tables, "_FEWEST_ITEMS", 8)
    monkeypatch.setattr(tables, "_CHUNK_VALUES", {device: 1})
    settings = replace(SETTINGS, epochs=2, batch_size=4, standardise=True)
    assert_follows_autograd(
        shape, "standard", settings, [settings.fit(layer, s) for s in (1, 2)], device, count=10, kind="crf"
    )


def test_a_crf_that_keeps_only_some_features_of_a_step_follows_autograd(monkeypatch):
    monkeypatch.setattr(tables, "_FEWEST_ITEMS", 8)
    monkeypatch.setattr(tables, "_CHUNK_VALUES", {"cpu": 1})
    width = make_features(make_problem("units"), [0.0]).shape[-1]
    monkeypatch.setattr(epochs, "KEPT_VALUES", 2 * 10 * width)  # one chunk of two-token items
    settings = replace(SETTINGS, epochs=3, batch_size=4, standardise=True)
    assert_follows_autograd("units", "standard", settings, [settings.fit(2, 1)], "cpu", count=10, kind="crf")


@pytest.mark.parametrize("onednn", ["0", "1"])
def test_the_libraries_for_large_products_follow_autograd(onednn, monkeypatch):
    monkeypatch.setattr(products, "_LARGE_SIDE", 1)
    monkeypatch.setenv("DPROBE_ONEDNN", onednn)
    settings = replace(SETTINGS, hidden=5, standardise=True)
    assert_follows_autograd("units", "standard", settings, PROBES[2:3], "cpu")


@pytest.mark.parametrize("kind", ["mlp", "crf"])
def test_a_probe_is_the_same_alone_and_in_any_stack_or_chunks(kind, monkeypatch):
    problem = make_problem("units")
    values = make_features(problem, [0.0, 1.0, 3.0])
    settings = replace(SETTINGS, epochs=4, batch_size=30, hidden=4 if kind == "mlp" else None)
    together = train(make_table(values, problem, False), problem, settings, PROBES, kind)
    monkeypatch.setitem(tables._CHUNK_VALUES, "cpu", 1)
    for place, probe in enumerate(PROBES):
        table = make_table(values[[probe.layer]], problem, False, [probe.layer])
        alone = train(table, problem, settings, [probe], kind)
        for name, weight in together.stacked.items():
            torch.testing.assert_close(alone.stacked[name][0], weight[place])


@pytest.mark.parametrize(("shape", "kind"), KINDS)
def test_a_planted_signal_is_found_and_noise_is_not(shape, kind):
    problem, settings = make_problem(shape, count=200), replace(SETTINGS, batch_size=40, patience=8)
    table = make_table(make_features(problem, [0.0, 8.0]), problem)
    trained = train(table, problem, settings, [fit._replace(lr=0.1) for fit in PROBES[:2]], kind)
    test = problem.splits["test"]
    predicted = trained.predict(test)
    noise, signal = (problem.score(test, answers) for answers in predicted.answers())
    assert noise < 0.45
    assert signal > 0.97


@pytest.mark.parametrize(("shape", "kind"), KINDS)
def test_a_diverging_probe_does_not_spoil_its_stack(shape, kind):
    problem, settings = make_problem(shape, count=10), replace(SETTINGS, epochs=3)
    values = make_features(problem, [1.0, 1.0])
    values[0, problem.splits["train"].item_lines[3, 0]] = np.inf
    both = train(make_table(values, problem, False), problem, settings, PROBES[:2], kind)
    alone = train(make_table(values, problem, False), problem, settings, PROBES[1:2], kind)
    assert both.epochs == [0, *alone.epochs]
    torch.testing.assert_close(both.stacked["weight"][1], alone.stacked["weight"][0])


def test_a_probe_that_diverges_after_a_good_epoch_has_failed():
    problem = make_problem("pair")
    table = make_table(make_features(problem, [3.0]), problem)
    unstable = PROBES[0]._replace(weight_decay=2000.0)
    assert train(table, problem, replace(SETTINGS, epochs=1), [unstable]).epochs == [1]
    assert train(table, problem, replace(SETTINGS, patience=8), [unstable]).epochs == [0]


@pytest.mark.parametrize(("shape", "kind"), KINDS)
@pytest.mark.parametrize("mix", [False, True])
def test_an_epoch_stays_on_its_device_and_reads_nothing_back(shape, kind, mix):
    """Tensors on the meta device have no values, so any wait for one is an error."""
    problem = make_problem(shape, count=3)
    table = make_table(make_features(problem, [0.0] * 3).to("meta"), problem)
    settings = replace(SETTINGS, hidden=None if kind == "crf" else 4)
    stack = solver_for(kind, settings).new_stack(
        table, problem, settings, [settings.fit(None, 1)] if mix else PROBES
    )
    EpochRunner(table, problem, settings, get_probe(kind).crf(problem.shape)).run(stack, 1)
    assert {weight.device.type for weight in stack.weights.values()} == {"meta"}


def test_standardising_uses_train_only_and_leaves_constants_small():
    problem = make_problem("pair")
    values = make_features(problem, [0.0])
    values[0, :, 0] = 7.0
    values[0, :, 1] = 8.0 + 2**-7 * (torch.arange(120) % 2)  # constant but for float16's last bit
    values[0, 40:, 2] += 100
    make_table(values, problem)
    assert values[0, :, :2].abs().max() < 0.01
    torch.testing.assert_close(values[0, :40, 2:].std(0, correction=0), torch.ones(10))
    assert values[0, 40:, 2].min() > 50


def test_an_epoch_takes_whole_examples_once_each():
    bounds = np.cumsum([0, 3, 1, 0, 4, 2, 5, 1])
    epochs = [draw_epoch(seed, number, bounds, 3) for seed in (1, 2) for number in (1, 2)]
    assert len({tuple(epoch.items) for epoch in epochs}) == 4
    for epoch in epochs:
        assert sorted(epoch.items) == list(range(16))
        assert epoch.examples.tolist() == [3, 3, 1]
        owners = [set(np.searchsorted(bounds, epoch.items[a:b], "right")) for a, b in pairwise(epoch.cuts)]
        assert sum(map(len, owners)) == 6


def test_dropout_drops_each_feature_at_its_rate_and_independently():
    tape = dropout_tape(1, 0.2, 50)
    masks = np.stack([tape[at : at + 50] for at in draw_epoch(1, 1, np.arange(20001), 64).masks])
    np.testing.assert_allclose((masks == 0).mean(0), 0.2, atol=0.015)
    np.testing.assert_allclose(masks.mean(), 1, atol=0.005)
    assert abs(np.corrcoef(masks.T) - np.eye(50)).max() < 0.05


@pytest.mark.parametrize(
    ("protocol", "examples", "chosen", "expected"),
    [
        (STANDARD, 10000, {}, (20, 5, 1)),
        (STANDARD, 640, {}, (200, 50, 10)),
        (STANDARD, 640, {"epochs": 7, "patience": 2}, (7, 2, 1)),
        (PAPER, 900, {}, (100, 10, 1)),
    ],
)
def test_small_data_gets_2000_steps_under_standard(protocol, examples, chosen, expected):
    settings = training_for(protocol.recipe("connective", get_shape("pair")), examples, chosen)
    assert (settings.epochs, settings.patience, settings.check_every) == expected


@pytest.mark.parametrize("shape", ["pair", "order", "units"])
@pytest.mark.parametrize("mix", [False, True])
def test_seeds_taken_one_by_one_train_as_they_do_together(shape, mix, monkeypatch):
    problem = make_problem(shape, count=18)
    table = make_table(make_features(problem, [0.5] * 3), problem)
    probes = [SETTINGS.fit(None, seed) for seed in (1, 2)] if mix else sorted(PROBES)
    together = train(table, problem, SETTINGS, probes)
    monkeypatch.setattr("discourse_probe.probing.solvers.epochs._LEAST_PART_VALUES", 0)
    apart = train(table, problem, SETTINGS, probes)
    assert apart.epochs == together.epochs
    torch.testing.assert_close(apart.stacked, together.stacked, rtol=1e-3, atol=1e-4)
