"""Stored results. Those that differ only in layer and seed share a folder."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from discourse_probe.data.examples import Example, text_key, to_json
from discourse_probe.options import format_max_tokens
from discourse_probe.probing.problems import Problem
from discourse_probe.probing.settings import TRAINER_VERSION, Training
from discourse_probe.probing.sweep import Outcome
from discourse_probe.protocols import PROTOCOLS
from discourse_probe.results.records import Result
from discourse_probe.storage import FORMAT, check_format, digest, slug, write_json
from discourse_probe.store.catalog import Entry


@dataclass(frozen=True)
class Experiment:
    """All that the probes of one table have in common."""

    entry: Entry
    pooling: str
    limit: int | None
    examples: Mapping[str, Sequence[Example]]
    problem: Problem
    settings: Training
    notes: Sequence[str]


class ResultFolder:
    """Its name holds a digest of the features, labels, splits and settings, so a change overwrites nothing."""

    def __init__(self, results: Path, experiment: Experiment) -> None:
        entry, problem, settings = experiment.entry, experiment.problem, asdict(experiment.settings)
        examples = {
            split: [
                {"id": text_key(example), "doc": example.doc, "gold": gold}
                for example, gold in zip(experiment.examples[split], items.gold, strict=True)
            ]
            for split, items in problem.splits.items()
        }
        data = digest({split: [to_json(e) for e in rows] for split, rows in experiment.examples.items()})
        rows = {split: items.rows for split, items in problem.splits.items()}
        heads = asdict(PROTOCOLS[entry.protocol].heads)
        names = [entry.model, entry.data, entry.task, entry.protocol, experiment.pooling, entry.max_tokens]
        key = digest([names, entry.features, rows, data, examples, heads, settings, TRAINER_VERSION])
        name = f"{entry.protocol}-{experiment.settings.probe}-{key[:16]}"
        self._folder = results.absolute() / slug(entry.model) / slug(entry.data) / entry.task / name
        self._shared: dict[str, Any] = {
            "model": entry.model,
            "data": entry.data,
            "task": entry.task,
            "protocol": entry.protocol,
            "probe": experiment.settings.probe,
            "pooling": experiment.pooling,
            "metric": problem.metric,
            "commit": entry.commit,
            "precision": entry.precision,
            "limit": experiment.limit,
            "examples": {split: len(rows) for split, rows in examples.items()},
            "settings": settings,
            "signature": _signature(experiment, data),
            "notes": list(experiment.notes),
        }
        self._about = {
            "format": FORMAT,
            **self._shared,
            "max_tokens": entry.max_tokens,
            "depth": entry.depth,
            "encoder_depth": entry.encoder_depth,
            "features": entry.features,
            "data_digest": data,
            "trainer": TRAINER_VERSION,
            "splits": examples,
        }

    def load(self, layer: int, seed: int) -> Result | None:
        """A stored result, if there is a sound one."""
        path = self._path(layer, seed)
        try:
            stored = json.loads(path.read_bytes())
            check_format(stored["format"], path)
            if stored.pop("digest") != digest(stored) or (stored["layer"], stored["seed"]) != (layer, seed):
                return None
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return self._result(Outcome(layer, seed, stored["epoch"], stored["scores"], {}))

    def save(self, outcome: Outcome) -> Result:
        if not (self._folder / "experiment.json").exists():
            write_json(self._folder / "experiment.json", self._about)
        stored = {"format": FORMAT, "signature": self._shared["signature"], **vars(outcome)}
        write_json(self._path(outcome.layer, outcome.seed), {**stored, "digest": digest(stored)})
        return self._result(outcome)

    def _result(self, outcome: Outcome) -> Result:
        dev, test = (outcome.scores.get(s, {}).get(self._shared["metric"], math.nan) for s in ("dev", "test"))
        return Result(
            **self._shared,
            layer=outcome.layer,
            seed=outcome.seed,
            dev=dev,
            test=test,
            scores=outcome.scores,
            epoch=outcome.epoch,
            path=str(self._path(outcome.layer, outcome.seed)),
        )

    def _path(self, layer: int, seed: int) -> Path:
        return self._folder / f"layer-{layer:02}-seed-{seed}.json"


def _signature(experiment: Experiment, data: str) -> str:
    entry, settings = experiment.entry, experiment.settings
    parts = {
        "model": f"{entry.model}#{entry.commit[:8]}",
        "tokenizer": entry.tokenizer and entry.tokenizer[:8],
        "data": f"{entry.data}#{data[:8]}",
        "limit": experiment.limit,
        "task": entry.task,
        "protocol": entry.protocol,
        "precision": entry.precision,
        "tokens": format_max_tokens(entry.max_tokens),
        "pooling": experiment.pooling,
        "probe": settings.probe,
        "hidden": settings.hidden,
        "lr": settings.lr,
        "batch": settings.batch_size,
        "epochs": settings.epochs,
        "patience": settings.patience,
        "dropout": settings.dropout,
        "trainer": TRAINER_VERSION,
    }
    return "|".join(f"{name}:{value}" for name, value in parts.items() if value is not None)
