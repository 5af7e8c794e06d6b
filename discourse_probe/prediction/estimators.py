"""The probe of a stored result as a fitted scikit-learn pipeline: from its file, or else fitted again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from discourse_probe.config.framing import NONE
from discourse_probe.config.options import POOLINGS, Options
from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.data.label_maps import ORIGINAL
from discourse_probe.errors import DprobeError
from discourse_probe.evidence import transforms_of
from discourse_probe.experiments.joining import joined
from discourse_probe.experiments.method import Batch
from discourse_probe.experiments.reading_features import only_selection
from discourse_probe.experiments.subject import Subject
from discourse_probe.files.digests import digest
from discourse_probe.files.keys import from_stored
from discourse_probe.log import log
from discourse_probe.prediction.label_coding import CodedClassifier, StandardisedRegressor
from discourse_probe.probing.jobs import Job
from discourse_probe.probing.method import probing_job
from discourse_probe.probing.probes import get_probe
from discourse_probe.probing.probes.base import Probe
from discourse_probe.probing.probes.estimator import DEFINITIONS, EstimatorProbe
from discourse_probe.probing.solvers.scikit_learn import FittedEstimator
from discourse_probe.probing.transforms import Arrays, Transform, pop_transforms
from discourse_probe.probing.worker import fit_in_this_process
from discourse_probe.results.folders import stored_provenance
from discourse_probe.results.provenance import DataSource
from discourse_probe.results.records import Result
from discourse_probe.store.saved_probes import load_probe
from discourse_probe.store.sources import training_sets
from discourse_probe.tasks.examples import to_json

_LINEAR = ("linear", "ridge", "logistic")
_MOST_CHANGED = 0.02
"""The share of a refitted probe's answers that another machine's rounding may change."""
_NO_STEPS = {
    **dict.fromkeys(["epochs", "batch_size", "patience", "check_every"], 1),
    **dict.fromkeys(["lr", "weight_decay", "dropout", "warmup", "clip"], 0.0),
    "standardise": True,
}
"""Stands in for the settings that a probe without gradient steps neither stores nor reads."""


def pipeline_of(result: Result, estimator: Any, cache: Path) -> Pipeline:
    obstacle = _obstacle(result)
    if obstacle:
        raise DprobeError(f"This result cannot be a scikit-learn estimator: {obstacle}.")
    probe, has_classes = _probe_of(result, estimator), isinstance(result.predictions()[0], str)
    if result.probe_file:
        [(labels, arrays)] = load_probe(Path(result.probe_file)).folds()
        return _pipeline(pop_transforms(arrays), _linear_model(arrays, labels, has_classes))
    job = _job_of(result, probe, cache)
    fitted, transforms, dev = fit_in_this_process(job)
    _check_answers(dev, result.predictions("dev"))
    labels = list(job.problems.head(job.problems.cross_validation.roles()["train"]).labels)
    if not isinstance(fitted, FittedEstimator):
        return _pipeline(transforms, _linear_model(fitted.weights(0), labels, has_classes))
    wrapper = CodedClassifier if has_classes else StandardisedRegressor
    return _pipeline(transforms, wrapper.around(fitted.estimator, labels))


def _obstacle(result: Result) -> str | None:
    if result.failed:
        return "its training diverged"
    if result.probe not in _LINEAR and not result.is_estimator:
        return f"its probe is {result.probe}, and only {', '.join(_LINEAR)} and your own estimators can"
    if not isinstance(result.predictions()[0], str | float):
        return f"an answer for {result.task} is not one class or number. dprobe predict gives those"
    if result.layer is None:
        return "it reads several layers, and an estimator takes one matrix. Choose the result of one layer"
    if result.by_fold:
        return "its predictions come from a probe for each test fold. Train with folds= for a single probe"
    return None


def _probe_of(result: Result, estimator: Any) -> Probe:
    digest = result.settings.get("definition")
    if not digest:
        if estimator is not None:
            raise DprobeError(f"This result is of dprobe's own probe {result.probe}. Leave out probe=.")
        return get_probe(result.probe)
    if estimator is None and digest not in DEFINITIONS:
        raise DprobeError(f"dprobe stores no code or pickle, so give the estimator {result.probe} as probe=.")
    probe = get_probe(DEFINITIONS[digest] if estimator is None else estimator)
    if not isinstance(probe, EstimatorProbe):
        raise DprobeError(f"Give as probe= the scikit-learn estimator that was trained as {result.probe}.")
    if estimator is not None and probe.definition.digest != digest:
        log.warning(
            f"This is not the {result.probe} that was trained: its parameters, code or library have changed."
        )
    return probe


def _job_of(result: Result, probe: Probe, cache: Path) -> Job:
    """The job that fits just this result's probe. Its test split is that of the data that it trains on."""
    assert result.layer is not None
    [parts] = training_sets([result.data], cache)
    made = stored_provenance(Path(result.path).parent)
    sources = {source.name: source for source in made.datasets} if made else {}
    subject = joined([_subject_of(result, str(part), sources.get(str(part)), cache) for part in parts])
    examples = {split: list(map(to_json, examples)) for split, examples in subject.examples.items()}
    if not result.is_transfer and digest(examples) != result.data_digest:
        raise DprobeError(f"The examples of {result.data} have changed since this result. Probe them again.")
    subject = replace(subject, validation=result.validation)
    settings = {**_NO_STEPS, **result.settings}
    last_epoch = None if result.folds else result.epoch
    fit = Fit(settings["lr"], settings["weight_decay"], result.seed, result.layer, last_epoch)
    batch = Batch(subject=subject, trials={}, transforms=transforms_of(subject))
    return probing_job(probe, cache, batch, from_stored(SharedTraining, settings), [fit])


