from dataclasses import replace

import numpy as np
import pytest

from helpers.factories import make_trips
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.review import (
    find_cap_violation,
    find_empty_release_cause,
    select_example_trip,
)
from trajleak.core.exposure.strategies import Policy, assess


def make_straight_line(point_count, step_m):
    return np.column_stack([step_m * np.arange(point_count), np.zeros(point_count)])


def make_attacked_trip(xy):
    return AttackedTrip(xy, 15.0 * np.arange(len(xy)), Attackers(knows_path=False))


@pytest.mark.parametrize(
    ("step_m", "max_rate", "expected"), [(5, 0.5, "zones"), (150, 0, "cap"), (150, 0.5, "strategy")]
)
def test_empty_release_cause(step_m, max_rate, expected):
    trip = make_attacked_trip(make_straight_line(30, step_m))
    assert find_empty_release_cause(trip, Policy(max_rate)) == expected


def test_cap_violation_names_the_rate_that_exceeds_the_cap():
    # Ten moving points, then a wait of 30 points far from the prediction.
    xy = np.vstack([make_straight_line(10, 300), np.tile([2700.0, 3000.0], (30, 1))])
    trip = make_attacked_trip(xy)
    release = assess(trip, np.arange(9))
    assert release.rate < 0.5 < release.worst_rate < 0.95
    assert find_cap_violation(trip, release, release.worst_rate) is None
    assert find_cap_violation(trip, release, 0.1) == "whole_trip"
    assert find_cap_violation(trip, release, 0.5) == "moving_points"
    assert find_cap_violation(trip, replace(release, worst_rate=0.95), 0.5) == "partial_trip"


def test_example_trip_skips_a_median_trip_that_lies_within_its_zones():
    rng = np.random.default_rng(0)
    long_trip_xy = make_straight_line(42, 200) + rng.normal(0, 150, (42, 2))
    trips = make_trips(long_trip_xy, make_straight_line(40, 5), make_straight_line(41, 5))
    assert select_example_trip(trips, Attackers(knows_path=False)) == 0
