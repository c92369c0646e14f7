"""ARA-2's k + 1 division points. Those for k = 1 and k = 2 are subsets of those for k = 4."""

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.ragged import compute_indices_within_rows, filter_offsets
from trajleak.core.utils.typing import Ints

PART_COUNTS = (1, 2, 4)
MAX_PART_COUNT = 4


def get_division_indices(part_count: int) -> Ints:
    """Return the indices, among ARA-2's five points, that divide a trip into `part_count` parts."""
    if part_count not in PART_COUNTS:
        raise InputError(f"ARA-2 divides a trip into 1, 2 or 4 parts, not {part_count}.")
    return np.arange(0, MAX_PART_COUNT + 1, MAX_PART_COUNT // part_count)


def select_division_points(lines: Polylines, part_count: int) -> Polylines:
    """Reduce each of ARA-2's five-point lines to its ``part_count + 1`` division points."""
    point_indices = compute_indices_within_rows(lines.offsets)
    is_selected = np.isin(point_indices, get_division_indices(part_count))
    return Polylines(lines.xy[is_selected], filter_offsets(lines.offsets, is_selected))
