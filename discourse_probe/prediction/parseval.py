"""Predicted trees against gold ones. Spans are compared by their text, so the two may have different units."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.tasks.constituents import is_labelled
from discourse_probe.tasks.line_breaks import ends_of
from discourse_probe.tasks.tree import PARSEVAL_PARTS, Tree

BOUNDARY_F1 = "boundary_f1"


def has_gold(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("gold"), Mapping)


def by_places(units: Sequence[str], tree: Tree) -> list[tuple[Any, ...]]:
    """The constituents with places in the text for their numbers of units."""
    places = [0, *ends_of(units)]
    return [(places[start], places[end], *labels) for start, end, *labels in tree]


def parseval(records: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Original Parseval over the constituents of all these records, which have gold trees.

    Where some units differ from the gold ones, the boundaries have their F1 too.
    """
    have_labels = True
    for record in records:
        have_labels &= all(
            is_labelled(tree) for tree in (record["gold"]["constituents"], record["prediction"]) if tree
        )
    metrics = list(PARSEVAL_PARTS) if have_labels else ["span_f1"]
    matches, totals = Counter[str](), Counter[str]()
    for record in records:
        gold = _compared(record["gold"]["units"], record["gold"]["constituents"], metrics)
        predicted = _compared(record["units"], record["prediction"], metrics)
        for metric in gold:
            matches[metric] += 2 * len(gold[metric] & predicted[metric])
            totals[metric] += len(gold[metric]) + len(predicted[metric])
    if matches[BOUNDARY_F1] < totals[BOUNDARY_F1]:
        metrics.append(BOUNDARY_F1)
    return {metric: matches[metric] / totals[metric] for metric in metrics}


def scores_in_words(scores: Mapping[str, float]) -> str:
    return ", ".join(f"{metric_title(metric)} {score:.3f}" for metric, score in scores.items())


def _compared(units: Sequence[str], tree: Tree, metrics: Sequence[str]) -> dict[str, set[Any]]:
    """What each metric counts of a tree."""
    nodes, compared = by_places(units, tree), dict[str, set[Any]]()
    for metric in metrics:
        compared[metric] = {tuple(node[part] for part in PARSEVAL_PARTS[metric]) for node in nodes}
    return {**compared, BOUNDARY_F1: set(ends_of(units[:-1]))}
