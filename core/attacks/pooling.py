"""Infer each person's most frequent endpoint by pooling the predicted endpoints of their trips."""

import math

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from trajleak.core.evaluation.metrics import ENDPOINT_RADIUS_M
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.typing import Array, Floats, Ints

#: Larger inputs are subsampled, since counting neighbours is quadratic in a dense cluster.
_MAX_POINT_COUNT = 20_000


def find_densest_location(xy: Floats) -> Floats:
    """Return the median of the largest set of points within `ENDPOINT_RADIUS_M` of one of `xy`."""
    xy = xy[:: math.ceil(len(xy) / _MAX_POINT_COUNT)]
    centre_xy = xy[_count_neighbours(xy).argmax()]
    return np.median(xy[np.hypot(*(xy - centre_xy).T) <= ENDPOINT_RADIUS_M], axis=0)


def evaluate_top_location_inference(
    person_indices: Array, true_xy: Floats, predicted_xy: Floats, blind_xy: Floats
) -> Floats:
    """Return 1 for each person whose most frequent endpoint is found, and otherwise 0.

    People are in the order of their indices. If locations tie for a person's most frequent, any
    of them counts.

    Parameters
    ----------
    person_indices
        ``(trip_count,)``: each trip's person.
    true_xy, predicted_xy
        ``(trip_count, 2, 2)`` starts and ends in metres. A failed prediction is NaN.
    blind_xy
        ``(2,)``: the prediction for a person whose predictions all failed.
    """
    is_found = []
    for rows in pd.Series(person_indices).groupby(person_indices).indices.values():
        endpoints_xy = true_xy[rows].reshape(-1, 2)
        visit_counts = _count_neighbours(endpoints_xy)
        most_visited_xy = endpoints_xy[visit_counts == visit_counts.max()]
        top_locations_xy = np.vstack([most_visited_xy, find_densest_location(endpoints_xy)])

        candidates_xy = predicted_xy[rows].reshape(-1, 2)
        candidates_xy = candidates_xy[~np.isnan(candidates_xy[:, 0])]
        pooled_xy = find_densest_location(candidates_xy) if len(candidates_xy) else blind_xy
        distances_m = np.hypot(*(top_locations_xy - pooled_xy).T)
        is_found.append(distances_m.min() <= ENDPOINT_RADIUS_M)
    return np.array(is_found, dtype=float)


def stack_endpoints(start_lines: Polylines, end_lines: Polylines) -> Floats:
    """Return ``(line_count, 2, 2)`` starts and ends, with NaN for a line that has no points."""
    xy = np.full((len(start_lines), 2, 2), np.nan)
    has_start = start_lines.counts > 0
    has_end = end_lines.counts > 0
    xy[has_start, 0] = start_lines.take(has_start).start_xy
    xy[has_end, 1] = end_lines.take(has_end).end_xy
    return xy


def _count_neighbours(xy: Floats) -> Ints:
    return KDTree(xy).query_ball_point(xy, ENDPOINT_RADIUS_M, return_length=True)
