import numpy as np

from helpers.factories import make_roads
from trajleak.core.roads.paths import route_through_nodes
from trajleak.models.layers.road_attention import build_attention_edges, compute_turn_probabilities


def test_turn_probabilities_are_normalised_per_source_segment():
    # Segment 0 forks into segments 1 and 2.
    roads = make_roads([(0, 0), (100, 0), (200, 0), (100, 100)], [(0, 1), (1, 2), (1, 3)])
    routes = route_through_nodes(roads, np.array([0, 2, 0, 2, 0, 2, 0, 3]), 2 * np.arange(5))
    edges = np.column_stack(build_attention_edges(roads))
    assert edges.tolist() == [[0, 0], [0, 1], [0, 2], [1, 1], [2, 2]]
    assert compute_turn_probabilities(roads, routes).tolist() == [0, 0.75, 0.25, 0, 0]
