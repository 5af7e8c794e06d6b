"""The paper's scores, and whether ours may be compared with them.

``published_scores.csv`` holds Tables 9-12 of the paper in ``CREDIT``: means of three runs, to two decimals.
"""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any

from discourse_probe.config.declaring import flag
from discourse_probe.files.digests import digest
from discourse_probe.grouping import grouped
from discourse_probe.models.checkpoints import parse_model
from discourse_probe.models.hub import COMMIT_LENGTH
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.facets import departures
from discourse_probe.statistics.curves import Curve
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.metrics import Outline
from discourse_probe.tasks.protocols import PAPER

CREDIT = "Koto, Lau and Baldwin (2021), Discourse Probing of Pretrained Language Models, NAACL, Tables 9-12"

_OWNERS = ("google-bert/", "FacebookAI/", "albert/", "openai-community/", "google-t5/")
"""The Hub moved the models without an owner under these."""
_COMMITS = {
    "86b5e0934494bd15c9632b12f734a8a67f723594": "bert-base-uncased",
    "6da4b6a26a1877e173fca3225479512db81a5e5b": "bert-large-uncased",
    "e2da8e2f811d1448a5b465c236feacd80ffbac7b": "roberta-base",
    "8e2f239c5f8a2c0f253781ca60135db913e5c80c": "albert-base-v2",
    "607a30d783dfa663caf39e06633721c8d4cfcd7e": "gpt2",
    "aadd2ab0ae0c8268c7c9693540e9904811f36177": "facebook/bart-base",
    "df1b051c49625cf57a3d0d8d3863ed4d13564fe4": "t5-small",
}

_AUTHORS_DATA: dict[tuple[str, str], tuple[str | int, str, str]] = {
    ("de", "connective"): ("60cc5f9f1448361e", "c886ac829c17a9c2", "4bf889e90546a38f"),
    ("de", "nsp"): (8000, "763c4d923aa26e65", "2565d94692effa5c"),
    ("de", "ordering"): (8000, "ee59ed49aaa273a2", "2276333b0ab39d9d"),
    ("en", "connective"): ("4ec0421edc3f8ebb", "738ddbad5c73450c", "d3f544814d1f0a8e"),
    ("en", "nsp"): (8000, "a9736a0aca23c550", "b46751868f0f99fa"),
    ("en", "ordering"): (8000, "61b04b818dbc1f4a", "ba2f35051e3e6a31"),
    ("es", "nsp"): (8000, "d936815b2515b33b", "c21a82b959088d62"),
    ("es", "ordering"): (8000, "c621179b810af390", "074b9939bc823d3b"),
    ("zh", "nsp"): (8000, "8ac961cc2bb991d4", "24234694a1d04baa"),
    ("zh", "ordering"): (8000, "02f195148cdf44a3", "c1ed677e8f7349de"),
}
"""The ``fingerprint`` of train, dev and test in the authors' files, or the size where we lack the file."""


@dataclass(frozen=True)
class Published:
    """The paper's scores of one model on one task, by layer."""

    scores: Mapping[int, float]
    objections: Sequence[str]
    """Why a curve of ours is not comparable. It is, if there are none."""

    @property
    def verdict(self) -> str:
        return f"not comparable: {'; '.join(self.objections)}" if self.objections else "comparable"


def published_scores() -> list[dict[str, Any]]:
    """The 960 test scores of Koto, Lau and Baldwin (2021), each with its model, language, task and layer."""
    lines = resources.files(__package__).joinpath("published_scores.csv").read_text("utf-8").splitlines()
    rows = csv.DictReader(lines)
    return [{**row, "layer": int(row["layer"]), "score": float(row["score"])} for row in rows]


@cache
def _by_model() -> dict[str, list[dict[str, Any]]]:
    return grouped(published_scores(), lambda row: row["model"])


def paper_model(experiment: Experiment) -> str | None:
    """The paper's id of the model. A folder or untrained weights may have any name, and never count."""
    if experiment.commit in _COMMITS:
        return _COMMITS[experiment.commit]
    spec = parse_model(experiment.source or experiment.model)
    if len(experiment.commit) != COMMIT_LENGTH or spec.revision not in (None, "main"):
        return None
    spellings = (spec.source.removeprefix(owner) for owner in _OWNERS)
    return next((spelling for spelling in spellings if spelling in _by_model()), None)


def published_by_curve(curves: Sequence[Curve]) -> dict[Curve, Published]:
    """The published scores for the curves that have any, and are in their main metric."""
    return {curve: theirs for curve in curves if curve.in_main_metric and (theirs := published_for(curve))}


def published_for(curve: Curve) -> Published | None:
    """The paper's scores for a curve's model and task, if the curve has the paper's protocol."""
    experiment = curve.experiment
    model = paper_model(experiment) if experiment.protocol == PAPER.name else None
    rows = [row for row in _by_model().get(model or "", ()) if row["task"] == experiment.task]
    if not model or not rows:
        return None
    language = rows[0]["language"]
    objections = [*_other_data(experiment, language), *_other_settings(curve, model)]
    objections += [curve.facets[name] for name in experiment.validation.non_default()]
    if (language, experiment.task) == ("de", "connective"):
        objections.append("the published probes took no training step")
    return Published({row["layer"]: row["score"] for row in rows}, objections)


def fingerprint(examples: Sequence[Outline]) -> str:
    """A digest of the examples' texts and right answers, in any order."""
    return digest(sorted([example["id"], example["gold"]] for example in examples))[:16]


def _other_data(experiment: Experiment, language: str) -> list[str]:
    """The objection to an experiment's data, if that is not the authors'."""
    theirs = _AUTHORS_DATA.get((language, experiment.task))
    if not theirs:
        return ["other or unverified data"]
    ours = experiment.splits
    differing = []
    for split, expected in zip(SPLITS, theirs, strict=True):
        if expected not in (len(ours[split]), fingerprint(ours[split])):
            differing.append(split)
    if not differing:
        return []
    return ["other data" if "test" in differing else f"other {' and '.join(differing)} data"]


def _other_settings(curve: Curve, model: str) -> list[str]:
    """The objection to a curve's settings, if they are not the paper's."""
    experiment = curve.experiment
    shape = experiment.shape
    at_cls = bool(shape and shape.reading.texts_per_row) and (is_bert(model) or model.startswith("albert"))
    changed = dict.fromkeys(name for folder in curve.grid for name in departures(folder.experiment))
    usual: dict[str, list[object]] = {
        "probe": ["linear"],
        "pooling": ["cls"] if at_cls else [shape and shape.reading.pooling],
        "precision": ["fp32"],
    }
    names = [*(name for name, values in usual.items() if getattr(experiment, name) not in values), *changed]
    return [f"other {', '.join(map(flag, names))}"] if names else []


def is_bert(model: str | None) -> bool:
    return (model or "").rpartition("/")[2].startswith("bert-")
