"""The road attacker, which interpolates released points along the fastest routes.

Between two points it follows the fastest legal route, at free-flow speeds scaled to match the
elapsed time. Before the first point and after the last it extrapolates along the most likely
turns. If no route is plausible, as outside the network, it interpolates linearly. Its constants
were tuned on Porto's validation trips.
"""

import threading
from typing import NamedTuple

import numpy as np

from trajleak.core.roads.astar import SearchWorkspace, allocate_workspace, backtrack_path, run_astar
from trajleak.core.roads.network import GraphArrays, Roads
from trajleak.core.roads.spatial_index import (
    SegmentGrid,
    build_segment_grid,
    query_nearest_segments,
)
from trajleak.core.trips.cleaning import MAX_ROAD_DISTANCE_M
from trajleak.core.utils.jit import compiled
from trajleak.core.utils.typing import Floats, Ints

_CANDIDATE_COUNT = 8
#: A segment at a distance of d metres from a point costs ``d² / _EMISSION_SCALE_M2_PER_S`` seconds.
_EMISSION_SCALE_M2_PER_S = 15.0
#: Points closer together than this are treated as stationary, with no direction.
_MIN_MOVEMENT_M = 20.0
#: A route is plausible if its free-flow time is under ``ratio * elapsed time + slack``.
_MAX_TRAVEL_TIME_RATIO = 1.75
_TRAVEL_TIME_SLACK_S = 20.0
#: The extrapolation speed is a weighted sum of the free-flow speed and the outermost leg's speed.
_FREE_FLOW_SPEED_WEIGHT = 0.36
_LAST_LEG_SPEED_WEIGHT = 0.4
_MAX_TURNS = 200
#: The length over which a segment's heading is measured.
_HEADING_WINDOW_M = 15.0
#: Added to the cosine of a turn's angle if both segments have the same road class.
_SAME_CLASS_BONUS = 0.3


class _SegmentArrays(NamedTuple):
    """Per-segment data for the kernels.

    Attributes
    ----------
    shape_xy, shape_arc_lengths_m, shape_offsets
        The arrays of `Roads.shapes`.
    costs_s
        ``(n_segments,)`` free-flow travel times.
    likeliest_neighbours
        ``(2, n_segments)``: the most likely predecessor (row 0) and successor (row 1), or -1.
    min_cost_s_per_m
        The reciprocal of the highest free-flow speed.
    """

    shape_xy: Floats
    shape_arc_lengths_m: Floats
    shape_offsets: Ints
    costs_s: Floats
    likeliest_neighbours: Ints
    min_cost_s_per_m: float


