"""The records that the public functions return."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from discourse_probe.config.spec import SETTINGS, DatasetNames, ExperimentSpec

SCORED = ("dev", "test")
"""The splits that have scores. A method that trains nothing may have no dev."""


class _Record:
    def to_json(self) -> dict[str, Any]:
        """The fields as JSON values, with null for NaN."""
        return {name: _without_nan(value) for name, value in vars(self).items()}


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_nan, value))
    return None if isinstance(value, float) and math.isnan(value) else value


@dataclass(frozen=True, kw_only=True)
class Result(ExperimentSpec, _Record):
    """The scores of one layer and seed, with the settings of their experiment.

    Intervals and tests are those of the mean over the layer's seeds, so all its seeds have the same.
    """

    layer: int | None
    """None for a mix of layers, and for the attention of all together."""
    seed: int
    dev: float | None
    """None where the data has no dev split. Then ``scores``, ``intervals`` and ``baselines`` have no ``dev``."""
    test: float
    """The score at the best dev epoch. Both scores are NaN for a probe that failed."""
    failed: bool
    """Whether its training diverged."""
    scores: dict[str, dict[str, float]]
    """Every metric, by split."""
    intervals: dict[str, dict[str, list[float] | None]]
    """The 95% interval of every metric, by split: ``[low, high]``, or None where it is withheld."""
    best: bool
    """Whether its layer has the highest mean dev score; with test folds, in most of them. Without a dev split, it
    is the output layer."""
    p_best: float | None
    """The corrected p-value of its layer against that one, on test."""
    like_best: bool
    """Whether that test could have told them apart, and did not."""
    documents_needed: int | None = None
    """Where there is too little data for that test: how many documents it takes."""
    gain: dict[str, Any] | None = None
    """For the best layer, its test ``against`` the strongest baseline, whose score is ``baseline``: the ``difference``
    with its ``interval`` and ``p``, whether it is a ``significant`` gain, and the ``documents_needed``."""
    baselines: dict[str, dict[str, Any]]
    """The ``dev`` and ``test`` score and the ``intervals`` of ``majority`` or ``chance``, or of ``right_branching`` and
    ``sentence_first``; of ``repetition`` for spans; of ``no_context`` for contrasts; of ``surface``, ``layer_0`` and
    ``bag_of_words``; and of another rule if that is strongest."""
    breakdown: dict[str, Any]
    """Test scores ``by_label``, ``by_sentences``, ``by_context`` or a tree's ``by_scope``, each part with its
    ``examples``, ``score`` and ``interval``; and the ``confusion`` matrix."""
    mix: dict[str, Any] | None
    """A mix's ``layers``, ``weights`` and ``centre_of_gravity``; or for attention, the layers that are ``joined``."""
    evidence: dict[str, dict[str, Any]]
    """By name, what was measured beside the score, such as ``control``."""
    epoch: int
    examples: dict[str, int]
    """How many were trained on, and how many have a dev and a test prediction."""
    grid: list[dict[str, Any]]
    """The settings among which dev chose these, each with its mean dev score."""
    signature: str
    """One line with the settings that move the score."""
    notes: list[str]
    """What must be said beside the score."""
    path: str
    """The file that holds the result and its predictions."""
    probe_file: str | None
    """The file that holds its weights, if they were saved."""
    penalty: float | None = None
    """The penalty that dev chose for an exact probe. With test folds, it and ``epoch`` are the medians of theirs."""
    choices: dict[str, Any] = field(default_factory=dict)
    """The value that was used of each list in its method's ``settings``, such as the ``normalize`` that dev chose."""
    by_fold: list[dict[str, Any]] = field(default_factory=list)
    """For each test fold: the ``settings``, ``epoch`` and ``penalty`` that it chose, its ``dev`` score and ``path``."""
    nested: dict[str, Any] | None = None
    """With test folds: the ``layers`` that they chose, and the ``test`` score and ``interval`` of those together."""
    by: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    """For each value of each attribute that was asked for: its ``examples``, ``documents``, ``test`` score and
    ``interval``, and its own ``baseline`` and ``baseline_interval``; at the best layer also its ``gain``."""
    id: str = ""
    """What ``--id`` calls its folder."""
    versions: dict[str, str] = field(default_factory=dict)
    """The versions of dprobe, torch and transformers that trained it, if they were recorded."""
    extracted_with: dict[str, str] | None = None
    """The versions that extracted its features."""
    cut: dict[str, int] | None = None
    """The examples of each split that lost tokens to the limits, if that was recorded."""
    superseded: bool = False
    """Whether its model's or dataset's name now stands for something else."""

    @property
    def control(self) -> dict[str, Any] | None:
        """The control task's ``dev`` and ``test`` score, the ``selectivity``, and their ``intervals``."""
        return self.evidence.get("control")

    @property
    def mdl(self) -> dict[str, Any] | None:
        """The online code's ``bits``, ``uniform_bits`` and ``compression``, and its blocks."""
        return self.evidence.get("mdl")

    @property
    def erasure(self) -> dict[str, Any] | None:
        """The erasure's ``rank``; the ``random_dev`` and ``random_test`` scores after a random erasure of that rank;
        the ``cost``, which is ``random_test`` less ``test``; and their ``intervals``."""
        return self.evidence.get("erasure")

    @property
    def contrast(self) -> dict[str, Any] | None:
        """For an expectation: on how many items it ``holds``, and how many are ``ties``; the mean ``difference``; the
        ``rating_r`` over the ``rated_items``, if there are any; and their ``intervals``. At the reported layer also its
        ``verdict`` and ``p_chance``, which like the ``gain`` are corrected for the ``family`` of expectations."""
        return self.evidence.get("contrast")

    def to_json(self) -> dict[str, Any]:
        """The fields as JSON values, with null for NaN. Each kind of evidence has a key of its own."""
        hidden = {name for name, declared in SETTINGS.items() if not declared.is_public}
        fields = {name: value for name, value in super().to_json().items() if name not in hidden}
        evidence = fields.pop("evidence")
        return {**fields, "control": None, "mdl": None, "erasure": None, **evidence}

    def predictions(self, split: str = "test") -> list[Any]:
        """The probe's answer for each example of ``dev`` or ``test``.

        An answer is a label, a number, a candidate's index, an order, a tag for each word, a tree's constituents, or
        the number of tokens before each boundary. For a contrast it is a dict: whether the expectation ``holds``, the
        ``difference``, and the ``logprobs`` of its terms.
        """
        paths = [fold["path"] for fold in self.by_fold] or [self.path]
        files = {path: json.loads(Path(path).read_bytes()) for path in set(paths)}
        stored = {path: file["predictions"].get(split, []) for path, file in files.items()}
        if len(stored) == 1:
            return list(stored[paths[0]])
        fold_of = json.loads(Path(self.path).with_name("experiment.json").read_bytes())["fold_of"][split]
        return [stored[paths[fold]][place] for place, fold in enumerate(fold_of)]


@dataclass(frozen=True, kw_only=True)
class Comparison(DatasetNames, _Record):
    """A paired test of two sets of probes on the same test examples."""

    task: str
    expectation: str | None = None
    """For a contrast, the one on which they are compared."""
    metric: str
    first: dict[str, Any]
    second: dict[str, Any]
    """Each side has a ``name``, ``model``, ``pooling``, ``probe``, ``layer`` and ``signature``, and its mean ``test``
    score over its ``seeds`` with an ``interval``."""
    difference: float
    """The first score less the second."""
    interval: list[float] | None
    p: float
    p_corrected: float
    """The p-value after Holm's correction for all the comparisons of the call."""
    significant: bool
    """Whether the corrected p-value is below 0.05, with either side above the trivial baseline."""
    examples: int
    groups: int
    """The documents, and the examples without one."""
    documents_needed: int | None = None
    """Where there is too little data for any outcome to be significant: how many documents it takes."""
    notes: list[str]
