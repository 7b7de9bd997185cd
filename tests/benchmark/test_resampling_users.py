import numpy as np
import pytest
from scipy import stats

from recbole_cdr_plugin.benchmark.resampling import estimates
from recbole_cdr_plugin.benchmark.summary import size_groups


def simulated(random, n_users=300, worse_by=0.0):
    """Two methods' squared errors. Each misjudges each user in its own way, so a user's rows are alike."""
    counts = 1 + random.geometric(0.1, n_users)
    owners = np.repeat(np.arange(n_users), counts)
    noise = random.normal(0, 0.8, len(owners))
    rows = [(noise + random.normal(0, 0.4 + extra, n_users)[owners]) ** 2 for extra in (0, worse_by)]
    return rows, [np.bincount(owners, errors)[None] for errors in rows], counts


def p_value(sums, counts):
    first, second = estimates("rmse", sums, counts, resamples=399)
    return (first - second).p_value


def test_no_true_difference_is_rejected_about_one_time_in_twenty():
    random = np.random.default_rng(0)
    trials = [simulated(random) for _ in range(1000)]
    assert 0.035 < np.mean([p_value(sums, counts) <= 0.05 for _, sums, counts in trials]) < 0.07
    # The data would show the fault of treating ratings as independent.
    assert np.mean([stats.ttest_rel(*rows).pvalue <= 0.05 for rows, _, _ in trials[:200]]) > 0.15


def test_a_true_difference_is_found():
    random = np.random.default_rng(1)
    assert np.mean([p_value(*simulated(random, worse_by=0.2)[1:]) <= 0.05 for _ in range(50)]) > 0.9


def test_the_interval_agrees_with_scipys_bootstrap():
    _, (a, b), counts = simulated(np.random.default_rng(2), worse_by=0.1)
    a = np.concatenate([a, 1.3 * a])  # two seeds

    def difference(a1, a2, b1, n, axis=-1):
        a1, a2, b1 = (np.sqrt(sums.sum(axis) / n.sum(axis)) for sums in (a1, a2, b1))
        return (a1 + a2) / 2 - b1

    first, second = estimates("rmse", [a, b], counts)
    wanted = stats.bootstrap((*a, *b, counts), difference, paired=True, method="percentile", random_state=0)
    assert (first - second).value == pytest.approx(difference(*a, *b, counts))
    assert (first - second).interval == pytest.approx(
        wanted.confidence_interval, abs=0.2 * wanted.standard_error
    )


def test_equal_methods_do_not_differ():
    _, (sums, other), counts = simulated(np.random.default_rng(3))
    first, _, second = estimates("rmse", [np.tile(sums, (5, 1)), other, sums], counts)
    assert (first - second).interval == (0, 0) and (first - second).p_value == 1


@pytest.mark.parametrize(
    ("sizes", "groups"),
    [
        ([0, 1, 2, 3, 4, 5, 6, 7, 8], [[0], [1, 2], [3, 4], [5, 6], [7, 8]]),
        ([1, 1, 1, 1, 1, 1, 1, 9], [[1] * 7, [9]]),
        ([0, 0], [[0, 0]]),
    ],
)
def test_groups_are_quarters_that_keep_equal_sizes_together(sizes, groups):
    sizes = np.array(sizes)
    assert [sizes[mask].tolist() for mask in size_groups(sizes, np.ones_like(sizes))] == groups
