"""Fitting the probe of a stored result again, from the cache."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from discourse_probe.config.framing import NONE
from discourse_probe.config.options import POOLINGS, Options
from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.data.label_maps import ORIGINAL
from discourse_probe.evidence import transforms_of
from discourse_probe.experiments.joining import joined
from discourse_probe.experiments.method import Batch
from discourse_probe.experiments.reading_features import only_selection
from discourse_probe.files.keys import from_stored
from discourse_probe.probing.jobs import Job
from discourse_probe.probing.method import probing_job
from discourse_probe.probing.probes.base import Probe
from discourse_probe.results.records import Result
from discourse_probe.store.sources import training_sets

_NO_STEPS = {
    **dict.fromkeys(["epochs", "batch_size", "patience", "check_every"], 1),
    **dict.fromkeys(["lr", "weight_decay", "dropout", "warmup", "clip"], 0.0),
    "standardise": True,
}
"""Stands in for the settings that a probe without gradient steps neither stores nor reads."""


def job_of(result: Result, probe: Probe, cache: Path) -> Job:
    """The job that fits just this result's probe. Its test split is that of the data that it trains on."""
    assert result.layer is not None
    [parts] = training_sets([result.data], cache)
    options = _options_of(result) | {"cache": cache}
    subject = joined([only_selection(Options.parse(options | {"data": part})) for part in parts])
    subject = replace(subject, validation=result.validation)
    settings = {**_NO_STEPS, **result.settings}
    fit = Fit(
        settings["lr"],
        settings["weight_decay"],
        result.seed,
        result.layer,
        None if result.folds else result.epoch,
    )
    batch = Batch(subject=subject, trials={}, transforms=transforms_of(subject))
    return probing_job(probe, cache, batch, from_stored(SharedTraining, settings), [fit])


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
