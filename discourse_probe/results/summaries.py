"""A summary: what holds across the layers of one table or curve. Records and curves are two views of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from discourse_probe.results import notes
from discourse_probe.results.baselines import (
    Baselines,
)
from discourse_probe.results.differences import Difference, as_family
from discourse_probe.results.experiment import signature
from discourse_probe.results.fold_choices import of_fold
from discourse_probe.results.folders import Reads
from discourse_probe.results.grids import Grid, at_best_layer, best_layer
from discourse_probe.results.groups import group_notes, groups_of
from discourse_probe.results.jackknife import Interval
from discourse_probe.results.records import SCORED
from discourse_probe.results.runs import Runs
from discourse_probe.results.training_notes import training_notes
from discourse_probe.tasks.items import Doubles
from discourse_probe.tasks.scores import Scores


@dataclass(frozen=True)
class Part:
    """One label or length of a breakdown."""

    examples: int
    by_seed: dict[int, float]
    """The test score of each seed that has one."""
    interval: Interval


class Summary:
    """``winners`` has each layer's probes, in the setting of the ``grid`` that dev chose for it.

    ``by`` names the attributes whose groups are wanted.
    """

    def __init__(self, grid: Grid, winners: Mapping[Reads, Runs], by: Sequence[str] = ()) -> None:
        found = {attribute: groups_of(grid[0], attribute) for attribute in by}
        self.groups = {attribute: groups for attribute, groups in found.items() if groups}
        self.grid, self.winners, self.experiment = grid, winners, grid[0].experiment
        self.layers = {reads: runs for reads, runs in winners.items() if isinstance(reads, int)}
        self.best = best_layer(self.layers)
        self.at_best = at_best_layer(self.layers)
        self.signature = signature([folder.experiment for folder in grid])

    def notes(self, control: bool, mdl: bool) -> list[str]:
        """What must be said beside the scores. ``control`` and ``mdl`` are whether those are shown with them."""
        said = notes.notes_of(self.grid[0])
        said += notes.gap_notes(self.layers) + notes.uneven_grid_notes(self.grid, self.layers)
        best = self.at_best
        if not (best and self.gain):
            return said
        said += notes.rare_label_notes(self.experiment)
        said += notes.few_document_notes(self.grid[0], len(self.against_best))
        for attribute, groups in self.groups.items():
            said += group_notes(attribute, groups, self.gain.sample)
        if (
            self.experiment.test_folds or not self.baseline_notes
        ):  # or else it hardly matters which layer is best
            said += notes.choice_notes(best, self.layers)
        said += notes.lopsided_fold_notes(self.experiment)
        said += notes.missing_baseline_notes(self.test_baselines)
        said += training_notes(self.winners, best, control, mdl)
        if control and best.beside("control"):
            said += notes.control_notes(best.folder)
        return said

    @property
    def chosen_layers(self) -> list[int]:
        """The layer that each test fold chose, or else just the best."""
        folds = range(self.experiment.test_folds or 1)
        choices = [of_fold(self.at_best, fold).reads for fold in folds] if self.at_best else []
        return [layer for layer in choices if isinstance(layer, int)]

    @property
    def baseline_notes(self) -> list[str]:
        """The note that the best layer does not beat its baselines. A report says so in its findings and marks."""
        has_choice = sum(not runs.is_baseline for runs in self.layers.values()) > 1
        return notes.baseline_notes(self.gain, has_choice) if self.gain else []

    @cached_property
    def test_baselines(self) -> Baselines:
        return Baselines(self.grid[0])

    @cached_property
    def gain(self) -> Difference | None:
        """The best layer's test score less that of the strongest baseline."""
        if not (self.at_best and self.experiment.shape):
            return None
        return self.test_baselines.gain(self.at_best.scored())

    @cached_property
    def against_best(self) -> dict[Reads, Difference]:
        """The test score of each other layer that was asked for, less the best one's. They are one family."""
        if self.best is None or not self.experiment.shape:
            return {}
        best, pairs = self.layers[self.best].scored(), {}
        for reads, runs in self.winners.items():
            if reads != self.best and not (runs.failed or runs.is_baseline):
                pairs[reads] = runs.scored(), best
        differences = self.test_baselines.between(list(pairs.values()))
        return as_family(dict(zip(pairs, differences, strict=True)))

    @cached_property
    def group_gains(self) -> dict[str, dict[str, Difference]]:
        """Each group's ``gain`` over its own baselines. The groups of an attribute are one family."""
        gains = {}
        for attribute, groups in self.groups.items():
            if self.at_best:
                gains[attribute] = as_family(
                    {name: group.gain(self.at_best) for name, group in groups.items()}
                )
        return gains

    def baselines(self, layer_0: Runs | None = None) -> dict[str, dict[str, Any]]:
        """For each baseline its ``dev`` and ``test`` score, and their ``intervals``."""
        if not self.experiment.shape:
            return {}
        by_split = {"dev": Baselines(self.grid[0], "dev"), "test": self.test_baselines}
        baselines: dict[str, dict[str, Any]] = {}
        for name in self.test_baselines.notable:
            baselines[name] = {split: by_split[split].scores[name] for split in SCORED}
            baselines[name]["intervals"] = {split: by_split[split].interval(name) for split in SCORED}
        if layer_0 and not layer_0.failed:
            baselines["layer_0"] = {split: layer_0.score(split) for split in SCORED}
            baselines["layer_0"]["intervals"] = {split: layer_0.interval(split) for split in SCORED}
        return baselines

    def intervals(self, split: str, by_seed: Sequence[Scores]) -> dict[str, Interval]:
        """The interval of each metric's mean over seeds."""
        assert self.experiment.shape
        intervals, sample = {}, self.grid[0].jackknife(split)
        for metric in by_seed[0].metrics:
            mean = np.mean([scores.metrics[metric] for scores in by_seed], axis=0)
            is_withheld = metric == "macro_f1" and self._rare_labels[split]
            intervals[metric] = (
                None if is_withheld else sample.interval(mean, self.experiment.shape.metrics.lowest_score)
            )
        return intervals

    def breakdown(self, runs: Runs, by_seed: Sequence[Scores]) -> dict[str, Part]:
        """The test score of each label or length, from ``runs.all_scores("test")``."""
        assert self.experiment.shape
        sample, lowest, parts = self.grid[0].jackknife("test"), self.experiment.shape.metrics.lowest_score, {}
        for name in dict.fromkeys(name for scores in by_seed for name in scores.parts):
            having = {
                seed: scores.parts[name]
                for seed, scores in zip(runs.seeds, by_seed, strict=True)
                if name in scores.parts
            }
            sizes, interval = self._part_sizes.get(name, np.zeros(1)), None
            if name not in self._rare_labels["test"]:
                interval = sample.interval(np.mean(list(having.values()), axis=0), lowest, sizes=sizes)
            parts[name] = Part(
                int(sizes.sum()), {seed: float(values[0]) for seed, values in having.items()}, interval
            )
        return parts

    @cached_property
    def _rare_labels(self) -> dict[str, set[str]]:
        return {split: notes.rare_labels(self.experiment, split) for split in SCORED}

    @cached_property
    def _part_sizes(self) -> dict[str, Doubles]:
        """For each part of the breakdown, its examples in each test document."""
        assert self.experiment.shape
        sample, sizes = self.grid[0].jackknife("test"), dict[str, Doubles]()
        for group, outline in zip(sample.group_of, self.experiment.outlines("test"), strict=True):
            for name, size in self.experiment.shape.metrics.part_sizes([outline]).items():
                if name not in sizes:
                    sizes[name] = np.zeros(sample.groups)
                sizes[name][group] += size
        return sizes
