"""Time the map matcher against fastmm, and measure each one's distance to the GPS points."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from inputs import load_benchmark_inputs
from timing import time_call

from trajleak.core.evaluation.geometry import compute_point_to_polyline_m, compute_polyline_metrics
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.matching import Matcher
from trajleak.core.roads.network import Roads
from trajleak.core.utils.typing import Bools

TRIP_COUNT = 3000


class MatcherResult(NamedTuple):
    """One matcher's times and routes. `is_connected` marks the routes that are in one piece."""

    name: str
    setup_s: float
    match_s: float
    routes: Polylines
    is_connected: Bools


def format_accuracy(trips: Polylines, routes: Polylines) -> str:
    """Format the mean point-to-route distance, Hausdorff distance and length ratio."""
    distances_m = np.concatenate(
        [compute_point_to_polyline_m(trips[row], routes[row]) for row in range(len(trips))]
    )
    hausdorff_m = compute_polyline_metrics(trips, routes)["hd_m"].mean()
    length_ratio = np.mean(routes.lengths_m / trips.lengths_m)
    return f"{distances_m.mean():.1f} / {hausdorff_m:.0f} / {length_ratio:.2f}"


def run_trajleak(roads: Roads, lines: Polylines) -> Iterator[MatcherResult]:
    """Time trajleak on one core, then on all."""
    Matcher(roads).match(lines.take([0]))
    matcher, setup_s = time_call(Matcher, roads)
    start_s = time.perf_counter()
    # A call with a single chunk of trips uses a single thread.
    for rows in np.array_split(np.arange(len(lines)), len(lines) // 400 + 1):
        matcher.match(lines.take(rows))
    one_core_s = time.perf_counter() - start_s
    routes, all_cores_s = time_call(matcher.match, lines)
    polylines = routes.to_polylines(roads)
    yield MatcherResult("trajleak, one core", setup_s, one_core_s, polylines, routes.is_nonempty)
    yield MatcherResult("trajleak, all cores", setup_s, all_cores_s, polylines, routes.is_nonempty)


def run_fastmm(roads: Roads, lines: Polylines) -> Iterator[MatcherResult]:
    """Run `fastmm_peer.py` through uv, which finds it a Python that fastmm is built for."""
    edges = zip(roads.tails.tolist(), roads.heads.tolist(), strict=True)
    job = {
        "edges": [
            (tail, head, roads.shapes[index].tolist()) for index, (tail, head) in enumerate(edges)
        ],
        "trips": [lines[index].tolist() for index in range(len(lines))],
    }
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory) / "job.json"
        path.write_text(json.dumps(job), encoding="utf-8")
        subprocess.run(["uv", "run", Path(__file__).with_name("fastmm_peer.py"), path], check=True)
        for name, setup_s, match_s, routes, is_connected in json.loads(path.read_bytes()):
            yield MatcherResult(
                name, setup_s, match_s, Polylines.from_arrays(routes), np.array(is_connected)
            )


if __name__ == "__main__":
    roads, all_trips = load_benchmark_inputs(__doc__)
    sample = all_trips.lines.take(np.arange(len(all_trips))[-TRIP_COUNT:])
    runs = [*run_trajleak(roads, sample), *run_fastmm(roads, sample)]
    is_matched = np.all([run.routes.counts > 0 for run in runs], axis=0)
    subsets = (is_matched, is_matched & np.all([run.is_connected for run in runs], axis=0))
    print(
        "| Matcher | Set-up, s | Trips/s | In one piece",
        *(f"{subset.sum()} trips" for subset in subsets),
        sep=" | ",
    )
    for run in runs:
        cells = [format_accuracy(sample.take(rows), run.routes.take(rows)) for rows in subsets]
        trips_per_s = len(sample) / run.match_s
        print(
            f"| {run.name} | {run.setup_s:.1f} | {trips_per_s:,.0f}",
            f"{run.is_connected.mean():.0%}",
            *cells,
            sep=" | ",
        )
