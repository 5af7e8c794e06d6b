"""From stored probes to the ``Result`` records that the public functions return."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.validation import VALIDATION_OPTIONS
from discourse_probe.results.baselines import Baselines
from discourse_probe.results.differences import Difference
from discourse_probe.results.fold_choices import of_fold
from discourse_probe.results.folders import Reads, ResultFolder, StoredProbe
from discourse_probe.results.grids import Grid, winner
from discourse_probe.results.jackknife import Interval
from discourse_probe.results.records import SCORED, Result
from discourse_probe.results.runs import Runs
from discourse_probe.results.summaries import Part, Summary
from discourse_probe.tasks import task_order
from discourse_probe.tasks.scores import answers_of

_COPIED = (
    *("model", "data", "eval_data", "task", "protocol", "probe", "pooling"),
    *(
        "metric",
        "source",
        "commit",
        "precision",
        "limit",
        "labels",
        "where",
        *VALIDATION_OPTIONS,
        *FRAMING_OPTIONS,
    ),
)


def results_of(
    grid: Grid,
    asked: Sequence[Reads],
    seeds: Sequence[int],
    *,
    layer_0: bool = False,
    control: bool = False,
    mdl: bool = False,
    by: Sequence[str] = (),
) -> list[Result]:
    """The records of each layer's best setting. Every folder of the grid must hold those layers and seeds."""
    summary = Summary(grid, {reads: winner(grid, reads, seeds) for reads in asked}, by)
    return _records(summary, winner(grid, 0, seeds) if layer_0 else None, control, mdl)


def stored_results(folders: Iterable[ResultFolder], by: Sequence[str] = ()) -> list[Result]:
    """The records of all that some folders hold. A layer 0 that nobody asked for is only their baseline."""
    results = []
    for listed in sorted(folders, key=in_reading_order):
        folder = listed.unread()
        stored: dict[Reads, Runs] = {}
        for layer, seeds in sorted(folder.seeds_by_layer().items()):
            stored[layer] = Runs(folder, layer, sorted(seeds))
        for mix, seeds in folder.seeds_by_mix().items():
            stored[mix] = Runs(folder, mix, sorted(seeds))
        asked = {reads: runs for reads, runs in stored.items() if not runs.is_baseline}
        results += _records(Summary([folder], asked, by), stored.get(0), control=True, mdl=True)
    return results


def in_reading_order(folder: ResultFolder) -> tuple[object, ...]:
    experiment = folder.experiment
    return experiment.model, experiment.data, task_order(experiment.task), experiment.signature


def _records(summary: Summary, layer_0: Runs | None, control: bool, mdl: bool) -> list[Result]:
    experiment = summary.experiment
    shared: dict[str, Any] = {name: getattr(experiment, name) for name in _COPIED}
    shared |= {"examples": experiment.examples, "signature": summary.signature}
    shared |= {
        "notes": [*summary.notes(control, mdl), *summary.baseline_notes],
        "baselines": summary.baselines(layer_0),
    }
    shared["superseded"] = bool(summary.grid[0].superseded)
    shared["nested"] = _nested(summary.at_best) if experiment.test_folds and summary.at_best else None
    results = []
    for reads, runs in summary.winners.items():
        intervals, parts = _intervals_and_parts(summary, runs)
        controls, codes = _controls(runs) if control else {}, runs.codes() if mdl else {}
        grid = _grid_scores(summary.grid, runs)
        groups, erasures = _groups(summary, runs), _erasures(runs)
        made, against_best = runs.folder.provenance, summary.against_best.get(reads)
        is_best = reads == summary.best
        for stored, dev, test in zip(runs.stored, *map(runs.seed_scores, SCORED), strict=True):
            seed = stored["seed"]
            weights = runs.folder.weights_file(reads, seed)
            result = Result(
                **shared,
                layer=stored["layer"],
                seed=seed,
                epoch=stored["epoch"],
                penalty=stored.get("penalty"),
                by_fold=_by_fold(runs, stored),
                dev=dev,
                test=test,
                scores=stored["scores"],
                failed=not stored["scores"],
                settings=dict(runs.folder.experiment.settings),
                grid=grid,
                intervals=intervals,
                best=is_best,
                p_best=against_best.p_corrected if against_best else None,
                like_best=against_best.is_tie if against_best else False,
                documents_needed=against_best.documents_needed if against_best else None,
                gain=_gain(summary.test_baselines, summary.gain) if is_best and summary.gain else None,
                breakdown=_breakdown(runs.folder, stored, parts),
                mix=_mix(stored),
                control=controls.get(seed),
                mdl=codes.get(seed),
                by=groups.get(seed, {}),
                erasure=erasures.get(seed),
                id=runs.folder.id,
                versions=dict(made.versions),
                extracted_with=dict(made.extracted_with) if made.extracted_with else None,
                cut=dict(made.cut) if made.cut else None,
                path=str(runs.folder.file(reads, seed)),
                probe_file=str(weights) if weights.is_file() else None,
            )
            results.append(result)
    return results


