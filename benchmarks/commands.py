"""Time the file commands on 2,000 trips and on ten times as many. Needs a Unix system."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import benchmark_command

from trajleak.core.geometry.projection import Projection
from trajleak.core.study.study import Study
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import offsets_to_row_indices

TRIP_COUNT = 2000


def write_sample(trips: Trips, projection: Projection, trip_count: int, path: Path) -> None:
    """Write `trip_count` trips with a point in each row, repeating them if there are too few."""
    sample = trips.take(np.arange(trip_count) % len(trips))
    lon, lat = projection.to_degrees(sample.lines.xy).T
    columns = {
        "trip_id": offsets_to_row_indices(sample.lines.offsets),
        "timestamp": sample.times_s,
        "lon": lon,
        "lat": lat,
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def list_commands(
    study_directory: Path, trips_path: Path, roads_path: Path | None
) -> dict[str, list[object]]:
    """Return each command's arguments, in an order in which `embed` precedes its readers."""
    directory = trips_path.parent
    embeddings_path = directory / "embeddings.parquet"
    encoder = ["--study", study_directory, "--model", "t2vec"]
    trips = ["--trips", trips_path]
    embeddings = ["--embeddings", embeddings_path]
    method = ["--method", "route-search-offline"]
    noise = ["--defence", "noise", "--strength", 1]
    commands: dict[str, list[object]] = {
        "inspect": [trips_path],
        "embed": [*encoder, *trips, "--out", embeddings_path],
        "attack": [*encoder, *method, *embeddings, "--out", directory / "attack.geojson"],
        "protect": [*noise, *embeddings, "--out", directory / "protected.parquet"],
        "expose": [*trips, "--out", directory / "points.geojson"],
    }
    if roads_path is not None:
        commands["match"] = [*trips, "--roads", roads_path, "--out", directory / "match.geojson"]
    return commands


def benchmark_commands(study_directory: Path, roads_path: Path | None) -> None:
    """Print each command's time at both sizes. `match` is timed only if `roads_path` is given."""
    print("--help:", benchmark_command("--help"))
    print("evaluate:", benchmark_command("evaluate", "--study", study_directory))
    study = Study(study_directory)
    for trip_count in (TRIP_COUNT, 10 * TRIP_COUNT):
        with tempfile.TemporaryDirectory() as directory:
            trips_path = Path(directory, "trips.csv")
            write_sample(study.training.trips, study.roads.projection, trip_count, trips_path)
            for name, arguments in list_commands(study_directory, trips_path, roads_path).items():
                timing = benchmark_command(name, *arguments)
                print(f"{name}, {trip_count:,} trips: {timing}", flush=True)
    for node_count in (100, 1000):
        timing = benchmark_command("route", "--nodes", node_count)
        print(f"route, {node_count:,} nodes: {timing}", flush=True)
