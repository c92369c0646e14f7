"""Small street networks, in thousandths of a degree from 10° east and 50° north."""

import geopandas as gpd
import numpy as np
import shapely

ORIGIN = (10, 50)


def list_segments(roads):
    """Return the points of each segment, sorted."""
    lines = [roads.projection.to_degrees(roads.shapes[row]) for row in range(roads.n_segments)]
    return sorted(((lonlat - ORIGIN) * 1000).round(2).tolist() for lonlat in lines)


def make_line_frame(*lines, **columns):
    shapes = [shapely.LineString(np.array(line) / 1000 + ORIGIN) for line in lines]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=4326)
