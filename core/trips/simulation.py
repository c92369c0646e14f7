"""Simulation of GPS trips on any road network.

The constants are set so that lengths, detours and speeds resemble Porto's taxi trips;
``benchmarks/simulator.py`` prints the comparison.
"""

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.roads.paths import route_through_nodes
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.demand import DemandModel
from trajleak.core.utils.jit import map_chunks_in_threads
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.ragged import (
    compute_indices_within_rows,
    counts_to_offsets,
    offsets_to_row_indices,
)
from trajleak.core.utils.typing import Floats, Ints

SIMULATED_ID_PREFIX = "simulated-"
#: The log-normal sigma of the noise on each segment's route-choice cost.
_COST_NOISE_SIGMA = 0.6
#: The log-normal sigma of the speed noise, applied once per trip and once per segment.
_SPEED_NOISE_SIGMA = 0.25
_WAYPOINT_PROBABILITY = 0.25
_STOP_PROBABILITY = 0.08
_MEAN_STOP_S = 40.0
_MEAN_BOARDING_S = 40.0
_GPS_NOISE_M = 4.0
#: Measured speeds include slowing down for stops, which the simulator adds separately.
_SPEED_MULTIPLIER = 1.2
#: The number of trips that share one sample of the cost noise.
_TRIPS_PER_COST_SAMPLE = 50
#: The number of candidates from which each destination and each waypoint is selected.
_CANDIDATE_COUNT = 12
_TRIPS_PER_CHUNK = 2000


def simulate(
    roads: Roads,
    demand: DemandModel,
    trip_count: int,
    rng: np.random.Generator,
    progress: ProgressCallback = ignore_progress,
) -> tuple[Trips, Routes]:
    """Sample `trip_count` GPS trips from `demand`, and return them with their true routes."""
    if roads.largest_component_mask.sum() < 2:
        raise InputError(
            "Trips cannot be simulated on `roads`: no two junctions are reachable from each other."
        )
    seed = int(rng.integers(2**63))

    def simulate_chunk(rows: Ints) -> tuple[Trips, Routes]:
        chunk_rng = np.random.default_rng([seed, *rows[:1]])
        routes = sample_routes(roads, demand, len(rows), chunk_rng)
        lines, times_s = sample_gps_points(
            roads, routes, demand.departure_times_s, demand.interval_s, chunk_rng
        )
        ids = np.array([f"{SIMULATED_ID_PREFIX}{row + 1}" for row in rows], dtype=object)
        return Trips(ids, lines, times_s), routes

    chunks = map_chunks_in_threads(
        simulate_chunk, trip_count, _TRIPS_PER_CHUNK, "Simulating trips", progress
    )
    trips, routes = zip(*chunks, strict=True)
    return Trips.concatenate(trips), Routes.concatenate(routes)


def _sample_waypoints(
    roads: Roads, demand: DemandModel, trip_count: int, rng: np.random.Generator
) -> Ints:
    """Return ``(trip_count, 3)`` nodes: the origin, a waypoint (or the origin), the destination."""

    def sample_nodes(weights: Floats, *shape: int) -> Ints:
        return rng.choice(roads.n_nodes, shape, p=weights / weights.sum())

    def compute_distances_m(nodes: Ints, candidates: Ints) -> Floats:
        return np.linalg.norm(roads.node_xy[candidates] - roads.node_xy[nodes, None], axis=-1)

    rows = np.arange(trip_count)
    origins = sample_nodes(demand.origin_weights, trip_count)

    # The destination is the candidate whose distance is closest to a sampled trip distance.
    candidates = sample_nodes(demand.destination_weights, trip_count, _CANDIDATE_COUNT)
    target_distances_m = rng.choice(demand.od_distances_m, (trip_count, 1))
    errors_m = np.abs(compute_distances_m(origins, candidates) - target_distances_m)
    errors_m[candidates == origins[:, None]] = np.inf
    destinations = candidates[rows, errors_m.argmin(axis=1)]
    uniform_weights = roads.largest_component_mask.astype(float)
    while (is_origin := destinations == origins).any():
        destinations[is_origin] = sample_nodes(uniform_weights, is_origin.sum())

    # The waypoint is the candidate with the shortest detour.
    candidates = sample_nodes(demand.destination_weights, trip_count, _CANDIDATE_COUNT)
    lengths_m = compute_distances_m(origins, candidates)
    lengths_m += compute_distances_m(destinations, candidates)
    waypoints = candidates[rows, lengths_m.argmin(axis=1)]
    has_waypoint = rng.random(trip_count) < _WAYPOINT_PROBABILITY
    return np.column_stack([origins, np.where(has_waypoint, waypoints, origins), destinations])


