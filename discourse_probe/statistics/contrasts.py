"""The statistics of a contrast: each expectation's differences and tests, and the counts over several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from discourse_probe.grouping import grouped
from discourse_probe.results.experiment import Experiment
from discourse_probe.statistics.differences import Difference, as_family
from discourse_probe.statistics.jackknife import Interval, Jackknife
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.samples import Sample
from discourse_probe.statistics.table import Estimate
from discourse_probe.tasks.contrast import Answer, ContrastOutline, untied

ABOVE = "above"
ONLY_ABOVE_CHANCE = "above chance only"
BELOW_CHANCE = "below chance"
TOO_LITTLE_DATA = "too little data"
NOT_SHOWN = "not shown"
_NO_VARIANCE = 1e-12


def answers_in(runs: Runs) -> list[Answer]:
    return runs.stored[0]["predictions"]["test"]


def outlines_in(runs: Runs) -> Sequence[ContrastOutline]:
    return cast(Sequence[ContrastOutline], runs.experiment.outlines("test"))


def mean_difference(runs: Runs) -> Estimate:
    jackknife = Sample(runs.folder).jackknife
    replicates = jackknife.means(np.array([answer["difference"] for answer in answers_in(runs)]))
    return Estimate.over_seeds(
        {runs.seeds[0]: float(replicates[0])}, jackknife.unbounded_interval(replicates)
    )


def rating_correlation(runs: Runs) -> Estimate | None:
    """Pearson's r of the model's difference with the same difference of people's ratings, over the rated items."""
    documents, pairs = [], []
    for outline, answer in zip(outlines_in(runs), answers_in(runs), strict=True):
        if outline["rated_margin"] is not None:
            documents.append(outline["doc"])
            pairs.append((answer["difference"], outline["rated_margin"]))
    if len(pairs) < 3 or np.ptp(pairs, axis=0).min() < _NO_VARIANCE:
        return None
    model, people = ((pairs - np.mean(pairs, axis=0)) / np.std(pairs, axis=0)).T
    jackknife = Jackknife(documents)
    mean = jackknife.means
    variances = [mean(side**2) - mean(side) ** 2 for side in (model, people)]
    covariance = mean(model * people) - mean(model) * mean(people)
    product = np.where(np.min(variances, axis=0) > _NO_VARIANCE, np.prod(variances, axis=0), np.nan)
    replicates = (covariance / np.sqrt(product)).clip(-1, 1)
    with np.errstate(divide="ignore"):
        ends = jackknife.unbounded_interval(np.arctanh(replicates))  # Fisher's z
    interval = ends and [math.tanh(end) for end in ends]
    return Estimate.over_seeds({runs.seeds[0]: float(replicates[0])}, interval, examples=len(pairs))


def against_chance(runs: Runs) -> Difference:
    """The two-sided test of how often an expectation holds, with its ties at chance, against chance itself.

    Swapping signs would take a run of failures for a finding even where chance is as low as 1/8. So this is the
    larger p of Student's test and of the binomial test, on as many independent items as the groups are worth.
    """
    from scipy.special import betainc, stdtr

    jackknife, chance = Sample(runs.folder).jackknife, outlines_in(runs)[0]["chance"]
    replicates = jackknife.means(np.array([untied(answer)["holds"] for answer in answers_in(runs)], float))
    share, p = float(replicates[0]), 1.0
    if estimate := jackknife.variance(replicates):
        variance, degrees = estimate
        size, student = float(jackknife.groups), 0.0
        if variance > _NO_VARIANCE:
            size = min(share * (1 - share) / variance, len(jackknife.group_of))
            student = float(stdtr(degrees, -abs(share - chance) / math.sqrt(variance)))
        count, rate = (share * size, chance) if share > chance else ((1 - share) * size, 1 - chance)
        binomial = float(betainc(count, size - count + 1, rate)) if count else 1.0  # of at least so many
        p = min(1.0, 2 * max(student, binomial))
    return Difference(share - chance, jackknife.difference_interval(replicates - chance), p, p, jackknife)


