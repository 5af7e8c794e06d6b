"""A sample: the examples of one split, or some of them. Every score and interval is taken over one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from discourse_probe.results.experiment import Experiment
from discourse_probe.results.folders import MAIN, ResultFolder
from discourse_probe.statistics.differences import Scored
from discourse_probe.statistics.jackknife import FEWEST_GROUPS, Interval, Jackknife
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.table import Estimate
from discourse_probe.tasks.items import Doubles
from discourse_probe.tasks.metrics import Metrics, Outline, answers_of

FEWEST_OF_A_LABEL = 15
"""With fewer examples of a label, the interval of an F1 covers the truth too seldom."""
_JACKKNIVES = WeakKeyDictionary[Experiment, dict[str, Jackknife]]()


class Sample:
    """``members`` are places in the split. The right answers are those that runs of this ``kind`` learn.

    Where only some items of the members are scored, ``narrowed`` has the members' right answers for those.
    """

    def __init__(
        self,
        folder: ResultFolder,
        split: str = "test",
        members: Sequence[int] | None = None,
        kind: str = MAIN,
        narrowed: Sequence[Any] | None = None,
    ) -> None:
        assert folder.experiment.shape
        self.folder, self.split, self._members = folder, split, members
        self.metrics, self.metric = folder.experiment.shape.metrics, folder.experiment.metric
        self.outlines = self.chosen(folder.outlines(split, kind))
        self._task_outlines = self.chosen(folder.experiment.outlines(split))
        self.size = len(self.outlines)
        """The number of its examples, or of the items that are scored."""
        if narrowed is not None:
            with_answers = zip(self.outlines, narrowed, strict=True)
            self.outlines = self._task_outlines = [
                {**outline, "gold": gold} for outline, gold in with_answers
            ]
            self.size = sum(map(self.metrics.weight, narrowed))

    def chosen(self, values: Sequence[Any]) -> Sequence[Any]:
        """The members' values, of one for each example of the split."""
        return values if self._members is None else [values[place] for place in self._members]

    @cached_property
    def jackknife(self) -> Jackknife:
        experiment = self.folder.experiment
        by_split = _JACKKNIVES.setdefault(experiment, {}) if self._members is None else {}
        if self.split not in by_split:
            documents, sizes = [], []
            for outline in self._task_outlines:
                # Several outer folds may have an example in their dev, and those are not independent.
                documents.append(outline["doc"] or (outline["id"] if experiment.is_nested else None))
                sizes.append(self.metrics.weight(outline["gold"]))
            is_pooled = experiment.has_folds if self.split == "dev" else experiment.is_nested
            by_split[self.split] = Jackknife(documents, sizes, is_pooled)
        return by_split[self.split]

    def interval(self, replicates: Doubles, sizes: Doubles | None = None) -> Interval:
        return self.jackknife.interval(replicates, self.metrics.lowest_score, sizes=sizes)

    def scored(self, answers: Sequence[Any] | None) -> Scored:
        """The main metric of the members' answers. None stands for chance."""
        if answers is None:
            chances = self.metrics.chance_scores(self.outlines)
            return Scored(self.jackknife.means(chances), chances)
        gold = answers_of(self.outlines)
        replicates = self.metrics.main_score(self.metric, gold, answers, self.jackknife.sums)
        return Scored(replicates, self.metrics.example_scores(self.metric, gold, answers))

    def mean(self, runs: Runs) -> Scored:
        """The mean over seeds, as a paired test takes it."""
        replicates, by_example = zip(*map(self.scored, self._answers(runs).values()), strict=True)
        return Scored(np.mean(replicates, axis=0), np.mean(by_example, axis=0))

    def estimate(self, runs: Runs) -> Estimate:
        """The main metric of runs that have not failed."""
        gold, sums, by_seed = answers_of(self.outlines), self.jackknife.sums, {}
        for seed, answers in self._answers(runs).items():
            by_seed[seed] = self.metrics.main_score(self.metric, gold, answers, sums)
        return self._estimate(by_seed, runs.seed_scores(self.split) if self._members is None else None)

    def every_estimate(self, runs: Runs) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
        """Each metric of runs that have not failed, on a whole split, and each row of their breakdown."""
        by_metric: dict[str, dict[int, Doubles]] = {}
        by_row: dict[str, dict[int, Doubles]] = {}
        for seed, answers in self._answers(runs).items():
            scores = self.metrics.scores(self.metric, self.outlines, answers, self.jackknife.sums)
            for table, replicates_by_name in ((by_metric, scores.metrics), (by_row, scores.parts)):
                for name, replicates in replicates_by_name.items():
                    table.setdefault(name, {})[seed] = replicates
        metrics, breakdown = {}, {}
        for name, by_seed in by_metric.items():
            is_withheld = name == "macro_f1" and bool(self.rare_labels)
            metrics[name] = self._estimate(by_seed, runs.seed_scores(self.split, name), is_withheld)
        for name, by_seed in by_row.items() if self.split == "test" else ():
            sizes = self._breakdown_sizes.get(name, np.zeros(1))
            breakdown[name] = self._estimate(by_seed, None, name in self.rare_labels, sizes)
        return metrics, breakdown

    @cached_property
    def rare_labels(self) -> set[str]:
        return rare_labels(self.metrics, self.outlines, self.folder.experiment.label_counts("train"))

    def _answers(self, runs: Runs) -> dict[int, Sequence[Any]]:
        return {stored["seed"]: self.chosen(stored["predictions"][self.split]) for stored in runs.stored}

    def _estimate(
        self,
        by_seed: dict[int, Doubles],
        stored: dict[int, float] | None,
        is_withheld: bool = False,
        sizes: Doubles | None = None,
    ) -> Estimate:
        """The ``stored`` scores differ from the first replicates only in rounding, and are those of the records."""
        mean = np.mean(list(by_seed.values()), axis=0)
        return Estimate.over_seeds(
            stored or {seed: float(replicates[0]) for seed, replicates in by_seed.items()},
            None if is_withheld else self.interval(mean, sizes),
            examples=self.size if sizes is None else int(sizes.sum()),
            replicates=mean,
        )

    @cached_property
    def _breakdown_sizes(self) -> dict[str, Doubles]:
        """For each row of the breakdown, its examples in each document."""
        sizes: dict[str, Doubles] = {}
        for group, outline in zip(self.jackknife.group_of, self.outlines, strict=True):
            for name, size in self.metrics.part_sizes([outline]).items():
                if name not in sizes:
                    sizes[name] = np.zeros(self.jackknife.groups)
                sizes[name][group] += size
        return sizes


