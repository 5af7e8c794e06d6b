"""The bilinear probe and the baselines of links, against plain dense computations and planted links."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from discourse_probe.config.training import training_for
from discourse_probe.config.validation import NO_VALIDATION
from discourse_probe.experiments.cross_validation import divide
from discourse_probe.experiments.run_problems import RunProblems
from discourse_probe.probing import link_field
from discourse_probe.probing.link_baselines import LinkDistance, LinkSurface
from discourse_probe.probing.probes import get_probe
from discourse_probe.probing.solvers.epochs import EpochRunner
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.link_candidates import DISTANCE_STEPS, LinkScheme, distance_steps
from discourse_probe.tasks.link_examples import chain_links, connected
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import STANDARD
from tests.linked import WORDS, document, matching_row, matching_rows
from tests.probing.planted import make_table

SHAPE, PROBE = get_shape("link"), get_probe("bilinear")
STRUCTURES = ("chains", "anchors", "tree", "graph")
RANK = 3


def addresses_of(examples):
    return {
        split: [{"rows": ["r"] * len(example.spans)} for example in examples[split]] for split in examples
    }


def problem_of(examples):
    return Problem(SHAPE, examples, addresses_of(examples), 1, STANDARD.heads)


def matching_examples(structure, **sizes):
    return {
        split: list(map(SHAPE.reading.parse, rows))
        for split, rows in matching_rows(structure, **sizes).items()
    }


def plain_scores(outputs, distance, before):
    """``[items, heads]`` for one document, with no head on the diagonal. ``outputs`` are ``[items, outputs]``."""
    offsets = np.arange(len(outputs)) - np.arange(len(outputs))[:, None]
    scores = link_field.PRODUCT_SCALE * outputs[:, :RANK] @ outputs[:, RANK : 2 * RANK].T
    scores = torch.where(torch.tensor(offsets == 0), outputs[:, 2 * RANK, None], scores)
    scores = (
        scores + distance[distance_steps(offsets.clip(-256, 256))] - torch.tensor(abs(offsets).clip(1)).log()
    )
    return scores.masked_fill(torch.tensor((offsets < -before) | (offsets > 256 - before)), -math.inf)


def plain_losses(gold, outputs, distance, scheme):
    """One document's loss of heads, and of labels."""
    log_probabilities = plain_scores(outputs, distance, scheme.before).log_softmax(dim=1)
    entities, of_heads, of_labels = gold.get("entities", range(gold["spans"])), 0, 0
    for item in range(gold["spans"]):
        links = {entities[link[1]]: link[2:] for link in gold["links"] if link[0] == item}
        right = (
            [head for head in range(gold["spans"]) if head != item and entities[head] in links]
            if links
            else [item]
        )
        if log_probabilities[item, right].max() == -math.inf:
            continue
        of_heads -= log_probabilities[item, right].logsumexp(dim=0)
        if links and scheme.labels:
            head = right[log_probabilities[item, right].argmax()]
            as_item, as_head = outputs[:, 2 * RANK + 1 :].chunk(2, dim=1)
            label = scheme.labels.index(links[entities[head]][0])
            of_labels -= (as_item[item] + as_head[head]).log_softmax(dim=0)[label]
    return of_heads, of_labels


