"""The stored runs of one site and setting: one for each seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from discourse_probe.results.experiment import Experiment
from discourse_probe.results.folders import MAIN, ResultFolder, StoredRun
from discourse_probe.results.records import SCORED
from discourse_probe.results.sites import Site


@dataclass(frozen=True)
class Runs:
    folder: ResultFolder
    site: Site
    seeds: Sequence[int]
    kind: str = MAIN

    @property
    def experiment(self) -> Experiment:
        return self.folder.experiment

    @property
    def stored(self) -> list[StoredRun]:
        """The files that are there and sound."""
        files = [self.folder.load(self.site, seed, self.kind) for seed in self.seeds]
        return [file for file in files if file]

    @property
    def is_complete(self) -> bool:
        return len(self.stored) == len(self.seeds)

    @property
    def failed(self) -> bool:
        """A mean of the seeds that happened to survive would flatter the setting, so one failure is enough."""
        return not (self.is_complete and all(stored["scores"] for stored in self.stored))

    @property
    def is_baseline(self) -> bool:
        """Whether this is a layer 0 that nobody asked for, and that was trained only to stand beside others."""
        return all(stored.get("baseline") for stored in self.stored)

    def in_fold(self, fold: int) -> "Runs":
        """The runs that made one outer fold's predictions."""
        return self

    def by_fold(self) -> list["Runs"]:
        return [self.in_fold(fold) for fold in range(self.experiment.outer_folds)]

    def beside(self, kind: str) -> "Runs | None":
        """The runs of another kind at the same site, if any are stored. They may have fewer seeds."""
        seeds = [seed for seed in self.seeds if self.folder.load(self.site, seed, kind)]
        return Runs(self.folder, self.site, seeds, kind) if seeds else None

    def seed_scores(self, split: str, metric: str | None = None) -> dict[int, float]:
        """Each seed's main metric or another, or NaN where it failed."""
        metric = metric or self.experiment.metric
        return {run["seed"]: run["scores"].get(split, {}).get(metric, math.nan) for run in self.stored}

    def score(self, split: str) -> float:
        return math.nan if self.failed else fmean(self.seed_scores(split).values())

    def selection_scores(self) -> list[float]:
        """What dev maximises in each outer fold, as a mean over seeds."""
        if self.failed:
            return [math.nan] * self.experiment.outer_folds
        if not self.experiment.has_dev:  # all then tie
            return [0.0]
        if not self.experiment.is_nested:
            return [fmean(self.seed_scores("dev", self.experiment.select).values())]
        by_seed = [stored["folds"] for stored in self.stored]
        return [fmean(choice["dev"] for choice in choices) for choices in zip(*by_seed, strict=True)]


@dataclass(frozen=True)
class FoldChoices(Runs):
    """Each outer fold's predictions, from the runs that it chose. The folder and site are those most chosen.

    One choice for all folds would be made on the very examples that the others test.
    """

    chosen: Sequence[Runs] = ()

    def in_fold(self, fold: int) -> Runs:
        return self.chosen[fold].in_fold(fold)

    def beside(self, kind: str) -> Runs | None:
        most_chosen = super().beside(kind)
        chosen = list(filter(None, (runs.beside(kind) for runs in self.chosen)))
        if not most_chosen or len(chosen) < len(self.chosen) or any(runs.failed for runs in chosen):
            return None
        seeds = shared_seeds([most_chosen, *chosen])
        return replace(self, kind=kind, seeds=seeds, chosen=chosen) if seeds else None

    @cached_property
    def stored(self) -> list[StoredRun]:
        fold_of, stitched_files = self.experiment.fold_of, []
        assert fold_of
        for most_chosen in Runs(self.folder, self.site, self.seeds, self.kind).stored:
            files = [replace(runs, seeds=[most_chosen["seed"]]).stored[0] for runs in self.chosen]
            predictions = {}
            for split in SCORED:
                folds = enumerate(fold_of[split])
                predictions[split] = [files[fold]["predictions"][split][place] for place, fold in folds]
            stitched = most_chosen.copy()
            stitched["predictions"] = predictions
            stitched["scores"] = self.folder.scores(predictions, self.kind)
            stitched["folds"] = [file["folds"][fold] for fold, file in enumerate(files)]
            stitched_files.append(stitched)
        return stitched_files


def shared_seeds(rivals: Sequence[Runs]) -> list[int]:
    return sorted(set.intersection(*(set(runs.seeds) for runs in rivals)))


def stored_runs(folder: ResultFolder) -> dict[Site, Runs]:
    """All that a folder holds: single layers in their order, and then mixes."""
    return {site: Runs(folder, site, seeds) for site, seeds in folder.seeds_by_site().items()}
