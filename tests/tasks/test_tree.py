"""Trees and Parseval, against counts worked out by hand and a recursive split."""

import random

import pytest

from discourse_probe.tasks import get_shape
from discourse_probe.tasks.constituents import binarised, split_at_highest
from discourse_probe.tasks.fields import Malformed
from discourse_probe.tasks.metrics import whole_sample

SHAPE = get_shape("tree")
UNITS = ["It rained,", " so we stayed.", " Then", " it cleared", " at last."]
# ((0 1) ((2 3) 4))
GOLD = [[0, 2, "SN", "cause"], [0, 5, "NN", "list"], [2, 4, "NN", "same"], [2, 5, "NS", "time"]]


def scores(documents, predictions):
    outlines = []
    for units, gold in documents:
        example = SHAPE.reading.parse({"units": units, "constituents": gold})
        outlines.append(SHAPE.metrics.outline(example, SHAPE.reading.answer(example, {})))
    parseval = SHAPE.metrics.scores("span_f1", outlines, predictions, whole_sample)
    return {name: values[0] for name, values in {**parseval.metrics, **parseval.parts}.items()}, outlines


def test_parseval_counts_the_constituents_of_all_documents_together():
    # ((0 1) (2 (3 4))): three right spans. The first has the wrong relation, and the root the wrong nuclearity.
    guess = [[0, 2, "SN", "time"], [0, 5, "NS", "list"], [2, 5, "NS", "time"], [3, 5, "NN", "same"]]
    short = [[0, 2, "NS", "cause"]]
    parseval, _ = scores([(UNITS, GOLD), (["Yes.", " No."], short)], [guess, short])
    assert parseval == pytest.approx(
        {
            "span_f1": 4 / 5,
            "nuclearity_f1": 3 / 5,
            "relation_f1": 3 / 5,
            "full_f1": 2 / 5,
            "within sentences": 2 / 3,
            "across sentences": 1,
        }
    )
    by_document = SHAPE.metrics.example_scores("span_f1", [GOLD, short], [guess, short])
    assert by_document.mean() == pytest.approx(4 / 5)


def test_gold_trees_score_one_and_unlabelled_ones_have_only_spans():
    assert set(scores([(UNITS, GOLD)], [GOLD])[0].values()) == {1}
    assert "full_f1" not in scores([(UNITS, GOLD)], [[node[:2] for node in GOLD]])[0]


def test_the_baselines():
    assert dict(SHAPE.metrics.trivial_rules(scores([(UNITS, GOLD)], [GOLD])[1], {})) == {
        "right_branching": [[[0, 5], [1, 5], [2, 5], [3, 5]]],
        "sentence_first": [[[0, 2], [0, 5], [2, 5], [3, 5]]],
    }


def split_recursively(heights, start, end):
    if end - start < 2:
        return []
    gap = max(range(start, end - 1), key=heights.__getitem__)
    return [
        *split_recursively(heights, start, gap + 1),
        [start, end],
        *split_recursively(heights, gap + 1, end),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_splitting_equals_recursion_and_gold_heights_give_the_tree_back(seed):
    rng = random.Random(seed)
    heights = [rng.randrange(5) for _ in range(rng.randrange(30))]
    tree = split_at_highest(heights)
    assert tree == split_recursively(heights, 0, len(heights) + 1)
    assert split_at_highest([end - start for start, end in tree]) == tree
    assert list(map(list, binarised(len(heights) + 1, rng.sample(tree, len(tree))))) == tree


def test_wider_nodes_branch_to_the_right():
    assert binarised(5, [(0, 4, "NN", "list"), (1, 3, "NS", "time")]) == (
        (0, 4, "NN", "list"),
        (1, 3, "NS", "time"),
        (1, 4, "NN", "list"),
        (0, 5, "NN", "unattached"),
    )


@pytest.mark.parametrize(
    ("constituents", "message"),
    [
        ([[0, 2], [1, 3]], "crosses another"),
        ([[0, 4], [2, 5]], "crosses another"),
        ([[1, 6]], "units count from 0"),
        ([[0, 2, "NS"]], "must be .start, end."),
        ([[0, 2, "left", "cause"]], "NS, SN or NN"),
        ([[0, 2, "NS", "cause"], [2, 5]], "only some"),
        ("(0 1)", "must be a list"),
    ],
)
def test_malformed_trees(constituents, message):
    with pytest.raises(Malformed, match=message):
        SHAPE.reading.parse({"units": UNITS, "constituents": constituents})
