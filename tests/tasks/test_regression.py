"""Rho and r against SciPy, and their intervals and tests on data whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from discourse_probe.statistics.jackknife import Jackknife
from discourse_probe.statistics.permutation import permutation_test
from discourse_probe.tasks import get_shape
from discourse_probe.tasks.metrics import whole_sample

METRICS = get_shape("text_regression").metrics


def noisy(rng, size, noise=1.0):
    """Ratings with ties, and two equally good guesses at them."""
    truth = rng.normal(size=size)
    return [values.tolist() for values in (truth.round(), *(truth + noise * rng.normal(size=(2, size))))]


@pytest.mark.parametrize("seed", range(5))
def test_the_scores_are_scipys(seed):
    gold, guess, _ = noisy(np.random.default_rng(seed), 60)
    scores = METRICS.scores("spearman", [{"gold": label} for label in gold], guess, whole_sample).metrics
    assert scores["spearman"][0] == pytest.approx(stats.spearmanr(gold, guess).statistic)
    assert scores["pearson"][0] == pytest.approx(stats.pearsonr(gold, guess).statistic)
    assert METRICS.example_scores("spearman", gold, guess).mean() == pytest.approx(scores["spearman"][0])


def test_a_constant_guess_scores_zero():
    scores = METRICS.scores(
        "spearman", [{"gold": n} for n in (1.0, 2.0, 3.0)], [0.1] * 3, whole_sample
    ).metrics
    assert (scores["spearman"][0], scores["pearson"][0]) == (0, 0)


def test_the_interval_is_near_that_of_a_bootstrap_which_ranks_each_resample():
    gold, guess, _ = noisy(np.random.default_rng(0), 200)
    sample = Jackknife([None] * 200)
    theirs = stats.bootstrap(
        [gold, guess],
        lambda x, y, axis: stats.pearsonr(
            stats.rankdata(x, axis=axis), stats.rankdata(y, axis=axis), axis=axis
        )[0],
        paired=True,
        n_resamples=2000,
        method="percentile",
        rng=1,
    )
    ours = sample.interval(METRICS.main_score("spearman", gold, guess, sample.sums), lowest=-1)
    assert ours == pytest.approx(theirs.confidence_interval, abs=0.02)


@pytest.mark.parametrize(("worse", "least", "most"), [(0, 0.02, 0.08), (2, 0.9, 1)])
def test_the_paired_test_finds_a_real_difference_and_seldom_any_other(worse, least, most):
    rng, differences = np.random.default_rng(0), []
    for _ in range(400):
        gold, first, second = noisy(rng, 150)
        second = (second + worse * rng.normal(size=150)).tolist()
        scores = [METRICS.example_scores("spearman", gold, guess) for guess in (first, second)]
        differences.append(scores[0] - scores[1])
    assert least <= np.mean(np.less(permutation_test(Jackknife([None] * 150), differences), 0.05)) <= most
