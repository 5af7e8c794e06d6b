"""The scores and the decoding of links, against an outside scorer, a published example and brute force."""

import random
from collections import Counter
from itertools import product

import numpy as np
import pytest
from scorch import scores as scorch

from discourse_probe.statistics.jackknife import Jackknife
from discourse_probe.tasks import arborescence, get_shape
from discourse_probe.tasks.arborescence import best_tree
from discourse_probe.tasks.link_examples import chain_links, gold_of
from discourse_probe.tasks.metrics import whole_sample
from tests.linked import document

SHAPE = get_shape("link")
METRICS = SHAPE.metrics


def scores_of(examples, predictions, sums=whole_sample):
    gold = list(map(gold_of, examples))
    metric = METRICS.main_metric({"train": gold})
    scores = METRICS.scores(metric, list(map(METRICS.outline, examples, gold)), predictions, sums).metrics
    assert METRICS.example_scores(metric, gold, predictions).mean() == pytest.approx(scores[metric][0])
    return scores if sums is not whole_sample else {name: score[0] for name, score in scores.items()}


def chains(entities):
    return document(["a"] * len(entities), chain_links(entities), "chains")


def clusters(documents):
    """The entities of several mentions, as scorch takes them."""
    members = {}
    for number, entities in enumerate(documents):
        for mention, entity in enumerate(entities):
            members.setdefault((number, entity), set()).add((number, mention))
    return [mentions for mentions in members.values() if len(mentions) > 1]


def test_the_worked_example_of_pradhan_et_al_2014():
    """The key is {a, b, c} and {d, e, f, g}. The response is {a, b}, {c, d} and {f, g, h, i}."""
    scores = scores_of([chains("111222234")], [{"links": chain_links("112203333")}])
    assert scores["muc_f1"] == pytest.approx(0.4)
    assert scores["b_cubed_f1"] == pytest.approx(2 * (35 / 84) * 0.5 / (35 / 84 + 0.5))
    assert scores["ceaf_e_f1"] == pytest.approx(0.52)


@pytest.mark.parametrize("seed", range(3))
def test_conll_f1_and_its_replicates_are_those_of_scorch(seed):
    rng = random.Random(seed)
    key = [rng.choices(range(12), k=rng.randint(1, 40)) for _ in range(4)]
    response = [[entity if rng.random() < 0.6 else rng.randrange(15) for entity in doc] for doc in key]
    predictions = [{"links": chain_links(entities)} for entities in response]
    scores = scores_of(list(map(chains, key)), predictions, Jackknife(list("abcd")).sums)
    scorers = {"muc_f1": scorch.muc, "b_cubed_f1": scorch.b_cubed, "ceaf_e_f1": scorch.ceaf_e}
    for replicate, left_out in enumerate([None, *range(4)]):
        sides = [
            clusters(doc for number, doc in enumerate(side) if number != left_out) for side in (key, response)
        ]
        expected = {name: scorer(*sides)[2] for name, scorer in scorers.items()}
        expected["conll_f1"] = scorch.conll2012(*sides)
        assert {name: scores[name][replicate] for name in expected} == pytest.approx(expected)


def test_any_mention_of_the_entity_is_a_right_antecedent_and_none_is_left_aside():
    scores = scores_of([chains("xyxxy")], [{"links": [], "likeliest": [None, 0, 1, 0, 1]}])
    assert (scores["antecedent_accuracy"], scores["conll_f1"]) == (pytest.approx(2 / 3), 0)
    bridges = document("abcde", [[3, 0], [4, 1]], "anchors", entity=list("xyxzw"))
    scores = scores_of([bridges], [{"links": [[1, 0], [3, 2]], "likeliest": [None, 0, 0, 2, 0]}])
    assert scores == {"antecedent_accuracy": 0.5, "link_f1": 0.5, "link_precision": 0.5, "link_recall": 0.5}


