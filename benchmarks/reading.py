"""Time and peak memory of reading large trip files, of refusals, and of a build on a large network.

Most files are made by repeating the trips of ``--trips``, a file in Porto's format, under new ids.
Each case runs in its own process. Peak memory needs Linux or macOS, and is never reported as less
than this script's own, which is about 0.3 GB.
"""

import argparse
import gzip
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import measure_process

from trajleak.core.trips.reading import read_trips

PORTO_TRIP_COUNT = 1_710_670
#: San Francisco's cabspotting set has 11.2 million points.
CAB_COUNT = 536
POINTS_PER_CAB = 20_900
GRID_SIDE = 159
_CLI_PROGRAM = "from trajleak.app.cli.main import run; run()"
_IMPORTS = """import sys
from trajleak.core.trips.options import ReadOptions, SamplingOptions
from trajleak.core.trips.reading import read_trips"""
_SAMPLE_PROGRAM = f"""{_IMPORTS}
file = read_trips(sys.argv[1], sample=SamplingOptions(50_000))
print(len(file), file.source_summary.n_points)"""
_CABS_PROGRAM = f"""{_IMPORTS}
file = read_trips(sys.argv[1], ReadOptions(lat="1", lon="2", occupancy="3", time="4"))
print(len(file), len(file.lonlat))"""


def print_cost(title: str, program: str, *arguments: object) -> None:
    """Run the Python code `program`, and print its cost and its last line of output."""
    cost = measure_process(sys.executable, "-c", program, *arguments)
    times = f"{cost.wall_time_s:.1f} s, {cost.cpu_time_s:.1f} s of CPU"
    print(f"{title}: {times}, {cost.peak_memory_gb:.2f} GB\n    {cost.last_line[:200]}", flush=True)


def measure_porto(trips_path: Path, directory: Path) -> None:
    """Read as many trips as all of Porto, with a trip on each row."""
    table = pa.Table.from_pandas(pd.read_csv(trips_path, dtype=str))
    path = directory / "train.csv"
    with pyarrow.csv.CSVWriter(path, table.schema) as writer:
        for start in range(0, PORTO_TRIP_COUNT, len(table)):
            ids = pa.array(10**18 + start + np.arange(len(table))).cast(table["TRIP_ID"].type)
            writer.write_table(table.set_column(0, "TRIP_ID", ids)[: PORTO_TRIP_COUNT - start])
    size_gb = path.stat().st_size / 1e9
    print_cost(f"inspect, {size_gb:.2f} GB of polylines", _CLI_PROGRAM, "inspect", path)
    print_cost("50,000 of them", _SAMPLE_PROGRAM, path)


def measure_points(trips_path: Path, directory: Path) -> None:
    """Sample from two million trips, with a point on each row."""
    file = read_trips(trips_path)
    path = directory / "points.csv"
    trip_indices = np.arange(len(file)).repeat(file.counts)
    columns = {"time": file.times_s.astype(int), "lon": file.lonlat[:, 0], "lat": file.lonlat[:, 1]}
    schema = pa.table({"trip_id": trip_indices} | columns).schema
    with pyarrow.csv.CSVWriter(path, schema) as writer:
        for start in range(0, 2_000_000, len(file)):
            writer.write_table(pa.table({"trip_id": start + trip_indices} | columns))
    size_gb = path.stat().st_size / 1e9
    print_cost(f"50,000 trips of {size_gb:.2f} GB of points", _SAMPLE_PROGRAM, path)


def measure_cabs(_trips_path: Path, directory: Path) -> None:
    """Read random walks in cabspotting's layout: a headerless file per cab, newest row first."""
    rng = np.random.default_rng(0)
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
    for cab_index in range(CAB_COUNT):
        offsets = rng.normal(0, 2e-4, (2, POINTS_PER_CAB)).cumsum(axis=1)
        columns = {
            "lat": (37.75 + offsets[0]).round(5),
            "lon": (-122.4 + offsets[1]).round(5),
            "occupied": np.arange(POINTS_PER_CAB) // 12 % 2,
            "time": 1_213_084_687 - rng.integers(30, 90, POINTS_PER_CAB).cumsum(),
        }
        pyarrow.csv.write_csv(pa.table(columns), directory / f"new_{cab_index}.txt", options)
    print_cost(f"{CAB_COUNT} cabs", _CABS_PROGRAM, directory)


def measure_refusals(_trips_path: Path, directory: Path) -> None:
    """Read files that exceed each limit."""
    rows = b"a,1,1.5,2.5\n" * 10**6
    small_path = directory / "small.csv"
    small_path.write_bytes(b"trip_id,time,lon,lat\n" + rows[:120])
    with (directory / "huge.csv").open("wb") as file:
        file.truncate(9 * 10**9)
    for name, block_count in (("unpacked", 900), ("points", 200)):
        packed = gzip.compress(small_path.read_bytes()) + gzip.compress(rows) * block_count
        (directory / f"{name}.csv.gz").write_bytes(packed)
    for name in ("huge.csv", "unpacked.csv.gz", "points.csv.gz"):
        print_cost(f"refusing {name}", _CLI_PROGRAM, "inspect", directory / name)
    roads_path = directory / "huge.graphml"
    roads_path.write_bytes(b"<graphml><graph>" + b'<edge source="1" target="2"/>\n' * 2 * 10**6)
    flags = ("--trips", small_path, "--roads", roads_path, "--out", directory / "routes.geojson")
    print_cost("refusing huge.graphml", _CLI_PROGRAM, "match", *flags)


def measure_network(_trips_path: Path, directory: Path) -> None:
    """Build a tiny study on a grid of 100,488 segments of about 100 m."""
    graph = nx.MultiDiGraph(nx.grid_2d_graph(GRID_SIDE, GRID_SIDE), crs="epsg:4326")
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, (GRID_SIDE, GRID_SIDE, 2))
    for (column, row), node in graph.nodes.items():
        x, y = (column, row) + jitter[column, row]
        node |= {"x": float(10 + 0.0014 * x), "y": float(50 + 0.0009 * y)}
    roads_path = directory / "grid.graphml"
    nx.write_graphml(nx.convert_node_labels_to_integers(graph), roads_path)
    build = ("build", "--simulate", 2000, "--roads", roads_path, "--preset", "tiny")
    build_arguments = (_CLI_PROGRAM, *build, "--out", directory / "study")
    size = f"{graph.number_of_edges():,} segments"
    print_cost(f"every model on {size}", *build_arguments, "--methods", "ara1")
    flags = ("--models", "t2vec", "--methods", "ara2,mlc,eia,route-search,few-shot")
    print_cost(f"every other attack on {size}", *build_arguments, *flags)


CASES: dict[str, Callable[[Path, Path], None]] = {
    "porto": measure_porto,
    "points": measure_points,
    "cabs": measure_cabs,
    "refusals": measure_refusals,
    "network": measure_network,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trips", type=Path, required=True)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    for case_name in arguments.cases:
        with tempfile.TemporaryDirectory() as scratch_directory:
            CASES[case_name](arguments.trips, Path(scratch_directory))
