"""The defences that perturb trips before they are embedded: blurring and trimming."""

import numpy as np

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import compute_indices_within_rows
from trajleak.core.utils.typing import Floats, Ints


def blurred(trips: Trips, mean_m: float, rng: np.random.Generator) -> Trips:
    """Displace each point by planar Laplace noise of mean radius `mean_m` (Andrés et al., 2013).

    The radius is Gamma(2, 1/ε) with ``ε = 2 / mean_m`` per metre. That ε is per point: a trip of
    n points has a privacy loss of nε.
    """
    point_count = len(trips.lines.xy)
    radii_m = rng.gamma(2, mean_m / 2, (point_count, 1))
    angles = rng.uniform(0, 2 * np.pi, point_count)
    xy = trips.lines.xy + radii_m * np.column_stack([np.cos(angles), np.sin(angles)])
    return Trips(trips.ids, Polylines(xy, trips.lines.offsets), trips.times_s)


def trimmed(trips: Trips, mean_m: float, rng: np.random.Generator) -> Trips:
    """Remove from each end of each trip a length drawn uniformly from 0.5 to 1.5 times `mean_m`.

    If the two lengths exceed the trip's, they are scaled down in proportion, and only the first
    point after the start cut is kept.
    """
    lines = trips.lines
    rows = lines.row_indices
    cut_lengths_m = rng.uniform(0.5 * mean_m, 1.5 * mean_m, (2, len(trips)))
    cut_lengths_m *= np.minimum(lines.lengths_m / cut_lengths_m.sum(axis=0), 1)
    start_cuts_m, end_cuts_m = cut_lengths_m
    start_indices = np.minimum(_count_points_before(lines, start_cuts_m), lines.counts - 1)
    stop_indices = _count_points_before(lines, lines.lengths_m - end_cuts_m)
    stop_indices = np.maximum(stop_indices, start_indices + 1)
    point_indices = compute_indices_within_rows(lines.offsets)
    keep = (point_indices >= start_indices[rows]) & (point_indices < stop_indices[rows])
    return trips.filter_points(keep)


def _count_points_before(lines: Polylines, limits_m: Floats) -> Ints:
    """Return the number of points of each line ``i`` at an arc length below ``limits_m[i]``."""
    rows = lines.row_indices
    return np.bincount(rows[lines.arc_lengths_m < limits_m[rows]], minlength=len(lines))


TRIP_DEFENCES = {"blur": blurred, "trim": trimmed}
