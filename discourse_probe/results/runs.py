"""The probes of one layer and setting, and their aggregation over seeds. Every table and figure uses it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any

import numpy as np

from discourse_probe.results.differences import Scored
from discourse_probe.results.folders import CONTROL_ANSWERS, Kind, Reads, ResultFolder, StoredProbe
from discourse_probe.results.jackknife import Interval
from discourse_probe.tasks.items import Doubles
from discourse_probe.tasks.scores import Scores, answers_of
from discourse_probe.tasks.shape import Shape


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds. It is NaN if one of them failed."""

    mean: float
    sd: float | None = None
    interval: Interval = None

    @classmethod
    def of(cls, by_seed: Sequence[float], interval: Interval = None) -> "Estimate":
        if any(map(math.isnan, by_seed)):
            return cls(math.nan)
        return cls(fmean(by_seed), stdev(by_seed) if len(by_seed) > 1 else None, interval)


@dataclass(frozen=True)
class Runs:
    """The probes of one layer and one setting: one for each seed."""

    folder: ResultFolder
    reads: Reads
    seeds: Sequence[int]
    kind: Kind = "probe"

    @property
    def stored(self) -> list[StoredProbe]:
        """The files that are there and sound."""
        files = [self.folder.load(self.reads, seed, self.kind) for seed in self.seeds]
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

    def beside(self, kind: Kind) -> "Runs | None":
        """The controls, codes or random erasures of these probes, if any are stored. They may have fewer seeds."""
        seeds = [seed for seed in self.seeds if self.folder.load(self.reads, seed, kind)]
        if not seeds or (kind == "control" and not self.folder.read(CONTROL_ANSWERS)):
            return None
        return Runs(self.folder, self.reads, seeds, kind)

    def seed_scores(self, split: str, metric: str | None = None) -> list[float]:
        """Each seed's main metric or another, or NaN where it failed."""
        metric = metric or self.folder.experiment.metric
        return [stored["scores"].get(split, {}).get(metric, math.nan) for stored in self.stored]

    def score(self, split: str) -> float:
        return math.nan if self.failed else Estimate.of(self.seed_scores(split)).mean

    def selection_scores(self) -> list[float]:
        """What dev maximises, as a mean over seeds: for each test fold, or else just one."""
        experiment = self.folder.experiment
        if self.failed:
            return [math.nan] * (experiment.test_folds or 1)
        if not experiment.test_folds:
            return [fmean(self.seed_scores("dev", experiment.select))]
        by_seed = [stored["folds"] for stored in self.stored]
        return [fmean(fold["dev"] for fold in of_fold) for of_fold in zip(*by_seed, strict=True)]

    def interval(self, split: str) -> Interval:
        """The 95% interval of the main metric's mean over seeds."""
        if self.failed or not self.folder.experiment.shape:
            return None
        return self.folder.jackknife(split).interval(self.replicates(split), self._shape.metrics.lowest_score)

    def replicates(self, split: str) -> Doubles:
        """The jackknife's replicates of that mean."""
        metric, gold = self.folder.experiment.metric, self._gold(split)
        sums = self.folder.jackknife(split).sums
        by_seed = [
            self._shape.metrics.main_score(metric, gold, answers, sums)
            for answers in self._predictions(split)
        ]
        return np.asarray(np.mean(by_seed, axis=0))

    def scored(self) -> Scored:
        """The mean test score over seeds, as a paired test takes it."""
        metric, gold = self.folder.experiment.metric, self._gold("test")
        by_seed = [
            self._shape.metrics.example_scores(metric, gold, answers) for answers in self._predictions("test")
        ]
        return Scored(self.replicates("test"), np.mean(by_seed, axis=0))

    def all_scores(self, split: str) -> list[Scores]:
        """Each seed's metrics and breakdown, with their replicates."""
        metric, sums = self.folder.experiment.metric, self.folder.jackknife(split).sums
        outlines = self.folder.outlines(split, self.kind)
        return [
            self._shape.metrics.scores(metric, outlines, answers, sums)
            for answers in self._predictions(split)
        ]

    def difference_interval(self, other: "Runs") -> Interval:
        """The 95% interval of this test score less another's, on the same examples."""
        if self.failed or other.failed or not self.folder.experiment.shape:
            return None
        replicates = self.replicates("test") - other.replicates("test")
        return self.folder.jackknife("test").difference_interval(replicates, self._shape.metrics.lowest_score)

    def selectivities(self, control: "Runs") -> tuple[list[float], Interval]:
        """For each of the control's seeds, the real test score less the control's; and their mean's interval."""
        real = replace(self, seeds=control.seeds)
        scores = zip(real.seed_scores("test"), control.seed_scores("test"), strict=True)
        return [score - memorised for score, memorised in scores], real.difference_interval(control)

    def erasure_costs(self, random: "Runs") -> tuple[list[float], Interval]:
        """For each seed, the test score after a ``random`` erasure less this one; and their mean's interval."""
        gains, interval = self.selectivities(random)
        return [-gain for gain in gains], interval and [-interval[1], -interval[0]]

    def codes(self) -> dict[int, dict[str, Any]]:
        """The online code of each seed that has one, with its ``compression``."""
        coded, found = self.beside("mdl"), {}
        for stored in coded.stored if coded else ():
            code = stored.get("code") or {"bits": math.nan, "uniform_bits": math.nan}
            found[stored["seed"]] = {**code, "compression": code["uniform_bits"] / code["bits"]}
        return found

    @property
    def _shape(self) -> Shape:
        assert self.folder.experiment.shape
        return self.folder.experiment.shape

    def _gold(self, split: str) -> list[Any]:
        return answers_of(self.folder.outlines(split, self.kind))

    def _predictions(self, split: str) -> list[list[Any]]:
        return [stored["predictions"][split] for stored in self.stored]
