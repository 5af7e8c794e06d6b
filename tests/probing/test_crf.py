"""The CRFs against a list of every path."""

import numpy as np
import pytest
import torch

from discourse_probe.probing import crf, tag_chain
from discourse_probe.probing.crf_sizes import ADJACENCY_RANK
from discourse_probe.probing.inference import TensorPredictions
from discourse_probe.probing.probes.crf import MAX_CRF_SENTENCES
from tests.probing.enumerated import loss_of, paths_of
from tests.probing.planted import make_problem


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
    if isinstance(field, tag_chain.TagChain):
        sizes, tags = (sizes - rng.integers(3, size=sizes.shape)).clip(0, 5), 1 + seed % 4
        logits, targets = logits[:, :tags], torch.from_numpy(rng.integers(tags, size=(3, items)))
    shapes = field.field_weights(logits.shape[1])
    weights = {name: torch.from_numpy(rng.normal(size=(3, *shape))) for name, shape in shapes.items()}
    return logits, weights, targets, sizes


@pytest.mark.parametrize(
    "field", [crf.Chain(), tag_chain.TagChain(), crf.Permutations()], ids=["chain", "tags", "permutations"]
)
@pytest.mark.parametrize("seed", range(12))
def test_normalisers_gradients_and_best_paths_equal_enumeration(field, seed, device, monkeypatch):
    monkeypatch.setattr(crf, "_EDGES_AT_ONCE", 200 if seed % 2 else 2**23)
    monkeypatch.setattr(tag_chain, "_VALUES_AT_ONCE", 1 if seed % 3 else 2**21)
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


@pytest.mark.parametrize("seed", range(4))
def test_the_marginals_of_tags_equal_enumeration_in_a_batch_and_one_by_one(seed):
    field = tag_chain.TagChain()
    logits, weights, _, sizes = random_stack(field, seed)
    marginals = field.log_marginals(logits, weights, sizes).exp()
    for probe, example in zip(*np.nonzero(sizes), strict=True):
        items = slice(sizes[probe, :example].sum(), sizes[probe, : example + 1].sum())
        paths, scores = paths_of(logits[probe, :, items].T, {name: w[probe] for name, w in weights.items()})
        has_tag = torch.nn.functional.one_hot(paths, logits.shape[1]).double()
        expected = torch.einsum("p,pit->ti", scores.softmax(0), has_tag)
        probe_weights = {name: weight[[probe]] for name, weight in weights.items()}
        alone = logits[[probe], :, items], probe_weights, sizes[[[probe]], example]
        torch.testing.assert_close(marginals[probe, :, items], expected)
        torch.testing.assert_close(field.log_marginals(*alone)[0].exp(), expected)
        assert field.best(*alone)[0].tolist() == paths[scores.argmax()].tolist()


@pytest.mark.parametrize("scale", [30, 1024, -1024])
def test_the_tags_of_a_very_sure_probe_still_have_probabilities_that_add_up_to_one(scale):
    """A code's calibration multiplies the scores by up to 1,024."""
    generator, field = torch.Generator().manual_seed(0), tag_chain.TagChain()
    logits, transitions = (scale * torch.randn(1, *shape, generator=generator) for shape in ((3, 4), (4, 4)))
    paths, scores = paths_of(logits[0].T.double(), {"tag_transitions": transitions[0].double()})
    weights = {"tag_transitions": transitions.expand(len(paths), -1, -1)}
    losses = sum(field.losses(logits.expand(len(paths), -1, -1), weights, paths, np.full((len(paths), 1), 4)))
    assert float((-losses).logsumexp(0)) == pytest.approx(0, abs=1e-6)
    if scale == 30:
        torch.testing.assert_close(losses, -scores.log_softmax(0))


def test_a_long_text_with_fifty_tags_keeps_its_precision():
    """Without transitions the words are independent, so the marginals are the softmax."""
    logits = 5 * torch.randn(1, 50, 1000, generator=torch.Generator().manual_seed(0))
    chain = logits, {"tag_transitions": torch.zeros(1, 51, 51)}, np.array([[1000]])
    torch.testing.assert_close(tag_chain.TagChain().log_marginals(*chain), logits.log_softmax(1))
    assert torch.equal(tag_chain.TagChain().best(*chain), logits.argmax(1))


def test_a_tag_that_train_lacks_is_left_out_of_the_code():
    problem, generator = make_problem("links"), torch.Generator().manual_seed(0)
    items = problem.splits["dev"].take(np.arange(3))
    items.targets[[0, 3]] = -1
    logits, transitions = (
        torch.randn(1, 3, len(items), generator=generator),
        torch.randn(4, 4, generator=generator),
    )
    expected = 0
    for example in range(3):
        known = (items.example_numbers == example) & (items.targets >= 0)
        expected += loss_of(
            logits[0].T[known], {"tag_transitions": transitions}, torch.tensor(items.targets[known])
        )
    predictions = TensorPredictions(
        problem, items, logits, tag_chain.TagChain(), {"tag_transitions": transitions[None]}
    )
    assert predictions.bits() == pytest.approx([float(expected) / np.log(2)], rel=1e-5)


def test_adjacency_alone_decodes_the_longest_order():
    size = MAX_CRF_SENTENCES
    order = torch.from_numpy(np.random.default_rng(0).permutation(size))
    vectors = 9 * torch.eye(ADJACENCY_RANK)
    logits = torch.cat([torch.zeros(size, size), vectors[order + 1], vectors[order]], dim=1)
    assert crf.Permutations().best(logits.T[None], {}, np.array([[size]]))[0].tolist() == order.tolist()
