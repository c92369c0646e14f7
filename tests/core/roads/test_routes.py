from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers.factories import make_roads
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.ragged import counts_to_offsets

# A one-way ring. Segment i leaves node i, and the last bends round a corner with no junction.
ROADS = replace(
    make_roads([(0, 0), (100, 0), (100, 200)], [(0, 1), (1, 2), (2, 0)]),
    shapes=Polylines.from_arrays(
        [[(0, 0), (100, 0)], [(100, 0), (100, 200)], [(100, 200), (0, 200), (0, 0)]]
    ),
)
NOT_FOUND = ([], 0, 0)


def make_routes(*routes):
    """Build `Routes` from ``(segments, start_m, end_m)`` tuples."""
    segments, start_m, end_m = zip(*routes, strict=True)
    return Routes(
        np.concatenate(segments).astype(np.int64),
        counts_to_offsets([len(row) for row in segments]),
        np.array(start_m, dtype=float),
        np.array(end_m, dtype=float),
    )


def to_tuples(routes):
    return [
        (routes[row].tolist(), routes.start_m[row], routes.end_m[row]) for row in range(len(routes))
    ]


def test_full_segment_routes_end_at_their_last_node():
    routes = Routes.from_full_segments(ROADS, np.array([0, 1, 2]), counts_to_offsets([2, 0, 1]))
    assert to_tuples(routes) == [([0, 1], 0, 200), NOT_FOUND, ([2], 0, 300)]
    assert routes.is_nonempty.tolist() == [True, False, True]


def test_concatenate_and_take_keep_start_and_end():
    first = ([0, 1], 10, 20)
    last = ([2], 30, 40)
    routes = Routes.concatenate([make_routes(first, NOT_FOUND), make_routes(last)])
    assert to_tuples(routes) == [first, NOT_FOUND, last]
    assert to_tuples(routes.take([2, 0])) == [last, first]
    assert to_tuples(routes.take([False, True, True])) == [NOT_FOUND, last]


def test_only_the_first_and_last_segments_are_partial():
    routes = make_routes(([0, 1, 2], 40, 150), NOT_FOUND, ([1], 20, 30))
    entry_m, exit_m = routes.compute_segment_spans_m(ROADS)
    assert (entry_m.tolist(), exit_m.tolist()) == ([40, 0, 0, 20], [100, 200, 150, 30])
    assert_allclose(routes.to_segment_polylines(ROADS).lengths_m, [60, 200, 150, 10])


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        (([0, 1, 2], 40, 150), [(40, 0), (100, 0), (100, 200), (0, 200), (0, 150)]),
        (([2], 50, 150), [(50, 200), (0, 200), (0, 150)]),
        (([2], 10, 100), [(90, 200), (0, 200)]),
        (([2, 0], 150, 10), [(0, 150), (0, 0), (10, 0)]),
        (([0, 1, 2, 0], 70, 20), [(70, 0), (100, 0), (100, 200), (0, 200), (0, 0), (20, 0)]),
    ],
)
def test_polyline_follows_segment_shapes_between_trimmed_ends(route, expected):
    lines = make_routes(NOT_FOUND, route, NOT_FOUND, route).to_polylines(ROADS)
    assert lines.counts.tolist() == [0, len(expected)] * 2
    assert_allclose(lines.xy, expected * 2, atol=1e-9)


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        (([0, 1], 49, 101), [0, 1, 2]),
        (([0, 1], 51, 101), [1, 2]),
        (([0, 1], 49, 99), [0, 1]),
        (([0, 1], 51, 99), [1]),
        (([0], 10, 20), [0]),
        (([0], 80, 90), [1]),
        (([0], 50, 50), [0]),
    ],
)
def test_to_nodes_uses_the_nearer_node_at_each_end(route, expected):
    nodes, offsets = make_routes(NOT_FOUND, route, NOT_FOUND, route).to_nodes(ROADS)
    assert np.diff(offsets).tolist() == [0, len(expected)] * 2
    assert nodes.tolist() == expected * 2


def test_empty_routes_have_no_points_or_nodes():
    routes = make_routes(NOT_FOUND, NOT_FOUND)
    assert routes.to_polylines(ROADS).counts.tolist() == [0, 0]
    assert routes.to_nodes(ROADS)[1].tolist() == [0, 0, 0]


def test_clip_to_span_keeps_the_requested_distances():
    routes = make_routes(*[([0, 1, 2], 40, 250)] * 3)
    clipped = routes.clip_to_span(ROADS, np.array([[0, 510], [70, 300], [10, 20]]))
    assert [clipped[row].tolist() for row in range(3)] == [[0, 1, 2], [1, 2], [0]]
    assert_allclose([clipped.start_m, clipped.end_m], [[40, 10, 50], [250, 40, 60]])
