"""Fitting the probe of a stored result again, from the cache."""

import json
from pathlib import Path
from typing import Any

from discourse_probe.config.framing import NONE
from discourse_probe.config.options import POOLINGS, Options
from discourse_probe.config.training import Fit, SharedTraining
from discourse_probe.config.validation import Validation
from discourse_probe.data.label_maps import ORIGINAL
from discourse_probe.files.keys import from_stored
from discourse_probe.probing.cross_validation import divide
from discourse_probe.probing.erasure import Erasure
from discourse_probe.probing.features import only_selection
from discourse_probe.probing.jobs import Job
from discourse_probe.probing.plans import Plan
from discourse_probe.probing.probes import Probe
from discourse_probe.probing.transfer import joined
from discourse_probe.results.records import Result
from discourse_probe.store.sources import training_sets
from discourse_probe.tasks.attributes import values_of
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import PROTOCOLS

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
    selection = joined([only_selection(Options.parse(options | {"data": part})) for part in parts])
    examples, addresses = selection.examples, selection.addresses
    problem = Problem(
        selection.shape,
        examples,
        addresses,
        selection.vectors_per_line,
        PROTOCOLS[result.protocol].heads,
        select=result.select,
        balanced=bool(result.class_weight),
    )
    cross_validation = divide(examples, Validation(folds=result.folds, train_size=result.train_size))
    last_epoch = None if result.folds else result.epoch
    settings, transforms = _NO_STEPS | result.settings, []
    if result.erase:
        transforms.append(Erasure.of(problem, values_of(selection.all_examples, result.erase), False))
    return Job(
        cache=cache.absolute(),
        features=selection.entry.features,
        pooling=selection.pooling,
        widths={result.layer: selection.features.width(problem.rows[0], result.layer, selection.pooling)},
        plan=Plan(problem, examples, addresses, cross_validation),
        probe=probe,
        settings=from_stored(SharedTraining, settings),
        fits=[Fit(settings["lr"], settings["weight_decay"], result.seed, result.layer, last_epoch)],
        transforms=transforms,
    )


def _options_of(result: Result) -> dict[str, Any]:
    """The keywords of ``load_features`` that give a result's features and labels."""
    stored = json.loads(Path(result.path).with_name("experiment.json").read_bytes())
    same = ("model", "task", "protocol", "precision", "context", "chat", "limit", "where")
    return {
        **{name: getattr(result, name) for name in same},
        "layers": [result.layer],
        "pooling": result.pooling if result.pooling in POOLINGS else None,
        "template": result.template or NONE,
        "max_tokens": stored["max_tokens"],
        "labels": stored.get("label_map") or result.labels or ORIGINAL,
    }
