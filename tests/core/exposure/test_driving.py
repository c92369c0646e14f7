import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from helpers.factories import make_grid_roads, make_roads, make_simulated_trips
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.curve import exposure_curve
from trajleak.core.exposure.driving import RoadAttacker
from trajleak.core.exposure.gp import DEFAULT_KERNEL

CITY = make_grid_roads(8)
CITY_ATTACKER = RoadAttacker(CITY)
SQUARE = [(0, 0), (400, 0), (400, 400), (0, 400)]


def predict_positions(roads, first, last, times_s, indices=(0, -1)):
    times_s = np.array(times_s, dtype=float)
    indices = np.arange(len(times_s))[list(indices)]
    return RoadAttacker(roads).predict_positions(
        np.array([first, last], dtype=float), indices, times_s
    )


def test_prediction_follows_a_corner_at_constant_speed():
    predicted_xy = predict_positions(
        make_roads(SQUARE, [(0, 1), (1, 2)]), (100, 0), (400, 300), [0, 30, 45, 60, 90]
    )
    assert_allclose(predicted_xy, [(100, 0), (300, 0), (400, 0), (400, 100), (400, 300)], atol=1e-6)


def test_prediction_obeys_one_way_segments():
    ring = make_roads(SQUARE, [(0, 1), (1, 2), (2, 3), (3, 0)])
    assert_allclose(
        predict_positions(ring, (300, 0), (100, 0), [0, 105, 210])[1], (200, 400), atol=1e-6
    )


def test_prediction_follows_the_fastest_route_at_class_speeds():
    nodes = [*SQUARE, (-400, 0), (800, 400)]
    links = [(4, 0), (0, 1), (1, 2), (0, 3), (3, 2), (2, 5)]
    classes = ["residential"] * 3 + ["motorway"] * 2 + ["residential"]
    # At 24 and 72 km/h: 30 s to the motorway, 20 s along each side of it, and 30 s more.
    predicted_xy = predict_positions(
        make_roads(nodes, links, classes), (-200, 0), (600, 400), [0, 30, 50, 100]
    )
    assert_allclose(predicted_xy[1:3], [(0, 0), (0, 400)], atol=1e-6)


def test_extrapolation_follows_a_turn_and_stops_at_a_dead_end():
    roads = make_roads(SQUARE, [(0, 1), (1, 2)])
    predicted_xy = predict_positions(roads, (200, 0), (300, 0), [-999, -15, 0, 15, 45, 999], (2, 3))
    # The points move at the free-flow speed of 100 m in 15 s, and are extrapolated at 76% of it.
    assert_allclose(
        predicted_xy[[0, 1, 4, 5]], [(0, 0), (124, 0), (400, 52), (400, 400)], atol=1e-6
    )


@pytest.mark.parametrize(
    ("first", "last"),
    [((9000, 0), (9400, 0)), ((100, 0), (9400, 0)), ((300, 0), (100, 0)), ((100, 0), (110, 0))],
    ids=["off the map", "leaving the map", "detour too long", "stationary"],
)
def test_implausible_route_falls_back_to_linear_interpolation(first, last):
    ring = make_roads(SQUARE, [(0, 1), (1, 2), (2, 3), (3, 0)])
    predicted_xy = predict_positions(ring, first, last, [-10, 0, 10, 20, 30], (1, 3))
    assert_allclose(predicted_xy, [first, first, np.mean([first, last], axis=0), last, last])


def test_road_attacker_has_the_highest_mean_rate():
    trips, _ = make_simulated_trips(CITY, 60)
    attackers = Attackers(roads=CITY_ATTACKER)
    attacked = [AttackedTrip(trips.lines[row], trips.times_of(row), attackers) for row in range(60)]
    rates = [
        list(trip.compute_attacker_rates(np.arange(1, len(trip), 5)).values()) for trip in attacked
    ]
    road_rate, *other_rates = np.mean(rates, axis=0)
    assert road_rate > max(other_rates) + 0.01


@given(st.lists(st.tuples(*[st.integers(0, 1400)] * 2, st.sampled_from([0, 60, 200])), max_size=12))
def test_incremental_curve_equals_an_independent_attack_on_each_prefix(rows):
    rows = np.array(rows, dtype=float).reshape(-1, 3)
    trip = AttackedTrip(rows[:, :2], rows[:, 2].cumsum(), Attackers(roads=CITY_ATTACKER))
    curve = exposure_curve(trip.xy, trip.times_s, DEFAULT_KERNEL, roads=CITY_ATTACKER)
    expected = [
        max(trip.compute_attacker_rates(np.sort(curve.order[:count])).values())
        for count in range(len(trip) + 1)
    ]
    assert_allclose(curve.rates, expected, atol=1e-6)
