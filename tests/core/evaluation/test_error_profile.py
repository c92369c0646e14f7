import numpy as np

from helpers.factories import make_grid_roads
from trajleak.core.evaluation.error_profile import RouteSegments
from trajleak.core.roads.paths import route_through_nodes


def test_error_curve_is_the_mean_distance_of_each_segment():
    roads = make_grid_roads(5)
    route = route_through_nodes(roads, np.array([0, 3]), np.array([0, 2]))
    segments = RouteSegments.from_route(route, roads)
    assert segments.start_m.tolist() == [0, 200, 400]
    assert segments.end_m.tolist() == [200, 400, 600]
    assert segments.street_names[1] == "Street 1-2"
    np.testing.assert_allclose(
        segments.compute_errors_m(np.array([(0, 0), (200, 0)])), [0, 100, 300]
    )