class RoadAttacker:
    """Predicts a trip's positions from some of its points and a road network. Thread-safe."""

    def __init__(self, roads: Roads) -> None:
        self.projection = roads.projection
        self._graph = roads.graph
        self._grid = build_segment_grid(roads)
        self._arrays = _SegmentArrays(
            shape_xy=roads.shapes.xy,
            shape_arc_lengths_m=roads.shapes.arc_lengths_m,
            shape_offsets=roads.shapes.offsets,
            costs_s=roads.travel_times_s,
            likeliest_neighbours=_find_likeliest_turns(roads),
            min_cost_s_per_m=1 / roads.free_flow_mps.max().item(),
        )
        self._workspace = allocate_workspace(roads.graph)
        self._route_buffer = np.empty(roads.n_nodes + 2, np.int64)
        # Guards the workspace and the route buffer.
        self._lock = threading.Lock()

    def covers_points(self, xy: Floats) -> bool:
        """Return whether all ``(n, 2)`` points are within `MAX_ROAD_DISTANCE_M` of a road."""
        return _is_near_roads(self._grid, _copy_for_kernel(xy), MAX_ROAD_DISTANCE_M)

    def predict_positions(self, observed_xy: Floats, indices: Ints, times_s: Floats) -> Floats:
        """Predict the ``(n, 2)`` positions at `times_s` from `observed_xy`, those at `indices`.

        `times_s` and `indices` must be ascending, and `indices` must not be empty.
        """
        predicted_xy = np.empty((len(times_s), 2))
        self._fill_predictions(predicted_xy, observed_xy, indices, times_s, 0, len(times_s))
        return predicted_xy

    def update_predictions(
        self,
        predicted_xy: Floats,
        observed_xy: Floats,
        indices: Ints,
        times_s: Floats,
        new_rank: int,
    ) -> None:
        """Update `predicted_xy` in place for the newly released point ``indices[new_rank]``.

        The result equals that of `predict_positions`. Only the two adjacent legs are recomputed,
        and the extrapolation beyond them if they are the outermost.
        """
        start = indices[new_rank - 1] if new_rank > 1 else 0
        stop = indices[new_rank + 1] if new_rank + 2 < len(indices) else len(times_s)
        self._fill_predictions(predicted_xy, observed_xy, indices, times_s, start, stop)

    def _fill_predictions(
        self,
        predicted_xy: Floats,
        observed_xy: Floats,
        indices: Ints,
        times_s: Floats,
        start: int,
        stop: int,
    ) -> None:
        """Recompute ``predicted_xy[start:stop]``."""
        leg_indices = np.searchsorted(indices, np.arange(start, stop), side="right") - 1
        leg_indices = leg_indices.clip(0, max(len(indices) - 2, 0))
        with self._lock:
            predicted_xy[start:stop] = _predict_positions(
                self._graph,
                self._grid,
                self._arrays,
                self._workspace,
                self._route_buffer,
                leg_indices,
                _copy_for_kernel(observed_xy),
                _copy_for_kernel(times_s[indices]),
                _copy_for_kernel(times_s[start:stop]),
            )
        predicted_xy[indices] = observed_xy


def _copy_for_kernel(values: Floats) -> Floats:
    """Return a writable C-order float64 copy. Numba recompiles for any other kind of array."""
    return np.array(values, dtype=np.float64, order="C")


def _find_likeliest_turns(roads: Roads) -> Ints:
    """Return `_SegmentArrays.likeliest_neighbours`, favouring small turns and one road class."""
    shapes = roads.shapes
    segments = np.arange(roads.n_segments)
    window_m = np.full(roads.n_segments, _HEADING_WINDOW_M)
    start_directions = shapes.interpolate(segments, window_m) - shapes.start_xy
    end_directions = shapes.end_xy - shapes.interpolate(segments, shapes.lengths_m - window_m)
    incoming, outgoing = roads.list_turns()
    angles = np.arctan2(*start_directions[outgoing].T) - np.arctan2(*end_directions[incoming].T)
    scores = np.cos(angles)
    scores[roads.classes[incoming] == roads.classes[outgoing]] += _SAME_CLASS_BONUS
    order = np.argsort(-scores, kind="stable")
    neighbours = np.full((2, roads.n_segments), -1)
    for row, (keys, values) in enumerate([(outgoing, incoming), (incoming, outgoing)]):
        unique_keys, best_ranks = np.unique(keys[order], return_index=True)
        neighbours[row, unique_keys] = values[order[best_ranks]]
    return neighbours


@compiled
def _is_near_roads(grid: SegmentGrid, xy: Floats, max_distance_m: float) -> bool:
    """Return whether every point of `xy` has a segment within `max_distance_m`."""
    segments = np.empty(1, np.int64)
    along_m = np.empty(1)
    distances_m = np.empty(1)
    for x, y in xy:
        if query_nearest_segments(grid, x, y, segments, along_m, distances_m) == 0:
            return False
        if distances_m[0] > max_distance_m:
            return False
    return True


