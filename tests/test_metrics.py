"""Each metric on a case small enough to work out on paper."""

import numpy as np
import pytest
from conftest import refusal
from scipy.stats import binomtest, ttest_1samp

from ifonly import metrics
from ifonly._util import intervals

ORIGINALS = [[0, 0], [1, 1], [5, 5]]
ANSWERS = [[3, 4], [1, 3], [np.nan, np.nan]]


def test_validity_and_survival():
    assert metrics.validity(["a", "b", "a", "a"], "a") == 0.75
    assert metrics.validity([1, 2], [1, 1]) == 0.5
    retrained = [[1, 1], [1, 0], [1, 0], [0, 0]]
    assert metrics.survival(retrained, 1) == 0.5
    assert metrics.survival(retrained, [1, 0], each=True).tolist() == [0.75, 0.75]


def test_costs_and_changes_leave_failed_searches_out():
    assert metrics.cost(ORIGINALS, ANSWERS) == (5 + 2) / 2
    assert metrics.cost(ORIGINALS, ANSWERS, p=1) == (7 + 2) / 2
    assert metrics.changes(ORIGINALS, ANSWERS) == (2 + 1) / 2
    np.testing.assert_array_equal(
        metrics.changes(ORIGINALS, ANSWERS, tolerance=3, each=True), [1, 0, np.nan]
    )


def test_implausibility():
    assert metrics.implausibility([[0, 0]], [[3, 4], [0, 1]]) == (5 + 1) / 2
    assert metrics.implausibility([[0, 0]], [[3, 4], [0, 1]], squared=True) == (25 + 1) / 2


def test_robustness_ratio():
    assert (
        metrics.robustness_ratio(ORIGINALS, ANSWERS, [[3, 5], [2, 3], [0, 0]])
        == (1 / 5 + 1 / 2) / 2
    )


def test_nearby_points_fill_the_budget():
    moves = metrics.nearby(np.zeros((2000, 2)), [[0, 0], [10, 100]])
    np.testing.assert_allclose(
        [moves.min(axis=0), moves.max(axis=0)], [[-0.5, -5], [0.5, 5]], rtol=0.01
    )


def test_diversity():
    assert (
        metrics.diversity([[[0, 0], [3, 0], [3, 4]], [[0, 0], [0, 2], [np.nan, 0]]]) == (4 + 2) / 2
    )


def test_lof_on_a_line():
    # With one neighbour every real row has density 1, so the factor is the distance beyond 1.
    real = [[0], [1], [2], [3], [3]]
    inliers = metrics.lof([[1.5], [4.4], [4.6], [np.nan]], real, neighbours=1, each=True)
    np.testing.assert_array_equal(inliers, [1, 1, 0, np.nan])


def test_wrong_arrays():
    assert "differ" in refusal(metrics.cost, ORIGINALS, ANSWERS[:2])
    assert "one-hot" in refusal(metrics.cost, [["a"]], [["b"]])
    assert "2 features" in refusal(metrics.lof, ANSWERS, [[1]])


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_intervals_match_scipy(hits):
    wilson = binomtest(hits, 20).proportion_ci(method="wilson")
    assert intervals.share(np.arange(20) < hits)[1:] == pytest.approx(tuple(wilson))
    values = np.arange(10.0, 13 + hits)
    assert intervals.mean_size(values)[1:] == pytest.approx(
        tuple(ttest_1samp(values, 0).confidence_interval())
    )
