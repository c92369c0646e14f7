"""Selecting the usable trips, and counting the others by reason."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from trajleak.core.errors import InputError
from trajleak.core.geometry.bbox import BoundingBox, compute_padded_bbox, format_bbox
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.trips.collection import DEFAULT_INTERVAL_S, Trips
from trajleak.core.utils.ragged import offsets_to_row_indices
from trajleak.core.utils.typing import Bools, Floats

MAX_ROAD_DISTANCE_M = 150.0
#: A wider box is suggested when at least this fraction of all trips leave the streets.
MIN_OFF_ROAD_FRACTION = 0.05
#: The fraction of those trips that the box must contain, so that a few long ones do not stretch it.
_COVERED_FRACTION = 0.95


@dataclass(frozen=True)
class TripFilterThresholds:
    """The limits on a usable trip. The defaults suit points 15 s apart."""

    min_points: int = 10
    max_points: int = 200
    max_jump_m: float = 1000.0
    min_diameter_m: float = 300.0

    def scale_to_interval(self, interval_s: float) -> TripFilterThresholds:
        """Scale to another sampling interval, keeping the same durations and top speed.

        `max_jump_m` never shrinks, since the gap in a tunnel does not depend on the interval.
        """
        ratio = interval_s / DEFAULT_INTERVAL_S
        return TripFilterThresholds(
            min_points=max(3, round(self.min_points / ratio)),
            max_points=max(self.min_points, round(self.max_points / ratio)),
            max_jump_m=self.max_jump_m * max(ratio, 1.0),
            min_diameter_m=self.min_diameter_m,
        )


@dataclass(frozen=True)
class BboxSuggestion:
    """A box whose streets would cover trips that are now excluded for leaving the network.

    Attributes
    ----------
    bbox
        West, south, east and north in degrees. It contains the present network.
    excluded_count
        Trips that are usable except that they leave the streets.
    covered_count
        Those of them that lie wholly within `bbox`.
    """

    bbox: BoundingBox
    excluded_count: int
    covered_count: int

    def describe(self) -> str:
        """Return the suggestion as plain text."""
        return (
            f"{self.excluded_count:,} trips leave the streets. The box "
            f"{format_bbox(self.bbox)} (west, south, east, north) contains "
            f"{self.covered_count:,} of them. Give its streets as `roads`, or use `download_roads`."
        )


def build_uncapped_thresholds(trips: Trips) -> TripFilterThresholds:
    """Return thresholds for the sampling interval of `trips`, with no limit on their length."""
    thresholds = TripFilterThresholds().scale_to_interval(trips.compute_interval_s())
    return replace(thresholds, max_points=sys.maxsize)


def filter_usable_trips(
    trips: Trips, roads: Roads, limits: TripFilterThresholds | None = None
) -> tuple[Trips, dict[str, int]]:
    """Return the usable trips, and the number excluded for each reason.

    A trip is counted under the first reason that applies. By default, `limits` are scaled to the
    sampling interval of `trips`.
    """
    trips, excluded_counts = _filter_by_shape(trips, limits)
    is_off_road = _mark_off_road_trips(trips, roads)
    excluded_counts[f"over {MAX_ROAD_DISTANCE_M:.0f} m from the streets"] = int(is_off_road.sum())
    return trips.take(~is_off_road), excluded_counts


def suggest_wider_bbox(
    trips: Trips, roads: Roads, limits: TripFilterThresholds | None = None
) -> BboxSuggestion | None:
    """Return a box around `roads` and most trips that `filter_usable_trips` excludes as off-road.

    The result is None if those are under `MIN_OFF_ROAD_FRACTION` of `trips`, or if no point of
    `trips` is near `roads`, which `check_trips_overlap_roads` reports.
    """
    candidates, _ = _filter_by_shape(trips, limits)
    lines = candidates.take(_mark_off_road_trips(candidates, roads)).lines
    if len(lines) < max(MIN_OFF_ROAD_FRACTION * len(trips), 1):
        return None
    if len(lines) == len(candidates) and _mark_off_road_points(trips.lines.xy, roads).all():
        return None
    road_xy = roads.shapes.xy
    nearest_in_bounds = lines.xy.clip(road_xy.min(axis=0), road_xy.max(axis=0))
    overshoots_m = np.linalg.norm(lines.xy - nearest_in_bounds, axis=1)
    trip_overshoots_m = np.maximum.reduceat(overshoots_m, lines.offsets[:-1])
    nearest_rows = np.argsort(trip_overshoots_m)[: math.ceil(_COVERED_FRACTION * len(lines))]
    covered_xy = np.concatenate([road_xy, lines.take(nearest_rows).xy])
    bbox = compute_padded_bbox(roads.projection.to_degrees(covered_xy))
    lonlat = roads.projection.to_degrees(lines.xy)
    is_outside = ((lonlat < bbox[:2]) | (lonlat > bbox[2:])).any(axis=1)
    covered_count = int((~_reduce_any_by_trip(lines, is_outside)).sum())
    return BboxSuggestion(bbox, excluded_count=len(lines), covered_count=covered_count)


def check_trips_overlap_roads(trips: Trips, roads: Roads) -> Bools:
    """Mark the trips that have at least one point within `MAX_ROAD_DISTANCE_M` of a street.

    Raises
    ------
    InputError
        If none has, which means that `trips` and `roads` are from different areas.
    """
    is_near = _reduce_any_by_trip(trips.lines, ~_mark_off_road_points(trips.lines.xy, roads))
    if not is_near.any():
        raise InputError(
            f"The trips lie outside the street network: none of the {len(trips):,} comes within "
            f"{MAX_ROAD_DISTANCE_M:.0f} m of a street. {_describe_extent_mismatch(trips, roads)}"
        )
    return is_near


def _filter_by_shape(
    trips: Trips, limits: TripFilterThresholds | None
) -> tuple[Trips, dict[str, int]]:
    """Apply the criteria that do not depend on the streets."""
    limits = limits or TripFilterThresholds().scale_to_interval(trips.compute_interval_s())

    def mark_jumps(lines: Polylines) -> Bools:
        # The negation also marks steps of NaN length.
        return _reduce_any_by_trip(lines, ~(lines.step_lengths_m <= limits.max_jump_m))

    def mark_small_diameters(lines: Polylines) -> Bools:
        return lines.compute_diameters_m() < limits.min_diameter_m

    criteria: dict[str, Callable[[Polylines], Bools]] = {
        f"fewer than {limits.min_points} points": lambda lines: lines.counts < limits.min_points,
        f"more than {limits.max_points} points": lambda lines: lines.counts > limits.max_points,
        f"a jump over {limits.max_jump_m:.0f} m": mark_jumps,
        f"under {limits.min_diameter_m:.0f} m across": mark_small_diameters,
    }
    excluded_counts = {}
    for reason, mark_excluded in criteria.items():
        is_excluded = mark_excluded(trips.lines) if len(trips) else np.zeros(0, dtype=bool)
        excluded_counts[reason] = int(is_excluded.sum())
        trips = trips.take(~is_excluded)
    return trips, excluded_counts


def _describe_extent_mismatch(trips: Trips, roads: Roads) -> str:
    projection = roads.projection
    lonlat = projection.to_degrees(trips.lines.xy[:: len(trips.lines.xy) // 10_000 + 1])
    lonlat = lonlat[np.isfinite(lonlat).all(axis=1)]
    swapped_xy = projection.to_metres(lonlat[:, ::-1])
    if not _mark_off_road_points(swapped_xy, roads).all():
        return "Their longitude and latitude are swapped: add `swap_lon_lat`."
    centres = (
        f"The streets are around longitude {projection.lon:.2f}, latitude {projection.lat:.2f}"
    )
    if len(lonlat):
        lon, lat = np.median(lonlat, axis=0)
        centres += f", and the trips around {lon:.2f}, {lat:.2f}"
    return f"{centres}. Give the streets of the trips' own city, or check `crs`."


def _reduce_any_by_trip(lines: Polylines, point_mask: Bools) -> Bools:
    trip_indices = offsets_to_row_indices(lines.offsets)[point_mask]
    return np.bincount(trip_indices, minlength=len(lines)) > 0


def _mark_off_road_trips(trips: Trips, roads: Roads) -> Bools:
    return _reduce_any_by_trip(trips.lines, _mark_off_road_points(trips.lines.xy, roads))


def _mark_off_road_points(xy: Floats, roads: Roads) -> Bools:
    # Street points 10 m apart misjudge a distance of 150 m by under 0.1 m.
    tree = KDTree(roads.shapes.densify(10.0).xy, balanced_tree=False)
    # A point on the far side of the Earth has no finite coordinates in the city's projection.
    finite_xy = np.nan_to_num(xy, nan=1e9, posinf=1e9, neginf=-1e9)
    distances_m, _ = tree.query(finite_xy, distance_upper_bound=MAX_ROAD_DISTANCE_M, workers=-1)
    return np.isinf(distances_m)
