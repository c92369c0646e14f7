"""Conversion between WGS 84 degrees and ground metres. Arrays are ``(point_count, 2)``."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyproj

from trajleak.core.utils.typing import Bools, Floats


@dataclass(frozen=True)
class Projection:
    """A transverse Mercator projection with its origin and true scale at (`lon`, `lat`).

    Lengths are within 0.02% of ground metres up to 100 km east or west of the origin.
    """

    lon: float
    lat: float

    @staticmethod
    def from_points(lonlat: Floats) -> Projection:
        """Centre a projection on `lonlat`, which may span the antimeridian."""
        circular_mean_lon = np.angle(np.exp(1j * np.radians(lonlat[:, 0])).mean(), deg=True)
        median_lat = np.median(lonlat[:, 1])
        return Projection(round(float(circular_mean_lon), 4), round(float(median_lat), 4))

    @cached_property
    def _proj(self) -> pyproj.Proj:
        return pyproj.Proj(proj="tmerc", lon_0=self.lon, lat_0=self.lat, ellps="WGS84")

    def to_metres(self, lonlat: Floats) -> Floats:
        """Convert longitude and latitude to x and y."""
        return np.column_stack(self._proj(lonlat[:, 0], lonlat[:, 1]))

    def to_degrees(self, xy: Floats) -> Floats:
        """Convert x and y to longitude and latitude."""
        return np.column_stack(self._proj(xy[:, 0], xy[:, 1], inverse=True))


def get_local_projection(lonlat: Floats) -> Projection:
    """Return a cached projection whose origin is a central point of `lonlat`, in whole degrees.

    That point has the median longitude, so an outlier does not affect it.
    """
    median_index = np.argsort(lonlat[:, 0])[len(lonlat) // 2]
    lon, lat = lonlat[median_index].round().tolist()
    return _get_cached_projection(lon, lat)


_get_cached_projection = lru_cache(maxsize=1024)(Projection)


def mark_null_island_points(lonlat: Floats) -> Bools:
    """Return a mask of the points at exactly (0, 0), which GPS receivers write without a fix."""
    if lonlat.all():
        # `np.zeros` allocates lazily, so this mask uses no physical memory.
        return np.zeros(len(lonlat), dtype=bool)
    return (lonlat[:, 0] == 0) & (lonlat[:, 1] == 0)
