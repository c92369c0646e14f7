"""Segmentation of GPS logs into trips, at recording gaps and long stops."""

from dataclasses import replace

import numpy as np

from trajleak.core.trips.cleaning import TripFilterThresholds
from trajleak.core.trips.collection import DEFAULT_INTERVAL_S, compute_median_interval_s
from trajleak.core.trips.ids import deduplicate_ids
from trajleak.core.trips.repairs import compute_haversine_m, downsample_trips, mend
from trajleak.core.trips.tripfile import TripFile, format_count
from trajleak.core.utils.ragged import (
    compute_indices_within_rows,
    counts_to_offsets,
    offsets_to_row_indices,
)
from trajleak.core.utils.typing import Bools, Floats, Ints

#: A stop lasts at least `MIN_STOP_DURATION_S` within `STOP_RADIUS_M`.
MIN_STOP_DURATION_S = 300.0
STOP_RADIUS_M = 100.0
#: A gap is longer than both `MIN_STOP_DURATION_S` and this many median intervals.
_MIN_GAP_INTERVALS = 5
_POINTS_PER_CHUNK = 2**16


def for_study(trip_file: TripFile) -> TripFile:
    """Preprocess `trip_file` with `mend`, `split_at_stops_and_gaps` and `downsample_trips`.

    A file in Porto's format is not split or downsampled. The result's `repairs` reports each
    change, and any remaining jumps, sparse sampling and trips with fewer than two points.
    """
    if trip_file.has_fixed_interval:
        trip_file = mend(trip_file)
        trip_count = _count_trips_with_jumps(trip_file)
        if trip_count:
            trip_file = trip_file.add_repair_message(
                f"Found {format_count(trip_count, 'trip')} with a spike or a jump of over 1 km, "
                "which a study leaves out. Trips in Porto's format are not repaired or split."
            )
    else:
        trip_file = downsample_trips(split_at_stops_and_gaps(mend(trip_file)))
        interval_s = compute_median_interval_s(trip_file.times_s, trip_file.offsets)
        if interval_s >= 2 * DEFAULT_INTERVAL_S:
            trip_file = trip_file.add_repair_message(
                f"Points are about {interval_s:,.0f} s apart. None was added between them, since "
                "straight lines would leave the streets; the limits on usable trips scale instead."
            )
    for point_count, description in ((0, "no point"), (1, "only one point")):
        trip_count = int((trip_file.counts == point_count).sum())
        if trip_count:
            trip_file = trip_file.add_repair_message(
                f"Found {format_count(trip_count, 'trip')} with {description}, "
                "which a study leaves out."
            )
    return trip_file


def _count_trips_with_jumps(trip_file: TripFile) -> int:
    """Count the trips with a step longer than `max_jump_m`, in chunks to limit memory use."""
    max_jump_m = TripFilterThresholds().max_jump_m
    trips_with_jumps = set()
    for start in range(0, len(trip_file.lonlat), _POINTS_PER_CHUNK):
        lonlat = trip_file.lonlat[start : start + _POINTS_PER_CHUNK + 1]
        steps_m = compute_haversine_m(lonlat, slice(None, -1), slice(1, None))
        jump_indices = start + 1 + np.flatnonzero(steps_m > max_jump_m)
        trip_indices = np.searchsorted(trip_file.offsets, jump_indices, side="right") - 1
        is_within_trip = trip_file.offsets[trip_indices] != jump_indices
        trips_with_jumps.update(trip_indices[is_within_trip].tolist())
    return len(trips_with_jumps)


def mark_gaps_and_stops(
    lonlat: Floats, times_s: Floats, offsets: Ints
) -> tuple[Bools, Bools, float]:
    """Find the interruptions in the trips that `offsets` delimit.

    Returns
    -------
    follows_gap, is_stopped
        ``(n_points,)`` masks of the points reached after a gap, and of those reached during a stop.
    min_gap_s
        The duration above which an interval is a gap.
    """
    has_previous = compute_indices_within_rows(offsets) > 0
    intervals_s = np.where(has_previous, np.nan_to_num(np.diff(times_s, prepend=0)), 0)
    min_gap_s = max(
        MIN_STOP_DURATION_S, _MIN_GAP_INTERVALS * compute_median_interval_s(times_s, offsets)
    )
    follows_gap = intervals_s > min_gap_s
    is_stopped = _detect_stops(lonlat, intervals_s, follows_gap | ~has_previous)
    return follows_gap, is_stopped, min_gap_s


