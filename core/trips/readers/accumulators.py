"""Accumulating the labels and times of a table's rows, and grouping its points into trips."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trajleak.core.io.columns import Column, find_first_occurrences
from trajleak.core.io.resolver import ColumnUsage
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.readers.positions import Positions
from trajleak.core.trips.readers.timestamps import (
    TICKS_PER_SECOND,
    TimestampParser,
    combine_date_and_time,
    expand_compact_time_of_day,
    is_compact_time_of_day,
    parse_timestamps,
)
from trajleak.core.trips.readers.trip_ids import assign_line_ids, assign_point_ids, get_person_ids
from trajleak.core.trips.tripfile import expand_fixed_interval_times_s, format_count
from trajleak.core.utils.buffers import GrowableArray
from trajleak.core.utils.ragged import (
    compute_indices_within_rows,
    counts_to_offsets,
    filter_offsets,
)
from trajleak.core.utils.typing import Array, Bools, Floats, Ints

_ID_ROLES = ("trip", "id", "name", "vehicle")
#: A third coordinate above this is a time, since it cannot be an altitude in metres or feet.
_MAX_ALTITUDE = 10**5


@dataclass(frozen=True, eq=False)
class ParsedPoints:
    """Points in the file's order, in runs that each belong to one trip.

    Attributes
    ----------
    run_trip_indices, run_lengths
        The trip of each run, as an index into `ids`, and its number of points.
    timestamps_s
        The time of each point or, if `has_fixed_interval`, the start of each trip.
    sequence_numbers, occupancy
        Each point's number within its trip, and its occupancy code, if columns give them.
    grouping_role
        ``trip`` or ``vehicle`` if such a column grouped points into trips, and otherwise empty.
    """

    ids: Array
    person_ids: Array | None
    run_trip_indices: Ints
    run_lengths: Ints
    lonlat: Floats
    timestamps_s: Floats
    has_fixed_interval: bool = False
    sequence_numbers: Floats | None = None
    occupancy: Array | None = None
    grouping_role: str = ""
    repairs: list[str] = field(default_factory=list)
    column_usage: ColumnUsage = field(default_factory=ColumnUsage)


def _get_labels(columns: dict[str, Column]) -> dict[str, Column]:
    return {role: columns[role].as_text() for role in (*_ID_ROLES, "person") if role in columns}


def _mark_data_rows(columns: dict[str, Column], has_position: Bools) -> Bools:
    """Mark the rows that have a position, and those that have an id and are not footnotes."""
    label = next((columns[role] for role in ("trip", "id", "vehicle") if role in columns), None)
    if label is None or has_position.all():
        return has_position
    is_data = np.logical_or.accumulate(has_position[::-1])[::-1]
    is_data |= label.row_label not in ("Line", "Row")
    if "time" in columns:
        is_data |= ~columns["time"].mark_missing()
    return has_position | (is_data & ~label.mark_missing())


class PointAccumulator:
    """The rows so far of a table with a point on each.

    Each distinct combination of labels in a batch is a key, and only the keys are kept as text.
    """

    def __init__(self, options: ReadOptions) -> None:
        self.unused_roles = set(_ID_ROLES)
        self._keys: dict[str, list[Column]] = defaultdict(list)
        self._key_count = 0
        self._row_count = 0
        self._run_key_indices = GrowableArray(np.int32)
        self._run_lengths = GrowableArray(np.int32)
        self._timestamp_parser = TimestampParser(options.time_format)
        # None until the first batch with points settles it for the whole table.
        self._has_compact_times = None if options.time_format is None else False
        self._sequence_numbers = GrowableArray(np.float64)
        self._occupancy = GrowableArray(np.int32)

    def add_rows(
        self, columns: dict[str, Column], positions: Positions, is_complete: Bools
    ) -> tuple[Bools, Bools]:
        """Append a batch. Return masks of the points to keep and of the rows that are skipped."""
        has_point = positions.counts > 0
        if (positions.is_line & has_point).any():
            complaint = "a line among points. Keep only one kind."
            column = columns["geometry" if "geometry" in columns else "lon"]
            column.raise_on_invalid(positions.is_line & has_point, complaint)
        has_point[has_point] = is_complete
        is_data = _mark_data_rows(columns, has_point) & np.logical_not(positions.is_area)
        labels = {role: column.take(is_data) for role, column in _get_labels(columns).items()}
        codes = np.zeros(is_data.sum(), dtype=np.int64)
        for column in labels.values():
            codes = pd.factorize(codes * len(codes) + column.factorize()[1])[0]
        run_starts = np.flatnonzero(np.diff(codes, prepend=-1))
        key_rows = run_starts[find_first_occurrences(codes[run_starts])]
        for role, column in labels.items():
            self._keys[role].append(column.take(key_rows))
        run_offsets = filter_offsets(np.append(run_starts, len(codes)), has_point[is_data])
        self._run_key_indices.append_values(self._key_count + codes[run_starts])
        self._run_lengths.append_values(np.diff(run_offsets))
        self._key_count += len(key_rows)
        self._row_count += len(codes)
        points = {role: column.take(has_point) for role, column in columns.items()}
        if {"time", "date"} <= points.keys() and has_point.any():
            if self._has_compact_times is None:
                self._has_compact_times = is_compact_time_of_day(points["time"])
            if self._has_compact_times:
                points["time"] = expand_compact_time_of_day(points["time"])
        time = combine_date_and_time(points.get("time"), points.get("date"))
        self._timestamp_parser.add_rows(time, int(has_point.sum()))
        if "sequence" in points:
            complaint = "which is not a number. Number the points."
            self._sequence_numbers.append_values(points["sequence"].parse_numbers(complaint))
        if "occupancy" in points:
            # Hashes agree between batches and between files.
            values, value_indices = points["occupancy"].as_text().factorize()
            hashes = pd.util.hash_array(np.asarray(values.cells, dtype=object))
            self._occupancy.append_values(hashes.astype(np.int32)[value_indices])
        return is_complete, ~has_point

    def build_points(self, lonlat: Floats, default_id: str, repairs: list[str]) -> ParsedPoints:
        """Return the result, given the kept points."""
        keys = {role: Column.concatenate(self._keys.pop(role)) for role in list(self._keys)}
        ids, trip_indices, id_roles = assign_point_ids(
            keys, self._key_count, self._row_count, default_id, repairs
        )
        self.unused_roles -= set(id_roles)
        sequence_numbers = self._sequence_numbers.pop_array()
        occupancy = self._occupancy.pop_array()
        return ParsedPoints(
            ids=ids,
            person_ids=get_person_ids(keys, find_first_occurrences(trip_indices)),
            run_trip_indices=trip_indices.astype(np.int32)[self._run_key_indices.pop_array()],
            run_lengths=self._run_lengths.pop_array(),
            lonlat=lonlat,
            timestamps_s=self._timestamp_parser.resolve_times_s(),
            sequence_numbers=sequence_numbers if len(sequence_numbers) else None,
            occupancy=occupancy if len(occupancy) else None,
            grouping_role="vehicle" if id_roles == ["vehicle"] else "trip" if id_roles else "",
        )


class LineAccumulator:
    """The rows so far of a table with a trip on each."""

    def __init__(self, options: ReadOptions) -> None:
        self.unused_roles = {*_ID_ROLES, "sequence", "occupancy"}
        self._time_format = options.time_format
        self._columns: dict[str, list[Column]] = defaultdict(list)
        self._point_counts = GrowableArray(np.int64)
        self._point_count = 0
        self._incomplete_indices = GrowableArray(np.int64)
        self._extra_values = GrowableArray(np.float64)
        self._has_fixed_interval = False

    def add_rows(
        self, columns: dict[str, Column], positions: Positions, is_complete: Bools
    ) -> tuple[Bools, Bools]:
        """Append a batch. Return masks of the points to keep and of the rows that are skipped."""
        columns = {role: column for role, column in columns.items() if role != "vehicle"}
        labels = _get_labels(columns)
        is_lone_point = ~positions.is_line & (positions.counts > 0)
        is_kept = _mark_data_rows(columns, positions.is_line)
        is_kept = is_kept | (next(iter(columns.values())).row_label == "Feature")
        is_kept &= ~(is_lone_point | positions.is_area)
        if is_lone_point.any() and "trip" in labels:
            # A point among lines is a trip only if it has a trip id of its own.
            codes = labels["trip"].factorize()[1]
            is_unique = np.bincount(codes)[codes] == 1
            is_kept |= is_lone_point & is_unique & ~labels["trip"].mark_missing()
        times = {role: columns[role] for role in ("time", "date") if role in columns}
        for role, column in (labels | times).items():
            self._columns[role].append(column.take(is_kept))
        is_point_kept = is_kept.repeat(positions.counts)
        incomplete_indices = np.flatnonzero(~is_complete[is_point_kept])
        self._incomplete_indices.append_values(self._point_count + incomplete_indices)
        if positions.extra_values is not None:
            self._extra_values.append_values(positions.extra_values[is_point_kept])
        self._point_counts.append_values(positions.counts[is_kept])
        self._point_count += int(positions.counts[is_kept].sum())
        self._has_fixed_interval |= positions.has_fixed_interval and bool(positions.counts.any())
        return is_point_kept & is_complete, ~is_kept

    def build_points(self, lonlat: Floats, default_id: str, repairs: list[str]) -> ParsedPoints:
        """Return the result, given the kept points."""
        columns = {role: Column.concatenate(parts) for role, parts in self._columns.items()}
        self._columns.clear()
        counts = self._point_counts.pop_array()
        timestamps_s, has_fixed_interval = self._parse_times(columns, counts, repairs)
        incomplete = self._incomplete_indices.pop_array()
        if len(incomplete):
            point_count = format_count(len(incomplete), "point")
            repairs.append(f"Left out {point_count} with empty coordinates.")
            if has_fixed_interval:
                timestamps_s = expand_fixed_interval_times_s(timestamps_s, counts)
                has_fixed_interval = False
            timestamps_s = np.delete(timestamps_s, incomplete)
            counts = counts - np.diff(np.searchsorted(incomplete, counts_to_offsets(counts)))
        ids, id_roles = assign_line_ids(columns, len(counts), default_id, repairs)
        self.unused_roles -= set(id_roles)
        row_indices = np.arange(len(counts))
        return ParsedPoints(
            ids=ids,
            person_ids=get_person_ids(columns, row_indices),
            run_trip_indices=row_indices,
            run_lengths=counts,
            lonlat=lonlat,
            timestamps_s=timestamps_s,
            has_fixed_interval=has_fixed_interval,
        )

    def _parse_times(
        self, columns: dict[str, Column], counts: Ints, repairs: list[str]
    ) -> tuple[Floats, bool]:
        """Return each point's time and False, or for Porto's format each start time and True."""
        time = columns.get("time")
        if time is not None and _has_time_lists(time, counts):
            # GDAL prints a list with its length first, as in (2:a,b).
            lists = time if time.is_list else time.replace_regex(r"^\(\d+:", "(").split_lists()
            items, item_counts = lists.flatten_lists()
            time.raise_on_invalid(
                (item_counts != counts) & (item_counts > 0),
                "which is not one time for each of the trip's points. Export the trips again.",
            )
            times_s = np.full(counts.sum(), np.nan)
            times_s[(item_counts > 0).repeat(counts)] = parse_timestamps(items, self._time_format)
            return times_s, False
        start = combine_date_and_time(time, columns.get("date"))
        values = self._extra_values.pop_array()
        if len(values) == counts.sum() and self._are_times(values, counts):
            column = Column("", pa.array(values), np.arange(1, len(counts) + 1).repeat(counts))
            unit = self._time_format if self._time_format in TICKS_PER_SECOND else None
            times_s = parse_timestamps(column, unit)
            if start is not None and not (values > _MAX_ALTITUDE).any():
                starts_s = np.nan_to_num(parse_timestamps(start, self._time_format))
                return times_s + starts_s.repeat(counts), False
            self.unused_roles |= {"time", "date"}
            return times_s, False
        if len(values):
            repairs.append(
                "Ignored the last value of each point as an altitude. If it is a time, give its "
                "unit, as in `time_format='s'`."
            )
        elif self._has_fixed_interval:
            if start is None:
                return np.full(len(counts), np.nan), True
            return parse_timestamps(start, self._time_format), True
        if time is not None:
            repairs.append(f"Ignored the column {time.name}, which has one time for a whole line.")
        self.unused_roles |= {"time", "date"}
        return np.full(counts.sum(), np.nan), False

    def _are_times(self, values: Floats, counts: Ints) -> bool:
        """Return whether the points' last `values` are epoch times, or seconds that rise from 0."""
        is_first = compute_indices_within_rows(counts_to_offsets(counts)) == 0
        is_elapsed = np.where(is_first, values == 0, np.diff(values, prepend=0) > 0).all()
        is_epoch = (values > _MAX_ALTITUDE).mean() > 0.5
        return bool(is_elapsed or is_epoch or self._time_format in TICKS_PER_SECOND)


def _has_time_lists(time: Column, counts: Ints) -> bool:
    """Return whether the cells are lists, or text such as ``[t1, t2]`` or ``t1,t2,t3``."""
    if not time.is_text:
        return time.is_list
    item_counts = np.asarray(pc.count_substring(time.cells, ",")) + 1
    return bool((time.mark_matches(r"^[\[{(]") | ((item_counts == counts) & (counts > 2))).any())