def _gain(baselines: Baselines, gain: Difference) -> dict[str, Any]:
    return {
        "against": baselines.strongest,
        "baseline": baselines.scores[baselines.strongest],
        "difference": gain.mean,
        "interval": gain.interval,
        "p": gain.p_corrected,
        "significant": gain.is_gain,
        "documents_needed": gain.documents_needed,
    }


def _nested(at_best: Runs) -> dict[str, Any]:
    layers = [of_fold(at_best, fold).reads for fold in range(at_best.folder.experiment.test_folds or 0)]
    return {"layers": layers, "test": at_best.score("test"), "interval": at_best.interval("test")}


def _by_fold(runs: Runs, stored: StoredProbe) -> list[dict[str, Any]]:
    found = []
    for fold, choices in enumerate(stored.get("folds", ())):
        folder = of_fold(runs, fold).folder
        path = str(folder.file(runs.reads, stored["seed"]))
        found.append({**choices, "settings": dict(folder.experiment.settings), "path": path})
    return found


def _intervals_and_parts(
    summary: Summary, runs: Runs
) -> tuple[dict[str, dict[str, Interval]], dict[str, Part]]:
    if runs.failed or not summary.experiment.shape:
        return {}, {}
    scores = {split: runs.all_scores(split) for split in SCORED}
    intervals = {split: summary.intervals(split, scores[split]) for split in SCORED}
    return intervals, summary.breakdown(runs, scores["test"])


def _grid_scores(grid: Grid, runs: Runs) -> list[dict[str, Any]]:
    """Each setting that dev chose among, with its mean dev score."""
    scores = []
    for folder in grid if len(grid) > 1 else ():
        by_fold = Runs(folder, runs.reads, runs.seeds).selection_scores()
        scores.append({**folder.experiment.grid_point, "dev": fmean(by_fold)})
    return scores


def _controls(runs: Runs) -> dict[int, dict[str, Any]]:
    """By seed. Like every interval, theirs are those of the mean over seeds."""
    control = runs.beside("control")
    if runs.failed or not control:
        return {}
    selectivities, interval = runs.selectivities(control)
    intervals = (
        {}
        if control.failed
        else {**{split: control.interval(split) for split in SCORED}, "selectivity": interval}
    )
    found = {}
    for seed, selectivity, dev, test in zip(
        control.seeds, selectivities, *map(control.seed_scores, SCORED), strict=True
    ):
        found[seed] = {"dev": dev, "test": test, "selectivity": selectivity, "intervals": intervals}
    return found


def _erasures(runs: Runs) -> dict[int, dict[str, Any]]:
    """By seed."""
    random = runs.beside("random") if runs.folder.experiment.erase else None
    if runs.failed or not random or random.failed:
        return {}
    costs, interval = runs.erasure_costs(random)
    shared = {
        "rank": runs.folder.experiment.erased_rank,
        "intervals": {**{f"random_{split}": random.interval(split) for split in SCORED}, "cost": interval},
    }
    found = {}
    for seed, cost, dev, test in zip(random.seeds, costs, *map(random.seed_scores, SCORED), strict=True):
        found[seed] = {"random_dev": dev, "random_test": test, "cost": cost, **shared}
    return found


def _groups(summary: Summary, runs: Runs) -> dict[int, dict[str, dict[str, dict[str, Any]]]]:
    """By seed, attribute and value."""
    found: dict[int, dict[str, dict[str, dict[str, Any]]]] = {}
    for attribute, groups in () if runs.failed else summary.groups.items():
        for value, group in groups.items():
            by_seed, estimate = group.scores(runs)
            gain = summary.group_gains[attribute][value] if runs.reads == summary.best else None
            for seed, score in zip(runs.seeds, by_seed, strict=True):
                found.setdefault(seed, {}).setdefault(attribute, {})[value] = {
                    "examples": group.examples,
                    "documents": group.documents,
                    "test": score,
                    "interval": estimate.interval,
                    "baseline": group.trivial_baseline.mean,
                    "baseline_interval": group.trivial_baseline.interval,
                    "gain": gain and _gain(group.baselines, gain),
                }
    return found


def _breakdown(folder: ResultFolder, stored: StoredProbe, parts: dict[str, Part]) -> dict[str, Any]:
    shape, found = folder.experiment.shape, {}
    if not (shape and stored["scores"]):
        return {}
    confusion = shape.metrics.confusion(answers_of(folder.outlines("test")), stored["predictions"]["test"])
    if confusion:
        found["confusion"] = confusion
    for name, part in parts.items():
        if shape.metrics.breakdown and stored["seed"] in part.by_seed:
            row = {
                "examples": part.examples,
                "score": part.by_seed[stored["seed"]],
                "interval": part.interval,
            }
            found.setdefault(shape.metrics.breakdown, {})[name] = row
    return found


def _mix(stored: StoredProbe) -> dict[str, Any] | None:
    if "mix" not in stored:
        return None
    layers, weights = list(stored["mix"]["layers"]), stored["mix"]["weights"]
    centre = float(np.average(layers, weights=weights)) if weights else math.nan
    return {**stored["mix"], "layers": layers, "centre_of_gravity": centre}
