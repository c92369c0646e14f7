"""Repairs that keep one trip for each id. Each appends a message to `TripFile.repairs`."""

from dataclasses import replace

import numpy as np

from trajleak.core.geometry.projection import mark_null_island_points
from trajleak.core.trips.collection import DEFAULT_INTERVAL_S
from trajleak.core.trips.tripfile import TripFile, format_count
from trajleak.core.utils.ragged import (
    compute_indices_within_rows,
    mark_run_starts,
    offsets_to_row_indices,
)
from trajleak.core.utils.typing import Bools, Floats, Ints

EARTH_RADIUS_M = 6_371_009.0
#: A step is a jump if it exceeds both this speed and this distance, which is far above GPS noise.
MIN_JUMP_SPEED_MPS = 200 / 3.6
MIN_JUMP_DISTANCE_M = 200.0
_MAX_SPIKE_POINTS = 3
#: The interval assumed between points that have no times, when testing for a jump.
_UNTIMED_INTERVAL_S = 60.0
#: Trips without times are downsampled to about the distance that a car covers in 15 s.
UNTIMED_SPACING_M = 100.0


def mend(trip_file: TripFile) -> TripFile:
    """Drop points at (0, 0), points with duplicate times, and spikes.

    Porto's format has no recorded time per point from which to compute a speed. Its trips keep
    their spikes, as in the papers that use it.
    """
    if trip_file.has_fixed_interval:
        return drop_null_island(trip_file)
    return drop_spikes(drop_repeated_times(drop_null_island(trip_file)))


def drop_null_island(trip_file: TripFile) -> TripFile:
    """Drop the points at exactly (0, 0)."""
    return _drop_points(
        trip_file, mark_null_island_points(trip_file.lonlat), "at (0, 0), which means no GPS fix"
    )


def drop_repeated_times(trip_file: TripFile) -> TripFile:
    """Keep only the first of a trip's points at each time.

    If most points of a trip move without the time changing, as when a spreadsheet has truncated
    the seconds, its points are kept and its times are set to NaN instead.
    """
    is_duplicate = np.diff(trip_file.times_s, prepend=np.nan) == 0
    is_duplicate[trip_file.offsets[:-1][trip_file.counts > 0]] = False
    if not is_duplicate.any():
        return trip_file
    trip_indices = offsets_to_row_indices(trip_file.offsets)
    has_moved = compute_step_lengths_m(trip_file) > 0
    moved_counts = np.bincount(trip_indices[is_duplicate & has_moved], minlength=len(trip_file))
    has_coarse_times = moved_counts > trip_file.counts / 2
    if has_coarse_times.any():
        times_s = np.where(has_coarse_times[trip_indices], np.nan, trip_file.times_s)
        trip_file = replace(trip_file, timestamps_s=times_s, has_fixed_interval=False)
        trip_file = trip_file.add_repair_message(
            f"Ignored the times of {format_count(int(has_coarse_times.sum()), 'trip')} in which "
            "most points share a time with the one before."
        )
    is_dropped = is_duplicate & ~has_coarse_times[trip_indices]
    return _drop_points(trip_file, is_dropped, "with a duplicate time")


def drop_spikes(trip_file: TripFile) -> TripFile:
    """Drop each run of at most `_MAX_SPIKE_POINTS` points between a jump and a jump back.

    A trip's first or last point is dropped if its step is a jump and the adjacent step is not.
    """
    steps_m = compute_step_lengths_m(trip_file)
    is_jump = mark_jumps(steps_m, np.diff(trip_file.times_s, prepend=np.nan))
    jump_indices = np.flatnonzero(is_jump)
    trip_indices = np.searchsorted(trip_file.offsets, jump_indices, side="right") - 1
    is_pair = (np.diff(trip_indices) == 0) & (np.diff(jump_indices) <= _MAX_SPIKE_POINTS)
    starts = jump_indices[:-1][is_pair]
    stops = jump_indices[1:][is_pair]
    bypass_m = compute_haversine_m(trip_file.lonlat, starts - 1, stops)
    jumps_back = bypass_m < np.minimum(steps_m[starts], steps_m[stops]) / 2
    is_spike = np.zeros(len(is_jump), dtype=bool)
    for start, stop in zip(starts[jumps_back], stops[jumps_back], strict=True):
        # The valid points between two spikes also lie between two jumps.
        is_spike[start:stop] = not is_spike[start - 1]

    has_two_steps = trip_file.counts >= 3
    first = trip_file.offsets[:-1][has_two_steps]
    last = trip_file.offsets[1:][has_two_steps] - 1
    is_spike[first] = is_jump[first + 1] & ~is_jump[first + 2] & ~is_spike[first + 1]
    is_spike[last] = is_jump[last] & ~is_jump[last - 1] & ~is_spike[last - 1]
    return _drop_points(trip_file, is_spike, "in spikes, off the trip at over 200 km/h")