@compiled
def _predict_positions(
    graph: GraphArrays,
    grid: SegmentGrid,
    arrays: _SegmentArrays,
    workspace: SearchWorkspace,
    route_buffer: Ints,
    leg_indices: Ints,
    observed_xy: Floats,
    observed_times_s: Floats,
    query_times_s: Floats,
) -> Floats:
    """Predict the position at each of `query_times_s`, on the leg that `leg_indices` gives.

    Leg ``i`` runs from observed point ``i`` to observed point ``i + 1``.
    """
    predicted_xy = np.empty((len(query_times_s), 2))
    routed_leg = -1
    segment_count = 0
    start_s = 0.0
    duration_s = 0.0
    for index, time_s in enumerate(query_times_s):
        first = leg_indices[index]
        last = min(first + 1, len(observed_times_s) - 1)
        span_s = observed_times_s[last] - observed_times_s[first]
        elapsed_s = time_s - observed_times_s[first]
        fraction = elapsed_s / span_s if span_s > 0 else 0.5 + np.sign(elapsed_s)
        clipped_fraction = min(max(fraction, 0.0), 1.0)
        for axis in range(2):
            step_m = observed_xy[last, axis] - observed_xy[first, axis]
            predicted_xy[index, axis] = observed_xy[first, axis] + clipped_fraction * step_m
        if span_s == 0 or elapsed_s == 0 or time_s == observed_times_s[last]:
            continue
        if routed_leg != first:
            segment_count, start_s, duration_s = _find_leg_route(
                graph, grid, arrays, workspace, route_buffer, observed_xy[first:], span_s
            )
            routed_leg = first
        if segment_count == 0:
            continue
        route = route_buffer[:segment_count]
        extrapolated_s = (fraction - clipped_fraction) * (
            _FREE_FLOW_SPEED_WEIGHT * span_s + _LAST_LEG_SPEED_WEIGHT * duration_s
        )
        offset_s = start_s + clipped_fraction * duration_s + extrapolated_s
        route_xy = _locate_on_route(graph, arrays, route, offset_s)
        start_xy = _locate_on_route(graph, arrays, route, start_s)
        end_xy = _locate_on_route(graph, arrays, route, start_s + duration_s)
        # The observed points lie off the route. Adding only the route's deviation from its chord
        # makes the prediction pass through them.
        for axis in range(2):
            chord_m = clipped_fraction * (end_xy[axis] - start_xy[axis])
            predicted_xy[index, axis] += route_xy[axis] - start_xy[axis] - chord_m
    return predicted_xy


