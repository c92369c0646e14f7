"""Map matching with a hidden Markov model.

A state is a position on a directed segment near a GPS point. Costs are negative log probabilities,
in metres. A transition costs its network distance. A point at distance ``d`` from its state has an
emission cost of ``d² / EMISSION_SCALE_M``, which grows only linearly beyond `OUTLIER_DISTANCE_M`.
Because transitions cost their length, one multi-source search computes a whole Viterbi step.

A point may also be skipped at a cost of `SKIP_COST_M`, by carrying over a few of the previous
states. Otherwise one outlier, or one road that has since become one-way, adds a loop to the route.
"""

from typing import NamedTuple

import numpy as np

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.astar import (
    SearchWorkspace,
    allocate_workspace,
    backtrack_path,
    ensure_capacity,
    run_astar,
)
from trajleak.core.roads.network import GraphArrays, Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.roads.spatial_index import (
    SegmentGrid,
    build_segment_grid,
    query_nearest_segments,
)
from trajleak.core.utils.jit import compiled, map_chunks_in_threads
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Floats, Ints

EMISSION_SCALE_M = 6.0
OUTLIER_DISTANCE_M = 30.0
#: States whose cost exceeds the best state's by this much are pruned.
BEAM_WIDTH_M = 400.0
#: A point closer than this to the previous lattice point is ignored as noise.
MIN_MOVEMENT_M = 8.0
SKIP_COST_M = 500.0
#: The cost per metre of trimming either end of a trip.
_END_TRIM_COST_WEIGHT = 4.0
#: The cost per metre of moving backwards along a segment, as GPS noise makes a stopped car do.
_REVERSE_COST_WEIGHT = 3.0
#: The skip cost is scaled down for shorter steps, since a stopped car's many points are redundant.
_FULL_SKIP_COST_STEP_M = 50.0
#: The maximum excess of network distance over straight-line distance between two points.
MAX_DETOUR_M = 2000.0
#: The number of leading points at which a route may start.
_MAX_START_POINTS = 10
_CANDIDATE_COUNT = 12
_SKIP_STATE_COUNT = 4
_STATE_COUNT = _CANDIDATE_COUNT + _SKIP_STATE_COUNT
_TRIPS_PER_CHUNK = 500


class Matcher:
    """Matches trips to one network."""

    def __init__(self, roads: Roads) -> None:
        self._graph = roads.graph
        self._grid = build_segment_grid(roads)

    def match(self, lines: Polylines, progress: ProgressCallback = ignore_progress) -> Routes:
        """Return each line's most likely route, trimmed to its first and last points.

        Points that are far from every road, or unreachable, are skipped. If a trip spans
        disconnected parts of the network, the part that matches the most points is returned.
        """

        def match_chunk(rows: Ints) -> Routes:
            chunk = lines.take(rows)
            return Routes(*_match_trips(self._graph, self._grid, chunk.xy, chunk.offsets))

        chunks = map_chunks_in_threads(
            match_chunk, len(lines), _TRIPS_PER_CHUNK, "Matching trips", progress
        )
        return Routes.concatenate(list(chunks))


class _Lattice(NamedTuple):
    """The Viterbi lattice, with a row for each GPS point used and a column for each state.

    Attributes
    ----------
    segment, position_m
        The state's segment, and its distance along that segment.
    cost, parent
        The lowest cost of reaching the state, and the preceding state: -1 at a route's start.
    path_bounds
        The start and stop, in the path buffer, of the segments between the parent's and the
        state's. The start is -1 if the transition stays on one segment.
    last_point
        The index of the last GPS point that was matched rather than skipped.
    state_counts
        The number of states in each row.
    """

    segment: Ints
    position_m: Floats
    cost: Floats
    parent: Ints
    path_bounds: Ints
    last_point: Ints
    state_counts: Ints


