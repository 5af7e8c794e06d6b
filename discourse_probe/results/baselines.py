"""The scores that need no language model: those of trivial rules, and of linear models of the text's surface."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from discourse_probe.results.differences import Difference, Scored, differences_of
from discourse_probe.results.folders import BAG_OF_WORDS, SURFACE, ResultFolder
from discourse_probe.results.jackknife import Interval
from discourse_probe.tasks.scores import answers_of, whole_sample
from discourse_probe.tasks.shape import CHANCE

TRAINED = {"bag_of_words": BAG_OF_WORDS, "surface": SURFACE}
"""The baselines whose predictions are stored, each with its file."""
_TIE = 1e-9

_Answers = list[Any] | None
"""None stands for chance."""


def baseline_title(name: str) -> str:
    """A baseline's name as it stands before the word "baseline"."""
    return name.replace("_", "-")


class Baselines:
    """An experiment's baselines on its dev or test split, or on some ``members`` of it.

    A trivial rule that is chosen with hindsight, such as the commonest label of this very split, counts too. A probe
    that does no better has shown nothing.
    """

    def __init__(
        self,
        folder: ResultFolder,
        split: str = "test",
        members: Sequence[int] | None = None,
        train: Sequence[Any] = (),
    ) -> None:
        """``train`` has the training answers of the members' like, whose commonest label is their majority."""
        assert folder.experiment.shape
        self._folder, self._split, self._members, self._train = folder, split, members, train
        self._shape, self._metric = folder.experiment.shape, folder.experiment.metric
        self.outlines = self.chosen(folder.experiment.outlines(split))
        self.sample = folder.jackknife(split, members)

    def chosen(self, values: Sequence[Any]) -> Sequence[Any]:
        """The members' values, of one for each example of the split."""
        return values if self._members is None else [values[place] for place in self._members]

    def scored(self, answers: _Answers) -> Scored:
        if answers is None:
            chances = self._shape.metrics.chance_scores(self.outlines)
            return Scored(self.sample.means(chances), chances)
        gold = answers_of(self.outlines)
        replicates = self._shape.metrics.main_score(self._metric, gold, answers, self.sample.sums)
        return Scored(replicates, self._shape.metrics.example_scores(self._metric, gold, answers))

    @cached_property
    def scores(self) -> dict[str, float]:
        """Each baseline's score. Of several rules with one name, as when labels tie, it is the best."""
        return {name: best[0].score for name, best in self._best.items()}

    @property
    def strongest(self) -> str:
        return self._strongest_of(list(self.scores))

    @property
    def strongest_rule(self) -> str:
        return self._strongest_of([name for name in self.scores if name not in TRAINED])

    @property
    def trivial_score(self) -> float:
        """The score of the best trivial baseline that needs no hindsight."""
        return max(self.scores[name] for name in self._shape.metrics.baselines)

    @property
    def notable(self) -> list[str]:
        """The baselines to show: a rule with hindsight only where it is the strongest."""
        usual = (*self._shape.metrics.baselines, *TRAINED, self.strongest)
        return [name for name in self.scores if name in usual]

    def interval(self, name: str) -> Interval:
        replicates = self._best[name][0].replicates
        interval = self.sample.interval(replicates, self._shape.metrics.lowest_score)
        # A rule can have the same score on any data, as chance has.
        is_fixed = name not in TRAINED and np.ptp(replicates) < _TIE
        return [self.scores[name]] * 2 if interval and is_fixed else interval

    def gain(self, probe: Scored) -> Difference:
        """A probe's score less the strongest baseline's. Of baselines that tie, the least significant counts."""
        best = self.scores[self.strongest]
        rivals = [scored for tied in self._best.values() for scored in tied if scored.score > best - _TIE]
        gains = differences_of(
            self.sample, [(probe, rival) for rival in rivals], self._shape.metrics.lowest_score
        )
        return max(gains, key=lambda gain: gain.p)

    def between(self, pairs: Sequence[tuple[Scored, Scored]]) -> list[Difference]:
        """The difference of each pair of probes."""
        return differences_of(self.sample, pairs, self._shape.metrics.lowest_score, self.trivial_score)

    def in_metric(self, metric: str) -> dict[str, float]:
        """The scores in another metric, of the baselines that have it. A guess is uncorrelated in any."""
        scores: dict[str, float] = {}
        for name, answers in self._candidates:
            if answers is None:
                scores[name] = 0.0
                continue
            metrics = self._shape.metrics.scores(self._metric, self.outlines, answers, whole_sample).metrics
            if metric in metrics:  # a rule's trees have no labels
                score = float(np.nan_to_num(metrics[metric][0]))
                scores[name] = max(score, scores.get(name, score))
        return {
            name: scores[name]
            for name in scores
            if name in self.notable or scores[name] == max(scores.values())
        }

    @cached_property
    def _candidates(self) -> list[tuple[str, _Answers]]:
        candidates: list[tuple[str, _Answers]] = (
            [(CHANCE, None)] if CHANCE in self._shape.metrics.baselines else []
        )
        candidates += self._shape.metrics.trivial_rules(self.outlines, self._trained_labels())
        for name, file in TRAINED.items():
            stored = self._folder.read(file)
            if stored:
                candidates.append((name, list(self.chosen(stored["predictions"][self._split]))))
        return candidates

    @cached_property
    def _best(self) -> dict[str, list[Scored]]:
        """For each name, those of its candidates that tie for the best score."""
        by_name: dict[str, list[Scored]] = {}
        for name, answers in self._candidates:
            by_name.setdefault(name, []).append(self.scored(answers))
        for name, rivals in by_name.items():
            best = max(rival.score for rival in rivals)
            by_name[name] = [rival for rival in rivals if rival.score > best - _TIE]
        return by_name

    def _strongest_of(self, names: Sequence[str]) -> str:
        """A tie goes to the first, which is the plainer."""
        return max(names, key=lambda name: round(self.scores[name], 9))

    def _trained_labels(self) -> Counter[str]:
        experiment = self._folder.experiment
        # Folds give every example that they train on a dev prediction, and test folds a test one.
        split = "test" if experiment.test_folds else "dev" if experiment.folds else "train"
        return self._shape.metrics.label_counts(self._train or answers_of(experiment.outlines(split)))
