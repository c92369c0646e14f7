import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from helpers.factories import are_routes_connected, make_grid_roads, make_roads
from trajleak.core.attacks.route_search.endpoint_candidates import EndpointCandidates
from trajleak.core.attacks.route_search.proposals import RouteSampler
from trajleak.core.attacks.route_search.scorer import SegmentProbabilities
from trajleak.core.roads.paths import route_through_nodes


def test_proposal_follows_a_probable_loop():
    roads = make_grid_roads(4, 200.0)
    candidates = EndpointCandidates.from_roads(roads)
    # The route crosses itself at node 5, so the cheapest path between its ends skips the loop.
    expected = route_through_nodes(roads, np.array([4, 6, 10, 9, 1]), np.array([0, 5]))
    segment_probabilities = np.full((1, roads.n_segments), 0.001, dtype=np.float32)
    segment_probabilities[0, expected.segments] = 0.99
    endpoint_indices = candidates.find_endpoint_indices(expected)
    endpoint_probabilities = np.eye(len(candidates), dtype=np.float32)[endpoint_indices]
    probabilities = SegmentProbabilities(segment_probabilities, endpoint_probabilities)
    proposals = RouteSampler(candidates, 8).sample_routes(probabilities)
    assert proposals.routes[proposals.expected_f1.argmax()].tolist() == expected[0].tolist()


@given(st.integers(0, 999))
def test_proposals_are_connected_for_any_probabilities_despite_dead_ends(seed):
    # A one-way ring, a street that only enters it, and a street that only leaves it.
    node_xy = [(0, 0), (100, 0), (100, 100), (0, 100), (-100, 0), (200, 100), (300, 100)]
    roads = make_roads(node_xy, [(0, 1), (1, 2), (2, 3), (3, 0), (4, 0), (2, 5), (5, 6)])
    candidates = EndpointCandidates.from_roads(roads)
    rng = np.random.default_rng(seed)
    probabilities = SegmentProbabilities(
        rng.random((2, roads.n_segments), dtype=np.float32),
        rng.dirichlet(np.full(len(candidates), 0.1), (2, 2)).astype(np.float32),
    )
    proposals = RouteSampler(candidates, 4).sample_routes(probabilities)
    assert are_routes_connected(proposals.routes, roads)
