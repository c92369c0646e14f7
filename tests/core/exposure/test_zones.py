import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from trajleak.core.exposure.zones import compute_zone_outlines, find_cell_centres, mark_zone_points
from trajleak.core.geometry.projection import Projection

WGS84 = pyproj.Geod(ellps="WGS84")
PORTO = np.array([[-8.61, 41.15]])


@given(st.floats(-180, 180), st.floats(-80, 80), st.sampled_from([20.0, 200.0, 1500.0]))
def test_zone_contains_every_point_within_the_margin_at_any_latitude(lon, lat, margin_m):
    bearings = np.arange(0, 360, 10.0)
    ones = np.ones(len(bearings))
    ring = WGS84.fwd(lon * ones, lat * ones, bearings, margin_m * ones)[:2]
    assert mark_zone_points(np.column_stack(ring), np.array([[lon, lat]]), margin_m).all()


def test_addresses_in_one_cell_share_a_zone_that_is_900_m_wide():
    projection = Projection(*find_cell_centres(PORTO)[0])
    east_m = np.arange(-1000, 1001, 20.0)
    line = projection.to_degrees(np.column_stack([east_m, 0 * east_m]))
    for address_xy in ([-240.0, 0], [0.0, 240], [240.0, -240]):
        in_zone = mark_zone_points(line, projection.to_degrees(np.array([address_xy])))
        assert east_m[in_zone][[0, -1]].tolist() == [-440, 440]


def test_zero_margin_withholds_nothing():
    assert not mark_zone_points(PORTO, PORTO, 0).any()
    assert compute_zone_outlines(PORTO, 0) == []


def test_outline_encloses_the_marked_points():
    points = PORTO + np.random.default_rng(0).uniform(-0.012, 0.012, (2000, 2))
    (outline,) = compute_zone_outlines(PORTO)
    in_outline = shapely.contains_xy(shapely.Polygon(outline), points)
    assert in_outline.sum() > 100
    assert np.mean(in_outline == mark_zone_points(points, PORTO)) == pytest.approx(1, abs=0.002)
