"""Parsing one table of trips, batch by batch, so that its points never accumulate as text."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from trajleak.core.errors import NoTripsError
from trajleak.core.io.columns import drop_totals_row
from trajleak.core.io.resolver import iter_role_columns
from trajleak.core.io.table import Table
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.readers.accumulators import LineAccumulator, ParsedPoints, PointAccumulator
from trajleak.core.trips.readers.hidden_ids import check_for_hidden_ids
from trajleak.core.trips.readers.positions import (
    convert_to_lonlat,
    parse_positions,
    select_position_columns,
)
from trajleak.core.trips.readers.roles import resolve_trip_columns
from trajleak.core.trips.tripfile import format_count
from trajleak.core.utils.buffers import GrowableArray

_LARGE_POINT_COUNT = 5 * 10**6


def parse_trip_table(
    table: Table,
    options: ReadOptions,
    *,
    default_id: str,
    check_point_count: Callable[[int, float], None],
) -> ParsedPoints:
    """Return the points of `table`, which has either a point or a trip on each row.

    Parameters
    ----------
    default_id
        The id of the only trip, if no column gives one.
    check_point_count
        Called after each batch with the number of points and the fraction of `table` read so far.
    """
    mapping = resolve_trip_columns(table, options)
    crs = table.crs if "geometry" in mapping.indices else None
    accumulator: PointAccumulator | LineAccumulator | None = None
    lonlat = GrowableArray(np.float64)
    repairs: list[str] = []
    skipped_row_numbers = GrowableArray(np.int64)
    # Batches wait here until a position shows whether rows are points or lines.
    pending = []
    for all_columns, fraction_read in iter_role_columns(table, mapping, ("lon", "lat")):
        columns = drop_totals_row(select_position_columns(all_columns), repairs)
        positions = parse_positions(columns)
        pending.append((columns, positions))
        if accumulator is None and not positions.counts.any():
            continue
        if accumulator is None:
            has_lines = positions.counts[positions.is_line].any()
            accumulator = LineAccumulator(options) if has_lines else PointAccumulator(options)
            unused_roles = all_columns.keys() - columns.keys()
        for columns, positions in pending:
            rows = next(iter(columns.values()))
            points = convert_to_lonlat(positions, rows, crs, options)
            is_complete = ~(np.isnan(points[:, 0]) | np.isnan(points[:, 1]))
            is_point_kept, is_row_skipped = accumulator.add_rows(columns, positions, is_complete)
            lonlat.append_values(points if is_point_kept.all() else points[is_point_kept])
            skipped_row_numbers.append_values(rows.row_numbers[is_row_skipped])
        pending.clear()
        check_point_count(len(lonlat) // 2, fraction_read)
    if accumulator is None or not len(lonlat):
        raise NoTripsError("No row under its header has a whole position. Export the trips again.")
    if len(skipped_row_numbers):
        row_numbers = skipped_row_numbers.pop_array()
        noun = "feature" if table.row_label == "Feature" else "row"
        repairs.append(
            f"Left out {format_count(len(row_numbers), noun)} without a "
            f"{'trip' if has_lines else 'position'} "
            f"(first on {table.row_label.lower()} {row_numbers[0]})."
        )
    if not has_lines:
        check_for_hidden_ids(table, mapping, options)
    parsed = accumulator.build_points(lonlat.pop_array().reshape(-1, 2), default_id, repairs)
    if len(parsed.lonlat) > _LARGE_POINT_COUNT:
        # Arrow's allocator keeps freed memory for itself.
        pa.default_memory_pool().release_unused()
    usage = mapping.drop_roles(*unused_roles, *accumulator.unused_roles).usage
    return replace(parsed, repairs=repairs, column_usage=usage)
