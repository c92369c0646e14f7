# /// script
# requires-python = "==3.12.*"
# dependencies = ["fastmm==0.3.2"]
# ///
"""Run fastmm for `matching.py`. Overwrites a JSON file of roads and trips with the results."""

import json
import sys
import time
from pathlib import Path

import fastmm

#: Candidates, search radius and GPS error: the example in fastmm's README, then wider and leaner.
SETTINGS = ((8, 50, 50), (8, 150, 15), (4, 50, 15))


def get_matched_points(result: fastmm.MatchResult) -> list[tuple[float, float]]:
    """Concatenate the points of the successfully matched subtrajectories."""
    return [
        (point.x, point.y)
        for part in result.subtrajectories
        if part.error_code == fastmm.MatchErrorCode.SUCCESS
        for segment in part.segments
        for edge in segment.edges
        for point in edge.points
    ]


def main(path: Path) -> None:
    """Time only fastmm's `match` calls, leaving out conversions to and from its types."""
    job = json.loads(path.read_bytes())
    runs = []
    start_s = time.perf_counter()
    network = fastmm.Network()
    for edge_id, (tail, head, xy) in enumerate(job["edges"]):
        network.add_edge(edge_id, source=tail, target=head, geom=list(map(tuple, xy)))
    network.finalize()
    matcher = fastmm.FastMapMatch(
        network,
        fastmm.TransitionMode.SHORTEST,
        max_distance_between_candidates=1500.0,
        cache_dir=path.parent,
    )
    setup_s = time.perf_counter() - start_s
    trips = [fastmm.Trajectory.from_xy_tuples(list(map(tuple, xy))) for xy in job["trips"]]
    for candidate_count, radius_m, error_m in SETTINGS:
        options = {
            "max_candidates": candidate_count,
            "candidate_search_radius": radius_m,
            "gps_error": error_m,
        }
        start_s = time.perf_counter()
        results = [matcher.match(trip, reverse_tolerance=20, **options) for trip in trips]
        match_s = time.perf_counter() - start_s
        name = f"fastmm {candidate_count}, {radius_m} m, {error_m} m"
        is_connected = [len(result.subtrajectories) == 1 for result in results]
        runs.append((name, setup_s, match_s, list(map(get_matched_points, results)), is_connected))
    path.write_text(json.dumps(runs), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
