import numpy as np

from helpers.factories import make_roads
from trajleak.core.attacks.route_search.endpoint_candidates import EndpointCandidates
from trajleak.core.roads.routes import Routes

CANDIDATES = EndpointCandidates.from_roads(
    make_roads([(0, 0), (240, 0), (240, 20)], [(0, 1), (1, 2)])
)


def test_candidates_are_the_midpoints_of_equal_intervals():
    assert CANDIDATES.xy.tolist() == [[40, 0], [120, 0], [200, 0], [240, 5], [240, 15]]


def test_route_endpoints_map_to_the_intervals_that_contain_them():
    route = Routes(np.array([0, 1]), np.array([0, 2]), np.array([150.0]), np.array([20.0]))
    assert CANDIDATES.find_endpoint_indices(route).tolist() == [[1, 4]]


def test_expected_distance_is_weighted_by_probability():
    probabilities = np.array([[0.75, 0, 0.25, 0, 0]])
    distances_m = CANDIDATES.compute_expected_distances_m(np.array([[40.0, 0]]), probabilities)
    assert distances_m.tolist() == [40]
