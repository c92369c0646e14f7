"""The error of a reconstruction as a function of position along one trip."""

from dataclasses import dataclass

import numpy as np
import shapely

from trajleak.core.evaluation.metrics import DENSIFY_SPACING_M
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.typing import Array, Floats


@dataclass(frozen=True, eq=False)
class RouteSegments:
    """The road segments of one matched route, clipped to the traversed extent.

    Attributes
    ----------
    start_m, end_m
        The arc length from the start of the route at which each segment starts and ends.
    street_names
        The street name of each segment, or ``""`` if unknown.
    """

    lines: Polylines
    start_m: Floats
    end_m: Floats
    street_names: Array

    @staticmethod
    def from_route(route: Routes, roads: Roads) -> RouteSegments:
        """Split `route`, which must have exactly one row, into its segments."""
        lines = route.to_segment_polylines(roads)
        end_m = np.cumsum(lines.lengths_m)
        return RouteSegments(
            lines=lines,
            start_m=end_m - lines.lengths_m,
            end_m=end_m,
            street_names=roads.names[route.segments],
        )

    def compute_errors_m(self, reconstruction_xy: Floats) -> Floats:
        """Return the mean distance from each segment to the polyline `reconstruction_xy`."""
        step_counts = np.ceil(self.lines.lengths_m / DENSIFY_SPACING_M).astype(np.int64).clip(1)
        samples = self.lines.resample_evenly(step_counts + 1)
        errors_m = compute_point_errors_m(samples.xy, reconstruction_xy)
        return np.add.reduceat(errors_m, samples.offsets[:-1]) / samples.counts


def compute_point_errors_m(points_xy: Floats, line_xy: Floats) -> Floats:
    """Return the distance from each of `points_xy` to the polyline `line_xy`.

    This uses shapely, so that displaying stored results does not import numba.
    """
    line = Polylines.from_arrays([line_xy]).to_shapely()[0]
    return shapely.distance(shapely.points(points_xy), line)
