"""Endpoint zones: the fixed areas around starts and ends in which no point is released.

A circle centred on an address reveals it once several trips outline the circle. A zone is instead
the cell of a fixed worldwide grid that holds the endpoint, plus a margin around that cell. Every
address in a cell has the same zone, in every file and every release.
"""

import math

import numpy as np
lazy import shapely

from trajleak.core.errors import InputError
from trajleak.core.trips.repairs import EARTH_RADIUS_M
from trajleak.core.utils.typing import Bools, Floats

DEFAULT_ENDPOINT_MARGIN_M = 200.0
"""The default margin around a cell, and so the minimum distance from an endpoint to a release."""

CELL_SIZE_M = 500.0
"""A cell's side. Larger cells hide an address better, and leave nothing of a short trip."""

_METRES_PER_DEGREE = math.radians(EARTH_RADIUS_M)
#: Distances here are on a sphere, which differs from WGS 84 by up to 0.6%.
_MARGIN_PADDING = 1.01


def validate_margin(margin_m: float) -> None:
    """Raise `InputError` unless `margin_m` is finite and not negative."""
    if not 0 <= margin_m < math.inf:
        raise InputError(
            f"The margin around endpoints (`ends`) must be 0 or more metres, not {margin_m:g}."
        )


def mark_zone_points(
    lonlat: Floats, endpoints_lonlat: Floats, margin_m: float = DEFAULT_ENDPOINT_MARGIN_M
) -> Bools:
    """Mark the ``(n, 2)`` points that lie in the zone of any of the ``(m, 2)`` endpoints.

    A `margin_m` of 0 marks nothing.
    """
    validate_margin(margin_m)
    is_in_zone = np.zeros(len(lonlat), dtype=bool)
    if margin_m == 0:
        return is_in_zone
    cell_size_m = _compute_cell_size_m(margin_m)
    for centre in _find_distinct_cell_centres(endpoints_lonlat, cell_size_m):
        offsets_degrees = (lonlat - centre + 180) % 360 - 180
        offsets_m = np.abs(offsets_degrees) * _compute_metres_per_degree(centre[1])
        outside_m = (offsets_m - cell_size_m / 2).clip(min=0)
        is_in_zone |= np.hypot(*outside_m.T) < _MARGIN_PADDING * margin_m
    return is_in_zone


def compute_zone_outlines(
    endpoints_lonlat: Floats, margin_m: float = DEFAULT_ENDPOINT_MARGIN_M
) -> list[Floats]:
    """Return the outer boundary, in degrees, of each connected area that the zones cover."""
    if margin_m == 0:
        return []
    cell_size_m = _compute_cell_size_m(margin_m)
    cell = shapely.Point(0, 0).buffer(cell_size_m / 2, cap_style="square")
    outline_m = shapely.get_coordinates(cell.buffer(_MARGIN_PADDING * margin_m))
    zones = [
        shapely.Polygon(centre + outline_m / _compute_metres_per_degree(centre[1]))
        for centre in _find_distinct_cell_centres(endpoints_lonlat, cell_size_m)
    ]
    areas = shapely.get_parts(shapely.union_all(zones))
    return [shapely.get_coordinates(area.exterior) for area in areas]


def _compute_cell_size_m(margin_m: float) -> float:
    """Return `CELL_SIZE_M`, shrunk in proportion for a margin under the default."""
    return CELL_SIZE_M * min(margin_m / DEFAULT_ENDPOINT_MARGIN_M, 1.0)


def find_cell_centres(lonlat: Floats, cell_size_m: float = CELL_SIZE_M) -> Floats:
    """Return the centre, in degrees, of the grid cell that holds each of ``(m, 2)`` points."""
    height_degrees = cell_size_m / _METRES_PER_DEGREE
    lat = (np.floor(lonlat[:, 1] / height_degrees) + 0.5) * height_degrees
    width_degrees = height_degrees / np.abs(np.cos(np.radians(lat)))
    lon = (np.floor(lonlat[:, 0] / width_degrees) + 0.5) * width_degrees
    return np.column_stack([lon, lat])


def _find_distinct_cell_centres(lonlat: Floats, cell_size_m: float) -> Floats:
    lon, lat = find_cell_centres(lonlat, cell_size_m).T
    # One complex number for each cell is several times faster to deduplicate than a row.
    centres = np.unique(lon + 1j * lat)
    return np.column_stack([centres.real, centres.imag])


def _compute_metres_per_degree(lat: float) -> Floats:
    """Return the metres in one degree of longitude and in one of latitude, at latitude `lat`."""
    return _METRES_PER_DEGREE * np.array([abs(math.cos(math.radians(lat))), 1.0])