def rare_labels(metrics: Metrics, outlines: Sequence[Outline], trained: Iterable[str] = ()) -> set[str]:
    """The labels that occur too seldom, or in too few documents, for an interval of their F1."""
    examples, documents = Counter[str](), dict[str, set[str | int]]()
    for index, outline in enumerate(outlines):
        counts = metrics.label_counts([outline["gold"]])
        examples.update(counts)
        for label in counts:
            documents.setdefault(label, set()).add(outline["doc"] or index)
    widespread = {label for label in documents if len(documents[label]) >= FEWEST_GROUPS}
    return {*examples, *trained} - {label for label in widespread if examples[label] >= FEWEST_OF_A_LABEL}


def estimate(runs: Runs, split: str = "test") -> Estimate:
    """The main metric on a whole split. There is no interval if a run failed, or the shape is unknown."""
    if runs.failed or not runs.experiment.shape:
        return Estimate.over_seeds(runs.seed_scores(split))
    return Sample(runs.folder, split, kind=runs.kind).estimate(runs)


def gap(first: Runs, second: Runs) -> Estimate:
    """One test score less another on the same examples and seeds. They may be of different kinds."""
    minuend, subtrahend = estimate(first), estimate(second)
    by_seed = {seed: minuend.by_seed[seed] - score for seed, score in subtrahend.by_seed.items()}
    if minuend.replicates is None or subtrahend.replicates is None:
        return Estimate.over_seeds(by_seed)
    sample, replicates = Sample(first.folder), minuend.replicates - subtrahend.replicates
    interval = sample.jackknife.difference_interval(replicates, sample.metrics.lowest_score)
    return Estimate.over_seeds(by_seed, interval)
