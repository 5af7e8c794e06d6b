"""Choosing among settings and layers. Only dev scores have a say."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from discourse_probe.grouping import Key, grouped
from discourse_probe.results.grids import Grid
from discourse_probe.results.sites import Site
from discourse_probe.statistics.runs import FoldChoices, Runs, shared_seeds, stored_runs


def best_on_dev(candidates: Mapping[Key, Runs]) -> Key | None:
    """The first of the best, or None if all have failed. Of several outer folds, it is the one that most chose."""
    choices = _choices(candidates)
    return max(candidates, key=choices.count) if choices else None


def chosen_on_dev(candidates: Mapping[Key, Runs]) -> Runs | None:
    """The runs of ``best_on_dev``. Each outer fold has those of its own choice."""
    choices = _choices(candidates)
    if not choices:
        return None
    commonest = candidates[max(candidates, key=choices.count)]
    if len(set(choices)) == 1:
        return commonest
    chosen = [candidates[key] for key in choices]
    return FoldChoices(commonest.folder, commonest.site, shared_seeds(chosen), chosen=chosen)


def _choices(candidates: Mapping[Key, Runs]) -> list[Key]:
    """The choice of each outer fold."""
    sound = [key for key, runs in candidates.items() if not runs.failed]
    scores = np.round([candidates[key].selection_scores() for key in sound], 12)  # [candidates, folds]
    return [sound[index] for index in scores.argmax(axis=0)] if sound else []


def at_best_layer(layers: Mapping[int, Runs]) -> Runs | None:
    """The best on dev of the layers that were asked for. Tables, reports, tests and ``predict`` all take this one.

    A tie goes to the lowest layer. But layer 0 is the baseline, and must do better than every other.
    Without a dev split it is the highest layer, whatever the test scores are.
    """
    asked = [layer for layer, runs in layers.items() if not runs.is_baseline]
    if asked and not layers[asked[0]].experiment.has_dev:
        asked = [max(asked)]
    asked.sort(key=lambda layer: (layer == 0, layer))
    return chosen_on_dev({layer: layers[layer] for layer in asked})


def best_layer(layers: Mapping[int, Runs]) -> int | None:
    best = at_best_layer(layers)
    return best.site.layer if best else None


def winner(grid: Grid, site: Site, seeds: Sequence[int]) -> Runs:
    """The setting that is best on dev at one site."""
    candidates = {index: Runs(folder, site, seeds) for index, folder in enumerate(grid)}
    return chosen_on_dev(candidates) or candidates[0]


def stored_winners(grid: Grid) -> dict[Site, Runs]:
    """Each stored site's best setting, with all its seeds. Settings are judged on the seeds that they share."""
    stored = [runs for folder in grid for runs in stored_runs(folder).values() if not runs.failed]
    winners = {}
    for site, sound in grouped(stored, lambda runs: runs.site).items():
        shared = shared_seeds(sound)
        judged = {index: replace(runs, seeds=shared or runs.seeds) for index, runs in enumerate(sound)}
        chosen = chosen_on_dev(judged)
        winners[site] = chosen if isinstance(chosen, FoldChoices) else sound[best_on_dev(judged) or 0]
    return winners


def single_layers(by_site: Mapping[Site, Runs]) -> dict[int, Runs]:
    """The sites that are one layer, in their order."""
    layers = {site.layer: runs for site, runs in by_site.items() if site.layer is not None}
    return dict(sorted(layers.items()))


def winning_layers(grid: Grid) -> dict[int, Runs]:
    return single_layers(stored_winners(grid))
