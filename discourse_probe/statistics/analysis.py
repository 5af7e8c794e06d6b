"""From one experiment's stored runs to its table of scores, dev's choice, the paired tests and the notes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from discourse_probe.config.methods import INTERVENTION
from discourse_probe.config.spec import signature_line, signature_parts
from discourse_probe.results.grids import Grid
from discourse_probe.results.records import SCORED
from discourse_probe.results.sites import Site
from discourse_probe.statistics import notes
from discourse_probe.statistics.baselines import Baselines, Gain
from discourse_probe.statistics.differences import Difference, as_family
from discourse_probe.statistics.groups import gains_of, group_notes, groups_of
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import Sample, estimate
from discourse_probe.statistics.selection import at_best_layer, single_layers
from discourse_probe.statistics.table import BREAKDOWN, CHOSEN, MIX, Estimate, Measure, Row, ScoreTable


class Measuring(Protocol):
    """What statistics need of an ``Evidence``."""

    name: str
    measures: Sequence[Measure]

    def scores(self, runs: Runs) -> dict[str, Estimate]: ...
    def contrast(self, best: Runs) -> tuple[Runs, Runs] | None: ...
    def notes(self, asked: Sequence[Runs], best: Runs) -> list[str]: ...


class Analysis:
    """``winners`` has each site's runs, in the setting of the ``grid`` that dev chose for it.

    ``by`` names the attributes whose groups are wanted.
    """

    def __init__(
        self, grid: Grid, winners: Mapping[Site, Runs], by: Sequence[str], evidence: Sequence[Measuring]
    ) -> None:
        self.grid, self.winners, self.evidence = grid, winners, evidence
        self.experiment = grid[0].experiment
        self.signature = signature_line(signature_parts([folder.experiment for folder in grid]))
        self.layers = single_layers(winners)
        self.at_best = at_best_layer(self.layers)
        self.best = self.at_best.site if self.at_best else None
        asked_layers = [layer for layer, runs in self.layers.items() if not runs.is_baseline]
        self.has_choice = len(asked_layers) > 1 and self.experiment.has_dev
        self.groups = {attribute: groups for attribute in by if (groups := groups_of(grid[0], attribute))}
        splits = self.experiment.scored_splits if self.experiment.shape else ()
        self._samples = {split: Sample(grid[0], split) for split in splits}

    @property
    def chosen_site(self) -> Site:
        """The site of ``at_best`` in the table."""
        return self.best if self.best and self.at_best is self.winners[self.best] else CHOSEN

    @property
    def chosen_layers(self) -> list[int]:
        """The layer that each outer fold chose."""
        return [runs.site.layers[0] for runs in self.at_best.by_fold()] if self.at_best else []

    def table(self, splits: Sequence[str] = SCORED) -> ScoreTable:
        """Every metric on these ``splits`` has an interval. Any other has only its main metric, without one."""
        sites = {**self.winners, self.chosen_site: self.at_best} if self.at_best else self.winners
        rows: list[Row] = []
        for site, runs in sites.items():
            if not runs.failed:
                rows += self._rows(site, runs, splits)
        return ScoreTable(rows)

    def _rows(self, site: Site, runs: Runs, splits: Sequence[str]) -> Iterator[Row]:
        main = self.experiment.metric
        for split in self.experiment.scored_splits:
            metrics = {main: Estimate.over_seeds(runs.seed_scores(split))}
            if split in splits and self._samples:
                metrics, breakdown = self._samples[split].every_estimate(runs)
                for value, score in breakdown.items():
                    yield Row(site, split, main, score, BREAKDOWN, value)
            for metric, score in metrics.items():
                yield Row(site, split, metric, score)
        for attribute, groups in self.groups.items():
            for value, group in groups.items():
                yield Row(site, "test", main, group.sample.estimate(runs), attribute, value)
        by_source = {MIX: _mix_weights(runs), **{kind.name: kind.scores(runs) for kind in self.evidence}}
        for source, scores in by_source.items():
            for measure, score in scores.items():
                yield Row(site, source, measure, score)

    @cached_property
    def test_baselines(self) -> Baselines:
        return Baselines(self._samples["test"])

    def baselines(self, layer_0: Runs | None) -> dict[str, dict[str, Estimate]]:
        """The notable baselines by name and split."""
        if not self._samples:
            return {}
        by_split = {split: Baselines(sample) for split, sample in self._samples.items()}
        by_split["test"], baselines = self.test_baselines, {}
        for name in self.test_baselines.notable:
            baselines[name] = {split: by_split[split].estimate(name) for split in by_split}
        if layer_0 and not layer_0.failed:
            baselines["layer_0"] = {split: estimate(layer_0, split) for split in by_split}
        return baselines

    @cached_property
    def gain(self) -> Gain | None:
        """The best layer's test against the strongest baseline."""
        return self.test_baselines.gain(self.at_best) if self.at_best and self._samples else None

    @cached_property
    def group_gains(self) -> dict[str, dict[str, Gain]]:
        """Each group's ``gain`` over its own baselines. The groups of an attribute are one family."""
        if not self.at_best:
            return {}
        return {attribute: gains_of(groups, self.at_best) for attribute, groups in self.groups.items()}

    @cached_property
    def against_best(self) -> dict[Site, Difference]:
        """The test score of each other site that was asked for, less the best layer's. They are one family."""
        if not (self.best and self._samples):
            return {}
        others = [runs for runs in self._asked if runs.site != self.best]
        differences = self.test_baselines.between([(runs, self.winners[self.best]) for runs in others])
        return as_family({runs.site: test for runs, test in zip(others, differences, strict=True)})

    @property
    def _asked(self) -> list[Runs]:
        return [runs for runs in self.winners.values() if not (runs.failed or runs.is_baseline)]

    def notes(self) -> list[str]:
        """What must be said beside the scores, apart from the ``baseline_notes``."""
        said = notes.notes_of(self.grid[0])
        said += [*notes.gap_notes(self.layers), *notes.uneven_grid_notes(self.grid, self.layers)]
        said += notes.chosen_option_notes(self.layers)
        if not (self.at_best and self.gain):
            return said
        sample = self._samples["test"]
        said += notes.unchosen_layer_notes(self.at_best, self.layers)
        said += notes.output_layer_notes(self.at_best, self.layers)
        said += notes.lens_notes(self.experiment, self.layers)
        said += notes.rare_label_notes(sample)
        said += notes.few_document_notes(sample, len(self.against_best))
        for attribute, groups in self.groups.items():
            said += group_notes(attribute, groups, sample.jackknife)
        if self.experiment.is_nested or not self.baseline_notes:  # or it hardly matters which layer is best
            said += notes.choice_notes(self.at_best, self.layers)
        said += notes.lopsided_fold_notes(self.experiment)
        if not self.experiment.expectation:  # a contrast has no surface baseline to miss
            said += notes.missing_baseline_notes(self.test_baselines)
        said += notes.penalty_edge_notes(self._asked)
        for evidence in self.evidence:
            said += evidence.notes(self._asked, self.at_best)
        return said

    @property
    def baseline_notes(self) -> list[str]:
        """The note that the best layer does not beat its baselines. A report says so in its findings and marks."""
        if not self.gain or self.experiment.expectation:  # whose verdict waits for the rest of its family
            return []
        if self.experiment.method == INTERVENTION.name:  # which says that before anything else
            return []
        return notes.baseline_notes(self.gain.difference, self._reported_layer)

    @property
    def _reported_layer(self) -> str:
        if self.has_choice:
            return "best layer"
        is_output = self.experiment.profile.uses_lens and self.chosen_layers == [self.experiment.depth]
        return "output layer" if is_output else "layer"


def _mix_weights(runs: Runs) -> dict[str, Estimate]:
    """Each layer's weight, and the ``centre``. Attention's layers are joined, and have no weights."""
    mixes = {stored["seed"]: stored.get("mix", {}) for stored in runs.stored}
    if not all(mix.get("weights") for mix in mixes.values()):
        return {}
    scores = {"centre": Estimate.over_seeds({seed: centre_of_gravity(mix) for seed, mix in mixes.items()})}
    for index, layer in enumerate(runs.site.layers):
        scores[str(layer)] = Estimate.over_seeds({seed: mix["weights"][index] for seed, mix in mixes.items()})
    return scores


def centre_of_gravity(mix: Mapping[str, Any]) -> float:
    return float(np.average(mix["layers"], weights=mix["weights"])) if mix["weights"] else math.nan
