import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose

from trajleak.core.geometry.projection import (
    Projection,
    get_local_projection,
    mark_null_island_points,
)

GEOD = pyproj.Geod(ellps="WGS84")
parametrize_projection = pytest.mark.parametrize(
    "projection",
    [Projection(-8.6, 41.2), Projection(0, 0), Projection(15.6, 78.2), Projection(179.9, -16.8)],
    ids=["Porto", "equator", "Arctic", "date line"],
)


def make_circle_lonlat(projection, radius_m):
    """Return 8 points at geodesic distance `radius_m` from the origin, clockwise from north."""
    bearings = np.arange(0.0, 360, 45)
    ones = np.ones(8)
    lon, lat, _ = GEOD.fwd(projection.lon * ones, projection.lat * ones, bearings, radius_m * ones)
    return np.column_stack([lon, lat])


@parametrize_projection
def test_x_is_east_and_y_is_north(projection):
    xy = projection.to_metres(make_circle_lonlat(projection, 1000))
    assert_allclose(xy[::2], [(0, 1000), (1000, 0), (0, -1000), (-1000, 0)], atol=1e-3)


@parametrize_projection
def test_lengths_are_ground_metres_at_100_km(projection):
    inner_lonlat = make_circle_lonlat(projection, 99_000)
    outer_lonlat = make_circle_lonlat(projection, 100_000)
    lengths_m = np.hypot(
        *(projection.to_metres(outer_lonlat) - projection.to_metres(inner_lonlat)).T
    )
    assert_allclose(lengths_m, GEOD.inv(*inner_lonlat.T, *outer_lonlat.T)[2], rtol=2e-4)


@parametrize_projection
@pytest.mark.parametrize("point_count", [0, 1, 8])
def test_degrees_round_trip(projection, point_count):
    lonlat = make_circle_lonlat(projection, 50_000)[:point_count]
    assert_allclose(projection.to_degrees(projection.to_metres(lonlat)), lonlat, atol=1e-9, rtol=0)


def test_from_points_centres_the_origin():
    lonlat = np.array([(-8.7, 41.1), (-8.6, 41.2), (-8.5, 41.3)])
    assert Projection.from_points(lonlat) == Projection(-8.6, 41.2)


def test_from_points_handles_the_antimeridian():
    lonlat = np.array([(179.9, -16.8), (-179.7, -16.8)])
    assert Projection.from_points(lonlat) == Projection(-179.9, -16.8)


def test_local_projection_ignores_an_outlier():
    lonlat = np.array([(-8.7, 41.1), (120.0, -30.0), (-8.6, 41.2)])
    assert get_local_projection(lonlat) == Projection(-9, 41)


def test_null_island_needs_both_coordinates_to_be_zero():
    lonlat = np.array([(0.0, 0.0), (0.0, 51.5), (32.6, 0.0), (1.0, 1.0)])
    assert mark_null_island_points(lonlat).tolist() == [True, False, False, False]
    assert mark_null_island_points(lonlat[3:]).tolist() == [False]