@compiled
def _match_trips(
    graph: GraphArrays, grid: SegmentGrid, xy: Floats, offsets: Ints
) -> tuple[Ints, Ints, Floats, Floats]:
    """Match the trips that `offsets` delimit in `xy`, and return the fields of `Routes`."""
    trip_count = len(offsets) - 1
    workspace = allocate_workspace(graph)
    max_row_count = np.diff(offsets).max() + 1 if trip_count else 1
    shape = (max_row_count, _STATE_COUNT)
    lattice = _Lattice(
        segment=np.empty(shape, np.int64),
        position_m=np.empty(shape),
        cost=np.empty(shape),
        parent=np.empty(shape, np.int64),
        path_bounds=np.empty((*shape, 2), np.int64),
        last_point=np.empty(shape, np.int64),
        state_counts=np.empty(max_row_count, np.int64),
    )
    path_buffer: Ints = np.empty(0, np.int64)
    segments: Ints = np.empty(0, np.int64)
    route_offsets = np.zeros(trip_count + 1, np.int64)
    start_m = np.zeros(trip_count)
    end_m = np.zeros(trip_count)
    for trip in range(trip_count):
        route_offsets[trip + 1] = route_offsets[trip]
        first_point = offsets[trip]
        best_matched_count = 0
        # Restart after each break in the lattice while the remainder could give a longer match.
        while offsets[trip + 1] - first_point > best_matched_count:
            points = xy[first_point : offsets[trip + 1]]
            row_count, path_buffer = _run_forward_pass(
                graph, grid, workspace, points, lattice, path_buffer
            )
            if row_count == 0:
                break
            state, _ = _find_best_state(
                lattice, row_count - 1, points, len(points) - 1, _END_TRIM_COST_WEIGHT, -1.0
            )
            matched_count = lattice.last_point[row_count - 1, state] + 1
            if matched_count > best_matched_count:
                best_matched_count = matched_count
                route, start_m[trip], end_m[trip] = _backtrack_route(
                    graph, lattice, path_buffer, row_count, state
                )
                route_offsets[trip + 1] = route_offsets[trip] + len(route)
                segments = ensure_capacity(segments, route_offsets[trip + 1])
                for index, segment in enumerate(route):
                    segments[route_offsets[trip] + index] = segment
            first_point += matched_count
    return segments[: route_offsets[-1]].copy(), route_offsets, start_m, end_m


@compiled
def _compute_distance_m(points: Floats, first: int, second: int) -> float:
    return np.sqrt(
        (points[first, 0] - points[second, 0]) ** 2 + (points[first, 1] - points[second, 1]) ** 2
    )


@compiled
def _find_best_state(
    lattice: _Lattice, row: int, points: Floats, point: int, lag_weight: float, threshold: float
) -> tuple[int, float]:
    """Return the state of `row` with the lowest cost above `threshold` (or -1), and that cost.

    The cost includes `lag_weight` times the distance from the state's last point to `point`.
    """
    best_state = -1
    best_cost = np.inf
    for state in range(lattice.state_counts[row]):
        lag_m = _compute_distance_m(points, lattice.last_point[row, state], point)
        cost = lattice.cost[row, state] + lag_weight * lag_m
        if threshold < cost < best_cost:
            best_state = state
            best_cost = cost
    return best_state, best_cost


