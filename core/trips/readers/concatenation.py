"""Concatenating the trips of several files."""

import re
from collections import defaultdict
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd

from trajleak.core.io.columns import find_first_occurrences
from trajleak.core.io.resolver import ColumnUsage
from trajleak.core.trips.ids import deduplicate_ids
from trajleak.core.trips.readers.accumulators import ParsedPoints
from trajleak.core.trips.readers.timestamps import MIN_EPOCH_S
from trajleak.core.trips.repairs import MIN_JUMP_DISTANCE_M, MIN_JUMP_SPEED_MPS, compute_haversine_m
from trajleak.core.trips.tripfile import expand_fixed_interval_times_s, format_count
from trajleak.core.utils.buffers import GrowableArray
from trajleak.core.utils.typing import Array, Ints

#: The longest gap between two files across which a trip is taken to continue.
_MAX_CONTINUATION_GAP_S = 120


def concatenate_files(
    parts: list[ParsedPoints], file_names: list[str], repairs: list[str]
) -> ParsedPoints:
    """Concatenate `parts`, emptying that list as it goes so that no point is held twice."""
    ids, trip_indices = _merge_ids(parts, file_names, repairs)
    person_ids = [part.person_ids for part in parts if part.person_ids is not None]
    column_usage = reduce(ColumnUsage.merge, [part.column_usage for part in parts])
    has_fixed_interval = all(part.has_fixed_interval for part in parts)
    has_sequence = all(part.sequence_numbers is not None for part in parts)
    has_occupancy = any(part.occupancy is not None for part in parts)
    lonlat, timestamps_s, sequence_numbers = (GrowableArray(np.float64) for _ in range(3))
    run_trip_indices, run_lengths, occupancy = (GrowableArray(np.int32) for _ in range(3))
    id_offset = 0
    parts.reverse()
    while parts:
        part = parts.pop()
        run_trip_indices.append_values(trip_indices[id_offset + part.run_trip_indices])
        id_offset += len(part.ids)
        run_lengths.append_values(part.run_lengths)
        lonlat.append_values(part.lonlat)
        part_times_s = part.timestamps_s
        if part.has_fixed_interval and not has_fixed_interval:
            part_times_s = expand_fixed_interval_times_s(part_times_s, part.run_lengths)
        timestamps_s.append_values(part_times_s)
        if has_sequence and part.sequence_numbers is not None:
            sequence_numbers.append_values(part.sequence_numbers)
        if has_occupancy:
            codes = np.zeros(len(part.lonlat)) if part.occupancy is None else part.occupancy
            occupancy.append_values(codes)
    first_indices = find_first_occurrences(trip_indices)
    return ParsedPoints(
        ids=ids,
        person_ids=np.concatenate(person_ids)[first_indices] if person_ids else None,
        run_trip_indices=run_trip_indices.pop_array(),
        run_lengths=run_lengths.pop_array(),
        lonlat=lonlat.pop_array().reshape(-1, 2),
        timestamps_s=timestamps_s.pop_array(),
        has_fixed_interval=has_fixed_interval,
        sequence_numbers=sequence_numbers.pop_array() if has_sequence else None,
        occupancy=occupancy.pop_array() if has_occupancy else None,
        repairs=repairs,
        column_usage=column_usage,
    )


def _merge_ids(
    parts: list[ParsedPoints], file_names: list[str], repairs: list[str]
) -> tuple[Array, Ints]:
    """Return the distinct ids, and the index among them of each trip of each part.

    An id in several files is one trip, unless each file restarts its numbering or holds whole
    trips. Then every id starts with its file's name.
    """
    trip_indices, ids = pd.factorize(np.concatenate([part.ids for part in parts]))
    if len(ids) == len(trip_indices):
        return np.asarray(ids, dtype=object), trip_indices
    roles = {part.grouping_role for part in parts}
    restarts_numbering = len({part.ids[0] for part in parts}) < len(parts) / 2 + 1
    has_shared_trips = roles == {"trip"} and (not restarts_numbering or _do_trips_continue(parts))
    if roles == {"vehicle"} or has_shared_trips:
        joined_count = int((np.bincount(trip_indices) > 1).sum())
        repairs.append(f"Joined {format_count(joined_count, 'trip')} whose id is in several files.")
        return np.asarray(ids, dtype=object), trip_indices
    repairs.append("Named the trips after their files, since the files' own ids repeat.")
    prefixed_ids = [
        np.array([name], dtype=object) if len(part.ids) == 1 else f"{name}/" + part.ids
        for name, part in zip(file_names, parts, strict=True)
    ]
    return deduplicate_ids(np.concatenate(prefixed_ids), repairs), np.arange(len(trip_indices))


def _do_trips_continue(parts: list[ParsedPoints]) -> bool:
    """Return whether the files' first trips mostly resume when and where their ids last ended."""
    spans = []
    for part in parts:
        is_first_trip = (part.run_trip_indices == 0).repeat(part.run_lengths)
        indices = np.flatnonzero(is_first_trip & (part.timestamps_s > MIN_EPOCH_S))
        if len(indices):
            ends = indices[np.argsort(part.timestamps_s[indices])[[0, -1]]]
            spans.append((part.ids[0], part.timestamps_s[ends], part.lonlat[ends]))
    spans.sort(key=lambda span: (span[0], span[1][0]))
    continuations = []
    for (trip_id, times_s, lonlat), (next_id, next_times_s, next_lonlat) in pairwise(spans):
        if trip_id == next_id:
            gap_s = next_times_s[0] - times_s[1]
            step = np.stack([lonlat[1], next_lonlat[0]])
            distance_m = compute_haversine_m(step, slice(0, 1), slice(1, 2))[0]
            is_reachable = distance_m <= max(MIN_JUMP_DISTANCE_M, MIN_JUMP_SPEED_MPS * gap_s)
            continuations.append(0 <= gap_s <= _MAX_CONTINUATION_GAP_S and is_reachable)
    return sum(continuations) > len(continuations) / 2


def summarize_repairs(repairs_by_file: dict[str, list[str]]) -> list[str]:
    """Return one sentence for each kind of repair, with the first file and a count of others."""
    by_kind = defaultdict(list)
    for file_name, repairs in repairs_by_file.items():
        for repair in repairs:
            by_kind[re.sub(r"[\d,]+|s\b|'.*'", "", repair)].append((file_name, repair))
    return [
        f"In {file_name}{f', and likewise in {len(others):,} more' if others else ''}: {repair}"
        for (file_name, repair), *others in by_kind.values()
    ]
