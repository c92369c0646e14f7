"""Compare simulated trips with real ones on the same road network."""

import time

import numpy as np
from inputs import load_benchmark_inputs

from trajleak.core.roads.matching import Matcher
from trajleak.core.roads.network import Roads
from trajleak.core.roads.paths import route_through_nodes
from trajleak.core.trips.cleaning import filter_usable_trips
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.demand import fit_demand, generate_synthetic_demand
from trajleak.core.trips.simulation import simulate
from trajleak.core.utils.ragged import compute_indices_within_rows

TRIP_COUNT = 4000


def print_statistics(name: str, roads: Roads, trips: Trips) -> None:
    """Print the 10th, 50th and 90th percentiles of each property of the usable trips."""
    trips = filter_usable_trips(trips, roads)[0]
    routes = Matcher(roads).match(trips.lines)
    matched = routes.take(routes.is_nonempty)
    endpoint_nodes = [
        roads.tails[matched.segments[matched.offsets[:-1]]],
        roads.heads[matched.segments[matched.offsets[1:] - 1]],
    ]
    shortest = route_through_nodes(
        roads, np.column_stack(endpoint_nodes).ravel(), 2 * np.arange(len(matched) + 1)
    )
    route_lengths_m = np.add.reduceat(
        roads.shapes.lengths_m[matched.segments], matched.offsets[:-1]
    )
    durations_s = (trips.lines.counts - 1) * trips.compute_interval_s()
    steps_m = trips.lines.step_lengths_m[compute_indices_within_rows(trips.lines.offsets) > 0]
    properties = (
        trips.lines.lengths_m / 1000,
        route_lengths_m / np.maximum(shortest.to_polylines(roads).lengths_m, 1),
        durations_s / 60,
        3.6 * trips.lines.lengths_m / durations_s,
    )
    cells = [
        " / ".join(f"{quantile:.3g}" for quantile in np.quantile(values, [0.1, 0.5, 0.9]))
        for values in properties
    ]
    print(f"| {name} | {' | '.join(cells)} | {np.mean(steps_m < 15):.0%} |")


if __name__ == "__main__":
    roads, real_trips = load_benchmark_inputs(__doc__)
    rng = np.random.default_rng(0)
    print("| Trips | Length, km | Detour | Minutes | Speed, km/h | Standing |")
    print_statistics("Real", roads, real_trips)
    for label, demand in {
        "Simulated, habits observed": fit_demand(
            roads, real_trips, Matcher(roads).match(real_trips.lines)
        ),
        "Simulated, habits invented": generate_synthetic_demand(roads, rng),
    }.items():
        print_statistics(label, roads, simulate(roads, demand, TRIP_COUNT, rng)[0])
    start_s = time.perf_counter()
    simulate(roads, demand, 10 * TRIP_COUNT, rng)
    print(f"{10 * TRIP_COUNT / (time.perf_counter() - start_s):,.0f} trips a second")
