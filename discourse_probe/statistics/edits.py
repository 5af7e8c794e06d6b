"""The statistics of an intervention: each site's scores and intervals, and tests that are corrected over all sites."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from discourse_probe.results.edits import EditOutcome, StoredEdit
from discourse_probe.statistics.differences import Difference
from discourse_probe.statistics.jackknife import LEVEL, Interval, Jackknife
from discourse_probe.statistics.permutation import holm, max_t_test, permutation_test
from discourse_probe.tasks.items import Doubles

LEAST_SHIFT = 0.001
"""In nats. Rounding moves a shift by about 1e-5 in float32, and does so alike in texts that are alike."""


class EditSample:
    """Some test examples, by their places in the split. With ``gaps``, shifts are also given as effects."""

    def __init__(
        self,
        documents: Sequence[str | None],
        members: Sequence[int],
        gaps: Sequence[float] | None,
        folds: int,
    ) -> None:
        self._members, documents = list(members), [documents[place] for place in members]
        self.jackknife = Jackknife(documents, is_pooled=folds > 1)
        self.gap, self._gap_replicates = None, None
        if gaps is not None:
            unfitted, chosen = Jackknife(documents), self._chosen(gaps)
            replicates, [p] = unfitted.means(chosen), permutation_test(unfitted, [chosen])
            self.gap = Difference(
                float(replicates[0]), unfitted.unbounded_interval(replicates), p, p, unfitted
            )
            self._gap_replicates = replicates

    def shows_gap(self, has_one_target: bool) -> bool:
        """Of two targets, each context must raise its own. One target may be likelier in either."""
        return bool(self.gap and (self.gap.is_significant if has_one_target else self.gap.is_gain))

    def share(self, right: Sequence[float] | Doubles) -> tuple[float, Interval]:
        replicates = self.jackknife.means(self._chosen(right))
        return float(replicates[0]), self.jackknife.interval(replicates)

    def mean(self, shifts: Sequence[float] | Doubles) -> tuple[float, Interval]:
        replicates = self.jackknife.means(self._chosen(shifts))
        return float(replicates[0]), self.jackknife.unbounded_interval(replicates)

    def scores(self, outcomes: Sequence[EditOutcome], with_effect: bool) -> dict[str, Any]:
        """The ``test``, ``shift`` and ``effect`` of the mean of some edits, with their ``intervals``."""
        shifts = mean_shifts(outcomes)
        estimates: dict[str, tuple[float | None, Interval]] = {
            "test": self.share(np.mean([outcome["right"] for outcome in outcomes], axis=0)),
            "shift": self.mean(shifts),
            "effect": (None, None),
        }
        if with_effect and self._gap_replicates is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                ratios = self.jackknife.means(self._chosen(shifts)) / self._gap_replicates
            estimates["effect"] = float(ratios[0]), self.jackknife.unbounded_interval(ratios)
        intervals = {name: interval for name, (_, interval) in estimates.items()}
        return {name: value for name, (value, _) in estimates.items()} | {"intervals": intervals}

    def _chosen(self, values: Sequence[float] | Doubles) -> Doubles:
        return np.asarray(values, dtype=float)[self._members]


def mean_shifts(outcomes: Sequence[EditOutcome]) -> Doubles:
    return np.asarray(np.mean([outcome["shift"] for outcome in outcomes], axis=0))


def mean_damage(outcomes: Sequence[EditOutcome], tokens: Sequence[int]) -> tuple[float, Interval]:
    """The added loss in nats a token. Its interval leaves out one ordinary text at a time."""
    added = np.mean([outcome["added_loss"] for outcome in outcomes], axis=0)
    jackknife = Jackknife([None] * len(tokens), tokens)
    sums = jackknife.sums(np.stack([added, np.array(tokens, dtype=float)], axis=1))
    replicates = sums[:, 0] / sums[:, 1]
    return float(replicates[0]), jackknife.unbounded_interval(replicates)


def beyond_controls(sample: Jackknife, edits: Sequence[StoredEdit]) -> list[float]:
    """For each site, the corrected p-value that its shift exceeds each random edit's, in either direction.

    A random edit and its negative are as random. So the shift is set against both of each, all these comparisons of
    all sites are one family, and a site has the largest p-value among its own. A shift of rounding size has 1.
    """
    differences = []
    for stored in edits:
        controls = np.array([control["shift"] for control in stored["controls"]])
        differences.append(np.array(stored["edit"]["shift"]) - np.concatenate([controls, -controls]))
    p_values = np.reshape(max_t_test(sample, list(np.concatenate(differences))), (len(edits), -1))
    signs = np.sign(np.sum(differences, axis=2))
    is_large = np.abs([np.mean(stored["edit"]["shift"]) for stored in edits]) >= LEAST_SHIFT
    return list(map(float, np.where(is_large & (np.ptp(signs, axis=1) == 0), p_values.max(axis=1), 1.0)))


def beyond_random_directions(edits: Sequence[StoredEdit]) -> list[float]:
    """For each site, the corrected p-value that its mean shift is no further draw of a random edit's.

    One random direction in four moves the answers more than three others do, and enough examples make that
    significant. The random edits' mean shifts are close to normal about zero, so another over their root mean square
    is Student's t. A shift that they all share only makes the test stricter.
    """
    from scipy.special import stdtr

    p_values = []
    for stored in edits:
        controls = np.mean([control["shift"] for control in stored["controls"]], axis=1)
        spread = max(np.sqrt(np.mean(controls**2)), 1e-12)
        p_values.append(2 * float(stdtr(len(controls), -abs(np.mean(stored["edit"]["shift"])) / spread)))
    return holm(p_values)


def above_majority(
    sample: Jackknife, probes: Sequence[Sequence[float]], majority: Sequence[float]
) -> list[bool]:
    """Whether each of a family of probes is significantly above the majority."""
    differences = [np.subtract(right, majority) for right in probes]
    tests = zip(differences, max_t_test(sample, differences), strict=True)
    return [bool(difference.sum() > 0 and p < LEVEL) for difference, p in tests]
