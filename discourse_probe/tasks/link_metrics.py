"""The scores of links, and the rules that need no training."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from discourse_probe.tasks.coreference_scores import CLUSTER_METRICS, cluster_f1, cluster_terms
from discourse_probe.tasks.examples import Answers
from discourse_probe.tasks.items import Doubles
from discourse_probe.tasks.link_candidates import (
    ANCHORS,
    CHAINS,
    GRAPH,
    TREE,
    GoldLinks,
    Link,
    PredictedLinks,
    entities_of,
    points_back,
)
from discourse_probe.tasks.link_cues import head_words, span_strings
from discourse_probe.tasks.link_examples import HEAD_WORD, Linked, chain_links, connected, gold_of
from discourse_probe.tasks.metrics import (
    Metrics,
    Outline,
    Outlines,
    Rules,
    Scores,
    Sums,
    answers_of,
    linearised,
    ratio,
    whole_sample,
)

ANTECEDENT_ACCURACY, UAS, LINK_F1 = "antecedent_accuracy", "uas", "link_f1"
_MAIN_METRICS = {CHAINS: ANTECEDENT_ACCURACY, ANCHORS: ANTECEDENT_ACCURACY, TREE: UAS, GRAPH: LINK_F1}
_WITH_LABELS = {UAS: "las", LINK_F1: "labelled_link_f1"}


class LinkMetrics(Metrics):
    """Every score pools the spans of all documents."""

    baselines = ("previous",)
    further_rules = ("same_string", "same_head")

    def main_metric(self, answers: Answers) -> str:
        first = next(answer for split in answers.values() for answer in split)
        return _MAIN_METRICS[first["structure"]]

    def can_score(self, metric: str, answers: Answers) -> bool:
        return metric in _MAIN_METRICS.values()

    def outline(self, example: Linked, gold: GoldLinks) -> Outline:
        outline = super().outline(example, gold)
        if points_back(gold["structure"]):
            outline["rule_links"] = {"same_string": list(map(list, chain_links(span_strings(example))))}
            if any(example.span_values(HEAD_WORD)):
                outline["rule_links"]["same_head"] = list(map(list, chain_links(head_words(example))))
        return outline

    def example_scores(self, metric: str, gold: Sequence[GoldLinks], predictions: Sequence[Any]) -> Doubles:
        right, total = _terms(metric, gold, predictions)
        if metric == LINK_F1:  # whose denominator depends on the predictions
            return linearised(right, total)
        return np.asarray(right * len(gold) / max(1, total.sum()))

    def main_score(
        self, metric: str, gold: Sequence[GoldLinks], predictions: Sequence[Any], sums: Sums
    ) -> Doubles:
        return ratio(*_terms(metric, gold, predictions), sums)

    def scores(self, metric: str, outlines: Outlines, predictions: Sequence[Any], sums: Sums) -> Scores:
        gold = answers_of(outlines)
        scores = {metric: self.main_score(metric, gold, predictions, sums)}
        if metric == ANTECEDENT_ACCURACY and gold[0]["structure"] == CHAINS:
            return Scores(scores | _cluster_scores(gold, predictions, sums))
        link_metric = UAS if metric == UAS else LINK_F1
        if link_metric == LINK_F1:
            matched, real, predicted = np.array(list(map(_link_counts, gold, predictions)), dtype=float).T
            scores[LINK_F1] = ratio(2 * matched, real + predicted, sums)
            scores |= {
                "link_precision": ratio(matched, predicted, sums),
                "link_recall": ratio(matched, real, sums),
            }
        if _have_labels(gold) and _have_labels(predictions, without_links=True):
            scores[_WITH_LABELS[link_metric]] = ratio(
                *_terms(link_metric, gold, predictions, labelled=True), sums
            )
        return Scores(scores)

    def weight(self, gold: GoldLinks) -> int:
        return len(scored_spans(gold)) if gold["structure"] == TREE else len(gold["links"])

    def trivial_rules(self, outlines: Outlines, train: Counter[str]) -> Rules:
        """Where a rule finds no antecedent, its likeliest is the previous span."""
        yield "previous", [_to_previous(outline["gold"]) for outline in outlines]
        for name in self.further_rules:
            if not all(name in outline.get("rule_links", {}) for outline in outlines):
                continue
            predictions = []
            for outline in outlines:
                links, likeliest = outline["rule_links"][name], _to_previous(outline["gold"])["likeliest"]
                for item, head in links:
                    likeliest[item] = head
                predictions.append({"links": links, "likeliest": likeliest})
            yield name, predictions

    def trivial_score(self, train: Sequence[Linked], examples: Sequence[Linked]) -> tuple[str, float]:
        gold = list(map(gold_of, examples))
        metric, previous = self.main_metric({"scored": gold}), list(map(_to_previous, gold))
        return "the previous span", float(self.main_score(metric, gold, previous, whole_sample)[0])


def scored_spans(gold: GoldLinks) -> Sequence[int]:
    return gold.get("items", range(gold["spans"]))


def ranked_links(gold: GoldLinks, prediction: PredictedLinks) -> list[Link]:
    """The likeliest head of each span that has an antecedent. An answer without a ranking has only its links."""
    heads = dict(enumerate(prediction.get("likeliest", ()))) or {
        link[0]: link[1] for link in prediction["links"]
    }
    anaphors = dict.fromkeys(link[0] for link in gold["links"])
    return [(item, heads[item]) for item in anaphors if heads.get(item) is not None]


def link_keys(gold: GoldLinks, links: Sequence[Link], labelled: bool = False) -> set[tuple[Any, ...]]:
    """The links of the spans that are scored, in a form in which those that are as good as each other are equal."""
    entities, scored = entities_of(gold), set(gold["items"]) if "items" in gold else None
    if scored is not None:
        links = [link for link in links if link[0] in scored]
    if labelled:
        return {(link[0], entities[link[1]], *link[2:]) for link in links}
    return {(link[0], entities[link[1]]) for link in links}


def _link_counts(gold: GoldLinks, prediction: PredictedLinks, labelled: bool = False) -> tuple[int, int, int]:
    """The numbers of links that match, that are right, and that are predicted."""
    right, guessed = link_keys(gold, gold["links"], labelled), link_keys(gold, prediction["links"], labelled)
    return len(right & guessed), len(right), len(guessed)


def _terms(
    metric: str, gold: Sequence[GoldLinks], predictions: Sequence[PredictedLinks], labelled: bool = False
) -> tuple[Doubles, Doubles]:
    """Each document's part in a metric's numerator, and in its denominator."""
    terms = []
    for right, guess in zip(gold, predictions, strict=True):
        linked = {link[0] for link in right["links"]}
        if metric == ANTECEDENT_ACCURACY:
            terms.append((_link_counts(right, {"links": ranked_links(right, guess)})[0], len(linked)))
            continue
        matched, real, predicted = _link_counts(right, guess, labelled)
        if metric == UAS:
            roots = set(scored_spans(right)) - linked - {link[0] for link in guess["links"]}
            terms.append((matched + len(roots), len(scored_spans(right))))
        else:
            terms.append((2 * matched, real + predicted))
    numerators, denominators = np.array(terms, dtype=float).T
    return numerators, denominators


def _cluster_scores(
    gold: Sequence[GoldLinks], predictions: Sequence[PredictedLinks], sums: Sums
) -> dict[str, Doubles]:
    terms = []
    for right, guess in zip(gold, predictions, strict=True):
        terms.append(cluster_terms(entities_of(right), connected(right["spans"], guess["links"])).ravel())
    by_metric = cluster_f1(sums(np.array(terms)).reshape(-1, len(CLUSTER_METRICS), 4))
    return {"conll_f1": by_metric.mean(axis=1), **dict(zip(CLUSTER_METRICS, by_metric.T, strict=True))}


def _have_labels(answers: Sequence[Any], without_links: bool = False) -> bool:
    """``without_links`` is what holds of answers that have no link at all."""
    firsts = [answer["links"][0] for answer in answers if answer["links"]]
    return all(len(link) > 2 for link in firsts) if firsts else without_links


def _to_previous(gold: GoldLinks) -> PredictedLinks:
    previous = range(gold["spans"] - 1)
    return {"links": [[head + 1, head] for head in previous], "likeliest": [None, *previous]}
