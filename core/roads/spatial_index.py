"""A uniform grid index for nearest-segment queries."""

from typing import NamedTuple

import numpy as np

from trajleak.core.roads.network import Roads
from trajleak.core.utils.jit import compiled
from trajleak.core.utils.ragged import counts_to_offsets
from trajleak.core.utils.typing import Floats, Ints

SEARCH_RADIUS_M = 200.0
#: A query omits segments that are this much farther away than the nearest one.
CANDIDATE_MARGIN_M = 35.0
#: The first search radius, which suffices for a point within 12 m of a road.
_INITIAL_RADIUS_M = CANDIDATE_MARGIN_M + 12.0
_MIN_CELL_SIZE_M = 50.0
_MAX_CELL_COUNT = 16e6


class SegmentGrid(NamedTuple):
    """Short, straight subsegments of the roads, sorted by the cell that contains their midpoint.

    Attributes
    ----------
    cell_offsets
        The range of `subsegments` in each cell, with the cells in row-major order.
    subsegments
        ``(n, 6)``: the start's x and y, the unit direction's x and y, the length, and the start's
        distance along its segment. Distances are in metres.
    segments
        ``(n,)`` index of the segment that contains each subsegment.
    """

    origin_xy: Floats
    cell_size_m: float
    n_columns: int
    n_rows: int
    cell_offsets: Ints
    subsegments: Floats
    segments: Ints


def build_segment_grid(roads: Roads) -> SegmentGrid:
    """Build the grid index of `roads`."""
    origin_xy = roads.shapes.xy.min(axis=0)
    extent_m = roads.shapes.xy.max(axis=0) - origin_xy
    cell_size_m = max(_MIN_CELL_SIZE_M, float(np.sqrt(extent_m.prod() / _MAX_CELL_COUNT)))
    n_columns, n_rows = (int(cell_count) + 1 for cell_count in extent_m // cell_size_m)

    shapes = roads.shapes.densify(_MIN_CELL_SIZE_M / 2)
    end_indices = np.flatnonzero(shapes.step_lengths_m > 0)
    start_xy = shapes.xy[end_indices - 1]
    steps_xy = shapes.xy[end_indices] - start_xy
    lengths_m = shapes.step_lengths_m[end_indices]
    subsegments = np.column_stack(
        [start_xy, steps_xy / lengths_m[:, None], lengths_m, shapes.arc_lengths_m[end_indices - 1]]
    )

    midpoint_xy = start_xy + steps_xy / 2
    columns, rows = ((midpoint_xy - origin_xy) // cell_size_m).clip(0).astype(np.int64).T
    cells = rows * n_columns + columns
    order = np.argsort(cells, kind="stable")
    return SegmentGrid(
        origin_xy=origin_xy,
        cell_size_m=cell_size_m,
        n_columns=n_columns,
        n_rows=n_rows,
        cell_offsets=counts_to_offsets(np.bincount(cells, minlength=n_columns * n_rows)),
        subsegments=subsegments[order],
        segments=shapes.row_indices[end_indices][order],
    )


@compiled
def query_nearest_segments(
    grid: SegmentGrid, x: float, y: float, segments: Ints, along_m: Floats, distances_m: Floats
) -> int:
    """Find the segments within `SEARCH_RADIUS_M` of ``(x, y)``, and return their number.

    The results are written nearest first: the segment to `segments`, whose length limits their
    number, the nearest point's distance along it to `along_m`, and its distance to `distances_m`.
    """
    subsegments = grid.subsegments
    capacity = len(segments)
    grid_x = x - grid.origin_xy[0]
    grid_y = y - grid.origin_xy[1]
    radius_m = _INITIAL_RADIUS_M
    while True:
        count = 0
        cutoff_m = radius_m
        # A subsegment's midpoint is within a quarter of a cell of all its points.
        half_width_m = radius_m + _MIN_CELL_SIZE_M / 4
        left = min(max(int((grid_x - half_width_m) // grid.cell_size_m), 0), grid.n_columns)
        right = min(max(int((grid_x + half_width_m) // grid.cell_size_m) + 1, 0), grid.n_columns)
        bottom = max(int((grid_y - half_width_m) // grid.cell_size_m), 0)
        top = min(int((grid_y + half_width_m) // grid.cell_size_m) + 1, grid.n_rows)
        for row in range(bottom, top):
            first_cell = row * grid.n_columns
            start = grid.cell_offsets[first_cell + left]
            stop = grid.cell_offsets[first_cell + right]
            for index in range(start, stop):
                dx = x - subsegments[index, 0]
                dy = y - subsegments[index, 1]
                unit_x = subsegments[index, 2]
                unit_y = subsegments[index, 3]
                projection_m = min(max(dx * unit_x + dy * unit_y, 0.0), subsegments[index, 4])
                squared_m2 = (dx - projection_m * unit_x) ** 2 + (dy - projection_m * unit_y) ** 2
                if squared_m2 >= cutoff_m * cutoff_m:
                    continue
                distance_m = np.sqrt(squared_m2)
                segment = grid.segments[index]

                # Insertion sort, which replaces the segment's earlier entry or else the last one.
                rank = 0
                while rank < count and segments[rank] != segment:
                    rank += 1
                if rank < count and distances_m[rank] <= distance_m:
                    continue
                count = min(max(count, rank + 1), capacity)
                rank = min(rank, capacity - 1)
                while rank > 0 and distances_m[rank - 1] > distance_m:
                    segments[rank] = segments[rank - 1]
                    along_m[rank] = along_m[rank - 1]
                    distances_m[rank] = distances_m[rank - 1]
                    rank -= 1
                segments[rank] = segment
                along_m[rank] = subsegments[index, 5] + projection_m
                distances_m[rank] = distance_m
                last_distance_m = distances_m[count - 1] if count == capacity else cutoff_m
                cutoff_m = min(cutoff_m, distances_m[0] + CANDIDATE_MARGIN_M, last_distance_m)

        nearest_m = distances_m[0] if count else np.inf
        required_radius_m = min(nearest_m + CANDIDATE_MARGIN_M, SEARCH_RADIUS_M)
        if required_radius_m <= radius_m or count == capacity:
            break
        radius_m = required_radius_m
    while count and distances_m[count - 1] > distances_m[0] + CANDIDATE_MARGIN_M:
        count -= 1
    return count
