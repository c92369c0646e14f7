import numpy as np
import pyproj
import pytest

from helpers.logs import get_x_m_by_id, make_eastward_file
from trajleak.core.trips.repairs import (
    compute_haversine_m,
    downsample_trips,
    drop_repeated_times,
    drop_spikes,
)


def test_haversine_distance_approximates_the_ellipsoid():
    lonlat = np.array([[179.999, 60], [-179.99, 60.01]])
    expected = pyproj.Geod(ellps="WGS84").inv(*lonlat[0], *lonlat[1])[2]
    assert compute_haversine_m(lonlat, slice(1), slice(1, 2))[0] == pytest.approx(
        expected, rel=0.005
    )


@pytest.mark.parametrize(
    ("x_m", "expected_x_m"),
    [
        ([0, 100, 5000, 300, 400], [0, 100, 300, 400]),
        ([0, 100, 5000, 5010, 400, 500], [0, 100, 400, 500]),
        ([0, 100, 5000, 300, 5000, 500, 600], [0, 100, 300, 500, 600]),
        ([9000, 100, 200, 300], [100, 200, 300]),
        ([0, 100, 200, 9000], [0, 100, 200]),
        ([0, 5000, 200, 300], [0, 200, 300]),
        ([0, 100, 5000, 300], [0, 100, 300]),
        # A tunnel, a train and a quick turn are not spikes.
        ([0, 100, 5000, 5100, 5200], None),
        ([0, 1000, 2000, 3000, 4000], None),
        ([0, 400, 0, 100], None),
    ],
)
def test_spikes_are_dropped_and_other_jumps_are_kept(x_m, expected_x_m):
    trip_file = drop_spikes(
        make_eastward_file(a=(x_m, 15 * np.arange(len(x_m))), b=([70_000], [0]))
    )
    assert get_x_m_by_id(trip_file) == {"a": expected_x_m or x_m, "b": [70_000]}
    assert len(trip_file.repairs) == (expected_x_m is not None)


def test_duplicate_time_keeps_the_first_point_unless_times_are_coarse():
    trip_file = make_eastward_file(
        a=([0, 5, 9], [0, 0, 60]), b=([0, 5, 9, 14, 20], [60] * 4 + [120])
    )
    trip_file = drop_repeated_times(trip_file)
    assert get_x_m_by_id(trip_file) == {"a": [0, 9], "b": [0, 5, 9, 14, 20]}
    np.testing.assert_array_equal(trip_file.times_s, [0, 60] + [np.nan] * 5)


def test_only_dense_trips_are_downsampled():
    trip_file = make_eastward_file(
        a=(range(0, 410, 10), range(41)),
        b=([0, 100, 200, 300], [0, 14, 29, 43]),
        c=([0, 500], [0, 60]),
        d=(range(0, 241, 30), [None] * 9),
    )
    assert get_x_m_by_id(downsample_trips(trip_file)) == {
        "a": [0, 150, 300, 400],
        "b": [0, 100, 200, 300],
        "c": [0, 500],
        "d": [0, 120, 210, 240],
    }
