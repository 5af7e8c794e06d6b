"""One probe the usual way, given the stack's starting weights, batches and dropout masks."""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from transformers import get_linear_schedule_with_warmup

from discourse_probe.probing.crf_sizes import ADJACENCY_RANK
from discourse_probe.probing.randomness import draw_epoch, dropout_tape, initial_weights
from discourse_probe.probing.solvers.stack import SCALAR_LR_FACTOR
from tests.probing.enumerated import loss_of, paths_of


def autograd_probe(problem, values, settings, probe, masked, crf):
    train, dev, binary = problem.splits["train"], problem.splits["dev"], problem.shape.items.loss == "sigmoid"
    if settings.standardise:
        seen = values[:, : train.lines]
        values = (values - seen.mean(1, keepdim=True)) / seen.std(1, correction=0, keepdim=True)
    width = values.shape[2] * problem.reach
    outputs = problem.outputs + 2 * ADJACENCY_RANK * (crf and problem.shape.name == "order")
    names = [*["hidden_weight", "hidden_bias"] * bool(settings.hidden), "weight", "bias"]
    drawn = initial_weights(probe.seed, [width, *filter(None, [settings.hidden]), outputs])
    weights = dict(zip(names, map(torch.from_numpy, drawn), strict=True))
    if crf and binary:
        weights["transitions"] = torch.zeros(2, 2)
    if crf and problem.shape.name == "links":
        weights["tag_transitions"] = torch.zeros(outputs + 1, outputs + 1)
    if probe.layer is None:
        weights["mix"] = torch.zeros(1, len(values))

    def model(lines, mask=1):
        layer = values[probe.layer or 0]
        if probe.layer is None:
            layer = (weights["mix"][0].softmax(0)[:, None, None] * values).sum(0)
        inputs = torch.cat([layer[side] for side in lines.T], dim=1) * mask
        if settings.hidden:
            inputs = F.linear(inputs, weights["hidden_weight"], weights["hidden_bias"][:, 0]).relu()
        return F.linear(inputs, weights["weight"], weights["bias"][:, 0])

    def loss(logits, items):
        targets = torch.from_numpy(train.targets[items])
        if crf:
            owners = torch.from_numpy(np.searchsorted(train.bounds, items, "right"))
            return sum(loss_of(logits[owners == e], weights, targets[owners == e]) for e in owners.unique())
        if binary:
            return F.binary_cross_entropy_with_logits(logits[:, 0], targets.float(), reduction="sum")
        if targets.is_floating_point():
            return ((logits[:, 0] - targets) ** 2).sum() / 2
        if not masked:
            return F.cross_entropy(logits, targets, reduction="sum")
        lengths = np.repeat(train.sizes, train.sizes)[items]
        return sum(F.cross_entropy(z[:n], t) for z, n, t in zip(logits, lengths, targets, strict=True))

    def predictions(logits):
        if not crf:
            return problem.predict(dev, logits.numpy())
        listed = (paths_of(example_logits, weights) for example_logits in logits.split(dev.sizes.tolist()))
        best = [paths[scores.argmax()] for paths, scores in listed]
        if problem.shape.name == "links":
            return [[problem.head.labels[tag] for tag in path] for path in best]
        return [(path.nonzero()[:, 0] + 1 if binary else path).tolist() for path in best]

    scalars = {"transitions", "tag_transitions", "mix", *["bias"] * settings.standardise}
    optimiser = torch.optim.AdamW(
        [
            {
                "params": weight.requires_grad_(),
                "lr": probe.lr * (SCALAR_LR_FACTOR if name in scalars else 1),
                "weight_decay": probe.weight_decay * name.endswith("weight"),
            }
            for name, weight in weights.items()
        ]
    )
    bounds = problem.batch_bounds()
    epochs = [draw_epoch(probe.seed, n + 1, bounds, settings.batch_size) for n in range(settings.epochs)]
    steps = sum(len(epoch.examples) for epoch in epochs)
    schedule = get_linear_schedule_with_warmup(optimiser, int(0.1 * steps), steps)
    tape = torch.from_numpy(dropout_tape(probe.seed, settings.dropout, width))
    best = (-np.inf, 0, None)
    for number, epoch in enumerate(epochs, 1):
        for (start, end), examples in zip(pairwise(epoch.cuts), epoch.examples, strict=True):
            items, mask = (
                epoch.items[start:end],
                torch.stack([tape[m : m + width] for m in epoch.masks[start:end]]),
            )
            optimiser.zero_grad()
            (loss(model(train.item_lines[items], mask), items) / examples).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            score = problem.score(dev, predictions(model(dev.item_lines + train.lines)))
        if score > best[0]:
            best = (score, number, {name: weight.detach().clone() for name, weight in weights.items()})
        elif number - best[1] >= settings.patience:
            break
    return best[1:]
