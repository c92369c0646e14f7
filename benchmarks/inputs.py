"""The trips and streets that the benchmarks share."""

import argparse
from pathlib import Path

from trajleak.core.roads.network import Roads
from trajleak.core.roads.reading import read_roads
from trajleak.core.trips.cleaning import filter_usable_trips
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.reading import read_trips
from trajleak.core.trips.splitting import split_by_trip


def load_benchmark_inputs(description: str | None) -> tuple[Roads, Trips]:
    """Read ``--trips`` and ``--roads``. Return the streets and the usable training trips."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--trips", type=Path, required=True)
    parser.add_argument("--roads", type=Path, required=True)
    arguments = parser.parse_args()
    roads = read_roads(arguments.roads)
    trips = read_trips(arguments.trips).project_trips(roads.projection)
    usable_trips, _ = filter_usable_trips(trips, roads)
    return roads, usable_trips.take(split_by_trip(usable_trips, seed=0).training)
