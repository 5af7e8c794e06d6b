"""The CRFs by listing every path of one example. ``logits`` are [items, outputs]."""

from itertools import permutations, product

import torch

from discourse_probe.probing.crf import ADJACENCY_SCALE
from discourse_probe.probing.crf_sizes import ADJACENCY_RANK


def chain_paths(logits, transitions):
    paths = torch.tensor(list(product((0, 1), repeat=len(logits))), dtype=torch.long)
    before = torch.cat([torch.ones(len(paths), 1, dtype=torch.long), paths], dim=1)[:, :-1]
    return paths, (paths * logits[:, 0] + transitions[before, paths]).sum(1)


def tag_paths(logits, transitions):
    """The last row of the transitions is from an example's start, and the last column to its end."""
    paths = torch.tensor(list(product(range(logits.shape[1]), repeat=len(logits))), dtype=torch.long)
    edge = torch.full((len(paths), 1), -1)
    steps = transitions[torch.cat([edge, paths], dim=1), torch.cat([paths, edge], dim=1)]
    return paths, logits[torch.arange(len(logits)), paths].sum(1) + steps.sum(1)


def order_paths(logits):
    """A path has each sentence's place."""
    size = len(logits)
    first, second = logits[:, -2 * ADJACENCY_RANK :].chunk(2, dim=1)
    adjacent = first @ second.T * ADJACENCY_SCALE
    paths = torch.tensor(list(permutations(range(size))))
    follows = paths[:, None, :] == paths[:, :, None] + 1
    return paths, logits[torch.arange(size), paths].sum(1) + (follows * adjacent).sum((1, 2))


def paths_of(logits, weights):
    if "tag_transitions" in weights:
        return tag_paths(logits, weights["tag_transitions"])
    return chain_paths(logits, weights["transitions"]) if "transitions" in weights else order_paths(logits)


def loss_of(logits, weights, targets):
    paths, scores = paths_of(logits, weights)
    return scores.logsumexp(0) - scores[(paths == targets).all(1)][0]
