"""`release_points`: release as many of each trip's points as an exposure cap allows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from trajleak.app.api import defaults
from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.inputs import (
    LogCallback,
    RoadsLike,
    TripsLike,
    list_input_paths,
    log_to_stderr,
    parse_roads,
    parse_trips,
    read_repaired_trips,
)
from trajleak.app.api.read_options import ReadKeywords, build_read_options
from trajleak.app.api.results import Description, Result
from trajleak.core.io.outputs import OutputKind, validate_output
from trajleak.core.roads.inputs import get_road_path, load_road_input
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
lazy from trajleak.core.defences.point_release import PointRelease, build_point_release
lazy from trajleak.core.exposure.gp import DEFAULT_KERNELS
lazy from trajleak.core.exposure.strategies import Policy
lazy from trajleak.core.exposure.utility import MAX_FRESH_AGE_S
lazy from trajleak.core.trips.timestamps import ASSUMED_SPEED_MPS
lazy from trajleak.core.trips.tripfile import format_count

#: The strategies that can exceed the cap, and why.
_CAP_EXCEEDED_MESSAGES = {
    "paper": "The paper's rule caps the GP alone. Another attacker passes the cap",
    "causal": "The cap held at each release. It was passed later",
}


@dataclass(frozen=True, eq=False, repr=False)
class ReleasedPoints(Result):
    """A release of GPS points. Only what `save` writes may be published.

    Attributes
    ----------
    private_details
        The selected points and their rates, under the original ids.
    input_paths
        The files that `save` must not replace.
    """

    private_details: PointRelease
    input_paths: tuple[Path, ...]

    def describe(self) -> Description:
        """Return how much was released, and what was withheld."""
        release = self.private_details
        released_count = release.points.lines.counts.sum()
        total = format_count(release.point_count, "point")
        return Description(f"Released {released_count:,} of {total}", _list_notes(release))

    @validate_arguments
    def save(self, path: PathLike) -> None:
        """Write a GeoJSON file and, unless ids are kept, the private id mapping beside it."""
        validate_output(Path(path), OutputKind.RELEASED_POINTS, *self.input_paths)
        self.private_details.save(Path(path))


def _list_notes(release: PointRelease) -> list[str]:
    policy = release.policy
    point_counts = release.points.lines.counts
    unit = "trip" if release.pseudonyms is None else "journey"
    total = format_count(len(point_counts), unit)
    notes = [
        f"On average they expose {release.rates.mean():.0%} of a {unit}, and "
        f"{release.usefulness.mean():.0%} of its time has a released point at most "
        f"{MAX_FRESH_AGE_S:.0f} s old."
    ]
    if len(point_counts) > release.trip_count:
        notes.append(f"Split {format_count(release.trip_count, 'trip')} into {total}.")
    empty_count = (point_counts == 0).sum()
    if empty_count:
        notes.append(f"Nothing could be released of {empty_count:,} of the {total}.")
    if policy.endpoint_margin_m:
        notes.append(
            "Withheld a fixed zone around each start, end and long stop, reaching at least "
            f"{policy.endpoint_margin_m:g} m from it."
        )
    else:
        notes.append("With `ends=0`, the points can show where trips start and end.")
    if release.extra_point_count:
        notes.append(
            f"No streets cover {release.needs_roads.sum():,} of the {total}, so the cap was held "
            "against an attacker who knows the path. Streets that cover them (`roads`) would "
            f"allow up to about {release.extra_point_count:,} more points."
        )
    exceeded_count = (release.worst_rates > policy.max_rate).sum()
    if exceeded_count:
        notes.append(
            f"{_CAP_EXCEEDED_MESSAGES[policy.strategy]} on {exceeded_count:,} of the {total}, "
            f"reaching {release.worst_rates.max():.0%}. Each worst_rate says how far."
        )
    if release.pseudonyms is not None and np.isfinite(release.points.times_s).any():
        notes.append(_describe_time_shift(release))
    return notes


def _describe_time_shift(release: PointRelease) -> str:
    lines = release.points.lines
    first_times_s = release.points.times_s[lines.offsets[:-1][lines.counts > 0]]
    timed_count = int(np.isfinite(first_times_s).sum())
    if timed_count >= release.min_period_size:
        return "Moved each journey's times to the start of a period that it shares."
    return (
        "Moved each journey's times to the start of one period. It has only "
        f"{format_count(timed_count, 'journey')}, not the {release.min_period_size:,} that hide "
        "each other, so a log of start times and durations may still identify them."
    )


@validate_arguments
def release_points(
    trips: TripsLike,
    *,
    max_rate: float = defaults.RELEASE_MAX_RATE,
    strategy: defaults.StrategyName = defaults.RELEASE_STRATEGY,
    roads: RoadsLike | None = None,
    ends: float = defaults.ENDPOINT_MARGIN_M,
    kernel: defaults.KernelName = defaults.KERNEL,
    seed: int = defaults.SEED,
    keep_ids: bool = False,
    out: PathLike | None = None,
    progress: ProgressCallback = ignore_progress,
    log: LogCallback = log_to_stderr,
    **read_keywords: Unpack[ReadKeywords],
) -> ReleasedPoints:
    """Select the points of each trip that can be published under a cap on its exposure.

    Parameters
    ----------
    trips
        A path, a DataFrame or a GeoDataFrame. `read_keywords` name its unusual columns.
    max_rate
        The cap on each trip's exposure rate, from 0 to 1.
    strategy
        How points are selected. `Policy` describes each strategy.
    roads
        A path, an OSMnx graph or a GeoDataFrame. Without roads, fewer points fit under the cap.
    ends
        The minimum distance in metres from a released point to a start or an end.
    kernel
        The kernel of the attacker's Gaussian process.
    seed
        The seed of the random strategy. Pseudonyms never depend on it.
    keep_ids
        Keep each trip's id, order, exact times and rate. Any of these can identify a person.
    out
        A GeoJSON file to write, which is checked before any work.
    """
    policy = Policy(max_rate, strategy, ends)
    trip_source = parse_trips(trips)
    road_input = None if roads is None else parse_roads(roads)
    input_paths = list_input_paths(trip_source, get_road_path(road_input))
    if out is not None:
        validate_output(Path(out), OutputKind.RELEASED_POINTS, *input_paths)
    trip_file = read_repaired_trips(trip_source, build_read_options(read_keywords), log)
    release = build_point_release(
        trip_file,
        policy,
        None if road_input is None else load_road_input(road_input, trip_file.lonlat, log),
        kernel=DEFAULT_KERNELS[kernel],
        keep_ids=keep_ids,
        seed=seed,
        progress=progress,
    )
    if trip_file.occupancy is not None:
        log("Each change in the occupancy column ended a journey.")
    if np.isnan(trip_file.times_s).any():
        log(f"Trips without times were taken as drives at {ASSUMED_SPEED_MPS:g} m/s.")
    result = ReleasedPoints(release, input_paths)
    if out is not None:
        result.save(out)
    return result
