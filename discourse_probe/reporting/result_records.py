"""The ``Result`` records that the public functions return: the table of scores, seed by seed."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from discourse_probe.evidence import EVIDENCE
from discourse_probe.evidence.interface import Evidence
from discourse_probe.reporting.contrast_records import with_verdicts
from discourse_probe.reporting.edit_records import with_sites
from discourse_probe.results.folders import ResultFolder, StoredRun, in_reading_order
from discourse_probe.results.grids import Grid
from discourse_probe.results.records import Result
from discourse_probe.results.sites import EMBEDDINGS, Site
from discourse_probe.statistics.analysis import Analysis, centre_of_gravity
from discourse_probe.statistics.curves import confusions
from discourse_probe.statistics.runs import Runs, stored_runs
from discourse_probe.statistics.table import BREAKDOWN, ScoreTable


def stored_results(folders: Iterable[ResultFolder], by: Sequence[str] = ()) -> list[Result]:
    """The records of all that some folders hold. A layer 0 that nobody asked for is only their baseline."""
    results = []
    for folder in map(ResultFolder.unread, sorted(folders, key=in_reading_order)):
        stored = stored_runs(folder)
        asked = {site: runs for site, runs in stored.items() if not runs.is_baseline}
        results += records_of([folder], asked, stored.get(EMBEDDINGS), by, EVIDENCE)
    return with_sites(with_verdicts(results))


def records_of(
    grid: Grid,
    winners: dict[Site, Runs],
    layer_0: Runs | None,
    by: Sequence[str],
    evidence: Sequence[Evidence],
) -> list[Result]:
    analysis = Analysis(grid, winners, by, evidence)
    table, results = analysis.table(), []
    shared = _experiment_fields(analysis, table, layer_0)
    for site, runs in winners.items():
        site_fields, matrices = _site_fields(analysis, table, runs), confusions(runs)
        measured = {kind: table.by_measure(site, kind.name) for kind in evidence}
        for stored in runs.stored:
            seed = stored["seed"]
            weights = runs.folder.weights_file(site, seed)
            records = {kind.name: kind.record(runs, measured[kind], seed) for kind in evidence}
            result = Result(
                **(shared | site_fields),
                dev=runs.seed_scores("dev")[seed] if runs.experiment.has_dev else None,
                test=runs.seed_scores("test")[seed],
                layer=site.layer,
                seed=seed,
                epoch=stored["epoch"],
                penalty=stored.get("penalty"),
                choices=stored.get("choices", {}),
                scores=stored["scores"],
                failed=not stored["scores"],
                by_fold=list(_fold_choices(runs, stored)),
                breakdown=_breakdown(runs, table, seed, matrices.get(seed)),
                by=_groups(analysis, table, site, seed),
                mix=_mix(stored),
                evidence={name: record for name, record in records.items() if record},
                path=str(runs.folder.file(site, seed)),
                probe_file=str(weights) if weights.is_file() else None,
            )
            results.append(result)
    return results


def _experiment_fields(analysis: Analysis, table: ScoreTable, layer_0: Runs | None) -> dict[str, Any]:
    experiment, baselines, nested = analysis.experiment, {}, None
    for name, by_split in analysis.baselines(layer_0).items():
        intervals = {split: score.interval for split, score in by_split.items()}
        baselines[name] = {**{split: score.mean for split, score in by_split.items()}, "intervals": intervals}
    if experiment.is_nested and analysis.at_best:
        test = table.by_measure(analysis.chosen_site, "test")[experiment.metric]
        nested = {"layers": analysis.chosen_layers, "test": test.mean, "interval": test.interval}
    return {
        **experiment.values(),
        "examples": experiment.examples,
        "signature": analysis.signature,
        "notes": [*analysis.notes(), *analysis.baseline_notes],
        "baselines": baselines,
        "superseded": bool(analysis.grid[0].superseded),
        "nested": nested,
    }


def _site_fields(analysis: Analysis, table: ScoreTable, runs: Runs) -> dict[str, Any]:
    made, against_best = runs.folder.provenance, analysis.against_best.get(runs.site)
    is_best, intervals, grid = runs.site == analysis.best, {}, []
    for split in runs.experiment.scored_splits if analysis.experiment.shape and not runs.failed else ():
        scores = table.by_measure(runs.site, split)
        intervals[split] = {metric: score.interval for metric, score in scores.items()}
    for folder in analysis.grid if len(analysis.grid) > 1 else ():
        by_fold = Runs(folder, runs.site, runs.seeds).selection_scores()
        grid.append({**folder.experiment.grid_point, "dev": fmean(by_fold)})
    return {
        "id": runs.folder.id,
        "settings": dict(runs.experiment.settings),
        "grid": grid,
        "intervals": intervals,
        "best": is_best,
        "p_best": against_best.p_corrected if against_best else None,
        "like_best": against_best.is_tie if against_best else False,
        "documents_needed": against_best.documents_needed if against_best else None,
        "gain": analysis.gain.to_json() if is_best and analysis.gain else None,
        "versions": dict(made.versions),
        "extracted_with": dict(made.extracted_with) if made.extracted_with else None,
        "cut": dict(made.cut) if made.cut else None,
    }


def _fold_choices(runs: Runs, stored: StoredRun) -> Iterator[dict[str, Any]]:
    for choices, chosen in zip(stored.get("folds", ()), runs.by_fold(), strict=False):
        path = str(chosen.folder.file(runs.site, stored["seed"]))
        yield {**choices, "settings": dict(chosen.experiment.settings), "path": path}


def _groups(
    analysis: Analysis, table: ScoreTable, site: Site, seed: int
) -> dict[str, dict[str, dict[str, Any]]]:
    by_attribute: dict[str, dict[str, dict[str, Any]]] = {}
    for attribute, groups in analysis.groups.items():
        for value, score in table.by_value(site, attribute).items():
            by_attribute.setdefault(attribute, {})[value] = {
                "examples": score.examples,
                "documents": groups[value].sample.jackknife.groups,
                "test": score.by_seed[seed],
                "interval": score.interval,
                "baseline": groups[value].trivial.mean,
                "baseline_interval": groups[value].trivial.interval,
                "gain": analysis.group_gains[attribute][value].to_json() if site == analysis.best else None,
            }
    return by_attribute


def _breakdown(runs: Runs, table: ScoreTable, seed: int, confusion: dict[str, Any] | None) -> dict[str, Any]:
    shape, breakdown = runs.experiment.shape, {"confusion": confusion} if confusion else {}
    for value, score in table.by_value(runs.site, BREAKDOWN).items():
        if shape and shape.metrics.breakdown and seed in score.by_seed:
            row = {"examples": score.examples, "score": score.by_seed[seed], "interval": score.interval}
            breakdown.setdefault(shape.metrics.breakdown, {})[value] = row
    return breakdown


def _mix(stored: StoredRun) -> dict[str, Any] | None:
    mix = stored.get("mix")
    return mix and {**mix, "layers": list(mix["layers"]), "centre_of_gravity": centre_of_gravity(mix)}
