"""Polylines in ground metres: the geometry of trips, road segments and reconstructions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np
import shapely
from numpy.typing import ArrayLike

from trajleak.core.utils.ragged import (
    RaggedArray,
    compute_indices_within_rows,
    counts_to_offsets,
    offsets_to_row_indices,
    take_rows,
)
from trajleak.core.utils.typing import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Polylines(RaggedArray[Floats]):
    """A ragged array of polylines.

    Attributes
    ----------
    xy
        Coordinates in metres, shape ``(point_count, 2)``.
    offsets
        Shape ``(line_count + 1,)``. Line ``i`` is ``xy[offsets[i]:offsets[i + 1]]``.

    Examples
    --------
    >>> lines = Polylines.from_arrays([[(0, 0), (30, 0), (30, 40)], [(7, 7)]])
    >>> lines.counts, lines.lengths_m
    (array([3, 1]), array([70.,  0.]))
    >>> lines[1]
    array([[7., 7.]])
    """

    xy: Floats
    offsets: Ints

    @staticmethod
    def from_arrays(lines: Sequence[ArrayLike]) -> Polylines:
        """Concatenate one ``(point_count, 2)`` array per line."""
        arrays = [np.asarray(line, dtype=np.float64).reshape(-1, 2) for line in lines]
        xy = np.concatenate([np.empty((0, 2)), *arrays])
        return Polylines(xy, counts_to_offsets([len(line) for line in arrays]))

    @property
    @override
    def values(self) -> Floats:
        return self.xy

    def take(self, rows: ArrayLike) -> Polylines:
        """Select lines by index or mask."""
        point_indices, offsets = take_rows(self.offsets, rows)
        return Polylines(self.xy[point_indices], offsets)

    @property
    def start_xy(self) -> Floats:
        """The first point of each line, shape ``(line_count, 2)``. No line may be empty."""
        return self.xy[self.offsets[:-1]]

    @property
    def end_xy(self) -> Floats:
        """The last point of each line, shape ``(line_count, 2)``. No line may be empty."""
        return self.xy[self.offsets[1:] - 1]

    @cached_property
    def step_lengths_m(self) -> Floats:
        """The distance of each point from the preceding one; 0 at the start of a line."""
        step_lengths_m = np.zeros(len(self.xy))
        step_lengths_m[1:] = np.hypot(*np.diff(self.xy, axis=0).T)
        step_lengths_m[self.first_indices] = 0.0
        return step_lengths_m

    @property
    def _cumulative_lengths_m(self) -> Floats:
        # A non-finite coordinate must not propagate through the sum into the following lines.
        return np.cumsum(np.nan_to_num(self.step_lengths_m, posinf=0.0))

    @cached_property
    def arc_lengths_m(self) -> Floats:
        """The arc length of each point from the start of its line, shape ``(point_count,)``."""
        cumulative_m = self._cumulative_lengths_m
        return cumulative_m - cumulative_m[self.offsets[self.row_indices]]

    @cached_property
    def lengths_m(self) -> Floats:
        """The length of each line, shape ``(line_count,)``."""
        lengths_m = np.bincount(self.row_indices, self.step_lengths_m, minlength=len(self))
        return lengths_m.astype(np.float64)

    @cached_property
    def _interpolation_axis_m(self) -> Floats:
        # Adding the row index puts a 1 m gap between the end of a line and the start of the next.
        return self._cumulative_lengths_m + self.row_indices

    def interpolate(self, rows: Ints, arc_lengths_m: Floats) -> Floats:
        """Return the point at ``arc_lengths_m[i]`` along line ``rows[i]``, ``(len(rows), 2)``.

        Arc lengths are clipped to the extent of the line.
        """
        axis_m = self._interpolation_axis_m
        query_m = axis_m[self.offsets[rows]] + np.clip(arc_lengths_m, 0, self.lengths_m[rows])
        return np.column_stack([np.interp(query_m, axis_m, column) for column in self.xy.T])

    def resample_evenly(self, counts: int | Ints) -> Polylines:
        """Replace each line by `counts` (at least 2) evenly spaced points, endpoints included."""
        offsets = counts_to_offsets(np.broadcast_to(counts, len(self)))
        rows = offsets_to_row_indices(offsets)
        fractions = compute_indices_within_rows(offsets) / (np.diff(offsets)[rows] - 1)
        return Polylines(self.interpolate(rows, fractions * self.lengths_m[rows]), offsets)

    def densify(self, spacing_m: float) -> Polylines:
        """Insert points so that no step exceeds `spacing_m`, keeping every original vertex."""
        substep_counts = np.maximum(np.ceil(self.step_lengths_m / spacing_m), 1).astype(np.int64)
        substep_offsets = counts_to_offsets(substep_counts)
        end_indices = offsets_to_row_indices(substep_offsets)
        fractions = (compute_indices_within_rows(substep_offsets) + 1) / substep_counts[end_indices]
        step_vectors = self.xy[end_indices] - self.xy[end_indices - 1]
        xy = self.xy[end_indices] - (1 - fractions)[:, None] * step_vectors
        return Polylines(xy, substep_offsets[self.offsets])

    def simplify(self, tolerance_m: float) -> Polylines:
        """Apply Douglas-Peucker simplification at `tolerance_m`, and round to whole metres."""
        geometries = shapely.simplify(self.to_shapely(), tolerance_m, preserve_topology=False)
        xy = shapely.get_coordinates(geometries).round()
        return Polylines(xy, counts_to_offsets(shapely.get_num_points(geometries)))

    def to_shapely(self) -> Array:
        """Return an array of LineStrings. No line may be empty; a single point is duplicated."""
        rows = self.row_indices
        repeats = np.where(self.counts[rows] == 1, 2, 1)
        return shapely.linestrings(self.xy.repeat(repeats, axis=0), indices=rows.repeat(repeats))

    def compute_diameters_m(self) -> Floats:
        """Return the diameter of each line's minimum enclosing circle."""
        return 2 * shapely.minimum_bounding_radius(self.to_shapely())
