"""Detecting an ignored column that identifies trips, so that they are not silently merged.

Such a column has few values, and the trip jumps where its value changes but not elsewhere.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from trajleak.core.errors import InputError
from trajleak.core.io.columns import Column, drop_totals_row, truncate_repr
from trajleak.core.io.resolver import ColumnMapping, normalize_column_name
from trajleak.core.io.table import Table
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.readers.positions import (
    convert_to_lonlat,
    parse_positions,
    select_position_columns,
)
from trajleak.core.trips.readers.timestamps import combine_date_and_time, parse_timestamps
from trajleak.core.trips.repairs import (
    MIN_JUMP_DISTANCE_M,
    MIN_JUMP_SPEED_MPS,
    compute_haversine_m,
)
from trajleak.core.utils.typing import Floats, Ints

_MAX_CHECKED_COLUMNS = 64
#: The rows of a batch that are checked again with the next, since an id may change between them.
_OVERLAP_ROW_COUNT = 64
#: Normalized names of measurements, and of the feature number that GDAL adds.
_NON_ID_PATTERN = re.compile(
    "(ogc)?fid|speed|heading|bearing|accuracy|altitude|elevation|days|zero"
)
#: The median step where an id changes is at least this many times the mean step elsewhere.
_MIN_STEP_RATIO = 3
#: The duration of a step between points that have no times.
_ASSUMED_INTERVAL_S = 60.0


def check_for_hidden_ids(table: Table, mapping: ColumnMapping, options: ReadOptions) -> None:
    """Raise `InputError` if an ignored column of a table of points looks like trip ids.

    A column is judged on every batch until it has too many values to be ids. If another column
    holds ids, only the first batch is read.
    """
    indices = [
        index
        for index in mapping.ignored_indices
        if not _NON_ID_PATTERN.fullmatch(normalize_column_name(table.column_names[index]))
    ][:_MAX_CHECKED_COLUMNS]
    if options.id is not None or not indices:
        return
    for batch in _iter_overlapping_batches(table, mapping, indices):
        columns = {role: batch[index] for role, index in mapping.indices.items()}
        columns = drop_totals_row(columns, [])
        rows = np.arange(len(next(iter(columns.values()))))
        labels: dict[str, Column] = {
            role: columns[role].as_text()
            for role in ("trip", "id", "vehicle")
            if role in columns and len(columns[role].as_text().factorize()[0]) < len(rows)
        }
        candidates = {}
        for index in list(indices):
            column = batch[index].take(rows)
            value_count = 0
            if not pa.types.is_nested(column.cells.type):
                with suppress(pa.ArrowException):
                    distinct, codes = column.factorize()
                    value_count = len(distinct)
            if 1 < value_count <= len(column) / 2:
                candidates[column.name] = codes
            elif value_count != 1:
                indices.remove(index)
        if candidates:
            _check_candidates(candidates, columns, labels, table, options)
        if labels or not indices:
            return


def _iter_overlapping_batches(
    table: Table, mapping: ColumnMapping, ignored_indices: list[int]
) -> Iterator[dict[int, Column]]:
    """Yield each batch's columns by index, preceded by the last rows of the previous batch."""
    indices = [*{*ignored_indices, *mapping.indices.values()}]
    position_indices = [mapping.indices[role] for role in ("lon", "lat") if role in mapping.indices]
    overlaps: dict[int, Column] = {}
    for batch in table.iter_batches(indices, position_indices):
        columns = {index: table.get_column(batch, index) for index in indices}
        for index, overlap in overlaps.items():
            parts = [overlap, columns[index]]
            if overlap.cells.type != columns[index].cells.type:
                parts = [part.as_text() for part in parts]
            columns[index] = Column.concatenate(parts)
        yield columns
        overlaps = {
            index: column.take(np.arange(len(column))[-_OVERLAP_ROW_COUNT:])
            for index, column in columns.items()
        }


def _check_candidates(
    candidates: dict[str, Ints],
    columns: dict[str, Column],
    labels: dict[str, Column],
    table: Table,
    options: ReadOptions,
) -> None:
    """Refuse the first of `candidates` (codes by name) that splits the trips given by `labels`."""
    rows = next(iter(columns.values()))
    time = combine_date_and_time(columns.get("time"), columns.get("date"))
    times_s = np.full(len(rows), np.nan)
    if time is not None:
        # Later batches may settle the dates, and the file's order will do until then.
        with suppress(InputError):
            times_s = parse_timestamps(time, options.time_format)
    positions = parse_positions(select_position_columns(columns))
    lonlat = np.full((len(rows), 2), np.nan)
    crs = table.crs if "geometry" in columns else None
    lonlat[positions.counts == 1] = convert_to_lonlat(positions, rows, crs, options)
    trip_codes = np.zeros(len(rows), dtype=np.int64)
    for column in labels.values():
        trip_codes = trip_codes * len(rows) + column.factorize()[1]
    order = np.lexsort([times_s, trip_codes])
    order = order[np.isfinite(lonlat[order, 0])]
    lonlat = lonlat[order]
    steps_m = compute_haversine_m(lonlat, slice(None, -1), slice(1, None))
    is_jump = steps_m > MIN_JUMP_DISTANCE_M
    unconditional_jumps_m = np.where(is_jump, steps_m, 0)
    if labels:
        # A vehicle's log may have gaps, so only an impossible speed contradicts its id.
        durations_s = np.nan_to_num(np.diff(times_s[order]), nan=_ASSUMED_INTERVAL_S)
        is_jump &= steps_m > MIN_JUMP_SPEED_MPS * durations_s
    jumps_m = np.where(is_jump, steps_m, 0)
    for name, codes in candidates.items():
        # A name such as route_id has precedence over id, but may label many trips.
        is_named_id = normalize_column_name(name) == "id"
        column_jumps_m = unconditional_jumps_m if is_named_id else jumps_m
        if not _is_id_like(codes[order], trip_codes[order], lonlat, column_jumps_m):
            continue
        quoted_name = truncate_repr(name)
        if labels:
            label_name = truncate_repr(next(iter(labels.values())).name)
            option = "id_column" if "vehicle" in columns or is_named_id else "person_column"
            raise InputError(
                f"Its trips jump where the column {quoted_name} changes, so {label_name} alone "
                f"may not tell them apart. To split them there, give `{option}={quoted_name}`. "
                f"To ignore {quoted_name}, give `id_column={label_name}`."
            )
        raise InputError(
            f"The column {quoted_name} looks like trip ids: the position jumps where it changes. "
            f"For a trip for each of its values, give `id_column={quoted_name}`. To read all the "
            "points as one trip, give `id_column='none'`."
        )


def _is_id_like(codes: Ints, trip_codes: Ints, lonlat: Floats, jumps_m: Floats) -> bool:
    """Return whether points, sorted by trip and time, jump where `codes` changes and only there.

    `jumps_m` has the length of each step that is a jump, and 0 for any other.
    """
    jumps_m = jumps_m[(np.diff(trip_codes) == 0) & (np.diff(codes) != 0)]
    if np.count_nonzero(jumps_m) <= len(jumps_m) / 2:
        return False
    order = np.lexsort([codes, trip_codes])
    steps = np.flatnonzero((np.diff(trip_codes[order]) == 0) & (np.diff(codes[order]) == 0))
    steps_m = compute_haversine_m(lonlat, order[steps], order[steps + 1])
    return len(steps) > 0 and bool(np.median(jumps_m) > _MIN_STEP_RATIO * steps_m.mean())
