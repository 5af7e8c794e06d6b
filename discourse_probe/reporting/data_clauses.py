"""What the methods say of how one curve's examples were made. A clause is empty where that is not known."""

from discourse_probe.data.label_maps import UNIFIED
from discourse_probe.statistics.curves import Curve

_TREES, _RELATIONS = "trees", "relations"
_KINDS_OF_FILE = {".rs3": _TREES, ".rs4": _TREES, ".dis": _TREES, ".rels": _RELATIONS}
_PAIRS = {
    _TREES: (
        "a pair is a satellite with its nucleus, or the first of several nuclei with the others, and each side is "
        "the text of its whole subtree, less the nucleus's other satellites"
    ),
    _RELATIONS: "a pair is the two units or arguments of a row of DISRPT's files, which are heads and not subtrees",
}
_SCOPES = {
    _TREES: (
        "a relation's scope is within a sentence unless sentence-final punctuation or a paragraph break ends a "
        "unit inside the pair"
    ),
    _RELATIONS: "a relation's scope is within a sentence if DISRPT's files give both its units the same sentence",
}
_BUILT = {
    "nsp": (
        "examples are cut from the running text, with contexts of 2, 4, 6 and 8 sentences, and three distractors "
        "that are the next sentences of examples in other documents of the same split"
    ),
    "ordering": "examples are runs of 3 to 7 sentences of the running text, shuffled at random",
}


def _kinds_of_file(curve: Curve) -> list[str]:
    kinds: set[str | None] = set()
    for dataset in curve.grid[0].provenance.datasets:
        kinds.update(_KINDS_OF_FILE.get(suffix) for suffix in dataset.formats_of(curve.experiment.task))
    return [kind for kind in (_TREES, _RELATIONS) if kind in kinds]


def _by_kind(curve: Curve, clauses: dict[str, str]) -> str:
    kinds = _kinds_of_file(curve)
    if len(kinds) > 1:
        return f"in a treebank {clauses[_TREES]}, whereas elsewhere {clauses[_RELATIONS]}"
    return clauses[kinds[0]] if kinds else ""


def _pairs(curve: Curve) -> str:
    return _by_kind(curve, _PAIRS) if curve.experiment.task in ("relation", "nuclearity") else ""


def _same_unit(curve: Curve) -> str:
    """The unified labels have a clause of their own."""
    experiment = curve.experiment
    if experiment.task != "relation" or experiment.labels == UNIFIED or not _kinds_of_file(curve):
        return ""
    labels = {label.casefold() for label in experiment.label_counts("train")}
    return "same-unit counts as a relation" if "same-unit" in labels else "no pair is labelled same-unit"


def _scope(curve: Curve) -> str:
    return _by_kind(curve, _SCOPES) if "scope" in {*curve.groups, *curve.experiment.attributes_used} else ""


def _built(curve: Curve) -> str:
    """A treebank has no such examples of its own."""
    return _BUILT.get(curve.experiment.task, "") if _kinds_of_file(curve) == [_TREES] else ""


def _shared_candidates(curve: Curve) -> str:
    experiment = curve.experiment
    if not (experiment.shape and experiment.shape.reading.has_candidates and experiment.folds_digest):
        return ""
    return "documents that share candidates stay in one fold"


def _split(curve: Curve) -> str:
    if curve.experiment.is_nested or not any(
        source.split_by_row for source in curve.grid[0].provenance.datasets
    ):
        return ""
    return "the examples name no documents, and were split one by one"


DATA_CLAUSES = (_pairs, _same_unit, _scope, _built, _shared_candidates, _split)
