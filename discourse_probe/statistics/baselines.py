"""The scores that need no language model: those of trivial rules, and of linear models of the text's surface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from discourse_probe.results.folders import TRAINED_BASELINES
from discourse_probe.statistics.differences import Difference, Scored, differences_of
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import Sample
from discourse_probe.statistics.table import Estimate
from discourse_probe.tasks.metrics import CHANCE, Outlines, answers_of

_TIE = 1e-9


def baseline_title(name: str) -> str:
    """A baseline's name as it stands before the word "baseline"."""
    return name.replace("_", "-")


def strongest(scores: Mapping[str, float]) -> str:
    """The name of the strongest baseline. A tie goes to the first, which is the plainer."""
    return max(scores, key=lambda name: round(scores[name], 9), default=CHANCE)


@dataclass(frozen=True)
class Gain:
    """A score's test against the strongest baseline on its examples."""

    against: str
    baseline: float
    difference: Difference
    examples: int
    """For a group of items, the number of those."""

    def to_json(self) -> dict[str, Any]:
        return {
            "against": self.against,
            "baseline": self.baseline,
            "difference": self.difference.mean,
            "interval": self.difference.interval,
            "p": self.difference.p_corrected,
            "significant": self.difference.is_gain,
            "documents_needed": self.difference.documents_needed,
        }


class Baselines:
    """An experiment's baselines on one sample.

    A trivial rule that is chosen with hindsight, such as the commonest label of this very sample, counts too. A probe
    that does no better has shown nothing.
    """

    def __init__(self, sample: Sample, train: Outlines = ()) -> None:
        """``train`` has the training examples of the sample's like, whose commonest label is their majority."""
        self.sample, self._metrics, self._train = sample, sample.metrics, train

    @cached_property
    def scores(self) -> dict[str, float]:
        """Each baseline's score. Of several rules with one name, as when labels tie, it is the best."""
        return {name: best[0].score for name, best in self._best.items()}

    @property
    def best_rule_score(self) -> float:
        """The score of the strongest rule that ignores the text."""
        return max(score for name, score in self.scores.items() if name not in TRAINED_BASELINES)

    @property
    def notable(self) -> dict[str, float]:
        """The scores to show: that of a rule with hindsight only where it is the strongest."""
        usual = (
            *self._metrics.baselines,
            *self._metrics.further_rules,
            *TRAINED_BASELINES,
            strongest(self.scores),
        )
        return {name: score for name, score in self.scores.items() if name in usual}

    @cached_property
    def trivial(self) -> Estimate:
        """The sample's majority, chance, or the like."""
        return self.estimate(self._plain_rules[-1])

    @cached_property
    def _plain_rules(self) -> list[str]:
        """The rules without hindsight. Where those need a train split and there is none, the others stand in."""
        rules = [name for name in self.scores if name not in TRAINED_BASELINES]
        return [name for name in self._metrics.baselines if name in rules] or rules

    def estimate(self, name: str) -> Estimate:
        score, replicates = self.scores[name], self._best[name][0].replicates
        interval = self.sample.interval(replicates)
        # A rule can have the same score on any data, as chance has.
        is_fixed = name not in TRAINED_BASELINES and np.ptp(replicates) < _TIE
        return Estimate(score, interval=[score, score] if interval and is_fixed else interval)

    def gain(self, runs: Runs) -> Gain:
        """Of baselines that tie for the strongest, the least significant counts."""
        name, probe = strongest(self.scores), self.sample.mean(runs)
        pairs = []
        for tied in self._best.values():
            pairs += [(probe, rival) for rival in tied if rival.score > self.scores[name] - _TIE]
        differences = differences_of(self.sample.jackknife, pairs, self._metrics.lowest_score)
        least_significant = max(differences, key=lambda difference: difference.p)
        return Gain(name, self.scores[name], least_significant, self.sample.size)

    def between(self, pairs: Sequence[tuple[Runs, Runs]]) -> list[Difference]:
        """The paired test of each pair's first score less its second, on the task's own answers."""
        means = {}
        for key, runs in {id(runs): runs for runs in chain(*pairs)}.items():
            means[key] = (self.sample if runs.folder is self.sample.folder else Sample(runs.folder)).mean(
                runs
            )
        scored = [(means[id(first)], means[id(second)]) for first, second in pairs]
        without_hindsight = max(self.scores[name] for name in self._plain_rules)
        return differences_of(self.sample.jackknife, scored, self._metrics.lowest_score, without_hindsight)

    def in_metric(self, metric: str) -> dict[str, float]:
        """The scores in another metric, of the baselines that have it. A guess is uncorrelated in any."""
        scores: dict[str, float] = {}
        for name, answers in self._candidates:
            if answers is None:
                scores[name] = 0.0
                continue
            by_metric = self.sample.folder.experiment.metrics_of(self.sample.outlines, answers)
            if metric in by_metric:  # a rule's trees have no labels
                score = float(np.nan_to_num(by_metric[metric]))
                scores[name] = max(score, scores.get(name, score))
        best = max(scores.values(), default=None)
        return {name: score for name, score in scores.items() if name in self.notable or score == best}

    @cached_property
    def _candidates(self) -> list[tuple[str, Sequence[Any] | None]]:
        """Each baseline's answers. None stands for chance."""
        candidates: list[tuple[str, Sequence[Any] | None]] = []
        if CHANCE in self._metrics.baselines:
            candidates.append((CHANCE, None))
        outlines, train = self.sample.outlines, self._trained_on()
        candidates += self._metrics.trivial_rules(outlines, self._metrics.label_counts(answers_of(train)))
        candidates += self._metrics.fitted_rules(outlines, train)
        for name, file in TRAINED_BASELINES.items():
            if stored := self.sample.folder.read(file):
                candidates.append((name, self.sample.chosen(stored["predictions"][self.sample.split])))
        return candidates

    @cached_property
    def _best(self) -> dict[str, list[Scored]]:
        """For each name, the candidates that tie for its best score."""
        by_name: dict[str, list[Scored]] = {}
        for name, answers in self._candidates:
            by_name.setdefault(name, []).append(self.sample.scored(answers))
        for name, rivals in by_name.items():
            best = max(rival.score for rival in rivals)
            by_name[name] = [rival for rival in rivals if rival.score > best - _TIE]
        return by_name

    def _trained_on(self) -> Outlines:
        experiment = self.sample.folder.experiment
        # Folds give every example that they train on a dev prediction, and outer folds a test one.
        split = "test" if experiment.is_nested else "dev" if experiment.folds else "train"
        return self._train or experiment.outlines(split)
