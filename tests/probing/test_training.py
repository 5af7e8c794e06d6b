from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from transformers import get_linear_schedule_with_warmup

from discourse_probe.probing import training
from discourse_probe.probing.randomness import draw_epoch, dropout_tape, initial_weights
from discourse_probe.probing.settings import Overrides, Training
from discourse_probe.probing.stack import Stack
from discourse_probe.probing.tables import Table
from discourse_probe.protocols import PAPER, STANDARD
from discourse_probe.tasks import TASKS
from tests.probing.planted import make_features, make_problem

SHAPES = ("pair", "choice", "order", "units")
SETTINGS = Training("linear", None, 0.02, 8, 7, 2, 0.2, False, 0.1, 1.0, 1)
PROBES = [(layer, seed) for seed in (1, 2) for layer in range(3)]


def autograd_probe(problem, values, settings, seed, masked):
    """One probe the usual way, given the stack's starting weights, batches and dropout masks."""
    train, dev = problem.splits["train"], problem.splits["dev"]
    if settings.standardise:
        values = (values - values[: train.lines].mean(0)) / values[: train.lines].std(0, correction=0)

    def inputs(items, offset):
        return torch.cat([values[items.first_line + offset + step] for step in range(problem.reach)], dim=1)

    features, dev_features = inputs(train, 0), inputs(dev, train.lines)
    width = features.shape[1]
    sizes = [width, *([settings.hidden] if settings.hidden else []), problem.outputs]
    maps = [torch.nn.Linear(*both) for both in pairwise(sizes)]
    model = torch.nn.Sequential(maps[0], *([torch.nn.ReLU(), maps[1]] if settings.hidden else []))
    for parameter, start in zip(model.parameters(), initial_weights(seed, sizes), strict=True):
        parameter.data = torch.from_numpy(start).reshape(parameter.shape)
    epochs = [
        draw_epoch(seed, n + 1, problem.batch_bounds(), settings.batch_size) for n in range(settings.epochs)
    ]
    steps = sum(len(epoch.examples) for epoch in epochs)
    optimiser = torch.optim.Adam(model.parameters(), lr=settings.lr, eps=1e-8)
    schedule = get_linear_schedule_with_warmup(optimiser, int(0.1 * steps), steps)
    tape = torch.from_numpy(dropout_tape(seed, settings.dropout, width))
    lengths = np.repeat(train.sizes, train.sizes)
    best = (-np.inf, 0, None)
    for number, epoch in enumerate(epochs, 1):
        for (start, end), examples in zip(pairwise(epoch.cuts), epoch.examples, strict=True):
            items = epoch.items[start:end]
            logits = model(
                features[items] * torch.stack([tape[m : m + width] for m in epoch.masks[start:end]])
            )
            targets = torch.from_numpy(train.targets[items])
            if problem.binary:
                loss = F.binary_cross_entropy_with_logits(logits[:, 0], targets.float(), reduction="sum")
            elif masked:
                loss = sum(
                    map(
                        F.cross_entropy, (z[:n] for z, n in zip(logits, lengths[items], strict=True)), targets
                    )
                )
            else:
                loss = F.cross_entropy(logits, targets, reduction="sum")
            optimiser.zero_grad()
            (loss / examples).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
        score = problem.score(dev, problem.predict(dev, model(dev_features).detach().numpy()))
        if score > best[0]:
            best = (score, number, [parameter.detach().clone() for parameter in model.parameters()])
        elif number - best[1] >= settings.patience:
            break
    return best[1:]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("protocol", ["standard", "paper"])