def sample_routes(
    roads: Roads, demand: DemandModel, trip_count: int, rng: np.random.Generator
) -> Routes:
    """Sample `trip_count` routes from `demand`."""
    # A low quantile, not the minimum, makes A* much faster, and its routes only near-optimal.
    costs_per_m = demand.segment_costs_s / np.maximum(roads.shapes.lengths_m, 1.0)
    min_cost_per_m = float(np.quantile(costs_per_m, 0.03))
    parts = []
    waypoints = _sample_waypoints(roads, demand, trip_count, rng)
    for group in np.split(
        waypoints, range(_TRIPS_PER_COST_SAMPLE, trip_count, _TRIPS_PER_COST_SAMPLE)
    ):
        costs = demand.segment_costs_s * rng.lognormal(0, _COST_NOISE_SIGMA, roads.n_segments)
        offsets = 3 * np.arange(len(group) + 1)
        parts.append(
            route_through_nodes(
                roads, group.ravel(), offsets, costs=costs, min_cost_per_m=min_cost_per_m
            )
        )
    routes = Routes.concatenate(parts)
    # A trip starts and ends part of the way along a segment, in the half next to the sampled node.
    first_lengths_m = roads.shapes.lengths_m[routes.segments[routes.offsets[:-1]]]
    start_m = first_lengths_m * rng.uniform(0, 0.5, trip_count)
    end_m = routes.end_m * rng.uniform(0.5, 1, trip_count)
    return Routes(routes.segments, routes.offsets, start_m, end_m)


def sample_gps_points(
    roads: Roads,
    routes: Routes,
    departure_times_s: Floats,
    interval_s: float,
    rng: np.random.Generator,
) -> tuple[Polylines, Floats]:
    """Simulate driving `routes`, with random stops, and sample a noisy point every `interval_s`.

    Returns the points and their times. Each trip's departure is sampled from `departure_times_s`.
    """
    trip_count = len(routes)
    # A leg is one traversal of a segment.
    leg_count = len(routes.segments)
    first_legs = routes.offsets[:-1]
    entry_m, exit_m = routes.compute_segment_spans_m(roads)
    speeds_mps = _SPEED_MULTIPLIER * roads.free_flow_mps[routes.segments]
    speeds_mps *= rng.lognormal(0, _SPEED_NOISE_SIGMA, trip_count)[routes.row_indices]
    speeds_mps *= rng.lognormal(0, _SPEED_NOISE_SIGMA, leg_count)
    waits_s = rng.exponential(_MEAN_STOP_S, leg_count)
    waits_s[rng.random(leg_count) >= _STOP_PROBABILITY] = 0
    waits_s[first_legs] = rng.exponential(_MEAN_BOARDING_S, trip_count)

    # All trips share one time axis, so that one `searchsorted` finds the leg of every point.
    leg_starts_s = np.concatenate([[0], np.cumsum(waits_s + (exit_m - entry_m) / speeds_mps)])
    durations_s = np.diff(leg_starts_s[routes.offsets])
    offsets = counts_to_offsets(np.ceil(durations_s / interval_s).astype(np.int64) + 1)
    rows = offsets_to_row_indices(offsets)
    elapsed_s = compute_indices_within_rows(offsets) * interval_s
    sample_times_s = leg_starts_s[first_legs][rows] + elapsed_s
    next_legs = np.searchsorted(leg_starts_s, sample_times_s, side="right")
    legs = np.minimum(next_legs, routes.offsets[1:][rows]) - 1

    moving_s = (sample_times_s - leg_starts_s[legs] - waits_s[legs]).clip(0)
    along_m = np.minimum(entry_m[legs] + moving_s * speeds_mps[legs], exit_m[legs])
    xy = roads.shapes.interpolate(routes.segments[legs], along_m)
    xy += rng.normal(0, _GPS_NOISE_M, xy.shape)
    times_s = rng.choice(departure_times_s, trip_count)[rows] + elapsed_s
    return Polylines(xy, offsets), times_s
