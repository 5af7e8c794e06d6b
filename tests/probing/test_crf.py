"""Both CRFs against a list of every path."""

import numpy as np
import pytest
import torch

from discourse_probe.probing import crf
from discourse_probe.probing.crf_sizes import ADJACENCY_RANK
from discourse_probe.probing.probes.crf import MAX_CRF_SENTENCES
from tests.probing.enumerated import loss_of, paths_of


def random_stack(field, seed):
    """Three probes with examples of different sizes, so that each has its own amount of padding."""
    rng, chain = np.random.default_rng(seed), isinstance(field, crf.Chain)
    sizes = rng.integers(0, 9, (3, 4)) if chain else rng.integers(2, 7, (3, 4))
    items = int(sizes.sum(1).max() + rng.integers(3))
    logits = torch.from_numpy(2 * rng.normal(size=(3, 1 if chain else 7 + 2 * ADJACENCY_RANK, items)))
    logits[:, 7:] *= 3  # so that adjacency counts as much as place
    targets = torch.from_numpy(rng.integers(2, size=(3, items)))
    for probe, lengths in enumerate(sizes if not chain else ()):
        targets[probe, : lengths.sum()] = torch.from_numpy(
            np.concatenate([rng.permutation(n) for n in lengths])
        )
    weights = {
        name: torch.from_numpy(rng.normal(size=(3, *size))) for name, size in field.field_weights.items()
    }
    return logits, weights, targets, sizes


@pytest.mark.parametrize("field", [crf.Chain(), crf.Permutations()], ids=["chain", "permutations"])
@pytest.mark.parametrize("seed", range(12))
def test_normalisers_gradients_and_best_paths_equal_enumeration(field, seed, device, monkeypatch):
    monkeypatch.setattr(crf, "_EDGES_AT_ONCE", 200 if seed % 2 else 2**23)
    logits, weights, targets, sizes = random_stack(field, seed)
    sent = logits.to(device), {name: weight.to(device) for name, weight in weights.items()}
    losses = sum(field.losses(*sent, targets.to(device), sizes)).cpu()
    by_logits, by_weights = field.gradients(*sent, targets.to(device), sizes)
    best = field.best(*sent, sizes).cpu()
    for probe, own_sizes in enumerate(sizes):
        probe_logits = logits[probe].T.clone().requires_grad_()
        field_weights = {name: weight[probe].clone().requires_grad_() for name, weight in weights.items()}
        expected = 0
        for end, size in zip(own_sizes.cumsum(), own_sizes, strict=True):
            items = slice(end - size, end)
            expected += loss_of(probe_logits[items], field_weights, targets[probe, items])
            paths, scores = paths_of(probe_logits[items], field_weights)
            assert best[probe, items].tolist() == paths[scores.argmax()].tolist()
        expected.backward()
        torch.testing.assert_close(losses[probe], expected.detach())
        torch.testing.assert_close(by_logits[probe].T.cpu(), probe_logits.grad)  # which is 0 for the padding
        for name, weight in field_weights.items():
            torch.testing.assert_close(by_weights[name][probe].cpu(), weight.grad)


def test_ties_still_give_one_whole_path():
    sizes = np.array([[5, 3]])
    order = crf.Permutations().best(torch.zeros(1, 5 + 2 * ADJACENCY_RANK, 8), {}, sizes)[0].tolist()
    assert (sorted(order[:5]), sorted(order[5:])) == ([0, 1, 2, 3, 4], [0, 1, 2])
    alternating = {"transitions": torch.tensor([[[-9.0, 0], [0, -9.0]]])}
    assert crf.Chain().best(torch.zeros(1, 1, 8), alternating, sizes)[0].tolist() == [0, 1, 0, 1, 0, 0, 1, 0]


def test_a_very_long_chain_keeps_its_precision():
    """Without transitions the places are independent, so the gradient is the sigmoid's."""
    logits = 5 * torch.randn(1, 1, 100_001, generator=torch.Generator().manual_seed(0))
    weights, targets = {"transitions": torch.zeros(1, 2, 2)}, torch.zeros(1, 100_001, dtype=torch.long)
    gradient, _ = crf.Chain().gradients(logits, weights, targets, np.array([[100_001]]))
    torch.testing.assert_close(gradient, logits.sigmoid())


def test_adjacency_alone_decodes_the_longest_order():
    size = MAX_CRF_SENTENCES
    order = torch.from_numpy(np.random.default_rng(0).permutation(size))
    vectors = 9 * torch.eye(ADJACENCY_RANK)
    logits = torch.cat([torch.zeros(size, size), vectors[order + 1], vectors[order]], dim=1)
    assert crf.Permutations().best(logits.T[None], {}, np.array([[size]]))[0].tolist() == order.tolist()
