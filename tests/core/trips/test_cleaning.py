import numpy as np
import pytest

from helpers.factories import make_roads, make_trips
from trajleak.core.errors import InputError
from trajleak.core.trips.cleaning import (
    TripFilterThresholds,
    check_trips_overlap_roads,
    filter_usable_trips,
    suggest_wider_bbox,
)

STREET = make_roads([(0, 0), (5000, 0)], [(0, 1), (1, 0)])


def make_line(point_count=10, length_m=900, y=0):
    return np.linspace((0, y), (length_m, y), point_count)


def select_nonzero_counts(excluded_counts):
    return {reason: count for reason, count in excluded_counts.items() if count}


@pytest.mark.parametrize(
    ("inside", "outside", "reason"),
    [
        (make_line(10), make_line(9), "fewer than 10 points"),
        (make_line(200), make_line(201), "more than 200 points"),
        ([*make_line(), (1900, 0)], [*make_line(), (1901, 0)], "a jump over 1000 m"),
        (make_line(length_m=300), make_line(length_m=299), "under 300 m across"),
        ([*make_line(), (900, 149)], [*make_line(), (900, 151)], "over 150 m from the streets"),
    ],
)
def test_each_threshold_is_inclusive(inside, outside, reason):
    kept, excluded_counts = filter_usable_trips(make_trips(outside, inside), STREET)
    assert kept.ids.tolist() == ["1"]
    np.testing.assert_array_equal(kept.lines.xy, inside)
    assert select_nonzero_counts(excluded_counts) == {reason: 1}


def test_a_trip_with_many_faults_is_counted_once():
    kept, excluded_counts = filter_usable_trips(
        make_trips(make_line(3, length_m=10, y=900)), STREET
    )
    assert len(kept) == 0
    assert select_nonzero_counts(excluded_counts) == {"fewer than 10 points": 1}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("coordinate", [np.nan, np.inf])
def test_a_point_that_is_not_finite_excludes_only_its_own_trip(coordinate):
    kept, excluded_counts = filter_usable_trips(
        make_trips([*make_line(), (coordinate, coordinate)], make_line()), STREET
    )
    assert kept.ids.tolist() == ["1"]
    assert select_nonzero_counts(excluded_counts) == {"a jump over 1000 m": 1}


@pytest.mark.parametrize(
    ("interval_s", "expected"),
    [
        (15, TripFilterThresholds()),
        (1, TripFilterThresholds(150, 3000, 1000, 300)),
        (60, TripFilterThresholds(3, 50, 4000, 300)),
    ],
)
def test_limits_scale_with_the_sampling_interval(interval_s, expected):
    assert TripFilterThresholds().scale_to_interval(interval_s) == expected


@pytest.mark.parametrize(("interval_s", "usable"), [(1, ["1"]), (15, ["0"]), (np.nan, ["0"])])
def test_default_limits_follow_the_trips_own_interval(interval_s, usable):
    kept, _ = filter_usable_trips(
        make_trips(make_line(20), make_line(300), interval_s=interval_s), STREET
    )
    assert kept.ids.tolist() == usable


def test_given_limits_are_not_scaled():
    kept, _ = filter_usable_trips(
        make_trips(make_line(4), interval_s=1), STREET, TripFilterThresholds(min_points=4)
    )
    assert len(kept) == 1


def test_one_point_near_a_street_is_enough_to_be_in_the_city():
    trips = make_trips([(0, 900), (0, 100)], make_line(y=900), [(np.inf, np.inf)])
    assert check_trips_overlap_roads(trips, STREET).tolist() == [True, False, False]


def test_trips_from_another_city_are_refused_with_the_streets_position():
    with pytest.raises(InputError, match=r"longitude 10\.00, latitude 50\.00"):
        check_trips_overlap_roads(make_trips(make_line(y=90_000)), STREET)


def test_a_wider_box_contains_the_streets_and_all_but_the_farthest_excluded_trips():
    northbound = np.linspace((0, 0), (0, 3000), 10)
    too_short = make_line(3, y=-90_000)
    trips = make_trips(*[northbound] * 19, make_line(y=-50_000), too_short, make_line())
    suggestion = suggest_wider_bbox(trips, STREET)
    # 5,000 m east is 0.070°, and 3,000 m north is 0.027°.
    assert suggestion.bbox == (9.99, 49.99, 10.08, 50.04)
    assert (suggestion.excluded_count, suggestion.covered_count) == (20, 19)
    assert "9.99, 49.99, 10.08, 50.04" in suggestion.describe()


def test_no_box_is_suggested_if_few_trips_leave_the_streets():
    trips = make_trips(*[make_line()] * 20, make_line(y=900))
    assert suggest_wider_bbox(trips, STREET) is None