@pytest.mark.parametrize("hidden", [None, 5])
def test_a_stack_follows_plain_autograd(shape, protocol, hidden, device):
    problem = make_problem(shape, protocol)
    values = make_features(problem, [0.0, 1.0, 3.0])
    settings = replace(SETTINGS, hidden=hidden, standardise=protocol == "standard")
    table = Table(values.to(device, copy=True), problem, settings.standardise)
    trained = training.train(table, problem, settings, PROBES)
    for place, (layer, seed) in enumerate(PROBES):
        masked = (shape, protocol) == ("order", "standard")
        epoch, weights = autograd_probe(problem, values[layer], settings, seed, masked)
        assert trained.epochs[place] == epoch
        for ours, theirs in zip(trained.weights, weights, strict=True):
            torch.testing.assert_close(ours[place].cpu().reshape(theirs.shape), theirs, atol=2e-4, rtol=1e-3)


def test_a_probe_is_the_same_alone_and_in_any_stack_or_chunks(monkeypatch):
    problem = make_problem("units")
    values = make_features(problem, [0.0, 1.0, 3.0])
    settings = replace(SETTINGS, batch_size=30, hidden=4)
    together = training.train(Table(values, problem, False), problem, settings, PROBES)
    monkeypatch.setitem(training._CHUNK_VALUES, "cpu", 1)
    for place, (layer, seed) in enumerate(PROBES):
        alone = training.train(Table(values[[layer]], problem, False), problem, settings, [(0, seed)])
        torch.testing.assert_close([w[0] for w in alone.weights], [w[place] for w in together.weights])


@pytest.mark.parametrize("shape", SHAPES)
def test_a_planted_signal_is_found_and_noise_is_not(shape):
    problem = make_problem(shape, count=200)
    table = Table(make_features(problem, [0.0, 8.0]), problem, True)
    trained = training.train(table, problem, replace(SETTINGS, patience=8), [(0, 1), (1, 1)])
    test = problem.splits["test"]
    logits = training.evaluate(table, trained.weights, [0, 1], "test")
    noise, signal = (problem.score(test, problem.predict(test, own)) for own in logits)
    assert noise < 0.45
    assert signal > 0.97


def test_a_diverging_probe_does_not_spoil_its_stack():
    problem = make_problem("pair")
    values = make_features(problem, [1.0, 1.0])
    values[0, 3] = np.inf
    both = training.train(Table(values, problem, False), problem, SETTINGS, [(0, 1), (1, 1)])
    alone = training.train(Table(values, problem, False), problem, SETTINGS, [(1, 1)])
    assert both.epochs == [0, *alone.epochs]
    torch.testing.assert_close(both.weights[0][1], alone.weights[0][0])


@pytest.mark.parametrize("shape", SHAPES)
def test_an_epoch_stays_on_its_device_and_reads_nothing_back(shape):
    """Tensors on the meta device have no values, so any wait for one is an error."""
    problem = make_problem(shape, count=10)
    table = Table(make_features(problem, [0.0] * 3).to("meta"), problem, True)
    stack = Stack([seed for _, seed in PROBES], [table.width, 4, problem.outputs], table.device)
    training._EpochRunner(table, problem, SETTINGS).run(stack, PROBES, 1)
    assert {weight.device.type for weight in stack.weights} == {"meta"}


def test_standardising_uses_train_only_and_leaves_constants_small():
    problem = make_problem("pair")
    values = make_features(problem, [0.0])
    values[0, :, 0] = 7.0
    values[0, :, 1] = 8.0 + 2**-7 * (torch.arange(120) % 2)  # constant but for float16's last bit
    values[0, 40:, 2] += 100
    Table(values, problem, True)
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
    ("protocol", "examples", "given", "expected"),
    [
        (STANDARD, 10000, {}, (20, 5, 1)),
        (STANDARD, 640, {}, (200, 50, 10)),
        (STANDARD, 640, {"epochs": 7, "patience": 2}, (7, 2, 1)),
        (PAPER, 900, {}, (100, 10, 1)),
    ],
)
def test_small_data_gets_2000_steps_under_standard(protocol, examples, given, expected):
    settings = Overrides(**given).applied_to(protocol.recipe(TASKS["connective"]), examples)
    assert (settings.epochs, settings.patience, settings.check_every) == expected
