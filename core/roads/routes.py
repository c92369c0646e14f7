"""Routes: connected sequences of road segments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.utils.ragged import (
    RaggedArray,
    as_row_indexer,
    counts_to_offsets,
    filter_offsets,
    offsets_to_row_indices,
    take_rows,
)
from trajleak.core.utils.typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class Routes(RaggedArray[Ints]):
    """A ragged array of routes. An empty row means that no route was found.

    Attributes
    ----------
    segments, offsets
        Route ``i`` traverses ``segments[offsets[i]:offsets[i + 1]]`` in order.
    start_m, end_m
        ``(n,)`` distance of each route's start along its first segment, and of its end along its
        last segment.
    """

    segments: Ints
    offsets: Ints
    start_m: Floats
    end_m: Floats

    @staticmethod
    def from_full_segments(roads: Roads, segments: Ints, offsets: Ints) -> Routes:
        """Build routes that traverse their first and last segments in full."""
        is_nonempty = np.diff(offsets) > 0
        end_m = np.zeros(len(is_nonempty))
        end_m[is_nonempty] = roads.shapes.lengths_m[segments[offsets[1:][is_nonempty] - 1]]
        return Routes(segments, offsets, np.zeros(len(is_nonempty)), end_m)

    @staticmethod
    def concatenate(parts: Sequence[Routes]) -> Routes:
        """Concatenate the rows of `parts`."""
        return Routes(
            np.concatenate([part.segments for part in parts]),
            counts_to_offsets(np.concatenate([part.counts for part in parts])),
            np.concatenate([part.start_m for part in parts]),
            np.concatenate([part.end_m for part in parts]),
        )

    @property
    def values(self) -> Ints:
        """The flat array, `segments`."""
        return self.segments

    def take(self, rows: ArrayLike) -> Routes:
        """Select routes by index or mask."""
        rows = as_row_indexer(rows)
        flat_indices, offsets = take_rows(self.offsets, rows)
        return Routes(self.segments[flat_indices], offsets, self.start_m[rows], self.end_m[rows])

    def compute_segment_spans_m(self, roads: Roads) -> tuple[Floats, Floats]:
        """Return the distances along each of `segments` at which the route enters and exits it."""
        entry_m = np.zeros(len(self.segments))
        exit_m = roads.shapes.lengths_m[self.segments]
        entry_m[self.first_indices] = self.start_m[self.is_nonempty]
        exit_m[self.last_indices] = self.end_m[self.is_nonempty]
        return entry_m, exit_m

    def clip_to_span(self, roads: Roads, spans_m: Floats) -> Routes:
        """Clip each route to its row of `spans_m`, ``(n, 2)`` distances from the route's start.

        No route may be empty.
        """
        entry_m, exit_m = self.compute_segment_spans_m(roads)
        cumulative_m = np.concatenate([[0], np.cumsum(exit_m - entry_m)])
        bounds_m = cumulative_m[self.first_indices, None] + spans_m
        # The flat indices of each clipped route's first and last segments, shape (n, 2).
        bound_indices = np.searchsorted(cumulative_m, bounds_m) - 1
        bound_indices = bound_indices.clip(self.first_indices[:, None], self.last_indices[:, None])
        along_m = entry_m[bound_indices] + bounds_m - cumulative_m[bound_indices]
        start_m, end_m = np.minimum(along_m, exit_m[bound_indices]).T
        # Read as offsets, these delimit the kept ranges in even rows and the rest in odd rows.
        range_offsets = np.add(bound_indices, [0, 1]).ravel()
        flat_indices, offsets = take_rows(range_offsets, np.arange(0, len(range_offsets), 2))
        return Routes(self.segments[flat_indices], offsets, start_m, end_m)

    def to_segment_polylines(self, roads: Roads) -> Polylines:
        """Return the traversed part of each of `segments`, as one polyline per segment."""
        entry_m, exit_m = self.compute_segment_spans_m(roads)
        point_indices, offsets = take_rows(roads.shapes.offsets, self.segments)
        xy = roads.shapes.xy[point_indices]
        along_m = roads.shapes.arc_lengths_m[point_indices]
        rows = offsets_to_row_indices(offsets)
        keep = (along_m > entry_m[rows]) & (along_m < exit_m[rows])
        keep[offsets[:-1]] = True
        keep[offsets[1:] - 1] = True
        first, last = self.first_indices, self.last_indices
        xy[offsets[first]] = roads.shapes.interpolate(self.segments[first], entry_m[first])
        xy[offsets[last + 1] - 1] = roads.shapes.interpolate(self.segments[last], exit_m[last])
        return Polylines(xy[keep], filter_offsets(offsets, keep))

    def to_polylines(self, roads: Roads) -> Polylines:
        """Return each route's polyline. An empty route has no points."""
        parts = self.to_segment_polylines(roads)
        # Each segment but a route's first starts with a duplicate of the previous point.
        keep = np.ones(len(parts.xy), dtype=bool)
        keep[parts.offsets[:-1]] = False
        keep[parts.offsets[self.first_indices]] = True
        return Polylines(parts.xy[keep], filter_offsets(parts.offsets[self.offsets], keep))

    def to_nodes(self, roads: Roads) -> tuple[Ints, Ints]:
        """Return the nodes of each route in order, and their offsets.

        These are the nodes traversed and, at each end, the nearer node of the end's segment.
        """
        is_nonempty = self.is_nonempty
        first_segments = self.segments[self.first_indices]
        last_segments = self.segments[self.last_indices]
        nodes = np.insert(
            roads.heads[self.segments], self.first_indices, roads.tails[first_segments]
        )
        offsets = counts_to_offsets(np.where(is_nonempty, self.counts + 1, 0))
        half_lengths_m = roads.shapes.lengths_m / 2
        starts_near_tail = self.start_m[is_nonempty] <= half_lengths_m[first_segments]
        ends_near_head = self.end_m[is_nonempty] > half_lengths_m[last_segments]
        keep = np.ones(len(nodes), dtype=bool)
        keep[offsets[:-1][is_nonempty]] = starts_near_tail
        keep[offsets[1:][is_nonempty] - 1] = ends_near_head
        return nodes[keep], filter_offsets(offsets, keep)
