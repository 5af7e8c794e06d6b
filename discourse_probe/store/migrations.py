"""Bringing what an earlier release stored up to date, as it is opened. Nothing is rewritten on disk.

Features that a release computed wrongly cannot be brought up to date. ``extraction/outdated.py`` finds those.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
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
from discourse_probe.data.hidden_labels import hidden_test_label
from discourse_probe.errors import DprobeError
from discourse_probe.files.versions import FORMAT
from discourse_probe.tasks import BUILT_IN_TASKS, SPLITS
from discourse_probe.tasks.attributes import OURS
from discourse_probe.tasks.constituents import is_labelled
from discourse_probe.tasks.examples import Example, Splits, to_json
from discourse_probe.tasks.metrics import Outline, answers_of
from discourse_probe.tasks.protocols import BOUNDARY_LEAK

_SECONDS_TO_COPY = 60
_LAST_UNMARKED_READER = 4
_TREEBANK_ATTRIBUTES = ("scope", "distance", "direction")
BEFORE_CORRECTIONS = -1
"""The ``checks`` of an entry that was made before dprobe corrected any model's features."""
_FORMAT_1_CORRECTIONS = {"one-bos", "block-states", "sparse-attention", "float32-stream"}
_LEAKY_FOLDS = (
    "An earlier release made these folds, and let a text be the answer in one fold and a wrong candidate in "
    "another. Where the data has such texts, as built nsp does, the scores of folds are too low. Probe again."
)


def upgraded_about(about: Mapping[str, Any]) -> dict[str, Any]:
    """An ``about.json`` with the keys that the first release did not write."""
    return {"reader_version": 1, "split_by_row": False, "drawn_dev": False, "labels": None, **about}


def unchanged_by_time(about: Path, names: Iterable[str]) -> set[str]:
    """The files that look unedited, beside an ``about.json`` that has no digests. It was written last."""
    latest = about.stat().st_mtime + _SECONDS_TO_COPY
    return {name for name in names if about.with_name(name).stat().st_mtime <= latest}


def example_format(example: Example) -> int:
    """The version to store an example with. A reader of version 1 misses its other labels, and maps the wrong one."""
    return 2 if any(name.startswith(OURS) for name in example.attributes) else FORMAT


def with_our_names_marked(splits: Splits, reader_version: int, is_relabelled: bool) -> Splits:
    """Up to reader 4, a corpus's other names for a label were stored as a user's columns are."""
    if reader_version > _LAST_UNMARKED_READER:
        return splits
    return {split: [_marked(example, is_relabelled) for example in splits[split]] for split in splits}


def _marked(example: Example, is_relabelled: bool) -> Example:
    """Only a map stored an original label, and only the readers of treebanks a fine or a coarse one."""
    ours = ["original_label"] if is_relabelled else []
    if any(name in example.attributes for name in _TREEBANK_ATTRIBUTES):
        ours += ["fine_label", "coarse_label"]
    if not any(name in example.attributes for name in ours):
        return example
    attributes = {OURS + name if name in ours else name: value for name, value in example.attributes.items()}
    return replace(example, attributes=attributes)


def check_stored_test(data: str, splits: Splits) -> None:
    """Fail before a test split of hidden labels is scored. An earlier release would add one."""
    if label := hidden_test_label(splits):
        raise DprobeError(
            f"All test labels of {data} are {label}, which stands for a hidden label. Add it again with "
            f"--replace, and give the validation split as --test."
        )


def entry_format(reads_earlier_text: bool, corrections: Sequence[str]) -> int:
    """The version to store an entry with. A reader of version 1 would make other rows for it, and not notice."""
    return 2 if reads_earlier_text or not _FORMAT_1_CORRECTIONS.issuperset(corrections) else FORMAT


def current_entry(header: Mapping[str, Any]) -> dict[str, Any]:
    """A catalog entry, also as a saved probe holds it, with the keys that the first two releases lacked."""
    entry = {"checks": 0, "leaks_boundaries": BOUNDARY_LEAK in header["caveats"], **header}
    if entry.get("corrections") is None:
        entry |= {"corrections": [], "checks": BEFORE_CORRECTIONS}
    if not entry.get("shape_name"):  # the first release had only the built-in tasks
        entry["shape_name"] = BUILT_IN_TASKS[entry["task"]]
    if not entry.get("offered_poolings"):  # where the paper reads [CLS], the means take a pass of their own
        other_pass = ["mean"] if entry["default_pooling"] == "cls" else []
        entry["offered_poolings"] = list(dict.fromkeys([*entry["poolings"], *other_pass]))
    return entry


def current_snapshot(header: Mapping[str, Any]) -> dict[str, Any]:
    """A snapshot's header. The first two releases did not always say which reader made the examples."""
    return {"reader_version": 1, **header}


def earliest_snapshot_body(splits: Splits) -> dict[str, Any]:
    """Examples as the first release stored them, without places and attributes. A read-only cache keeps those."""
    return {split: list(map(to_json, examples)) for split, examples in splits.items()}


def experiment_format(spec: ExperimentSpec) -> int:
    """The version to store an experiment with. A reader of version 1 would describe any as a trained one."""
    return FORMAT if spec.profile.is_trained else 2


def current_experiment(stored: Mapping[str, Any]) -> dict[str, Any]:
    """An ``experiment.json`` with the keys that the first two releases kept only within its texts, or not at all."""
    _, has_tokenizer, rest = stored.get("subject", "").partition("|tokenizer:")
    experiment = {
        "tokenizer": rest[:8] if has_tokenizer else None,
        "leaks_boundaries": BOUNDARY_LEAK in stored["notes"],
        "shape_name": BUILT_IN_TASKS.get(stored["task"]),
        "method": FINETUNING.name if stored["probe"] == "finetune" else PROBING.name,
        **stored,
    }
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


def has_unseen_pairings(
    stored: Mapping[str, Any], spec: ExperimentSpec, splits: Mapping[str, Sequence[Outline]]
) -> bool:
    """Whether a predicted constituent pairs a nuclearity with a relation as no training tree does.

    Up to the second release each was chosen alone. Where the two go together, they are what is chosen now.
    """
    trained_on = SPLITS if spec.is_nested else ("train", "dev") if spec.folds else ("train",)
    gold = chain.from_iterable(answers_of(splits[split]) for split in trained_on)
    seen = {tuple(node[2:]) for tree in gold for node in tree}
    predicted = chain.from_iterable(stored["predictions"].values())
    return any(tuple(node[2:]) not in seen for tree in predicted if is_labelled(tree) for node in tree)
