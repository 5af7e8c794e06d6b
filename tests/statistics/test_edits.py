from itertools import product

import numpy as np
import pytest
from scipy import stats

from discourse_probe.statistics.edits import beyond_controls, beyond_random_directions
from discourse_probe.statistics.jackknife import Jackknife
from discourse_probe.statistics.permutation import max_t_test


@pytest.mark.parametrize("is_pooled", [False, True])
def test_max_t_counts_the_swaps_whose_largest_t_reaches_each(is_pooled):
    differences = np.random.default_rng(0).normal([[0], [0.7], [-2]], size=(3, 16))
    by_document = differences.reshape(3, 8, 2).sum(axis=2)
    signs = np.array(list(product([1, -1], repeat=8)))
    t = np.abs(stats.ttest_1samp(signs[:, None] * by_document, 0, axis=2).statistic)
    expected = (t.max(axis=1)[:, None] >= t[0] / np.sqrt(1 + is_pooled) - 1e-9).mean(axis=0)
    sample = Jackknife([f"document {number // 2}" for number in range(16)], is_pooled=is_pooled)
    assert max_t_test(sample, [*differences, np.zeros(16)]) == pytest.approx([*expected, 1])


def site(shift, *controls):
    return {"edit": {"shift": shift}, "controls": [{"shift": control} for control in controls]}


def test_one_real_effect_is_found_among_many_sites_of_noise():
    noise = np.random.default_rng(0).normal(size=(900, 2, 12))
    noise[0, 0] += 9
    p_values = beyond_controls(Jackknife([None] * 12), [site(*pair) for pair in noise])
    assert p_values[0] < 0.01  # Holm would give 900 times 2 in 4,096
    assert min(p_values[1:]) > 0.05


def test_a_shift_must_exceed_every_random_edit_whichever_way_that_goes():
    one = 1 + np.random.default_rng(0).normal(scale=0.01, size=20)
    sites = [site(-3 * one, one, -2 * one), site(-one, 2 * one, 2 * one), site(-one, 0 * one, -2 * one)]
    assert [p < 0.05 for p in beyond_controls(Jackknife([None] * 20), sites)] == [True, False, False]


def test_a_shift_of_the_size_of_rounding_is_never_significant():
    one = 1 + np.random.default_rng(0).normal(scale=0.01, size=20)
    sites = [site(size * one, 0 * one) for size in (2e-5, 2e-3)]
    assert [p < 0.05 for p in beyond_controls(Jackknife([None] * 20), sites)] == [False, True]


def test_a_random_direction_is_seldom_taken_for_one_that_is_used():
    """Each edit moves all examples alike, by its direction's product with the gradient."""
    random = np.random.default_rng(0)
    shifts = random.normal(size=(400, 5, 4, 1)) + random.normal(scale=0.01, size=(400, 5, 4, 12))
    sweeps = [[site(*edits) for edits in sweep] for sweep in shifts]
    over_examples = [min(beyond_controls(Jackknife([None] * 12), sweep)) for sweep in sweeps[:20]]
    over_directions = [min(beyond_random_directions(sweep)) for sweep in sweeps]
    assert np.mean(np.less(over_examples, 0.05)) > 0.5
    assert 0.02 < np.mean(np.less(over_directions, 0.05)) < 0.08
    assert beyond_random_directions([site([6.0], [1.0], [-1.0], [1.0])]) == pytest.approx(
        [2 * stats.t.sf(6, 3)]
    )
