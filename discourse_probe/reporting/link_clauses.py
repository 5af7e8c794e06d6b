"""What the methods say of a curve of links. Each clause is LaTeX, and is empty for any other shape."""

from discourse_probe.statistics.curves import Curve
from discourse_probe.tasks.link_candidates import ANCHORS, CHAINS, GRAPH, TREE, candidates_in_words

_LEARNING = {
    CHAINS: "training maximises the summed probability of the earlier mentions of its entity",
    ANCHORS: "training maximises the summed probability of the mentions of its anchor",
    TREE: "the prediction is the maximum spanning arborescence",
    GRAPH: "training maximises the summed probability of its heads, of which it predicts at most one",
}
_ANTECEDENTS = (
    "antecedent accuracy is the share of the gold anaphors whose best candidate, other than none, is a right "
    "antecedent"
)
_SCORES = {
    CHAINS: (
        f"{_ANTECEDENTS}, and CoNLL F1 is the mean of MUC, B$^3$ and CEAF$_e$ \\citep{{pradhan2014}}, with singletons "
        f"removed"
    ),
    ANCHORS: f"{_ANTECEDENTS}, which is any mention of the anchor",
    TREE: "UAS is the share of all units, the root included, that get their right head",
    GRAPH: "F1 is over the links of all documents together",
}
_RIVALS = {
    "previous": "a link to the previous span",
    "same_string": "a link to the nearest earlier span with the same string, or else to the previous span",
    "same_head": "a link to the nearest earlier span with the same head word, or else to the previous span",
    "distance": "the probe with the distance alone",
}


def candidates(curve: Curve) -> str:
    structure = _structure(curve)
    if not structure:
        return ""
    return (
        f"each gold span picks its head, or none, by a softmax over {candidates_in_words(structure)}, a head "
        f"beyond those counts as an error, and {_LEARNING[structure]}"
    )


def scores(curve: Curve) -> str:
    return _SCORES.get(_structure(curve), "")


def rivals(curve: Curve) -> str:
    shape, phrases = curve.experiment.shape, [_RIVALS[name] for name in _RIVALS if name in curve.baselines]
    if shape and "surface" in curve.baselines:
        phrases.append(f"a surface baseline, which is a log-linear model of {shape.metrics.cues_in_words}")
    return "; ".join(phrases)


def _structure(curve: Curve) -> str:
    shape = curve.experiment.shape
    if not (shape and shape.items.has_links):
        return ""
    return str(curve.experiment.outlines("train")[0]["gold"]["structure"])
