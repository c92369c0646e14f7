import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from helpers.factories import make_trips
from trajleak.core.defences.on_trips import blurred, trimmed


def test_blur_follows_the_planar_laplace_distribution():
    stationary_trips = make_trips(np.zeros((20_000, 2)))
    xy = blurred(stationary_trips, 100.0, np.random.default_rng(0)).lines.xy
    probabilities = np.array([0.25, 0.5, 0.75, 0.95])
    radii_m = -(special.lambertw((probabilities - 1) / np.e, -1).real + 1) / (2 / 100.0)
    np.testing.assert_allclose(np.quantile(np.hypot(*xy.T), probabilities), radii_m, rtol=0.03)
    assert stats.kstest(np.arctan2(*xy.T), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01


def test_trim_lengths_are_uniform_and_independent():
    straight_xy = np.column_stack([np.arange(2001.0), np.zeros(2001)])
    lines = trimmed(make_trips(*[straight_xy] * 300), 400.0, np.random.default_rng(0)).lines
    start_cuts_m = lines.start_xy[:, 0]
    end_cuts_m = 2000 - lines.end_xy[:, 0]
    for cuts_m in (start_cuts_m, end_cuts_m):
        assert stats.kstest(cuts_m, stats.uniform(200, 401).cdf).pvalue > 0.01
    assert abs(np.corrcoef(start_cuts_m, end_cuts_m)[0, 1]) < 0.2


@given(st.lists(st.lists(st.integers(0, 900), min_size=1, max_size=9), min_size=1, max_size=4))
def test_trim_keeps_a_nonempty_contiguous_range(trips_x):
    trips = make_trips(*([(x, 0) for x in trip_x] for trip_x in trips_x))
    trimmed_trips = trimmed(trips, 300.0, np.random.default_rng(0))
    assert trimmed_trips.lines.counts.min() >= 1
    assert all(
        set(np.diff(trimmed_trips.times_of(row))) <= {15} for row in range(len(trimmed_trips))
    )


def test_trim_keeps_one_interior_point_of_a_short_trip():
    straight_xy = np.column_stack([np.arange(101.0), np.zeros(101)])
    lines = trimmed(make_trips(*[straight_xy] * 50), 400.0, np.random.default_rng(0)).lines
    assert lines.counts.tolist() == [1] * 50
    assert lines.xy[:, 0].min() >= 25
    assert lines.xy[:, 0].max() <= 76