def split_at_stops_and_gaps(trip_file: TripFile) -> TripFile:
    """Split trips at gaps and long stops, and name the parts ``id:1``, ``id:2``, and so on.

    A stop's first point ends one part and its last starts the next. Those between are dropped.
    """
    follows_gap, is_stopped, min_gap_s = mark_gaps_and_stops(
        trip_file.lonlat, trip_file.times_s, trip_file.offsets
    )
    follows_split = follows_gap | is_stopped
    if not follows_split.any():
        return trip_file
    starts_part = follows_split | (compute_indices_within_rows(trip_file.offsets) == 0)
    ends_part = np.append(starts_part[1:], True)
    precedes_split = np.append(follows_split[1:], False)
    # A point that a split leaves alone in its part is dropped.
    is_isolated = starts_part & ends_part & (follows_split | precedes_split)
    split_trip_count = len(np.unique(offsets_to_row_indices(trip_file.offsets)[follows_split]))
    trip_file = _split_at_indices(trip_file.filter_points(~is_isolated), starts_part[~is_isolated])

    gap_count = int(follows_gap.sum())
    stop_count = int((is_stopped[1:] & ~is_stopped[:-1]).sum())
    causes = []
    if gap_count:
        causes.append(f"{format_count(gap_count, 'gap')} of over {min_gap_s / 60:.0f} minutes")
    if stop_count:
        stop_minutes = MIN_STOP_DURATION_S / 60
        causes.append(f"{format_count(stop_count, 'stop')} of {stop_minutes:.0f} minutes or more")
    message = f"Split {format_count(split_trip_count, 'trip')} at {' and '.join(causes)}"
    if is_isolated.any():
        message += f", leaving out {format_count(int(is_isolated.sum()), 'idle point')}"
    return trip_file.add_repair_message(
        f"{message}. That makes {format_count(len(trip_file), 'trip')} in all."
    )


def _detect_stops(lonlat: Floats, intervals_s: Floats, starts_part: Bools) -> Bools:
    """Mark the points reached during a stop. No stop crosses a point marked in `starts_part`."""
    point_count = len(lonlat)
    elapsed_s = np.cumsum(intervals_s)
    part_indices = np.cumsum(starts_part)
    starts = np.arange(point_count)
    # Testing intermediate times too distinguishes a stop from a loop that returns to its start.
    for fraction in (0.25, 0.5, 0.75, 1):
        ends = np.searchsorted(elapsed_s, elapsed_s[starts] + fraction * MIN_STOP_DURATION_S)
        is_in_bounds = ends < point_count
        starts, ends = starts[is_in_bounds], ends[is_in_bounds]
        is_near = compute_haversine_m(lonlat, starts, ends) < STOP_RADIUS_M
        is_stationary = is_near & (part_indices[starts] == part_indices[ends])
        starts, ends = starts[is_stationary], ends[is_stationary]
    # The running difference is the number of stationary windows that contain each point.
    start_counts = np.bincount(starts + 1, minlength=point_count + 1)
    end_counts = np.bincount(ends + 1, minlength=point_count + 1)
    return np.cumsum(start_counts - end_counts)[:-1] > 0


def _split_at_indices(trip_file: TripFile, starts_part: Bools) -> TripFile:
    """Start a trip at each point marked in `starts_part`. An empty trip is kept unchanged."""
    part_counts = np.bincount(
        offsets_to_row_indices(trip_file.offsets)[starts_part], minlength=len(trip_file)
    ).clip(1)
    part_offsets = counts_to_offsets(part_counts)
    parent_indices = offsets_to_row_indices(part_offsets)
    starts = trip_file.offsets[parent_indices]
    starts[trip_file.counts[parent_indices] > 0] = np.flatnonzero(starts_part)
    part_labels = np.char.add(
        ":", (compute_indices_within_rows(part_offsets) + 1).astype(str)
    ).astype(object)
    suffixes = np.where(part_counts[parent_indices] > 1, part_labels, "")
    return replace(
        trip_file,
        ids=deduplicate_ids(trip_file.ids[parent_indices] + suffixes, []),
        offsets=np.append(starts, len(starts_part)),
        source_indices=trip_file.source_indices[parent_indices],
        person_ids=None if trip_file.person_ids is None else trip_file.person_ids[parent_indices],
    )
