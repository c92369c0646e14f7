"""Discrete positions on the road network at which a predicted route can start or end."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.ragged import (
    compute_indices_within_rows,
    counts_to_offsets,
    offsets_to_row_indices,
)
from trajleak.core.utils.typing import Floats, Ints

_MAX_SPACING_M = 80.0


@dataclass(frozen=True, eq=False)
class EndpointCandidates:
    """The midpoints of equal intervals of each segment: at least two, and at most 80 m long.

    Attributes
    ----------
    offsets
        The candidates on segment ``s`` are ``offsets[s]`` up to ``offsets[s + 1]``.
    segments, positions_m, xy
        Each candidate's segment, its distance along that segment, and its coordinates in metres.
    """

    roads: Roads
    offsets: Ints
    segments: Ints
    positions_m: Floats
    xy: Floats

    @staticmethod
    def from_roads(roads: Roads) -> EndpointCandidates:
        """Discretise every segment of `roads`."""
        lengths_m = roads.shapes.lengths_m
        counts = np.maximum(np.ceil(lengths_m / _MAX_SPACING_M), 2).astype(np.int64)
        offsets = counts_to_offsets(counts)
        segments = offsets_to_row_indices(offsets)
        spacings_m = (lengths_m / counts)[segments]
        positions_m = (compute_indices_within_rows(offsets) + 0.5) * spacings_m
        return EndpointCandidates(
            roads=roads,
            offsets=offsets,
            segments=segments,
            positions_m=positions_m,
            xy=roads.shapes.interpolate(segments, positions_m),
        )

    def __len__(self) -> int:
        return len(self.segments)

    def find_endpoint_indices(self, routes: Routes) -> Ints:
        """Return the ``(n, 2)`` candidates at which `routes` start and end. None may be empty."""
        segments = routes.segments[np.column_stack([routes.offsets[:-1], routes.offsets[1:] - 1])]
        positions_m = np.column_stack([routes.start_m, routes.end_m])
        fractions = positions_m / np.maximum(self.roads.shapes.lengths_m[segments], 1e-9)
        counts = np.diff(self.offsets)[segments]
        interval_indices = np.minimum(fractions * counts, counts - 1).astype(np.int64)
        return self.offsets[segments] + interval_indices

    def compute_expected_distances_m(self, xy: Floats, probabilities: Floats) -> Floats:
        """Return the expected distance from ``xy[i]`` to a candidate drawn by ``probabilities[i]``.

        The shapes are ``(n, 2)`` and ``(n, len(self))``.
        """
        return (cdist(xy, self.xy) * probabilities).sum(axis=1)
