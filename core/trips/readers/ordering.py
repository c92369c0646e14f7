"""Converting points in a file's order to trips: sampling, grouping and sorting."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from trajleak.core.trips.ids import mark_points_in_bbox, sample_by_id_hash
from trajleak.core.trips.options import SamplingOptions
from trajleak.core.trips.readers.accumulators import ParsedPoints
from trajleak.core.trips.repairs import compute_haversine_m
from trajleak.core.trips.timestamps import ASSUMED_SPEED_MPS
from trajleak.core.trips.tripfile import SourceSummary, TripFile, compute_bounds, format_count
from trajleak.core.utils.ragged import counts_to_offsets, offsets_to_row_indices, take_rows
from trajleak.core.utils.typing import Bools, Floats, Ints

#: Whole trips are sorted about this many points at a time, which bounds the temporary memory.
_SORT_CHUNK_POINTS = 1 << 15


def group_and_sort_points(parsed: ParsedPoints, sample: SamplingOptions | None) -> TripFile:
    """Return the trips, or a sample of them, each with its points together and in time order.

    The arrays of `parsed` are reused, and may be modified.
    """
    trip_count = len(parsed.ids)
    summary = SourceSummary(parsed.ids, len(parsed.lonlat), compute_bounds(parsed.lonlat))
    trip_indices = np.arange(trip_count) if sample is None else _sample_trips(parsed, sample)
    points: Ints | slice = slice(None)
    run_trips = parsed.run_trip_indices
    if len(trip_indices) < trip_count or (run_trips[1:] < run_trips[:-1]).any():
        runs = np.flatnonzero(np.isin(run_trips, trip_indices, kind="table"))
        runs = runs[np.argsort(run_trips[runs], kind="stable")]
        points = take_rows(counts_to_offsets(parsed.run_lengths), runs)[0]
    counts = np.zeros(trip_count, dtype=parsed.run_lengths.dtype)
    np.add.at(counts, run_trips, parsed.run_lengths)
    file = TripFile(
        ids=parsed.ids[trip_indices],
        lonlat=parsed.lonlat[points],
        offsets=counts_to_offsets(counts[trip_indices]),
        timestamps_s=parsed.timestamps_s[trip_indices if parsed.has_fixed_interval else points],
        has_fixed_interval=parsed.has_fixed_interval,
        source_indices=trip_indices,
        person_ids=None if parsed.person_ids is None else parsed.person_ids[trip_indices],
        source_summary=summary,
        repairs=parsed.repairs,
        occupancy=None if parsed.occupancy is None else parsed.occupancy[points],
        column_usage=parsed.column_usage,
    )
    if not file.has_fixed_interval:
        sequence = None if parsed.sequence_numbers is None else parsed.sequence_numbers[points]
        is_dropped = _resolve_partial_times(file)
        if is_dropped.any():
            file = file.filter_points(~is_dropped)
            sequence = None if sequence is None else sequence[~is_dropped]
        _sort_points(file, sequence)
    return replace(file, repairs=[*file.repairs, *_describe_missing_fields(file)])


def _sample_trips(parsed: ParsedPoints, sample: SamplingOptions) -> Ints:
    candidates = np.arange(len(parsed.ids))
    bbox_note = ""
    if sample.bbox is not None:
        is_filled = parsed.run_lengths > 0
        starts = counts_to_offsets(parsed.run_lengths)[:-1][is_filled]
        is_inside = np.logical_or.reduceat(mark_points_in_bbox(parsed.lonlat, sample.bbox), starts)
        candidates = np.flatnonzero(np.bincount(parsed.run_trip_indices[is_filled][is_inside]))
        bbox_note = f", of which {len(candidates):,} have a point in the box"
    indices = sample_by_id_hash(parsed.ids, candidates, sample)
    if len(indices) < len(parsed.ids):
        parsed.repairs.append(f"Kept {len(indices):,} of the {len(parsed.ids):,} trips{bbox_note}.")
    return indices


def _resolve_partial_times(file: TripFile) -> Bools:
    """Give each trip all its times or none, in place. Return a mask of the points to drop.

    A trip with mostly no times loses the rest. Any other loses its untimed points, except at its
    ends: those are its origin and destination, and dropping them would understate its risk.
    """
    is_dropped = np.isnan(file.timestamps_s)
    if is_dropped.all() or not is_dropped.any():
        return np.zeros_like(is_dropped)
    untimed_counts = np.diff(np.searchsorted(np.flatnonzero(is_dropped), file.offsets))
    is_cleared = untimed_counts > file.counts / 2
    is_point_cleared = is_cleared.repeat(file.counts)
    file.timestamps_s[is_point_cleared] = np.nan
    for trip_index in np.flatnonzero(~is_cleared & (untimed_counts > 0)):
        points = slice(*file.offsets[trip_index : trip_index + 2])
        _extrapolate_end_times(file.lonlat[points], file.timestamps_s[points])
    is_dropped = np.isnan(file.timestamps_s) & ~is_point_cleared
    cleared_count = int((is_cleared & (untimed_counts < file.counts)).sum())
    dropped_count = int(is_dropped.sum())
    estimated_count = int(untimed_counts[~is_cleared].sum()) - dropped_count
    for count, noun, template in (
        (cleared_count, "trip", "Ignored the times of {} with mostly none."),
        (dropped_count, "point", "Left out {} without a time from timed trips."),
        (estimated_count, "point", "Estimated the times of {} at the ends of timed trips."),
    ):
        if count:
            file.repairs.append(template.format(format_count(count, noun)))
    return is_dropped


def _extrapolate_end_times(lonlat: Floats, times_s: Floats) -> None:
    """Fill in one trip's leading and trailing NaNs at a steady speed, if its rows are in order."""
    timed = np.flatnonzero(~np.isnan(times_s))
    intervals_s = np.diff(times_s[timed])
    if (intervals_s < 0).any() and (intervals_s > 0).any():
        return
    direction = -1 if (intervals_s < 0).any() else 1
    steps_m = compute_haversine_m(lonlat, slice(None, -1), slice(1, None))
    elapsed_s = direction * np.append(0, np.maximum(steps_m / ASSUMED_SPEED_MPS, 1).cumsum())
    for anchor, untimed in ((timed[0], slice(timed[0])), (timed[-1], slice(timed[-1], None))):
        times_s[untimed] = times_s[anchor] + (elapsed_s[untimed] - elapsed_s[anchor])


