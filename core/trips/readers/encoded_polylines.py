"""Decoding Google's encoded polyline format.

Each point is a latitude and a longitude, as integer differences from the previous point. An integer
is zigzag-encoded and split into 5-bit chunks, least significant first. A character is a chunk plus
63, plus 32 if another chunk follows.
"""

import numpy as np
import pyarrow.compute as pc

from trajleak.core.io.columns import Column
from trajleak.core.io.geometries import DAMAGED_CELL_HINT
from trajleak.core.utils.ragged import compute_indices_within_rows, counts_to_offsets
from trajleak.core.utils.typing import Floats, Ints

_POLYLINE_PATTERN = r"^(([_-~]{0,6}[?-^]){2})+$"
#: One point that is over 5 km from (0, 0) takes at least four characters.
_NONEMPTY_POLYLINE_PATTERN = r"^[?-~]{4,}$"


def is_encoded(column: Column) -> bool:
    """Return whether `column` holds encoded polylines, which have no digits, spaces or commas."""
    if not column.is_text:
        return False
    candidates = column.take(column.mark_matches(_NONEMPTY_POLYLINE_PATTERN))
    has_whole_polyline = candidates.mark_matches(_POLYLINE_PATTERN) & ~candidates.mark_missing()
    return bool(has_whole_polyline.any()) and not column.mark_matches(r"\d").any()


def decode_polylines(column: Column) -> tuple[Floats, Ints]:
    """Return ``(n_points, 2)`` longitudes and latitudes, and the number of points in each row.

    The precision is 5 decimals, or 6 if at 5 no point would be on the Earth.
    """
    column = column.with_values(pc.if_else(column.mark_missing(), "", column.cells))
    column.raise_on_invalid(
        ~column.mark_matches(f"^$|{_POLYLINE_PATTERN}"),
        f"which is not a whole encoded polyline, {DAMAGED_CELL_HINT}",
    )
    text = "".join(column.cells.to_pylist())
    chunks = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - 63
    value_offsets = np.append(0, np.flatnonzero(chunks < 32) + 1)
    shifted = (chunks & 31) << (5 * compute_indices_within_rows(value_offsets))
    zigzags = np.add.reduceat(shifted, value_offsets[:-1])
    differences = ((zigzags >> 1) ^ -(zigzags & 1)).reshape(-1, 2)
    char_offsets = counts_to_offsets(np.asarray(pc.binary_length(column.cells)))
    point_offsets = np.searchsorted(value_offsets, char_offsets) // 2
    counts = np.diff(point_offsets)
    sums = np.vstack([[0, 0], differences.cumsum(axis=0)])
    integers = (sums[1:] - sums[point_offsets[:-1]].repeat(counts, axis=0))[:, ::-1]
    has_six_decimals = (np.abs(integers) > (180e5, 90e5)).any(axis=1).all()
    return integers / (1e6 if has_six_decimals else 1e5), counts
