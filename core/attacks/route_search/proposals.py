"""Sample legal routes from per-segment and per-endpoint probabilities."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trajleak.core.attacks.route_search.endpoint_candidates import EndpointCandidates
from trajleak.core.attacks.route_search.scorer import SegmentProbabilities
from trajleak.core.roads.astar import SearchWorkspace, allocate_workspace
from trajleak.core.roads.network import GraphArrays
from trajleak.core.roads.paths import route_through_node_rows
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.jit import compiled
from trajleak.core.utils.ragged import counts_to_offsets
from trajleak.core.utils.typing import Floats, Ints

#: Endpoint pairs and detours evaluated for each route.
_ENDPOINT_SAMPLE_COUNT = 3
_DETOUR_SAMPLE_COUNT = 3
#: Sigma of the log-normal noise that multiplies the segment costs of each route.
_COST_NOISE_SIGMA = 0.5
#: Only segments with a higher probability are tried as detours.
_MIN_DETOUR_PROBABILITY = 0.2


@dataclass(frozen=True, eq=False)
class RouteProposals:
    """`route_count` routes for each of `n` trips, in row-major order.

    Attributes
    ----------
    endpoint_indices
        ``(n, route_count, 2)`` indices into `EndpointCandidates` of each start and end.
    expected_f1
        ``(n, route_count)`` expected F1 over segments, under the segment probabilities.
    """

    routes: Routes
    endpoint_indices: Ints
    expected_f1: Floats


class _F1Context(NamedTuple):
    """One trip's inputs to `_compute_expected_f1`.

    Attributes
    ----------
    visit_stamps
        ``(segment_count + 1,)`` workspace. The last entry counts evaluations, and entry ``s`` is
        the number of the last evaluation whose route contained segment ``s``.
    """

    segment_probabilities: Floats
    expected_segment_count: float
    visit_stamps: Ints


class RouteSampler:
    """Samples `route_count` routes per trip.

    All trips use the same random numbers, so a trip's routes do not depend on its batch.
    """

    def __init__(self, endpoint_candidates: EndpointCandidates, route_count: int) -> None:
        self._endpoint_candidates = endpoint_candidates
        roads = endpoint_candidates.roads
        rng = np.random.default_rng(0)
        cost_multipliers = rng.lognormal(0, _COST_NOISE_SIGMA, (route_count, roads.n_segments))
        # The first route uses the unperturbed costs.
        cost_multipliers[0] = 1.0
        self._cost_multipliers = cost_multipliers.astype(np.float32)
        endpoint_draw_count = 2 * _ENDPOINT_SAMPLE_COUNT
        uniform_samples = rng.random((route_count, endpoint_draw_count + _DETOUR_SAMPLE_COUNT))
        self._endpoint_uniforms = uniform_samples[:, :endpoint_draw_count].reshape(
            route_count, _ENDPOINT_SAMPLE_COUNT, 2
        )
        self._detour_uniforms = uniform_samples[:, endpoint_draw_count:]
        # A path exists between any first segment that enters the largest strongly connected
        # component and any last segment that leaves it.
        enters_component = roads.largest_component_mask[roads.heads]
        leaves_component = roads.largest_component_mask[roads.tails]
        self._detour_mask = enters_component & leaves_component
        segment_masks = np.stack([enters_component, leaves_component])
        self._endpoint_mask = segment_masks[:, endpoint_candidates.segments]

    def sample_routes(self, probabilities: SegmentProbabilities) -> RouteProposals:
        """Sample routes for each row of `probabilities`."""
        candidates = self._endpoint_candidates
        graph = candidates.roads.graph
        workspace = allocate_workspace(graph)
        segment_rows = []
        endpoint_rows = []
        f1_rows = []
        for segment_probabilities, endpoint_probabilities in zip(*probabilities, strict=True):
            endpoint_pairs = self._sample_endpoint_pairs(endpoint_probabilities)
            is_probable = segment_probabilities > _MIN_DETOUR_PROBABILITY
            costs = 0.01 - np.log(segment_probabilities + np.float32(1e-7))
            trip_routes, pair_indices, expected_f1 = _sample_trip_routes(
                graph,
                workspace,
                segment_probabilities=segment_probabilities,
                costs=costs * self._cost_multipliers,
                endpoint_segments=candidates.segments[endpoint_pairs],
                detour_segments=np.flatnonzero(is_probable & self._detour_mask),
                detour_uniforms=self._detour_uniforms,
            )
            segment_rows += trip_routes
            endpoint_rows.append(endpoint_pairs[np.arange(len(pair_indices)), pair_indices])
            f1_rows.append(expected_f1)
        endpoint_indices = np.array(endpoint_rows)
        offsets = counts_to_offsets([len(segments) for segments in segment_rows])
        start_m = candidates.positions_m[endpoint_indices[..., 0].ravel()]
        end_m = candidates.positions_m[endpoint_indices[..., 1].ravel()]
        routes = Routes(np.concatenate(segment_rows), offsets, start_m, end_m)
        return RouteProposals(routes, endpoint_indices, np.array(f1_rows))

    def _sample_endpoint_pairs(self, probabilities: Floats) -> Ints:
        """Sample ``(route_count, 3, 2)`` candidate indices from ``(2, candidate_count)`` rows."""
        weights = np.where(self._endpoint_mask, probabilities + 1e-12, 0)
        start_cdf, end_cdf = weights.cumsum(axis=1, dtype=np.float64)
        starts = np.searchsorted(start_cdf, self._endpoint_uniforms[..., 0] * start_cdf[-1])
        ends = np.searchsorted(end_cdf, self._endpoint_uniforms[..., 1] * end_cdf[-1])
        return np.stack([starts, ends], axis=2)


@compiled
def _route_through_segments(
    graph: GraphArrays, workspace: SearchWorkspace, costs: Floats, waypoints: Ints
) -> Ints:
    """Return the minimum-cost route that traverses the segments `waypoints` in order."""
    nodes = np.column_stack((graph.tails[waypoints], graph.heads[waypoints])).ravel()[1:-1]
    offsets = np.array([0, len(nodes)])
    inner_segments = route_through_node_rows(graph, workspace, costs, 0.0, nodes, offsets)[0]
    return np.concatenate((waypoints[:1], inner_segments, waypoints[-1:]))


@compiled
def _compute_expected_f1(route: Ints, context: _F1Context) -> float:
    """Return the expected segment F1 of `route`, and stamp its segments in `context`.

    A repeated segment adds to the route's length, but not to the overlap.
    """
    stamps = context.visit_stamps
    stamps[-1] += 1
    expected_overlap = 0.0
    for segment in route:
        if stamps[segment] < stamps[-1]:
            expected_overlap += context.segment_probabilities[segment]
            stamps[segment] = stamps[-1]
    return 2 * expected_overlap / (len(route) + context.expected_segment_count)


@compiled
def _select_best_route(
    graph: GraphArrays,
    workspace: SearchWorkspace,
    costs: Floats,
    waypoint_rows: Ints,
    context: _F1Context,
) -> tuple[int, Ints, float]:
    """Route each of `waypoint_rows`. Return the index, route and expected F1 of the best."""
    routes = [_route_through_segments(graph, workspace, costs, row) for row in waypoint_rows]
    expected_f1 = np.array([_compute_expected_f1(route, context) for route in routes])
    best_index = int(expected_f1.argmax())
    return best_index, routes[best_index], expected_f1[best_index]


@compiled
def _enumerate_insertions(waypoints: Ints, segment: int) -> Ints:
    """Return a row for each insertion of `segment` between the first and last of `waypoints`."""
    rows = np.full((len(waypoints) - 1, len(waypoints) + 1), segment)
    for index in range(1, len(waypoints)):
        rows[index - 1, :index] = waypoints[:index]
        rows[index - 1, index + 1 :] = waypoints[index:]
    return rows


@compiled
def _sample_trip_routes(
    graph: GraphArrays,
    workspace: SearchWorkspace,
    segment_probabilities: Floats,
    costs: Floats,
    endpoint_segments: Ints,
    detour_segments: Ints,
    detour_uniforms: Floats,
) -> tuple[list[Ints], Ints, Floats]:
    """Build one trip's routes: select the best endpoint pair, then add detours that raise the F1.

    `costs` has shape ``(route_count, segment_count)``, `endpoint_segments` has shape
    ``(route_count, pair_count, 2)``, and `detour_uniforms` has shape ``(route_count, k)``.
    Returns the routes, the index of each one's endpoint pair, and each one's expected F1.
    """
    stamps = np.zeros(len(segment_probabilities) + 1, np.int64)
    context = _F1Context(segment_probabilities, float(segment_probabilities.sum()), stamps)
    routes = []
    pair_indices = np.empty(len(costs), np.int64)
    expected_f1 = np.empty(len(costs))
    for index in range(len(costs)):
        pair_indices[index], route, expected_f1[index] = _select_best_route(
            graph, workspace, costs[index], endpoint_segments[index], context
        )
        waypoints = endpoint_segments[index, pair_indices[index]]
        for uniform in detour_uniforms[index]:
            # Called to stamp the segments of the current route.
            _compute_expected_f1(route, context)
            unvisited = detour_segments[stamps[detour_segments] < stamps[-1]]
            if len(unvisited) == 0:
                break
            cdf = np.cumsum(segment_probabilities[unvisited] ** 3)
            segment = unvisited[np.searchsorted(cdf, uniform * cdf[-1])]
            insertions = _enumerate_insertions(waypoints, segment)
            best_index, detour_route, detour_f1 = _select_best_route(
                graph, workspace, costs[index], insertions, context
            )
            if detour_f1 > expected_f1[index]:
                waypoints = insertions[best_index]
                route = detour_route
                expected_f1[index] = detour_f1
        routes.append(route)
    return routes, pair_indices, expected_f1
