"""The fraction of each trip that its matched route covers."""

import numpy as np
import shapely

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.typing import Floats

#: The maximum distance from a route at which a GPS point is covered.
MAX_COVERED_DISTANCE_M = 50.0
#: A trip counts as matched only if its route covers at least this fraction of it.
MIN_MATCHED_FRACTION = 0.8


def measure_coverage(trips: Polylines, routes: Polylines) -> Floats:
    """Return the fraction of each trip's length that the route in the same row covers.

    Each GPS point has the weight of half of each adjacent step, and is covered if it is within
    `MAX_COVERED_DISTANCE_M` of the route. Points are tested rather than steps, because the steps of
    a sparse trip cut corners. The covered length is capped at the route's length. An empty route
    gives 0, and a trip of zero length gives 1 if its position is covered.
    """
    rows = np.flatnonzero(trips.is_nonempty & routes.is_nonempty)
    fractions = np.zeros(len(trips))
    if not len(rows):
        return fractions
    trips = trips.take(rows)
    routes = routes.take(rows)
    trip_indices = trips.row_indices
    route_geometries = routes.to_shapely()
    shapely.prepare(route_geometries)
    is_covered = shapely.dwithin(
        route_geometries[trip_indices], shapely.points(trips.xy), MAX_COVERED_DISTANCE_M
    )
    # A trip's first step is 0, so no length rolls over from the next trip.
    steps_m = np.nan_to_num(trips.step_lengths_m, posinf=0.0)
    weights_m = (steps_m + np.roll(steps_m, -1)) / 2
    lengths_m = np.bincount(trip_indices, weights_m)
    covered_m = np.bincount(trip_indices, weights_m * is_covered)
    covered_m = np.minimum(covered_m, routes.lengths_m)
    stationary_fractions = is_covered[trips.offsets[:-1]].astype(np.float64)
    fractions[rows] = np.divide(covered_m, lengths_m, out=stationary_fractions, where=lengths_m > 0)
    return fractions
