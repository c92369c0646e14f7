"""Travel demand models: distributions of origins, destinations, departures and route choice."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.collection import DEFAULT_INTERVAL_S, Trips
from trajleak.core.utils.typing import Floats

#: Porto's straight-line trip distances are close to log-normal with this median and sigma.
_MEDIAN_OD_DISTANCE_M = 2250.0
_OD_DISTANCE_SIGMA = 0.6
_SYNTHETIC_SAMPLE_SIZE = 4096
#: The radius within which nodes are counted to estimate the local density.
_DENSITY_RADIUS_M = 500.0
#: The weight spread uniformly over all nodes, relative to that of the observed endpoints.
_UNIFORM_WEIGHT = 0.15
#: The first Monday of 2024, in epoch seconds.
_REFERENCE_MONDAY_S = 1_704_067_200.0
_SECONDS_PER_WEEK = 7 * 86_400.0


@dataclass(frozen=True, eq=False)
class DemandModel:
    """The distributions from which the simulator samples trips.

    Attributes
    ----------
    origin_weights, destination_weights
        ``(n_nodes,)`` weights of starting and ending at each junction.
    od_distances_m, departure_times_s
        Samples of straight-line trip distances and of departure times.
    segment_costs_s
        ``(n_segments,)`` route-choice costs, in seconds.
    interval_s
        The time between GPS points.
    """

    origin_weights: Floats
    destination_weights: Floats
    od_distances_m: Floats
    departure_times_s: Floats
    segment_costs_s: Floats
    interval_s: float


def generate_synthetic_demand(roads: Roads, rng: np.random.Generator) -> DemandModel:
    """Generate demand for any network: proportional to node density, plus random hotspots.

    As with Porto's taxis, origins (ranks, stations) are more concentrated than destinations.
    """
    tree = KDTree(roads.node_xy)
    neighbour_counts = tree.query_ball_point(roads.node_xy, _DENSITY_RADIUS_M, return_length=True)
    density = np.where(roads.largest_component_mask, neighbour_counts, 0)
    base_weights = density / density.sum()

    def sample_weights(hotspot_count: int, hotspot_fraction: float) -> Floats:
        hotspots = rng.choice(roads.n_nodes, hotspot_count, p=base_weights)
        zipf_weights = 1 / np.arange(3, hotspot_count + 3)
        popularity = np.bincount(hotspots, zipf_weights, minlength=roads.n_nodes)
        hotspot_weights = hotspot_fraction * popularity / popularity.sum()
        return hotspot_weights + (1 - hotspot_fraction) * base_weights

    origin_weights = sample_weights(hotspot_count=60, hotspot_fraction=0.6)
    destination_weights = sample_weights(hotspot_count=120, hotspot_fraction=0.4)
    distance_factors = rng.lognormal(0, _OD_DISTANCE_SIGMA, _SYNTHETIC_SAMPLE_SIZE)
    times_of_week_s = rng.uniform(0, _SECONDS_PER_WEEK, _SYNTHETIC_SAMPLE_SIZE).round()
    return DemandModel(
        origin_weights=origin_weights,
        destination_weights=destination_weights,
        od_distances_m=_MEDIAN_OD_DISTANCE_M * distance_factors,
        departure_times_s=_REFERENCE_MONDAY_S + times_of_week_s,
        segment_costs_s=roads.travel_times_s,
        interval_s=DEFAULT_INTERVAL_S,
    )


def fit_demand(roads: Roads, trips: Trips, routes: Routes) -> DemandModel:
    """Fit demand to `trips` and their matched `routes`, smoothed so that any road can be used."""
    tree = KDTree(roads.node_xy)

    def fit_weights(endpoint_xy: Floats) -> Floats:
        _, nearest_nodes = tree.query(endpoint_xy)
        counts = np.bincount(nearest_nodes, minlength=roads.n_nodes)
        pseudocount = _UNIFORM_WEIGHT * len(endpoint_xy) / roads.n_nodes
        return np.where(roads.largest_component_mask, counts + pseudocount, 0.0)

    route_segment_pairs = np.unique(np.column_stack([routes.row_indices, routes.segments]), axis=0)
    route_counts = np.bincount(route_segment_pairs[:, 1], minlength=roads.n_segments)
    # A segment that more routes use has a lower cost.
    cost_factors = (0.2 + route_counts / route_counts.mean()) ** -0.2
    return DemandModel(
        origin_weights=fit_weights(trips.lines.start_xy),
        destination_weights=fit_weights(trips.lines.end_xy),
        od_distances_m=np.hypot(*(trips.lines.end_xy - trips.lines.start_xy).T),
        departure_times_s=get_departure_times_s(trips),
        segment_costs_s=roads.travel_times_s * cost_factors,
        interval_s=trips.compute_interval_s(),
    )


def get_departure_times_s(trips: Trips) -> Floats:
    """Return each trip's first timestamp. NaN is kept, so that simulated trips lack times too."""
    return trips.times_s[trips.lines.offsets[:-1]]
