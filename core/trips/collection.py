"""`Trips`, the collection of projected GPS trips that the rest of the library takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.ragged import (
    as_row_indexer,
    compute_indices_within_rows,
    counts_to_offsets,
    filter_offsets,
    take_rows,
)
from trajleak.core.utils.typing import Array, Bools, Floats, Ints

#: The sampling interval that default settings assume, and that trips without times are given.
DEFAULT_INTERVAL_S = 15.0


@dataclass(frozen=True, eq=False)
class Trips:
    """GPS trips, with each trip's points in time order.

    Attributes
    ----------
    ids
        ``(n,)`` Python strings.
    lines
        The positions, in ground metres.
    times_s
        ``(n_points,)`` epoch seconds. A trip without times has NaN throughout.
    """

    ids: Array
    lines: Polylines
    times_s: Floats

    @staticmethod
    def concatenate(parts: Sequence[Trips]) -> Trips:
        """Concatenate the trips of `parts`."""
        offsets = counts_to_offsets(np.concatenate([part.lines.counts for part in parts]))
        return Trips(
            np.concatenate([part.ids for part in parts]),
            Polylines(np.concatenate([part.lines.xy for part in parts]), offsets),
            np.concatenate([part.times_s for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def times_of(self, index: int) -> Floats:
        """Return a view of the times of trip `index`."""
        return self.times_s[self.lines.offsets[index] : self.lines.offsets[index + 1]]

    def compute_interval_s(self) -> float:
        """Return the median time between a trip's consecutive points."""
        return compute_median_interval_s(self.times_s, self.lines.offsets)

    def take(self, rows: ArrayLike) -> Trips:
        """Select trips by index or mask."""
        point_indices, offsets = take_rows(self.lines.offsets, rows)
        lines = Polylines(self.lines.xy[point_indices], offsets)
        return Trips(self.ids[as_row_indexer(rows)], lines, self.times_s[point_indices])

    def filter_points(self, keep: Bools) -> Trips:
        """Keep every trip, but only the points marked in the ``(n_points,)`` mask."""
        lines = Polylines(self.lines.xy[keep], filter_offsets(self.lines.offsets, keep))
        return Trips(self.ids, lines, self.times_s[keep])


def compute_median_interval_s(times_s: Floats, offsets: Ints) -> float:
    """Return the median positive interval within trips, or `DEFAULT_INTERVAL_S` if none exists."""
    intervals_s = np.diff(times_s)[compute_indices_within_rows(offsets)[1:] > 0]
    intervals_s = intervals_s[intervals_s > 0]
    return float(np.median(intervals_s)) if len(intervals_s) else DEFAULT_INTERVAL_S