def _sort_points(file: TripFile, sequence: Floats | None) -> None:
    """Stably sort each trip's points in place, by time and then by `sequence`."""
    keys = [file.timestamps_s] if sequence is None else [sequence, file.timestamps_s]
    arrays = [file.lonlat, file.timestamps_s]
    arrays += [] if file.occupancy is None else [file.occupancy]
    chunk_starts = np.searchsorted(file.offsets, np.arange(0, file.offsets[-1], _SORT_CHUNK_POINTS))
    sorted_count = 0
    for first_trip, stop_trip in pairwise(np.unique([*chunk_starts, len(file)])):
        offsets = file.offsets[first_trip : stop_trip + 1]
        points = slice(offsets[0], offsets[-1])
        trip_indices = offsets_to_row_indices(offsets - offsets[0])
        is_same_trip = np.diff(trip_indices) == 0
        if not any(((np.diff(key[points]) < 0) & is_same_trip).any() for key in keys):
            continue
        order = np.lexsort([*(key[points] for key in keys), trip_indices])
        inversion_counts = np.bincount(trip_indices[1:][np.diff(order) < 0])
        sorted_count += int(np.count_nonzero(inversion_counts))
        for array in arrays:
            array[points] = array[points].take(order, axis=0)
    if sorted_count:
        file.repairs.append(f"Put the points of {format_count(sorted_count, 'trip')} in order.")


def _describe_missing_fields(file: TripFile) -> list[str]:
    messages = []
    filled = np.flatnonzero(file.counts > 0)
    starts_s = file.timestamps_s[filled if file.has_fixed_interval else file.offsets[filled]]
    untimed_count = int(np.isnan(starts_s).sum())
    if untimed_count:
        hint = " If a column holds times, name it with `time_column`."
        messages.append(
            f"Found no times for {format_count(untimed_count, 'trip')}, whose points stay in the "
            f"file's order.{hint if untimed_count == len(filled) else ''}"
        )
    unowned_count = 0 if file.person_ids is None else int((file.person_ids == "").sum())
    if unowned_count:
        messages.append(f"Found no person for {format_count(unowned_count, 'trip')}.")
    return messages