def test_attachment_scores_count_every_unit_with_the_root():
    trees = [
        document("abcd", [[1, 0, "x"], [2, 1, "y"], [3, 1, "y"]], "tree"),
        document("ab", [[0, 1, "x"]], "tree"),
    ]
    predictions = [{"links": [[1, 0, "x"], [2, 1, "x"], [3, 2, "y"]]}, {"links": [[1, 0, "x"]]}]
    assert scores_of(trees, predictions) == pytest.approx({"uas": 3 / 6, "las": 2 / 6})


def test_link_f1_counts_each_of_a_units_heads():
    dialogue = document("abcd", [[1, 0, "x"], [3, 1, "x"], [3, 2, "y"]], "graph")
    scores = scores_of([dialogue], [{"links": [[1, 0, "x"], [3, 2, "x"]]}])
    expected = {"link_f1": 4 / 5, "link_precision": 1, "link_recall": 2 / 3, "labelled_link_f1": 2 / 5}
    assert scores == pytest.approx(expected)
    narrowed = SHAPE.by_item.narrowed(gold_of(dialogue), [2, 3])
    predicted = [{"links": [[1, 0], [2, 0], [3, 2]]}]
    assert METRICS.main_score("link_f1", [narrowed], predicted, whole_sample)[0] == 2 / 4


def test_the_rules_link_to_the_nearest_match_or_else_the_previous_span():
    example = document(
        ["A cat", "it", "the cat", "a  cat"], [[2, 0]], "chains", head_word=["cat", "it", "cat", "Cat"]
    )
    rules = dict(METRICS.trivial_rules([METRICS.outline(example, gold_of(example))], Counter()))
    assert rules == {
        "previous": [{"links": [[1, 0], [2, 1], [3, 2]], "likeliest": [None, 0, 1, 2]}],
        "same_string": [{"links": [[3, 0]], "likeliest": [None, 0, 1, 0]}],
        "same_head": [{"links": [[2, 0], [3, 2]], "likeliest": [None, 0, 0, 2]}],
    }


def is_forest(heads):
    """A root is its own head."""
    reached = list(heads)
    for _ in heads:
        reached = [heads[node] for node in reached]
    return all(heads[node] == node for node in reached)


@pytest.mark.parametrize("one_root", [False, True])
def test_the_tree_is_the_best_of_all(one_root):
    rng, size = np.random.default_rng(0), 5
    nodes = np.arange(size)
    forests = np.array([heads for heads in product(nodes, repeat=size) if is_forest(heads)])
    forests = forests[(forests == nodes).sum(axis=1) == 1] if one_root else forests
    for trial in range(150):
        scores = rng.normal(size=(size, size)).round(trial % 3)  # with ties too
        scores[abs(nodes[:, None] - nodes) > 1 + trial % 4] = -np.inf
        tree = best_tree(scores, np.tile(nodes, (size, 1)), one_root)
        heads = [node if head is None else head for node, head in enumerate(tree)]
        assert heads in forests.tolist()
        assert scores[nodes, heads].sum() == pytest.approx(scores[nodes, forests].sum(axis=1).max())


def test_a_tree_of_ten_times_the_nodes_looks_at_no_more_than_twelve_times_the_edges(monkeypatch):
    gains, edge_counts = arborescence._Contraction._gains, []

    def counting(self, node):
        edges = gains(self, node)
        edge_counts[-1] += len(edges.scores)
        return edges

    monkeypatch.setattr(arborescence._Contraction, "_gains", counting)
    for size in (300, 3000):
        heads = np.arange(size)[:, None] + np.arange(-8, 9)
        scores = np.where(
            (heads >= 0) & (heads < size), np.random.default_rng(0).normal(size=heads.shape), -np.inf
        )
        edge_counts.append(0)
        assert best_tree(scores, heads, one_root=True).count(None) == 1
    assert edge_counts[1] <= 12 * edge_counts[0]
