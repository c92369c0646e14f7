"""Time an audit of embeddings that trajleak did not make: 16 points of each trip, rotated.

Beyond the file's own number of trips, the rest are slightly shifted copies. Those suit a timing,
but not a risk figure. Unknown flags are passed to `trajleak audit`.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from timing import benchmark_command

from trajleak.core.evaluation.metrics import RISK_METRICS
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.reading import read_trips
from trajleak.core.trips.tripfile import TripFile
from trajleak.core.utils.ragged import split_index_batches
from trajleak.core.utils.typing import Floats, Ints

POINT_COUNT = 16
COPY_SHIFT_DEGREES = 1e-6


def format_porto_rows(trip_numbers: Ints, trip_file: TripFile, lonlat: Floats) -> list[str]:
    """Return a CSV line in Porto's format for each trip, with `lonlat` as its points."""
    assert trip_file.person_ids is not None
    start_times_s = trip_file.times_s[trip_file.offsets[:-1]]
    lines = []
    for row, points in enumerate(np.split(lonlat, trip_file.offsets[1:-1])):
        polyline = json.dumps(points.tolist(), separators=(",", ":"))
        person_id = trip_file.person_ids[row]
        lines.append(f'{trip_numbers[row]},{person_id},{start_times_s[row]:.0f},"{polyline}"\n')
    return lines


def resample_coordinates(coordinates: Floats, offsets: Ints) -> Floats:
    """Return ``(trip_count, 2 * POINT_COUNT)`` coordinates, evenly spaced by point index."""
    positions = np.linspace(offsets[:-1], offsets[1:] - 1, POINT_COUNT, axis=1)
    point_indices = np.arange(len(coordinates))
    return np.hstack([np.interp(positions, point_indices, axis) for axis in coordinates.T])


def write_inputs(
    trip_file: TripFile, directory: Path, *, trip_count: int, dim: int, is_noise: bool
) -> None:
    """Write ``trips.csv`` and ``vectors.parquet`` in `directory`, each with `trip_count` rows."""
    rng = np.random.default_rng(0)
    nonempty_rows = np.flatnonzero(trip_file.counts)
    rotation = np.linalg.qr(rng.normal(size=(dim, 2 * POINT_COUNT))).Q.T
    schema = pa.schema({"trip_id": pa.string(), "embedding": pa.list_(pa.float32(), dim)})
    with (
        (directory / "trips.csv").open("w", encoding="utf-8") as trips_stream,
        pq.ParquetWriter(directory / "vectors.parquet", schema) as embeddings_writer,
    ):
        trips_stream.write("TRIP_ID,TAXI_ID,TIMESTAMP,POLYLINE\n")
        batches = split_index_batches(trip_count, len(nonempty_rows))
        for copy_index, trip_numbers in enumerate(batches):
            batch = trip_file.take(nonempty_rows[: len(trip_numbers)])
            lonlat = (batch.lonlat + copy_index * COPY_SHIFT_DEGREES).round(6)
            trips_stream.writelines(format_porto_rows(trip_numbers, batch, lonlat))
            if is_noise:
                embeddings = rng.normal(size=(len(batch), dim))
            else:
                coordinates = resample_coordinates(lonlat - trip_file.lonlat[0], batch.offsets)
                embeddings = 20 * coordinates @ rotation
            column = pa.FixedSizeListArray.from_arrays(embeddings.astype(np.float32).ravel(), dim)
            table = pa.table([trip_numbers.astype(str), column], schema=schema)
            embeddings_writer.write_table(table)


def main() -> None:
    """Print the audit's wall time, peak memory and figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trips", type=Path, required=True)
    parser.add_argument("--roads", type=Path, required=True)
    parser.add_argument("--n", type=int, default=20_000, help="The number of trips.")
    parser.add_argument("--dim", type=int, default=128)
    parser.add_argument("--noise", action="store_true", help="Audit pure noise instead.")
    options, audit_flags = parser.parse_known_args()
    trip_file = read_trips(options.trips, ReadOptions(person="TAXI_ID"))
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        write_inputs(
            trip_file, directory, trip_count=options.n, dim=options.dim, is_noise=options.noise
        )
        arguments = ["--trips", directory / "trips.csv", "--roads", options.roads]
        arguments += ["--embeddings", directory / "vectors.parquet"]
        arguments += ["--out", directory / "report.html"]
        cost = benchmark_command("audit", *arguments, *audit_flags)
        summary = json.loads((directory / "report.json").read_bytes())
    print(f"{options.n:,} trips at d = {options.dim}: {cost}. {summary['verdict']}.")
    for recipient in summary["recipients"]:
        figures = {name: recipient[name] for name in (*RISK_METRICS, "leak") if name in recipient}
        print(" ", recipient["kind"], figures)
    print("  blind", summary["blind"], "people", summary["people"])


if __name__ == "__main__":
    main()
