"""Results of earlier releases."""

from collections.abc import Mapping, Sequence
from typing import Any

from discourse_probe.config.methods import FINETUNING, PROBING
from discourse_probe.config.penalties import (
    LEAST_LOGISTIC_PENALTY,
    LEAST_RIDGE_PENALTY_PER_ITEM,
    edge_of,
    half_decades,
)
from discourse_probe.config.spec import ExperimentSpec
from discourse_probe.data.fetching.corpora import CORPORA
from discourse_probe.store import migrations
from discourse_probe.tasks.constituents import is_labelled
from discourse_probe.tasks.scores import Outline, answers_of

_LEAKY_FOLDS = (
    "An earlier release made these folds, and let a text be the answer in one fold and a wrong candidate in "
    "another. Where the data has such texts, as built nsp does, the scores of folds are too low. Probe again."
)


def current_experiment(stored: Mapping[str, Any]) -> dict[str, Any]:
    experiment = migrations.current_experiment(stored)
    experiment.setdefault("method", FINETUNING.name if stored["probe"] == "finetune" else PROBING.name)
    if experiment["shape_name"] == "choice" and not stored.get("folds_digest"):
        has_folds = stored.get("folds") or stored.get("fold_of")
        experiment["notes"] = [*stored["notes"], _LEAKY_FOLDS] if has_folds else stored["notes"]
    return experiment


def current_probe(stored: dict[str, Any], spec: ExperimentSpec, train_examples: int) -> dict[str, Any]:
    """The file of one probe, with its ``penalty_edge``. The top of the usual penalties is unknown without the width."""
    if "penalty" not in stored or "penalty_edge" in stored:
        return stored
    penalty, tried = stored["penalty"], spec.settings.get("penalty")
    if tried:
        return {**stored, "penalty_edge": edge_of(penalty, tried)}
    least = LEAST_RIDGE_PENALTY_PER_ITEM * train_examples if spec.probe == "ridge" else LEAST_LOGISTIC_PENALTY
    return {**stored, "penalty_edge": "lowest" if len(half_decades(penalty, least)) < 2 else None}


def inferred_provenance(spec: ExperimentSpec) -> dict[str, Any]:
    """As much of a ``provenance.json`` as a result of the first release tells."""
    datasets = []
    for name in dict.fromkeys([spec.data, spec.tested_on]):
        origin = spec.origin if name == spec.data else None
        is_corpus = name in CORPORA and not origin
        datasets.append({"name": name, "limit": spec.limit, "is_corpus": is_corpus, "origin": origin})
    return {**spec.values(), "datasets": datasets}


def lacks_tree_labels(stored: Mapping[str, Any], train: Sequence[Outline]) -> bool:
    """Whether a mix of layers gave trees without the labels that train has, as it did up to the second release."""
    predictions = stored["predictions"].get("test")
    return (
        bool(predictions)
        and any(map(is_labelled, answers_of(train)))
        and not any(map(is_labelled, predictions))
    )