@compiled
def _run_forward_pass(
    graph: GraphArrays,
    grid: SegmentGrid,
    workspace: SearchWorkspace,
    points: Floats,
    lattice: _Lattice,
    path_buffer: Ints,
) -> tuple[int, Ints]:
    """Fill `lattice` for `points`. Return its row count, and the possibly reallocated buffer."""
    segment, position_m, cost, parent, path_bounds, last_point, state_counts = lattice
    distances_m = np.empty(_STATE_COUNT)
    exit_nodes = np.empty(_STATE_COUNT, np.int64)
    exit_costs = np.empty(_STATE_COUNT)
    entry_nodes = np.empty(_STATE_COUNT, np.int64)
    entry_costs = np.empty(_STATE_COUNT)
    row = 0
    previous_point = 0
    buffer_size = 0
    late_start_cost = 0.0
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        step_m = _compute_distance_m(points, previous_point, point)
        if row and step_m < MIN_MOVEMENT_M and point < len(points) - 1:
            continue
        candidate_count = query_nearest_segments(
            grid, x, y, segment[row, :_CANDIDATE_COUNT], position_m[row], distances_m
        )
        if candidate_count == 0:
            continue
        state_counts[row] = candidate_count
        skip_cost = SKIP_COST_M * min(1.0, step_m / _FULL_SKIP_COST_STEP_M)
        previous_count = 0
        max_cost = 0.0
        if row:
            previous_count = state_counts[row - 1]
            late_start_cost += skip_cost + _END_TRIM_COST_WEIGHT * step_m
            _, best_cost = _find_best_state(lattice, row - 1, points, point, 1.0, -1.0)
            max_cost = best_cost + MAX_DETOUR_M

        # Start a route at each candidate, or reach it without leaving its segment.
        for state in range(candidate_count):
            clipped_m = min(distances_m[state], OUTLIER_DISTANCE_M)
            emission_cost = clipped_m * (2 * distances_m[state] - clipped_m) / EMISSION_SCALE_M
            entry_nodes[state] = graph.tails[segment[row, state]]
            entry_costs[state] = position_m[row, state] + emission_cost
            can_start = row < _MAX_START_POINTS
            cost[row, state] = late_start_cost + emission_cost if can_start else np.inf
            parent[row, state] = -1
            path_bounds[row, state, 0] = -1
            last_point[row, state] = point
            for previous in range(previous_count):
                if segment[row - 1, previous] == segment[row, state]:
                    advance_m = position_m[row, state] - position_m[row - 1, previous]
                    transition_cost = max(advance_m, -_REVERSE_COST_WEIGHT * advance_m)
                    new_cost = cost[row - 1, previous] + transition_cost + emission_cost
                    if new_cost < cost[row, state]:
                        cost[row, state] = new_cost
                        parent[row, state] = previous
                        max_cost = min(max_cost, new_cost + BEAM_WIDTH_M)

        # Reach the candidates through the network, with one search from all previous states.
        if row:
            for previous in range(previous_count):
                previous_segment = segment[row - 1, previous]
                remaining_m = graph.lengths_m[previous_segment] - position_m[row - 1, previous]
                exit_nodes[previous] = graph.heads[previous_segment]
                exit_costs[previous] = cost[row - 1, previous] + remaining_m
            sources = (exit_nodes[:previous_count], exit_costs[:previous_count])
            goals = (entry_nodes[:candidate_count], entry_costs[:candidate_count])
            heuristic = (x, y, 1.0)
            run_astar(
                graph, graph.lengths_m, workspace, sources, goals, heuristic, max_cost, BEAM_WIDTH_M
            )
            for state in range(candidate_count):
                node = entry_nodes[state]
                is_reached = workspace.visit_stamp[node] >= workspace.visit_stamp[-1]
                new_cost = workspace.cost[node] + entry_costs[state]
                if is_reached and new_cost < cost[row, state]:
                    cost[row, state] = new_cost
                    path_buffer = ensure_capacity(path_buffer, buffer_size + len(graph.node_xy))
                    path_bounds[row, state, 0] = buffer_size
                    buffer_size, parent[row, state] = backtrack_path(
                        workspace.predecessor_segment, graph.tails, node, path_buffer, buffer_size
                    )
                    path_bounds[row, state, 1] = buffer_size
            _add_skip_states(lattice, row, points, point, skip_cost)
        previous_point = point
        row += 1
    return row, path_buffer


@compiled
def _add_skip_states(
    lattice: _Lattice, row: int, points: Floats, point: int, skip_cost: float
) -> None:
    """Append the best states of the previous row to `row`, as hypotheses that skip `point`."""
    threshold = -1.0
    for _ in range(_SKIP_STATE_COUNT):
        previous, threshold = _find_best_state(lattice, row - 1, points, point, 1.0, threshold)
        if previous < 0:
            break
        state = lattice.state_counts[row]
        lattice.segment[row, state] = lattice.segment[row - 1, previous]
        lattice.position_m[row, state] = lattice.position_m[row - 1, previous]
        lattice.last_point[row, state] = lattice.last_point[row - 1, previous]
        lattice.cost[row, state] = lattice.cost[row - 1, previous] + skip_cost
        lattice.parent[row, state] = previous
        lattice.path_bounds[row, state, 0] = -1
        lattice.state_counts[row] += 1


@compiled
def _backtrack_route(
    graph: GraphArrays, lattice: _Lattice, path_buffer: Ints, row_count: int, state: int
) -> tuple[list[int], float, float]:
    """Return the segments of the route to `state` in the last row, its `start_m` and `end_m`."""
    row = row_count - 1
    route = [lattice.segment[row, state]]
    end_m = lattice.position_m[row, state]
    while lattice.parent[row, state] >= 0:
        start, stop = lattice.path_bounds[row, state, 0], lattice.path_bounds[row, state, 1]
        state = lattice.parent[row, state]
        row -= 1
        if start >= 0:
            for index in range(stop - 1, start - 1, -1):
                route.append(path_buffer[index])  # noqa: PERF401 (faster than `extend` in numba)
            route.append(lattice.segment[row, state])
    start_m = lattice.position_m[row, state]
    # If an endpoint is exactly on a node, drop the segment of which no length is travelled.
    if len(route) > 1 and start_m >= graph.lengths_m[route[-1]] - 1e-6:
        route.pop()
        start_m = 0.0
    route.reverse()
    if len(route) > 1 and end_m <= 1e-6:
        route.pop()
        end_m = graph.lengths_m[route[-1]]
    if len(route) == 1:
        end_m = max(start_m, end_m)
    return route, start_m, end_m
