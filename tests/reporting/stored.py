"""Stored results whose scores we choose."""

from pathlib import Path

import numpy as np

from discourse_probe.config.options import Options
from discourse_probe.config.training import training_for
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.palette import Palette
from discourse_probe.files.digests import digest
from discourse_probe.files.names import slug
from discourse_probe.reporting.contents import contents_of
from discourse_probe.reporting.result_records import stored_results
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.folders import ResultFolder, stored_folders
from discourse_probe.results.sites import Site
from discourse_probe.statistics.families import stored_curves
from discourse_probe.tasks import SPLITS, TASKS, shape_of
from discourse_probe.tasks.protocols import PROTOCOLS, finetuning_recipe

SIZE = 100
METRICS = {"pair": "accuracy", "choice": "accuracy", "order": "spearman", "units": "span_f1"}


def examples(shape, labels, data):
    """Half of the pairs have the first label. Orders have 3, 4, 5 and 6 sentences in turn."""

    def answer(n):
        if shape == "pair":
            return {"gold": labels[0] if n % 2 else labels[1 + n // 2 % (len(labels) - 1)]}
        if shape == "choice":
            return {"gold": n % 4, "context": 2, "candidates": 4}
        return {"gold": list(range(3 + n % 4)) if shape == "order" else [5]}

    return {s: [{"id": f"{data}{s}{n}", "doc": None, **answer(n)} for n in range(SIZE)] for s in SPLITS}


def predictions(shape, rows, score):
    """The first examples are right, and the rest wrong: for an order, reversed."""
    right = round(len(rows) * ((score + 1) / 2 if shape == "order" else score))
    wrong = {
        "pair": lambda gold: "?",
        "choice": lambda gold: (gold + 1) % 4,
        "order": lambda gold: gold[::-1],
    }
    spoil = wrong.get(shape, lambda gold: [3])
    return [row["gold"] if n < right else spoil(row["gold"]) for n, row in enumerate(rows)]


def store(model, task, test, *, dev=None, root="results", labels="xyz", settings=None, **changes):
    """``test`` has each layer's score, or one for each seed. None is a probe that failed."""
    shape = TASKS[task]
    about = {
        **{"model": model, "data": "corpus", "task": task, "protocol": "standard", "probe": "linear"},
        **{"commit": digest(model), "precision": "fp32", "eval_data": None, "limit": None, "trainer": 1},
        **{"pooling": "tokens" if shape == "units" else "mean", "depth": max(test), "notes": []},
        **{"metric": METRICS[shape], "majority": labels[0]},
        **changes,
    }
    about["method"] = "finetune" if about["probe"] == "finetune" else "probe"
    protocol = PROTOCOLS.get(about["protocol"], PROTOCOLS["paper"])
    recipe = (
        finetuning_recipe(shape_of(task))
        if about["probe"] == "finetune"
        else protocol.recipe(task, shape_of(task))
    )
    splits = about.setdefault("splits", examples(shape, labels, [about["data"], about["limit"]]))
    size = len(splits["train"]) * (4 if shape == "choice" else 1)
    hidden = {"hidden": 256} if about["probe"] == "mlp" else {}
    about["settings"] = {
        "probe": about["probe"],
        **training_for(recipe, size, {**hidden, **(settings or {})}).key(),
    }
    about.setdefault("encoder_depth", about["depth"])
    about["max_tokens"] = list(protocol.max_tokens(task, shape_of(task)))
    about["features"], about["data_digest"] = {"commit": about["commit"]}, digest(splits)
    about["examples"] = {split: len(rows) for split, rows in splits.items()}
    name = f"{about['protocol']}-{about['probe']}-{digest(about)[:16]}"
    folder = ResultFolder(
        Path(root, slug(model), slug(about["data"]), task, name), Experiment(**about, shape_name=shape)
    )
    save(folder, test, dev)
    return folder


def save(folder, test, dev=None, kind="probe"):
    for layer, scores in test.items():
        for seed, score in enumerate(np.atleast_1d(scores).tolist(), 1):
            wanted = {} if score is None else {"dev": (dev or {}).get(layer, score), "test": score}
            said = {
                s: predictions(folder.experiment.shape_name, folder.outlines(s, kind), split_score)
                for s, split_score in wanted.items()
            }
            stored = {"layer": layer, "seed": seed, "epoch": 1, "predictions": said}
            folder.write(
                folder.file(Site.of_layer(layer), seed, kind).name,
                {**stored, "scores": folder.scores(said, kind)},
            )


def curves_in(root="results", by=()):
    return stored_curves(list(stored_folders(Path(root))), by, EVIDENCE)


def results_of(folder):
    return stored_results([folder])


def contents(root=Path("results")):
    """The report's charts and tables, without the time that drawing takes."""
    curves = sorted(curves_in(root), key=lambda curve: curve.signature)
    return contents_of(curves, Palette((curve.experiment.model for curve in curves), root), Options.parse({}))


def item_named(name, kind):
    return next(item for item in contents() if item.name[0] == name and hasattr(item, kind))
