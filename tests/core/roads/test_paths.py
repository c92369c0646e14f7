import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from helpers.factories import make_grid_roads, make_roads
from trajleak.core.roads.paths import route_through_nodes
from trajleak.core.utils.ragged import counts_to_offsets

# 0 → 1 → 2 → 0 is a one-way ring; 3 is a dead end off it, and 4 ↔ 5 is an island.
ROADS = make_roads(
    [(0, 0), (100, 0), (100, 100), (200, 0), (900, 0), (900, 100)],
    [(0, 1), (1, 2), (2, 0), (1, 3), (4, 5), (5, 4)],
)


def find_route_nodes(roads, *rows, **options):
    """Route through each of `rows`, and return the nodes of each route."""
    nodes = np.concatenate(rows).astype(np.int64)
    routes = route_through_nodes(
        roads, nodes, counts_to_offsets([len(row) for row in rows]), **options
    )
    route_nodes, offsets = routes.to_nodes(roads)
    return [row.tolist() for row in np.split(route_nodes, offsets[1:-1])]


@pytest.mark.parametrize("min_cost_per_m", [None, 0.0, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_routes_are_connected_and_match_dijkstra_costs(seed, min_cost_per_m):
    rng = np.random.default_rng(seed)
    node_count = 30
    links = np.argwhere(
        (rng.random((node_count, node_count)) < 0.08) & ~np.eye(node_count, dtype=bool)
    )
    roads = make_roads(rng.uniform(0, 1000, (node_count, 2)), links)
    costs = roads.shapes.lengths_m
    options = {}
    if min_cost_per_m is not None:
        costs = costs * rng.uniform(min_cost_per_m, 3, len(costs))
        options = {"costs": costs, "min_cost_per_m": min_cost_per_m}
    pairs = np.argwhere(~np.eye(node_count, dtype=bool))
    expected_costs = dijkstra(
        csr_array((costs, (roads.tails, roads.heads)), (node_count, node_count))
    )[*pairs.T]

    routes = route_through_nodes(
        roads, pairs.ravel(), counts_to_offsets([2] * len(pairs)), **options
    )

    route_costs = np.bincount(routes.row_indices, costs[routes.segments], len(pairs))
    np.testing.assert_allclose(np.where(routes.is_nonempty, route_costs, np.inf), expected_costs)
    for index in np.flatnonzero(routes.is_nonempty):
        start, goal = pairs[index]
        segments = routes[index]
        assert [start, *roads.heads[segments]] == [*roads.tails[segments], goal]


def test_route_obeys_one_way_segments():
    assert find_route_nodes(ROADS, [1, 0]) == [[1, 2, 0]]


def test_nodes_are_visited_in_order():
    assert find_route_nodes(make_grid_roads(), [0, 3, 1, 11]) == [[0, 1, 2, 3, 2, 1, 6, 11]]


def test_route_may_have_more_segments_than_the_network():
    assert find_route_nodes(ROADS, [0, 2] * 20) == [[0, 1, 2] * 20]


def test_repeated_node_adds_no_segment():
    assert find_route_nodes(ROADS, [0, 0, 1, 1]) == [[0, 1]]


def test_row_without_a_reachable_second_node_has_no_route():
    assert find_route_nodes(ROADS, [], [1], [1, 1], [3, 0], [0, 1]) == [[], [], [], [], [0, 1]]


@pytest.mark.parametrize("row", [[4, 0, 1, 2], [3, 0, 1, 2], [0, 1, 4, 2], [0, 1, 2, 4]])
def test_unreachable_node_is_skipped(row):
    assert find_route_nodes(ROADS, row) == [[0, 1, 2]]
