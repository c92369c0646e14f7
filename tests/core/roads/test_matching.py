import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.factories import make_grid_roads, make_roads, make_simulated_trips
from trajleak.core.evaluation.overlap import compute_overlap_metrics
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.leuven import LeuvenMatcher
from trajleak.core.roads.matching import Matcher

CITY = make_grid_roads(6)
MATCHER = Matcher(CITY)


def match_to_polyline(points, roads=CITY, matcher_type=Matcher):
    return matcher_type(roads).match(Polylines.from_arrays([points])).to_polylines(roads)[0]


@pytest.mark.parametrize("matcher_type", [Matcher, LeuvenMatcher])
def test_route_turns_at_nodes_and_is_trimmed_to_the_trip(matcher_type):
    line = match_to_polyline(
        [(50, 5), (150, -4), (205, 60), (196, 140), (290, 204)], matcher_type=matcher_type
    )
    np.testing.assert_allclose(line, [(50, 0), (200, 0), (200, 200), (290, 200)], atol=1e-6)


def test_route_obeys_one_way_segments():
    roads = make_roads([(0, 0), (400, 0), (400, 20), (0, 20)], [(0, 1), (1, 2), (2, 3), (3, 0)])
    line = match_to_polyline([(350, 8), (250, 8), (150, 8), (50, 8)], roads)
    np.testing.assert_allclose(line, [(350, 20), (50, 20)], atol=1e-6)


def test_single_outlier_adds_no_loop():
    points = [(x, 0) for x in range(50, 1000, 100)]
    points[4] = (450, 600)
    assert np.abs(match_to_polyline(points)[:, 1]).max() == 0


def test_stationary_noise_adds_no_u_turn():
    points = [(20, 0), *[(100 + 6 * (-1) ** i, 0) for i in range(20)], (180, 0)]
    np.testing.assert_allclose(match_to_polyline(points), [(20, 0), (180, 0)], atol=1e-6)


def test_longer_of_two_disconnected_parts_is_kept():
    roads = make_roads([(0, 0), (1200, 0), (1500, 0), (4000, 0)], [(0, 1), (2, 3)])
    line = match_to_polyline([(x, 0) for x in range(50, 4000, 100)], roads)
    np.testing.assert_allclose(line[[0, -1], 0], [1500, 3950], atol=51)


def test_distant_or_empty_trip_has_no_route():
    lines = Polylines.from_arrays([[(9000, 9000), (9100, 9000)], [], [(50, 0), (150, 0)]])
    assert MATCHER.match(lines).is_nonempty.tolist() == [False, False, True]


def test_routes_agree_with_the_true_routes_and_with_leuven():
    trips, true_routes = make_simulated_trips(CITY, 30)
    matched_nodes = MATCHER.match(trips.lines).to_nodes(CITY)
    assert compute_overlap_metrics(true_routes.to_nodes(CITY), matched_nodes)["f1"].mean() > 0.95
    leuven_routes = LeuvenMatcher(CITY).match(trips.lines)
    assert leuven_routes.is_nonempty.mean() > 0.8
    f1_scores = compute_overlap_metrics(leuven_routes.to_nodes(CITY), matched_nodes)["f1"]
    assert f1_scores[leuven_routes.is_nonempty].mean() > 0.93


POINTS = st.lists(st.tuples(*[st.floats(-300, 1300)] * 2), max_size=15)


@given(POINTS, POINTS)
def test_route_is_connected_and_independent_of_the_previous_trip(previous_points, points):
    route = MATCHER.match(Polylines.from_arrays([previous_points, points]))[1]
    assert (CITY.heads[route[:-1]] == CITY.tails[route[1:]]).all()
    assert route.tolist() == MATCHER.match(Polylines.from_arrays([points]))[0].tolist()