def mark_jumps(steps_m: Floats, intervals_s: Floats) -> Bools:
    """Mark the steps that exceed both jump thresholds. `intervals_s` may contain NaN."""
    intervals_s = np.nan_to_num(intervals_s, nan=_UNTIMED_INTERVAL_S)
    return steps_m > np.maximum(MIN_JUMP_SPEED_MPS * intervals_s, MIN_JUMP_DISTANCE_M)


def downsample_trips(trip_file: TripFile) -> TripFile:
    """Downsample each dense trip to a point about every 15 s, or every 100 m if it has no times.

    A trip is dense if over 75% of its steps are at most half that spacing. Both endpoints are kept.
    A sparse trip is not interpolated, since a straight line between its points leaves the roads.
    """
    if trip_file.has_fixed_interval:
        return trip_file
    trip_indices = offsets_to_row_indices(trip_file.offsets)
    is_untimed = np.isnan(trip_file.times_s)
    # The size of each point's step from the previous one, in units of the target spacing.
    steps = np.diff(trip_file.times_s, prepend=0) / DEFAULT_INTERVAL_S
    if is_untimed.any():
        steps[is_untimed] = compute_step_lengths_m(trip_file)[is_untimed] / UNTIMED_SPACING_M
    steps[compute_indices_within_rows(trip_file.offsets) == 0] = 0
    short_step_counts = np.bincount(trip_indices[steps <= 0.5], minlength=len(trip_file)) - 1
    is_dense = short_step_counts > 0.75 * (trip_file.counts - 1)
    cumulative_steps = np.cumsum(steps)
    bin_indices = np.floor(
        cumulative_steps - cumulative_steps[trip_file.offsets[trip_indices]] + 1e-4
    ).astype(np.int64)
    keep = mark_run_starts(bin_indices, trip_file.offsets) | ~is_dense[trip_indices]
    keep[trip_file.offsets[1:][is_dense] - 1] = True
    for mask, spacing in ((~is_untimed, "15 s"), (is_untimed, "100 m, having no times")):
        is_dropped = mask & ~keep
        if is_dropped.any():
            trip_count = len(np.unique(trip_indices[is_dropped]))
            trip_file = trip_file.add_repair_message(
                f"Resampled {format_count(trip_count, 'dense trip')} to a point about every "
                f"{spacing}, leaving out {format_count(int(is_dropped.sum()), 'point')}."
            )
    return trip_file if keep.all() else trip_file.filter_points(keep)


def compute_haversine_m(lonlat: Floats, rows: Ints | slice, other_rows: Ints | slice) -> Floats:
    """Return the great-circle distances from ``lonlat[rows]`` to ``lonlat[other_rows]``."""
    lon, lat = np.radians(lonlat[rows].T)
    other_lon, other_lat = np.radians(lonlat[other_rows].T)
    haversine = np.sin((other_lat - lat) / 2) ** 2
    haversine += np.cos(lat) * np.cos(other_lat) * np.sin((other_lon - lon) / 2) ** 2
    return 2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(haversine.clip(max=1)))


def compute_step_lengths_m(trip_file: TripFile) -> Floats:
    """Return each point's distance from the one before it, and 0 where a trip starts."""
    steps_m = np.zeros(len(trip_file.lonlat))
    steps_m[1:] = compute_haversine_m(trip_file.lonlat, slice(None, -1), slice(1, None))
    steps_m[trip_file.offsets[:-1][trip_file.counts > 0]] = 0
    return steps_m


def _drop_points(trip_file: TripFile, is_dropped: Bools, reason: str) -> TripFile:
    if not is_dropped.any():
        return trip_file
    return trip_file.filter_points(~is_dropped).add_repair_message(
        f"Left out {format_count(int(is_dropped.sum()), 'point')} {reason}."
    )
