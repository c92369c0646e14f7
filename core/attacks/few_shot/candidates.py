"""The simulated candidate routes that the `few-shot` attack ranks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from trajleak.core.attacks.base import AuxiliaryDataset
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.demand import fit_demand
from trajleak.core.trips.simulation import sample_routes
from trajleak.core.utils.typing import Bools, Floats, Ints

RESAMPLED_POINT_COUNT = 12
#: Bandwidth of the kernel that spreads each known endpoint's probability over nearby nodes.
_ENDPOINT_BANDWIDTH_M = 400.0
#: Each route gives itself and trimmed variants, which are much cheaper than new routes.
_VARIANTS_PER_ROUTE = 3
_MAX_TRIM_FRACTION = 0.3


@dataclass(frozen=True, eq=False)
class CandidateRouteSet:
    """`n` candidate routes whose endpoints are near those of the auxiliary trips.

    Attributes
    ----------
    route_indices, spans_m
        Candidate ``i`` is the interval ``spans_m[i]`` of route ``route_indices[i]`` of `routes`.
    resampled_xy
        ``(n, RESAMPLED_POINT_COUNT, 2)`` evenly spaced points of each candidate, in metres.
    source_trip_indices
        ``(2, n)`` auxiliary trips near whose start, and near whose end, each candidate was drawn.
    """

    roads: Roads
    routes: Routes
    route_indices: Ints
    spans_m: Floats
    resampled_xy: Floats
    source_trip_indices: Ints

    @staticmethod
    def from_simulation(
        roads: Roads, pairs: AuxiliaryDataset, route_count: int, rng: np.random.Generator
    ) -> CandidateRouteSet:
        """Simulate `route_count` routes, each of which gives three candidates."""
        origin_cdfs = _compute_cumulative_node_weights(roads, pairs.trips.lines.start_xy)
        destination_cdfs = _compute_cumulative_node_weights(roads, pairs.trips.lines.end_xy)
        demand = replace(
            fit_demand(roads, pairs.trips, pairs.routes),
            origin_weights=origin_cdfs[:, -1],
            destination_weights=destination_cdfs[:, -1],
            segment_costs_s=roads.travel_times_s,
        )
        routes = sample_routes(roads, demand, route_count, rng)
        origins = roads.tails[routes.segments[routes.offsets[:-1]]]
        destinations = roads.heads[routes.segments[routes.offsets[1:] - 1]]
        origin_sources = _sample_column_indices(origin_cdfs[origins], rng)
        destination_sources = _sample_column_indices(destination_cdfs[destinations], rng)

        lines = routes.to_polylines(roads)
        route_indices = np.tile(np.arange(route_count), _VARIANTS_PER_ROUTE)
        # Negative draws are clipped, so that some variants keep their start or their end.
        trim_fractions = _MAX_TRIM_FRACTION * rng.uniform(-0.4, 1, (len(route_indices), 2)).clip(0)
        trim_fractions[:route_count] = 0
        span_fractions = np.column_stack([trim_fractions[:, 0], 1 - trim_fractions[:, 1]])
        spans_m = span_fractions * lines.lengths_m[route_indices, None]
        return CandidateRouteSet(
            roads=roads,
            routes=routes,
            route_indices=route_indices,
            spans_m=spans_m,
            resampled_xy=_resample_spans(lines, route_indices, spans_m),
            source_trip_indices=np.stack([origin_sources, destination_sources])[:, route_indices],
        )

    def extract_routes(self, candidate_indices: Ints) -> Routes:
        """Return the candidates at `candidate_indices`, clipped to their spans."""
        routes = self.routes.take(self.route_indices[candidate_indices])
        return routes.clip_to_span(self.roads, self.spans_m[candidate_indices])

    def mask_by_source_trips(self, trip_indices: Ints) -> Bools:
        """Return a mask of the candidates whose two source trips are both in `trip_indices`."""
        return np.isin(self.source_trip_indices, trip_indices).all(axis=0)


def _compute_cumulative_node_weights(roads: Roads, endpoints_xy: Floats) -> Floats:
    """Return ``(node_count, trip_count)`` node weights, accumulated over the trips.

    Each endpoint distributes a total weight of 1 over the nodes of the largest component.
    """
    distances_m = cdist(roads.node_xy, endpoints_xy)
    kernel = 1 / (1 + (distances_m / _ENDPOINT_BANDWIDTH_M) ** 2) ** 2
    kernel[~roads.largest_component_mask] = 0
    return (kernel / kernel.sum(axis=0)).cumsum(axis=1)


def _sample_column_indices(cumulative_weights: Floats, rng: np.random.Generator) -> Ints:
    """Sample one column per row, by inverting each row's unnormalised CDF."""
    thresholds = rng.random((len(cumulative_weights), 1)) * cumulative_weights[:, -1:]
    return (cumulative_weights < thresholds).sum(axis=1)


def _resample_spans(lines: Polylines, line_indices: Ints, spans_m: Floats) -> Floats:
    """Return ``(n, RESAMPLED_POINT_COUNT, 2)`` evenly spaced points of each interval of a line."""
    positions_m = np.linspace(spans_m[:, 0], spans_m[:, 1], RESAMPLED_POINT_COUNT, axis=1)
    xy = lines.interpolate(line_indices.repeat(RESAMPLED_POINT_COUNT), positions_m.ravel())
    return xy.reshape(-1, RESAMPLED_POINT_COUNT, 2)
