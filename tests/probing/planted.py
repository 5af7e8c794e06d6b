"""Problems of each shape over random features."""

import random

import torch

from discourse_probe.config.training import training_for
from discourse_probe.probing.feature_table import Moments, Table
from discourse_probe.probing.probes import get_probe
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.choice import Choice
from discourse_probe.tasks.constituents import split_at_highest
from discourse_probe.tasks.order import Order
from discourse_probe.tasks.pair import Pair
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import PROTOCOLS, Recipe
from discourse_probe.tasks.tree import DiscourseTree
from discourse_probe.tasks.units import Units
from tests.probing import links


def settings_of(epochs, batch_size, standardise):
    recipe = Recipe(batch_size, epochs, patience=2, lr=0.02, standardise=standardise)
    return training_for(recipe, 1, {})


def solver_for(kind, settings):
    return get_probe("mlp" if settings.hidden else kind).solver()


def example(shape, rng):
    size = rng.randint(2, 5)
    if shape == "pair":
        return Pair("a", "b", rng.choice("xyz")), {"rows": ["r"]}
    if shape == "pair_regression":
        return Pair("a", "b", rng.gauss(3, 2)), {"rows": ["r"]}
    if shape == "choice":
        return Choice(("a",), ("b",) * size, rng.randrange(size)), {"rows": ["r"] * size}
    if shape == "order":
        return Order(("a",) * size, tuple(rng.sample(range(size), size))), {"rows": ["r"]}
    if shape == "tree":
        tree = split_at_highest([rng.random() for _ in range(2 * size)])
        return DiscourseTree(("a",) * (2 * size + 1), None, tree), {
            "rows": ["r"],
            "lengths": [1] * (2 * size + 1),
        }
    if shape == "links":
        return links.example(rng), {"rows": ["r"]}
    units = tuple("a" * rng.randint(1, 3) for _ in range(size))  # a token a letter
    return Units(units), {"rows": ["r"], "offsets": [[n, n + 1] for n in range(len("".join(units)))]}


def make_problem(shape, protocol="standard", count=40, seed=0):
    rng = random.Random(seed)
    splits = {split: [example(shape, rng) for _ in range(count)] for split in ("train", "dev", "test")}
    examples, addresses = (
        {split: [both[n] for both in pairs] for split, pairs in splits.items()} for n in (0, 1)
    )
    return Problem(
        links.SHAPE if shape == "links" else get_shape(shape),
        examples,
        addresses,
        1,
        PROTOCOLS[protocol].heads,
    )


def make_table(values, problem, standardise=True, layers=None):
    moments, lines = Moments(len(values), 1, values.shape[2], values.device), problem.splits["train"].lines
    for number, layer in enumerate(values):
        moments.add(number, 0, layer[:lines])
    return Table(
        values, layers or range(len(values)), problem.reach, moments.scaling(lines) if standardise else None
    )


def make_features(problem, signals, width=12):
    """[layers, lines, width]: noise, with each item's target added at each layer's strength."""
    generator = torch.Generator().manual_seed(0)
    parts = []
    for items in problem.splits.values():
        part = 2 + torch.randn(len(signals), items.lines, width, generator=generator)
        strengths = torch.tensor(signals, dtype=torch.float32)[:, None]
        if problem.shape.items.loss == "squared_error":
            part[:, items.item_lines[:, 0], 0] += strengths * torch.from_numpy(items.targets)
        else:
            part[:, items.item_lines[:, 0], items.targets] += strengths
        parts.append(part)
    return torch.cat(parts, dim=1)