@pytest.mark.parametrize("structure", STRUCTURES)
def test_the_banded_gradient_and_code_length_are_those_of_a_dense_softmax(structure):
    """A document is longer than the band, the graph has a head beyond it, and padding follows the last."""
    rng = random.Random(0)
    rows = [matching_row(structure, size, rng) for size in (7, 1, 270)]
    if structure == "graph":
        rows[0]["links"] += [[2, 5, "long"], [2, 0, "short"], [2, 4, "short"]]
        rows[2]["links"] = [*(link for link in rows[2]["links"] if link[0] != 269), [269, 0, "long"]]
    problem = problem_of({"train": list(map(SHAPE.reading.parse, rows))})
    items, scheme = problem.splits["train"], LinkScheme.of(problem.head)
    generator = torch.Generator().manual_seed(0)
    outputs = 3 * torch.randn(len(items) + 2, 2 * RANK + 1 + 2 * len(scheme.labels), generator=generator)
    distance = torch.randn(DISTANCE_STEPS, generator=generator).requires_grad_()
    outputs.requires_grad_()
    by_document = zip(items.gold, outputs[:-2].split(items.sizes.tolist()), strict=True)
    of_heads, of_labels = map(
        sum, zip(*(plain_losses(*both, distance, scheme) for both in by_document), strict=True)
    )
    (of_heads + of_labels).backward()

    field, logits = PROBE.field(SHAPE, problem.head), outputs.detach().T[None].contiguous()
    weights, targets = {"distance": distance.detach()[None, None]}, items.targets[[*range(len(items)), 0, 0]]
    gradient, by_weight = field.gradients(logits, weights, torch.tensor(targets)[None], items.sizes[None])
    torch.testing.assert_close(gradient[0].T, outputs.grad, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(by_weight["distance"][0, 0], distance.grad, atol=1e-3, rtol=1e-4)
    scores = field.item_scores(logits[..., :-2], weights, items.sizes[None])[0].T.double().numpy()
    assert problem.nats(items, scores) == pytest.approx(of_heads.item(), rel=1e-5)


def test_a_head_beyond_the_candidates_is_an_error_and_is_said():
    far = document(["a"] * 300, [[299, 0], [298, 42]], "chains")
    problem = problem_of({"train": [far]})
    items = problem.splits["train"]
    oracle = (items.targets >= -1).astype(np.float32)
    assert problem.score(items, problem.predict(items, oracle)) == 0.5
    [note] = SHAPE.reading.doubts({"train": [far], "test": [far]})
    assert "the 256 spans before it. Of the 2 test spans that have a head, 1 (50.00%)" in note


def word_table(examples, problem, signals):
    """Each layer is noise, with a direction for each word at that layer's strength."""
    numbers = [
        WORDS.index(word) for split in examples.values() for example in split for word in example.text.split()
    ]
    noise = torch.randn(len(signals), len(numbers), len(WORDS), generator=torch.Generator().manual_seed(0))
    return make_table(noise + torch.tensor(signals)[:, None, None] * torch.eye(len(WORDS))[numbers], problem)


def fit(table, problem, fits, **chosen):
    training = training_for(
        STANDARD.recipes["link"], 1, {"epochs": 12, "batch_size": 4, "lr": 0.1, "hidden": 16, **chosen}
    )
    solver = PROBE.solver()
    with solver.working(problem, 1):
        fitted = solver.fit(table, problem, training.shared, [training.fit(*place) for place in fits])
        return fitted.predict(problem.splits["test"])


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_planted_link_is_found_and_noise_is_not(structure):
    examples = matching_examples(structure, counts=(40, 8, 30))
    problem = problem_of(examples)
    problems = RunProblems(problem, examples, addresses_of(examples), divide(examples, NO_VALIDATION))
    distance, surface = (
        problem.score(
            problem.splits["test"], baseline(problems, examples, addresses_of(examples)).predictions["test"]
        )
        for baseline in (LinkDistance, LinkSurface)
    )
    predictions = fit(word_table(examples, problem, [0.0, 12.0]), problem, [(0, 1), (1, 1)])
    noise, planted = predictions.scores()
    assert min(planted, surface) > 0.75
    assert noise < distance + 0.05 < planted - 0.05
    for answer, gold in zip(predictions.answers()[0], problem.splits["test"].gold, strict=True):
        if structure == "tree":
            assert len(answer["links"]) == gold["spans"] - 1
            assert set(connected(gold["spans"], answer["links"])) == {0}


def test_the_distance_baseline_learns_each_distances_share():
    """Heads are 2 back more often than 1 back, and the commonest label is y."""
    links = [[span, span - 1, "x"] if span % 3 == 0 else [span, span - 2, "y"] for span in range(2, 12)]
    examples = {split: [document("abcdefghijkl", links, "graph")] * 5 for split in ("train", "dev", "test")}
    problems = RunProblems(
        problem_of(examples), examples, addresses_of(examples), divide(examples, NO_VALIDATION)
    )
    [predicted, *_] = LinkDistance(problems, examples, addresses_of(examples)).predictions["test"]
    assert predicted["links"][-10:] == [[span, span - 2, "y"] for span in range(2, 12)]


@pytest.mark.parametrize("least_part", [1, 2**40], ids=["seeds apart", "seeds together"])
def test_a_probe_is_the_same_alone_and_in_a_stack(least_part, monkeypatch):
    monkeypatch.setattr("discourse_probe.probing.solvers.epochs._LEAST_PART_VALUES", least_part)
    examples = matching_examples("graph")
    problem = problem_of(examples)
    table = word_table(examples, problem, [1.0, 3.0])
    stacked = fit(table, problem, [(0, 1), (1, 1), (0, 2), (1, 2)], epochs=2, lr=0.01)
    alone = fit(table, problem, [(1, 2)], epochs=2, lr=0.01)
    assert stacked.bits()[3] == pytest.approx(alone.bits()[0], rel=1e-3)


def test_an_epoch_stays_on_its_device_and_reads_nothing_back():
    examples = matching_examples("tree", counts=(3, 1, 1))
    problem = problem_of(examples)
    table = make_table(torch.empty(2, len(problem.rows), 4, device="meta"), problem)
    training = replace(training_for(STANDARD.recipes["link"], 3, {}), hidden=2)
    stack = PROBE.solver().new_stack(table, problem, training, [training.fit(None, 1)])
    EpochRunner(table, problem, training, PROBE.field(SHAPE, problem.head)).run(stack, 1)
    assert {weight.device.type for weight in stack.weights.values()} == {"meta"}


def test_ten_times_the_spans_take_no_more_than_twelve_times_the_products(monkeypatch):
    product, operations = link_field.product, []

    def counting(left, right):
        operations[-1] += left.numel() * right.shape[2]
        return product(left, right)

    monkeypatch.setattr(link_field, "product", counting)
    for size in (300, 3000):
        problem = problem_of(
            {"train": [document(["a"] * size, chain_links([0, 1, 2] * (size // 3)), "chains")]}
        )
        items, weights = problem.splits["train"], {"distance": torch.zeros(1, 1, DISTANCE_STEPS)}
        operations.append(0)
        targets = torch.tensor(items.targets)[None]
        PROBE.field(SHAPE, problem.head).gradients(
            torch.ones(1, 2 * RANK + 1, size), weights, targets, items.sizes[None]
        )
    assert 0 < operations[1] <= 12 * operations[0]


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_control_has_the_tasks_structure_and_owes_nothing_to_the_test_links(structure):
    examples = matching_examples(structure)
    train = problem_of(examples).splits["train"]
    answers = SHAPE.items.control_answers(examples, addresses_of(examples), train)
    unlinked = {**examples, "test": [replace(example, links=()) for example in examples["test"]]}
    assert SHAPE.items.control_answers(unlinked, addresses_of(examples), train) == answers
    assert [gold["links"] for gold in answers["train"]] != [gold["links"] for gold in train.gold]
    for example, gold in zip(examples["test"], answers["test"], strict=True):
        reread = document(example.text.split(), gold["links"], structure)
        assert list(map(list, reread.links)) == gold["links"]
    assert any(gold["links"] for gold in answers["test"])


@pytest.mark.parametrize("structure", ["chains", "anchors", "graph"])
def test_a_control_links_no_word_that_train_lacks(structure):
    examples = matching_examples(structure)
    examples["train"].append(document([f"once{number}" for number in range(300)], [], structure))
    examples["train"].append(document(["it"] * 2000, [[span + 1, span] for span in range(1999)], structure))
    examples["test"] = [document([f"new{number}" for number in range(20)], [], structure)]
    answers = SHAPE.items.control_answers(
        examples, addresses_of(examples), problem_of(examples).splits["train"]
    )
    assert any(gold["links"] for gold in answers["train"])
    assert answers["test"][0]["links"] == []