@compiled
def _find_leg_route(
    graph: GraphArrays,
    grid: SegmentGrid,
    arrays: _SegmentArrays,
    workspace: SearchWorkspace,
    route_buffer: Ints,
    xy: Floats,
    span_s: float,
) -> tuple[int, float, float]:
    """Fill `route_buffer` with the fastest route from ``xy[0]`` to ``xy[1]``, `span_s` apart.

    Returns its segment count, which is 0 if no route is plausible, then its start's offset along
    the first segment and its duration, both in free-flow seconds.
    """
    if np.hypot(xy[1, 0] - xy[0, 0], xy[1, 1] - xy[0, 1]) < _MIN_MOVEMENT_M:
        return 0, 0.0, 0.0
    costs_s = arrays.costs_s
    along_m = np.empty(_CANDIDATE_COUNT)
    distances_m = np.empty(_CANDIDATE_COUNT)
    # Row 0 has the candidates for the start, and row 1 those for the end.
    shape = (2, _CANDIDATE_COUNT)
    counts = np.empty(2, np.int64)
    segments = np.empty(shape, np.int64)
    nodes = np.empty(shape, np.int64)
    along_s = np.empty(shape)
    emission_costs_s = np.empty(shape)
    terminal_costs_s = np.empty(shape)
    for row in range(2):
        counts[row] = query_nearest_segments(
            grid, xy[row, 0], xy[row, 1], segments[row], along_m, distances_m
        )
        for index, segment in enumerate(segments[row, : counts[row]]):
            along_s[row, index] = along_m[index] * (costs_s[segment] / graph.lengths_m[segment])
            excess_m2 = distances_m[index] ** 2 - distances_m[0] ** 2
            emission_costs_s[row, index] = excess_m2 / _EMISSION_SCALE_M2_PER_S
            if row == 0:
                nodes[row, index] = graph.heads[segment]
                partial_s = costs_s[segment] - along_s[row, index]
            else:
                nodes[row, index] = graph.tails[segment]
                partial_s = along_s[row, index]
            terminal_costs_s[row, index] = emission_costs_s[row, index] + partial_s

    sources = (nodes[0, : counts[0]], terminal_costs_s[0, : counts[0]])
    goals = (nodes[1, : counts[1]], terminal_costs_s[1, : counts[1]])
    heuristic = (xy[1, 0], xy[1, 1], arrays.min_cost_s_per_m)
    best_cost_s = _MAX_TRAVEL_TIME_RATIO * span_s + _TRAVEL_TIME_SLACK_S
    run_astar(graph, costs_s, workspace, sources, goals, heuristic, best_cost_s, beam_width=1.0)

    segment_count = 0
    start_s = 0.0
    duration_s = 0.0
    for goal, node in enumerate(nodes[1, : counts[1]]):
        is_reached = workspace.visit_stamp[node] >= workspace.visit_stamp[-1]
        cost_s = workspace.cost[node] + terminal_costs_s[1, goal]
        if is_reached and cost_s < best_cost_s:
            best_cost_s = cost_s
            inner_count, source = backtrack_path(
                workspace.predecessor_segment, graph.tails, node, route_buffer[1:], 0
            )
            route_buffer[0] = segments[0, source]
            route_buffer[inner_count + 1] = segments[1, goal]
            segment_count = inner_count + 2
            start_s = along_s[0, source]
            duration_s = cost_s - emission_costs_s[0, source] - emission_costs_s[1, goal]
        # The search cannot find a route that stays on one segment, since that passes no node.
        for source in range(counts[0]):
            advance_s = along_s[1, goal] - along_s[0, source]
            cost_s = advance_s + emission_costs_s[0, source] + emission_costs_s[1, goal]
            if segments[0, source] == segments[1, goal] and advance_s >= 0 and cost_s < best_cost_s:
                best_cost_s = cost_s
                route_buffer[0] = segments[0, source]
                segment_count = 1
                start_s = along_s[0, source]
                duration_s = advance_s
    return segment_count, start_s, duration_s


@compiled
def _locate_on_route(
    graph: GraphArrays, arrays: _SegmentArrays, route: Ints, offset_s: float
) -> tuple[float, float]:
    """Return the position `offset_s` free-flow seconds from the start of ``route[0]``.

    An offset outside `route`, which may be negative, follows the most likely turns.
    """
    costs_s = arrays.costs_s
    segment = route[0]
    for turn in range(1, len(route) + _MAX_TURNS):
        if 0 <= offset_s <= costs_s[segment]:
            break
        is_forward = offset_s > 0
        if is_forward and turn < len(route):
            next_segment = route[turn]
        else:
            next_segment = arrays.likeliest_neighbours[int(is_forward), segment]
        if next_segment < 0:
            break
        offset_s += -costs_s[segment] if is_forward else costs_s[next_segment]
        segment = next_segment

    segment_fraction = min(max(offset_s / max(costs_s[segment], 1e-9), 0.0), 1.0)
    along_m = segment_fraction * graph.lengths_m[segment]
    arc_lengths_m = arrays.shape_arc_lengths_m
    vertex = arrays.shape_offsets[segment]
    while vertex + 2 < arrays.shape_offsets[segment + 1] and arc_lengths_m[vertex + 1] < along_m:
        vertex += 1
    step_m = max(arc_lengths_m[vertex + 1] - arc_lengths_m[vertex], 1e-9)
    fraction = (along_m - arc_lengths_m[vertex]) / step_m
    xy = arrays.shape_xy
    x = xy[vertex, 0] + fraction * (xy[vertex + 1, 0] - xy[vertex, 0])
    y = xy[vertex, 1] + fraction * (xy[vertex + 1, 1] - xy[vertex, 1])
    return x, y