def _subject_of(result: Result, data: str, source: DataSource | None, cache: Path) -> Subject:
    """One of a result's training datasets. A part of joined data may have had a map that the others lacked."""
    options = _options_of(result) | {"cache": cache, "data": data}
    if source and source.is_mapped and not result.labels:
        del options["labels"]
    return only_selection(Options.parse(options))


def _options_of(result: Result) -> dict[str, Any]:
    """The keywords of ``load_features`` that give a result's features and labels."""
    same = ("model", "task", "protocol", "precision", "context", "chat", "limit", "where", "max_tokens")
    return {
        **{name: getattr(result, name) for name in same},
        "layers": [result.layer],
        "pooling": result.pooling if result.pooling in POOLINGS else None,
        "template": result.template or NONE,
        "labels": result.label_map or result.labels or ORIGINAL,
    }


def _check_answers(answers: list[Any], stored: list[Any]) -> None:
    """Fail unless a refitted probe repeats its stored dev answers."""
    changed = len(stored)
    if len(answers) == len(stored):
        if isinstance(stored[0], str):
            changed = int(np.not_equal(answers, stored).sum())
        else:
            changed = int((np.abs(np.subtract(answers, stored)) > 0.01 * np.std(stored) + 1e-6).sum())
    message = f"Fitted again, the probe changes {changed:,} of its {len(stored):,} stored dev predictions."
    if changed > _MOST_CHANGED * len(stored):
        raise DprobeError(
            f"{message} Its data, features or estimator are not as they were. Probe them again."
        )
    if changed:
        log.warning(message)


def _pipeline(transforms: Sequence[Transform], model: Any) -> Pipeline:
    steps = [(transform.name, FunctionTransformer(transform.apply_to_layer)) for transform in transforms]
    return Pipeline([*steps, ("probe", model)])


def _linear_model(weights: Arrays, labels: Sequence[Any], has_classes: bool) -> Any:
    """A linear model of scikit-learn's with these weights, whichever way they were fitted."""
    weight, bias = weights["weight"].astype(float), weights["bias"][:, 0].astype(float)
    if has_classes:
        model = LogisticRegression()
        if len(labels) == 2:
            weight, bias = np.diff(weight, axis=0), np.diff(bias)
        model.coef_, model.intercept_, model.classes_ = weight, bias, np.array(labels)
    else:
        model, (mean, deviation) = LinearRegression(), labels
        model.coef_, model.intercept_ = deviation * weight[0], mean + deviation * bias[0]
    model.n_features_in_ = weight.shape[1]
    return model