@dataclass(frozen=True)
class Tested:
    """One expectation at its reported layer. Both its tests are corrected over its family."""

    runs: Runs
    gain: Difference
    """Against the strongest baseline."""
    over_chance: Difference

    @property
    def verdict(self) -> str:
        if self.over_chance.is_significant and self.over_chance.mean < 0:
            return BELOW_CHANCE
        if self.gain.is_gain:
            return ABOVE
        if self.gain.documents_needed:
            return TOO_LITTLE_DATA
        share, chance = self.runs.score("test"), outlines_in(self.runs)[0]["chance"]
        has_stronger_rival = share - self.gain.mean > chance + _NO_VARIANCE
        return ONLY_ABOVE_CHANCE if self.over_chance.is_gain and has_stronger_rival else NOT_SHOWN


def tested_together(family: Sequence[tuple[Runs, Difference]]) -> list[Tested]:
    """The tests of a contrast's expectations, from the runs of each and its gain over the strongest baseline."""
    gains, over_chance = {}, {}
    for index, (runs, gain) in enumerate(family):
        over_chance[index] = against_chance(runs)
        # Above a chance of more than a half, swapping signs errs as it does below a lower one.
        p = max(gain.p, over_chance[index].p) if outlines_in(runs)[0]["chance"] > 0.5 else gain.p
        gains[index] = Difference(gain.mean, gain.interval, p, p, gain.sample)
    gains, over_chance = as_family(gains), as_family(over_chance)
    return [Tested(runs, gains[index], over_chance[index]) for index, (runs, _) in enumerate(family)]


class Count(NamedTuple):
    """How many of some comparisons or items hold."""

    holding: int
    total: int
    interval: Interval

    @classmethod
    def of(cls, outcomes: Sequence[tuple[ContrastOutline, bool]]) -> "Count":
        jackknife = Jackknife([outline["doc"] or _item_key(outline) for outline, _ in outcomes])
        holds = np.array([holds for _, holds in outcomes], dtype=float)
        return cls(int(holds.sum()), len(holds), jackknife.interval(jackknife.means(holds)))

    @property
    def share(self) -> Estimate:
        return Estimate(self.holding / self.total, interval=self.interval)


def pooled(family: Sequence[Runs]) -> Count:
    """Every expectation on every one of its items."""
    return Count.of(_outcomes(family))


def whole_items(family: Sequence[Runs]) -> dict[str, Count]:
    """SyntaxGym's score: the items on which all predictions hold. It is by suite, and under "" of all together."""
    in_suites = [(outline, holds) for outline, holds in _outcomes(family) if outline["suite"]]
    items = []
    for outcomes in grouped(in_suites, lambda outcome: _item_key(outcome[0])).values():
        items.append((outcomes[0][0], all(holds for _, holds in outcomes)))
    by_suite = grouped(items, lambda outcome: outcome[0]["suite"] or "")
    counts = {suite: Count.of(by_suite[suite]) for suite in sorted(by_suite)}
    return {**counts, "": Count.of(items)} if items else {}


def item_jackknife(experiments: Sequence[Experiment]) -> Jackknife:
    """The distinct items of some experiments, in their groups."""
    documents = {}
    for experiment in experiments:
        for outline in cast(Sequence[ContrastOutline], experiment.outlines("test")):
            documents[experiment.data, _item_key(outline)] = (
                outline["doc"] and f"{experiment.data} {outline['doc']}"
            )
    return Jackknife(list(documents.values()))


def _outcomes(family: Sequence[Runs]) -> list[tuple[ContrastOutline, bool]]:
    outcomes = []
    for runs in family:
        for outline, answer in zip(outlines_in(runs), answers_in(runs), strict=True):
            outcomes.append((outline, bool(answer["holds"])))
    return outcomes


def _item_key(outline: ContrastOutline) -> str:
    """Datasets that are joined may share their items' ids."""
    return f"{outline['item']} {outline['id']}"
