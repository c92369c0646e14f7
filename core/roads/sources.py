"""Getting streets from a file or, on request, from OpenStreetMap through a cache."""

import hashlib
from collections.abc import Callable

import numpy as np
import osmnx as ox
import platformdirs
import shapely

from trajleak.core.errors import InputError
from trajleak.core.geometry.bbox import BoundingBox, compute_padded_bbox, format_bbox
from trajleak.core.geometry.projection import mark_null_island_points
from trajleak.core.io.atomic import atomic_write_path
from trajleak.core.roads.downloads import download_graph, geocode_boundary
from trajleak.core.roads.network import Roads
from trajleak.core.roads.options import RoadSource
from trajleak.core.roads.reading import read_roads, read_roads_with_summary
from trajleak.core.utils.typing import Floats

OSM_ATTRIBUTION = "Streets © OpenStreetMap contributors (ODbL)"
#: The largest download. Greater London is 1,600 km², and its bounding box 2,700 km².
MAX_AREA_KM2 = 5000
_KM_PER_DEGREE = 111.2
#: This fraction of the points may lie beyond each side of the box, so outliers do not stretch it.
_OUTLIER_FRACTION = 0.005
#: Part of each cache key. Version 1 could hold a truncated response, so it is never reused.
_CACHE_VERSION = 2


def load_roads(
    source: RoadSource, lonlat: Floats | None = None, log: Callable[[str], None] = print
) -> Roads:
    """Return the streets of `source`. A download is kept in the user's cache directory.

    Parameters
    ----------
    lonlat
        ``(n, 2)`` points of the trips, for a download of the area around them.
    log
        Receives what a download will send, before it is sent, and the summary of a file.
    """
    source.require_specified()
    if source.path is not None:
        roads, summary = read_roads_with_summary(source.path)
        log(summary.describe())
        return roads

    area = None
    if source.place is not None:
        request = f"the name {source.place!r}"
    elif lonlat is not None:
        bbox = compute_download_bbox(lonlat)
        request = f"the bounding box {format_bbox(bbox)}"
        area = _validate_area(shapely.box(*bbox), "The trips cover")
    else:
        raise InputError("`download_roads` needs trips. Give `place` instead.")

    cache_key = hashlib.sha256(f"{_CACHE_VERSION} {request}".encode()).hexdigest()[:16]
    cache_path = platformdirs.user_cache_path("trajleak") / "streets" / f"{cache_key}.graphml"
    if cache_path.exists():
        log(f"Using the streets downloaded earlier for {request}: {cache_path}")
        return read_roads(cache_path)
    log(f"Downloading streets. This sends {request} to OpenStreetMap, and nothing else of yours.")
    if source.place is not None:
        area = _validate_area(geocode_boundary(source.place, log), f"{source.place!r} covers")
    graph = download_graph(area, log)
    with atomic_write_path(cache_path) as staged_path:
        ox.save_graphml(graph, staged_path)
    log(f"{OSM_ATTRIBUTION}, kept in {cache_path}")
    return read_roads(cache_path)


def compute_download_bbox(lonlat: Floats) -> BoundingBox:
    """Return west, south, east and north around nearly all of the ``(n, 2)`` points."""
    sample = lonlat[:: len(lonlat) // 10**6 + 1]
    sample = sample[~mark_null_island_points(sample)]
    if not len(sample):
        raise InputError("The trips have no position to download streets around.")
    return compute_padded_bbox(
        np.quantile(sample, [_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION], axis=0)
    )


def _validate_area(area: shapely.Geometry, subject: str) -> shapely.Geometry:
    area_km2 = area.area * _KM_PER_DEGREE**2 * np.cos(np.radians(area.centroid.y))
    if area_km2 > MAX_AREA_KM2:
        raise InputError(
            f"{subject} {area_km2:,.0f} km², and a download is limited to {MAX_AREA_KM2:,} km². "
            "Name one city with `place`, or give its streets as `roads`."
        )
    return area
