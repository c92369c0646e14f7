import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trajleak.core.exposure.periods import find_period_starts_s


@given(st.lists(st.floats(0, 1e6), min_size=5, max_size=60))
def test_period_starts_on_an_earlier_hour_and_has_the_minimum_count(start_times_s):
    period_starts_s = find_period_starts_s(np.array(start_times_s), 5)
    assert (period_starts_s % 3600 == 0).all()
    assert (period_starts_s <= start_times_s).all()
    assert np.unique(period_starts_s, return_counts=True)[1].min() >= 5


def test_full_hours_are_separate_periods_and_the_remainder_joins_the_last():
    start_times_s = np.array([7300.0, 100, 200, 3700, 3800])
    assert find_period_starts_s(start_times_s, 2).tolist() == [3600, 0, 0, 3600, 3600]


def test_too_few_journeys_share_the_first_midnight():
    start_times_s = np.array([200_000.0, 100_000.0])
    assert find_period_starts_s(start_times_s, 3).tolist() == [86_400, 86_400]
