"""Agreement and shift in a rescore study."""

import numpy as np
import pytest
from scipy.stats import ttest_rel

from equate_lib.classical.rescore import rescore_statistics

ORIGINAL = np.array([0, 1, 1, 2, 2, 2, 3, 3, 4, 4])
RESCORED = np.array([0, 1, 0, 2, 1, 3, 3, 1, 4, 3])


def test_statistics_follow_their_definitions():
    found = rescore_statistics(ORIGINAL, RESCORED)
    assert (found.n, found.exact, found.adjacent, found.shift) == (10, 0.5, 0.4, -0.4)
    table = np.histogram2d(ORIGINAL, RESCORED, np.arange(6))[0] / 10
    penalties = np.subtract.outer(np.arange(5), np.arange(5)) ** 2
    by_chance = table.sum(axis=1) @ penalties @ table.sum(axis=0)
    assert found.kappa == pytest.approx(1 - (penalties * table).sum() / by_chance)
    theirs = ttest_rel(RESCORED, ORIGINAL)
    assert (found.t, found.p) == pytest.approx((theirs.statistic, theirs.pvalue))


def test_half_points_and_unscored_papers_leave_the_agreement_as_it_is():
    found = rescore_statistics(np.append(ORIGINAL / 2, 1), np.append(RESCORED / 2, np.nan), 0.5)
    assert (found.n, found.exact, found.adjacent, found.shift) == (10, 0.5, 0.4, -0.2)


def test_what_the_papers_cannot_show_is_not_a_number():
    assert np.isnan(rescore_statistics([], []).exact)
    assert np.isnan(rescore_statistics([2], [1]).t)
    alike = rescore_statistics([2, 2], [2, 2])
    assert alike.exact == 1
    assert np.isnan([alike.kappa, alike.t]).all()
    assert rescore_statistics(ORIGINAL + 1, ORIGINAL).p == 0
