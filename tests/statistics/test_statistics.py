"""Intervals and tests against SciPy, and against data whose truth is known."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from discourse_probe.statistics.jackknife import Jackknife, interval_of_mean, wilson_interval
from discourse_probe.statistics.permutation import documents_needed, holm, permutation_test
from discourse_probe.statistics.samples import FEWEST_OF_A_LABEL
from discourse_probe.tasks import get_shape

FAR = 1e6
"""Bounds so far away that they have no effect."""


@pytest.mark.parametrize("size", [3, 8, 300])
def test_the_interval_of_a_mean_is_students(size):
    scores = np.random.default_rng(0).beta(2, 5, size)
    sample = Jackknife([None] * size)
    theirs = stats.ttest_1samp(scores, 0).confidence_interval()
    assert sample.interval(sample.means(scores), -FAR, FAR) == pytest.approx(theirs, abs=1e-5)


def test_macro_f1s_replicates_are_scikit_learns_without_each_document():
    rng = np.random.default_rng(0)
    gold, docs = rng.choice(list("abc"), 150, p=[0.6, 0.3, 0.1]), np.sort(rng.choice(list("pqrst"), 150))
    predicted = np.where(rng.random(150) < 0.6, gold, rng.choice(list("abc"), 150))
    outlines = [{"gold": label} for label in gold]
    scores = get_shape("pair").metrics.scores(
        "accuracy", outlines, predicted.tolist(), Jackknife(docs.tolist()).sums
    )
    theirs = [f1_score(gold[docs != doc], predicted[docs != doc], average="macro") for doc in "-pqrst"]
    assert scores.metrics["macro_f1"] == pytest.approx(theirs)


def test_copies_within_a_document_add_no_certainty():
    scores = np.random.default_rng(0).random(40)
    once, copied = Jackknife([None] * 40), Jackknife([f"doc {n}" for n in range(40)] * 10)
    assert copied.interval(copied.means(np.tile(scores, 10))) == pytest.approx(
        once.interval(once.means(scores))
    )
    assert permutation_test(copied, [np.tile(scores - 0.45, 10)]) == permutation_test(once, [scores - 0.45])


@pytest.mark.parametrize("documents", ["a", "ab"])
def test_fewer_than_three_documents_give_no_interval(documents):
    sample = Jackknife(list(documents) * 25)
    assert sample.interval(sample.means(np.linspace(0, 1, 25 * len(documents)))) is None


def test_documents_that_agree_leave_doubt():
    sample = Jackknife(list("abcde") * 10)
    exact = stats.binomtest(5, 5).proportion_ci()
    assert sample.interval(sample.means(np.ones(50))) == pytest.approx(exact)


def test_a_mean_of_scores_on_the_same_documents_gains_no_certainty():
    first, second = np.random.default_rng(0).random((2, 200))
    one, other = Jackknife([None] * 200), Jackknife([None] * 200)
    alone = one.interval(one.means(first))
    assert interval_of_mean([(one, one.means(first))] * 4) == pytest.approx(alone)
    apart = interval_of_mean([(one, one.means(first)), (other, other.means(second))])
    assert np.ptp(apart) == pytest.approx(np.ptp(alone) / 2**0.5, rel=0.05)


@pytest.mark.parametrize("is_pooled", [False, True])
@pytest.mark.parametrize("comparisons", [1, 2, 12, 24])
def test_the_documents_needed_are_the_fewest_with_which_a_test_can_succeed(comparisons, is_pooled):
    def can_succeed(documents):
        sample = Jackknife([None] * documents, is_pooled=is_pooled)
        clearest = [np.arange(documents) < differing for differing in range(1, documents + 1)]
        return comparisons * min(permutation_test(sample, np.array(clearest, dtype=float))) < 0.05

    needed = documents_needed(Jackknife([None], is_pooled=is_pooled), comparisons)
    assert (can_succeed(needed - 1), can_succeed(needed)) == (False, True)
    assert documents_needed(Jackknife([None] * needed, is_pooled=is_pooled), comparisons) is None


def clustered(rng, trials):
    """Scores with a true mean of zero, in 60 documents that differ in size and in their own means."""
    docs = np.repeat(np.arange(60), rng.integers(1, 12, 60))
    return docs, rng.normal(size=(trials, 60))[:, docs] + rng.normal(size=(trials, len(docs)))


def test_intervals_cover_the_truth_about_as_often_as_they_say():
    docs, trials = clustered(np.random.default_rng(0), 400)

    def coverage(sample):
        return np.mean(
            [
                low < 0 < high
                for low, high in (sample.interval(sample.means(scores), -FAR, FAR) for scores in trials)
            ]
        )

    assert 0.91 < coverage(Jackknife(list(map(str, docs)))) < 0.98
    assert coverage(Jackknife([None] * len(docs))) < 0.8


def test_the_paired_test_rejects_at_its_level_and_finds_a_real_difference():
    docs, trials = clustered(np.random.default_rng(0), 1000)
    sample = Jackknife(list(map(str, docs)))
    assert np.mean(np.array(permutation_test(sample, trials)) < 0.05) == pytest.approx(0.05, abs=0.02)
    assert np.mean(np.array(permutation_test(sample, trials[:100] + 0.7)) < 0.05) > 0.9


@pytest.mark.parametrize(("size", "tolerance"), [(9, 1e-12), (14, 1e-12), (80, 0.02)])
def test_p_values_agree_with_scipy(size, tolerance):
    differences = np.random.default_rng(size).integers(-2, 4, size) / 3 - (size > 20) / 10
    theirs = stats.permutation_test(
        [differences], np.mean, permutation_type="samples", n_resamples=2**14, rng=0
    )
    assert permutation_test(Jackknife([None] * size), [differences]) == pytest.approx(
        [theirs.pvalue], abs=tolerance
    )


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []


@pytest.mark.parametrize("size", [20, 50, 100, 355])
@pytest.mark.parametrize("accuracy", [0.02, 0.9, 0.95, 0.98, 0.995])
def test_accuracy_is_covered_near_its_ends(size, accuracy):
    """Exactly: each number of right answers counts with its probability."""
    sample, covered = Jackknife([None] * size), 0
    chances = stats.binom.pmf(range(size + 1), size, accuracy)
    for right in np.flatnonzero(chances > 1e-4):
        low, high = sample.interval(sample.means((np.arange(size) < right).astype(float)))
        covered += chances[right] * (low <= accuracy <= high)
    assert covered >= 0.93


def test_wilsons_interval_agrees_with_scipy():
    for right, size in ((0, 10), (3, 40), (99, 100), (25, 25)):
        theirs = stats.binomtest(right, size).proportion_ci(method="wilsoncc")
        assert wilson_interval(right / size, size, stats.norm.ppf(0.975)) == pytest.approx(theirs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "labels", "skew"), [(355, 31, 1.2), (355, 8, 0.7), (120, 3, 0.5), (1500, 15, 1)]
)
def test_a_macro_f1_interval_covers_the_truth_or_is_withheld(size, labels, skew):
    rng = np.random.default_rng(0)
    prior = 1 / np.arange(1, labels + 1) ** skew
    prior /= prior.sum()
    recall = 0.55 * (prior / prior[0]) ** 0.3
    joint = prior[:, None] * (np.diag(recall) + (1 - recall)[:, None] * prior)
    truth = np.mean(2 * np.diag(joint) / (joint.sum(axis=0) + joint.sum(axis=1)))
    sample, covered = Jackknife([None] * size), []
    for _ in range(400):
        gold, predicted = np.divmod(rng.choice(labels**2, size, p=joint.ravel()), labels)
        if np.bincount(gold, minlength=labels).min() >= FEWEST_OF_A_LABEL:
            examples = [{"gold": str(label)} for label in gold]
            scores = (
                get_shape("pair")
                .metrics.scores("accuracy", examples, list(map(str, predicted)), sample.sums)
                .metrics
            )
            low, high = sample.interval(scores["macro_f1"])
            covered.append(low <= truth <= high)
    assert not covered if labels == 31 else (len(covered) > 300 and np.mean(covered) >= 0.92)
